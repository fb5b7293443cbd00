"""An encoder whose ONNX graph Eartune has built, and the copy of one that a model carries."""

import json
import shutil
from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.encoders.blocks import Block
from eartune.features.encoders.checkpoint import read_json, stamp
from eartune.features.encoders.encoder import Encoder, HiddenStates, Precision
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.runtime import explained_failures, shared_session

GRAPH_FILE = "encoder.onnx"
WEIGHTS_FILE = "encoder.weights"
DESCRIPTION = "encoder.json"


class BuiltEncoder(Encoder):
    """Its graph takes `samples`, and gives the outputs that `output_names` lists."""

    @abstractmethod
    def graph_file(self, *, top: int, precision: Precision) -> Path:
        """The ONNX file of the layers up to `top`."""

    @abstractmethod
    def block(self, layer: int) -> Block:
        """The block whose output is this layer, from 1 to `depth`."""

    def prepare(self, *, top: int, precision: Precision) -> None:
        self.graph_file(top=top, precision=precision)

    def files(self, *, top: int, precision: Precision) -> list[Path]:
        path = self.graph_file(top=top, precision=precision)
        return [path, path.with_name(WEIGHTS_FILE)]

    def run(self, samples: Floats, *, top: int, precision: Precision) -> HiddenStates:
        path = self.graph_file(top=top, precision=precision)
        outputs = shared_session(path, self.version(precision)).run(None, {"samples": samples})
        return HiddenStates(outputs[: top + 1], outputs[top + 1 :])

    def include_in(
        self,
        graph: Graph,
        samples: str,
        layers: Sequence[int],
        blocks: Sequence[int],
        *,
        top: int,
        precision: Precision,
    ) -> list[str]:
        path = self.graph_file(top=top, precision=precision)
        return graph.include(path, {"samples": samples}, output_names(layers, blocks))

    def copy_to(
        self, folder: Path, blocks: Sequence[int], *, top: int, precision: Precision
    ) -> Path:
        for file in self.files(top=top, precision=precision):
            shutil.copyfile(file, folder / file.name)
        settings = {}
        for layer in blocks:
            block = self.block(layer)
            settings[layer] = block.settings()
            # A checkpoint's matrices are transposed, and sums with them would be slow.
            arrays = {name: np.ascontiguousarray(array) for name, array in block.arrays().items()}
            np.savez(folder / f"block-{layer}.npz", allow_pickle=False, **arrays)
        description = {
            "name": self.name,
            "depth": self.depth,
            "width": self.width,
            "frame_rate": self.frame_rate,
            "top": top,
            "precision": precision,
            "version": self.version(precision),
            "cpu_seconds": self.cpu_seconds(top=top, precision=precision),
            "blocks": settings,
        }
        (folder / DESCRIPTION).write_text(json.dumps(description))
        return folder


class CarriedEncoder(BuiltEncoder):
    """What `BuiltEncoder.copy_to` wrote: just the graph and the blocks that one model needs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._description = read_json(folder, DESCRIPTION)
        self.name = self._description["name"]
        self.depth = self._description["depth"]
        self.width = self._description["width"]
        self.frame_rate = self._description["frame_rate"]

    def version(self, precision: Precision) -> str:
        return self._description["version"]

    def cpu_seconds(self, *, top: int, precision: Precision) -> float:
        return self._description["cpu_seconds"]

    def graph_file(self, *, top: int, precision: Precision) -> Path:
        if (top, precision) != (self._description["top"], self._description["precision"]):
            raise InputError(f"{self.folder} is one model's copy of an encoder: name the original")
        return self.folder / GRAPH_FILE

    def run(self, samples: Floats, *, top: int, precision: Precision) -> HiddenStates:
        with explained_failures(f"the encoder in {self.folder} is damaged: pull the model again"):
            return super().run(samples, top=top, precision=precision)

    def block(self, layer: int) -> Block:
        path = self.folder / f"block-{layer}.npz"
        return Block.of(_read_arrays(path, stamp(path)), **self._description["blocks"][str(layer)])


@lru_cache(maxsize=2)
def _read_arrays(path: Path, file_stamp: object) -> dict[str, Floats]:
    """Every member of an ensemble asks for the same blocks."""
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def is_carried(path: Path) -> bool:
    return (path / DESCRIPTION).is_file()


def output_names(layers: Sequence[int], blocks: Sequence[int]) -> list[str]:
    """The graph's names for these layers, and then for the inputs of these blocks."""
    return [f"layer_{layer}" for layer in layers] + [f"input_{layer}" for layer in blocks]
