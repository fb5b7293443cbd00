"""A study as a scikit-learn estimator, for pipelines and `cross_val_score`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from eartune.data_io.corpora.python_data import as_path
from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError, raise_problems
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.headers import header_key
from eartune.data_io.tables.sheets import cell_text
from eartune.data_io.tables.spelling import canonical, tidy
from eartune.search.commands.search import run_study
from eartune.search.deployment.examples import read_utterances
from eartune.search.deployment.inference import infer_corpora
from eartune.search.deployment.model import load_model
from eartune.search.study.plan import digest
from eartune.search.study.settings import Study, read_study

Columns = dict[str, Any]
"""A table, by the names of its columns."""

STUDY_KEYS = ("model", "features", "trials", "time", "metric", "space", "seed")
"""The keys of a study that are parameters of an estimator too."""
SHARED_HEADERS = {header_key(name) for key, aliases in COLUMNS.items() for name in (key, *aliases)}


class _StudyEstimator(BaseEstimator):
    # With metadata routing on, `groups` reaches `fit` without being asked for.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        study: Study | Mapping[str, Any] | str | Path | None = None,
        *,
        model: str | list[str] | None = None,
        features: str | list[str] | None = None,
        trials: int | None = None,
        time: float | None = None,
        metric: str | None = None,
        space: Mapping[str, Any] | None = None,
        seed: int | None = None,
        rate: int | None = None,
        home: str | Path | None = None,
        workers: int | None = None,
    ) -> None:
        self.study = study
        self.model = model
        self.features = features
        self.trials = trials
        self.time = time
        self.metric = metric
        self.space = space
        self.seed = seed
        self.rate = rate
        self.home = home
        self.workers = workers

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.one_d_array = True
        tags.input_tags.string = True
        tags.target_tags.multi_output = True
        return tags

    def _search(self, examples: Any, targets: Columns, groups: Any, **keys: Any) -> None:
        """Run the study on these examples, with no test part, and keep its winner."""
        self.reads_features_ = self._is_matrix(examples)
        inputs = self._inputs(examples, reset=True)
        # The caller holds out the test data, so every example here is for the search.
        table = inputs | targets | {"split": "train"}
        roles: dict[str, Any] = {"label": list(targets) if len(targets) > 1 else "label"}
        if groups is not None:
            table["speaker"] = column_or_1d(groups)
            roles["speaker"] = "speaker"
        path = as_path(table)
        source: dict[str, Any] = {"manifest": path}
        if self.reads_features_:
            source = {"table": path, "feature_columns": list(inputs)}

        # Other data or settings make another study, so that no fit is refused as a changed one.
        corpus = f"data-{path.parent.name[:8]}"
        settings = self._settings() | keys
        identity = digest([corpus, json.dumps(settings, sort_keys=True, default=str)])
        settings["name"] = f"{settings['name']}-{identity[:8]}"
        study = Study(**settings | {"corpora": {corpus: source | {"columns": roles}}})
        self.result_ = run_study(study, home=self.home, workers=self.workers)
        version = self.result_.registered[0]
        self.model_ = load_model(f"{version.name}/{version.version}", home=self.home)

    def _settings(self) -> dict[str, Any]:
        """The keys of the study, apart from its corpora."""
        study = self.study
        if isinstance(study, str | Path):
            study, problems = read_study(Path(study))
            raise_problems(str(self.study), problems)
        if isinstance(study, Study):
            stated = study.model_fields_set - {"corpora", "target"}
            study = {key: getattr(study, key) for key in stated}
        if not isinstance(study, Mapping | None):
            raise InputError(
                f"study is a Study, its file or a dictionary of keys, not {type(study).__name__}"
            )
        given = {key: getattr(self, key) for key in STUDY_KEYS if getattr(self, key) is not None}
        return {"name": "estimator", "task": "estimator", "refit": True, **(study or {}), **given}

    def _is_matrix(self, examples: Any) -> bool:
        """Whether the examples are features, and not audio or a manifest's rows."""
        if isinstance(examples, str | os.PathLike | Mapping) or not np.iterable(examples):
            raise InputError(
                "X is a matrix of features, a DataFrame or a list of audio files, "
                f"not {type(examples).__name__}"
            )
        if isinstance(examples, pd.DataFrame):
            return all(map(pd.api.types.is_numeric_dtype, examples.dtypes))
        first = next(iter(examples), None)
        return self.rate is None and not isinstance(first, str | os.PathLike | Mapping | tuple)

    def _inputs(self, examples: Any, *, reset: bool) -> Columns:
        if self.reads_features_:
            return self._feature_columns(examples, reset=reset)
        if not isinstance(examples, pd.DataFrame):
            return {"audio": examples, "rate": self.rate}
        if len(examples.columns) == 1 and header_key(str(examples.columns[0])) != "text":
            return {"audio": examples.iloc[:, 0], "rate": self.rate}
        return {"rate": self.rate} | {str(name): column for name, column in examples.items()}

    def _feature_columns(self, examples: Any, *, reset: bool) -> Columns:
        try:
            matrix = validate_data(self, examples, reset=reset, ensure_all_finite="allow-nan")
        except (TypeError, ValueError) as error:
            raise InputError(f"X should be a matrix of features: {error}") from None
        names = list(getattr(self, "feature_names_in_", ()))
        keys = set(map(header_key, names))
        # A feature must not be taken for a speaker or a pattern, nor two of them for one.
        is_plain = all(name.replace(".", "_").isidentifier() for name in names)
        if len(keys) < matrix.shape[1] or keys & {*SHARED_HEADERS, "features"} or not is_plain:
            names = [f"feature_{number}" for number in range(matrix.shape[1])]
        return dict(zip(names, matrix.T, strict=True))

    def _predictions(self, examples: Any) -> Floats:
        """A row for every example, even for a clip in which no speech is found."""
        check_is_fitted(self, "model_")
        classifier = self.model_.classifier
        path = as_path(self._inputs(examples, reset=False))
        corpus = read_utterances(path, classifier, whole=True)
        return infer_corpora(classifier, [corpus]).predictions

    def _places_of(self, names: list[str]) -> list[int]:
        """Where each of these outputs stands among the model's."""
        return [self.model_.classes.index(name) for name in names]


