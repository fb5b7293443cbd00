"""The feature sets of `Embeddings` as ONNX operators, from one clip's samples."""

from collections.abc import Mapping, Sequence

import numpy as np

from eartune.features.encoders.embeddings import (
    ACTIVATIONS_SET,
    FRAMES_SET,
    STATISTICS_SET,
    Embeddings,
    pooling_factor,
)
from eartune.features.encoders.pretrained import RATE, WINDOW
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.signals import add_resampling


def add_embeddings(
    graph: Graph, samples: str, extractor: Embeddings, last_columns: Mapping[str, int]
) -> dict[str, str]:
    """A matrix for each feature set of `last_columns`.

    Each ends with the layer that holds the set's last column in use, and the encoder ends with
    the highest of those layers.
    """
    encoder = extractor.encoder()
    # These say which layers each set holds. The activations hold the inputs of their blocks.
    held = {}
    for name, last_column in last_columns.items():
        numbers = (
            extractor.tunable_layers() if name == ACTIVATIONS_SET else extractor.layer_numbers()
        )
        starts = [group[0] for group in extractor.column_groups(name)]
        held[name] = numbers[: np.searchsorted(starts, last_column, side="right")]
    layers = sorted({*held.get(STATISTICS_SET, ()), *held.get(FRAMES_SET, ())})
    blocks = held.get(ACTIVATIONS_SET, ())
    samples = add_resampling(graph, samples, extractor.sample_rate, RATE)
    count = graph.divide_up(graph.length(samples), WINDOW)

    def add_piece(step: Graph, number: str) -> list[str]:
        piece = _add_piece(step, samples, number, count)
        top = extractor.layer_numbers()[-1]
        values = encoder.include_in(
            step, piece, layers, blocks, top=top, precision=extractor.precision
        )
        matrices = []
        for name, numbers in held.items():
            first = len(layers) if name == ACTIVATIONS_SET else 0
            matrix = step.add("Concat", *values[first : first + len(numbers)], axis=1)
            if name == FRAMES_SET:
                matrix = _add_averages(step, matrix, pooling_factor(encoder.frame_rate))
            matrices.append(matrix)
        return matrices

    widths = [len(numbers) * encoder.width for numbers in held.values()]
    sets = dict(zip(held, graph.loop(count, widths, add_piece), strict=True))
    if STATISTICS_SET in sets:
        shape = [-1, len(held[STATISTICS_SET]), encoder.width]
        sets[STATISTICS_SET] = _add_moments(graph, sets[STATISTICS_SET], shape)
    return sets


def _add_piece(graph: Graph, samples: str, number: str, count: str) -> str:
    """One of `count` equal pieces. As in `np.array_split`, the first ones take what is left."""
    size = graph.add("Div", graph.length(samples), count)
    left_over = graph.add("Mod", graph.length(samples), count)
    start, stop = (
        graph.add("Add", graph.add("Mul", edge, size), graph.add("Min", edge, left_over))
        for edge in (number, graph.add("Add", number, 1))
    )
    return graph.slice(samples, start, stop)


def _add_averages(graph: Graph, frames: str, factor: int) -> str:
    """What `average_frames` gives."""
    length = graph.length(frames)
    padded = graph.pad_to(frames, graph.add("Mul", graph.divide_up(length, factor), factor))
    shape = graph.add("Concat", [-1, factor], graph.add("Shape", frames, start=1), axis=0)
    sums = graph.add("ReduceSum", graph.add("Reshape", padded, shape), [1], keepdims=0)
    sizes = graph.add("Min", graph.add("Range", length, 0, -factor), factor)
    return graph.add("Div", sums, graph.add("Unsqueeze", graph.cast(sizes, np.float32), [1]))


def _add_moments(graph: Graph, frames: str, shape: Sequence[int]) -> str:
    """What `Moments.row` gives, for frames that can be shaped as frames × layers × width."""
    by_layer = graph.add("Reshape", frames, shape)
    means = graph.add("ReduceMean", by_layer, [0])
    centred = graph.add("Sub", by_layer, means)
    deviations = graph.add("Sqrt", graph.add("ReduceMean", graph.add("Mul", centred, centred), [0]))
    return graph.add("Reshape", graph.add("Concat", means, deviations, axis=2), [1, -1])
