"""The ONNX graph of an encoder, from samples to the hidden states of chosen layers."""

from pathlib import Path

import onnx

from eartune.features.encoders.architecture import Architecture, Precision
from eartune.features.encoders.graph import Graph
from eartune.features.encoders.transformer import add_block, add_norm


def add_encoder(
    graph: Graph, samples: str, encoder: Architecture, *, top: int, precision: Precision
) -> dict[str, str]:
    """Add an encoder to a graph, which may go on to use its values.

    Args:
        graph: The graph to extend.
        samples: A vector of samples at 16 kHz, from one sample to 30 s long.
        encoder: The architecture, with its checkpoint.
        top: The highest layer that is needed. The blocks above it are left out.
        precision: How the blocks' matrix products are computed.

    Returns:
        The values `layer_0` to `layer_TOP`, and the input of each block as `input_1` to
        `input_TOP`. Each is frames × width.
    """
    stem, state = encoder.add_stem(graph, samples, precision)
    values = {"layer_0": stem}
    for layer in range(1, top + 1):
        values[f"input_{layer}"] = state
        state = add_block(graph, state, encoder.block(layer), precision)
        values[f"layer_{layer}"] = state
    if top == encoder.depth and (norm := encoder.final_norm()):
        values[f"layer_{top}"] = add_norm(graph, state, norm)
    return values


def write_encoder(path: Path, encoder: Architecture, *, top: int, precision: Precision) -> None:
    """Save the encoder alone, with all its values as outputs and its weights in a second file."""
    with path.with_suffix(".weights").open("wb") as weights:
        graph = Graph(weights)
        values = add_encoder(graph, "samples", encoder, top=top, precision=precision)
    onnx.save(graph.model("samples", values), path)
