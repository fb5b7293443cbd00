"""Layers that the families share."""

from typing import Any

from eartune.models.networks.backend import ON_GPU, keras, tf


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
        return inputs * (tf.cast(draws >= self.rate, inputs.dtype) / (1 - self.rate))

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
        state, unused = tf.zeros([tf.shape(steps)[1], self.units]), tf.zeros([self.units])
        # BlockLSTMV2 has Keras's order of gates, but its gradient swaps two of them.
        outputs = tf.raw_ops.BlockLSTM(
            seq_len_max=tf.shape(steps, tf.int64)[0],
            x=steps,
            cs_prev=state,
            h_prev=state,
            w=_cell_before_forget(tf.concat([self.cell.kernel, self.cell.recurrent_kernel], 0)),
            wci=unused,
            wcf=unused,
            wco=unused,
            b=_cell_before_forget(self.cell.bias),
            forget_bias=0,
            cell_clip=-1,
        )
        return tf.transpose(outputs.h, [1, 0, 2])


def _cell_before_forget(weights: Any) -> Any:
    inward, forget, cell, outward = tf.split(weights, 4, axis=-1)
    return tf.concat([inward, cell, forget, outward], -1)


class MaxOverSpeech(keras.layers.Layer):
    """The maximum over time, leaving out the padding after the `filled` share of each window."""

    def call(self, sequences: Any, filled: Any) -> Any:
        steps = tf.cast(tf.shape(sequences)[1], tf.float32)
        last = tf.maximum(filled * steps - 1e-3, 1e-3)
        is_speech = tf.range(steps)[:, tf.newaxis] < last[:, tf.newaxis, tf.newaxis]
        return tf.reduce_max(tf.where(is_speech, sequences, sequences.dtype.min), axis=1)

    def compute_output_shape(self, sequences_shape: Any, filled_shape: Any) -> Any:
        return (sequences_shape[0], sequences_shape[2])


def recurrent_head(sequences: Any, filled: Any, widths: list[int], classes: int) -> Any:
    """LSTM layers, max pooling over time, dropout, and a logit for each class."""
    for width in widths:
        sequences = FusedLstm(width)(sequences)
    return keras.layers.Dense(classes)(TunedDropout()(MaxOverSpeech()(sequences, filled)))
