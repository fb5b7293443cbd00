"""Cutting utterances into the windows that a network trains on and predicts from."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.inputs import Inputs
from eartune.features.parameters import Params
from eartune.features.windows import Windows, random_windows, sliding_windows
from eartune.models.family import TrainingData
from eartune.models.mixup import Mixture, epoch_of_steps

# Inputs are cut this many numbers at a time, so that a corpus need not fit in memory.
NUMBERS_AT_ONCE = 1 << 21


class RealWindows(NamedTuple):
    """Windows before mixup. Each array has a row for each window."""

    inputs: Floats
    filled: Floats
    """The share of each window that holds speech."""
    weighted_ideal: Floats
    """The ideal outputs of each window, multiplied by their weights."""
    weights: Floats
    """A weight for each output of each window, which is zero where the target is missing."""


def window_frames(inputs: Inputs, params: Params, frames_to_a_step: int) -> int:
    """The frames in a context window, rounded up to whole steps. A vector counts as one frame."""
    if not inputs.rate:
        return 1
    steps = math.ceil(round(params["window"] * inputs.rate) / frames_to_a_step)
    return max(steps, 1) * frames_to_a_step


def epoch_of_batches(
    data: TrainingData, params: Params, frames: int, rng: np.random.Generator
) -> Iterator[tuple[RealWindows, Mixture]]:
    """An epoch, a few steps at a time: their real windows, and the batches to mix from them."""
    corpora = []
    for corpus, (inputs, ideal) in enumerate(zip(data.train, data.ideal_outputs(), strict=True)):
        windows = _training_windows(inputs.lengths, params, frames, rng)
        window_ideal = ideal[windows.owners]
        importance = data.weights_of(corpus, windows.owners, balance=params["balance"])
        weights = np.where(np.isnan(window_ideal), np.float32(0), importance[:, np.newaxis])
        weighted_ideal = np.nan_to_num(window_ideal) * weights
        corpora.append(_CorpusWindows(inputs, windows, weighted_ideal, weights))

    numbers_in_a_step = len(corpora) * params["batch_size"] * _window_size(data.train[0], frames)
    for steps in epoch_of_steps(
        [len(corpus.weights) for corpus in corpora],
        batch=params["batch_size"],
        k=params["mixup_k"],
        alpha=params.get("mixup_alpha", 1),
        most=max(NUMBERS_AT_ONCE // numbers_in_a_step, 1),
        rng=rng,
    ):
        by_corpus = [
            corpus.cut(steps.real[:, number].ravel(), frames)
            for number, corpus in enumerate(corpora)
        ]
        real = RealWindows._make(
            _interleave(arrays, len(steps.real)) for arrays in zip(*by_corpus, strict=True)
        )
        if noise := params.get("noise"):
            real.inputs[:] += np.float32(noise) * rng.standard_normal(real.inputs.shape, np.float32)
        yield real, steps.batches


def predict_utterances(
    logits: Callable[[Floats, Floats], Floats],
    activate: Callable[[Floats], Floats],
    inputs: Inputs,
    frames: int,
    params: Params,
) -> Floats:
    """The mean of the predictions for each utterance's windows."""
    windows = sliding_windows(inputs.lengths, frames=frames, hop=prediction_hop(frames, params))
    windows_at_once = max(NUMBERS_AT_ONCE // _window_size(inputs, frames), 1)
    predictions = []
    for first in range(0, len(windows.owners), windows_at_once):
        chunk = windows.take(slice(first, first + windows_at_once))
        filled = _filled_shares(inputs, chunk, frames)
        predictions.append(activate(logits(inputs.cut(chunk, frames), filled)))
    counts = np.bincount(windows.owners)
    sums = np.add.reduceat(np.vstack(predictions), counts.cumsum() - counts)
    return (sums / counts[:, np.newaxis]).astype(np.float32)


def prediction_hop(frames: int, params: Params) -> int:
    """The frames from one window's start to the next one's, when a network predicts.

    The windows overlap by 75% for a network that was trained on sliding windows, and by half for
    one that was trained on random crops.
    """
    hops_in_a_window = 4 if params.get("crops") == "sliding" else 2
    return max(frames // hops_in_a_window, 1)


def read_frames(inputs: Inputs, utterance: int, start: int, frames: int) -> Floats:
    """One window of one utterance."""
    return inputs.cut(Windows(np.array([utterance]), np.array([start])), frames)[0]


def sample_utterances(inputs: Inputs, most: int) -> Iterator[Floats]:
    """All the frames of each of at most this many utterances, spread evenly over the corpus."""
    lengths = inputs.lengths
    for utterance in np.linspace(0, len(lengths) - 1, min(len(lengths), most), dtype=np.intp):
        yield read_frames(inputs, utterance, 0, lengths[utterance])


class _CorpusWindows(NamedTuple):
    """One corpus's windows for an epoch, which are cut only when a step needs them."""

    inputs: Inputs
    windows: Windows
    weighted_ideal: Floats
    weights: Floats

    def cut(self, chosen: Indices, frames: int) -> RealWindows:
        windows = self.windows.take(chosen)
        return RealWindows(
            self.inputs.cut(windows, frames),
            _filled_shares(self.inputs, windows, frames),
            self.weighted_ideal[chosen],
            self.weights[chosen],
        )


def _training_windows(
    lengths: Indices, params: Params, frames: int, rng: np.random.Generator
) -> Windows:
    if params.get("crops") == "sliding":
        return sliding_windows(lengths, frames=frames, hop=max(frames // 4, 1))
    return random_windows(lengths, frames=frames, rng=rng)


def _window_size(inputs: Inputs, frames: int) -> int:
    return math.prod(frames if size is None else size for size in inputs.shape)


def _filled_shares(inputs: Inputs, windows: Windows, frames: int) -> Floats:
    frames_left = inputs.lengths[windows.owners] - windows.starts
    return np.minimum(frames_left / frames, 1).astype(np.float32)


def _interleave(by_corpus: Sequence[Floats], steps: int) -> Floats:
    """Order the corpora's rows by step and then by corpus, as `Steps` numbers them."""
    if len(by_corpus) == 1:
        return by_corpus[0]
    row_shape = by_corpus[0].shape[1:]
    by_step = [rows.reshape(steps, -1, *row_shape) for rows in by_corpus]
    return np.stack(by_step, axis=1).reshape(-1, *row_shape)
