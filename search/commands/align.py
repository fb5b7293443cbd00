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
    """Find when each word of plain transcripts is said. This needs the `asr` extra.

    Args:
        transcripts: A table of `dialogue`, `speaker` and `text`, and optionally `start` and `end`.
        recordings: A table of `dialogue`, `speaker` and `file`, and optionally `channel` and
            `offset`.
        output: The table of words to write. It must not exist yet.
        model: A folder with another language's Sphinx acoustic model and dictionary.

    Returns:
        How many words were written, and the rows with words that did not fit the audio.

    >>> align("call/turns.csv", "call/recordings.csv", "call/words.csv").words
    1
    """
    files = (Path(path).expanduser() for path in (transcripts, recordings, output))
    with progress("Aligning") as update:
        return alignment.align(*files, model=Path(model) if model else None, progress=update)
