"""Reading what a study's `space` says of one parameter: a value, choices or a range."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter

from eartune.data_io.errors import InputError
from eartune.features.parameters import Domain, Parameter, Range, Value
from eartune.search.study.settings import key_name, plain


class _Bounds(BaseModel):
    model_config = ConfigDict(extra="forbid")

    low: Any
    high: Any
    log: bool = False


def read_domain(given: Any, parameter: Parameter) -> Domain:
    """The domain as typed values. A fault raises `InputError` or pydantic's own error."""
    adapter = TypeAdapter(parameter.type)

    def read(value: Any) -> Value:
        if isinstance(value, str) and re.fullmatch(r"\d+,(\d{1,2}|\d{4,})|0,\d+", value):
            value = value.replace(",", ".")  # It has a decimal comma.
        return adapter.validate_python(plain(value))

    if isinstance(given, Range):
        given = asdict(given)
    if not isinstance(given, Mapping):
        values = given if isinstance(given, list | tuple) else [given]
        if not values:
            raise InputError("needs at least one value")
        return tuple(dict.fromkeys(map(read, values)))
    bounds = _Bounds.model_validate({key_name(key): value for key, value in given.items()})
    low, high = read(bounds.low), read(bounds.high)
    if isinstance(low, bool | str) or isinstance(high, bool | str):
        raise InputError("is not a number, so give a list of choices, not a range")
    if low > high:
        raise InputError(f"low ({low}) is above high ({high})")
    if bounds.log and low <= 0:
        raise InputError(f"a log range needs low above 0, not {low}")
    return (low,) if low == high else Range(low, high, bounds.log)
