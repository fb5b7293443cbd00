"""Scoring any number of clips on all cores, a few at a time, with nothing kept or cached."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future

import numpy as np

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip, Floats
from eartune.features.extraction import Features
from eartune.features.sets import Frontend
from eartune.models.classifier import Classifier
from eartune.search.deployment.answers import Signal, features_in_memory
from eartune.search.executors.workers import open_workers
from eartune.search.messages.progress import progress

SECONDS_TO_A_TASK = 30
WORTH_WORKERS_SECONDS = 120
Clips = Sequence[Clip | Signal]


def streamed(classifier: Classifier, clips: Clips, longest: float) -> Floats:
    """The probabilities of these clips, none of which lasts over `longest` seconds."""
    step = max(int(SECONDS_TO_A_TASK / max(longest, 1)), 1)
    tasks = (clips[first : first + step] for first in range(0, len(clips), step))
    if len(clips) > step and len(clips) * longest > WORTH_WORKERS_SECONDS:
        extracted = _on_workers(classifier.frontend, tasks)
    else:
        extracted = (_features(classifier.frontend, task) for task in tasks)
    found = []
    with progress("Predicting") as update:
        for features in extracted:
            found.append(classifier.probabilities(features))
            update(min(len(found) * step, len(clips)), len(clips))
    return np.vstack(found)


def _on_workers(frontend: Frontend, tasks: Iterable[Clips]) -> Iterator[Features]:
    for name in frontend.audio_sets:
        frontend.extractor(name).prepare()
    waiting: deque[Future[Features]] = deque()
    with open_workers() as pool:
        for task in tasks:
            waiting.append(pool.executor.submit(_features, frontend, task))
            if len(waiting) > 2 * pool.count():
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _features(frontend: Frontend, clips: Clips) -> Features:
    signals = [[read_clip(clip) if isinstance(clip, Clip) else clip] for clip in clips]
    return features_in_memory(frontend, signals, [], {})
