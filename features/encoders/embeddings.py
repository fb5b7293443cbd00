"""The feature sets from a pretrained encoder: its layers' statistics, frames and activations."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from eartune.data_io.corpus import Floats, Indices
from eartune.data_io.errors import InputError
from eartune.features.encoders.blocks import Block
from eartune.features.encoders.built import BuiltEncoder
from eartune.features.encoders.catalogue import is_checkpoint, open_encoder
from eartune.features.encoders.checkpoint import megabytes_of
from eartune.features.encoders.encoder import Encoder, Precision
from eartune.features.encoders.pooling import Moments, average_frames
from eartune.features.encoders.pretrained import PretrainedExtractor
from eartune.features.parameters import Count, Domain, Parameter, Params, Range

STATISTICS_SET = "embeddings"
FRAMES_SET = "embeddings-frames"
ACTIVATIONS_SET = "embeddings-activations"

STATISTICS = ("mean", "std")
POOLED_FRAME_RATE = 12.5
# The middle layers tell emotions apart far better than the first or the last.
MIDDLE_LAYERS = (0.25, 0.33, 0.42, 0.5, 0.58)

Depth = Annotated[float, Field(ge=0, le=1)]
"""A relative depth: 0 is the convolutions, and 1 is the encoder's output."""
Layers = Annotated[tuple[Depth, ...], Field(min_length=1)] | Literal["all"]


