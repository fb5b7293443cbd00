"""What the feature sets need of an encoder, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from eartune.data_io.corpus import Floats
from eartune.features.graphs.graph import Graph

Precision = Literal["int8", "float32"]


class HiddenStates(NamedTuple):
    """The matrices of frames × width that an encoder gives for one piece of audio."""

    layers: Sequence[Floats]
    """Layer 0 and each layer above it."""
    block_inputs: Sequence[Floats] = ()
    """The input of each block, lowest first, where the encoder's blocks are known."""


class Encoder(ABC):
    """A network from samples at 16 kHz to layers of frames, which are numbered from 0."""

    name: str
    """What the names of the features begin with."""
    depth: int
    """The number of the last layer."""
    width: int
    frame_rate: float

    @abstractmethod
    def version(self, precision: Precision) -> str:
        """Text that changes whenever the same audio would give other layers."""

    @abstractmethod
    def cpu_seconds(self, *, top: int, precision: Precision) -> float:
        """Roughly what a second of audio costs on one core."""

    @abstractmethod
    def prepare(self, *, top: int, precision: Precision) -> None:
        """Do once what `run` needs, and raise an `InputError` if the encoder cannot run."""

    @abstractmethod
    def files(self, *, top: int, precision: Precision) -> list[Path]:
        """The ONNX file that `run` uses, and then the files of its weights."""

    @abstractmethod
    def run(self, samples: Floats, *, top: int, precision: Precision) -> HiddenStates:
        """At least one frame of the layers up to `top`, for one sample to 30 s of audio."""

    @abstractmethod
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
        """Add what `run` does to a graph, as far as it is needed for the values that are returned:
        these `layers`, and then the inputs of these `blocks`."""

    @abstractmethod
    def copy_to(
        self, folder: Path, blocks: Sequence[int], *, top: int, precision: Precision
    ) -> Path:
        """Put all that `run` needs, and the weights of `blocks`, into an empty folder.

        Returns:
            The path that `open_encoder` takes for the copy.
        """
