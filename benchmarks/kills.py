"""Kill a search, or one of its workers, at random moments, and check that nothing is lost.

    python benchmarks/kills.py [--kills 20] [--seed 0]

Each launch is killed a random time after it reaches a stage: start-up, extraction, a trial or
registration. The study grows by three trials a launch, so that every stage comes round again.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from rig import MODEL, audit, project, write_study

import eartune

# The longest wait, in seconds, between the sign of a stage and the kill.
STAGES = {"extraction": 0.3, "start-up": 6.0, "trial": 0.2, "registration": 0.3}


def kill_once(study: Path, trials: int, stage: str, victim: str, chance: random.Random) -> bool:
    """Returns whether the kill came before the search ended."""
    log, cache = study.with_suffix(".log"), study.parent / "cache"
    if stage == "extraction":
        eartune.clear_cache()
    command = [
        sys.executable,
        "-m",
        "eartune",
        "search",
        study,
        "--workers=2",
        f"--trials={trials}",
    ]
    before = finished(study)
    with log.open("w") as file:
        search = psutil.Popen(
            command, stdout=file, stderr=subprocess.STDOUT, start_new_session=True
        )
    reached = {
        "start-up": lambda: True,
        "extraction": lambda: any(cache.glob("features/*/*.index")),
        "trial": lambda: "Trial " in log.read_text(),
        "registration": lambda: len(before) + log.read_text().count(": dev") >= trials,
    }
    audit.wait_until(lambda: reached[stage]() or search.poll() is not None)
    time.sleep(chance.uniform(0, STAGES[stage]))
    landed = False
    with suppress(psutil.NoSuchProcess, ProcessLookupError, IndexError):
        if victim == "worker":
            chance.choice([child for child in search.children() if is_worker(child)]).kill()
            landed = True
        elif search.poll() is None:
            (os.killpg if victim == "all" else os.kill)(search.pid, 9)
            landed = True
    status = search.wait()
    assert status == 0 or (status == -9 and victim != "worker"), log.read_text()
    assert not audit.survivors(search.pid), "an orphan process"
    after = finished(study)
    assert before.items() <= after.items(), "a finished trial was lost or changed"
    assert len(after) >= len(before) + log.read_text().count(": dev"), "a reported trial was lost"
    print(
        f"{stage:<13}{victim:<12}{'killed' if landed else 'missed':<8}{len(after)} trials",
        flush=True,
    )
    return landed


def is_worker(process: psutil.Process) -> bool:
    return "popen_loky" in " ".join(process.cmdline())


def finished(study: Path) -> dict[int, object]:
    with suppress(eartune.InputError):  # killed before the study was stored
        return {trial.number: trial for trial in eartune.list_trials(study)}
    return {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, kills, trials = random.Random(options.seed), 0, 0
    with project() as folder:
        study = write_study(folder, "kills", features="egemaps")
        while kills < options.kills:
            stage, trials = list(STAGES)[trials // 3 % len(STAGES)], trials + 3
            victim = chance.choice(["coordinator", "all", "worker"])
            kills += kill_once(study, trials, stage, victim, chance)
        result = eartune.run_study(study, trials=trials)
        assert {trial.state for trial in result.trials} == {"complete"}
        audit.assert_whole(folder / "mlruns", "kills", trials, MODEL)
        print(f"{kills} kills: {trials} of {trials} trials, and a champion that loads.")


if __name__ == "__main__":
    main()
