"""The compiled step: many batches of mixup, gradients and updates in one call."""

from collections.abc import Callable
from typing import Any

import numpy as np
from cachetools import LRUCache

from eartune.models.mixup import Mixture
from eartune.models.networks.architecture import Architecture, Layout
from eartune.models.networks.backend import keras, tf
from eartune.models.networks.batches import RealWindows
from eartune.models.networks.layers import TunedDropout
from eartune.models.networks.network import Network, trace

# These are the defaults of Keras's optimisers.
BETA_1 = 0.9
BETA_2 = 0.999
EPSILON = 1e-7
ADAGRAD_START = 0.1

Loss = Callable[[Any, Any, Any, Any], Any]
"""A task's loss on each example, as `Task.loss` defines it."""

# Rewriting graphs this small takes longer than it saves.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


class Stepper:
    """A network with its optimiser, traced once and then reset for each trial."""

    def __init__(
        self, architecture: Architecture, layout: Layout, optimizer: str, loss: Loss
    ) -> None:
        self.network = Network(architecture, layout)
        self._architecture = architecture
        self._layout = layout
        self._loss = loss
        self._is_adam = optimizer == "adam"
        weights = [weight for part in self.network.parts for weight in part.trainable_weights]
        self._trained = [weight.value for weight in weights]
        # A pretrained layer learns at a share of the rate, lest it forget what it knows.
        rate_shares = {
            id(weight): getattr(layer, "rate_share", 1)
            for layer in self.network.layers
            for weight in layer.trainable_weights
        }
        self._rate_shares = [rate_shares[id(weight)] for weight in weights]
        slots_for_a_weight = 2 if self._is_adam else 1
        self._slots = [
            [tf.Variable(tf.zeros_like(weight)) for _ in range(slots_for_a_weight)]
            for weight in self._trained
        ]
        self._updates = tf.Variable(0.0)
        real_specs = RealWindows(
            inputs=tf.TensorSpec((None, *layout.shape)),
            filled=tf.TensorSpec([None]),
            weighted_ideal=tf.TensorSpec([None, layout.classes]),
            weights=tf.TensorSpec([None, layout.classes]),
        )
        mixture_specs = Mixture(
            first=tf.TensorSpec([None, None], tf.int64),
            second=tf.TensorSpec([None, None], tf.int64),
            share=tf.TensorSpec([None, None]),
        )
        self._run = trace(self._train_batches, real_specs, mixture_specs, tf.TensorSpec([]))

    def reset(self, seed: int, dropout: float) -> None:
        """Start afresh, exactly as a new network with this seed would."""
        keras.utils.set_random_seed(seed)
        fresh = Network(self._architecture, self._layout)
        for part, fresh_part in zip(self.network.parts, fresh.parts, strict=True):
            for variable, start in zip(part.variables, fresh_part.variables, strict=True):
                variable.assign(start)
        for layer in self.network.layers:
            if isinstance(layer, TunedDropout):
                layer.rate.assign(dropout)
        slot_start = 0 if self._is_adam else ADAGRAD_START
        for slots in self._slots:
            for slot in slots:
                slot.assign(np.full(slot.shape, slot_start, np.float32))
        self._updates.assign(0)

    def run(self, real: RealWindows, batches: Mixture, rate: float) -> float:
        """Train on these mixes of the real windows, and return the sum of the batches' losses."""
        return float(self._run(real, batches, np.float32(rate)))

    def _train_batches(self, real: RealWindows, batches: Mixture, rate: Any) -> Any:
        def batches_remain(number: Any, total_loss: Any) -> Any:
            return number < tf.shape(batches.share)[0]

        def train_batch(number: Any, total_loss: Any) -> tuple[Any, Any]:
            batch = Mixture._make(tf.gather(part, number) for part in batches)
            with tf.GradientTape() as tape:
                loss = self._batch_loss(real, batch)
            self._update(tape.gradient(loss, self._trained), rate)
            return number + 1, total_loss + loss

        _, total_loss = tf.while_loop(batches_remain, train_batch, (0, 0.0), parallel_iterations=1)
        return total_loss

    def _batch_loss(self, real: RealWindows, batch: Mixture) -> Any:
        def pair(values: Any) -> list[Any]:
            return [tf.gather(values, batch.first), tf.gather(values, batch.second)]

        def mixed(first: Any, second: Any) -> Any:
            share = tf.reshape(batch.share, [-1] + [1] * (len(first.shape) - 1))
            return share * first + (1 - share) * second

        inputs = pair(real.inputs)
        if self.network.front is not None:
            inputs = tf.split(self.network.front(tf.concat(inputs, 0), training=True), 2)
        filled = tf.maximum(*pair(real.filled))
        logits = self.network.head([mixed(*inputs), filled], training=True)
        weighted_ideal = mixed(*pair(real.weighted_ideal))
        weights = mixed(*pair(real.weights))
        return tf.reduce_mean(self._loss(weighted_ideal, weights, logits, keras.ops))

    def _update(self, gradients: list[Any], rate: Any) -> None:
        """Keras's Adam or Adagrad, by fused operations that pass over each weight once."""
        updates = self._updates.assign_add(1)
        powers = {"beta1_power": BETA_1**updates, "beta2_power": BETA_2**updates}
        for weight, slots, rate_share, gradient in zip(
            self._trained, self._slots, self._rate_shares, gradients, strict=True
        ):
            arguments = {
                "var": weight.handle,
                "grad": tf.convert_to_tensor(gradient),
                "lr": rate if rate_share == 1 else rate * rate_share,
                "epsilon": EPSILON,
            }
            if self._is_adam:
                moments = {"m": slots[0].handle, "v": slots[1].handle}
                tf.raw_ops.ResourceApplyAdam(
                    beta1=BETA_1, beta2=BETA_2, **moments, **powers, **arguments
                )
            else:
                tf.raw_ops.ResourceApplyAdagradV2(accum=slots[0].handle, **arguments)


_steppers = LRUCache[object, Stepper](maxsize=6)


def shared_stepper(
    architecture: Architecture, layout: Layout, optimizer: str, loss: Loss
) -> Stepper:
    """The stepper that an earlier trial of this shape left behind, or else a new one."""
    key = (type(architecture), layout, optimizer, loss)
    if key not in _steppers:
        _steppers[key] = Stepper(architecture, layout, optimizer, loss)
    return _steppers[key]
