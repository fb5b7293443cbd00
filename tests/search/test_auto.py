"""`model: auto`, a study's `time`, and `augment`."""

import json

import numpy as np
import pandas as pd
import pytest
from audit import runs

import eartune
from eartune.models.supervision import OUT_OF_TIME
from eartune.search.engine.sampling import Sampler
from eartune.search.evaluation.scoring import dev_evaluation
from eartune.search.storage.home import Home
from eartune.search.study import auto
from eartune.search.study.plan import make_plan


def plan_of(study, tmp_path):
    return make_plan(study, Home.at(tmp_path))


def first_recipes(plan, count):
    sampler = Sampler(plan.space, 0, [], [])
    proposals = [sampler.ask() for _ in range(count)]
    return [proposal.recipe for proposal in proposals if proposal]


def table_study(folder, name, *, gap, **changes):
    rng = np.random.default_rng(0)
    labels = np.arange(160) % 2
    values = pd.DataFrame(rng.normal(gap * labels[:, None], size=(160, 6))).add_prefix("f")
    rows = values.assign(label=np.array(["a", "b"])[labels], speaker=np.arange(160) // 16)
    rows.to_csv(folder / "rows.csv", index=False)
    corpora = {name: {"table": folder / "rows.csv", "feature_columns": "f*"}}
    return eartune.Study(name=name, task="kind", corpora=corpora, **changes)


def test_with_an_encoder_auto_uses_no_opensmile_and_varies_the_networks(make_study, tmp_path):
    plan = plan_of(make_study(model="auto"), tmp_path)
    assert set(plan.frontend.sets) == {"embeddings", "embeddings-frames"}
    first, *others = first_recipes(plan, 10)
    assert first.model == "ridge"
    networks = [recipe.params for recipe in others if "learning_rate" in recipe.params]
    assert len(networks) >= 8
    for name in ("learning_rate", "mixup_alpha", "mixup_k", "window", "width_1"):
        assert len({params.get(name) for params in networks} - {None}) > 1


def test_without_an_encoder_auto_uses_opensmile(make_study, tmp_path, monkeypatch):
    monkeypatch.setattr(auto.Embeddings, "missing_modules", lambda: ["onnxruntime"])
    assert set(plan_of(make_study(model="auto"), tmp_path).frontend.sets) == {
        "compare",
        "compare-lld",
    }


def test_the_portfolio_keeps_to_the_studys_own_space(make_study, tmp_path):
    space = {"window": 0.5, "learning_rate": {"low": 1e-4, "high": 2e-4}}
    for recipe in first_recipes(plan_of(make_study(model="auto", space=space), tmp_path), 10):
        assert recipe.params.get("window", 0.5) == 0.5
        assert 1e-4 <= recipe.params.get("learning_rate", 1e-4) <= 2e-4


def test_a_study_that_gives_patience_gets_the_schedule_that_uses_it(make_study, tmp_path):
    default = plan_of(make_study(model="attention"), tmp_path)
    patient = plan_of(make_study(model="attention", space={"patience": 3}), tmp_path)
    assert "patience" not in first_recipes(default, 1)[0].params
    params = first_recipes(patient, 1)[0].params
    assert (params["schedule"], params["patience"]) == ("plateau", 3)


def test_no_trial_repeats_another_and_a_used_up_space_ends(tmp_path):
    space = {
        "C": [0.1, 1],
        "learning_rate": 0.01,
        "mixup_k": 0,
        "dropout": 0,
        "depth": 1,
        "width": 8,
    }
    study = table_study(tmp_path, "small", gap=1, model="auto", space=space)
    recipes = first_recipes(plan_of(study, tmp_path), 10)
    assert sorted(recipe.model for recipe in recipes) == ["dnn", "ridge", "svm", "svm"]
    assert len({json.dumps(recipe.flat()) for recipe in recipes}) == 4


def test_autos_winner_is_a_blend_whose_score_allows_for_the_choosing(tmp_path, home, monkeypatch):
    """Every trial guesses at random, so the best of them is lucky, and so would the blend be."""
    monkeypatch.setitem(auto.FAMILIES_BY_KIND, "vectors", ("scripted:Scripted",))
    study = table_study(tmp_path, "luck", gap=0, model="auto", trials=40, prune=False)
    result = eartune.run_study(study, home=home, workers=1)
    model = eartune.load_model("luck.kind", home=home)
    assert result.best.dev > 0.58 > model.dev
    assert dev_evaluation(model).uar == pytest.approx(model.dev)
    members = model.classifier.members
    assert 1 < 1 + len(model.classifier.record.partners) <= 5
    assert sum(member.share for member in members) == pytest.approx(1)
    assert sum(run.data.tags.get("study") == "luck" for run in runs(home)) == 1 + 40
    assert eartune.run_study(study, home=home, workers=1).registered == result.registered


def test_a_trial_that_outlasts_the_time_is_cut_and_the_best_so_far_wins(tmp_path, home):
    space = {"epochs": [1, 10**6], "patience": 10**6, "depth": 1, "width": 4}
    settings = {"model": "dnn", "space": space, "folds": 1, "prune": False, "seed": 3}
    study = table_study(tmp_path, "timed", gap=2, time="12 s", **settings)
    result = eartune.run_study(study, home=home, workers=1)
    assert result.trials[0].state == "complete"
    assert [trial.reason for trial in result.trials[1:]] in ([OUT_OF_TIME], []), "it never ends"
    assert eartune.load_model("timed.kind", home=home).dev == result.best.dev
    assert eartune.run_study(study, home=home, workers=1).trials == result.trials


@pytest.mark.parametrize(
    ("augment", "message"),
    [
        (["noise", "rooom"], "did you mean room"),
        ({"copy": 3}, "did you mean copies"),
        ({"noises": "nowhere"}, "nowhere"),
    ],
)
def test_bad_augmentation_is_named_before_any_work(make_study, tmp_path, augment, message):
    with pytest.raises(eartune.InputError, match=message):
        eartune.run_study(make_study(augment=augment), home=tmp_path)
    assert not eartune.list_models(home=tmp_path)


def test_a_table_cannot_be_augmented(tmp_path):
    with pytest.raises(eartune.InputError, match="do not come from audio"):
        plan_of(table_study(tmp_path, "rows", gap=1, augment=["noise"]), tmp_path)


def test_kinds_are_searched_and_dev_copies_are_scored_but_not_stored(make_study, home):
    settings = {
        "name": "degraded",
        "model": "ridge",
        "features": "egemaps",
        "augment": {"kinds": ["noise"], "copies": 1, "score": True},
        "space": {"augment": ["none", "Noise"]},
        "trials": 4,
    }
    result = eartune.run_study(make_study(**settings), home=home, workers=1)
    assert {trial.params["augment"] for trial in result.trials} == {"none", "noise"}
    assert result.extracted in (2 * 50, 2 * 50 + 60), "the 10 test clips get no copies"
    (version,) = result.registered
    assert not version.champion, "its score is on other dev examples than the champion's"
    model = eartune.load_model(f"{version.name}/{version.version}", home=home)
    assert dev_evaluation(model).n == model.classifier.record.examples["dev"]
    assert eartune.rerun("degraded/0", home=home, workers=1).same
    with pytest.raises(eartune.InputError, match=r"augment\.copies: was 1, now 2"):
        eartune.run_study(make_study(**settings | {"augment": ["noise"]}), home=home)
