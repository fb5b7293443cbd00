"""Running text with citations, for a page or for a LaTeX paper."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eartune.search.report.exports import latex_text, save_text
from eartune.search.report.references import Reference

Text = list[str | Reference]
"""Pieces of text that carry their own spaces, with a reference wherever it is cited."""
Sentences = Iterator[Text | str]


@dataclass(frozen=True)
class Prose:
    """Paragraphs that are shown with their references, and exported as LaTeX and BibTeX."""

    name: str
    """The stem of its exported files."""
    paragraphs: Sequence[Text]

    @property
    def references(self) -> list[Reference]:
        """The cited works, in alphabetical order."""
        pieces = (piece for paragraph in self.paragraphs for piece in paragraph)
        cited = {piece for piece in pieces if isinstance(piece, Reference)}
        return sorted(cited, key=lambda reference: reference.text)

    @property
    def plain(self) -> list[str]:
        """Each paragraph, with authors and years in brackets."""
        return [
            "".join(piece if isinstance(piece, str) else f" ({piece.citation})" for piece in text)
            for text in self.paragraphs
        ]

    @property
    def latex(self) -> str:
        """The paragraphs for `\\input`, citing the keys of `bibtex`."""

        def written(piece: str | Reference) -> str:
            return latex_text(piece) if isinstance(piece, str) else rf"~\cite{{{piece.key}}}"

        return "\n".join("".join(map(written, text)) + "\n" for text in self.paragraphs)

    @property
    def bibtex(self) -> str:
        """An entry for each of `references`."""
        return "\n".join(reference.bibtex for reference in self.references)

    def save(self, folder: Path) -> list[Path]:
        """Write `NAME.tex` and `NAME.bib`."""
        return [
            save_text(self.latex, folder / f"{self.name}.tex"),
            save_text(self.bibtex, folder / f"{self.name}.bib"),
        ]


def paragraph(sentences: Iterable[Text | str]) -> Text:
    """The sentences with a space between each two.

    >>> paragraph(["One.", ["Two", "."]])
    ['One.', ' ', 'Two', '.']
    """
    text: Text = []
    for sentence in sentences:
        if text:
            text.append(" ")
        text.extend([sentence] if isinstance(sentence, str) else sentence)
    return text


def listed(words: Iterable[object], conjunction: str = "and") -> str:
    """The words as a list in a sentence.

    >>> listed(["anger", "fear", "joy"]), listed([64])
    ('anger, fear and joy', '64')
    """
    *others, last = map(str, words)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def counted(number: int, noun: str) -> str:
    """The number with the noun in its singular or plural."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def score_text(score: float) -> str:
    """A score to three places, or a word for one that is NaN."""
    return "undefined" if np.isnan(score) else f"{score:.3f}"


def rounded(number: float) -> str:
    """Two significant digits without an exponent, which is all that a sentence needs.

    >>> rounded(0.0014665), rounded(2.87e-05), rounded(2.0)
    ('0.0015', '0.000029', '2')
    """
    return np.format_float_positional(number, precision=2, fractional=False, trim="-")
