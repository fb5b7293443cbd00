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
    from eartune.search.aligning import align as align
    from eartune.search.checking import check as check
    from eartune.search.demo import demo as demo
    from eartune.search.deployment.server import serve as serve
    from eartune.search.evaluating import compare as compare
    from eartune.search.evaluating import evaluate as evaluate
    from eartune.search.experiments.running import ExperimentResult as ExperimentResult
    from eartune.search.experiments.running import run_experiment as run_experiment
    from eartune.search.extracting import extract as extract
    from eartune.search.history import list_trials as list_trials
    from eartune.search.model import Model as Model
    from eartune.search.model import list_models as list_models
    from eartune.search.model import load_model as load_model
    from eartune.search.model import promote as promote
    from eartune.search.model import pull as pull
    from eartune.search.report.study import report as report
    from eartune.search.rerunning import rerun as rerun
    from eartune.search.running import Result as Result
    from eartune.search.running import run_study as run_study
    from eartune.search.starting import init as init
    from eartune.search.study import Study as Study
    from eartune.search.ui import ui as ui

_MODULES = {
    "data_io.errors": ["EartuneError", "InputError"],
    "data_io.formats": ["import_corpus"],
    "features.cache": ["cached_sets", "clear_cache"],
    "models.evaluation.results": ["Evaluation"],
    "search.aligning": ["align"],
    "search.checking": ["check"],
    "search.demo": ["demo"],
    "search.deployment.server": ["serve"],
    "search.evaluating": ["compare", "evaluate"],
    "search.experiments.running": ["ExperimentResult", "run_experiment"],
    "search.extracting": ["extract"],
    "search.history": ["list_trials"],
    "search.model": ["Model", "list_models", "load_model", "promote", "pull"],
    "search.report.study": ["report"],
    "search.rerunning": ["rerun"],
    "search.running": ["Result", "run_study"],
    "search.starting": ["init"],
    "search.study": ["Study"],
    "search.ui": ["ui"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eartune' has no attribute {name!r}")
    return getattr(importlib.import_module(f"eartune.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
