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
from eartune.models.evaluation.classes import ClassEvaluation
from eartune.search.messages.progress import say

# Okabe and Ito's palette, which stays distinct under every common kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
BLUE = COLOURS[0]
RED = COLOURS[1]
GREY = "#A6ACB3"
PALE = "#E6E8EB"
INK = "#24292F"
COLUMN = 3.4
"""The width of a paper's column, in inches. A figure this wide can also be read on a phone."""
PAGE = 7.0
"""The width of both columns."""
FONT_SIZE = 8
LETTER = 0.065
"""About how wide a letter is, in inches."""
MOST_WRITTEN = 20
"""A heat map with more rows or columns has no numbers in its cells."""
MOST_NAMED = 60
"""A heat map with more rows or columns has no names on its axes."""
CROWD = 200
"""More dots than this are drawn small, and as pixels, so that the page stays light."""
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
        axes.grid(axis="y", color=PALE, linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, panels[:count]


def legend(axes: Axes) -> None:
    """A legend above the panels, where it hides no data."""
    handles, labels = axes.get_legend_handles_labels()
    entry_width = 0.4 + LETTER * max(map(len, labels), default=0)
    axes.figure.legend(
        handles,
        labels,
        loc="outside upper center",
        ncols=max(int(axes.figure.bbox.width / axes.figure.dpi / entry_width), 1),
        frameon=False,
        fontsize=FONT_SIZE,
        handlelength=1.4,
        handletextpad=0.5,
        columnspacing=1.2,
    )


def dot_style(count: int) -> dict[str, Any]:
    """The options of a scatter plot that has this many dots."""
    is_crowded = count > CROWD
    return {"s": 4 if is_crowded else 18, "alpha": 0.75, "linewidths": 0, "rasterized": is_crowded}


def rug(axes: Axes, places: Sequence[float], **style: Any) -> None:
    """Mark these places along the bottom edge, as for trials that have no score."""
    style |= {"transform": axes.get_xaxis_transform(), "rasterized": len(places) > CROWD}
    axes.plot(places, [0.04] * len(places), linestyle="", markersize=5, **style)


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
    grid = np.asarray(values, float)
    most = max(len(rows), len(columns))
    rows = [shortened(name) for name in rows]
    columns = [shortened(name) for name in columns]
    cell = min(0.5, max(2.2 / most, 0.32), 9 / most)
    column_name_width = LETTER * max(map(len, columns))
    width = max(cell * len(columns), 1.5) + LETTER * max(map(len, rows)) + 1.1
    height = max(cell * len(rows), 1.5) + 0.55
    slant: dict[str, Any] = {}
    if column_name_width > cell:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        height += 0.7 * column_name_width
    figure, axes = new_figure(width, height)
    image = axes.imshow(grid, "Blues", vmin=limits[0], vmax=limits[1], aspect="auto")
    if most <= MOST_NAMED:
        axes.set_xticks(range(len(columns)), columns, **slant)
        axes.set_yticks(range(len(rows)), rows)
    else:
        axes.set(xticks=[], yticks=[])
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


def confusion(result: ClassEvaluation) -> Figure:
    """The confusion matrix: counts of examples, shaded by their share of the true class."""
    counts = result.confusion
    support = np.where(counts.any(1), counts.sum(1), np.nan)
    return heat_map(
        counts / support[:, np.newaxis],
        result.labels,
        result.labels,
        row_title="True class",
        column_title="Predicted class",
        scale_title="Share of the true class",
        texts=[[str(count or "") for count in row] for row in counts],
    )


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
    figure.set_layout_engine(None)  # The next format keeps this layout.
    if kind == "pdf" and any("missing from font" in str(warning.message) for warning in caught):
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
    # With fewer than two powers of ten in view, the axis would have one number or none.
    if math.floor(math.log10(high)) <= math.ceil(math.log10(low)):
        places = np.geomspace(low, high, 7)[1::2]
        digits = 1 if high / low > 10 else 2
        axis.set_major_locator(FixedLocator([float(f"{place:.{digits}g}") for place in places]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
