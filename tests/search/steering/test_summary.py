import json

import numpy as np
import pytest
from scipy import stats

import eartune
from eartune.models.search_data import SearchData, TrainingSet
from eartune.models.tasks.regression import Regression
from eartune.search.engine.search import Search
from eartune.search.report.noise import margin


def test_the_summary_names_what_mattered_the_edge_and_what_was_never_tried(search):
    # So weak a machine underfits: the larger C, the smaller the error. Iterations are to spare.
    space = {
        "C": {"low": 1e-4, "high": 1e-2, "log": True},
        "max_iterations": list(range(1000, 1020)),
    }
    settings = {"label": "rating", "kind": "regression", "metric": "mae", "folds": 1}
    result = search("summed", space=space, trials=14, **settings)
    summary = json.loads(json.dumps(result.to_dict(), allow_nan=False))["summary"]
    assert summary["importance"]["C"] > 0.5
    assert [(edge["parameter"], edge["side"]) for edge in summary["edges"]] == [("C", "high")]
    tried = {trial.params["max_iterations"] for trial in result.trials}
    assert summary["untried"] == {"max_iterations": sorted({*space["max_iterations"]} - tried)}
    assert [rival["trial"] for rival in summary["rivals"]] == [t.number for t in result.leaders[1:]]
    assert len(summary["text"]) == 4 and max(map(len, summary["text"])) < 120

    frame = result.to_frame()
    assert frame.dev.is_monotonic_increasing and frame.C[0] == result.best.params["C"]
    assert frame.equals(eartune.list_trials("summed").to_frame())
    assert not frame.map(lambda value: isinstance(value, dict | list)).any(axis=None)


def test_with_equal_speakers_the_margin_is_that_of_a_paired_t_test():
    chance = np.random.default_rng(0)
    speakers = np.repeat(np.arange(8), 5)
    truth, first, second = chance.normal(size=(3, len(speakers), 1))
    everything = np.arange(len(speakers))
    corpus = TrainingSet("t", None, truth, speakers, [(everything, everything)])
    data = SearchData([corpus], Regression(("value",)), None, "mae")
    errors = [abs(guess - truth).reshape(8, 5).mean(1) for guess in (first, second)]
    low, high = stats.ttest_rel(*errors).confidence_interval()
    assert margin(data, [first], [second]) == pytest.approx((high - low) / 2, rel=1e-4)


def test_a_notebook_shows_users_text_as_text(search):
    result = search("<b>bold</b>", task="shown", trials=1)
    for shown in (result, eartune.list_models("t.shown")):
        assert "<table" in shown._repr_html_() and "<b>" not in shown._repr_html_()
        assert "&lt;b&gt;bold" in shown._repr_html_()


@pytest.mark.parametrize("finished", [0, 2])
def test_ctrl_c_says_what_it_registered(search, worker, monkeypatch, capsys, finished):
    start_trial = Search.start_trial

    def interrupted(self, *arguments):
        if len(self.trials) == finished:
            raise KeyboardInterrupt
        start_trial(self, *arguments)

    monkeypatch.setattr(Search, "start_trial", interrupted)
    monkeypatch.setattr(worker.executor, "shutdown", lambda: None)
    with pytest.raises(KeyboardInterrupt):
        search(f"cut{finished}", refit=True)
    said = capsys.readouterr().err
    if finished:
        (version,) = eartune.list_models("t.cut2")
        assert f"Registered t.cut2 version 1 (dev {version.dev:.3f}" in said
        assert "It was not refitted" in said and not version.is_refit
    else:
        assert "Nothing was registered" in said
