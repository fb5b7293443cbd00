"""Tables as text: for a page, a spreadsheet or a LaTeX paper."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.files import atomic
from eartune.data_io.tables.table import write_csv

# Braces keep a bracket or star that starts a row from being read as an argument of `\\`.
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "α": r"$\alpha$", "λ": r"$\lambda$"}
    | {"“": "``", "”": "''", "–": "--"}
)


def cell_text(value: object) -> str:
    """Scores get three places, other fractions three digits, and what is missing nothing.

    >>> [cell_text(value) for value in (0.5, 0.000123456, 1234.5, 7, float("nan"))]
    ['0.500', '0.000123', '1234', '7', '']
    """
    if value is None or value is pd.NA or value != value:
        return ""
    if not isinstance(value, float | np.floating):
        return str(value)
    size = abs(float(value))
    if size >= 100:
        return f"{value:.0f}"
    return f"{value:.3f}" if 0.01 <= size < 10 or not value else f"{value:.3g}"


def cell_texts(frame: pd.DataFrame) -> list[list[str]]:
    """The text of every cell, row by row."""
    return [[cell_text(value) for value in row] for row in frame.astype(object).to_numpy()]


def numeric_columns(frame: pd.DataFrame) -> list[bool]:
    """Whether each column holds numbers, which are aligned to the right."""
    return [pd.api.types.is_any_real_numeric_dtype(dtype) for dtype in frame.dtypes]


def latex_text(text: str) -> str:
    r"""The text on one line, with nothing left that LaTeX would take for a command.

    >>> print(latex_text("95% of mixup_k"))
    95\% of mixup\_k
    """
    return re.sub(r"[\s\x00-\x1f]+", " ", text).translate(_LATEX)


def latex(frame: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package, without the frame's index."""

    def line(cells: list[str]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    alignment = "".join("r" if numeric else "l" for numeric in numeric_columns(frame))
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(list(map(str, frame.columns)))]
    body = map(line, cell_texts(frame))
    return "\n".join([*head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def save_table(frame: pd.DataFrame, stem: Path) -> list[Path]:
    """Write `STEM.csv`, at full precision, and `STEM.tex`."""
    csv = stem.with_name(f"{stem.name}.csv")
    write_csv(frame, csv)
    return [csv, save_text(latex(frame), stem.with_name(f"{stem.name}.tex"))]


def save_text(text: str, path: Path) -> Path:
    """Write the whole file or, if that fails, nothing."""
    with atomic(path) as temporary:
        temporary.write_text(text, "utf-8")
    return path
