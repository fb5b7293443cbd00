"""wav2vec 2.0 and XLS-R, and HuBERT and WavLM, which have the same convolutions."""

import math
from functools import cached_property

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.data_io.errors import InputError
from eartune.features.encoders.architecture import Architecture
from eartune.features.encoders.blocks import Block, Linear, Norm, RelativeBias
from eartune.features.encoders.checkpoint import Checkpoint
from eartune.features.encoders.encoder import Precision
from eartune.features.encoders.pretrained import RATE
from eartune.features.encoders.transformer import add_convolution, add_linear, add_norm
from eartune.features.encoders.weights import Weights
from eartune.features.graphs.graph import Graph

PREPROCESSOR = "preprocessor_config.json"
SAMPLES_EPSILON = 1e-7
CONVOLUTION_EPSILON = 1e-5
# A checkpoint with another value has parts that the graph lacks.
SUPPORTED_SETTINGS = {
    "hidden_act": "gelu",
    "feat_extract_activation": "gelu",
    "adapter_attn_dim": None,
    "conv_pos_batch_norm": False,
}


class Wav2Vec2(Architecture):
    name = "wav2vec2"
    settings_files = (PREPROCESSOR,)
    stem_cost = 10

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        for setting, supported in SUPPORTED_SETTINGS.items():
            if (value := checkpoint.config.get(setting, supported)) != supported:
                raise InputError(
                    f"{checkpoint.folder} has {setting} {value}, but only {supported} is "
                    "supported; export this encoder as an ONNX file"
                )
        self.depth = checkpoint.setting("num_hidden_layers")
        self.width = checkpoint.setting("hidden_size")
        self._strides: list[int] = checkpoint.setting("conv_stride")
        self._norm_first: bool = checkpoint.setting("do_stable_layer_norm")
        self._epsilon: float = checkpoint.setting("layer_norm_eps")
        self.frame_rate = RATE / math.prod(self._strides)

    @cached_property
    def weights(self) -> Weights:
        return self.checkpoint.weights(f"{self.name}.", "")

    def version(self, precision: Precision) -> str:
        return f"{super().version(precision)}-{self.checkpoint.settings_digest}"

    def add_stem(self, graph: Graph, samples: str, precision: Precision) -> tuple[str, str]:
        frames = self._add_first_convolution(graph, self._add_preprocessing(graph, samples))
        for number in range(1, len(self._strides)):
            frames = self._add_convolution(graph, frames, number, precision)
        projection = self.weights.under("feature_projection.")
        if self.checkpoint.config.get("feat_proj_layer_norm", True):
            frames = add_norm(graph, frames, projection.norm("layer_norm", self._epsilon))
        frames = add_linear(graph, frames, projection.linear("projection"), "float32")
        frames = graph.add("Add", frames, self._add_positions(graph, frames))
        if not self._norm_first:
            frames = add_norm(graph, frames, self._encoder_norm())
        return frames, frames

    def block(self, layer: int) -> Block:
        weights = self.weights.under(f"encoder.layers.{layer - 1}.")
        return Block(
            heads=self.checkpoint.setting("num_attention_heads"),
            norm_first=self._norm_first,
            attention_norm=weights.norm("layer_norm", self._epsilon),
            query=weights.linear("attention.q_proj"),
            key=weights.linear("attention.k_proj"),
            value=weights.linear("attention.v_proj"),
            output=weights.linear("attention.out_proj"),
            feed_forward_norm=weights.norm("final_layer_norm", self._epsilon),
            expand=weights.linear("feed_forward.intermediate_dense"),
            contract=weights.linear("feed_forward.output_dense"),
            relative_bias=self.relative_bias(weights.under("attention.")),
        )

    def relative_bias(self, attention: Weights) -> RelativeBias | None:
        return None

    def final_norm(self) -> Norm | None:
        return self._encoder_norm() if self._norm_first else None

    def _encoder_norm(self) -> Norm:
        return self.weights.norm("encoder.layer_norm", self._epsilon)

    def _add_preprocessing(self, graph: Graph, samples: str) -> str:
        """The samples as the model was trained on them, with enough of them for one frame."""
        preprocessor = self.checkpoint.read(PREPROCESSOR)
        if (rate := preprocessor.get("sampling_rate", RATE)) != RATE:
            raise InputError(f"{self.checkpoint.folder} takes {rate} Hz, but should take {RATE} Hz")
        if preprocessor.get("do_normalize", True):
            centred = graph.add("Sub", samples, graph.add("ReduceMean", samples))
            variance = graph.add("ReduceMean", graph.add("Mul", centred, centred))
            deviation = graph.add("Sqrt", graph.add("Add", variance, SAMPLES_EPSILON))
            samples = graph.add("Div", centred, deviation)
        least = receptive_field(self.checkpoint.setting("conv_kernel"), self._strides)
        return graph.pad_to(samples, least)

    def _add_first_convolution(self, graph: Graph, samples: str) -> str:
        weights = self.weights.under("feature_extractor.conv_layers.0.")
        kernel, bias = self._kernel_and_bias(weights)
        signal = graph.add("Reshape", samples, [1, 1, -1])
        channels = graph.add("Conv", signal, kernel, bias, strides=self._strides[:1])
        norm = weights.norm("layer_norm", CONVOLUTION_EPSILON)
        if self._normalises_each_frame():
            return graph.add("Gelu", add_norm(graph, graph.to_frames(channels), norm))
        channels = graph.add(
            "InstanceNormalization", channels, norm.scale, norm.bias, epsilon=norm.epsilon
        )
        return graph.add("Gelu", graph.to_frames(channels))

    def _add_convolution(self, graph: Graph, frames: str, number: int, precision: Precision) -> str:
        """These cost as much as many blocks, so they are matrix products, which can be 8-bit."""
        weights = self.weights.under(f"feature_extractor.conv_layers.{number}.")
        kernel, bias = self._kernel_and_bias(weights)
        frames = add_convolution(graph, frames, kernel, bias, self._strides[number], precision)
        if self._normalises_each_frame():
            frames = add_norm(graph, frames, weights.norm("layer_norm", CONVOLUTION_EPSILON))
        return graph.add("Gelu", frames)

    def _normalises_each_frame(self) -> bool:
        """Otherwise only the first convolution is normalised, each channel over the clip."""
        return bool(self.checkpoint.setting("feat_extract_norm") == "layer")

    def _kernel_and_bias(self, weights: Weights) -> tuple[Floats, Floats]:
        kernel = weights["conv.weight"]
        if self.checkpoint.setting("conv_bias"):
            return kernel, weights["conv.bias"]
        return kernel, np.zeros(len(kernel), np.float32)

    def _add_positions(self, graph: Graph, frames: str) -> str:
        """A wide convolution over the frames, which stands in for position embeddings."""
        weights = self.weights.under("encoder.pos_conv_embed.conv.")
        # The kernel is stored as a length and a direction, under one of two pairs of names.
        if "weight_g" in weights:
            length = weights["weight_g"]
            direction = weights["weight_v"]
        else:
            length = weights["parametrizations.weight.original0"]
            direction = weights["parametrizations.weight.original1"]
        kernel = direction * (length / np.linalg.norm(direction, axis=(0, 1)))
        taps = kernel.shape[2]
        channels = graph.add(
            "Conv",
            graph.add("Unsqueeze", graph.add("Transpose", frames), [0]),
            kernel,
            weights["bias"],
            pads=[taps // 2, (taps - 1) // 2],
            group=self.checkpoint.setting("num_conv_pos_embedding_groups"),
        )
        return graph.add("Gelu", graph.to_frames(channels))


class Hubert(Wav2Vec2):
    name = "hubert"


class WavLM(Wav2Vec2):
    name = "wavlm"

    def relative_bias(self, attention: Weights) -> RelativeBias:
        # All blocks share the first one's table, which has a row for each bucket of distances.
        by_bucket = self.weights["encoder.layers.0.attention.rel_attn_embed.weight"]
        buckets = distance_buckets(len(by_bucket), self.checkpoint.setting("max_bucket_distance"))
        # Each of the two gates is the sum of four outputs, so their weights are summed here.
        gate = attention.linear("gru_rel_pos_linear")
        return RelativeBias(
            table=by_bucket[buckets].T,
            gate=Linear(gate.weight.reshape(-1, 2, 4).sum(axis=2), gate.bias.reshape(2, 4).sum(1)),
            gain=attention["gru_rel_pos_const"].ravel(),
        )


def receptive_field(kernels: list[int], strides: list[int]) -> int:
    """How many samples a stack of convolutions needs for one frame.

    >>> receptive_field([10, 3, 3, 3, 3, 2, 2], [5, 2, 2, 2, 2, 2, 2])
    400
    """
    length = 1
    for kernel, stride in zip(reversed(kernels), reversed(strides), strict=True):
        length = (length - 1) * stride + kernel
    return length


def distance_buckets(count: int, reach: int) -> Indices:
    """WavLM's bucket for each distance from `-reach` to `reach`.

    Each direction has half of the buckets. Of those, the first half hold one distance each, and
    the others grow logarithmically.

    >>> distance_buckets(8, 5).tolist()
    [3, 3, 2, 2, 1, 0, 5, 6, 6, 7, 7]
    """
    per_direction = count // 2
    exact = per_direction // 2
    distances = np.arange(-reach, reach + 1)
    sizes = np.abs(distances)
    shares = np.log(sizes.clip(min=exact) / exact) / np.log(reach / exact)
    coarse = exact + (shares * (per_direction - exact)).astype(np.intp)
    buckets = np.where(sizes < exact, sizes, coarse.clip(max=per_direction - 1))
    return np.where(distances > 0, buckets + per_direction, buckets)
