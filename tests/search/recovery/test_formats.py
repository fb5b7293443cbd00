"""Homes and models that earlier versions stored; tests/fixtures/make.py writes them."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import eartune
from eartune.models import storage
from eartune.search.storage import home

FIXTURES = Path(__file__).parents[2] / "fixtures"
CURRENT = FIXTURES / f"home-{home.FORMAT}-model-{storage.FORMAT}.tar.xz"


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")


@pytest.mark.parametrize(
    "archive", sorted({CURRENT, *FIXTURES.glob("*.tar.xz")}), ids=lambda at: at.name
)
def test_a_stored_project_lists_predicts_and_resumes(archive, tmp_path):
    unpack(archive, tmp_path)
    expected, mlruns = json.loads((tmp_path / "expected.json").read_text()), tmp_path / "mlruns"
    for name, own in expected.items():
        trials = eartune.list_trials(name, home=mlruns)
        assert [[trial.params, trial.dev] for trial in trials] == own["trials"]
        for reference in [own["model"], *[tmp_path / "pulled"] * (name == "lstm")]:
            model = eartune.load_model(reference, home=mlruns)
            predicted = model.predict([tmp_path / file for file in own["files"]])
            np.testing.assert_allclose(
                predicted[list(model.classes)], own["probabilities"], atol=1e-3
            )
    resumed = eartune.run_study(tmp_path / "svm.yaml", home=mlruns, trials=3, workers=1)
    assert [trial.state for trial in resumed.trials] == ["complete"] * 3
    assert all([own.params, own.dev] in expected["svm"]["trials"] for own in resumed.trials[:2])
    assert eartune.evaluate(expected["lstm"]["model"], home=mlruns).to_dict()["n"] == 8


def test_a_later_format_is_refused(tmp_path):
    unpack(CURRENT, tmp_path)
    for path in (tmp_path / "mlruns/home.json", *(tmp_path / "pulled").rglob(storage.DESCRIPTION)):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(eartune.InputError, match="needs a later Eartune"):
        eartune.list_trials(home=tmp_path / "mlruns")
    with pytest.raises(eartune.InputError, match="needs a later Eartune"):
        eartune.load_model(tmp_path / "pulled")
