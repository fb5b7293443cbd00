"""Examples as audio that a page can play."""

import io
from collections.abc import Sequence

import numpy as np
import soundfile

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip

# With these, a table's audio adds at most about half a megabyte to the page.
PLAYED_SECONDS = 10
PLAYED_RATE = 16_000


def playable(clips: Sequence[Clip]) -> bytes | None:
    """The start of each clip in turn, as one small MP3 file."""
    if not clips:
        return None
    most = PLAYED_SECONDS * PLAYED_RATE // len(clips)
    pause = np.zeros(PLAYED_RATE // 2, np.float32)
    pieces = [piece for clip in clips for piece in (pause, read_clip(clip, PLAYED_RATE)[0][:most])]
    file = io.BytesIO()
    signal = np.concatenate(pieces[1:]).clip(-1, 1)
    soundfile.write(
        file, signal, PLAYED_RATE, format="MP3", bitrate_mode="CONSTANT", compression_level=0.85
    )
    return file.getvalue()
