"""One self-contained HTML page from sections of text, tables, figures and audio."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from eartune.search.report.exports import cell_texts, numeric_columns, save_table, save_text
from eartune.search.report.figures import rendered, save_figure
from eartune.search.report.prose import Prose

PIXELS_AN_INCH = 132
LEAST_PIXELS_AN_INCH = 86
"""At this size a figure's labels are 9.5 pixels high. A wider figure scrolls, and is not shrunk."""
PHONE_LETTERS = 40
"""A table that needs more letters in a line shows each row as a card on a phone."""
PAGE_LETTERS = 100
"""A table that needs more does so on any screen."""
# MLflow shows the page in a sandboxed frame, where a link cannot go to a section by itself.
_SCRIPT = """
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    if (window.top === window) return;
    event.preventDefault();
    window.scrollTo(0, document.querySelector(link.hash).offsetTop);
  });
}
"""
_MARK = b'<meta name="generator" content="Eartune">'


@dataclass(frozen=True)
class Note:
    """A caution, set apart from the running text."""

    text: str


@dataclass(frozen=True)
class Facts:
    """A row of headline figures, each under its name."""

    values: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    """A table with its caption."""

    name: str
    """The stem of its exported files; unique on the page, and never a user's raw text."""
    rows: Sequence[Mapping[str, Any]] | pd.DataFrame
    """A mapping from headers to cells for each row, or all of them as a frame."""
    caption: str = ""
    shown: int = 100
    """How many rows the page has; the exported files have all. With 0 it is only exported."""
    audio: Sequence[bytes | None] = ()
    """An MP3 file to play in each row."""
    columns: Sequence[str] | None = None
    """The headers of a table that may have no rows."""

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The rows as a frame."""
        return pd.DataFrame(self.rows, columns=self.columns)

    @property
    def layout(self) -> str:
        """Where its rows become cards: "nowhere", "on-phones" or "everywhere"."""
        rows = [list(map(str, self.frame.columns)), *cell_texts(self.frame.head(self.shown))]
        # Cells may break between words.
        letters = sum(
            max(map(len, " ".join(column).split()), default=0) + 1
            for column in zip(*rows, strict=True)
        )
        if letters > PAGE_LETTERS:
            return "everywhere"
        return "on-phones" if self.audio or letters > PHONE_LETTERS else "nowhere"


@dataclass(frozen=True)
class Plot:
    """A figure with its caption."""

    name: str
    """The stem of its exported files, as for a table."""
    figure: Figure
    caption: str = ""


Block = str | Note | Facts | Table | Plot | Prose
"""A string is a paragraph. All text is shown as it is, never read as HTML."""


@dataclass(frozen=True)
class Section:
    """A heading with what stands under it. A section without blocks is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A report, which can be written as HTML and exported as files for a paper."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""

    def html(self) -> str:
        """The page as one document that loads nothing else."""
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {
            "kind": lambda block: type(block).__name__,
            "cells": cell_texts,
            "numeric": numeric_columns,
            "base64": lambda content: base64.b64encode(content).decode(),
            "svg": lambda figure: rendered(figure, "svg", dpi=200),
            "pixels": lambda figure: round(figure.get_figwidth() * PIXELS_AN_INCH),
            "least_pixels": lambda figure: round(figure.get_figwidth() * LEAST_PIXELS_AN_INCH),
        }
        sections = [section for section in self.sections if section.blocks]
        return environment.get_template("page.html.jinja").render(
            page=self,
            sections=sections,
            script=_SCRIPT,
            script_hash=hashlib.sha256(_SCRIPT.encode()).digest(),
        )

    def write(self, path: Path) -> Path:
        """Write the HTML file, and return its path."""
        html = self.html()
        path.parent.mkdir(parents=True, exist_ok=True)
        return save_text(html, path)

    def export(self, folder: Path) -> list[Path]:
        """Write every table as CSV and LaTeX, every figure as PNG and PDF, and prose as LaTeX."""
        folder.mkdir(parents=True, exist_ok=True)
        return list(self._exported(folder))

    def _exported(self, folder: Path) -> Iterator[Path]:
        for block in (block for section in self.sections for block in section.blocks):
            if isinstance(block, Table):
                yield from save_table(block.frame, folder / block.name)
            elif isinstance(block, Plot):
                yield from save_figure(block.figure, folder / block.name)
            elif isinstance(block, Prose):
                yield from block.save(folder)


def is_page(path: Path) -> bool:
    """Whether the file is one of these pages, which a newer one may replace."""
    with path.open("rb") as file:
        return _MARK in file.read(1000)
