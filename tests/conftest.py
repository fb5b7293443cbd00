import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import eartune

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(os.environ.get("EARTUNE_TEST_DATA", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the open corpora (`data/`) and annotation samples (`formats/`)."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the open corpora are absent: set EARTUNE_TEST_DATA to their folder")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keep tests away from the user's cache, home and tracking server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARTUNE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("EARTUNE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """A synthetic addressee corpus of 6 speakers with 10 clips each. Treat it as read-only."""
    from eartune.data_io.synthetic import addressee

    return addressee.write_corpus(tmp_path_factory.mktemp("corpus"), speakers=6, clips=10)


@pytest.fixture(scope="session")
def make_study(manifest):
    """Makes a quick `svm` study on that corpus, with any keys changed."""

    def make(**changes):
        corpora = {"voices": {"manifest": manifest}}
        settings = {"task": "addressee", "corpora": corpora, "trials": 3, "folds": 1}
        return eartune.Study(**settings | changes)

    return make


@pytest.fixture(scope="session")
def searched_home(tmp_path_factory, make_study):
    """A home in which `voices.addressee` has version 1 (`svm`) and 2 (`lstm`). Read-only."""
    home = tmp_path_factory.mktemp("searched")
    eartune.run_study(make_study(name="svm"), home=home, workers=1)
    # On the plateau schedule, the best epoch's score differs from the fair one, as tests need.
    rates = {"low": 3e-4, "high": 1e-2, "log": True}
    space = {"epochs": 4, "width": 8, "window": 0.5, "schedule": "plateau", "learning_rate": rates}
    eartune.run_study(make_study(name="lstm", model="lstm", space=space), home=home, workers=1)
    return home


@pytest.fixture
def home(tmp_path, searched_home):
    """A copy of `searched_home` to change; quicker than making MLflow's tables again."""
    return shutil.copytree(searched_home, tmp_path / "mlruns")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process; gives its status, stdout and stderr."""
    from eartune.cli import main

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["eartune", *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run
