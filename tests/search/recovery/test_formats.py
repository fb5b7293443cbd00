"""Homes and models that earlier versions stored; tests/fixtures/make.py writes them."""

import json

import numpy as np
import pytest
from projects import FIRST_RELEASE, FIXTURES, unpack

import eartune
from eartune.models import storage
from eartune.search.storage import home

CURRENT = FIXTURES / f"home-{home.FORMAT}-model-{storage.FORMAT}.tar.xz"
ARCHIVES = sorted({CURRENT, *FIXTURES.glob("*.tar.xz")})
# Release 0.1.0 showed a network's best epoch. These are the fair scores that its trials stored.
FAIR_SCORES = {(FIRST_RELEASE, "lstm"): [0.625, 0.625]}


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_stored_project_lists_predicts_and_resumes(archive, tmp_path):
    mlruns = unpack(archive, tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    for name, study in expected.items():
        trials = eartune.list_trials(name, home=mlruns)
        params, scores = map(list, zip(*study["trials"], strict=True))
        assert [trial.params for trial in trials] == params
        assert [trial.dev for trial in trials] == FAIR_SCORES.get((archive, name), scores)
        references = [study["model"], tmp_path / "pulled"] if name == "lstm" else [study["model"]]
        for reference in references:
            model = eartune.load_model(reference, home=mlruns)
            predicted = model.predict([tmp_path / file for file in study["files"]])
            probabilities = predicted[list(model.classes)]
            np.testing.assert_allclose(probabilities, study["probabilities"], atol=1e-3)
    stored_format = json.loads((mlruns / "home.json").read_text())["format"]
    assert archive.name.startswith(f"home-{stored_format}-"), "reading leaves the format alone"
    resumed = eartune.run_study(tmp_path / "svm.yaml", home=mlruns, trials=3, workers=1)
    assert [trial.state for trial in resumed.trials] == ["complete"] * 3
    assert json.loads((mlruns / "home.json").read_text()) == {"format": home.FORMAT}
    for trial in resumed.trials[:2]:
        assert [trial.params, trial.dev] in expected["svm"]["trials"]
    assert eartune.rerun("svm/0", home=mlruns, workers=1).same
    assert eartune.evaluate(expected["lstm"]["model"], home=mlruns).to_dict()["n"] == 8


def test_a_later_format_is_refused(tmp_path):
    mlruns = unpack(FIRST_RELEASE, tmp_path)
    for path in (mlruns / "home.json", *(tmp_path / "pulled").rglob(storage.DESCRIPTION)):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(eartune.InputError, match="needs a later Eartune"):
        eartune.list_trials(home=mlruns)
    with pytest.raises(eartune.InputError, match="needs a later Eartune"):
        eartune.load_model(tmp_path / "pulled")
