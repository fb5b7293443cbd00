import shutil

import pytest

import eartune


@pytest.fixture(scope="session")
def pulled(searched_home, tmp_path_factory):
    """The folder of the `svm`."""
    folder = tmp_path_factory.mktemp("pulled") / "model"
    return eartune.pull("voices.addressee/1", folder, home=searched_home)


@pytest.fixture(scope="session")
def svm(pulled):
    return eartune.load_model(pulled)


@pytest.fixture(scope="session")
def lstm(searched_home):
    return eartune.load_model("voices.addressee/2", home=searched_home)


@pytest.fixture(scope="session")
def wavs(manifest):
    return sorted((manifest.parent / "audio").iterdir())


@pytest.fixture(scope="session")
def train(searched_home, tmp_path_factory):
    """Trains one `svm` trial on a corpus, and gives the pulled model."""
    folder = tmp_path_factory.mktemp("trained")
    home = shutil.copytree(searched_home, folder / "mlruns")

    def run(name, corpus, **settings):
        settings = {"name": name, "task": "task", "trials": 1, "folds": 1, **settings}
        eartune.run_study(eartune.Study(corpora={name: corpus}, **settings), home=home, workers=1)
        return eartune.load_model(eartune.pull(f"{name}.task", folder / name, home=home), home=home)

    return run
