"""Pretrained blocks as a network's weights, and a compact form of what training changes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from eartune.features.encoders.blocks import Block
from eartune.models.family import Weights

LARGEST_BYTE = 127


class BlockShape(NamedTuple):
    """All of a block but the values of its weights."""

    heads: int
    norm_first: bool
    epsilon: float
    arrays: tuple[tuple[str, tuple[int, ...]], ...]
    """The name and the shape of each array, in the order of the network's weights."""

    @classmethod
    def of(cls, block: Block) -> Self:
        arrays = tuple((name, array.shape) for name, array in block.arrays().items())
        return cls(block.heads, block.norm_first, block.attention_norm.epsilon, arrays)


def pretrained_weights(blocks: Sequence[Block]) -> Weights:
    """The first weights of a network that starts with these blocks."""
    arrays = [array for block in blocks for array in block.arrays().values()]
    return {str(number): array for number, array in enumerate(arrays)}


def pack_changes(weights: Weights, pretrained: Weights) -> Weights:
    """The weights, with each pretrained array replaced by its change, in one byte a number.

    The changes are small and alike in size, so a byte holds each to within 0.4% of the largest.
    """
    packed = dict(weights)
    for name, start in pretrained.items():
        change = weights[name] - start
        unit = np.abs(change).max() / LARGEST_BYTE or 1
        packed[name] = np.round(change / unit).astype(np.int8)
        packed[f"{name}.unit"] = np.array(unit, np.float32)
    return packed


def unpack_changes(packed: Weights, pretrained: Weights) -> Weights:
    """The whole weights, from what `pack_changes` returned."""
    weights = dict(packed)
    for name, start in pretrained.items():
        weights[name] = packed[name] * weights.pop(f"{name}.unit")
        weights[name] += start
    return weights
