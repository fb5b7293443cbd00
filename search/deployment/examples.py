"""The unlabelled examples in what a user points at: files, folders, manifests, tables or calls."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import pandas as pd

from eartune.data_io.audio.signals import AudioError, is_audio, probe
from eartune.data_io.corpora import manifest
from eartune.data_io.corpora.survey import survey
from eartune.data_io.corpus import Clip, Corpus
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.data_io.paths import list_files
from eartune.data_io.tables.table import Table
from eartune.features.cache import cache_folder
from eartune.features.extraction import given_features
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.answers import LONGEST_CLIP_SECONDS, too_long
from eartune.search.executors.extraction import WORTH_WORKERS
from eartune.search.messages.progress import progress

TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".tab", ".txt", ".psv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
)
GIVEN = Path("the input")
Source = Path | list[Path]
"""A manifest or table, or some audio files and folders."""


def sources(paths: Sequence[Path]) -> Iterator[Source]:
    for is_table, run in groupby(paths, lambda path: path.suffix.lower() in TABLE_SUFFIXES):
        together = list(run)
        yield from together if is_table else [together]


def audio_files(path: Path) -> list[Path]:
    """The file, or those under the folder. Hidden ones, such as macOS's `._a.wav`, are no audio."""
    if not path.is_dir():
        return [path]
    return sorted(filter(is_audio, list_files(path)))


def read_utterances(source: Source, classifier: Classifier, *, whole: bool) -> Corpus:
    """The source's examples, checked and surveyed."""
    corpus, problems = _read(source, classifier)
    corpus, _ = _probed(corpus, problems, math.inf if whole else LONGEST_CLIP_SECONDS)
    corpus = surveyed(corpus, problems)
    given_features(corpus, classifier.frontend)  # for its errors, before any extraction
    return corpus


def read_recordings(source: Source, classifier: Classifier) -> Corpus:
    """The source's stretches of audio, of any length, each with its start and end."""
    corpus, problems = _read(source, classifier)
    corpus, lengths = _probed(corpus, problems, math.inf)
    raise_problems(corpus.source, problems)
    clips = [
        (clip._replace(start=clip.start or 0.0, end=min(clip.end or math.inf, lengths[clip.file])),)
        for (clip,) in corpus.examples["clips"]
    ]
    return replace(corpus, examples=corpus.examples.assign(clips=clips))


def surveyed(corpus: Corpus, problems: Sequence[Problem] = ()) -> Corpus:
    """A few clips are not worth remembering, so they need no cache."""
    is_few = len(corpus) < WORTH_WORKERS
    memory = tempfile.TemporaryDirectory() if is_few else nullcontext(str(cache_folder()))
    with memory as folder, progress("Reading") as update:
        return survey(corpus, Path(folder), update, problems=problems)


def _read(source: Source, classifier: Classifier) -> tuple[Corpus, list[Problem]]:
    columns = Columns.of(classifier)
    if isinstance(source, Path):
        return _listed(source, classifier, columns)
    if columns.names != ["audio"]:
        needs = ", ".join(["file" if name == "audio" else name for name in columns.names[:10]])
        raise InputError(f"audio alone will not do for this model: give a table with {needs}")
    found = {path: audio_files(path) for path in source}
    files = [file for path in source for file in found[path]]
    examples = pd.DataFrame({"name": [str(file) for file in files]}, dtype="str").assign(
        row=None,
        label="",
        group="",
        split="",
        clips=[(Clip(str(file.absolute())),) for file in files],
        texts=[()] * len(files),
    )
    nothing = pd.DataFrame(index=examples.index)
    problems: list[Problem] = [(None, f"{at} holds no audio") for at in found if not found[at]]
    return Corpus("", GIVEN, "example", examples, nothing, nothing), problems


def _listed(path: Path, classifier: Classifier, columns: Columns) -> tuple[Corpus, list[Problem]]:
    frontend, record = classifier.frontend, classifier.record
    renamed = record.study["corpora"][record.corpus].get("columns", {})
    # A new file may have the headers that the model's corpus had, or the usual ones.
    renamed = {ours: own for ours, own in renamed.items() if ours in manifest.COLUMNS}
    needs_rows = bool(columns.audio or columns.text) and "table" not in frontend.sets
    opened = manifest.open_manifest if needs_rows else manifest.open_feature_table
    wanted = ("file", "start", "end", "channel", "text") if needs_rows else ("text",)
    try:
        table = opened(path, {k: own for k, own in renamed.items() if k in wanted}, labelled=False)
    except InputError:
        table = opened(path, {}, labelled=False)
    unlabelled = pd.Series("", table.cells.index, dtype="str")
    file = table.find("file")
    if "table" in frontend.sets:
        corpus = manifest.feature_corpus("", table, unlabelled, frontend.table, labelled=False)
        spellings = {name.casefold(): name for name in frontend.table}
        own = {
            name: spellings[name.casefold()] for name in corpus.values if name not in frontend.table
        }
        corpus = replace(corpus, values=corpus.values.rename(columns=own))
    else:
        _check_columns(table, columns)
        if not _needs_audio(table, classifier):
            table.headers.pop("file", None)
        elif "file" not in table.headers:
            raise InputError(f"{path} needs a `file` column, since this model hears audio")
        corpus = manifest.manifest_corpus("", table, unlabelled, labelled=False)
    if file:
        corpus = replace(corpus, examples=corpus.examples.assign(name=table.cells[file].array))
    return corpus, table.problems


def _check_columns(table: Table, columns: Columns) -> None:
    names = [*columns.text, *(name for own in columns.numbers.values() for name in own)]
    if missing := [name for name in names if table.find(name) is None]:
        raise InputError(f"{table.path} lacks columns that this model needs: {', '.join(missing)}")


def _needs_audio(table: Table, classifier: Classifier) -> bool:
    frontend = classifier.frontend
    return not all(
        frontend.extractor(name).accepts_columns and table.find(frontend.names(name)[0])
        for name in frontend.audio_sets
    )


def _probed(
    corpus: Corpus, problems: list[Problem], longest: float
) -> tuple[Corpus, dict[str, float]]:
    """The corpus without the clips that their files' headers rule out, and each file's length."""
    lengths: dict[str, float] = {}
    usable: list[tuple[Clip, ...]] = []
    for row, name, clips in corpus.examples[["row", "name", "clips"]].itertuples(index=False):
        fault = ""
        for clip in clips:
            try:
                lengths[clip.file] = lengths.get(clip.file) or probe(clip.file).seconds
            except AudioError as error:
                fault = error.reason
                continue
            seconds = lengths[clip.file] - (clip.start or 0)
            if seconds <= 0:
                fault = f"ends before {clip.start:g} s" if clip.start else "holds no samples"
            elif clip.end is None and seconds > longest:
                fault = f"{too_long(seconds)}: use --timeline, or --whole for one label"
        problems += [(row, f"{name} {fault}")] if fault else []
        usable.append(() if fault else clips)
    return replace(corpus, examples=corpus.examples.assign(clips=usable)), lengths
