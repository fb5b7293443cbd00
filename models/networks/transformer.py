"""A pretrained encoder's transformer block as a Keras layer, so that it can be trained further."""

from typing import Any

from eartune.models.networks.backend import keras, tf
from eartune.models.networks.layers import speech_mask
from eartune.models.networks.pretrained import BlockShape


class TransformerBlock(keras.layers.Layer):
    """Computes what `features.encoders.blocks.Block` describes, attending to no padding.

    Its weights are zeros until the pretrained ones are assigned. They learn at `rate_share` of
    the learning rate.
    """

    def __init__(self, shape: BlockShape, rate_share: float, **options: Any) -> None:
        super().__init__(**options)
        self.heads = shape.heads
        self.norm_first = shape.norm_first
        self.epsilon = shape.epsilon
        self.rate_share = rate_share
        self.arrays = {
            name: self.add_weight(shape=size, initializer="zeros") for name, size in shape.arrays
        }

    def call(self, frames: Any, filled: Any) -> Any:
        is_speech = speech_mask(frames, filled)
        if self.norm_first:
            frames += self._attend(self._normalise("attention_norm", frames), is_speech)
            return frames + self._feed_forward(self._normalise("feed_forward_norm", frames))
        frames = self._normalise("attention_norm", frames + self._attend(frames, is_speech))
        return self._normalise("feed_forward_norm", frames + self._feed_forward(frames))

    def compute_output_shape(self, frames_shape: Any, filled_shape: Any) -> Any:
        return frames_shape

    def _attend(self, frames: Any, is_speech: Any) -> Any:
        queries = self._split_heads(self._linear("query", frames))
        keys = self._split_heads(self._linear("key", frames))
        values = self._split_heads(self._linear("value", frames))
        scores = tf.matmul(queries * queries.shape[-1] ** -0.5, keys, transpose_b=True)
        if "table" in self.arrays:
            scores += self._relative_bias(frames)
        scores += tf.where(is_speech, 0.0, scores.dtype.min / 2)[:, tf.newaxis, tf.newaxis]
        attended = tf.transpose(tf.nn.softmax(scores) @ values, [0, 2, 1, 3])
        return self._linear("output", tf.reshape(attended, tf.shape(frames)))

    def _relative_bias(self, frames: Any) -> Any:
        """WavLM's gated addition to the scores, as `RelativeBias` defines it."""
        table = self.arrays["table"]
        reach = table.shape[1] // 2
        positions = tf.range(tf.shape(frames)[1])
        distances = tf.clip_by_value(positions - positions[:, tf.newaxis], -reach, reach)
        gates = tf.sigmoid(self._linear("gate", self._split_heads(frames)))
        first_gate, second_gate = tf.split(gates, 2, axis=-1)
        gain = tf.reshape(self.arrays["gain"], [-1, 1, 1])
        factor = first_gate * (second_gate * gain - 1) + 2
        return factor * tf.gather(table, reach + distances, axis=1)

    def _feed_forward(self, frames: Any) -> Any:
        return self._linear("contract", tf.nn.gelu(self._linear("expand", frames)))

    def _split_heads(self, frames: Any) -> Any:
        """From windows × frames × width to windows × heads × frames × a head's width."""
        shape = [tf.shape(frames)[0], -1, self.heads, frames.shape[-1] // self.heads]
        return tf.transpose(tf.reshape(frames, shape), [0, 2, 1, 3])

    def _linear(self, name: str, inputs: Any) -> Any:
        product = tf.tensordot(inputs, self.arrays[f"{name}.weight"], axes=1)
        return tf.nn.bias_add(product, self.arrays[f"{name}.bias"])

    def _normalise(self, name: str, frames: Any) -> Any:
        centred = frames - tf.reduce_mean(frames, axis=-1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), axis=-1, keepdims=True)
        normal = centred * tf.math.rsqrt(variance + self.epsilon)
        return normal * self.arrays[f"{name}.scale"] + self.arrays[f"{name}.bias"]


class FixedScaling(keras.layers.Layer):
    """Centres and scales each channel by values that are assigned before training."""

    def build(self, shape: Any) -> None:
        self.centre = self.add_weight(shape=shape[-1:], initializer="zeros", trainable=False)
        self.gain = self.add_weight(shape=shape[-1:], initializer="ones", trainable=False)

    def call(self, frames: Any) -> Any:
        return (frames - self.centre) * self.gain

    def compute_output_shape(self, shape: Any) -> Any:
        return shape
