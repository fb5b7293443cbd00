"""The unlabelled examples in what a user points at: files, folders, manifests or tables."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path

import pandas as pd

from eartune.data_io.audio.folders import walk_audio
from eartune.data_io.audio.signals import AudioError, probe
from eartune.data_io.corpora import manifest
from eartune.data_io.corpora.python_data import is_temporary
from eartune.data_io.corpora.survey import survey
from eartune.data_io.corpus import Clip, Corpus
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.data_io.tables.sheets import TABLE_SUFFIXES
from eartune.data_io.tables.table import Table
from eartune.features.cache import cache_folder
from eartune.features.extraction import given_features
from eartune.features.sets import Frontend
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.arguments import corpus_headers
from eartune.search.deployment.validation import LONGEST_CLIP_SECONDS, too_long
from eartune.search.executors.extraction import WORTH_WORKERS
from eartune.search.messages.progress import progress, say

THE_INPUT = Path("the input")
"""What errors call files and arrays that no manifest lists."""
Source = Path | list[Path]
"""A manifest or table, or some audio files and folders."""


def sources(paths: Sequence[Path]) -> Iterator[Source]:
    """Each table by itself, and the audio files and folders between tables together."""
    for is_table, run in groupby(paths, lambda path: path.suffix.lower() in TABLE_SUFFIXES):
        if is_table:
            yield from run
        else:
            yield list(run)


def audio_files(path: Path) -> list[Path]:
    """The file itself, or the audio files at any depth of the folder."""
    if not path.is_dir():
        return [path]
    files, skipped = walk_audio(path)
    if skipped:
        say(f"Note: {skipped}")
    return files


def read_utterances(source: Source, classifier: Classifier, *, whole: bool) -> Corpus:
    """The source's examples, checked and surveyed. With `whole`, a file may be of any length."""
    corpus, problems = _read(source, classifier)
    corpus, _ = _probe_files(corpus, problems, math.inf if whole else LONGEST_CLIP_SECONDS)
    corpus = surveyed(corpus, problems)
    # This raises an error for any missing column now, before extraction starts.
    given_features(corpus, classifier.frontend)
    return corpus


def read_recordings(source: Source, classifier: Classifier) -> Corpus:
    """The source's stretches of audio, of any length, each with its start and end."""
    corpus, problems = _read(source, classifier)
    corpus, lengths = _probe_files(corpus, problems, math.inf)
    raise_problems(corpus.source, problems)
    clips = []
    for (clip,) in corpus.examples["clips"]:
        end = min(clip.end or math.inf, lengths[clip.file])
        clips.append((clip._replace(start=clip.start or 0.0, end=end),))
    return replace(corpus, examples=corpus.examples.assign(clips=clips))


def surveyed(corpus: Corpus, problems: Sequence[Problem] = ()) -> Corpus:
    """The corpus with its clips' keys and lengths. A few clips leave nothing in the cache."""
    is_small = len(corpus) < WORTH_WORKERS
    cache = tempfile.TemporaryDirectory() if is_small else nullcontext(str(cache_folder()))
    with cache as folder, progress("Reading") as update:
        return survey(corpus, Path(folder), update, problems=problems)


def _read(source: Source, classifier: Classifier) -> tuple[Corpus, list[Problem]]:
    columns = Columns.of(classifier)
    if isinstance(source, Path):
        return _read_table(source, classifier, columns)
    if not columns.is_audio_alone:
        needed = columns.listed(audio="file")
        raise InputError(f"audio alone will not do for this model: give a table with {needed}")
    return _read_audio_paths(source)


def _read_audio_paths(paths: Sequence[Path]) -> tuple[Corpus, list[Problem]]:
    files_under = {path: audio_files(path) for path in paths}
    problems: list[Problem] = [
        (None, f"{path} holds no audio") for path, files in files_under.items() if not files
    ]
    files = [file for path in paths for file in files_under[path]]
    examples = pd.DataFrame({"name": [str(file) for file in files]}, dtype="str").assign(
        row=None,
        label="",
        group="",
        split="",
        clips=[(Clip(str(file.absolute())),) for file in files],
        texts=[()] * len(files),
    )
    no_columns = pd.DataFrame(index=examples.index)
    return Corpus("", THE_INPUT, "example", examples, no_columns, no_columns), problems


