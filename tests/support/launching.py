"""The command line in a process and session of its own, forked from one that has its imports."""

import multiprocessing
import os
import signal
import sys

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "eartune.cli",
        "eartune.search.commands.search",
        "mlflow.store.model_registry.sqlalchemy_store",
        "mlflow.store.tracking.sqlalchemy_store",
        "opensmile",
    ]
)


class Launch:
    """Runs the code in `first`, and then the command."""

    def __init__(self, log, words, first, environment):
        log.touch()
        self.said = log.read_text
        self.process = FORKS.Process(target=_run, args=(log, words, first, environment))
        self.process.start()
        self.pid, self.kill = self.process.pid, self.process.kill

    def wait(self):
        self.process.join()
        return self.process.exitcode


def _run(log, words, first, environment):
    from eartune.cli import main

    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(environment)
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    exec(first, {})
    sys.argv = ["eartune", *map(str, words)]
    main()
