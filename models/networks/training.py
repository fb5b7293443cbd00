"""The training loop of every network: epochs, the learning-rate drop, the best epoch on dev."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.parameters import Params
from eartune.features.windows import Windows, random_windows, sliding_windows
from eartune.models.family import Diverged, Epoch, Fit, TrainingData, class_weights
from eartune.models.mixup import Mixture, epoch_of_steps
from eartune.models.networks.family import NetworkFamily
from eartune.models.networks.network import (
    NUMBERS_AT_ONCE,
    filled_shares,
    probabilities,
    window_frames,
    window_size,
)
from eartune.models.networks.step import stepper_for

RATE_DROP = 10


def train(
    family: NetworkFamily,
    data: TrainingData,
    params: Params,
    seed: int,
    report: Callable[[Epoch], None],
) -> Fit:
    layout = family.layout(data.train[0], params, data.classes)
    stepper = stepper_for(type(family), layout, params["optimizer"])
    stepper.reset(seed, params["dropout"])
    frames = window_frames(family, data.train[0], params)
    rng, rate = np.random.default_rng(seed), params["learning_rate"]
    best, best_score, stale = Fit({}, []), -math.inf, 0
    for epoch in range(1, params["epochs"] + 1):
        loss = batches = 0.0
        for windows, filled, targets, mixture in epoch_of_batches(data, params, frames, rng):
            loss += stepper.run(windows, filled, targets, mixture, rate)
            batches += len(mixture.share)
        dev = [probabilities(stepper.logits, inputs, frames, params) for inputs in data.dev]
        if not math.isfinite(loss + sum(own.sum() for own in dev)):
            raise Diverged(f"training diverged in epoch {epoch}")
        score, stale = data.score(dev), stale + 1
        if score > best_score:
            best, best_score, stale = Fit(stepper.network.get_weights(), dev), score, 0
        report(Epoch(epoch * (params["mixup_k"] + 1), score, dev, loss / batches, rate))
        if stale >= params["patience"]:
            break
        if stale and stale % params["drop_after"] == 0:
            rate /= RATE_DROP
    return best


def epoch_of_batches(
    data: TrainingData, params: Params, frames: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats, Floats, Mixture]]:
    """Real windows, their filled shares and weighted labels, and the batches mixed from them."""
    windows = [_training_windows(own.lengths, params, frames, rng) for own in data.train]
    labels = [own[cut.owners] for own, cut in zip(data.labels, windows, strict=True)]
    targets = [
        np.diag(class_weights(own, data.classes) if params["balance"] else np.ones(data.classes))
        for own in labels
    ]
    step_size = len(windows) * params["batch_size"] * window_size(data.train[0], frames)
    for steps in epoch_of_steps(
        [len(own) for own in labels],
        batch=params["batch_size"],
        k=params["mixup_k"],
        alpha=params.get("mixup_alpha", 1),
        most=max(NUMBERS_AT_ONCE // step_size, 1),
        rng=rng,
    ):
        parts = []
        for corpus, inputs in enumerate(data.train):
            drawn = steps.real[:, corpus].ravel()
            some = windows[corpus].take(drawn)
            target = targets[corpus][labels[corpus][drawn]].astype(np.float32)
            parts.append((inputs.cut(some, frames), filled_shares(inputs, some, frames), target))
        real, filled, target = (_by_step(own, len(steps.real)) for own in zip(*parts, strict=True))
        if noise := params.get("noise"):
            real += np.float32(noise) * rng.standard_normal(real.shape, np.float32)
        yield real, filled, target, steps.batches


def _training_windows(
    lengths: np.ndarray, params: Params, frames: int, rng: np.random.Generator
) -> Windows:
    if params.get("crops") == "sliding":
        return sliding_windows(lengths, frames=frames, hop=max(frames // 4, 1))
    return random_windows(lengths, frames=frames, rng=rng)


def _by_step(corpora: tuple[Floats, ...], steps: int) -> Floats:
    """Interleave the corpora's batches, as `Steps` numbers them."""
    if len(corpora) == 1:
        return corpora[0]
    shape = corpora[0].shape[1:]
    return np.stack([own.reshape(steps, -1, *shape) for own in corpora], 1).reshape(-1, *shape)
