"""The exceptions that Eartune raises on purpose."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path

SHOWN_PROBLEMS = 50
Problem = tuple[int | str | None, str]
"""Where it is (a row number, a key or nowhere in particular) and what is wrong."""


class EartuneError(Exception):
    """Work could not go on, for a reason that the message explains to the user.

    >>> try:
    ...     load_model("voices.addressee/9")
    ... except EartuneError as error:
    ...     print(type(error).__name__)
    InputError
    """


class InputError(EartuneError, ValueError):
    """The user's files or settings need a change.

    >>> import eartune
    >>> eartune.check("absent.yaml")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    eartune.data_io.errors.InputError: ...absent.yaml...
    """


def raise_problems(source: Path | str, problems: Sequence[Problem]) -> None:
    """Raise one error for all of a file's problems, each with its row number or key, if any."""
    if not problems:
        return
    ordered = sorted(problems, key=_row_of)
    shown = [(_place_name(place), text) for place, text in ordered[:SHOWN_PROBLEMS]]
    width = max(len(place) for place, _ in shown)
    lines = [f"  {place:<{width}}  {text}" if place else f"  {text}" for place, text in shown]
    if len(problems) > SHOWN_PROBLEMS:
        lines.append(f"  and {len(problems) - SHOWN_PROBLEMS} more")
    count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
    raise InputError("\n".join([f"{source} has {count}:", *lines]))


def _row_of(problem: Problem) -> int:
    place, _ = problem
    return place if isinstance(place, int) else 0


def _place_name(place: int | str | None) -> str:
    return f"row {place}" if isinstance(place, int) else place or ""


def some(items: Sequence[object], shown: int = 3) -> str:
    """The first few items, for a message.

    >>> some("abcde")
    'a, b, c and 2 more'
    """
    more = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(map(str, items[:shown])) + more


def suggestion(given: str, known: Iterable[str]) -> str:
    """A hint to append to a message: the nearest known name, or else all of them.

    >>> suggestion("trails", ["trials", "seed"])
    ' (did you mean trials?)'
    """
    names = sorted(known)
    return did_you_mean(given, names) or (f" (known: {', '.join(names[:30])})" if names else "")


def did_you_mean(given: str, known: Iterable[str]) -> str:
    """A hint to append to a message if a known name is near, whatever its case."""
    names = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(given.casefold(), names, n=1)
    return f" (did you mean {names[nearest[0]]}?)" if nearest else ""
