"""The features of a new setting's recordings, for `adapt`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.corpora.python_data import as_path
from eartune.data_io.corpus import Clip, Corpus
from eartune.data_io.errors import InputError
from eartune.features.extraction import Features
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns
from eartune.search.deployment.arguments import Items, as_items, as_paths, as_signals, is_samples
from eartune.search.deployment.calls import read_calls
from eartune.search.deployment.examples import read_utterances, sources, surveyed
from eartune.search.deployment.validation import LONGEST_CLIP_SECONDS, read_all
from eartune.search.deployment.windows import DEFAULT_WINDOW, windows
from eartune.search.executors.extraction import features_of
from eartune.search.messages.progress import say

MOST_EXAMPLES = 2000
"""More would take longer to extract, and hardly change a mean."""


def read_unlabelled(
    classifier: Classifier, given: Items, rate: int | None, words: Path | None
) -> list[Corpus]:
    """The examples in what `predict` would take. A long recording is cut into windows."""
    items = as_items(given, rate, classifier)
    if is_samples(items[0]):
        items = [as_path({"audio": list(as_signals(items, rate).values())})]
    if classifier.frontend.sides > 1:
        return read_calls(as_paths(items), classifier, words)
    if words:
        raise InputError("--words is for a model of overlaps; others read a manifest's `text`")
    read = partial(read_utterances, classifier=classifier, whole=True)
    corpora = read_all(read, sources(as_paths(items)))
    if Columns.of(classifier).is_audio_alone:
        return list(map(_in_windows, corpora))
    return corpora


def distinct_features(classifier: Classifier, corpora: list[Corpus]) -> tuple[Features, pd.Series]:
    """The features and the speakers of the examples, without repeats and those without speech."""
    examples = pd.concat([corpus.examples for corpus in corpora], keys=range(len(corpora)))
    if examples.empty:
        raise InputError("no overlap was found to adapt to")
    # The keys come from the content, so the sample does not depend on the order of the files.
    distinct = examples.drop_duplicates("key").sort_values("key")
    if repeats := len(examples) - len(distinct):
        say(f"Note: {repeats} examples repeat others, and are left out.")
    if len(distinct) > MOST_EXAMPLES:
        say(f"Note: a sample of {MOST_EXAMPLES} of the {len(distinct)} examples is enough.")
    chosen = [
        corpora[number].take(rows.index.get_level_values(1).to_numpy())
        for number, rows in distinct.head(MOST_EXAMPLES).groupby(level=0)
    ]
    features = Features.concatenate(features_of(chosen, classifier.frontend))
    speakers = pd.concat([corpus.examples["group"] for corpus in chosen])
    with_speech = np.flatnonzero(features.has_speech)
    if silent := len(features) - len(with_speech):
        say(f"Note: {silent} examples hold no speech, and are left out.")
    return features.take(with_speech), speakers.iloc[with_speech]


def _in_windows(corpus: Corpus) -> Corpus:
    """The corpus, with each long recording cut into the windows of a timeline."""
    if corpus.examples["seconds"].max() <= LONGEST_CLIP_SECONDS:
        return corpus
    rows = []
    clips = []
    for row, (clip,), seconds in corpus.examples[["clips", "seconds"]].itertuples():
        pieces = _pieces(clip, seconds)
        rows += [row] * len(pieces)
        clips += [(piece,) for piece in pieces]
    cut = corpus.take(rows)
    return surveyed(replace(cut, examples=cut.examples.assign(clips=clips).drop(columns="key")))


def _pieces(clip: Clip, seconds: float) -> list[Clip]:
    if seconds <= LONGEST_CLIP_SECONDS:
        return [clip]
    first = clip.start or 0.0
    spans = windows(first, first + seconds, length=DEFAULT_WINDOW, hop=DEFAULT_WINDOW)
    return [clip._replace(start=start, end=end) for start, end in spans]