class Embeddings(PretrainedExtractor):
    """Three feature sets from one pass of a pretrained encoder.

    Several layers lie side by side in each row, so a search over them extracts only once.
    """

    vectors = (STATISTICS_SET,)
    frames = (FRAMES_SET, ACTIVATIONS_SET)
    on_demand = (FRAMES_SET, ACTIVATIONS_SET)
    half_precision = (FRAMES_SET, ACTIVATIONS_SET)
    raw = (ACTIVATIONS_SET,)
    extra = "embeddings"
    earlier: ClassVar[Mapping[str, Any]] = {
        "precision": "float32",
        "layers": "all",
        "tunable_blocks": 0,
    }
    parameters: ClassVar[Mapping[str, Parameter]] = {
        "layer": Parameter(Depth | Literal["all"], (0.33, 0.42, 0.5, 0.58)),
        "pooling": Parameter(Literal["mean", "mean+std"], ("mean", "mean+std")),
    }

    model: str = "openai/whisper-small"
    """A Hugging Face name, a folder with a safetensors checkpoint, or an ONNX file."""
    precision: Precision = "int8"
    """How the large matrix products are computed."""
    layers: Layers = MIDDLE_LAYERS
    """The relative depths that are extracted. The encoder stops at the deepest."""
    tunable_blocks: int = Field(2, ge=0)
    """For how many blocks, down from the deepest layer, the activations hold the input."""

    @classmethod
    def parameters_of(cls, feature_set: str) -> Mapping[str, Parameter]:
        if feature_set == STATISTICS_SET:
            return cls.parameters
        if feature_set == FRAMES_SET:
            return {"layer": cls.parameters["layer"]}
        return {"blocks": Parameter(Count, (1,))}

    def for_space(self, stated: Mapping[str, Domain]) -> Self:
        """This extractor, with all that a study's own `layer` and `blocks` may ask for."""
        layers = layers_covering(self.layers, stated.get("layer", ()))
        blocks = stated.get("blocks", ())
        counts = [blocks.high] if isinstance(blocks, Range) else blocks
        tunable_blocks = max([self.tunable_blocks, *map(int, counts)])
        return self.model_copy(update={"layers": layers, "tunable_blocks": tunable_blocks})

    def encoder(self) -> Encoder:
        if is_checkpoint(self.model):
            self.require_modules()
        return open_encoder(self.model)

    def copy_model(self, folder: Path, feature_sets: Collection[str]) -> Path:
        blocks = self.tunable_layers() if ACTIVATIONS_SET in feature_sets else ()
        top = self.layer_numbers()[-1]
        return self.encoder().copy_to(folder, blocks, top=top, precision=self.precision)

    def version(self) -> str:
        return self.encoder().version(self.precision)

    def layer_numbers(self) -> list[int]:
        """The extracted layers, in the order of their columns."""
        depth = self.encoder().depth
        if self.layers == "all":
            return list(range(depth + 1))
        return sorted({nearest_layer(relative, depth) for relative in self.layers})

    def tunable_layers(self) -> range:
        """The layers whose blocks have their input in the activations. An ONNX file has none."""
        if not isinstance(self.encoder(), BuiltEncoder):
            return range(0)
        top = self.layer_numbers()[-1]
        return range(max(top - self.tunable_blocks, 0) + 1, top + 1)

    def top_blocks(self, count: int) -> list[Block]:
        """The weights of the highest `count` tunable blocks, lowest first."""
        encoder = self.encoder()
        if not isinstance(encoder, BuiltEncoder):
            return []
        return [encoder.block(layer) for layer in self.tunable_layers()[-count:]]

    def frame_rate_of(self, feature_set: str) -> float:
        rate = self.encoder().frame_rate
        return rate / pooling_factor(rate) if feature_set == FRAMES_SET else rate

    def names(self, feature_set: str) -> list[str]:
        encoder = self.encoder()
        parts = self._parts(feature_set)
        return [f"{encoder.name}_{part}_{unit}" for part in parts for unit in range(encoder.width)]

    def width(self, feature_set: str) -> int:
        return len(self._parts(feature_set)) * self.encoder().width

    def _parts(self, feature_set: str) -> list[str]:
        """A name for each run of columns that is as wide as the encoder."""
        layers = self.layer_numbers()
        if feature_set == STATISTICS_SET:
            return [f"layer{layer}_{statistic}" for layer in layers for statistic in STATISTICS]
        if feature_set == FRAMES_SET:
            return [f"layer{layer}" for layer in layers]
        if not self.tunable_layers():
            raise InputError(
                f"{self.model} has no block to fine-tune: {ACTIVATIONS_SET} needs a checkpoint, "
                "not an ONNX file, with a layer and tunable_blocks above 0"
            )
        return [f"block{layer}_input" for layer in self.tunable_layers()]

    def column_groups(self, feature_set: str) -> list[Indices]:
        """The columns of each layer, lowest first."""
        layers = self.tunable_layers() if feature_set == ACTIVATIONS_SET else self.layer_numbers()
        return np.split(np.arange(self.width(feature_set)), len(layers))

    def choose_columns(self, feature_set: str, params: Params) -> Indices:
        """The extracted layer nearest to `layer`, or the input of the top `blocks` blocks."""
        groups = self.column_groups(feature_set)
        if feature_set == ACTIVATIONS_SET:
            blocks: int = params["blocks"]
            return groups[-min(blocks, len(groups))]
        if params["layer"] != "all":
            wanted = nearest_layer(params["layer"], self.encoder().depth)
            distances = np.abs(np.array(self.layer_numbers()) - wanted)
            groups = [groups[distances.argmin()]]
        if feature_set == STATISTICS_SET and params["pooling"] == "mean":
            groups = [group[: len(group) // len(STATISTICS)] for group in groups]
        return np.concatenate(groups)

    def cpu_seconds(self) -> float:
        return self.encoder().cpu_seconds(top=self.layer_numbers()[-1], precision=self.precision)

    def megabytes(self) -> float:
        top = self.layer_numbers()[-1]
        return megabytes_of(self.encoder().files(top=top, precision=self.precision))

    def prepare(self) -> None:
        self.encoder().prepare(top=self.layer_numbers()[-1], precision=self.precision)

    def extract(self, signal: Floats) -> dict[str, Floats]:
        (sets,) = self.extract_many([signal], self.outputs())
        return sets

    def extract_many(
        self, signals: Sequence[Floats], feature_sets: Collection[str]
    ) -> list[dict[str, Floats]]:
        # Each clip runs alone, so that neither padding nor 8-bit scales tie it to its batch.
        encoder = self.encoder()
        layers = self.layer_numbers()
        tunable = self.tunable_layers() if ACTIVATIONS_SET in feature_sets else range(0)
        return [
            self._extract(signal, encoder, layers, tunable, with_frames=FRAMES_SET in feature_sets)
            for signal in signals
        ]

    def _extract(
        self,
        signal: Floats,
        encoder: Encoder,
        layers: list[int],
        tunable: range,
        *,
        with_frames: bool,
    ) -> dict[str, Floats]:
        moments = Moments(len(layers), encoder.width)
        frames = []
        activations = []
        for piece in self.pieces(signal):
            samples = piece.astype(np.float32) if len(piece) else np.zeros(1, np.float32)
            states = encoder.run(samples, top=layers[-1], precision=self.precision)
            chosen = [states.layers[layer] for layer in layers]
            moments.add(chosen)
            if with_frames:
                frames.append(average_frames(np.hstack(chosen), pooling_factor(encoder.frame_rate)))
            if tunable:
                activations.append(np.hstack([states.block_inputs[layer - 1] for layer in tunable]))
        sets = {STATISTICS_SET: moments.row()}
        if frames:
            sets[FRAMES_SET] = np.vstack(frames)
        if activations:
            sets[ACTIVATIONS_SET] = np.vstack(activations)
        return sets


def layers_covering(layers: Layers, domain: Domain) -> Layers:
    """These layers, and those that a search of `layer` over the domain may choose."""
    if layers == "all" or isinstance(domain, Range):
        return "all"
    depths = {float(value) for value in domain if value != "all"}
    return tuple(sorted({*layers, *depths}))


def nearest_layer(relative_depth: float, depth: int) -> int:
    return int(relative_depth * depth + 0.5)


def pooling_factor(frame_rate: float) -> int:
    """How many of the encoder's frames are averaged into one of `embeddings-frames`."""
    return max(round(frame_rate / POOLED_FRAME_RATE), 1)
