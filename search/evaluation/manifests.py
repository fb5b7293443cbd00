"""Another file of labelled examples, read as the model's own corpus was, in the model's classes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from eartune.data_io.checks.guard import guard
from eartune.data_io.corpora.guessing import audio_is_beside
from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, Problem, raise_problems, suggestion
from eartune.data_io.name_patterns import compile_pattern
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.spelling import canonical
from eartune.data_io.tables.table import read_table
from eartune.search.deployment.model import Model
from eartune.search.evaluation.parts import HeldOut
from eartune.search.evaluation.sources import KINDS, study_sources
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
    model: Model, path: Path, options: ManifestOptions, *, skip_unknown: bool = False
) -> HeldOut:
    """All of a file, if the guard accepts it.

    A label that is none of the model's classes is an error, unless `skip_unknown` is set or the
    study's own `classes` left labels out.
    """
    record = model.classifier.record
    source = study_sources(model)[record.corpus]
    corpus = _read_like(source, path.expanduser().absolute(), options.columns, model.classes)
    classes = _classes_of_labels(corpus, model, source.labels, options.labels)
    labels = corpus.examples["label"].map(classes)
    unknown = corpus.examples[labels.isna()].drop_duplicates("label")

    remarks = list(corpus.notes)
    may_skip = skip_unknown or "classes" in record.study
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
    corpus = corpus.take(np.flatnonzero(labels.notna()))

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
    source: CorpusSource, path: Path, columns: Mapping[str, str], classes: Sequence[str]
) -> Corpus:
    """Read all of a file of the source's kind, with its column names unless `columns` has others.

    A file that does not fit those names is never read without them: a speaker column that goes
    unnoticed would hide the speakers from the guard.
    """
    files = {next(kind for kind in KINDS if getattr(source, kind)): path}
    for key in ("words", "recordings"):
        if getattr(source, key) and (beside := path.with_name(getattr(source, key).name)).exists():
            files[key] = beside
    whole: dict[str, object] = {"dev": (), "test": (), "where": {}, "exclude": (), "labels": {}}
    headers = {**source.columns, **columns}
    if source.manifest:
        # The file is scored whole, so it need not have the study's columns of parts and folds.
        headers = {
            ours: theirs for ours, theirs in headers.items() if ours not in ("split", "fold")
        }
    named = {"columns": headers}
    try:
        other = _without_needless_keys(source.model_copy(update=files | whole | named))
        return read(path.stem, other, known_classes=classes)
    except InputError as error:
        if not headers:
            raise
        names = ", ".join(f"{ours}={theirs}" for ours, theirs in headers.items())
        raise InputError(
            f"{error}\nIt was read with the study's column names ({names}). Name others with "
            "--columns, as in --columns label=emotion, or ignore one with --columns speaker="
        ) from None


def _without_needless_keys(source: CorpusSource) -> CorpusSource:
    """The study's ways to find audio, and its parts, only apply to a manifest that needs them."""
    if source.pattern:
        fields = set(compile_pattern(source.pattern).groupindex)
        if not fields - {"split", "fold", *source.columns}:
            source = source.model_copy(update={"pattern": None})
    if isinstance(source.manifest, Path) and (source.audio or source.file):
        table = read_table(source.manifest, COLUMNS, renamed=source.columns)
        if "file" in table.headers:
            audio = None if audio_is_beside(table) else source.audio
            source = source.model_copy(update={"file": None, "audio": audio})
    return source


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
