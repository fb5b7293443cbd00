from pathlib import Path

import numpy as np

import eartune
from eartune.search.evaluation.scoring import dev_evaluation


def test_a_users_extractor_and_family_run_on_workers_and_load_again(make_study, home, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples" / "own")
    study = make_study(name="own", model="own_parts:Convolution", space={"epochs": 3}, trials=2)
    result = eartune.run_study(study, home=home, workers=1)
    assert (result.extracted, result.best.params["features"]) == (60, "own_parts:Envelope")
    model = eartune.load_model(f"voices.addressee/{result.registered[0].version}", home=home)
    dev = dev_evaluation(model)
    again = model.predict([clips[0].file for clips in dev.corpus.examples["clips"]])
    np.testing.assert_allclose(again[model.classes], dev.probabilities, atol=1e-5)
