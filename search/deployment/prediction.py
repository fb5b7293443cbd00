"""Labelling new examples with a classifier."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Corpus, Floats
from eartune.data_io.errors import InputError, raise_problems
from eartune.features.extraction import Features, given_features
from eartune.features.sets import Frontend
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.answers import (
    LONGEST_CLIP_SECONDS,
    Signal,
    answers,
    each,
    features_in_memory,
    too_long,
)
from eartune.search.deployment.calls import overlap_places, read_calls
from eartune.search.deployment.examples import GIVEN, read_utterances, sources
from eartune.search.deployment.given import Given, as_items, as_paths, as_signals, is_text
from eartune.search.deployment.output import Output, recording_seconds
from eartune.search.deployment.streaming import streamed
from eartune.search.executors.extraction import WORTH_WORKERS, features_of


def predict(
    classifier: Classifier,
    given: Given,
    rate: int | None,
    *,
    words: Path | None,
    whole: bool,
    output: Output,
) -> pd.DataFrame:
    items, needs = as_items(given), Columns.of(classifier).names
    is_call = classifier.frontend.sides > 1
    if words and not is_call:
        raise InputError("--words is for a model of overlaps; others read a manifest's `text`")
    if isinstance(items[0], np.ndarray):
        if needs != ["audio"]:
            needed = "a call's files" if is_call else f"a table with {', '.join(needs[:10])}"
            raise InputError(f"arrays will not do for this model: give {needed}")
        signals = as_signals(items, rate)
        seconds = output.span([len(signal) / own for signal, own in signals])
        table = _of_signals(classifier, signals, whole)
    elif needs == ["text"] and all(map(is_text, items)):
        seconds = output.span([])
        found = classifier.probabilities(Features({}, [(text,) for text in items], len(items)))
        table = answers(classifier.classes, found, pd.DataFrame(index=pd.Index(items, name="text")))
    else:
        paths = as_paths(items)
        if is_call:
            corpora = read_calls(paths, classifier, words)
        else:
            corpora = each(
                lambda own: read_utterances(own, classifier, whole=whole), sources(paths)
            )
        seconds = output.span(recording_seconds(corpora))
        places = pd.concat(map(overlap_places if is_call else _places, corpora))
        if not is_call:
            places = places.dropna(axis=1, how="all")
        table = answers(classifier.classes, _probabilities(classifier, corpora), places)
    output.write(table, classifier, seconds)
    return table


def _of_signals(classifier: Classifier, signals: Sequence[Signal], whole: bool) -> pd.DataFrame:
    lengths = {f"array {at}": len(signal) / rate for at, (signal, rate) in enumerate(signals)}
    advice = "use `timeline`, or `whole=True` for one label"
    long = [name for name, own in lengths.items() if own > LONGEST_CLIP_SECONDS and not whole]
    raise_problems(GIVEN, [(name, f"{too_long(lengths[name])}: {advice}") for name in long])
    probabilities = streamed(classifier, signals, max(lengths.values()))
    places = pd.DataFrame(index=pd.Index(lengths, name="file"))
    return answers(classifier.classes, probabilities, places)


def _places(corpus: Corpus) -> pd.DataFrame:
    parts = [clips[0][1:] if clips else (None,) * 3 for clips in corpus.examples["clips"]]
    index = pd.Index(corpus.examples["name"], name="file")
    places = pd.DataFrame(parts, index, ["start", "end", "channel"], dtype=float)
    return places.astype({"channel": "Int64"})


def _probabilities(classifier: Classifier, corpora: Sequence[Corpus]) -> Floats:
    corpora, frontend = [corpus for corpus in corpora if len(corpus)], classifier.frontend
    if sum(map(len, corpora)) >= WORTH_WORKERS:
        features = features_of(corpora, frontend)
    else:
        # Looking through a large cache would take longer, and each call would add files to it.
        features = [_uncached(corpus, frontend) for corpus in corpora]
    none = np.empty((0, len(classifier.classes)), np.float32)
    return np.vstack([none, *map(classifier.probabilities, features)])


def _uncached(corpus: Corpus, frontend: Frontend) -> Features:
    signals = [list(map(read_clip, clips)) for clips in corpus.examples["clips"]]
    texts = corpus.examples["texts"].tolist()
    return features_in_memory(frontend, signals, texts, given_features(corpus, frontend))
