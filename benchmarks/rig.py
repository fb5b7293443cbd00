"""What the benchmarks of crashes and clusters share: a scratch project, and the tests' servers."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))
import audit
import servers

__all__ = ["audit", "servers"]
MODEL = "voices.addressee"


@contextmanager
def project(speakers: int = 6, clips: int = 10) -> Iterator[Path]:
    """A temporary folder with a synthetic corpus, and the home and cache set to lie in it."""
    from eartune.data_io.synthetic import addressee

    with tempfile.TemporaryDirectory() as name:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ.update(EARTUNE_HOME=f"{name}/mlruns", EARTUNE_CACHE=f"{name}/cache")
        os.environ["PYTHONPATH"] = servers.python_path()
        if speakers:
            addressee.write_corpus(Path(name), speakers=speakers, clips=clips)
        yield Path(name)


def write_study(folder: Path, name: str, **settings: Any) -> Path:
    shared = {"task": "addressee", "corpora": {"voices": {"manifest": "manifest.csv"}}, "folds": 1}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(shared | settings))
    return folder / f"{name}.yaml"


def start_dask(stack: ExitStack, folder: Path, workers: int) -> tuple[Any, Any]:
    """A scheduler over TLS with its workers: a client of it, and a function that adds a worker."""
    import dask
    import distributed

    tls = servers.tls_settings(folder)
    dask.config.update(dask.config.config, dask.config.collect_env(tls))
    scheduler = stack.enter_context(servers.dask_scheduler(folder, tls))

    def join() -> None:
        stack.enter_context(servers.dask_worker(folder, tls, scheduler, OMP_NUM_THREADS="1"))

    for _ in range(workers):
        join()
    client = stack.enter_context(distributed.Client(scheduler.url))
    client.wait_for_workers(workers)
    return client, join
