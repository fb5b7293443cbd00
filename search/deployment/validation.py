"""How long a clip may be, and checking many inputs before any is used."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from eartune.data_io.errors import InputError

Source = TypeVar("Source")
Content = TypeVar("Content")

LONGEST_CLIP_SECONDS = 120
"""A longer recording gets one answer only if the user asks for that."""


def too_long(seconds: float) -> str:
    """The middle of a message about a recording that is too long for one answer."""
    return f"lasts {seconds:.0f} s, over the {LONGEST_CLIP_SECONDS} s that count as one clip"


def read_all(read: Callable[[Source], Content], sources: Iterable[Source]) -> list[Content]:
    """What every source holds, or one error with the problems of them all."""
    contents = []
    messages = []
    for source in sources:
        try:
            contents.append(read(source))
        except InputError as error:
            messages.append(str(error))
    if messages:
        raise InputError("\n".join(dict.fromkeys(messages)))
    return contents
