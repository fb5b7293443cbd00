"""A study on Dask over TLS, with every server on loopback.

python benchmarks/cluster.py faults   # kill a worker, freeze one, stop MLflow and PostgreSQL
python benchmarks/cluster.py speed    # two Dask workers against two local ones
"""

import argparse
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from rig import MODEL, audit, project, servers, start_dask, write_study

import eartune

OUTAGE_SECONDS = 30


def faults() -> None:
    with project() as folder, ExitStack() as stack, ThreadPoolExecutor() as threads:
        postgres = stack.enter_context(servers.Postgres())
        mlflow = stack.enter_context(servers.mlflow_server(folder, f"sqlite:///{folder}/team.db"))
        os.environ["MLFLOW_TRACKING_URI"], storage = mlflow.url, postgres.database("optuna")
        client, join = start_dask(stack, folder, 2)
        (script := folder / "script").mkdir()
        settings = {"model": "scripted:Scripted", "space": {"script": str(script)}, "trials": 30}
        study = write_study(folder, "faults", storage=storage, **settings)
        for number in (5, 6, 15, 25):
            (script / f"{number}.hold").touch()
        search = threads.submit(eartune.run_study, study, scheduler=client)

        def running(number: int) -> int:
            audit.wait_until(lambda: search.done() or (script / f"{number}.started").exists(), 600)
            assert not search.done(), search.result()
            return int((script / f"{number}.started").read_text())

        victims = running(5), running(6)
        for number, worker, fate in zip(
            (5, 6), victims, (signal.SIGKILL, signal.SIGSTOP), strict=True
        ):
            print(f"{fate.name} to the worker of trial {number}", flush=True)
            os.kill(worker, fate)
            (script / f"{number}.hold").unlink()
            join()
        for number, name, server in ((15, "PostgreSQL", postgres), (25, "MLflow", mlflow)):
            running(number)
            print(f"{name} stops for {OUTAGE_SECONDS} s while trial {number} ends", flush=True)
            server.stop()
            (script / f"{number}.started").unlink()
            (script / f"{number}.hold").unlink()
            time.sleep(OUTAGE_SECONDS)
            server.start()
        result = search.result()
        assert {trial.state for trial in result.trials} == {"complete"}
        assert not any((script / f"{number}.started").exists() for number in (15, 25)), "run twice"
        audit.assert_whole(None, "faults", 30, MODEL, storage)
        (version,) = eartune.list_models(MODEL)
        assert version.champion
        print(f"{len(result.trials)} of 30 trials and one champion, in {result.seconds:.0f} s.")


def speed(rounds: int, trials: int) -> None:
    """Every trial does the same work, and the two take turns, so that noise falls on both.
    The clock starts when each worker has finished a trial: Dask's workers are warm by then."""
    from eartune.search.engine.trial_store import Trial, TrialStore

    told, save = list[float](), TrialStore.save

    def timed(store: TrialStore, drawn: object, number: int, trial: Trial | None) -> None:
        save(store, drawn, number, trial)
        if trial:
            told.append(time.monotonic())

    TrialStore.save = timed  # type: ignore[assignment]
    space = {"epochs": 20, "patience": 20, "width": 32, "window": 1.0, "mixup_k": 1}
    settings = {"model": "lstm", "features": "egemaps-lld", "space": space, "prune": False}
    with project(speakers=8, clips=20) as folder, ExitStack() as stack:
        client, _ = start_dask(stack, folder, 2)
        seconds, busy = dict.fromkeys(["local", "Dask"], 0.0), dict.fromkeys(["local", "Dask"], 0.0)
        for turn in range(rounds):
            for name, scheduler in [("local", None), ("Dask", client)][:: -1 if turn % 2 else 1]:
                told.clear()
                study = write_study(folder, f"{name}-{turn}", trials=trials + 4, **settings)
                result = eartune.run_study(study, workers=2, scheduler=scheduler)
                # Two in a row, as the workers end their trials in pairs.
                seconds[name] += (sum(told[-2:]) - sum(told[2:4])) / 2
                busy[name] += sum(trial.seconds for trial in result.trials[4:]) / 2
    for name, spent in seconds.items():
        rate, share = 60 * rounds * trials / spent, busy[name] / spent
        print(f"{name}: {rate:.1f} trials a minute; workers training {share:.0%} of the time")
    print(f"Dask reaches {seconds['local'] / seconds['Dask']:.0%} of the local pool.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["faults", "speed"])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--trials", type=int, default=16)
    options = parser.parse_args()
    faults() if options.what == "faults" else speed(options.rounds, options.trials)
