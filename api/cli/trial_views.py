"""Trials and searches as text and tables for the terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from eartune.cli.console import cell, table

if TYPE_CHECKING:
    from eartune.search.engine.trial_store import Trial
    from eartune.search.report.result import Result


def trials(shown: Sequence["Trial"], among: Sequence["Trial"], *, costs: bool = True) -> Any:
    """Each with the parameters that vary within the study, and perhaps with its `costs`."""
    cost_columns = ["latency", "megabytes"] if costs and any(trial.cost for trial in shown) else []
    seen: dict[tuple[str, str], set[Any]] = {}
    for trial in among:
        for name, value in trial.params.items():
            seen.setdefault(_scope(trial, name), set()).add(value)

    def row(trial: "Trial") -> list[Any]:
        varied = [
            f"{name}={cell(value)}"
            for name, value in trial.params.items()
            if len(seen[_scope(trial, name)]) > 1
        ]
        cost = [trial.to_dict()[column] for column in cost_columns]
        seconds = f"{trial.seconds:.1f}"
        return [trial.number, trial.state, trial.dev, seconds, *cost, " ".join(varied)]

    headers = ["trial", "state", "dev", "seconds", *cost_columns, "parameters"]
    return table(headers, map(row, shown))


def _scope(trial: "Trial", name: str) -> tuple[str, str]:
    """A parameter counts as varying only if it does so within the trial's family."""
    return ("" if name in ("model", "features") else trial.params["model"]), name


def search_result(result: "Result") -> Iterator[Any]:
    """The best trials, what the search has shown, and what it registered."""
    yield result.heading
    yield trials(result.leaders, result.trials, costs=bool(result.limits.given))
    yield from result.summary.sentences()
    yield from map(str, result.registered)
