"""One spelling for names that differ only in case or spacing."""

import unicodedata
from collections.abc import Sequence

import pandas as pd


def canonical(text: str) -> str:
    """What stays of a name without its case and spacing.

    >>> canonical(" Non  Competitive") == canonical("noncompetitive")
    True
    """
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def respell(texts: pd.Series, preferred: Sequence[str] = ()) -> pd.Series:
    """Give texts that differ only in case or spacing one spelling.

    That is the preferred one, or else the commonest. Two preferred spellings stay apart.

    >>> respell(pd.Series(["Joy", "joy", "joy", "e", "E"]), ["e", "E"]).tolist()
    ['joy', 'joy', 'joy', 'e', 'E']
    """
    counts = texts.value_counts()
    spellings = {canonical(text): text for text in preferred}
    for _, text in sorted(zip(counts, counts.index, strict=True), reverse=True):
        spellings.setdefault(canonical(text), tidy(text))
    exact = set(preferred)
    respelt = {text: text if text in exact else spellings[canonical(text)] for text in counts.index}
    return texts.map(respelt).astype("str")


def tidy(text: str) -> str:
    """The text with single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())
