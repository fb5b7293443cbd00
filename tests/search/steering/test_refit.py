from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
import pytest

import eartune
from eartune.models.family import find_family
from eartune.models.folds import prepare_fold
from eartune.models.pruning import Point
from eartune.models.refit import refit
from eartune.models.trial import run_trial
from eartune.search.registry.card import model_card
from eartune.search.storage.home import Home
from eartune.search.study.features import StudyExtraction, training_sets
from eartune.search.study.plan import make_plan


def test_a_refitted_ensemble_learns_from_dev_and_keeps_its_score_and_intervals(
    search, rows, cli, capsys
):
    study = {"label": "rating", "kind": "regression", "folds": 1, "ensemble": 2}
    (plain,) = search("refitted", **study).registered
    (refitted,) = search("refitted", refit=True, **study).registered
    assert (refitted.version, refitted.champion, refitted.refit) == (2, True, True)
    assert (refitted.dev, refitted.trials) == (plain.dev, plain.trials)
    assert "refitted on train and dev" in str(refitted)

    before, after = (eartune.load_model(f"t.refitted/{n}").classifier for n in (1, 2))
    assert after.task == before.task and after.task.errors
    groups = after.record.groups
    for classifier, speakers in [
        (before, groups["train"]),
        (after, groups["train"] + groups["dev"]),
    ]:
        mean = rows.rating[rows.speaker.isin(speakers)].mean()
        assert [member.scaling[0, 0] for member in classifier.members] == pytest.approx([mean] * 2)
    np.testing.assert_equal(after.members[0].calibration, before.members[0].calibration)
    predicted = eartune.load_model("t.refitted").predict(
        after.record.study["corpora"]["t"]["table"]
    )
    assert np.abs(predicted["value"].to_numpy() - rows.rating).mean() < 5

    assert "keeps its earlier dev score" in cli("models", "t.refitted")[1]
    card = model_card(after, public=True)
    assert groups["dev"][0] in model_card(after) and groups["dev"][0] not in card
    assert "refitted on train and dev" in card and "90% interval" in card
    capsys.readouterr()
    assert search("refitted", refit=True, **study).registered[0].version == 2
    assert "trained again" not in capsys.readouterr().err


def search_data(rows, home, **settings):
    rows.to_csv(home / "rows.csv", index=False)
    source = {"table": home / "rows.csv", "feature_columns": ["x*"]}
    plan = make_plan(eartune.Study(task="t", corpora={"t": source}, **settings), Home.at(home))
    extraction = StudyExtraction(plan)
    data = plan.search_data(training_sets(plan, extraction.by_corpus(extraction.finish())))
    return data, plan.space.recipe(lambda name, domain: domain[0])


def test_a_network_is_refitted_for_each_folds_best_epoch(rows, tmp_path):
    space = {"learning_rate": 0.01, "dropout": 0, "mixup_k": 0, "epochs": 6, "width": 4}
    # With so few rows, the network trains in their span, which its fits share through the memo.
    wide = rows[:24].join(pd.DataFrame(np.eye(24).repeat(2, axis=1)).add_prefix("x_"))
    data, recipe = search_data(wide, tmp_path, model="dnn", folds=2, space=space)
    member = run_trial(data, recipe, 0).trained["t"].members[0]
    scores = [[0.5, 0.9, 0.6, 0.7], [0.5, 0.6, 0.7, 0.8, 0.9, 0.1]]
    curve = [Point(fold, 1, score) for fold in range(2) for score in scores[fold]]
    members = refit(data, recipe, 0, curve, {"t": member})["t"]

    def last_epoch(epochs, seed):
        """Plain training on all the examples, in which every epoch counts as a gain."""
        rising = count()
        everything = prepare_fold(data, recipe, None).data
        everything = replace(everything, score=lambda _: next(rising), memo={})
        params = recipe.params | {"epochs": epochs}
        return find_family("dnn", data.task).fit(everything, params, seed, print).weights["0"]

    np.testing.assert_array_equal(members[0].weights["0"], last_epoch(2, seed=0))
    np.testing.assert_array_equal(members[1].weights["0"], last_epoch(5, seed=1))
    assert not np.array_equal(members[0].weights["0"], last_epoch(3, seed=0))


def test_ridge_on_folds_has_seen_every_example_already(rows, tmp_path):
    data, recipe = search_data(rows, tmp_path, model="ridge", folds=3)
    outcome = run_trial(data, recipe, 0)
    (searched,) = outcome.trained["t"].members
    (refitted,) = refit(data, recipe, 0, outcome.curve, {"t": searched})["t"]
    np.testing.assert_allclose(refitted.weights["kernel"], searched.weights["kernel"], atol=1e-5)
