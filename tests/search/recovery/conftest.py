import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
import servers
import yaml


@pytest.fixture
def script(tmp_path):
    """The folder whose files steer the trials of `scripted.Scripted`."""
    (tmp_path / "script").mkdir()
    return tmp_path / "script"


@pytest.fixture
def write_study(tmp_path, manifest, script):
    """Writes a study file of scripted trials, for the model `voices.guess`."""

    def write(name="guess", **changes):
        settings = {
            "task": "guess",
            "corpora": {"voices": {"manifest": str(manifest)}},
            "model": "scripted:Scripted",
            "space": {"script": str(script)},
            "folds": 1,
            "trials": 3,
        }
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(settings | changes))
        return tmp_path / f"{name}.yaml"

    return write


@pytest.fixture
def own_manifest(tmp_path, manifest):
    """A copy of the corpus to change."""
    return shutil.copytree(manifest.parent, tmp_path / "corpus") / manifest.name


@pytest.fixture
def launch(tmp_path):
    """Starts the command line in a session of its own, after the code in `first`."""
    started = []

    def start(*words, first="", **environment):
        code = f"{first}\nfrom eartune.cli import main\nmain()"
        environment = os.environ | {"PYTHONPATH": servers.python_path()} | environment
        log = tmp_path / f"launch-{len(started)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [sys.executable, "-c", code, *map(str, words)],
                env=environment,
                stdout=file,
                stderr=file,
                start_new_session=True,
                # A shell's background jobs start with Ctrl-C ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.said = log.read_text
        started.append(process)
        return process

    yield start
    for process in started:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
