"""Word times for plain transcripts."""

from eartune.data_io.alignment.transcripts import Alignment, align

__all__ = ["Alignment", "align"]
