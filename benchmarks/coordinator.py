"""What a trial costs the coordinator, when the trials themselves take no time.

    python benchmarks/coordinator.py [--trials 2000]

Six parameters are searched, and every trial is logged to Optuna and MLflow, both on SQLite. Each
step is timed by the CPU time of the thread that takes it. A worker waits for the steps of the
search loop, but not for those of the writer's thread.
"""

import argparse
import time
from collections import Counter
from typing import Any

from rig import project, write_study

import eartune
from eartune.search.engine.recording import Recorder
from eartune.search.engine.sampling import Sampler
from eartune.search.engine.search import Search

cpu_seconds = Counter[str]()


def time_method(owner: type, name: str) -> None:
    """From now on, add the CPU time of each call to `cpu_seconds`."""
    method = getattr(owner, name)

    def timed(*arguments: Any) -> Any:
        started = time.thread_time()
        result = method(*arguments)
        cpu_seconds[name] += time.thread_time() - started
        return result

    setattr(owner, name, timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    count = parser.parse_args().trials
    time_method(Sampler, "ask")
    time_method(Search, "start_trial")
    time_method(Search, "finish_trial")
    time_method(Recorder, "record")
    with project() as folder:
        study = write_study(folder, "trivial", model="scripted:Scripted", trials=count)
        trials = eartune.run_study(study, workers=2).trials
    assert len(trials) == count

    handing_over = cpu_seconds["start_trial"] - cpu_seconds["ask"] + cpu_seconds["finish_trial"]
    steps = {
        "search loop: choosing the trial": cpu_seconds["ask"],
        "search loop: handing it to a worker and to the writer": handing_over,
        "writer: MLflow, Optuna and checkpoints": cpu_seconds["record"],
    }
    for step, seconds in steps.items():
        print(f"{1000 * seconds / count:5.1f} CPU ms a trial, {step}")
    ends = sorted(trial.elapsed for trial in trials)
    print(f"{(count - 1) / (ends[-1] - ends[0]):.1f} trials a second by the clock")


if __name__ == "__main__":
    main()
