"""A registered version never changes, and one that release 0.1.0 changed is put right."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from audit import client
from mlflow import MlflowClient, pyfunc
from projects import contents

import eartune
from eartune.models.storage import ARRAYS, CHECKSUMS, DESCRIPTION, DamagedModel, load_classifier


def stored_folder(home, reference):
    location = client(home).get_model_version_download_uri(*reference.split("/"))
    return Path(url2pathname(urlsplit(location).path))


@pytest.fixture
def search(tmp_path, old_home):
    """Runs a new study of ensembles up to so many trials, and gives its version's reference."""
    study = shutil.copy(tmp_path / "study.yaml", tmp_path / "new.yaml")

    def run(trials):
        (registered,) = eartune.run_study(study, trials=trials, workers=1, home=old_home).registered
        return f"{registered.name}/{registered.version}"

    return run


def test_searching_on_leaves_a_version_as_it_was_even_if_the_copy_is_cut_short(
    tmp_path, old_home, search, monkeypatch
):
    first = search(2)
    before = contents(eartune.pull(first, tmp_path / "before", home=old_home, light=True))
    upload = MlflowClient.log_artifacts

    def upload_a_part(mlflow, run_id, folder, place):
        Path(folder, "classifier", ARRAYS).unlink()
        upload(mlflow, run_id, folder, place)
        raise OSError("cut short")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="cut short"):
        patch.setattr(MlflowClient, "log_artifacts", upload_a_part)
        search(4)
    assert contents(stored_folder(old_home, first)) == before
    second = search(4)
    assert second != first
    assert contents(stored_folder(old_home, first)) == before
    assert contents(stored_folder(old_home, second)) != before


def test_every_way_of_loading_verifies_the_checksums(tmp_path, old_home, search, answers):
    reference = search(3)
    expected = answers(reference)
    pulled = eartune.pull(reference, tmp_path / "pulled", home=old_home)
    first, second, *_ = (path.parent for path in old_home.glob(f"checkpoints/*/*/*/{CHECKSUMS}"))

    shutil.copy(first / ARRAYS, pulled / "classifier")
    for load in (eartune.load_model, lambda folder: pyfunc.load_model(str(folder))):
        with pytest.raises(DamagedModel, match="checksum"):
            load(pulled)

    # A whole model with checksums of its own is still not the one that was registered.
    shutil.copytree(first, stored_folder(old_home, reference) / "classifier", dirs_exist_ok=True)
    with pytest.raises(DamagedModel, match="checksum that was registered"):
        answers(reference)
    assert answers(search(3)) == expected

    shutil.copy(first / DESCRIPTION, second)
    with pytest.raises(DamagedModel, match="checksum"):
        load_classifier(second)
    (first / CHECKSUMS).unlink()
    with pytest.raises(DamagedModel):
        load_classifier(first)
    shutil.rmtree(stored_folder(old_home, reference))
    with pytest.raises(DamagedModel, match="missing"):
        answers(reference)


@pytest.mark.parametrize("overwritten", [[DESCRIPTION, ARRAYS], [DESCRIPTION], [ARRAYS]], ids=str)
def test_an_overwritten_version_is_restored_for_good(tmp_path, old_home, answers, overwritten):
    (folder,) = old_home.glob("artifacts/*/*/artifacts/*/classifier")
    shutil.copytree(tmp_path / "pulled-1/classifier", folder, dirs_exist_ok=True)
    for name in overwritten:
        shutil.copy(tmp_path / "pulled-2/classifier" / name, folder)
    originals = [answers(tmp_path / f"pulled-{version}") for version in (1, 2)]
    assert originals[0] != originals[1]
    assert [answers(f"table.guess/{version}") for version in (1, 2)] == originals

    shutil.rmtree(old_home / "checkpoints")
    assert answers("table.guess") == originals[0]
    assert answers(stored_folder(old_home, "table.guess/1")) == originals[0]


def test_without_its_checkpoints_an_overwritten_version_is_refused(
    cli, tmp_path, old_home, answers
):
    shutil.rmtree(next(old_home.glob("checkpoints/*/4")))
    why = "registered as trial 3+5+4, but its files hold trial 7+3+5"
    for command in (["pull", "table.guess/1", tmp_path / "no"], ["promote", "table.guess/1"]):
        status, _, error = cli(*command, "--home", old_home)
        assert status == 2
        assert why in error
        assert "no checkpoint of trial 4" in error
    assert not (tmp_path / "no").exists()
    assert why in cli("models", "--home", old_home)[1]
    assert answers("table.guess/2") == answers(tmp_path / "pulled-2")


def test_a_promoted_copy_loads_and_leaves_no_database_behind(
    tmp_path, old_home, answers, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    eartune.list_models(home=old_home)
    for name in ("production", "table.guess"):
        client(old_home).copy_model_version("models:/table.guess/1", name)
    client(old_home).copy_model_version("models:/production/1", "Ann's")
    home = old_home.rename(tmp_path / "moved")
    for reference in ("production/1", "table.guess/3", "Ann's/1"):
        pulled = eartune.pull(reference, home=home)
        assert answers(pulled) == answers(tmp_path / "pulled-1")
    assert [version.champion for version in eartune.list_models("production", home=home)] == [False]
    assert "table.guess/2" in eartune.report(home=home).path.read_text()
    assert not (tmp_path / "mlflow.db").exists()
