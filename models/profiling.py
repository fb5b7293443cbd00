"""Measuring what features and trained models cost. These functions run on a worker."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import NamedTuple

import numpy as np

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip
from eartune.features.extraction import Features, features_in_memory
from eartune.features.pipeline import Signal
from eartune.features.sets import Frontend
from eartune.models.cost import Cost
from eartune.models.member import Member
from eartune.models.outcome import Outcome
from eartune.models.pruning import Curve
from eartune.models.recipe import Recipe
from eartune.models.refit import refit
from eartune.models.search_data import SearchData
from eartune.models.supervision import Supervision
from eartune.models.tasks.task import Task
from eartune.models.trial import run_trial

LEAST_TIMED_SECONDS = 0.002
LONGEST_TIMED_CLIP = 10
"""A longer clip is cut to this many seconds, so that timing its extraction stays cheap."""


class TypicalExample(NamedTuple):
    """The example on which models are timed."""

    features: Features
    seconds: float


def run_trial_with_cost(
    data: SearchData,
    recipe: Recipe,
    seed: int,
    supervision: Supervision,
    example: TypicalExample | None,
) -> tuple[Outcome, Cost | None]:
    """Run a trial and, if it completes and there is an `example`, measure its model."""
    outcome = run_trial(data, recipe, seed, supervision)
    if example is None or not outcome.trained:
        return outcome, None
    members = outcome.trained[data.corpora[0].name].members
    return outcome, model_cost(members, data.task, example)


def refit_with_cost(
    data: SearchData,
    recipe: Recipe,
    seed: int,
    curve: Curve,
    earlier: Mapping[str, Member],
    example: TypicalExample,
) -> tuple[dict[str, list[Member]], Cost]:
    """Call `refit`, and measure the new model."""
    members = refit(data, recipe, seed, curve, earlier)
    return members, model_cost(members[data.corpora[0].name], data.task, example)


def model_cost(members: Sequence[Member], task: Task, example: TypicalExample) -> Cost:
    """What one trial's members cost without their features. They are alike, so one is timed."""
    seconds = cpu_seconds(lambda: members[0].predict(example.features, task))
    return Cost(len(members) * seconds / example.seconds, _bytes_in(members) / 1e6)


def extraction_cost(frontend: Frontend, examples: Sequence[Sequence[Clip]]) -> Cost:
    """What the sets of one extractor cost, for examples that come one at a time."""
    signals = [[_beginning(read_clip(clip)) for clip in clips] for clips in examples]
    audio_seconds = sum(max(len(samples) / rate for samples, rate in sides) for sides in signals)

    def extract() -> None:
        for sides in signals:
            features_in_memory(frontend, [sides], [], {})

    extractor = frontend.extractor(frontend.audio_sets[0])
    return Cost(cpu_seconds(extract) / audio_seconds, extractor.megabytes())


def cpu_seconds(work: Callable[[], object]) -> float:
    """The CPU time of a call. The first call does not count, since it may load or build things."""
    work()
    started = time.process_time()
    calls = 0
    spent = 0.0
    while spent < LEAST_TIMED_SECONDS:
        work()
        calls += 1
        spent = time.process_time() - started
    return spent / calls


def _beginning(signal: Signal) -> Signal:
    samples, rate = signal
    return samples[: LONGEST_TIMED_CLIP * rate], rate


def _bytes_in(value: object) -> int:
    """The size of all the arrays and texts that a value holds, however deep they lie."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, Mapping):
        return _bytes_in(list(value.values()))
    if is_dataclass(value):
        return _bytes_in([getattr(value, field.name) for field in fields(value)])
    if isinstance(value, Sequence):
        return sum(map(_bytes_in, value))
    return 0
