"""A trained built-in network's layers as ONNX operators, which predict without TensorFlow."""

from collections.abc import Callable, Sequence

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.encoders.blocks import Block
from eartune.features.encoders.transformer import add_block
from eartune.features.graphs.graph import Graph
from eartune.features.words import PADDING
from eartune.models.family import Weights
from eartune.models.networks.builder import LEAST_VARIANCE, NORM_EPSILON, ROUNDING_MARGIN, Builder
from eartune.models.networks.pretrained import BlockShape

LOWEST = np.finfo(np.float32).min


class OnnxBuilder(Builder):
    """Adds the layers to a graph. Each takes its weights, and its sizes with them, in turn."""

    def __init__(self, graph: Graph, weights: Weights) -> None:
        self._graph = graph
        self._add = graph.add
        self._weights = (weights[str(number)] for number in range(len(weights)))

    def dense(self, inputs: str, width: int, *, relu: bool = False) -> str:
        kernel, bias = self._take(2)
        outputs = self._add("Add", self._add("MatMul", inputs, kernel), bias)
        return self._add("Relu", outputs) if relu else outputs

    def dropout(self, inputs: str) -> str:
        self._take(1)  # The rate is stored among the weights.
        return inputs

    def lstm(self, steps: str, width: int) -> str:
        kernel, recurrent_kernel, bias = map(_in_onnx_order, self._take(3))
        biases = np.hstack([bias, np.zeros_like(bias)])
        by_step = self._add("Transpose", steps, perm=[1, 0, 2])
        outputs = self._add("LSTM", by_step, kernel, recurrent_kernel, biases, hidden_size=width)
        return self._add("Transpose", self._add("Squeeze", outputs, [1]), perm=[1, 0, 2])

    def max_over_speech(self, steps: str, filled: str) -> str:
        speech = self._add("Where", self._speech_mask(steps, filled), steps, LOWEST)
        return self._add("ReduceMax", speech, [1], keepdims=0)

    def attention_pooling(self, steps: str, filled: str) -> str:
        add = self._add
        (query,) = self._take(1)
        scores = add("Where", self._speech_mask(steps, filled), add("MatMul", steps, query), LOWEST)
        attention = add("Softmax", add("Transpose", scores, perm=[0, 2, 1]))
        mean = add("MatMul", attention, steps)
        mean_square = add("MatMul", attention, add("Mul", steps, steps))
        variance = add("Relu", add("Sub", mean_square, add("Mul", mean, mean)))
        deviation = add("Sqrt", add("Add", variance, LEAST_VARIANCE))
        return add("Squeeze", add("Concat", mean, deviation, axis=2), [1])

    def mean_of_layers(self, frames: str, layers: int) -> str:
        (logits,) = self._take(1)
        by_layer = self._add("Reshape", frames, [0, 0, layers, -1])
        return self._add(
            "Squeeze", self._add("MatMul", self._add("Softmax", logits), by_layer), [2]
        )

    def mean_of_frames(self, frames: str, count: int) -> str:
        image = self._add("Unsqueeze", frames, [1])
        means = self._add("AveragePool", image, kernel_shape=[count, 1], strides=[count, 1])
        return self._add("Squeeze", means, [1])

    def convolution_stage(
        self, signal: str, channels: int, *, length: int, stride: int, pooling: int
    ) -> str:
        kernel, *statistics = self._take(5)
        signal = self._causal_convolution(
            self._add("Reshape", signal, [0, -1, kernel.shape[1]]), kernel
        )
        signal = self._add("BatchNormalization", signal, *statistics, epsilon=NORM_EPSILON)
        signal = self._add("MaxPool", signal, kernel_shape=[pooling], strides=[pooling])
        return self._add("Transpose", self._add("Relu", signal), perm=[0, 2, 1])

    def transformer_block(
        self, frames: str, filled: str, shape: BlockShape, rate_share: float
    ) -> str:
        arrays = {name: next(self._weights) for name, _ in shape.arrays}
        block = Block.of(
            arrays, heads=shape.heads, norm_first=shape.norm_first, epsilon=shape.epsilon
        )
        is_speech = self._graph.cast(self._speech_mask(frames, filled), np.int64)
        lengths = self._add("ReduceSum", is_speech, [1, 2], keepdims=0)

        def add_window(graph: Graph, number: str) -> list[str]:
            # The encoder's own block knows no padding, so it is given only the speech.
            window = graph.add("Gather", frames, number)
            speech = graph.slice(window, 0, graph.add("Gather", lengths, number))
            return [graph.pad_to(add_block(graph, speech, block, "float32"), graph.length(window))]

        width = len(block.query.bias)
        (outputs,) = self._graph.loop(self._graph.length(frames), [width], add_window)
        return self._add("Reshape", outputs, self._add("Shape", frames))

    def levelled(self, frames: str) -> str:
        centre, gain = self._take(2)
        scaled = self._add("Mul", self._add("Sub", frames, centre), gain)
        return self._add("LayerNormalization", scaled, np.ones_like(gain), epsilon=NORM_EPSILON)

    def embedding(self, words: int, width: int) -> Callable[[str, int], tuple[str, str]]:
        table = self._graph.constant(next(self._weights))

        def embed(tokens: str, speaker: int) -> tuple[str, str]:
            numbers = self._graph.cast(self._add("Gather", tokens, speaker, axis=1), np.int64)
            is_word = self._add("Not", self._add("Equal", numbers, PADDING))
            return self._add("Gather", table, numbers), self._add("Unsqueeze", is_word, [1])

        return embed

    def word_filters(self, vectors: str, is_word: str, count: int, length: int) -> str:
        responses = self._add("Relu", self._causal_convolution(vectors, *self._take(2)))
        return self._add("ReduceMax", self._add("Where", is_word, responses, 0.0), [2], keepdims=0)

    def side_by_side(self, vectors: Sequence[str]) -> str:
        return self._add("Concat", *vectors, axis=1)

    def _take(self, count: int) -> list[Floats]:
        return [next(self._weights) for _ in range(count)]

    def _causal_convolution(self, steps: str, kernel: Floats, *bias: Floats) -> str:
        """From windows × steps × channels to windows × filters × steps."""
        channels = self._add("Transpose", steps, perm=[0, 2, 1])
        return self._add("Conv", channels, kernel.T, *bias, pads=[len(kernel) - 1, 0])

    def _speech_mask(self, steps: str, filled: str) -> str:
        """Windows × steps × 1: whether each step holds speech. The first step always counts."""
        add = self._add
        count = self._graph.cast(self._graph.length(steps, axis=1), np.float32)
        end = add("Max", add("Sub", add("Mul", filled, count), ROUNDING_MARGIN), ROUNDING_MARGIN)
        numbers = add("Unsqueeze", add("Range", 0.0, count, 1.0), [1])
        return add("Less", numbers, add("Unsqueeze", end, [1, 2]))


def _in_onnx_order(weight: Floats) -> Floats:
    """An LSTM's weight from Keras, with ONNX's order of gates and of axes."""
    input_gate, forget_gate, cell, output_gate = np.split(weight, 4, axis=-1)
    return np.concatenate([input_gate, output_gate, forget_gate, cell], axis=-1).T[np.newaxis]
