"""Bringing MLflow, the checkpoints and Optuna up to date with a search's trials."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from eartune.models.outcome import Outcome
from eartune.models.pruning import Curve
from eartune.models.search_data import SearchData
from eartune.models.supervision import read_curve
from eartune.search.engine.checkpoints import Checkpoints
from eartune.search.engine.sampling import Proposal
from eartune.search.engine.trial_store import Trial, TrialStore
from eartune.search.tracking.runs import Measurement, Tracker


@dataclass
class Attempt:
    """A trial that has started. The loop sets `ending`, and the recorder the fields after it."""

    proposal: Proposal
    seed: int
    log: Path
    ending: tuple[Trial, Outcome] | None = None
    run_id: str = ""
    logged_points: int = 0
    is_recorded: bool = False


@dataclass(frozen=True)
class Recorder:
    """Its methods run on the writer's thread, which may be some trials behind the workers."""

    name: str
    data: SearchData
    store: TrialStore
    checkpoints: Checkpoints
    tracker: Tracker
    on_recorded: Callable[[Trial], None]

    def discard_unfinished_runs(self, cut_off: list[int]) -> None:
        """Put away the runs of trials that will run again.

        A run is made just before its trial is stored, so the next number may have one too.
        """
        if self.tracker.is_resumed:
            for number in [*cut_off, len(self.store.history)]:
                for run in self.tracker.children(f"tags.trial = '{number}'"):
                    self.tracker.discard(run)

    def record(self, attempt: Attempt) -> None:
        """Write whatever is new. A quick trial has ended by now, and is written in one go."""
        if attempt.is_recorded:
            return
        ending = attempt.ending
        number, recipe, drawn = attempt.proposal
        params = {}
        if not attempt.run_id:
            tags = {"trial": number, "model": recipe.model}
            attempt.run_id = self.tracker.start(f"{self.name} #{number}", tags)
            params = recipe.flat() | {"seed": attempt.seed}
        if ending is None:
            points = list(self._new_points(attempt, read_curve(attempt.log)))
            self.tracker.log(attempt.run_id, points, params)
            if params:
                self.store.save(drawn, number, None)
            return

        trial = replace(ending[0], run_id=attempt.run_id)
        self.checkpoints.save(number, recipe, ending[1])
        # MLflow leads with the first metric that a run logs.
        figures = trial.result.named(self.data.metric) if trial.result else {}
        figures["seconds"] = trial.seconds
        if trial.cost:
            figures |= asdict(trial.cost)
        metrics = [Measurement(name, value) for name, value in figures.items()]
        metrics += self._new_points(attempt, trial.curve)
        notes = {"state": trial.state, "reason": trial.reason, "warning": trial.warning}
        self.tracker.log(trial.run_id, metrics, params, {k: v for k, v in notes.items() if v})
        self.tracker.end(trial.run_id, "FAILED" if trial.state == "failed" else "FINISHED")
        # The trial is stored last: up to then, a crash just has it run again.
        self.store.save(drawn, number, trial)
        attempt.is_recorded = True
        attempt.log.unlink(missing_ok=True)
        self.on_recorded(trial)

    def _new_points(self, attempt: Attempt, curve: Curve) -> Iterator[Measurement]:
        """The curve's points that MLflow lacks, with the epoch as the step."""
        metric = self.data.task.metrics[self.data.metric]
        epoch = 0
        for index, point in enumerate(curve):
            continues_fold = index > 0 and point.fold == curve[index - 1].fold
            epoch = epoch + 1 if continues_fold else 1
            if index < attempt.logged_points:
                continue
            group = "epoch" if self.data.fold_count == 1 else f"fold_{point.fold + 1}"
            values = {
                # Negating a merit again gives back the score.
                f"dev_{self.data.metric}": metric.merit(point.score),
                "loss": point.loss,
                "rate": point.learning_rate,
            }
            for name, value in values.items():
                if value is not None:
                    yield Measurement(f"{group}/{name}", value, epoch)
        attempt.logged_points = max(attempt.logged_points, len(curve))
