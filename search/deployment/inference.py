"""The one way from examples to predictions, for `evaluate`, `predict`, timelines and the server."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future

import numpy as np

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip, Corpus
from eartune.features.extraction import Features, features_in_memory, given_features
from eartune.features.pipeline import Signal
from eartune.features.sets import Frontend
from eartune.models.classifier import Classifier
from eartune.search.deployment.answers import NO_SPEECH, Inference
from eartune.search.executors.extraction import WORTH_WORKERS, features_of
from eartune.search.executors.workers import open_workers
from eartune.search.messages.progress import progress

# Scaling an example takes over 100 kB for a while, so a large folder goes in batches.
EXAMPLES_AT_ONCE = 256
SECONDS_PER_BATCH = 30
WORTH_WORKERS_SECONDS = 120
Audio = Clip | Signal
"""A stretch of a file, or samples in memory."""
Clips = Sequence[Audio]
"""The audio of one example: a clip for an utterance, and one for each speaker of an overlap."""


def signal_of(audio: Audio) -> Signal:
    return read_clip(audio) if isinstance(audio, Clip) else audio


def infer(classifier: Classifier, features: Features) -> Inference:
    """What the model says about the examples with these features."""
    if len(features) <= EXAMPLES_AT_ONCE:
        return _infer_batch(classifier, features)
    starts = range(EXAMPLES_AT_ONCE, len(features), EXAMPLES_AT_ONCE)
    batches = np.split(np.arange(len(features)), starts)
    parts = [_infer_batch(classifier, features.take(rows)) for rows in batches]
    return Inference.joined(parts, len(classifier.task.names))


def _infer_batch(classifier: Classifier, features: Features) -> Inference:
    warnings: list[str | None] = [None] * len(features)
    if classifier.familiarity:
        warnings = classifier.familiarity.warnings(features)
    has_speech = features.has_speech
    for example in np.flatnonzero(~has_speech):
        warnings[example] = NO_SPEECH
    return Inference(classifier.probabilities(features), has_speech, warnings)


def infer_corpora(classifier: Classifier, corpora: Sequence[Corpus]) -> Inference:
    """What the model says about the examples of these surveyed corpora, one after another."""
    corpora = [corpus for corpus in corpora if len(corpus)]
    if sum(map(len, corpora)) >= WORTH_WORKERS:
        extracted = features_of(corpora, classifier.frontend)
    else:
        # Looking through a large cache would take longer, and each call would add files to it.
        extracted = [_uncached_features(classifier.frontend, corpus) for corpus in corpora]
    parts = [infer(classifier, features) for features in extracted]
    return Inference.joined(parts, len(classifier.task.names))


def infer_clips(classifier: Classifier, clips: Sequence[Audio], longest: float) -> Inference:
    """What the model says about clips of at most `longest` seconds."""
    return infer_audio(classifier, [[clip] for clip in clips], longest)


def infer_audio(classifier: Classifier, examples: Sequence[Clips], longest: float) -> Inference:
    """What the model says about examples of audio alone, of at most `longest` seconds each.

    They are read a few at a time and never cached, so there may be any number of them.
    """
    size = max(int(SECONDS_PER_BATCH / max(longest, 1)), 1)
    batches = (examples[first : first + size] for first in range(0, len(examples), size))
    if len(examples) > size and len(examples) * longest > WORTH_WORKERS_SECONDS:
        extracted = _extract_on_workers(classifier.frontend, batches)
    else:
        extracted = (_clip_features(classifier.frontend, batch) for batch in batches)
    parts = []
    with progress("Predicting") as update:
        for features in extracted:
            parts.append(infer(classifier, features))
            update(min(len(parts) * size, len(examples)), len(examples))
    return Inference.joined(parts, len(classifier.task.names))


def _uncached_features(frontend: Frontend, corpus: Corpus) -> Features:
    signals = [[read_clip(clip) for clip in clips] for clips in corpus.examples["clips"]]
    texts = corpus.examples["texts"].tolist()
    return features_in_memory(frontend, signals, texts, given_features(corpus, frontend))


def _clip_features(frontend: Frontend, examples: Sequence[Clips]) -> Features:
    signals = [[signal_of(clip) for clip in clips] for clips in examples]
    return features_in_memory(frontend, signals, [], {})


def _extract_on_workers(
    frontend: Frontend, batches: Iterable[Sequence[Clips]]
) -> Iterator[Features]:
    for name in frontend.audio_sets:
        frontend.extractor(name).prepare()
    waiting: deque[Future[Features]] = deque()
    with open_workers() as pool:
        for batch in batches:
            waiting.append(pool.executor.submit(_clip_features, frontend, batch))
            # Two batches for each worker keep it busy, and keep memory level.
            if len(waiting) > 2 * pool.count():
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
