"""An explanation, as `eartune.explain` returns it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Basis = Literal["reliance", "association"]
"""With "reliance", the model's own input was changed and its outputs were watched. With
"association", a measure that the model never reads was set beside its outputs."""


@dataclass(frozen=True)
class Factor:
    """How much one feature, group or layer matters to a model."""

    name: str
    """A feature's name in its set, a word, a group or a layer."""
    group: str
    """Pitch, loudness, voice quality, spectrum, timing, words, recognition, encoder or other."""
    importance: float
    """For a reliance, how far the outputs move when it is swapped for another example's: 0 is not
    at all, and 1 is as far as with the whole example. For an association, the share of the
    outputs' variance that it accounts for."""
    low: float
    """The smallest importance in any fold."""
    high: float
    """The largest importance in any fold."""
    basis: Basis
    """Whether it is a "reliance" of the model, or only an "association" with its outputs."""
    description: str = ""
    """What a feature measures, in plain words."""
    size: int | None = None
    """How many features or layers a group has."""
    relatives: Sequence[str] = field(default_factory=list)
    """The features that say nearly the same on dev. Its figures are for all of them together."""
    raises: str | None = None
    """The output that a higher value of a feature raises most, if there is one."""
    lowers: str | None = None
    """The output that a higher value of a feature lowers most, if there is one."""
    stability: float | None = None
    """The share of the folds in which a feature keeps its direction, or a group its rank."""
    score_loss: float | None = None
    """How much worse the dev score gets when a group or a layer is swapped."""
    value: float | None = None
    """The feature's value in the clip, when one is explained."""
    typical: float | None = None
    """Its median on dev, for comparison with `value`."""


@dataclass(frozen=True)
class Stretch:
    """What one stretch of a clip adds to the model's answer."""

    start: float
    """Seconds from the start of the file."""
    end: float
    """Seconds from the start of the file."""
    output: str
    """The class that the model answers, or else the output that the stretch moves most."""
    effect: float
    """That output with the stretch, less the output without it: in log-odds for a class or a
    label, and in the target's units for a rating. A stretch that speaks against it is below 0."""
    importance: float
    """The stretch's share of the size of all the stretches' effects."""


@dataclass(frozen=True, repr=False)
class Explanation:
    """What a model relies on, as `explain` returns it.

    >>> explanation = explain("voices.addressee/1", "voices/audio/s01_001.wav")
    >>> explanation.answer["label"]
    'human'
    >>> round(sum(stretch.importance for stretch in explanation.stretches), 3)
    1.0
    """

    model: str
    """The model's reference."""
    metric: str
    """The study's metric, in which each `score_loss` is given."""
    n: int = 0
    """How many dev examples it rests on."""
    folds: int = 0
    """Over how many folds, or parts of the dev speakers, the stability was measured."""
    features: Sequence[Factor] = ()
    """Single features, the most important first. Reliances come before associations."""
    groups: Sequence[Factor] = ()
    """Groups of features, in the same order."""
    layers: Sequence[Factor] = ()
    """The layers of an encoder, the most important first."""
    accounted: float | None = None
    """The share of the outputs' variance that all the associated measures account for."""
    answer: Mapping[str, Any] | None = None
    """The model's answer for the clip, when one is explained."""
    stretches: Sequence[Stretch] = ()
    """The clip's stretches, in the order of time."""
    notes: Sequence[str] = ()
    """What a reader of the figures needs to know."""

    def to_dict(self) -> dict[str, Any]:
        """Return all its fields as plain values, as `eartune explain --json` prints them."""
        fields = asdict(self)
        for name in ("features", "groups", "layers", "stretches", "notes"):
            fields[name] = list(fields[name])
        return fields

    def __repr__(self) -> str:
        groups = ", ".join(f"{group.name} {group.importance:.2f}" for group in self.groups)
        return f"Explanation({self.model!r}, {groups})"
