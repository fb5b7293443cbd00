"""Whisper's encoder, on a clip's true length instead of a window padded to 30 s."""

from functools import cached_property

import numpy as np

from eartune.features.encoders.architecture import Architecture
from eartune.features.encoders.blocks import Block, Linear, Norm
from eartune.features.encoders.checkpoint import Checkpoint
from eartune.features.encoders.encoder import Precision
from eartune.features.encoders.pretrained import RATE
from eartune.features.encoders.transformer import add_convolution
from eartune.features.encoders.weights import Weights
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.signals import add_log_mel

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
        frames = add_spectrogram(graph, samples, bands=self.checkpoint.setting("num_mel_bins"))
        frames = self._add_convolution(graph, frames, "conv1", stride=1)
        frames = self._add_convolution(graph, frames, "conv2", stride=2)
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

    def _add_convolution(self, graph: Graph, frames: str, name: str, *, stride: int) -> str:
        padded = graph.add("Pad", frames, [1, 1], "", [0])
        kernel = self.weights[f"{name}.weight"]
        bias = self.weights[f"{name}.bias"]
        return graph.add("Gelu", add_convolution(graph, padded, kernel, bias, stride, "float32"))


def add_spectrogram(graph: Graph, samples: str, *, bands: int) -> str:
    """Whisper's input, as frames × bands: the top 80 dB, scaled to about -1 to 1."""
    bels = add_log_mel(graph, samples, rate=RATE, bands=bands)
    floor = graph.add("Sub", graph.add("ReduceMax", bels), 8.0)
    return graph.add("Div", graph.add("Add", graph.add("Max", bels, floor), 4.0), 4.0)
