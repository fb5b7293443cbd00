"""Answering for new examples: arrays, transcripts, files, folders, tables or calls."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from eartune.data_io.corpus import Clip, Corpus
from eartune.data_io.errors import InputError, raise_problems
from eartune.features.extraction import features_in_memory
from eartune.features.pipeline import Signal
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.answers import Inference, answer_table, decision_table
from eartune.search.deployment.arguments import (
    Items,
    as_items,
    as_paths,
    as_signals,
    is_samples,
    is_text,
    seconds_of,
)
from eartune.search.deployment.calls import overlap_places, read_calls
from eartune.search.deployment.decisions import Pooling
from eartune.search.deployment.examples import THE_INPUT, read_utterances, sources
from eartune.search.deployment.inference import infer, infer_clips, infer_corpora
from eartune.search.deployment.output import Output, recording_lengths
from eartune.search.deployment.validation import LONGEST_CLIP_SECONDS, read_all, too_long


def predict(
    classifier: Classifier,
    given: Items,
    rate: int | None,
    *,
    words: Path | None,
    whole: bool,
    pooling: Pooling,
    output: Output,
) -> pd.DataFrame:
    """The work of `Model.predict`."""
    items = as_items(given, rate, classifier)
    columns = Columns.of(classifier)
    reads_overlaps = classifier.frontend.sides > 1
    if words and not reads_overlaps:
        raise InputError("--words is for a model of overlaps; others read a manifest's `text`")

    if is_samples(items[0]):
        if not columns.is_audio_alone:
            needed = "a call's files" if reads_overlaps else f"a table with {columns.listed()}"
            raise InputError(f"arrays will not do for this model: give {needed}")
        signals = as_signals(items, rate)
        output = output.for_recordings(map(seconds_of, signals.values()))
        names = pd.Index(list(signals), name="file")
        inference = _infer_signals(classifier, signals, whole)
    elif columns.names == ["text"] and all(map(is_text, items)):
        output = output.for_recordings([])
        names = pd.Index(items, name="text")
        inference = _infer_texts(classifier, items)
    else:
        if reads_overlaps:
            corpora = read_calls(as_paths(items), classifier, words)
        else:
            read = partial(read_utterances, classifier=classifier, whole=whole)
            corpora = read_all(read, sources(as_paths(items)))
        return predict_corpora(classifier, corpora, pooling, output)
    places = pd.DataFrame(index=names)
    return _answer(classifier, inference, places, pooling.of_clips(len(names)), output)


def predict_corpora(
    classifier: Classifier, corpora: Sequence[Corpus], pooling: Pooling, output: Output
) -> pd.DataFrame:
    """The answers for the examples of these surveyed corpora."""
    decisions = pooling.of_corpora(corpora)
    if classifier.frontend.sides > 1:
        places = pd.concat(map(overlap_places, corpora))
    else:
        places = pd.concat(map(_utterance_places, corpora)).dropna(axis=1, how="all")
    output = output.for_recordings(recording_lengths(corpora))
    return _answer(classifier, infer_corpora(classifier, corpora), places, decisions, output)


def _answer(
    classifier: Classifier,
    inference: Inference,
    places: pd.DataFrame,
    decisions: Sequence[str] | None,
    output: Output,
) -> pd.DataFrame:
    if decisions is None:
        table = answer_table(classifier, inference, places)
    else:
        table = decision_table(classifier, inference, decisions)
    output.write(table, classifier)
    return table


def _infer_signals(classifier: Classifier, signals: Mapping[str, Signal], whole: bool) -> Inference:
    lengths = {name: seconds_of(signal) for name, signal in signals.items()}
    if not whole:
        problems = [
            (name, f"{too_long(seconds)}: use `timeline`, or `whole=True` for one label")
            for name, seconds in lengths.items()
            if seconds > LONGEST_CLIP_SECONDS
        ]
        raise_problems(THE_INPUT, problems)
    return infer_clips(classifier, list(signals.values()), max(lengths.values()))


def _infer_texts(classifier: Classifier, texts: Sequence[str]) -> Inference:
    no_audio: list[list[Signal]] = [[] for _ in texts]
    features = features_in_memory(classifier.frontend, no_audio, [(text,) for text in texts], {})
    return infer(classifier, features)


def _utterance_places(corpus: Corpus) -> pd.DataFrame:
    clips = [clips[0] if clips else Clip("") for clips in corpus.examples["clips"]]
    places = pd.DataFrame(
        [(clip.start, clip.end, clip.channel) for clip in clips],
        index=pd.Index(corpus.examples["name"], name="file"),
        columns=["start", "end", "channel"],
        dtype=float,
    )
    return places.astype({"channel": "Int64"})
