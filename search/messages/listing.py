"""Lists of results that also come as a DataFrame, and show as a table in a notebook."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    import pandas as pd


LONG_COLUMNS = {"run_id", "reason", "warning", "note", "damage"}
"""These come last, so that they do not push the figures off the page."""


class Row(Protocol):
    def to_row(self) -> Mapping[str, Any]:
        """The item as one row of a table, with a plain value in each cell."""


Item = TypeVar("Item", bound=Row)


class Listing(list[Item]):
    """An ordinary list, whose `to_frame()` has a row for each item."""

    def to_frame(self) -> "pd.DataFrame":
        """The items as a flat DataFrame, in their order. Columns that none fills are left out."""
        import pandas as pd

        frame = pd.DataFrame([item.to_row() for item in self]).dropna(axis="columns", how="all")
        return frame[sorted(frame.columns, key=lambda name: name in LONG_COLUMNS)]

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False, na_rep="", notebook=True, max_rows=60)
