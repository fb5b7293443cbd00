"""The study: what to search, on which corpora. It is read from YAML or built in code."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import Kind
from eartune.data_io.errors import InputError, raise_problems, suggestion
from eartune.data_io.limits import MAX_STUDY_BYTES
from eartune.data_io.tables.sheets import read_text
from eartune.models.tasks.kinds import TASKS
from eartune.models.tasks.thresholds import Requirement
from eartune.search.study.augmentation import Augment
from eartune.search.study.limits import Limits

MAX_TRIALS = 1_000_000
DEFAULT_TRIALS = 20
KEPT_CHECKPOINTS = 5
DEFAULT_ENSEMBLE = 3
AUTO = "auto"
Problems = list[tuple[int | str | None, str]]


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,99}", text):
        raise ValueError(f"{text!r} goes into a model's name: use letters, digits, spaces or _.+-")
    return text


def _kind(given: Any) -> str:
    name = re.sub(r"[\s_-]", "", str(given).lower())
    if name not in TASKS:
        raise ValueError(f"{given} is no kind of target{suggestion(name, TASKS)}")
    return name


def plain(text: Any) -> Any:
    """One of our own words as we spell it; `module:Class` is the user's, and keeps its case."""
    return text.strip().lower() if isinstance(text, str) and ":" not in text else text


def listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value


def _seconds(value: Any) -> Any:
    """A time as people type it: `180`, `90 s`, `3 min`, `1.5h` or `0:03:00`.

    >>> _seconds("3 min"), _seconds("0:03:00"), _seconds(180)
    (180.0, 180.0, 180)
    """
    if not isinstance(value, str) or re.fullmatch(r"[\d.e+-]+", value.strip()):
        return value
    try:
        return pd.Timedelta(value.strip().lower()).total_seconds()
    except ValueError:
        raise ValueError(f"should be seconds, or a time such as `5 min`, not {value!r}") from None


Name = Annotated[str, AfterValidator(_name)]
Words = Annotated[
    list[Annotated[str, BeforeValidator(plain)]], BeforeValidator(listed), Field(min_length=1)
]


class _InvalidStudy(InputError):
    """Keeps pydantic's account of the faults, so that a file's reader can name the file."""

    def __init__(self, error: ValidationError) -> None:
        self.problems: Problems = list(_described(error))
        self.faulty_keys = {detail["loc"][0] for detail in error.errors() if detail["loc"]}
        try:
            raise_problems("the study", self.problems)
        except InputError as message:
            super().__init__(str(message))


