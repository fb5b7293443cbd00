"""What an extractor of features from audio must provide."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from eartune.data_io.corpus import Floats, Indices
from eartune.features.parameters import Parameter, Params


class Extractor(BaseModel):
    """One pass over a clip, which gives one or more feature sets.

    Its fields are its settings: a study may change them, and they are stored with each model.
    Making one is cheap; heavy imports and loading wait until a method needs them.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    vectors: ClassVar[tuple[str, ...]] = ()
    """The feature sets with one row for a clip."""
    frames: ClassVar[tuple[str, ...]] = ()
    """The feature sets with `frame_rate` rows a second."""
    parameters: ClassVar[Mapping[str, Parameter]] = {}
    """Searchable choices among the cached columns: see `choose`."""
    unscaled: ClassVar[tuple[str, ...]] = ()
    """Features that normalisation leaves as they are."""
    accepts_columns: ClassVar[bool] = False
    """Whether manifest columns of the features' names stand in for extraction."""
    licence: ClassVar[str] = ""
    """Limits that pass to models made with these features."""
    earlier: ClassVar[Mapping[str, Any]] = {}
    """For each setting that was added after a release, the value that stands for what happened
    before it existed. A class lists only the settings that it declares itself."""

    sample_rate: int = Field(16_000, ge=8_000, le=96_000)

    @classmethod
    def outputs(cls) -> tuple[str, ...]:
        return (*cls.vectors, *cls.frames)

    @classmethod
    def as_stored(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A stored study's or model's settings, with `earlier` values for those that it lacks."""
        completed: dict[str, Any] = {}
        for ancestor in reversed(cls.__mro__):
            completed.update(vars(ancestor).get("earlier", {}))
        return completed | dict(settings)

    @property
    def frame_rate(self) -> float:
        return 100.0

    @abstractmethod
    def version(self) -> str:
        """Text that changes whenever the same settings would give other features."""

    @abstractmethod
    def names(self, feature_set: str) -> list[str]:
        """The name of each column."""

    @abstractmethod
    def extract(self, signal: Floats) -> dict[str, Floats]:
        """A finite matrix of at least one row for each feature set, from any mono signal."""

    def prepare(self) -> None:
        """Fetch or convert what `extract` needs, once, before workers share out the clips."""

    def choose(self, params: Params) -> Indices | None:
        """The columns that a trial with these parameters uses; None for all."""
        return None
