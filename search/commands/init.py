"""A first study file for a manifest, a folder of audio, or data from Python."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader

from eartune.data_io.checks.description import Summary, summarise
from eartune.data_io.checks.label_findings import label_belongs_to_speaker, memberships
from eartune.data_io.checks.speaker_names import SpeakerPattern, find_speaker_pattern
from eartune.data_io.corpora.decisions import with_decisions
from eartune.data_io.corpora.labels import align_classes, are_measurements
from eartune.data_io.corpora.sources import CorpusSource, read_corpus
from eartune.data_io.corpora.target_names import align_targets
from eartune.data_io.corpus import PARTS, Corpus, Kind
from eartune.data_io.errors import InputError, some
from eartune.data_io.files import atomic
from eartune.data_io.layout import Layout, propose_kind
from eartune.data_io.tables.spelling import canonical
from eartune.features.encoders.embeddings import Embeddings
from eartune.models.tasks.kinds import TASKS
from eartune.search.executors.local import default_worker_count
from eartune.search.messages.progress import say
from eartune.search.study.augmentation import DEFAULT_COPIES
from eartune.search.study.settings import Study
from eartune.search.study.timing import suggested_time

GENERIC_STEMS = {"manifest", "labels", "metadata", "data", "train", "all", "list"}
_SHOWN_SPEAKERS = 5


@dataclass(frozen=True)
class Draft:
    """A study file that was written, and what was understood of its corpus."""

    study: Path
    corpus: str
    examples: int
    kind: Kind
    classes: dict[str, int]
    """The number of examples of each class, or with each label."""
    targets: dict[str, Summary]
    """For regression, the values of each target."""
    decide_by: str | None
    speakers: list[str]
    parts: dict[str, int]
    """The number of examples in each part that the corpus gives."""
    suggested_pattern: str | None
    """Where speakers are unknown, a pattern that seems to find them in the file names."""
    notes: list[str]


def init(
    source: Any,
    *,
    task: str = "label",
    corpus: str | None = None,
    output: str | Path = "study.yaml",
    embeddings: bool = True,
    kind: str | None = None,
    decide_by: str | None = None,
    pattern: str | None = None,
    label: str | Sequence[str] | None = None,
    speaker: str | None = None,
    file: str | None = None,
    audio: str | Path | None = None,
    ratings: Any = None,
    ratings_where: Mapping[str, Any] | None = None,
    feature_columns: str | Sequence[str] = (),
    overwrite: bool = False,
) -> Path:
    """Write a commented study file that is ready to run.

    Args:
        source: A manifest, a folder of audio, or a DataFrame, a dataset or a dictionary of columns.
            The last four are first saved as a table beside the study file.
        task: What the labels are, such as "emotion". It becomes part of the model's name.
        corpus: The corpus's name. By default it comes from the source's.
        output: The study file to write.
        embeddings: Whether to use Whisper's encoder if that extra is installed. The first search
            then downloads it.
        kind: "classification", "regression" or "multilabel". By default the labels decide.
        decide_by: The column whose clips give one decision. By default it is the speaker if each
            has one label; "" decides on each clip.
        pattern: Takes columns from the files' names, as `{speaker}_*` does.
        label: The column that holds the labels if it is not recognised, or several of them.
        speaker: The column that holds the speakers, if it is not recognised.
        file: A template that makes file names from a row's cells, such as `dia{Dialogue_ID}`.
        audio: The folder that holds the audio. A nearby one is found without this.
        ratings: A table with a row for each clip and rater, from which the labels come.
        ratings_where: Which of its rows to use, such as `{"scale": "arousal"}`.
        feature_columns: Names or patterns of columns that hold features, to use instead of audio.
        overwrite: Whether the study file, and a manifest made from the folder, may be replaced.

    Returns:
        The path of the study file.

    >>> init("voices/manifest.csv", task="addressee", output="new.yaml").name
    'new.yaml'
    """
    layout = Layout(
        pattern, label, speaker, file, audio, ratings, ratings_where or {}, feature_columns
    )
    draft = draft_study(
        source,
        task=task,
        corpus=corpus,
        output=output,
        embeddings=embeddings,
        kind=kind,
        decide_by=decide_by,
        layout=layout,
        overwrite=overwrite,
    )
    for note in draft.notes:
        say(f"Note: {note}")
    return draft.study


def draft_study(
    source: Any,
    *,
    task: str,
    corpus: str | None,
    output: str | Path,
    embeddings: bool,
    kind: str | None,
    decide_by: str | None,
    layout: Layout,
    overwrite: bool,
) -> Draft:
    """Do what `init` does, and return what was understood."""
    path = Path(source).expanduser().absolute() if isinstance(source, str | os.PathLike) else None
    output = Path(output).expanduser().absolute()
    if output.exists() and (not overwrite or output.is_dir() or output == path):
        raise InputError(f"{output} already exists: name another with --output, or pass --force")
    name = corpus or (_corpus_name(path) if path else "data")
    # This refuses unusable names and kinds before any work.
    stated = Study(task=task, corpora={name: {"manifest": "."}}, kind=kind or "classification")

    if path is None:
        settings, notes = layout.of_table(source)
    elif not path.is_dir():
        settings, notes = layout.of_table(path)
    elif (path / "manifest.csv").exists():
        settings, notes = layout.of_table(path / "manifest.csv")
    else:
        manifest = output.with_name(f"{name}.csv")
        settings, notes = layout.of_folder(path, manifest, overwrite=overwrite)
    read, notes_on_labels = _read(name, settings, stated.kind if kind else None)
    notes = list(dict.fromkeys([*notes, *notes_on_labels, *read.notes]))

    if decide_by:
        with_decisions(read, decide_by)
    elif decide_by is None and _is_about_people(read):
        decide_by = "speaker"
        notes.append(
            "Each speaker has one label, so the study decides once for each person. To decide on "
            "each clip, delete `decide_by` from it."
        )
    found = find_speaker_pattern(read) if read.unit == "example" and not settings.pattern else None
    offered = _with_class_folders(found, read) if found and path and path.is_dir() else found
    if read.unit == "example":
        notes.append(_advice_on_speakers(offered))
    is_regression = read.kind == "regression"
    draft = Draft(
        study=output,
        corpus=name,
        examples=len(read),
        kind=read.kind,
        classes={} if is_regression else memberships(read).value_counts().sort_index().to_dict(),
        targets={key: summarise(read.targets[key]) for key in read.targets if is_regression},
        decide_by=decide_by or None,
        speakers=sorted(set(read.examples["group"]) - {""}),
        parts=_given_parts(read),
        suggested_pattern=offered.pattern if offered else None,
        notes=notes,
    )
    settings = settings.kept_in(output.with_name(f"{name}-table"))
    text = _render(
        draft=draft,
        task=task,
        settings=_as_written(settings, output.parent),
        found=found,
        lists_classes=read.kind == "classification" and are_measurements(read.examples["label"]),
        metrics=list(TASKS[read.kind].metrics),
        **_features_and_time(read, embeddings),
    )
    with atomic(output) as temporary:
        temporary.write_text(text, "utf-8")
    return draft


def _read(name: str, settings: CorpusSource, kind: Kind | None) -> tuple[Corpus, list[str]]:
    """The corpus as a study would have it, and notes on its kind if that was not given."""
    notes: list[str] = []
    if kind is None:
        kind, notes = propose_kind(settings)
    corpus = read_corpus(name, settings, kind=kind)
    if kind == "classification":
        # The user may have asked for classes that look like measurements.
        return align_classes([corpus], corpus.classes)[0], notes
    return align_targets([corpus])[0], notes


def _is_about_people(corpus: Corpus) -> bool:
    """Where the classes are the speakers themselves, the speaker is not known in advance."""
    are_speakers = len(corpus.classes) == corpus.examples["group"].nunique()
    if corpus.kind == "classification" and are_speakers:
        return False
    return label_belongs_to_speaker(corpus)


def _features_and_time(corpus: Corpus, embeddings: bool) -> dict[str, Any]:
    features = None
    copies = 0
    if corpus.examples["clips"].iloc[0]:
        features = "embeddings" if embeddings and not Embeddings.missing_modules() else "compare"
        copies = DEFAULT_COPIES
    seconds = suggested_time(corpus, features, copies, default_worker_count())
    return {"features": features, "seconds": seconds}


def _corpus_name(source: Path) -> str:
    named = source.parent if source.stem.casefold() in GENERIC_STEMS else source
    return re.sub(r"[^\w-]+", "-", named.stem).strip("-") or "corpus"


def _with_class_folders(found: SpeakerPattern, corpus: Corpus) -> SpeakerPattern:
    """Where files lie in class folders, a pattern that says so also serves `eartune import`."""
    folders = corpus.examples["name"].map(lambda name: PurePosixPath(name).parent.name)
    if folders.map(canonical).equals(corpus.examples["label"].map(canonical)):
        return replace(found, pattern=f"{{label}}/{found.pattern}")
    return found


def _advice_on_speakers(found: SpeakerPattern | None) -> str:
    risk = (
        "Speakers are unknown, so one voice may be both trained and tested on, and scores may be "
        "far too high."
    )
    if found is None:
        return f"{risk} Give them in a speaker column, or take them from file names with --pattern."
    return (
        f"{risk} The file names seem to hold {len(found.speakers)} speakers "
        f"({some(found.speakers, _SHOWN_SPEAKERS)}). If so, run init again with "
        f"--force --pattern {shlex.quote(found.pattern)}"
    )


def _given_parts(corpus: Corpus) -> dict[str, int]:
    counts = corpus.examples["split"].value_counts()
    return {part: int(counts[part]) for part in PARTS if part in counts}


def _as_written(source: CorpusSource, folder: Path) -> dict[str, Any]:
    """The corpus's keys for a study file in this folder, with nearby paths made relative."""

    def shortened(path: Path) -> Path:
        is_near = path.is_relative_to(folder.parent) and len(folder.parents) > 1
        return Path(os.path.relpath(path, folder)) if is_near else path

    return source.map_paths(shortened).model_dump(exclude_defaults=True)


def _render(**values: Any) -> str:
    templates = Environment(
        loader=PackageLoader("eartune.search.commands", "."),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["quoted"] = partial(json.dumps, ensure_ascii=False, default=Path.as_posix)
    return templates.get_template("study.yaml.jinja").render(**values)
