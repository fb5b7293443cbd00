"""A built-in network's layers in Keras, which trains them."""

from collections.abc import Callable, Sequence

from eartune.features.words import PADDING
from eartune.models.networks.backend import keras
from eartune.models.networks.builder import NORM_EPSILON, Builder, Tensor
from eartune.models.networks.layers import (
    AttentionPooling,
    FusedLstm,
    LayerWeights,
    MaxOverSpeech,
    TunedDropout,
)
from eartune.models.networks.pretrained import BlockShape
from eartune.models.networks.transformer import FixedScaling, TransformerBlock

# Keras's .99 suits thousands of batches: after a short epoch, dev would be scored on stale means.
MOMENTUM = 0.9


class KerasBuilder(Builder):
    def dense(self, inputs: Tensor, width: int, *, relu: bool = False) -> Tensor:
        return keras.layers.Dense(width, activation="relu" if relu else None)(inputs)

    def dropout(self, inputs: Tensor) -> Tensor:
        return TunedDropout()(inputs)

    # Each layer draws its seed when it is made. These two make the later layer first, as release
    # 0.1.0 did, so that its trials come out the same when they are run again.

    def hidden_layer(self, vectors: Tensor, width: int) -> Tensor:
        dropout = TunedDropout()
        return dropout(self.dense(vectors, width, relu=True))

    def output_layer(self, vectors: Tensor, outputs: int) -> Tensor:
        dense = keras.layers.Dense(outputs)
        return dense(self.dropout(vectors))

    def lstm(self, steps: Tensor, width: int) -> Tensor:
        return FusedLstm(width)(steps)

    def max_over_speech(self, steps: Tensor, filled: Tensor) -> Tensor:
        return MaxOverSpeech()(steps, filled)

    def attention_pooling(self, steps: Tensor, filled: Tensor) -> Tensor:
        return AttentionPooling()(steps, filled)

    def mean_of_layers(self, frames: Tensor, layers: int) -> Tensor:
        return LayerWeights(layers)(frames)

    def mean_of_frames(self, frames: Tensor, count: int) -> Tensor:
        return keras.ops.mean(keras.layers.Reshape((-1, count, frames.shape[-1]))(frames), axis=2)

    def convolution_stage(
        self, signal: Tensor, channels: int, *, length: int, stride: int, pooling: int
    ) -> Tensor:
        # Moving the stride into the channels gives the same sums, three times as fast.
        signal = keras.layers.Reshape((-1, stride * signal.shape[-1]))(signal)
        # It is causal, so that the padding after an utterance reaches none of its steps.
        convolve = keras.layers.Conv1D(channels, length // stride, padding="causal", use_bias=False)
        normalise = keras.layers.BatchNormalization(momentum=MOMENTUM, epsilon=NORM_EPSILON)
        # Pooling commutes with ReLU, which then has less to do.
        pools = keras.layers.Reshape((-1, pooling, channels))(normalise(convolve(signal)))
        return keras.layers.ReLU()(keras.ops.max(pools, axis=2))

    def transformer_block(
        self, frames: Tensor, filled: Tensor, shape: BlockShape, rate_share: float
    ) -> Tensor:
        return TransformerBlock(shape, rate_share)(frames, filled)

    def levelled(self, frames: Tensor) -> Tensor:
        normalise = keras.layers.LayerNormalization(epsilon=NORM_EPSILON, center=False, scale=False)
        return normalise(FixedScaling()(frames))

    def embedding(self, words: int, width: int) -> Callable[[Tensor, int], tuple[Tensor, Tensor]]:
        table = keras.layers.Embedding(words, width)

        def embed(tokens: Tensor, speaker: int) -> tuple[Tensor, Tensor]:
            numbers = keras.ops.cast(tokens[:, speaker], "int32")
            return table(numbers), keras.ops.not_equal(numbers, PADDING)[:, :, None]

        return embed

    def word_filters(self, vectors: Tensor, is_word: Tensor, count: int, length: int) -> Tensor:
        convolve = keras.layers.Conv1D(count, length, padding="causal", activation="relu")
        return keras.ops.max(keras.ops.where(is_word, convolve(vectors), 0.0), axis=1)

    def side_by_side(self, vectors: Sequence[Tensor]) -> Tensor:
        return keras.layers.Concatenate()(list(vectors))
