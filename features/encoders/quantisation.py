"""Matrix products in 8-bit integers, which need no calibration data."""

import math

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.graphs.graph import Graph

# A processor without VNNI adds pairs of 8-bit products in 16 bits. With weights up to 64 that
# sum cannot saturate, since 2 × 255 × 64 < 2¹⁵, so every processor computes the same integers.
LARGEST_WEIGHT = 64
TINY = 1e-12
# Larger groups cost more time, and hardly lower the error.
CHANNELS_TO_A_GROUP = 16


def add_integer_product(graph: Graph, frames: str, weight: Floats) -> str:
    """Approximately `frames @ weight`.

    A few channels and a few frames have activations hundreds of times larger than the rest, and
    one scale for all would round the rest to zero. So the channels are first mixed by a rotation,
    and each frame gets a scale of its own, as does each column of the weight.
    """
    frames, weight = add_rotation(graph, frames, weight)
    weight_steps = np.abs(weight).max(axis=0).clip(min=TINY) / LARGEST_WEIGHT
    integer_weight = np.rint(weight / weight_steps).astype(np.int8)

    peaks = graph.add("Max", graph.add("ReduceMax", graph.add("Abs", frames), [1]), TINY)
    levelled = graph.add("Div", frames, peaks)
    # ONNX Runtime fuses the operators from here up to `product` into one.
    integers, step, zero = graph.add_with_outputs(3, "DynamicQuantizeLinear", levelled)
    sums = graph.add("MatMulInteger", integers, integer_weight, zero, np.int8(0))
    steps = graph.add("Mul", step, weight_steps)
    product = graph.add("Mul", graph.cast(sums, np.float32), steps)
    return graph.add("Mul", product, peaks)


def add_rotation(graph: Graph, frames: str, weight: Floats) -> tuple[str, Floats]:
    """Frames and a weight with the same product, in which each group of channels is mixed."""
    from scipy.linalg import hadamard

    channels, outputs = weight.shape
    size = math.gcd(channels, CHANNELS_TO_A_GROUP)
    # This matrix is its own inverse, so applying it to both factors changes nothing.
    rotation = (hadamard(size) / math.sqrt(size)).astype(np.float32)
    groups = graph.add("MatMul", graph.add("Reshape", frames, [-1, size]), rotation)
    rotated_weight = rotation @ weight.reshape(-1, size, outputs)
    return graph.add("Reshape", groups, [-1, channels]), rotated_weight.reshape(weight.shape)
