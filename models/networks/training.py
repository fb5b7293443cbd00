"""The training loop of every network."""

import math
from collections.abc import Callable

import numpy as np

from eartune.features.parameters import Params
from eartune.models.family import Diverged, Epoch, Fit, TrainingData, Weights
from eartune.models.networks.architecture import Architecture
from eartune.models.networks.batches import epoch_of_batches, predict_utterances, window_frames
from eartune.models.networks.schedules import next_learning_rate
from eartune.models.networks.step import shared_stepper


def train(
    architecture: Architecture,
    data: TrainingData,
    params: Params,
    seed: int,
    report: Callable[[Epoch], None],
    pretrained: Weights | None = None,
) -> Fit:
    """Train a network, calling `report` after each epoch.

    The `plateau` schedule keeps the epoch that is best on dev. The `cosine` schedule keeps its last
    epoch, which does better on new speakers than one that a small dev part picks.

    The weights in `pretrained` take the place of the random ones of the same names.
    """
    params = architecture.resolve(params, data.train[0])
    layout = architecture.layout(data.train[0], params, data.classes)
    frames = window_frames(data.train[0], params, architecture.frames_to_a_step(params))
    stepper = shared_stepper(architecture, layout, params["optimizer"], data.task.loss)
    stepper.reset(seed, params["dropout"])
    network = stepper.network
    if pretrained:
        network.set_weights(network.get_weights() | pretrained)

    rng = np.random.default_rng(seed)
    rate = params["learning_rate"]
    keeps_last_epoch = params["schedule"] == "cosine"
    kept = Fit({}, [])
    best_score = -math.inf
    stale = 0
    for epoch in range(1, params["epochs"] + 1):
        total_loss = 0.0
        updates = 0
        for real, batches in epoch_of_batches(data, params, frames, rng):
            total_loss += stepper.run(real, batches, rate)
            updates += len(batches.share)
        dev = [
            predict_utterances(network.logits, data.task.activate, inputs, frames, params)
            for inputs in data.dev
        ]
        if not math.isfinite(total_loss) or not all(np.isfinite(corpus).all() for corpus in dev):
            raise Diverged(f"training diverged in epoch {epoch}")

        score = data.score(dev)
        if keeps_last_epoch or score > best_score:
            kept = Fit(network.get_weights(), dev, is_last_epoch=keeps_last_epoch)
            best_score = score
            stale = 0
        else:
            stale += 1
        work = epoch * (params["mixup_k"] + 1)
        report(Epoch(work, score, dev, total_loss / updates, rate))
        if not keeps_last_epoch and stale >= params["patience"]:
            break
        rate = next_learning_rate(rate, params, epochs_done=epoch, stale=stale)
    return kept
