"""The overlaps of new calls, cut as the model's own were."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from eartune.data_io.audio.signals import is_audio, probe
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, some
from eartune.data_io.overlaps import OverlapOptions, find_overlaps
from eartune.data_io.overlaps.columns import Names
from eartune.data_io.overlaps.finding import FOUND
from eartune.data_io.overlaps.words import read_words
from eartune.data_io.tables.table import Table
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.examples import audio_files, surveyed
from eartune.search.deployment.validation import read_all


def read_calls(paths: Sequence[Path], classifier: Classifier, words: Path | None) -> list[Corpus]:
    """A corpus of overlaps for each call. `words` is a table of the calls' word times."""
    files_under = {path: audio_files(path) for path in paths}
    if empty := [str(path) for path, files in files_under.items() if not files]:
        raise InputError(f"there is no audio in {', '.join(empty)}")
    calls = [call for path in paths for call in files_under[path]]
    if len(calls) > 1 and all(is_audio(call) and probe(call).channels == 1 for call in calls):
        raise InputError(
            f"{some([call.name for call in calls], 4)} are mono, but each file counts as a call "
            "and needs two channels. For a call with a file for each speaker, give a "
            "recordings.csv with the columns dialogue, speaker and file"
        )
    if words and len(calls) > 1 and len(read_words(words, Names())[0]) == 1:
        raise InputError(f"{words} holds the words of one call, but {len(calls)} were given")
    return read_all(lambda call: _read_call(call, classifier, words), calls)


def overlap_options(classifier: Classifier) -> OverlapOptions:
    """How the overlaps of the model's own corpus were cut."""
    record = classifier.record
    source = record.study["corpora"][record.corpus]
    options = {key: value for key, value in source.items() if key in OverlapOptions.model_fields}
    return OverlapOptions(**options)


def overlap_places(corpus: Corpus) -> pd.DataFrame:
    """Where each overlap is, indexed by its call."""
    times = Table(corpus.source, corpus.columns)
    places = corpus.columns[FOUND]
    places = places.assign(start=times.seconds("start"), end=times.seconds("end"))
    return places.set_axis(pd.Index([str(corpus.source)] * len(corpus), dtype="str", name="file"))


def _read_call(call: Path, classifier: Classifier, words: Path | None) -> Corpus:
    needs = Columns.of(classifier)
    no_words = InputError(
        f"this model reads the speakers' words, which {call} does not hold: add --words words.csv "
        "(`eartune align` makes one from a transcript)"
    )
    if needs.text and words is None and is_audio(call):
        raise no_words
    corpus = find_overlaps(call, overlap_options(classifier), words)
    if not len(corpus):
        return corpus
    if needs.text and not corpus.examples["texts"].iloc[0]:
        raise no_words
    if needs.audio and not corpus.examples["clips"].iloc[0]:
        raise InputError(
            f"this model reads audio, but {call} holds only words: give the stereo file or "
            f"a recordings.csv, with --words {call}"
        )
    if not needs.audio:
        corpus = replace(corpus, examples=corpus.examples.assign(clips=[()] * len(corpus)))
    return surveyed(corpus)
