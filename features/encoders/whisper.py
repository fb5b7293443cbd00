"""Whisper's encoder, on a clip's true length instead of a window padded to 30 s."""

from functools import cached_property

import numpy as np

from eartune.features.encoders.architecture import Architecture
from eartune.features.encoders.blocks import Block, Linear, Norm
from eartune.features.encoders.checkpoint import Checkpoint
from eartune.features.encoders.encoder import Precision
from eartune.features.encoders.pretrained import RATE
from eartune.features.encoders.weights import Weights
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.signals import add_bels, add_mirrored, fourier_basis
from eartune.features.signal import mel_filters

FRAME_LENGTH = 400
HOP = 160
NORM_EPSILON = 1e-5


class Whisper(Architecture):
    name = "whisper"
    frame_rate = 50.0

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.depth = checkpoint.setting("encoder_layers")
        self.width = checkpoint.setting("d_model")

    @cached_property
    def weights(self) -> Weights:
        return self.checkpoint.weights("model.encoder.", "encoder.")

    def add_stem(self, graph: Graph, samples: str, precision: Precision) -> tuple[str, str]:
        state = add_spectrogram(graph, samples, bands=self.checkpoint.setting("num_mel_bins"))
        for name, stride in ("conv1", 1), ("conv2", 2):
            kernel = self.weights[f"{name}.weight"]
            bias = self.weights[f"{name}.bias"]
            state = graph.add("Conv", state, kernel, bias, pads=[1, 1], strides=[stride])
            state = graph.add("Gelu", state)
        frames = graph.to_frames(state)
        count = graph.add("Shape", frames, end=1)
        positions = graph.add("Slice", self.weights["embed_positions.weight"], [0], count)
        return frames, graph.add("Add", frames, positions)

    def block(self, layer: int) -> Block:
        weights = self.weights.under(f"layers.{layer - 1}.")
        key = weights["self_attn.k_proj.weight"]
        return Block(
            heads=self.checkpoint.setting("encoder_attention_heads"),
            norm_first=True,
            attention_norm=weights.norm("self_attn_layer_norm", NORM_EPSILON),
            query=weights.linear("self_attn.q_proj"),
            key=Linear(key.T, np.zeros(len(key), np.float32)),
            value=weights.linear("self_attn.v_proj"),
            output=weights.linear("self_attn.out_proj"),
            feed_forward_norm=weights.norm("final_layer_norm", NORM_EPSILON),
            expand=weights.linear("fc1"),
            contract=weights.linear("fc2"),
        )

    def final_norm(self) -> Norm:
        return self.weights.norm("layer_norm", NORM_EPSILON)


def add_spectrogram(graph: Graph, samples: str, *, bands: int) -> str:
    """Whisper's input, as 1 × bands × frames: the top 80 dB, scaled to about -1 to 1."""
    padded = graph.add("Reshape", add_reflection(graph, samples), [1, 1, -1])
    parts = graph.add("Conv", padded, fourier_basis(FRAME_LENGTH)[:, np.newaxis], strides=[HOP])
    filters = mel_filters(RATE, FRAME_LENGTH, bands).T
    power = graph.add("MatMul", np.hstack([filters, filters]), graph.add("Mul", parts, parts))
    bels = add_bels(graph, power)
    floor = graph.add("Sub", graph.add("ReduceMax", bels), 8.0)
    return graph.add("Div", graph.add("Add", graph.add("Max", bels, floor), 4.0), 4.0)


def add_reflection(graph: Graph, samples: str) -> str:
    """The samples, mirrored at both ends so that a frame is centred on each whole hop."""
    frames = graph.add("Max", graph.add("Div", graph.length(samples), HOP), 1)
    end = graph.add("Add", graph.add("Mul", frames, HOP), FRAME_LENGTH // 2 - HOP)
    return add_mirrored(graph, samples, graph.add("Range", -FRAME_LENGTH // 2, end, 1))
