"""From a study to its corpora, splits and space, with every problem found before work starts."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from eartune.data_io.checks.findings import Finding, check_corpora
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, raise_problems
from eartune.data_io.splits.parts import Split
from eartune.features.augmentation.copies import Augmentation
from eartune.features.augmentation.noise import NoiseFolder
from eartune.features.sets import Frontend
from eartune.models.recipe import NO_AUGMENTATION
from eartune.models.search_data import SearchData, TrainingSet
from eartune.models.tasks.task import Task
from eartune.search.storage.home import Home
from eartune.search.study.augmentation import Augment
from eartune.search.study.corpora import Folds, folds_of, most_search_folds, read_and_split
from eartune.search.study.frontend import default_features, frontend_of, read_selection
from eartune.search.study.layers import with_default_layers
from eartune.search.study.settings import Problems, Study, read_study
from eartune.search.study.space import Space
from eartune.search.study.space_reading import space_of

StudyLike = Study | str | Path
DEFAULT_FOLDS = 5
SMALL_CORPUS = 3000
DEV_COPY_SEED = 1000
"""No copy that is trained on has this seed."""


@dataclass(frozen=True)
class Plan:
    """A study with its corpora read and split, and its defaults filled in."""

    study: Study
    home: Home
    task: Task
    corpora: Sequence[Corpus]
    splits: Sequence[Split]
    space: Space
    frontend: Frontend
    select: frozenset[str] | None

    @property
    def classes(self) -> list[str]:
        return list(self.task.names)

    @cached_property
    def fold_count(self) -> int:
        """How many folds score each trial.

        Small corpora get folds unless the user names a dev part, since the top trial on a couple
        of dev speakers is mostly luck (benchmarks/selection.py).
        """
        if self.study.folds:
            return self.study.folds
        examples = sum(len(split.train_and_dev) for split in self.splits)
        if examples > SMALL_CORPUS or any(split.dev_given for split in self.splits):
            return 1
        return most_search_folds(self.splits, DEFAULT_FOLDS)

    @cached_property
    def findings(self) -> dict[str, list[Finding]]:
        """What would spoil each corpus's results, by its name."""
        return check_corpora(self.corpora, self.splits, self.fold_count)

    @cached_property
    def folds(self) -> list[Folds]:
        """For each corpus, the rows that each fold trains on and is scored on."""
        return folds_of(self.corpora, self.splits, self.fold_count)

    @cached_property
    def augmentations(self) -> dict[str, list[Augmentation]]:
        """For each choice of kinds, the copies of each clip that are trained on."""
        seeds = range(self._augment.copies)
        return {
            kinds: [Augmentation(tuple(kinds.split("+")), seed, self._noises) for seed in seeds]
            for kinds in self.space.augmentations
        }

    @cached_property
    def dev_augmentation(self) -> Augmentation | None:
        """The copy of each dev clip on which trials are scored too, if the study asks for that."""
        if not self._augment.score or self._augment.kinds == NO_AUGMENTATION:
            return None
        return Augmentation(tuple(self._augment.kinds.split("+")), DEV_COPY_SEED, self._noises)

    @property
    def copy_settings(self) -> dict[str, Any] | None:
        """All that decides the copies, apart from the kinds that trials choose among."""
        if not (self.augmentations or self.dev_augmentation):
            return None
        return {
            "copies": self._augment.copies,
            "noises": self._noises and self._noises.digest,
            "score": self.dev_augmentation and self._augment.kinds,
        }

    @property
    def _augment(self) -> Augment:
        return self.study.augment or Augment.model_validate({})

    @cached_property
    def _noises(self) -> NoiseFolder | None:
        return NoiseFolder.read(self._augment.noises) if self._augment.noises else None

    def search_data(self, corpora: Sequence[TrainingSet]) -> SearchData:
        study = self.study
        return SearchData(
            corpora,
            self.task,
            self.frontend,
            study.metric,
            study.target,
            self.select,
            study.threshold,
        )

    def fingerprint(self, index: int, part: int) -> str:
        """A digest of a corpus's labelled training (0) or dev (1) examples, fold by fold."""
        examples = self.corpora[index].examples
        lines = examples["key"] + "\t" + examples["label"]
        return digest("\n".join(sorted(lines.iloc[fold[part]])) for fold in self.folds[index])


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def make_plan(
    study: StudyLike,
    home: Home,
    format_1_classes: Callable[[Study], list[str] | None] = lambda study: None,
) -> Plan:
    """Read the study and its corpora. All their problems are raised as one `InputError`.

    `format_1_classes` looks up whether the study was begun in format 1, and with which classes.
    """
    problems: Problems = []
    if isinstance(study, Study):
        source = "the study"
        study = study.relative_to(Path.cwd()).kept_in(home.path / "data")
    elif isinstance(study, str | Path):
        source = str(study)
        study, problems = read_study(Path(study))
    else:
        raise InputError(f"a study is a Study or the path of its file, not {type(study).__name__}")
    errors: list[str] = []
    corpora: list[Corpus] = []
    try:
        task, corpora, splits = read_and_split(study, home, format_1_classes(study))
    except InputError as error:
        errors.append(str(error))
    space = space_of(study, default_features(corpora), problems)
    space = with_default_layers(space, study)
    frontend = frontend_of(study, space, corpora, problems)
    try:
        raise_problems(source, problems)
    except InputError as error:
        errors.insert(0, str(error))
    if errors:
        raise InputError("\n".join(errors))
    select = read_selection(study.select, frontend) if study.select else None
    return Plan(study, home, task, corpora, splits, space, frontend, select)
