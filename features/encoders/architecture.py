"""What distinguishes one kind of encoder from another."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

from eartune.features.encoders.blocks import Block, Norm
from eartune.features.encoders.checkpoint import Checkpoint

if TYPE_CHECKING:
    from eartune.features.encoders.graph import Graph

Precision = Literal["int8", "float32"]


class Architecture(ABC):
    """A stem from samples to frames, and then a stack of transformer blocks.

    Layer 0 is the stem's output, and layer n is the output of the nth block.
    """

    name: str
    """What the names of the features begin with."""
    depth: int
    """The number of blocks."""
    width: int
    frame_rate: float

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    @abstractmethod
    def version(self) -> str:
        """Text that changes with the files that decide the features."""

    @abstractmethod
    def add_stem(self, graph: "Graph", samples: str, precision: Precision) -> tuple[str, str]:
        """Layer 0 and the first block's input, both as frames × width, for at least one sample."""

    @abstractmethod
    def block(self, layer: int) -> Block:
        """The block whose output is this layer, from 1 to `depth`."""

    @abstractmethod
    def final_norm(self) -> Norm | None:
        """The normalisation that follows the last block, if there is one."""
