"""Word times for plain transcripts, with progress."""

from pathlib import Path

from eartune.data_io import alignment
from eartune.search.messages.progress import progress


def align(
    transcripts: str | Path,
    recordings: str | Path,
    output: str | Path = "words.csv",
    *,
    model: str | Path | None = None,
) -> alignment.Alignment:
    """Write the time of each word to `output`. `model` is a folder for another language."""
    files = (Path(path).expanduser() for path in (transcripts, recordings, output))
    with progress("Aligning") as update:
        return alignment.align(*files, model=Path(model) if model else None, progress=update)
