"""Overlaps in conversations, as a corpus."""

from eartune.data_io.overlaps.options import OverlapOptions

__all__ = ["OverlapOptions"]
