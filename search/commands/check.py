"""Looking a study's corpora over, without training."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from eartune.data_io.checks.description import Description, describe
from eartune.data_io.checks.findings import Finding, check_corpus
from eartune.features.extraction import given_features
from eartune.search.storage.home import Home
from eartune.search.study.plan import StudyLike, make_plan


@dataclass(frozen=True)
class Checked:
    corpora: dict[str, Description]
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        corpora = {name: asdict(description) for name, description in self.corpora.items()}
        return {"corpora": corpora, "findings": [finding._asdict() for finding in self.findings]}


def check(study: StudyLike, *, home: str | Path | None = None) -> Checked:
    """Describe each corpus and find what would spoil its results; bad input is an error."""
    plan = make_plan(study, Home.at(home))
    corpora, findings = {}, []
    for corpus, split, _ in zip(plan.corpora, plan.splits, plan.folds, strict=True):
        given_features(corpus, plan.frontend)
        corpora[corpus.name] = describe(corpus, split)
        findings += check_corpus(corpus, split, thorough=True)
    return Checked(corpora, findings)
