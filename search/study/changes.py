"""What must stay the same for a study to be resumed, and what has changed if it has not."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError
from eartune.features.sets import WITHOUT_AUDIO, Frontend, extractor_class
from eartune.models.recipe import NO_AUGMENTATION, Recipe
from eartune.search.study.frontend import settings_key
from eartune.search.study.plan import Plan, digest

NAMED = 5
# These settings bear on some trials only, or on none of the scores.
NOT_OF_SCORING = {"task", "seed", "model", "features", "extractors", "space", "augment"}


def settings_of(plan: Plan) -> dict[str, Any]:
    """All that makes a study's trials comparable, as JSON gives it back."""
    study = plan.study
    data = {
        corpus.name: {
            part: f"{sum(len(fold[side]) for fold in plan.folds[index])} examples "
            f"({plan.fingerprint(index, side)})"
            for side, part in enumerate(["train", "dev"])
        }
        for index, corpus in enumerate(plan.corpora)
    }
    for corpus, split in zip(plan.corpora, plan.splits, strict=True):
        data[corpus.name] |= _beside_labels(plan, corpus.take(split.train_and_dev))
    settings = {
        **study.model_dump(include={"task", "target", "metric", "seed"}),
        # Release 0.1.0 knew only classes, and stored no kind.
        "kind": None if study.kind == "classification" else study.kind,
        "decide_by": study.decide_by and study.decide_by.lower(),
        "classes": plan.classes,
        "folds": plan.fold_count,
        "data": data,
        "model": sorted(plan.space.features),
        "features": plan.space.features,
        "extractors": plan.frontend.sets,
        "feature_columns": plan.frontend.table,
        "select": plan.select and f"{len(plan.select)} features ({digest(sorted(plan.select))})",
        "space": plan.space.describe(defaults=False),
        "augment": plan.copy_settings,
    }
    return json.loads(json.dumps(settings))


def _beside_labels(plan: Plan, corpus: Corpus) -> dict[str, str]:
    """Digests of what else a trial learns from or is scored by, where the corpus has it."""
    keys = corpus.examples["key"]
    found = {}
    if plan.study.decide_by:
        members = keys.groupby(corpus.examples["decision"]).agg(lambda keys: digest(sorted(keys)))
        found["decisions"] = f"{len(members)} ({digest(sorted(members))})"
    if (shares := plan.task.soft_targets(corpus)) is not None:
        lines = (f"{key} {row.round(4).tolist()}" for key, row in zip(keys, shares, strict=True))
        found["ratings"] = digest(sorted(lines))
    return found


def remember_examples(plan: Plan, study_id: str) -> None:
    """So that a refusal can name the rows that have changed."""
    marks = {name: list(rows) for name, rows in _examples(plan).items()}
    plan.home.write(f"examples/{study_id}.json", marks)


def as_begun(plan: Plan, stored: Mapping[str, Any], advice: str) -> Plan:
    """The plan with the defaults that held when the study began, which `stored` recorded.

    If the user has changed anything that would make trials incomparable, the error says what, and
    ends with `advice`.
    """
    if "trim" not in plan.study.model_fields_set:
        # Release 0.1.0 had no such key, and did not trim. Each launch stores the study again.
        trim = stored["study"].get("trim", False)
        plan = replace(plan, study=plan.study.model_copy(update={"trim": trim}))
    then = dict(stored["settings"])
    then["extractors"] = {name: _extractor_settings(then, name) for name in then["extractors"]}
    plan = replace(plan, frontend=_with_stored_defaults(plan, stored["study"], then["extractors"]))
    changes = list(_differences(then, settings_of(plan)))
    if changes:
        _refuse(plan, stored["id"], changes, advice)
    return replace(plan, space=plan.space.restored(stored["space"]))


class Comparison:
    """Whether an earlier study's scores mean the same as those of a planned one."""

    def __init__(self, earlier_settings: Mapping[str, Any], plan: Plan) -> None:
        self._then = earlier_settings
        self._now = settings_of(plan)

    def obstacles(self, recipe: Recipe) -> list[str]:
        """The settings whose change would give this earlier trial another score."""
        then, now = self._then, self._now
        changed = [
            key
            for key in {**then, **now}
            if key not in NOT_OF_SCORING and then.get(key) != now.get(key)
        ]
        if any(not self._has_same_extractor(name) for name in recipe.features):
            changed.append("features")
        copies = [settings.get("augment") or {} for settings in (then, now)]
        trains_on_copies = recipe.params.get("augment", NO_AUGMENTATION) != NO_AUGMENTATION
        is_scored_on_copies = any(settings.get("score") for settings in copies)
        if (trains_on_copies or is_scored_on_copies) and copies[0] != copies[1]:
            changed.append("augmentation")
        return changed

    def _has_same_extractor(self, name: str) -> bool:
        extractors = self._now["extractors"]
        return name in extractors and extractors[name] == _extractor_settings(self._then, name)


def _extractor_settings(stored_settings: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A stored study's settings for a feature set, with those that have been added since."""
    settings = stored_settings["extractors"][name]
    return settings if name in WITHOUT_AUDIO else extractor_class(name).as_stored(settings)


def _with_stored_defaults(
    plan: Plan, earlier_study: Mapping[str, Any], earlier_sets: Mapping[str, Mapping[str, Any]]
) -> Frontend:
    """Each setting that the user has never stated keeps the value with which the study began."""
    sets = {}
    for name, settings in plan.frontend.sets.items():
        sets[name] = dict(settings)
        if name in WITHOUT_AUDIO:
            continue
        key = settings_key(plan.study, name)
        stated = {*plan.study.extractors.get(key, ()), *earlier_study["extractors"].get(key, ())}
        if plan.study.trim != earlier_study.get("trim", False):
            stated.add("trim")
        for setting, value in earlier_sets.get(name, {}).items():
            if setting not in stated:
                sets[name][setting] = value
    return plan.frontend.model_copy(update={"sets": sets})


def _refuse(plan: Plan, study_id: str, changes: list[str], advice: str) -> None:
    examples = _examples(plan)
    for corpus, marks in plan.home.read(f"examples/{study_id}.json").items():
        now = examples.get(corpus, {})
        known = set(marks)
        if new := [place for mark, place in now.items() if mark not in known]:
            rows = ", ".join(f"row {row} ({name})" for row, name in sorted(new)[:NAMED])
            more = f" and {len(new) - NAMED} more" if len(new) > NAMED else ""
            changes.append(f"{corpus}: new, or with other content, label or part: {rows}{more}")
    raise InputError(
        f"the study {plan.study.name} was started with other settings or data:\n"
        + "".join(f"  {change}\n" for change in changes)
        + advice
    )


def _examples(plan: Plan) -> dict[str, dict[str, tuple[int, str]]]:
    """For each corpus, the row and name of each training and dev example, by a digest of it."""
    found = {}
    for corpus, split in zip(plan.corpora, plan.splits, strict=True):
        rows = np.concatenate([split.train, split.dev])
        columns = (corpus.examples[name].iloc[rows] for name in ("key", "label", "row", "name"))
        found[corpus.name] = {
            digest([key, label, str(place < len(split.train))])[:10]: (row, name)
            for place, (key, label, row, name) in enumerate(zip(*columns, strict=True))
        }
    return found


def _differences(old: Any, new: Any, where: str = "") -> Iterator[str]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), f"{where}.{key}".lstrip("."))
    elif old != new:
        yield f"{where}: was {_shown(old)}, now {_shown(new)}"


def _shown(value: Any) -> str:
    return "not given" if value is None else json.dumps(value, ensure_ascii=False)[:200]
