"""Looking a study's corpora over, without training."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from eartune.data_io.checks.description import Description, describe
from eartune.data_io.checks.findings import Finding
from eartune.features.extraction import given_features
from eartune.search.storage.home import Home
from eartune.search.study.plan import StudyLike, make_plan


@dataclass(frozen=True)
class Checked:
    """What `check` returns."""

    corpora: dict[str, Description]
    """Each corpus in numbers, by its name."""
    findings: list[Finding]
    """What could spoil the results, each with its `kind` and a `message`."""

    def to_dict(self) -> dict[str, Any]:
        """What `eartune check --json` prints."""
        corpora = {name: asdict(description) for name, description in self.corpora.items()}
        return {"corpora": corpora, "findings": [finding._asdict() for finding in self.findings]}


def check(study: StudyLike, *, home: str | Path | None = None) -> Checked:
    """Read and split a study's corpora, and look for what would spoil the results.

    Whatever would stop `run_study` before its first trial raises an `InputError` here as well.

    Args:
        study: A study, or the path of its file.
        home: The folder of runs and models, which remembers the splits that are drawn.

    Returns:
        A description of each corpus, and the findings.

    >>> list(check("svm.yaml").corpora)
    ['voices']
    """
    plan = make_plan(study, Home.at(home))
    corpora = {}
    # Drawing the folds, and reading the features that the files give, shows their problems.
    for corpus, split, _ in zip(plan.corpora, plan.splits, plan.folds, strict=True):
        given_features(corpus, plan.frontend)
        corpora[corpus.name] = describe(corpus, split)
    return Checked(corpora, [finding for found in plan.findings.values() for finding in found])