def _read_table(
    path: Path, classifier: Classifier, columns: Columns
) -> tuple[Corpus, list[Problem]]:
    table = _open_table(path, classifier, columns)
    file_header = table.find("file")
    if "table" in classifier.frontend.sets:
        corpus = _feature_corpus(table, classifier.frontend)
    else:
        corpus = _manifest_corpus(table, classifier.frontend, columns)
    if file_header:
        names = _file_names(table, file_header)
        corpus = replace(corpus, examples=corpus.examples.assign(name=names))
    return corpus, table.problems


def _file_names(table: Table, header: str) -> pd.Series:
    """The names as the user gave them. Audio that came in memory is named by its position."""
    names = table.cells[header].reset_index(drop=True)
    if not is_temporary(table.path):
        return names
    was_saved = names.isin([file.name for file in table.path.parent.iterdir()])
    return names.mask(was_saved, "array " + names.index.to_series().astype("str"))


def _open_table(path: Path, classifier: Classifier, columns: Columns) -> Table:
    """The table, which may have the headers of the model's own corpus or the usual ones."""
    open_table: Callable[..., Table]
    if (columns.audio or columns.text) and "table" not in classifier.frontend.sets:
        open_table = manifest.open_manifest
        roles = ["file", "start", "end", "channel", "text", "speaker"]
    else:
        open_table = manifest.open_feature_table
        roles = ["text", "speaker"]
    known = corpus_headers(classifier)
    headers = {role: known[role] for role in roles if role in known}
    without_speaker = {role: header for role, header in headers.items() if role != "speaker"}
    for renamed in (headers, without_speaker):
        with suppress(InputError):
            return open_table(path, renamed, labelled=False)
    return open_table(path, {}, labelled=False)


def _feature_corpus(table: Table, frontend: Frontend) -> Corpus:
    """The table's features, under the model's spelling of their names."""
    corpus = manifest.feature_corpus("", table, _no_labels(table), frontend.table, labelled=False)
    spellings = {name.casefold(): name for name in frontend.table}
    respelled = {
        name: spellings[name.casefold()] for name in corpus.values if name not in frontend.table
    }
    return replace(corpus, values=corpus.values.rename(columns=respelled))


def _manifest_corpus(table: Table, frontend: Frontend, columns: Columns) -> Corpus:
    needed = chain(columns.text, *columns.numbers.values())
    if missing := [name for name in needed if table.find(name) is None]:
        raise InputError(f"{table.path} lacks columns that this model needs: {', '.join(missing)}")
    if not _needs_audio(table, frontend):
        table.headers.pop("file", None)
    elif "file" not in table.headers:
        raise InputError(f"{table.path} needs a `file` column, since this model reads audio")
    return manifest.manifest_corpus("", table, _no_labels(table), labelled=False)


def _no_labels(table: Table) -> pd.Series:
    return pd.Series("", table.cells.index, dtype="str")


def _needs_audio(table: Table, frontend: Frontend) -> bool:
    """Whether any audio feature set is not given by the table's own columns."""
    return not all(
        frontend.extractor(name).accepts_columns and table.find(frontend.names(name)[0])
        for name in frontend.audio_sets
    )


def _probe_files(
    corpus: Corpus, problems: list[Problem], longest: float
) -> tuple[Corpus, dict[str, float]]:
    """The corpus without the clips that their files' headers rule out, and each file's length.

    The reason for each clip that is left out is added to `problems`.
    """
    lengths: dict[str, float] = {}
    usable: list[tuple[Clip, ...]] = []
    for row, name, clips in corpus.examples[["row", "name", "clips"]].itertuples(index=False):
        try:
            for clip in clips:
                if clip.file not in lengths:
                    lengths[clip.file] = probe(clip.file).seconds
                _check_length(clip, lengths[clip.file], longest)
        except AudioError as error:
            problems.append((row, f"{name} {error.reason}"))
            usable.append(())
        else:
            usable.append(clips)
    return replace(corpus, examples=corpus.examples.assign(clips=usable)), lengths


def _check_length(clip: Clip, file_seconds: float, longest: float) -> None:
    seconds = file_seconds - (clip.start or 0)
    if seconds <= 0:
        reason = f"ends before {clip.start:g} s" if clip.start else "holds no samples"
        raise AudioError(clip.file, reason)
    if clip.end is None and seconds > longest:
        advice = "use --timeline, or --whole for one label"
        raise AudioError(clip.file, f"{too_long(seconds)}: {advice}")