class StudyClassifier(ClassifierMixin, _StudyEstimator):
    """A classifier whose `fit` runs a study, and which predicts with the study's winner.

    Each fit is logged and registered like any other study. The winner is refitted on all the
    examples, unless the study says `refit: false`.

    Args:
        study: A `Study`, its file, or a dictionary of its keys. Its corpora are not used.
        model: Like `features`, `trials`, `time`, `metric`, `space` and `seed`, this is a key of
            the study, and takes the place of what `study` says.
        rate: The sample rate in hertz, if the examples are arrays of samples.
        home: Where results are kept. By default that is `EARTUNE_HOME`, or ./mlruns.
        workers: How many trials run at once. By default there is one for each core.

    Attributes:
        classes_: The classes, in the order of the columns of `predict_proba`.
        result_: What `run_study` returned.
        model_: The registered winner, as `load_model` returns it.

    >>> StudyClassifier(model="ridge", trials=5).set_params(trials=10)
    StudyClassifier(model='ridge', trials=10)
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search for the best model of these examples.

        Args:
            X: A matrix or DataFrame of features; a list of audio files or of arrays of samples;
                or a DataFrame with a manifest's columns.
            y: Each example's class, or a matrix of zeros and ones with a column for each label.
            groups: Each example's speaker. The search never scores a speaker that it trained on.

        Returns:
            This estimator.
        """
        self.is_multilabel_ = np.ndim(y) == 2 and np.shape(y)[1] > 1
        if self.is_multilabel_:
            targets = _target_columns(y)
            self.classes_ = np.arange(len(targets))
            self.output_names_ = list(targets)
            self._search(X, targets, groups, kind="multilabel", classes=None)
            return self
        if y is None or type_of_target(y) not in ("binary", "multiclass"):
            raise InputError("y should hold each example's class; StudyRegressor predicts numbers")
        self.classes_, numbers = np.unique(column_or_1d(y), return_inverse=True)
        self.output_names_ = names = _class_names(self.classes_)
        labels = {"label": np.array(names)[numbers]}
        self._search(X, labels, groups, kind="classification", classes=names)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The calibrated probability of each of `classes_`, with a row for each example of `X`."""
        return self._predictions(X)[:, self._places_of(self.output_names_)].astype(float)

    def predict(self, X: Any) -> np.ndarray:
        """The class, or the row of labels, of each example of `X`, by the model's thresholds."""
        predictions = self._predictions(X)
        decisions = self.model_.classifier.task.decide(predictions)
        places = self._places_of(self.output_names_)
        if self.is_multilabel_:
            return decisions[:, places].astype(int)
        return self.classes_[np.argsort(places)[decisions]]


class StudyRegressor(RegressorMixin, _StudyEstimator):
    """A regressor whose `fit` runs a study. Its arguments are those of `StudyClassifier`.

    >>> StudyRegressor(model="ridge", metric="mae").get_params()["metric"]
    'mae'
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search for the best model of these examples.

        Args:
            X: The examples, in any form that `StudyClassifier.fit` takes.
            y: Each example's value, or a matrix with a column for each target.
            groups: Each example's speaker. The search never scores a speaker that it trained on.

        Returns:
            This estimator.
        """
        targets = _target_columns(y)
        self.has_one_dimension_ = np.ndim(y) == 1
        self.output_names_ = list(targets)
        self._search(X, targets, groups, kind="regression")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predicted values for the examples of `X`, in the shape that `y` had."""
        predictions = self._predictions(X).astype(float)
        if len(self.output_names_) > 1:
            return predictions[:, self._places_of(self.output_names_)]
        return predictions[:, 0] if self.has_one_dimension_ else predictions


def _target_columns(y: Any) -> Columns:
    try:
        matrix = np.asarray(y, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"y should hold numbers: {error}") from None
    if matrix.ndim not in (1, 2):
        raise InputError(f"y needs a row for each example, but its shape is {matrix.shape}")
    columns = matrix.reshape(len(matrix), -1).T
    if len(columns) == 1:
        return {"label": columns[0]}
    return {f"target_{number}": column for number, column in enumerate(columns)}


def _class_names(classes: np.ndarray) -> list[str]:
    """The classes as text, or else numbered if a table's reader would merge or drop some."""
    names = [tidy(cell_text(value)) for value in classes.tolist()]
    if len(set(map(canonical, names)) - {""}) == len(names):
        return names
    return [f"class {number}" for number in range(len(names))]
