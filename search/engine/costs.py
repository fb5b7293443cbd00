"""What a study's feature sets, trials and ensembles cost once they are deployed."""

import json
import platform
from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import Executor, Future
from dataclasses import asdict, dataclass

import numpy as np

from eartune.data_io.corpus import Indices
from eartune.data_io.errors import InputError
from eartune.features.extraction import Features, given_features
from eartune.features.extractor import Extractor
from eartune.models.cost import Cost
from eartune.models.profiling import TypicalExample, extraction_cost
from eartune.models.recipe import Sets
from eartune.search.engine.trial_store import Trial
from eartune.search.messages.progress import say
from eartune.search.study.plan import Plan, digest

# Extraction is timed on up to this many clips, or on as many as last this many seconds.
MOST_TIMED_CLIPS = 3
TIMED_SECONDS = 5


class FeatureCosts:
    """What each pass of an extractor costs. A worker measures it once, and the home keeps it."""

    def __init__(self, plan: Plan, executor: Executor) -> None:
        self._plan = plan
        self._executor = executor
        self._timed = plan.corpora[0].take(_typical_rows(plan))
        self._known: dict[Sets, Cost] = {}
        self._pending: dict[Sets, Future[Cost]] = {}

    def start(self) -> None:
        """Hand to the workers what has not been measured."""
        clips = self._timed.examples["clips"].tolist()
        for sets in self._passes():
            if sets in self._known or sets in self._pending:
                continue
            if stored := self._plan.home.read(self._file(sets)):
                self._known[sets] = Cost(**stored)
            else:
                frontend = self._plan.frontend.only(sets)
                self._pending[sets] = self._executor.submit(extraction_cost, frontend, clips)

    def wait(self) -> None:
        """Take in the measurements, which `of` needs."""
        while self._pending:
            sets, future = self._pending.popitem()
            self._known[sets] = future.result()
            self._plan.home.write(self._file(sets), asdict(self._known[sets]))

    def of(self, sets: Collection[str]) -> Cost:
        """The cost of these feature sets together. Those of one pass are paid for once."""
        needed = (cost for names, cost in self._known.items() if not set(names).isdisjoint(sets))
        return sum(needed, Cost())

    def _passes(self) -> list[Sets]:
        frontend = self._plan.frontend
        given = given_features(self._timed, frontend)
        passes: dict[Extractor, list[str]] = defaultdict(list)
        for name in frontend.audio_sets:
            if name not in given:
                passes[frontend.extractor(name)].append(name)
        for extractor in passes:
            extractor.prepare()
        return [tuple(names) for names in passes.values()]

    def _file(self, sets: Sets) -> str:
        frontend = self._plan.frontend.only(sets)
        identity = [
            json.dumps(frontend.sets, sort_keys=True, default=str),
            frontend.version(sets[0]),
            platform.node(),
            *self._timed.examples["key"],
        ]
        return f"costs/{digest(identity)}.json"


@dataclass(frozen=True)
class CostMeter:
    """All that a search needs to put a cost on its trials."""

    features: FeatureCosts
    example: TypicalExample

    def total(self, trials: Sequence[Trial], models: Sequence[Cost] | None = None) -> Cost | None:
        """What an ensemble of these trials costs, or None if one of them was never measured.

        `models` are the costs of their refitted models, where those replace the searched ones.
        """
        if models is None:
            if len(trials) == 1:
                return trials[0].cost
            models = [trial.model_cost for trial in trials if trial.model_cost]
        if len(models) < len(trials):
            return None
        sets = {name for trial in trials for name in trial.params["features"].split("+")}
        return sum(models, self.features.of(sets))


def typical_example(plan: Plan, features: Features) -> TypicalExample:
    """The example on which models are timed, given the features of the plan's first corpus."""
    row = _typical_rows(plan)[:1]
    return TypicalExample(features.take(row), float(_seconds(plan)[row[0]]))


def affordable_sets(plan: Plan, costs: FeatureCosts) -> list[str]:
    """The feature sets that leave room for a model within the limits. Having none is an error."""
    costs.start()
    costs.wait()
    limits = plan.study.limits
    choices = dict.fromkeys(sets for offered in plan.space.features.values() for sets in offered)
    affordable = [sets for sets in choices if limits.allow(costs.of(sets))]
    too_costly = "; ".join(
        f"{'+'.join(sets)} ({costs.of(sets)})" for sets in choices if sets not in affordable
    )
    if not affordable:
        raise InputError(
            f"no model can be within the limits ({limits}), since the features alone break them: "
            f"{too_costly}. Raise the limits, or choose cheaper `features` or a smaller encoder."
        )
    if too_costly:
        say(f"Note: these features alone break the limits, and are left out: {too_costly}")
    return list(dict.fromkeys(name for sets in affordable for name in sets))


def _typical_rows(plan: Plan) -> Indices:
    """The first corpus's train and dev examples whose lengths are nearest to their mean."""
    rows = plan.splits[0].train_and_dev
    seconds = _seconds(plan)[rows]
    wanted = min(int(np.ceil(TIMED_SECONDS / seconds.mean())), MOST_TIMED_CLIPS)
    return rows[np.argsort(abs(seconds - seconds.mean()), kind="stable")[:wanted]]


def _seconds(plan: Plan) -> np.ndarray:
    """An example without audio counts as a second."""
    return plan.corpora[0].examples["seconds"].fillna(1).to_numpy(float)
