"""How many trials a second one coordinator sustains, when the trials themselves take no time.

    python benchmarks/coordinator.py [--trials 2000]

Six parameters are searched, and every trial is logged to Optuna and MLflow, both on SQLite.
"""

import argparse
import time

from rig import project, write_study

import eartune
from eartune.search.engine.trial_store import Trial, TrialStore


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials, clocks, save = parser.parse_args().trials, [], TrialStore.save

    def timed(store: TrialStore, drawn: object, number: int, trial: Trial | None) -> None:
        save(store, drawn, number, trial)
        if trial:
            clocks.append((time.monotonic(), time.process_time()))

    TrialStore.save = timed  # type: ignore[assignment]
    with project() as folder:
        study = write_study(folder, "trivial", model="scripted:Scripted", trials=trials)
        assert len(eartune.run_study(study, workers=2).trials) == trials
    quarter = trials // 4
    spans = [(first, first + quarter - 1) for first in range(0, 4 * quarter, quarter)]
    for first, last in [*spans, (0, trials - 1)]:
        wall, cpu = (
            (last - first) / (b - a) for a, b in zip(clocks[first], clocks[last], strict=True)
        )
        print(
            f"trials {first} to {last}: {wall:.1f} a second, {cpu:.1f} a coordinator's CPU second"
        )


if __name__ == "__main__":
    main()
