"""The champion rule: which version a model's bare name stands for."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self

from eartune.search.registry.model_version import TERMS, Version
from eartune.search.study.limits import Limits

CHOICE_TAG = "eartune.champion"


def terms_key(version: Version) -> str:
    """A text that versions share if their scores can be compared. It is short enough for a tag."""
    return hashlib.sha256(json.dumps(version.terms).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Choice:
    """How the champion was last chosen. It is kept in a tag of the registered model."""

    versions: list[int]
    """The champion. While the alias is being moved, also the one before it."""
    by_rule: bool
    terms: str
    """The `terms_key` of the champion, by which a successor is found if it is deleted."""

    @classmethod
    def read(cls, tags: Mapping[str, str], versions: Sequence[Version]) -> Self:
        """The stored choice. Release 0.1.0 stored none, so its rule is played through again."""
        if CHOICE_TAG in tags:
            return cls(**json.loads(tags[CHOICE_TAG]))
        # It tagged each version to which it had applied the rule.
        candidates = [
            version for version in versions if "judged" in version.tags and not version.is_copy
        ]
        if not candidates:
            return cls([], False, "")
        terms = terms_key(candidates[0])
        comparable = [version for version in candidates if terms_key(version) == terms]
        best = max(comparable, key=lambda version: float(version.tags["dev"]))
        return cls([best.version], True, terms)

    def to_tag(self) -> str:
        return json.dumps(asdict(self))

    def was_by_person(self, champion: Version) -> bool:
        """An alias that is not where the rule left it was moved by hand, in MLflow."""
        return not (self.by_rule and champion.version in self.versions)


def best_version(versions: Sequence[Version], terms: str) -> Version | None:
    """The best of the versions that were scored on these terms and can be loaded.

    A speaker-dependent score does not compete with an honest one. In a tie a refitted version
    wins, since it has learnt from more. After that the champion stays, or the earlier one wins.
    """
    comparable = [
        version
        for version in versions
        if terms_key(version) == terms and not version.is_copy and not version.damage
    ]

    def standing(version: Version) -> tuple[bool, float, bool, bool]:
        return not version.speaker_dependent, version.merit, version.is_refit, version.champion

    return max(comparable, key=standing, default=None)


def rightful_champion(
    versions: Sequence[Version], new: Version, choice: Choice, limits: Limits
) -> Version:
    """The champion, now that a search with these `limits` has added `new` to the `versions`."""
    champion = next((version for version in versions if version.champion), None)
    if champion and choice.was_by_person(champion):
        return champion
    terms = terms_key(champion) if champion else choice.terms
    versions = [version for version in versions if not _is_superseded(version, new)]
    # A champion whose cost was never measured is not known to break the limits.
    within = [
        version
        for version in versions
        if limits.allow(version.cost) or (version.champion and version.cost is None)
    ]
    if best := best_version(within, terms):
        return best
    if champion and (best := best_version(versions, terms)):
        return best
    return best_version(within, terms_key(new)) or new


def _is_superseded(version: Version, new: Version) -> bool:
    """Whether the version's study has since asked for another threshold on the same trials."""
    is_same_winner = (version.study_id, version.trials) == (new.study_id, new.trials)
    return is_same_winner and version.tags.get("threshold") != new.tags.get("threshold")


def limits_note(champion: Version, earlier: Version | None, limits: Limits) -> str:
    """What the user must know of the `champion`, or the `earlier` one, and a study's limits."""
    if not limits.allow(champion.cost):
        if champion.cost is None:
            return f"The champion's cost was never measured, so it may break the limits ({limits})."
        return f"The champion breaks the limits ({limits}), with {champion.cost}."
    if earlier and earlier.cost and not limits.allow(earlier.cost):
        return (
            f"It replaces version {earlier.version}, which breaks the limits ({limits}), "
            f"with {earlier.cost}."
        )
    return ""


def why_not_champion(new: Version, champion: Version, *, by_person: bool) -> str:
    """Sentences that tell the user why `champion` was preferred to `new`."""
    other_terms = [what for tag, what in TERMS.items() if new.terms[tag] != champion.terms[tag]]
    overrule = f" `eartune promote {new.reference}` overrules that."
    if by_person:
        reason = f"a person chose it.{overrule}"
    elif other_terms:
        reason = f"it was scored with {' and '.join(other_terms)}.{overrule}"
    elif new.speaker_dependent and not champion.speaker_dependent:
        reason = f"this version's score is speaker-dependent.{overrule}"
    elif champion.is_refit and champion.dev == new.dev:
        reason = "it scores the same on dev, and was refitted."
    else:
        reason = f"it scores {champion.dev:.3f} on dev, and this {new.dev:.3f}."
    note = f"Version {champion.version} {'stays' if champion.champion else 'becomes'} champion"
    note += f": {reason}"
    if champion.speaker_dependent and not new.speaker_dependent:
        note += (
            " That champion's score is speaker-dependent, while this version was scored on"
            " speakers that it was not trained on."
        )
    return note
