"""Numbers and times as people spell them, parsed a column at a time."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

Doubles = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]

# How pandas, R, Excel, Praat and Weka write a missing value.
MISSING = [
    "", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "--undefined--", "?", "-",
    "unlabelled", "unlabeled",
]  # fmt: skip
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_COMMA_GROUPS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_POINT_GROUPS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"
_CLOCK = (
    r"^(?:(?P<days>\d+) days?[,.]? )?(?:(?P<hours>\d+):)?"
    r"(?P<minutes>\d+):(?P<seconds>[0-5]?\d(?:[.,]\d+)?)$"
)


def is_missing(cells: pa.Array) -> Mask:
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING, cells.type)))


def parse_numbers(cells: pa.Array, *, comma_is_decimal: bool) -> Doubles:
    """The cells' values, NaN where there is none or it is ambiguous.

    The other cells of the column tell whether 1,250 is above a thousand. Where they do not, it is
    a decimal if `comma_is_decimal`.
    """
    text = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC"))
    for old, new in ((r"(\d)[\p{Zs}'’](\d{3})", r"\1\2"), ("−", "-")):
        text = pc.replace_substring_regex(text, old, new)
    if _matches(text, ",").any():
        text = _with_decimal_points(text, comma_is_decimal)
    return _floats(text, _matches(text, _NUMBER))


def _with_decimal_points(text: pa.Array, comma_is_decimal: bool) -> pa.Array:
    """The cells without thousands marks and decimal commas. Ambiguous ones stay as they are."""
    has_comma = _matches(text, ",")
    has_point = _matches(text, r"\.")
    fits_comma_groups = _matches(text, _COMMA_GROUPS)
    fits_point_groups = _matches(text, _POINT_GROUPS)
    # A cell such as 0,5 or 0.5 shows which mark is the decimal one in this column.
    shows_decimal_comma = (_matches(text, r",\d+(e.*)?$") & ~fits_comma_groups).any()
    shows_decimal_point = (_matches(text, r"\.\d+(e.*)?$") & ~fits_point_groups).any()
    expects_comma = shows_decimal_comma or comma_is_decimal

    commas_group = fits_comma_groups
    if expects_comma or not shows_decimal_point:
        commas_group = fits_comma_groups & (has_point | _matches(text, ",.*,"))
    points_group = fits_point_groups
    if shows_decimal_point or not shows_decimal_comma:
        points_group = fits_point_groups & has_comma
    text = pc.if_else(commas_group, pc.replace_substring(text, ",", ""), text)
    text = pc.if_else(points_group, pc.replace_substring(text, ".", ""), text)
    with_points = pc.replace_substring(text, ",", ".")
    if expects_comma:
        return with_points
    return pc.if_else(fits_comma_groups & ~commas_group, text, with_points)


def parse_plain(cells: pa.Array) -> Doubles | None:
    """The values if every cell is empty or a number as programs write it: the usual, fast case."""
    try:
        return _floats(cells, np.asarray(pc.not_equal(cells, "")))
    except pa.ArrowInvalid:
        return None


def parse_seconds(cells: pa.Array, *, comma_is_decimal: bool) -> Doubles:
    """Seconds from numbers, with or without a unit, and from clock times; NaN where there are none.

    >>> parse_seconds(pa.array(["1,5 s", "250ms", "0:01:02.5"]), comma_is_decimal=True).tolist()
    [1.5, 0.25, 62.5]
    >>> parse_seconds(pa.array(["0 days", "1 day"]), comma_is_decimal=False).tolist()
    [0.0, 86400.0]
    """
    text = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC"))
    # pandas leaves the clock out of a column that holds only whole days, such as zeros.
    text = pc.replace_substring_regex(text, r"^(\d+ days?)$", r"\1 0:00")
    bare = pc.replace_substring_regex(text, r"(\d)\s*(ms|s|secs?|seconds?)$", r"\1")
    seconds = parse_numbers(bare, comma_is_decimal=comma_is_decimal)
    seconds = np.where(_matches(text, "ms$"), seconds / 1000, seconds)
    clocks = _matches(text, _CLOCK)
    if clocks.any():
        parts = pc.extract_regex(pc.replace_substring(text.filter(clocks), ",", "."), _CLOCK)
        days, hours, minutes, rest = (
            np.nan_to_num(_floats(part, _matches(part, "."))) for part in parts.flatten()
        )
        # Rounded, so that 1:02.3 and 62.3 are the same double.
        seconds[clocks] = np.round(days * 86400 + hours * 3600 + minutes * 60 + rest, 9)
    return seconds


def _matches(text: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(text, pattern))


def _floats(text: pa.Array, where: Mask) -> Doubles:
    values = np.full(len(text), np.nan)
    values[where] = np.asarray(pc.cast(text.filter(where), pa.float64()))
    return values
