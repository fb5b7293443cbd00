"""What a `Preprocessor` does to one example's feature sets, as ONNX operators."""

from collections.abc import Sequence

import numpy as np

from eartune.data_io.corpus import Indices
from eartune.features.graphs.graph import Graph
from eartune.features.inputs import Vectors
from eartune.features.normalisation import Scaler
from eartune.features.preprocessing import Preprocessor
from eartune.features.sets import FROM_WORDS
from eartune.features.words import FIRST_WORD, PADDING, UNKNOWN
from eartune.models.export.sets import Sets


def add_vector(
    graph: Graph, sets: Sets, fitted: Preprocessor, like: Vectors, vocabulary: Sequence[str]
) -> str:
    """One row, as `like.dense()` has them. The set `ngrams` counts the terms of `vocabulary`."""
    parts = []
    if fitted.scaler is not None:
        blocks = [
            _add_columns(graph, row, fitted.columns.get(name))
            for name in fitted.sets
            if name not in FROM_WORDS
            for row in sets[name]
        ]
        scaled = _add_scaling(graph, graph.add("Concat", *blocks, axis=1), fitted.scaler)
        parts.append(graph.add("Mul", scaled, like.weights))
    if "ngrams" in fitted.sets:
        places = {term: place for place, term in enumerate(vocabulary)}
        columns = np.array([places[term] for term in fitted.vocabulary], np.int64)
        counts = _add_columns(graph, sets["ngrams"][0], columns)
        parts.append(graph.add("Mul", counts, fitted.ngram_factors()))
    return graph.add("Concat", *parts, axis=1)


def add_frames(graph: Graph, sets: Sets, fitted: Preprocessor) -> str:
    """The clip's scaled frames."""
    (name,) = fitted.sets
    frames = _add_columns(graph, sets[name][0], fitted.frame_columns)
    return _add_scaling(graph, frames, fitted.scaler) if fitted.scaler else frames


def add_tokens(graph: Graph, sets: Sets, fitted: Preprocessor, vocabulary: Sequence[str]) -> str:
    """1 × speakers × words, in the member's own numbers. The set has those of `vocabulary`."""
    numbers = {word: FIRST_WORD + place for place, word in enumerate(fitted.vocabulary)}
    renumbering = [PADDING, UNKNOWN, *(numbers.get(word, UNKNOWN) for word in vocabulary)]
    by_word = graph.add("Transpose", sets["tokens"][0])
    kept = graph.slice(graph.pad_to(by_word, fitted.tokens), 0, fitted.tokens)
    return graph.add(
        "Unsqueeze", graph.add("Gather", renumbering, graph.add("Transpose", kept)), [0]
    )


def add_windows(graph: Graph, frames: str, *, length: int, hop: int) -> tuple[str, str]:
    """The windows of `sliding_windows`, and the share of each that holds speech."""
    add = graph.add
    slack = add("Max", add("Sub", graph.length(frames), length), 0)
    numbers = add("Range", 0, add("Add", graph.divide_up(slack, hop), 1), 1)
    starts = add("Min", add("Mul", numbers, hop), slack)
    rows = add("Add", add("Unsqueeze", starts, [1]), add("Range", 0, length, 1))
    frames_left = graph.cast(add("Sub", graph.length(frames), starts), np.float32)
    filled = add("Min", add("Div", frames_left, float(length)), 1.0)
    return add("Gather", graph.pad_to(frames, length), rows), filled


def _add_columns(graph: Graph, matrix: str, columns: Indices | None) -> str:
    if columns is None:
        return matrix
    if len(columns) and (np.diff(columns) == 1).all():
        return graph.add("Slice", matrix, [columns[0]], [columns[-1] + 1], [1])
    return graph.add("Gather", matrix, columns, axis=1)


def _add_scaling(graph: Graph, matrix: str, scaler: Scaler) -> str:
    scaled = graph.add("Mul", graph.add("Sub", matrix, scaler.centre), scaler.gain)
    # An empty cell counts as the mean.
    known = graph.add("Where", graph.add("IsNaN", scaled), 0.0, scaled)
    return graph.add("Clip", known, -float(scaler.limit), float(scaler.limit))
