"""From examples held in memory to features, and from probabilities to a table of answers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.extraction import Features, features_of_signals
from eartune.features.rows import Rows
from eartune.features.sets import Frontend
from eartune.features.words import Texts

Source = TypeVar("Source")
Read = TypeVar("Read")
Signal = tuple[Floats, int]
LONGEST_CLIP_SECONDS = 120
"""A longer recording gets one label only if the user asks for that."""
OWN_HEADERS = ("file", "start", "end", "channel", "dialogue", "overlapper", "overlappee", "label")


def too_long(seconds: float) -> str:
    return f"lasts {seconds:.0f} s, over the {LONGEST_CLIP_SECONDS} s that count as one clip"


def each(read: Callable[[Source], Read], sources: Iterable[Source]) -> list[Read]:
    """What every source holds, or one error with the problems of them all."""
    found, messages = [], []
    for source in sources:
        try:
            found.append(read(source))
        except InputError as error:
            messages.append(str(error))
    if messages:
        raise InputError("\n".join(dict.fromkeys(messages)))
    return found


def features_in_memory(
    frontend: Frontend,
    signals: Sequence[Sequence[Signal]],
    texts: Texts,
    given: Mapping[str, tuple[Rows, ...]],
) -> Features:
    """`signals` has an entry for each example, with its clips. The `given` sets need none."""
    heard = frontend.only(name for name in frontend.audio_sets if name not in given)
    sides = [features_of_signals(side, heard) for side in zip(*signals, strict=True)]
    extracted = {name: tuple(side.numeric[name][0] for side in sides) for name in heard.sets}
    return Features({**given, **extracted}, texts, len(signals))


def class_headers(classes: Sequence[str]) -> list[str]:
    """Each class's name, unless that is one of the table's own headers.

    >>> class_headers(["end", "hold"])
    ['p(end)', 'hold']
    """
    return [f"p({name})" if name in OWN_HEADERS else name for name in classes]


def answers(classes: Sequence[str], probabilities: Floats, places: pd.DataFrame) -> pd.DataFrame:
    """The columns of `places`, which say where each example is, then `label` and each class."""
    table = pd.DataFrame(probabilities.astype(float), columns=class_headers(classes))
    table.insert(0, "label", np.array(classes)[probabilities.argmax(1)])
    return pd.concat([places.reset_index(drop=True), table], axis=1).set_axis(places.index)
