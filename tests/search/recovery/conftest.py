import os
import shutil

import pytest
import yaml
from launching import Launch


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
        log = tmp_path / f"launch-{len(started)}.log"
        started.append(Launch(log, words, first, dict(os.environ) | environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
