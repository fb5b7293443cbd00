"""Eartune: experiment-tracked hyperparameter search for speech classification.

Each name is imported when first used, so that `import eartune` and `--help` are instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eartune.data_io.errors import EartuneError as EartuneError
    from eartune.data_io.errors import InputError as InputError
    from eartune.data_io.formats import import_corpus as import_corpus
    from eartune.features.cache import cached_sets as cached_sets
    from eartune.features.cache import clear_cache as clear_cache
    from eartune.models.evaluation.results import Evaluation as Evaluation
    from eartune.models.explanation.results import Explanation as Explanation
    from eartune.search.commands.adapt import adapt as adapt
    from eartune.search.commands.align import align as align
    from eartune.search.commands.check import check as check
    from eartune.search.commands.demo import demo as demo
    from eartune.search.commands.estimators import StudyClassifier as StudyClassifier
    from eartune.search.commands.estimators import StudyRegressor as StudyRegressor
    from eartune.search.commands.evaluate import compare as compare
    from eartune.search.commands.evaluate import evaluate as evaluate
    from eartune.search.commands.experiment import ExperimentResult as ExperimentResult
    from eartune.search.commands.experiment import run_experiment as run_experiment
    from eartune.search.commands.explain import explain as explain
    from eartune.search.commands.export import Export as Export
    from eartune.search.commands.export import export as export
    from eartune.search.commands.extract import extract as extract
    from eartune.search.commands.init import init as init
    from eartune.search.commands.models import list_models as list_models
    from eartune.search.commands.models import promote as promote
    from eartune.search.commands.models import pull as pull
    from eartune.search.commands.predict import predict_part as predict_part
    from eartune.search.commands.report import report as report
    from eartune.search.commands.rerun import rerun as rerun
    from eartune.search.commands.search import run_study as run_study
    from eartune.search.commands.trials import list_trials as list_trials
    from eartune.search.deployment.model import Model as Model
    from eartune.search.deployment.model import load_model as load_model
    from eartune.search.deployment.server import serve as serve
    from eartune.search.report.result import Result as Result
    from eartune.search.study.settings import Study as Study
    from eartune.search.tracking.ui import ui as ui

_MODULES = {
    "data_io.errors": ["EartuneError", "InputError"],
    "data_io.formats": ["import_corpus"],
    "features.cache": ["cached_sets", "clear_cache"],
    "models.evaluation.results": ["Evaluation"],
    "search.commands.align": ["align"],
    "search.commands.check": ["check"],
    "search.commands.demo": ["demo"],
    "search.deployment.server": ["serve"],
    "search.commands.evaluate": ["compare", "evaluate"],
    "search.commands.experiment": ["ExperimentResult", "run_experiment"],
    "search.commands.extract": ["extract"],
    "search.commands.trials": ["list_trials"],
    "search.deployment.model": ["Model", "load_model"],
    "search.commands.models": ["list_models", "promote", "pull"],
    "search.commands.predict": ["predict_part"],
    "search.commands.report": ["report"],
    "search.commands.rerun": ["rerun"],
    "search.commands.search": ["run_study"],
    "search.commands.init": ["init"],
    "search.commands.export": ["Export", "export"],
    "search.commands.explain": ["explain"],
    "models.explanation.results": ["Explanation"],
    "search.report.result": ["Result"],
    "search.commands.estimators": ["StudyClassifier", "StudyRegressor"],
    "search.commands.adapt": ["adapt"],
    "search.study.settings": ["Study"],
    "search.tracking.ui": ["ui"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eartune' has no attribute {name!r}")
    return getattr(importlib.import_module(f"eartune.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
