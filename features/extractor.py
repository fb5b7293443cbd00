"""What an extractor of features from audio must provide."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from eartune.data_io.corpus import Floats, Indices
from eartune.data_io.errors import InputError
from eartune.features.parameters import Domain, Parameter, Params


class Extractor(BaseModel):
    """One pass over a clip, which gives one or more feature sets.

    A subclass names its sets in `vectors` or `frames`, and defines `version`, `names` and
    `extract`. Its fields are its settings: a study may change them, and they are stored with each
    model. Making one is cheap; heavy imports and loading wait until a method needs them.

    >>> import numpy as np
    >>> class Peak(Extractor):
    ...     vectors = ("peak",)
    ...     def version(self): return "1"
    ...     def names(self, feature_set): return ["peak"]
    ...     def extract(self, signal): return {"peak": np.abs(signal).max().reshape(1, 1)}
    >>> Peak().extract(np.array([0.25, -0.5], np.float32))["peak"].tolist()
    [[0.5]]
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    vectors: ClassVar[tuple[str, ...]] = ()
    """The feature sets with one row for a clip."""
    frames: ClassVar[tuple[str, ...]] = ()
    """The feature sets with `frame_rate_of` rows a second."""
    on_demand: ClassVar[tuple[str, ...]] = ()
    """The sets that are computed and cached only when they are asked for. The others are cached
    whenever the extractor runs, since the next study may want them."""
    half_precision: ClassVar[tuple[str, ...]] = ()
    """The sets that are rounded to float16, in the cache and in prediction alike."""
    parameters: ClassVar[Mapping[str, Parameter]] = {}
    """Searchable choices among the cached columns: see `choose_columns`."""
    unscaled: ClassVar[tuple[str, ...]] = ()
    """Features that normalisation leaves as they are."""
    raw: ClassVar[tuple[str, ...]] = ()
    """The frame sets that reach a model as they are, neither scaled nor clipped."""
    accepts_columns: ClassVar[bool] = False
    """Whether manifest columns of the features' names stand in for extraction."""
    licence: ClassVar[str] = ""
    """Limits that pass to models made with these features."""
    modules: ClassVar[tuple[str, ...]] = ()
    """The modules that it needs beyond a plain install."""
    extra: ClassVar[str] = ""
    """The extra of this package that installs `modules`."""
    earlier: ClassVar[Mapping[str, Any]] = {"trim": False, "normalise_level": False}
    """For each setting that was added after a release, the value that stands for what happened
    before it existed. A class lists only the settings that it declares itself."""

    sample_rate: int = Field(default=16_000, ge=8_000, le=96_000)
    """The rate in Hz to which each clip is resampled first."""
    trim: bool = False
    """Whether a clip is cut to its speech first. A clip without speech stays whole."""
    normalise_level: bool = False
    """Whether each clip is then brought to one level, so that a recording's gain cannot matter."""

    @classmethod
    def outputs(cls) -> tuple[str, ...]:
        """The names of all its feature sets."""
        return (*cls.vectors, *cls.frames)

    @classmethod
    def parameters_of(cls, feature_set: str) -> Mapping[str, Parameter]:
        """Those of `parameters` that apply to `feature_set`."""
        return cls.parameters

    @classmethod
    def as_stored(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A stored study's or model's settings, with `earlier` values for those that it lacks."""
        completed: dict[str, Any] = {}
        for ancestor in reversed(cls.__mro__):
            completed.update(vars(ancestor).get("earlier", {}))
        return completed | dict(settings)

    @classmethod
    def missing_modules(cls) -> list[str]:
        """Those of `modules` that are not installed."""
        return [module for module in cls.modules if find_spec(module) is None]

    def require_modules(self) -> None:
        """Raise an InputError that says what to install, if any of `modules` is missing."""
        if missing := self.missing_modules():
            raise InputError(
                f"the features {self.outputs()[0]} need {', '.join(missing)}: "
                f'run pip install ".[{self.extra}]" in Eartune\'s folder'
            )

    def for_space(self, stated: Mapping[str, Domain]) -> Self:
        """This extractor, with settings that cover the values that a study's space has `stated`."""
        return self

    @property
    def frame_rate(self) -> float:
        """Frames a second, where all its frame sets have the same rate."""
        return 100.0

    def frame_rate_of(self, feature_set: str) -> float:
        """The frames a second in `feature_set`, which is one of `frames`."""
        return self.frame_rate

    @abstractmethod
    def version(self) -> str:
        """Text that changes whenever the same settings would give other features."""

    @abstractmethod
    def names(self, feature_set: str) -> list[str]:
        """The name of each column of `feature_set`."""

    def width(self, feature_set: str) -> int:
        """The number of columns of `feature_set`. Override it if listing their names is slow."""
        return len(self.names(feature_set))

    @abstractmethod
    def extract(self, signal: Floats) -> dict[str, Floats]:
        """A matrix of at least one row for each feature set, from any mono `signal`.

        Frames must be finite. In a vector, NaN marks a measure that is undefined for the signal,
        and a model reads it as the training mean.
        """

    def extract_many(
        self, signals: Sequence[Floats], feature_sets: Collection[str]
    ) -> list[dict[str, Floats]]:
        """For each of the `signals`, a matrix for at least each of `feature_sets`.

        Override it to work in batches, or to skip the sets that are not asked for. A signal's
        features must not depend on the other signals.
        """
        return [self.extract(signal) for signal in signals]

    def cpu_seconds(self) -> float:
        """About how long one ordinary core takes for a second of audio, for planning a search."""
        return 0.001

    def megabytes(self) -> float:
        """The size of the pretrained weights that it needs, which count towards a model's size."""
        return 0.0

    def prepare(self) -> None:
        """Fetch or convert what `extract` needs, once, before workers share out the clips."""

    def choose(self, params: Params) -> Indices | None:
        """The columns of its vector sets that a trial with these `params` uses; None for all."""
        return None

    def choose_columns(self, feature_set: str, params: Params) -> Indices | None:
        """The columns of `feature_set` that a trial with these `params` uses; None for all.

        Override it, and not `choose`, where the choice depends on the set or applies to frames.
        """
        return self.choose(params) if feature_set in self.vectors else None

    def column_groups(self, feature_set: str) -> list[Indices] | None:
        """The runs of `feature_set`'s columns, such as an encoder's layers; None for one run."""
        return None
