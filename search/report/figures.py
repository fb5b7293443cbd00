"""The house style for figures, on plain `Figure` objects: pyplot is never imported."""

import io
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, FuncFormatter, LogFormatter, NullFormatter

from eartune.data_io.files import atomic
from eartune.search.messages.progress import say

# Okabe and Ito's palette, which stays distinct under every common kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
BLUE, RED, GREEN = COLOURS[:3]
GREY, INK = "#A6ACB3", "#24292F"
COLUMN, PAGE = 3.4, 7.0
"""The widths of a two-column paper, in inches."""
FONT_SIZE = 8
MOST_WRITTEN, MOST_NAMED = 20, 60
"""A heat map with more rows or columns has no numbers in its cells, and then no names."""
# Publishers refuse Type 3 fonts; a browser sets an SVG's text itself, in any script.
_SAVING = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "eartune"}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def new_figure(width: float = COLUMN, height: float = 2.4) -> tuple[Figure, Axes]:
    """A figure with one panel, in inches."""
    figure, (axes,) = new_panels(1, width=width, height=height)
    return figure, axes


def new_panels(
    count: int, *, columns: int = 3, width: float = PAGE, height: float = 2.0, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A grid of panels whose rows are each `height` tall; `sharing` is `sharex` or `sharey`."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((width, height * rows), layout="constrained", facecolor="white")
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in panels[count:]:
        spare.remove()
    for axes in panels[:count]:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set(color=INK, linewidth=0.6)
        axes.tick_params(which="both", labelsize=FONT_SIZE, width=0.6, colors=INK)
        axes.grid(axis="y", color="#E6E8EB", linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, panels[:count]


def legend(axes: Axes) -> None:
    """One row above the panels, where it hides no data."""
    handles, labels = axes.get_legend_handles_labels()
    options = {"ncols": 4, "frameon": False, "fontsize": FONT_SIZE}
    axes.figure.legend(handles, labels, loc="outside upper center", **options)


def shortened(text: str, length: int = 28) -> str:
    """A name on one line that leaves room for the plot; both of its ends are kept.

    >>> shortened("pcm_fftMag_spectralFlux_sma", 12)
    'pcm_ff…x_sma'
    """
    text = " ".join(text.split())
    head = length // 2
    return text if len(text) <= length else f"{text[:head]}…{text[head + 1 - length :]}"


def heat_map(
    values: npt.ArrayLike,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    row_title: str,
    column_title: str,
    scale_title: str,
    texts: Sequence[Sequence[str]] | None = None,
    limits: tuple[float, float] = (0, 1),
) -> Figure:
    """Each cell shows its value to two places, or its entry in `texts`; NaN stays blank."""
    grid, most = np.asarray(values, float), max(len(rows), len(columns))
    rows, columns = [shortened(name) for name in rows], [shortened(name) for name in columns]
    cell, letter = min(0.5, max(2.2 / most, 0.32), 9 / most), 0.065
    slanted = max(map(len, columns)) * letter > cell
    figure, axes = new_figure(
        max(cell * len(columns), 1.5) + letter * max(map(len, rows)) + 1.1,
        max(cell * len(rows), 1.5) + slanted * 0.7 * letter * max(map(len, columns)) + 0.55,
    )
    image = axes.imshow(grid, "Blues", vmin=limits[0], vmax=limits[1], aspect="auto")
    named = most <= MOST_NAMED
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    )
    axes.set_xticks(range(len(columns) * named), columns * named, **slant)
    axes.set_yticks(range(len(rows) * named), rows * named)
    axes.set(xlabel=column_title, ylabel=row_title)
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for row, column in np.argwhere(np.isfinite(grid)) if most <= MOST_WRITTEN else ():
        value = grid[row, column]
        text = f"{value:.2f}" if texts is None else texts[row][column]
        colour = "white" if value > 0.4 * limits[0] + 0.6 * limits[1] else INK
        axes.text(column, row, text, ha="center", va="center", color=colour, size=FONT_SIZE)
    scale = figure.colorbar(image, label=scale_title, aspect=25)
    scale.outline.set_visible(False)
    scale.ax.tick_params(labelsize=FONT_SIZE, width=0.6, colors=INK)
    return figure


def save_figure(figure: Figure, stem: Path) -> list[Path]:
    """Write `STEM.png`, at 300 dots an inch, and `STEM.pdf`."""
    paths = [stem.with_name(f"{stem.name}.{kind}") for kind in ("png", "pdf")]
    for path in paths:
        with atomic(path) as temporary:
            temporary.write_bytes(rendered(figure, path.suffix[1:]))
    return paths


def rendered(figure: Figure, kind: str, dpi: int = 300) -> bytes:
    """The figure as a `png`, `pdf` or `svg` file."""
    _finish(figure)
    file = io.BytesIO()
    with rc_context(_SAVING), warnings.catch_warnings(record=True, action="always") as caught:
        figure.savefig(file, format=kind, dpi=dpi, metadata=_UNDATED[kind])
    figure.set_layout_engine(None)  # the next format keeps this layout
    if kind == "pdf" and any("missing from font" in str(own.message) for own in caught):
        say("Note: the font of PNG and PDF figures lacks some characters of your labels.")
    return file.getvalue()


def _finish(figure: Figure) -> None:
    """No text is read as mathematics, so a label such as `$5 or $10` is drawn as it is."""
    for axes in figure.axes:
        axes.title.set(size=FONT_SIZE + 1, color=INK)
        for axis in axes.xaxis, axes.yaxis:
            axis.label.set(size=FONT_SIZE + 0.5, color=INK)
            if isinstance(axis.get_major_formatter(), LogFormatter):
                _plain_log_ticks(axis)
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)


def _plain_log_ticks(axis: Any) -> None:
    low, high = sorted(axis.get_view_interval())
    if math.floor(math.log10(high)) <= math.ceil(math.log10(low)):  # under two powers of ten
        places = np.geomspace(low, high, 7)[1::2]
        digits = 1 if high / low > 10 else 2
        axis.set_major_locator(FixedLocator([float(f"{at:.{digits}g}") for at in places]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
