"""The compiled step: many batches of mixup, gradients and updates in one call."""

from functools import lru_cache
from typing import Any

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.models.mixup import Mixture
from eartune.models.networks.backend import keras, tf
from eartune.models.networks.family import Layout, NetworkFamily
from eartune.models.networks.layers import TunedDropout
from eartune.models.networks.network import Network

# Keras's defaults.
BETA_1, BETA_2, EPSILON, ADAGRAD_START = 0.9, 0.999, 1e-7, 0.1
# Rewriting graphs this small takes longer than it saves.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


class Stepper:
    """A network with its optimiser, traced once and then reset for each trial."""

    def __init__(self, family: NetworkFamily, layout: Layout, optimizer: str) -> None:
        self._family, self._layout, self._is_adam = family, layout, optimizer == "adam"
        self.network = Network(family, layout)
        parts = self.network.parts
        self._trained = [weight.value for part in parts for weight in part.trainable_weights]
        self._slots = [
            [tf.Variable(tf.zeros_like(weight)) for _ in range(2 if self._is_adam else 1)]
            for weight in self._trained
        ]
        self._updates = tf.Variable(0.0)
        windows, filled = tf.TensorSpec((None, *layout.shape)), tf.TensorSpec([None])
        indices, shares = tf.TensorSpec([None, None], tf.int64), tf.TensorSpec([None, None])
        targets, rate = tf.TensorSpec([None, layout.classes]), tf.TensorSpec([])
        self._run = _traced(self._batches, windows, filled, targets, indices, indices, shares, rate)
        self._forward = _traced(self.network, windows, filled)

    def reset(self, seed: int, dropout: float) -> None:
        """Start afresh, exactly as a new network with this seed would."""
        keras.utils.set_random_seed(seed)
        fresh = Network(self._family, self._layout)
        for part, fresh_part in zip(self.network.parts, fresh.parts, strict=True):
            for variable, start in zip(part.variables, fresh_part.variables, strict=True):
                variable.assign(start)
            for layer in part.layers:
                if isinstance(layer, TunedDropout):
                    layer.rate.assign(dropout)
        for slots in self._slots:
            for slot in slots:
                slot.assign(np.full(slot.shape, 0 if self._is_adam else ADAGRAD_START, np.float32))
        self._updates.assign(0)

    def run(
        self, windows: Floats, filled: Floats, targets: Floats, batches: Mixture, rate: float
    ) -> float:
        """Train on these mixes of real windows, and return the batches' summed loss.

        `targets` are one-hot labels, each multiplied by its class's weight.
        """
        arrays = (windows, filled, targets, *batches, np.float32(rate))
        return float(self._run(*map(tf.constant, arrays)))

    def logits(self, windows: Floats, filled: Floats) -> Any:
        return self._forward(tf.constant(windows), tf.constant(filled))

    def _batches(
        self,
        windows: Any,
        filled: Any,
        targets: Any,
        first: Any,
        second: Any,
        share: Any,
        rate: Any,
    ) -> Any:
        def one(batch: Any, total: Any) -> tuple[Any, Any]:
            mixture = Mixture(*(tf.gather(part, batch) for part in (first, second, share)))
            with tf.GradientTape() as tape:
                loss = self._loss(windows, filled, targets, mixture)
            self._update(tape.gradient(loss, self._trained), rate)
            return batch + 1, total + loss

        count = tf.shape(first)[0]
        return tf.while_loop(lambda batch, _: batch < count, one, (0, 0.0), parallel_iterations=1)[
            1
        ]

    def _loss(self, windows: Any, filled: Any, targets: Any, mixture: Mixture) -> Any:
        def pair(values: Any) -> list[Any]:
            return [tf.gather(values, mixture.first), tf.gather(values, mixture.second)]

        def mixed(one: Any, other: Any) -> Any:
            share = tf.reshape(mixture.share, [-1] + [1] * (len(one.shape) - 1))
            return share * one + (1 - share) * other

        inputs = pair(windows)
        if self.network.front is not None:
            inputs = tf.split(self.network.front(tf.concat(inputs, 0), training=True), 2)
        logits = self.network.head([mixed(*inputs), tf.maximum(*pair(filled))], training=True)
        return -tf.reduce_mean(tf.reduce_sum(mixed(*pair(targets)) * tf.nn.log_softmax(logits), 1))

    def _update(self, gradients: list[Any], rate: Any) -> None:
        """Keras's Adam or Adagrad, by fused operations that pass over each weight once."""
        updates = self._updates.assign_add(1)
        powers = {"beta1_power": BETA_1**updates, "beta2_power": BETA_2**updates}
        for weight, slots, gradient in zip(self._trained, self._slots, gradients, strict=True):
            shared = {"var": weight.handle, "lr": rate, "epsilon": EPSILON}
            shared["grad"] = tf.convert_to_tensor(gradient)
            if self._is_adam:
                moments = {"m": slots[0].handle, "v": slots[1].handle}
                tf.raw_ops.ResourceApplyAdam(
                    beta1=BETA_1, beta2=BETA_2, **moments, **powers, **shared
                )
            else:
                tf.raw_ops.ResourceApplyAdagradV2(accum=slots[0].handle, **shared)


def _traced(function: Any, *specs: Any) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*specs)


@lru_cache(maxsize=6)
def stepper_for(family: type[NetworkFamily], layout: Layout, optimizer: str) -> Stepper:
    return Stepper(family(), layout, optimizer)
