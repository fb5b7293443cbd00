"""An experiment's settings: the study's `experiment` key, and what the caller gives over it."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from eartune.data_io.errors import raise_problems, suggestion
from eartune.search.study.settings import MAX_TRIALS, Problems, complaint, key_name, plain

PAPER_WINDOWS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
MOST_REPEATS = 1000
MOST_PERMUTATIONS = 100_000


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return [value] if isinstance(value, int | float) else value


def _fraction(value: Any) -> Any:
    """The paper writes its windows as 1/8, 1/4 and so on."""
    top, slash, bottom = str(value).partition("/")
    return float(top) / float(bottom) if slash and float(bottom) else value


Window = Annotated[float, BeforeValidator(_fraction), Field(ge=0.01, le=120)]


class Options(BaseModel):
    """See docs/experiments.md."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    trials: int | None = Field(None, ge=1, le=MAX_TRIALS)
    folds: int | None = Field(None, ge=2)
    all_speakers: bool = False
    repeats: int = Field(1, ge=1, le=MOST_REPEATS)
    permutations: int = Field(0, ge=0, le=MOST_PERMUTATIONS)
    target: str | None = None
    schemes: Annotated[list[str], BeforeValidator(_listed)] = []
    mixup: Annotated[bool | None, BeforeValidator(plain)] = None
    windows: Annotated[list[Window], BeforeValidator(_listed), Field(min_length=1)] = list(
        PAPER_WINDOWS
    )
    step: float = Field(0.15, ge=0.001, le=0.9)
    tolerance: float = Field(0.01, ge=0, lt=1)


def options_of(
    kind: str, taken: Collection[str], stated: Mapping[str, Any], given: Mapping[str, Any]
) -> Options:
    """A study may state the settings of several kinds, but the caller only this kind's."""
    given = {key: value for key, value in given.items() if value is not None}
    stated = {key_name(key): value for key, value in stated.items()}
    settings = stated | given
    problems: Problems = []
    for key in settings:
        if key not in Options.model_fields:
            problems.append((key, f"is not a known key{suggestion(key, Options.model_fields)}"))
        elif key in given and key not in taken:
            problems.append((key, f"is no setting of {kind}, which takes {', '.join(taken)}"))
    try:
        options = Options.model_validate({key: settings[key] for key in taken if key in settings})
    except ValidationError as error:
        problems += [(str(detail["loc"][0]), complaint(detail)) for detail in error.errors()]
    raise_problems("the experiment", problems)
    return options
