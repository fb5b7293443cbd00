"""Experiments on ratings, several labels, and decisions for each person."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import f1_score, mean_absolute_error, roc_auc_score

import eartune
from eartune.search.experiments.experiment import predictions
from eartune.search.experiments.permuting import LabelLevel

RIDGE = {"model": "ridge", "folds": 3}


def rated(site, seed=0):
    table = site(seed)
    noise = np.random.default_rng(seed + 9).normal(0, 3, len(table))
    return table.assign(label=(50 + 10 * table["f3"] + noise).round(2))


def tagged(site, seed=0):
    table = site(seed)
    tags = np.where(table["f3"] > 0, "cough;", "") + np.where(table["f4"] > -0.5, "laugh", "sigh")
    return table.assign(label=tags)


def patients(gap=1.5, people=24):
    """A synthetic clinical table, in which every third person has six clips and the rest two."""
    rng = np.random.default_rng(0)
    person = np.repeat(range(people), np.where(np.arange(people) % 3, 2, 6))
    values = rng.normal(size=(people, 4))[person] + rng.normal(0, 0.5, (len(person), 4))
    values[:, :2] += gap * (person % 2)[:, np.newaxis]
    labels = np.array(["control", "ill"])[person % 2]
    return pd.DataFrame(values).add_prefix("f").assign(speaker=person, label=labels, split="train")


def test_regression_is_scored_as_scipy_scores_its_predictions(site, study_of, solve):
    study = study_of({"a": rated(site)}, kind="regression", metric="mae", **RIDGE)
    found = solve("cross-validate", study, folds=3)
    (row,) = found.rows
    table = predictions(found.plan, found.results)
    assert table.groupby("speaker")["fold"].nunique().tolist() == [1] * 6
    assert row["pearson"] == pytest.approx(pearsonr(table["truth"], table["value"])[0], abs=1e-5)
    assert row["mae"] == pytest.approx(mean_absolute_error(table["truth"], table["value"]))
    assert row["pearson"] > 0.85
    assert 0.75 < table["truth"].between(table["low"], table["high"]).mean() < 1
    # The baseline of each fold is the mean of the other folds.
    others = [table.loc[table["fold"] != fold, "truth"].mean() for fold in table["fold"]]
    assert row["baseline_mae"] == pytest.approx(mean_absolute_error(table["truth"], others))


def test_several_labels_are_scored_as_scikit_learn_scores_them(site, study_of, solve):
    study = study_of({"a": tagged(site)}, kind="multilabel", **RIDGE)
    found = solve("cross-validate", study, folds=2)
    table = predictions(found.plan, found.results)
    truth, answers = (
        table[name].str.replace(" ", "").str.get_dummies(";") for name in ("truth", "label")
    )
    assert found.rows[0]["macro_f1"] == pytest.approx(f1_score(truth, answers, average="macro"))
    assert found.rows[0]["macro_f1"] > 0.7


@pytest.mark.parametrize(("kind", "make"), [("regression", rated), ("multilabel", tagged)])
@pytest.mark.parametrize(
    ("experiment", "options"),
    [
        ("ablation", {}),
        ("cross-corpus", {"schemes": "loco", "mixup": False}),
        ("select-features", {"folds": 2, "step": 0.4, "target": "a"}),
    ],
)
def test_the_other_experiments_take_every_kind(
    site, study_of, solve, kind, make, experiment, options
):
    study = study_of({"a": make(site), "b": make(site, 1)}, kind=kind, space={"C": 1})
    found = solve(experiment, study, **options)
    assert found.rows[0][study.metric] > 0.7
    json.dumps(found.rows, allow_nan=False)
    if experiment == "select-features":
        assert found.tables["features-a"]["feature"][0] in ("f3", "f4")


def test_a_fold_s_threshold_owes_nothing_to_its_held_out_people(study_of, solve):
    def thresholds(table):
        study = study_of({"a": table}, decide_by="speaker", threshold={"specificity": 0.8}, **RIDGE)
        found = solve("cross-validate", study)
        return [result.tasks["a"]["threshold"] for result in found.results.values()]

    table = patients().assign(fold=lambda table: table["speaker"] // 8)
    before = thresholds(table)
    table.loc[table["fold"] == 0, "f0"] *= -1
    after = thresholds(table)
    assert len(before) == 3
    assert [first == second for first, second in zip(before, after, strict=True)] == [
        True,
        False,
        False,
    ]


def test_repeats_and_permutations_give_a_spread_and_a_p_value(study_of, shared_home):
    study = study_of({"a": patients()}, name="people", decide_by="speaker", metric="auc", **RIDGE)
    result = eartune.run_experiment(
        "cross-validate", study, home=shared_home, workers=1, folds=2, repeats=3, permutations=9
    )
    (row,) = result.rows
    table = pd.read_csv(result.report.parent / "predictions.csv")
    people = table.drop_duplicates(["repeat", "speaker"])
    aucs = [
        roc_auc_score(repeat["truth"] == "ill", repeat["decision_ill"])
        for _, repeat in people.groupby("repeat")
    ]
    assert (row["n"], row["repeats"]) == (24, 3)
    assert [row["auc"], row["auc_sd"]] == pytest.approx([np.mean(aucs), np.std(aucs, ddof=1)])
    assert row["auc_sd"] > 0
    chance = result.to_frame("permutations")["auc"]
    assert chance.nunique() > 5 and chance.mean() == pytest.approx(0.5, abs=0.15)
    assert row["p_value"] == pytest.approx((1 + (chance >= row["auc"]).sum()) / 10) == 0.1
    assert result.to_frame().loc[0, "auc"] == row["auc"]
    assert f"{row['auc']:.3f}" in result._repr_html_()


def test_a_diagnosis_is_permuted_among_people_and_an_emotion_within_them(site, study_of, lay_out):
    def shuffled(table):
        experiment = lay_out("cross-validate", study_of({"a": table}), permutations=1, folds=2)
        (permuted,) = experiment.permutations()
        before, after = (one.plan.corpora[0].examples for one in (experiment, permuted))
        assert (before["label"] != after["label"]).mean() > 0.2
        return [examples.groupby("group")["label"] for examples in (before, after)]

    before, after = shuffled(patients())
    assert after.nunique().max() == 1
    assert sorted(after.first()) == sorted(before.first())
    before, after = shuffled(site())
    assert after.value_counts().sort_index().equals(before.value_counts().sort_index())


def test_the_test_part_s_labels_stay_out_of_a_permutation(site, study_of, lay_out):
    plan = lay_out("cross-validate", study_of({"a": site()})).plan
    rows = plan.splits[0].train_and_dev
    donors = LabelLevel.of(plan.corpora[0], rows).donors(np.random.default_rng(0))
    assert sorted(donors) == sorted(rows)


def test_repeats_that_could_not_differ_are_refused(site, study_of, lay_out):
    with pytest.raises(eartune.InputError, match="same 6 folds"):
        lay_out("cross-validate", study_of({"a": site()}), repeats=2)
