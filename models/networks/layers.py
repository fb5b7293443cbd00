"""Layers that the families share."""

from typing import Any

from eartune.models.networks.backend import ON_GPU, keras, tf
from eartune.models.networks.builder import LEAST_VARIANCE, ROUNDING_MARGIN


class TunedDropout(keras.layers.Layer):
    """Dropout at the trial's `dropout`. The rate is a variable, so one compiled step serves all."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.seeds = keras.random.SeedGenerator()
        self.rate = self.add_weight(shape=(), initializer="zeros", trainable=False)

    def call(self, inputs: Any, training: bool = False) -> Any:
        if not training:
            return inputs
        draws = keras.random.uniform(tf.shape(inputs), seed=self.seeds)
        return inputs * tf.where(draws >= self.rate, 1 / (1 - self.rate), 0.0)

    def compute_output_shape(self, shape: Any) -> Any:
        return shape


class FusedLstm(keras.layers.LSTM):
    """Keras's LSTM, returning sequences, with the recurrence as one operation on a CPU.

    That traces at once and runs small layers faster. On a GPU, Keras itself picks cuDNN.
    """

    def __init__(self, units: int, **options: Any) -> None:
        super().__init__(units, return_sequences=True, **options)

    def call(self, sequences: Any, initial_state: None = None, training: bool = False) -> Any:
        if ON_GPU:
            return super().call(sequences, training=training)
        steps = tf.transpose(sequences, [1, 0, 2])
        state = tf.zeros([tf.shape(steps)[1], self.units])
        no_peepholes = tf.zeros([self.units])
        # BlockLSTMV2 has Keras's order of gates, but its gradient swaps two of them.
        outputs = tf.raw_ops.BlockLSTM(
            seq_len_max=tf.shape(steps, tf.int64)[0],
            x=steps,
            cs_prev=state,
            h_prev=state,
            w=_cell_before_forget(tf.concat([self.cell.kernel, self.cell.recurrent_kernel], 0)),
            wci=no_peepholes,
            wcf=no_peepholes,
            wco=no_peepholes,
            b=_cell_before_forget(self.cell.bias),
            forget_bias=0,
            cell_clip=-1,
        )
        return tf.transpose(outputs.h, [1, 0, 2])


def _cell_before_forget(weights: Any) -> Any:
    input_gate, forget_gate, cell, output_gate = tf.split(weights, 4, axis=-1)
    return tf.concat([input_gate, cell, forget_gate, output_gate], -1)


def speech_mask(sequences: Any, filled: Any) -> Any:
    """For each window and step, whether it holds speech. The first step always counts."""
    steps = tf.cast(tf.shape(sequences)[1], tf.float32)
    end_of_speech = tf.maximum(filled * steps - ROUNDING_MARGIN, ROUNDING_MARGIN)
    return tf.range(steps) < end_of_speech[:, tf.newaxis]


class MaxOverSpeech(keras.layers.Layer):
    """The maximum over time, leaving out the padding after the `filled` share of each window."""

    def call(self, sequences: Any, filled: Any) -> Any:
        is_speech = speech_mask(sequences, filled)[:, :, tf.newaxis]
        return tf.reduce_max(tf.where(is_speech, sequences, sequences.dtype.min), axis=1)

    def compute_output_shape(self, sequences_shape: Any, filled_shape: Any) -> Any:
        return (sequences_shape[0], sequences_shape[2])


class AttentionPooling(keras.layers.Layer):
    """The mean and the deviation over time, side by side, with a learnt weight for each step.

    The weights start out equal. Padding after the `filled` share of a window gets none.
    """

    def build(self, sequences_shape: Any, filled_shape: Any) -> None:
        self.query = self.add_weight(shape=(sequences_shape[2], 1), initializer="zeros")

    def call(self, sequences: Any, filled: Any) -> Any:
        scores = tf.reshape(_flat(sequences) @ self.query, tf.shape(sequences)[:2])
        scores = tf.where(speech_mask(sequences, filled), scores, scores.dtype.min)
        attention = tf.nn.softmax(scores)[:, tf.newaxis]
        mean = (attention @ sequences)[:, 0]
        mean_square = (attention @ tf.square(sequences))[:, 0]
        deviation = tf.sqrt(tf.nn.relu(mean_square - tf.square(mean)) + LEAST_VARIANCE)
        return tf.concat([mean, deviation], axis=1)

    def compute_output_shape(self, sequences_shape: Any, filled_shape: Any) -> Any:
        return (sequences_shape[0], 2 * sequences_shape[2])


class LayerWeights(keras.layers.Layer):
    """A learnt weighted mean of the encoder layers that stand side by side in each frame."""

    def __init__(self, groups: int, **options: Any) -> None:
        super().__init__(**options)
        self.groups = groups
        self.logits = self.add_weight(shape=(1, groups), initializer="zeros")

    def call(self, frames: Any) -> Any:
        width = frames.shape[2] // self.groups
        layers = tf.reshape(frames, [-1, self.groups, width])
        mean = tf.nn.softmax(self.logits) @ layers
        return tf.reshape(mean, [tf.shape(frames)[0], tf.shape(frames)[1], width])

    def compute_output_shape(self, shape: Any) -> Any:
        return (*shape[:2], shape[2] // self.groups)


def _flat(sequences: Any) -> Any:
    return tf.reshape(sequences, [-1, sequences.shape[2]])
