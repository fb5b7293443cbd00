"""Trials and searches as text and tables for the terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from eartune.cli.console import cell, table

if TYPE_CHECKING:
    from eartune.search.commands.search import Result
    from eartune.search.engine.trial_store import Trial

BEST_SHOWN = 5


def trials(shown: Sequence["Trial"], among: Sequence["Trial"]) -> Any:
    """Each with the parameters that vary within the study."""
    seen: dict[str, set[Any]] = {}
    for trial in among:
        for name, value in trial.params.items():
            seen.setdefault(name, set()).add(value)

    def row(trial: "Trial") -> list[Any]:
        varied = [
            f"{name}={cell(value)}" for name, value in trial.params.items() if len(seen[name]) > 1
        ]
        return [trial.number, trial.state, trial.dev, f"{trial.seconds:.1f}", " ".join(varied)]

    return table(["trial", "state", "dev", "seconds", "parameters"], map(row, shown))


def search_result(result: "Result") -> Iterator[Any]:
    from eartune.search.engine.trial_store import ranked

    counts = ", ".join(f"{n} {state}" for state, n in result.to_dict()["trials"].items())
    yield f"Study {result.study}: {counts} ({result.seconds:.0f} s). Best by {result.metric}:"
    yield trials(ranked(result.trials)[:BEST_SHOWN], result.trials)
    for version in result.registered:
        standing = version.note or "It is the champion."
        yield f"Registered {version.name} version {version.version}. {standing}"
