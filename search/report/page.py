"""One self-contained HTML page from sections of text, tables, figures and audio."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from eartune.data_io.files import atomic
from eartune.search.report.exports import cell_texts, numeric_columns, save_table
from eartune.search.report.figures import rendered, save_figure

PIXELS_AN_INCH = 136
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
    name: str
    """The stem of its exported files; unique on the page, and never a user's raw text."""
    frame: pd.DataFrame
    caption: str = ""
    shown: int = 100
    """How many rows the page has; the exported files have all. With 0 it is only exported."""
    audio: Sequence[bytes | None] = ()
    """An MP3 file to play in each row."""


@dataclass(frozen=True)
class Plot:
    name: str
    """The stem of its exported files, as for a table."""
    figure: Figure
    caption: str = ""


Block = str | Note | Facts | Table | Plot
"""A string is a paragraph. All text is shown as it is, never read as HTML."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    subtitle: str = ""

    def html(self) -> str:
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
        }
        sections = [section for section in self.sections if section.blocks]
        return environment.get_template("page.html.jinja").render(page=self, sections=sections)

    def write(self, path: Path) -> Path:
        html = self.html()
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as temporary:
            temporary.write_text(html, "utf-8")
        return path

    def export(self, folder: Path) -> list[Path]:
        """Write every table as CSV and LaTeX, and every figure as PNG and PDF."""
        folder.mkdir(parents=True, exist_ok=True)
        return list(self._exported(folder))

    def _exported(self, folder: Path) -> Iterator[Path]:
        for block in (block for section in self.sections for block in section.blocks):
            if isinstance(block, Table):
                yield from save_table(block.frame, folder / block.name)
            elif isinstance(block, Plot):
                yield from save_figure(block.figure, folder / block.name)


def is_page(path: Path) -> bool:
    """Whether the file is one of these pages, which a newer one may replace."""
    with path.open("rb") as file:
        return _MARK in file.read(1000)