class Study(BaseModel):
    """What to search, on which corpora. It takes the same keys as a study file (docs/studies.md).

    Relative paths start at the current folder. A fault in any key raises `InputError`.

    >>> study = Study(task="emotion", corpora={"emodb": {"manifest": "emodb.csv"}}, model="dnn")
    >>> study.model, study.metric
    (['dnn'], 'uar')
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = Field("study", min_length=1, max_length=200)
    task: Name
    kind: Annotated[Kind, BeforeValidator(_kind)] = "classification"
    corpora: dict[Name, CorpusSource] = Field(min_length=1)
    classes: Annotated[list[str], BeforeValidator(listed)] | None = None
    target: str | None = None
    model: Words = ["svm"]
    features: Words | None = None
    extractors: dict[Annotated[str, BeforeValidator(plain)], dict[str, Any]] = {}
    trim: bool = True
    augment: Augment | None = None
    select: Path | None = None
    metric: Annotated[str, BeforeValidator(plain)] = Field("", validate_default=True)
    decide_by: Annotated[str, Field(min_length=1)] | None = None
    positive: str | None = None
    threshold: Requirement | None = None
    trials: int | None = Field(None, ge=1, le=MAX_TRIALS)
    time: Annotated[float | None, BeforeValidator(_seconds)] = Field(
        None, gt=0, allow_inf_nan=False
    )
    seed: int = Field(0, ge=0)
    folds: int | None = Field(None, ge=1)
    ensemble: int | None = Field(None, ge=1, le=KEPT_CHECKPOINTS)
    prune: bool = True
    start_from: str | None = None
    refit: bool = False
    limits: Limits = Limits()
    space: dict[str, Any] = {}
    experiment: dict[str, Any] = {}
    storage: str | None = Field(None, repr=False, exclude=True)  # may hold a password

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise _InvalidStudy(error) from None

    @field_validator("metric")
    @classmethod
    def _metric_suits_the_kind(cls, name: str, info: ValidationInfo) -> str:
        if "kind" not in info.data:
            return name  # The kind is faulty, which is reported.
        kind = info.data["kind"]
        metrics = TASKS[kind].metrics
        if not name:
            return next(iter(metrics))
        if name in metrics:
            return name
        for other_kind, task in TASKS.items():
            if name in task.metrics:
                raise ValueError(
                    f"{name} needs `kind: {other_kind}`; {kind} has {', '.join(metrics)}"
                )
        raise ValueError(f"{name} is no metric{suggestion(name, metrics)}")

    @field_validator("classes", "threshold", "positive")
    @classmethod
    def _key_suits_the_kind(cls, value: Any, info: ValidationInfo) -> Any:
        kind = info.data.get("kind")
        is_unsuited = kind == "regression" or (kind, info.field_name) == ("multilabel", "positive")
        if value is not None and is_unsuited:
            raise ValueError(f"does not apply to `kind: {kind}`")
        return value

    @model_validator(mode="after")
    def _target_is_a_corpus(self) -> Self:
        if self.target is not None and self.target not in self.corpora:
            raise ValueError(
                f"target {self.target} is no corpus{suggestion(self.target, self.corpora)}"
            )
        return self

    @property
    def trial_limit(self) -> float:
        """How many trials the study may have. A study with a `time` has no limit by default."""
        return self.trials or (math.inf if self.time else DEFAULT_TRIALS)

    def ensemble_size(self, families: int, folds: int) -> int:
        """The most trials that the winner may have.

        The mean of the top trials beat the top one on held-out speakers where families were mixed
        and folds ranked them, and not otherwise (benchmarks/selection.py).
        """
        if self.ensemble:
            return self.ensemble
        if AUTO in self.model:
            return KEPT_CHECKPOINTS
        return DEFAULT_ENSEMBLE if families > 1 and folds > 1 else 1

    def relative_to(self, folder: Path) -> Self:
        corpora = {name: source.relative_to(folder) for name, source in self.corpora.items()}
        select = self.select and folder / self.select.expanduser()
        extractors = {name: dict(settings) for name, settings in self.extractors.items()}
        for settings in extractors.values():
            if "model" in settings and (beside := folder / str(settings["model"])).exists():
                settings["model"] = str(beside)
        augment = self.augment
        if augment and augment.noises:
            augment = augment.model_copy(update={"noises": folder / augment.noises.expanduser()})
        paths: dict[str, Any] = {
            "corpora": corpora,
            "select": select,
            "extractors": extractors,
            "augment": augment,
        }
        if self.start_from and (folder / self.start_from).is_file():
            paths["start_from"] = str(folder / self.start_from)
        return self.model_copy(update=paths)

    def kept_in(self, folder: Path) -> Self:
        """The same study, with any data that came from Python saved in this folder."""
        corpora = {name: source.kept_in(folder) for name, source in self.corpora.items()}
        return self.model_copy(update={"corpora": corpora})


def read_study(path: Path) -> tuple[Study, Problems]:
    """The study without its faulty keys, and their problems, so that more can be found at once."""
    if not path.is_file():
        raise InputError(f"{path} is not a study file; `eartune init MANIFEST` writes one")
    if path.stat().st_size > MAX_STUDY_BYTES:
        raise InputError(f"{path} is larger than a study file can be ({MAX_STUDY_BYTES} bytes)")
    settings = _parse(path)
    if not isinstance(settings, dict):
        raise InputError(f"{path} should hold keys such as `task` and `corpora`")
    settings = {"name": path.stem} | _lower_keys(settings)
    if isinstance(corpora := settings.get("corpora"), dict):
        settings["corpora"] = {name: _lower_keys(source) for name, source in corpora.items()}
    problems: Problems = []
    try:
        study = Study(**settings)
    except _InvalidStudy as error:
        problems = error.problems
        sound = {key: value for key, value in settings.items() if key not in error.faulty_keys}
        try:
            study = Study(**sound)
        except _InvalidStudy:
            raise_problems(path, problems)
    return study.relative_to(path.absolute().parent), problems


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, for the schema to type: YAML itself reads `010` as 8."""

    built = 0

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        # Aliases of aliases can make a small file stand for a huge value.
        self.constructed_objects.clear()
        self.built += 1
        if self.built > MAX_STUDY_BYTES // 4:
            raise yaml.MarkedYAMLError(None, None, "too many values", node.start_mark)
        return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        merged, mapping = dict[str, Any](), dict[str, Any]()
        for key_node, value_node in node.value:
            key, value = self.construct_scalar(key_node), self.construct_object(value_node, deep)
            if key in mapping:
                raise yaml.MarkedYAMLError(None, None, f"{key} is given twice", key_node.start_mark)
            if key == "<<" and isinstance(value, dict):
                merged |= value
            elif value not in ("", "~", "null") or value_node.style:
                mapping[key] = value
        return merged | mapping


def _parse(path: Path) -> Any:
    text = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(4), read_text(path))
    # Pasted from a word processor or a web page, or typed with tabs.
    text = text.translate({0x09: " ", 0xA0: " ", 0x201C: '"', 0x201D: '"'})
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " (put a Windows path in single quotes)" if "escape" in str(error.problem) else ""
        raise InputError(f"{path}, line {line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not YAML: {error}") from None


def key_name(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip().lower())


def _lower_keys(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {key_name(key): value for key, value in settings.items()}


def _described(error: ValidationError) -> Iterator[tuple[str, str]]:
    for detail in error.errors():
        where = ".".join(map(str, detail["loc"]))
        if detail["type"] == "extra_forbidden":
            owners: dict[object, type[BaseModel]] = {
                "corpora": CorpusSource,
                "augment": Augment,
                "limits": Limits,
                "threshold": Requirement,
            }
            known = owners.get(detail["loc"][0], Study).model_fields
            yield where, f"is not a known key{suggestion(str(detail['loc'][-1]), known)}"
        else:
            yield where, complaint(detail)


def complaint(detail: Any) -> str:
    """One of pydantic's errors in our words."""
    if detail["type"] == "missing":
        return "is missing"
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    return f"{detail['msg'].removeprefix('Input ')}, not {str(detail['input'])[:60]!r}"
