"""The whole job on a small synthetic corpus, offline."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml

from eartune.data_io.errors import InputError
from eartune.data_io.synthetic import addressee, dialogues
from eartune.models.evaluation.results import Evaluation
from eartune.search.commands.evaluate import evaluate
from eartune.search.commands.search import run_study
from eartune.search.messages.progress import say
from eartune.search.report.result import Result
from eartune.search.storage.home import Home

DemoKind = Literal["addressee", "overlaps"]


class Demo(NamedTuple):
    study: Path
    result: Result
    evaluation: Evaluation


def demo(
    kind: DemoKind = "addressee",
    *,
    folder: str | Path = "eartune-demo",
    home: str | Path | None = None,
) -> Demo:
    """Synthesise a corpus in `folder`, search, register the best model and evaluate it.

    Args:
        kind: `addressee` for utterances, or `overlaps` for overlaps in calls.
        folder: Where the corpus and its study are written. A second call uses them again.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.

    Returns:
        The path of the `study`, the search's `result`, and the `evaluation` on the test part.

    >>> demo().evaluation.metric  # doctest: +SKIP
    'uar'
    >>> demo("music")
    Traceback (most recent call last):
    eartune.data_io.errors.InputError: there is no demo music: choose addressee or overlaps
    """
    if kind not in ("addressee", "overlaps"):
        raise InputError(f"there is no demo {kind}: choose addressee or overlaps")
    study = Path(folder, kind, "study.yaml")
    if not study.exists():
        say(f"Synthesising a corpus in {study.parent}")
        settings = _addressee(study.parent) if kind == "addressee" else _overlaps(study.parent)
        text = yaml.safe_dump({"name": f"demo-{kind}", **settings}, sort_keys=False)
        study.write_text(
            f"# The corpus is synthetic: its scores say nothing of real speech.\n{text}"
        )
    result = run_study(study, home=home)
    (registered,) = result.registered
    reference = f"{registered.name}/{registered.version}"
    return Demo(study, result, evaluate(reference, home=Home.at(home).path))


def _addressee(folder: Path) -> dict[str, Any]:
    corpus = {"manifest": addressee.write_corpus(folder, speakers=15).name}
    settings = {"model": ["svm", "dnn", "lstm"], "trials": 12, "folds": 1, "space": {"epochs": 15}}
    return {"task": "addressee", "corpora": {"synthetic": corpus}, **settings}


def _overlaps(folder: Path) -> dict[str, Any]:
    dialogues.write_corpus(folder, dialogues=25)
    corpus = {name: f"{name}.csv" for name in ("overlaps", "words", "recordings")}
    settings = {"model": ["svm", "dnn"], "metric": "macro_f1", "trials": 12, "folds": 1}
    return {"task": "competitiveness", "corpora": {"synthetic": corpus}, **settings}
