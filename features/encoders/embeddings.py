"""The feature sets from a pretrained encoder: its layers' statistics, frames and activations."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from eartune.data_io.corpus import Floats, Indices
from eartune.features.encoders.architecture import Architecture, Precision
from eartune.features.encoders.blocks import Block
from eartune.features.encoders.checkpoint import made_once
from eartune.features.encoders.encoder import open_encoder
from eartune.features.encoders.pretrained import PretrainedExtractor
from eartune.features.encoders.runtime import open_session
from eartune.features.parameters import Domain, Parameter, Params, Range

STATISTICS_SET = "embeddings"
FRAMES_SET = "embeddings-frames"
ACTIVATIONS_SET = "embeddings-activations"

STATISTICS = ("mean", "std")
POOLED_FRAME_RATE = 12.5
# Raise a number whenever the graph of that precision changes its results.
GRAPH_VERSIONS = {"float32": "1", "int8": "3"}

Depth = Annotated[float, Field(ge=0, le=1)]
"""A relative depth: 0 is the convolutions, and 1 is the encoder's output."""


class Embeddings(PretrainedExtractor):
    """Several layers lie side by side in each row, so a search over them extracts only once."""

    vectors = (STATISTICS_SET,)
    frames = (FRAMES_SET, ACTIVATIONS_SET)
    on_demand: ClassVar = (FRAMES_SET, ACTIVATIONS_SET)
    half_precision: ClassVar = (FRAMES_SET, ACTIVATIONS_SET)
    raw: ClassVar = (ACTIVATIONS_SET,)
    extra = "embeddings"
    modules = (*PretrainedExtractor.modules, "onnx", "onnxruntime")
    earlier: ClassVar[Mapping[str, Any]] = {"precision": "float32", "layers": "all"}
    parameters: ClassVar[Mapping[str, Parameter]] = {
        # The middle layers tell emotions apart far better than the first or the last.
        "layer": Parameter(Depth | Literal["all"], (0.33, 0.42, 0.5, 0.58)),
        "pooling": Parameter(Literal["mean", "mean+std"], ("mean", "mean+std")),
    }

    model: str = "openai/whisper-small"
    precision: Precision = "int8"
    layers: Annotated[tuple[Depth, ...], Field(min_length=1)] | Literal["all"] = (
        0.25,
        0.33,
        0.42,
        0.5,
        0.58,
    )
    """The relative depths that are extracted. The encoder stops at the deepest."""
    tunable_blocks: int = Field(2, ge=1)
    """For how many blocks, down from the deepest layer, the activations hold the input."""

    @classmethod
    def parameters_of(cls, feature_set: str) -> Mapping[str, Parameter]:
        if feature_set == STATISTICS_SET:
            return cls.parameters
        if feature_set == FRAMES_SET:
            return {"layer": cls.parameters["layer"]}
        return {}

    def encoder(self) -> Architecture:
        self.require_modules()
        return open_encoder(self.model)

    def version(self) -> str:
        return f"{GRAPH_VERSIONS[self.precision]}-{self.encoder().version()}"

    def for_space(self, stated: Mapping[str, Domain]) -> Self:
        """This extractor, with every layer that a study's own values of `layer` may ask for."""
        domain = stated.get("layer", ())
        if self.layers == "all" or isinstance(domain, Range):
            return self.model_copy(update={"layers": "all"})
        depths = {float(value) for value in domain if value != "all"}
        return self.model_copy(update={"layers": tuple(sorted({*self.layers, *depths}))})

    def layer_numbers(self) -> list[int]:
        """The extracted layers, in the order of their columns."""
        depth = self.encoder().depth
        if self.layers == "all":
            return list(range(depth + 1))
        return sorted({nearest_layer(relative, depth) for relative in self.layers})

    def tunable_layers(self) -> range:
        """The layers whose blocks have their input in the activations."""
        top = self.layer_numbers()[-1]
        return range(max(top - self.tunable_blocks, 0) + 1, top + 1)

    def top_blocks(self, count: int) -> list[Block]:
        """The weights of the highest `count` blocks in use, lowest first, for fine-tuning."""
        encoder = self.encoder()
        return [encoder.block(layer) for layer in self.tunable_layers()[-count:]]

    def frame_rate_of(self, feature_set: str) -> float:
        rate = self.encoder().frame_rate
        return rate / pooling_factor(rate) if feature_set == FRAMES_SET else rate

    def names(self, feature_set: str) -> list[str]:
        encoder = self.encoder()
        if feature_set == ACTIVATIONS_SET:
            parts = [f"block{layer}_input" for layer in self.tunable_layers()]
        elif feature_set == FRAMES_SET:
            parts = [f"layer{layer}" for layer in self.layer_numbers()]
        else:
            layers = self.layer_numbers()
            parts = [f"layer{layer}_{statistic}" for layer in layers for statistic in STATISTICS]
        return [f"{encoder.name}_{part}_{unit}" for part in parts for unit in range(encoder.width)]

    def column_groups(self, feature_set: str) -> list[Indices]:
        """The columns of each layer, lowest first."""
        layers = self.tunable_layers() if feature_set == ACTIVATIONS_SET else self.layer_numbers()
        width = self.encoder().width
        if feature_set == STATISTICS_SET:
            width *= len(STATISTICS)
        return list(np.arange(len(layers) * width).reshape(-1, width))

    def choose_columns(self, feature_set: str, params: Params) -> Indices:
        groups = self.column_groups(feature_set)
        if feature_set == ACTIVATIONS_SET:
            return groups[-min(params.get("blocks", 1), len(groups))]
        if params["layer"] != "all":
            wanted = nearest_layer(params["layer"], self.encoder().depth)
            distances = np.abs(np.array(self.layer_numbers()) - wanted)
            groups = [groups[distances.argmin()]]
        if feature_set == STATISTICS_SET and params["pooling"] == "mean":
            groups = [group[: len(group) // len(STATISTICS)] for group in groups]
        return np.concatenate(groups)

    def prepare(self) -> None:
        self.graph_file()

    def graph_file(self) -> Path:
        """The encoder as an ONNX file in the cache, which is built on first use."""
        encoder = self.encoder()
        top = self.layer_numbers()[-1]

        def write(folder: Path) -> None:
            from eartune.features.encoders.builder import write_encoder

            write_encoder(folder / "encoder.onnx", encoder, top=top, precision=self.precision)

        return made_once(f"onnx-{self.version()}-{self.precision}-{top}", write) / "encoder.onnx"

    def extract(self, signal: Floats) -> dict[str, Floats]:
        return self.extract_many([signal], self.outputs())[0]

    def extract_many(
        self, signals: Sequence[Floats], feature_sets: Collection[str]
    ) -> list[dict[str, Floats]]:
        session = open_session(self.graph_file())
        layers = [f"layer_{layer}" for layer in self.layer_numbers()]
        inputs = [f"input_{layer}" for layer in self.tunable_layers()]
        factor = pooling_factor(self.encoder().frame_rate)
        results = []
        for signal in signals:
            if not len(signal):
                signal = np.zeros(1, np.float32)
            runs = [
                session.run([*layers, *inputs], {"samples": piece}) for piece in self.pieces(signal)
            ]
            states = np.vstack([np.hstack(run[: len(layers)]) for run in runs])
            mean = states.mean(axis=0, dtype=np.float64).reshape(len(layers), -1)
            std = states.std(axis=0, dtype=np.float64).reshape(len(layers), -1)
            sets = {STATISTICS_SET: np.hstack([mean, std]).reshape(1, -1).astype(np.float32)}
            if FRAMES_SET in feature_sets:
                sets[FRAMES_SET] = average_frames(states, factor)
            if ACTIVATIONS_SET in feature_sets:
                sets[ACTIVATIONS_SET] = np.vstack([np.hstack(run[len(layers) :]) for run in runs])
            results.append({name: sets[name] for name in feature_sets})
        return results


def nearest_layer(relative_depth: float, depth: int) -> int:
    return int(relative_depth * depth + 0.5)


def pooling_factor(frame_rate: float) -> int:
    """How many of the encoder's frames are averaged into one of `embeddings-frames`."""
    return max(round(frame_rate / POOLED_FRAME_RATE), 1)


def average_frames(frames: Floats, factor: int) -> Floats:
    """The mean of each run of `factor` frames. The last run may be shorter.

    >>> average_frames(np.arange(5, dtype=np.float32)[:, None], 2).ravel().tolist()
    [0.5, 2.5, 4.0]
    """
    runs = np.split(frames, range(factor, len(frames), factor))
    return np.stack([run.mean(axis=0) for run in runs])
