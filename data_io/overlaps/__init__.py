"""Overlaps in conversations, as a corpus."""

from eartune.data_io.overlaps.finding import find_overlaps
from eartune.data_io.overlaps.options import OverlapOptions
from eartune.data_io.overlaps.reading import read_overlaps

__all__ = ["OverlapOptions", "find_overlaps", "read_overlaps"]
