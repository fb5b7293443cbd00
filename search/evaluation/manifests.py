"""Another file of labelled examples, read as the model's own corpus was, in the model's classes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import cast

import numpy as np

from eartune.data_io.checks.guard import guard
from eartune.data_io.corpora.other_tables import source_like
from eartune.data_io.corpora.python_data import as_path
from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import Corpus, Kind
from eartune.data_io.errors import InputError, Problem, raise_problems, some, suggestion
from eartune.data_io.tables.spelling import canonical
from eartune.search.deployment.model import Model
from eartune.search.evaluation.parts import HeldOut
from eartune.search.evaluation.sources import study_sources, with_model_targets
from eartune.search.evaluation.usage import manifest_identities
from eartune.search.study.corpora import read

_SPEAKER_ADVICE = (
    "Pass --speaker-dependent for such a figure, or --new-speakers if these are other people with "
    "the same ids."
)


@dataclass(frozen=True)
class ManifestOptions:
    """What the user says of a manifest. `eartune.evaluate` describes each field."""

    speaker_dependent: bool = False
    new_speakers: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)


def held_out_manifest(
    model: Model, manifest: object, options: ManifestOptions, *, skip_unknown: bool = False
) -> HeldOut:
    """All of a file, or of a table in memory, if the guard accepts it.

    A label that is none of the model's classes is an error, unless `skip_unknown` is set or the
    study's own `classes` left labels out.
    """
    record = model.classifier.record
    source = study_sources(model)[record.corpus]
    corpus = _read_like(source, manifest, options, model)
    remarks = list(corpus.notes)
    if corpus.kind == "classification":
        classes = _classes_of_labels(corpus, model, source.labels, options.labels)
        may_skip = skip_unknown or "classes" in record.study
        corpus, skipped = _in_classes(corpus, classes, model, may_skip=may_skip)
        remarks += skipped
    else:
        remarks += _unknown_labels(corpus, model)
        corpus = with_model_targets(corpus, model)

    is_declared = options.speaker_dependent or options.new_speakers
    shares_ids = guard(
        corpus,
        *manifest_identities(model, corpus),
        model=model.reference,
        advice=None if is_declared else _SPEAKER_ADVICE,
    )
    return HeldOut(corpus, shares_ids and not options.new_speakers, tuple(remarks))


def matching(name: str, known: Collection[str]) -> str | None:
    """The known name that this one is, or else one that differs only in case or spacing.

    >>> matching("Non Competitive", ["competitive", "noncompetitive"])
    'noncompetitive'
    """
    if name in known:
        return name
    return next((other for other in known if canonical(other) == canonical(name)), None)


def _read_like(
    source: CorpusSource, manifest: object, options: ManifestOptions, model: Model
) -> Corpus:
    """Read all of a table of the source's kind, with its column names unless others are given."""
    kind = cast(Kind, model.classifier.task.kind)
    file_header = options.columns.get("file", source.headers.get("file", ""))
    path = as_path(manifest, file_header=file_header)
    try:
        other = source_like(source, path, options.columns)
        if kind != "classification":
            other = other.model_copy(update={"labels": {**source.labels, **options.labels}})
        return read(
            path.stem if isinstance(manifest, str | PathLike) else "the data",
            other,
            known_classes=model.classes,
            kind=kind,
            decide_by=model.classifier.record.decide_by,
        )
    except InputError as error:
        headers = {**source.columns, **options.columns}
        if not headers:
            raise
        names = ", ".join(
            f"{ours}={theirs if isinstance(theirs, str) else ','.join(theirs)}"
            for ours, theirs in headers.items()
        )
        raise InputError(
            f"{error}\nIt was read with the study's column names ({names}). Name others with "
            "--columns, as in --columns label=emotion, or ignore one with --columns speaker="
        ) from None


def _in_classes(
    corpus: Corpus, classes: Mapping[str, str | None], model: Model, *, may_skip: bool
) -> tuple[Corpus, list[str]]:
    """The corpus with the class of each label, and a remark on any examples that are left out."""
    labels = corpus.examples["label"].map({**classes, "": ""})
    unknown = corpus.examples[labels.isna()].drop_duplicates("label")
    remarks = []
    if len(unknown) and may_skip and labels.notna().any():
        remarks.append(
            f"{labels.isna().sum()} examples are left out, since the model has no class "
            f"{', '.join(sorted(unknown['label']))}."
        )
    elif len(unknown):
        problems: list[Problem] = [
            (row, f"the model has no class {label}{suggestion(label, model.classes)}")
            for row, label in zip(unknown["row"].tolist(), unknown["label"], strict=True)
        ]
        advice = "map labels with --labels THEIRS=OURS, or score only some with --classes"
        raise_problems(corpus.source, [*problems, (None, advice)])
    corpus = replace(corpus, examples=corpus.examples.assign(label=labels))
    if corpus.ratings is not None:
        votes = corpus.ratings["value"]
        ratings = corpus.ratings.assign(value=votes.map(classes).fillna(votes))
        corpus = replace(corpus, ratings=ratings)
    return corpus.take(np.flatnonzero(labels.notna())), remarks


def _unknown_labels(corpus: Corpus, model: Model) -> list[str]:
    """A remark on the labels of a multi-label corpus that the model lacks. It must know one."""
    unknown = [label for label in corpus.classes if not matching(label, model.classes)]
    if corpus.kind != "multilabel" or not unknown:
        return []
    if len(unknown) == len(corpus.classes):
        raise InputError(
            f"{corpus.source} has none of the model's labels, {some(model.classes)}: map its own "
            "with --labels THEIRS=OURS"
        )
    return [f"The model has no label {some(unknown)}, so that is not scored."]


def _classes_of_labels(
    corpus: Corpus, model: Model, study_map: Mapping[str, str], given_map: Mapping[str, str]
) -> dict[str, str | None]:
    """The model's class for each label: by the given map, or else the study's, or else by name."""
    problems: list[Problem] = []
    for label, target in given_map.items():
        if not matching(label, corpus.classes):
            hint = suggestion(label, corpus.classes)
            problems.append((None, f"no row has the label {label}{hint}"))
        if not matching(target, model.classes):
            hint = suggestion(target, model.classes)
            problems.append((None, f"the model has no class {target}{hint}"))
    raise_problems("--labels", problems)

    def class_of(label: str) -> str | None:
        for mapping in (given_map, study_map):
            if (key := matching(label, mapping)) and (
                name := matching(mapping[key], model.classes)
            ):
                return name
        return matching(label, model.classes)

    return {label: class_of(label) for label in corpus.classes}
