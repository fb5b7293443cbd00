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
    if (size := abs(float(value))) >= 100:
        return f"{value:.0f}"
    return f"{value:.3f}" if 0.01 <= size < 10 or not value else f"{value:.3g}"


def cell_texts(frame: pd.DataFrame) -> list[list[str]]:
    return [[cell_text(value) for value in row] for row in frame.astype(object).to_numpy()]


def numeric_columns(frame: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_any_real_numeric_dtype(dtype) for dtype in frame.dtypes]


def latex(frame: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package, without the frame's index."""

    def line(cells: list[str]) -> str:
        plain = (re.sub(r"[\s\x00-\x1f]+", " ", cell) for cell in cells)
        return " & ".join(cell.translate(_LATEX) for cell in plain) + r" \\"

    alignment = "".join("r" if numeric else "l" for numeric in numeric_columns(frame))
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(list(map(str, frame.columns)))]
    body = map(line, cell_texts(frame))
    return "\n".join([*head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def save_table(frame: pd.DataFrame, stem: Path) -> list[Path]:
    """Write `STEM.csv`, at full precision, and `STEM.tex`."""
    csv, tex = (stem.with_name(f"{stem.name}.{kind}") for kind in ("csv", "tex"))
    write_csv(frame, csv)
    with atomic(tex) as temporary:
        temporary.write_text(latex(frame), "utf-8")
    return [csv, tex]
