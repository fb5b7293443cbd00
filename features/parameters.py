"""How a model family or an extractor declares what a study may fix or search."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

Value = bool | int | float | str
Params = Mapping[str, Any]

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True)
class Range:
    """The values from which a search draws a parameter.

    >>> Range(1e-4, 1e-2, log=True)
    Range(low=0.0001, high=0.01, log=True)
    """

    low: float
    """The smallest value. If it and `high` are whole numbers, only whole numbers are drawn."""
    high: float
    """The largest value."""
    log: bool = False
    """Whether each order of magnitude is drawn equally often."""


Domain = Range | tuple[Value, ...]
"""A range, or choices; a single choice is a fixed value."""


@dataclass(frozen=True)
class Parameter:
    """A setting that a study may fix or search, with its type and the values searched by default.

    >>> Parameter(Count, (8, 16)).default
    (8, 16)
    """

    type: Any
    """An annotation by which pydantic reads and checks each value."""
    default: Domain
    """What is searched unless the study says otherwise."""
    per_layer: bool = False
    """Drawn once for each of `depth` layers, as NAME_1, NAME_2 and so on, unless `same_NAME`."""
    when: Callable[[Params], bool] | None = None
    """Whether it has any effect, given the parameters declared before it."""
    earlier: Value | None = None
    """The value that stands for what happened before this parameter existed. A stored study or
    model that lacks the parameter takes this value, and so behaves as it did when it was made."""
