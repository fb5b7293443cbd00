"""A first study file for a manifest, or for a folder of audio."""

import json
import os
import re
import shlex
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader

from eartune.data_io.checks.speaker_names import SpeakerPattern, find_speaker_pattern
from eartune.data_io.corpora.guessing import complete_source
from eartune.data_io.corpora.labels import align_classes
from eartune.data_io.corpora.sources import CorpusSource, read_corpus
from eartune.data_io.corpus import PARTS, Corpus
from eartune.data_io.errors import InputError, some
from eartune.data_io.files import atomic
from eartune.data_io.name_patterns import compile_pattern
from eartune.data_io.tables.spelling import canonical
from eartune.features.encoders.embeddings import Embeddings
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
    classes: dict[str, int]
    """The number of examples of each class."""
    speakers: list[str]
    parts: dict[str, int]
    """The number of examples in each part that the corpus gives."""
    suggested_pattern: str | None
    """Where speakers are unknown, a pattern that seems to find them in the file names."""
    notes: list[str]


@dataclass(frozen=True)
class Layout:
    """What the user says of a corpus's files. `init` describes each field."""

    pattern: str | None = None
    label: str | None = None
    speaker: str | None = None
    file: str | None = None
    audio: str | Path | None = None

    def source(self, manifest: Path) -> CorpusSource:
        """The corpus's keys in a study, as far as the user gave them."""
        if self.file and "{" not in self.file:
            raise InputError(f"--file takes a template such as '{{id}}.wav', not {self.file}")
        columns = {"label": self.label, "speaker": self.speaker}
        return CorpusSource(
            manifest=manifest,
            audio=Path(self.audio).expanduser().absolute() if self.audio else None,
            file=self.file or None,
            pattern=self.pattern or None,
            columns={column: header for column, header in columns.items() if header is not None},
        )


def init(
    source: str | Path,
    *,
    task: str = "label",
    corpus: str | None = None,
    output: str | Path = "study.yaml",
    embeddings: bool = True,
    pattern: str | None = None,
    label: str | None = None,
    speaker: str | None = None,
    file: str | None = None,
    audio: str | Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a commented study file that is ready to run.

    Args:
        source: A manifest, or a folder of audio, which is first imported beside the study file.
        task: What the labels are, such as "emotion". It becomes part of the model's name.
        corpus: The corpus's name. By default it comes from the source's.
        output: The study file to write.
        embeddings: Whether to use Whisper's encoder if that extra is installed. The first search
            then downloads it.
        pattern: Takes columns from the files' names, as `{speaker}_*` does.
        label: The column that holds the labels, if it is not recognised.
        speaker: The column that holds the speakers, if it is not recognised.
        file: A template that makes file names from a row's cells, such as `dia{Dialogue_ID}`.
        audio: The folder that holds the audio. A nearby one is found without this.
        overwrite: Whether the study file, and a manifest made from the folder, may be replaced.

    Returns:
        The path of the study file.
    """
    draft = draft_study(
        source,
        task=task,
        corpus=corpus,
        output=output,
        embeddings=embeddings,
        layout=Layout(pattern, label, speaker, file, audio),
        overwrite=overwrite,
    )
    for note in draft.notes:
        say(f"Note: {note}")
    return draft.study


def draft_study(
    source: str | Path,
    *,
    task: str,
    corpus: str | None,
    output: str | Path,
    embeddings: bool,
    layout: Layout,
    overwrite: bool,
) -> Draft:
    """Do what `init` does, and return what was understood."""
    source = Path(source).expanduser().absolute()
    output = Path(output).expanduser().absolute()
    if output.exists() and (not overwrite or output.is_dir() or output == source):
        raise InputError(f"{output} already exists: name another with --output, or pass --force")
    name = corpus or _corpus_name(source)
    Study(task=task, corpora={name: {"manifest": source}})  # This refuses unusable names.

    if source.is_dir() and not (source / "manifest.csv").exists():
        settings, notes = _import(source, output.with_name(f"{name}.csv"), layout, overwrite)
    else:
        manifest = source / "manifest.csv" if source.is_dir() else source
        settings, notes = complete_source(layout.source(manifest), manifest)
    (read,) = align_classes([read_corpus(name, settings)])
    notes = list(dict.fromkeys([*notes, *read.notes]))

    found = find_speaker_pattern(read) if read.unit == "example" and not settings.pattern else None
    offered = _with_class_folders(found, read) if found and source.is_dir() else found
    if read.unit == "example":
        notes.append(_advice_on_speakers(offered))
    draft = Draft(
        study=output,
        corpus=name,
        examples=len(read),
        classes=read.examples["label"].value_counts().sort_index().to_dict(),
        speakers=sorted(set(read.examples["group"]) - {""}),
        parts=_given_parts(read),
        suggested_pattern=offered.pattern if offered else None,
        notes=notes,
    )
    features = None
    copies = 0
    if read.examples["clips"].iloc[0]:
        features = "embeddings" if embeddings and not Embeddings.missing_modules() else "compare"
        copies = DEFAULT_COPIES
    text = _render(
        draft=draft,
        task=task,
        settings=_as_written(settings, output.parent),
        found=found,
        features=features,
        seconds=suggested_time(read, features, copies, default_worker_count()),
    )
    with atomic(output) as temporary:
        temporary.write_text(text, "utf-8")
    return draft


def _corpus_name(source: Path) -> str:
    named = source.parent if source.stem.casefold() in GENERIC_STEMS else source
    return re.sub(r"[^\w-]+", "-", named.stem).strip("-") or "corpus"


def _import(
    folder: Path, manifest: Path, layout: Layout, overwrite: bool
) -> tuple[CorpusSource, list[str]]:
    """Write a manifest for the folder. Return the corpus's keys, and the importer's notes."""
    from eartune.data_io.formats import import_corpus

    if layout.file:
        raise InputError(f"--file applies to a table of labels, but {folder} is a folder")
    # Without a label in the pattern, the folder's own layout must give the labels.
    gives_labels = layout.pattern and "label" in compile_pattern(layout.pattern).groupindex
    imported = import_corpus(
        folder,
        manifest,
        pattern=layout.pattern if gives_labels else None,
        audio=layout.audio,
        label=layout.label,
        speaker=layout.speaker,
        overwrite=overwrite,
    )
    # The study's own pattern may yet give the speakers, so that advice comes later.
    notes = [note for note in imported.notes if not note.startswith("No speakers")]
    return Layout(None if gives_labels else layout.pattern).source(imported.path), notes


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
