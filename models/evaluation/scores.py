"""The names of the metrics that a study may choose."""

from typing import Literal

Metric = Literal["uar", "macro_f1"]
