"""A transformer's layers as ONNX operators, on one clip's matrix of frames × width."""

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.encoders.blocks import Block, Linear, Norm, RelativeBias
from eartune.features.encoders.encoder import Precision
from eartune.features.encoders.quantisation import add_integer_product
from eartune.features.graphs.graph import Graph


def add_block(graph: Graph, state: str, block: Block, precision: Precision) -> str:
    """The block's output for the input `state`."""
    if block.norm_first:
        normal = add_norm(graph, state, block.attention_norm)
        state = graph.add("Add", state, add_attention(graph, normal, block, precision))
        normal = add_norm(graph, state, block.feed_forward_norm)
        return graph.add("Add", state, add_feed_forward(graph, normal, block, precision))
    state = graph.add("Add", state, add_attention(graph, state, block, precision))
    state = add_norm(graph, state, block.attention_norm)
    state = graph.add("Add", state, add_feed_forward(graph, state, block, precision))
    return add_norm(graph, state, block.feed_forward_norm)


def add_norm(graph: Graph, frames: str, norm: Norm) -> str:
    return graph.add("LayerNormalization", frames, norm.scale, norm.bias, epsilon=norm.epsilon)


def add_feed_forward(graph: Graph, frames: str, block: Block, precision: Precision) -> str:
    hidden = graph.add("Gelu", add_linear(graph, frames, block.expand, precision))
    return add_linear(graph, hidden, block.contract, precision)


def add_attention(graph: Graph, frames: str, block: Block, precision: Precision) -> str:
    width = len(block.query.bias)
    head_width = width // block.heads
    # The three projections are one product, and the queries' scale is part of their weights.
    scale = head_width**-0.5
    projection = Linear(
        np.hstack([block.query.weight * scale, block.key.weight, block.value.weight]),
        np.hstack([block.query.bias * scale, block.key.bias, block.value.bias]),
    )
    projected = add_linear(graph, frames, projection, precision)
    by_head = add_heads(graph, projected, head_width)
    queries, keys, values = graph.add_with_outputs(3, "Split", by_head, axis=0, num_outputs=3)
    scores = graph.add("MatMul", queries, graph.add("Transpose", keys, perm=[0, 2, 1]))
    if block.relative_bias is not None:
        scores = graph.add("Add", scores, add_relative_bias(graph, frames, block.relative_bias))
    attended = graph.add("MatMul", graph.add("Softmax", scores), values)
    by_frame = graph.add("Transpose", attended, perm=[1, 0, 2])
    return add_linear(graph, graph.add("Reshape", by_frame, [-1, width]), block.output, precision)


def add_heads(graph: Graph, frames: str, head_width: int) -> str:
    """Frames × width, rearranged as heads × frames × a head's width."""
    divided = graph.add("Reshape", frames, [0, -1, head_width])
    return graph.add("Transpose", divided, perm=[1, 0, 2])


def add_relative_bias(graph: Graph, frames: str, bias: RelativeBias) -> str:
    """What `RelativeBias` describes, as heads × queries × keys."""
    keys = graph.add("Range", 0, graph.length(frames), 1)
    distances = graph.add("Sub", keys, graph.add("Unsqueeze", keys, [1]))
    reach = bias.table.shape[1] // 2
    columns = graph.add("Add", graph.add("Clip", distances, -reach, reach), reach)
    by_distance = graph.add("Gather", bias.table, columns, axis=1)

    by_head = add_heads(graph, frames, len(bias.gate.weight))
    gates = graph.add("Sigmoid", add_linear(graph, by_head, bias.gate, "float32"))
    outer, inner = graph.add_with_outputs(2, "Split", gates, axis=2, num_outputs=2)
    inner = graph.add("Sub", graph.add("Mul", inner, bias.gain.reshape(-1, 1, 1)), 1.0)
    factor = graph.add("Add", graph.add("Mul", outer, inner), 2.0)
    return graph.add("Mul", factor, by_distance)


def add_convolution(
    graph: Graph, frames: str, kernel: Floats, bias: Floats, stride: int, precision: Precision
) -> str:
    """A convolution over time without padding, whose kernel is outputs × inputs × taps.

    It is a matrix product, which can be 8-bit. ONNX Runtime also sums a product with a constant in
    the same order on any number of threads, which it does not do for the operator Conv.
    """
    outputs, inputs, taps = kernel.shape
    end = graph.add("Sub", graph.length(frames), taps - 1)
    starts = graph.add("Unsqueeze", graph.add("Range", 0, end, stride), [1])
    windows = graph.add("Gather", frames, graph.add("Add", starts, np.arange(taps)))
    windows = graph.add("Reshape", windows, [-1, taps * inputs])
    return add_linear(graph, windows, Linear(kernel.T.reshape(-1, outputs), bias), precision)


def add_linear(graph: Graph, frames: str, linear: Linear, precision: Precision) -> str:
    if precision == "int8":
        product = add_integer_product(graph, frames, linear.weight)
    else:
        product = graph.add("MatMul", frames, linear.weight)
    return graph.add("Add", product, linear.bias)
