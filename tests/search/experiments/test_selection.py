import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_selection import RFE
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import eartune
from eartune.models import elimination
from eartune.models.svm_solvers import Objective
from eartune.search.experiments.selection import before_lasting_loss
from eartune.search.storage.home import Home
from eartune.search.study.plan import make_plan


def hinge(labels, cost):
    return Objective(np.eye(labels.max() + 1, dtype=np.float32)[labels], cost, "hinge")


@settings(max_examples=5)
@given(st.integers(0, 10_000), st.integers(2, 3))
def test_features_go_in_the_order_of_scikit_learn_s_rfe(seed, classes):
    vectors = np.random.default_rng(seed).normal(size=(30, 41)).astype(np.float32)
    labels, sizes = np.arange(30) % classes, range(41, 0, -8)
    stages = list(elimination.eliminate(vectors, hinge(labels, 0.05), sizes))
    theirs = RFE(
        OneVsRestClassifier(SVC(kernel="linear", C=0.05)),
        n_features_to_select=1,
        step=8,
        importance_getter=lambda model: np.vstack([machine.coef_ for machine in model.estimators_]),
    ).fit(vectors, labels)
    order = elimination.ranking([stage.columns for stage in stages])
    assert theirs.ranking_[order].tolist() == sorted(theirs.ranking_)


def test_too_many_examples_for_a_gram_matrix_still_find_the_telling_feature():
    vectors = np.random.default_rng(0).normal(size=(elimination.MOST_EXAMPLES + 1, 6))
    labels = (vectors[:, 4] > 0).astype(int)
    *_, last = elimination.eliminate(vectors, hinge(labels, 1), [6, 3, 1])
    assert last.columns.tolist() == [4]
    assert (last.decide(vectors).argmax(1) == labels).mean() > 0.98


def test_a_dip_that_recovers_is_no_lasting_loss():
    assert before_lasting_loss([0.80, 0.82, 0.75, 0.815, 0.79, 0.60], 0.01) == 3


def test_noise_stays_at_chance_since_elimination_is_inside_the_folds(site, study_of, solve):
    study = study_of({"a": site(telling=(), features=300)}, space={"C": 0.01})
    rows = solve("select-features", study, step=0.5, folds=3).rows
    assert [row["features"] for row in rows][:3] == [300, 150, 75]
    assert np.mean([row["uar"] for row in rows]) < 0.6


def test_the_shared_set_is_one_that_a_study_can_select(site, study_of, shared_home):
    tables = {"a": site(0, telling=(0, 1), gap=2.5), "b": site(1, telling=(1, 2), gap=2.5)}
    study = study_of(tables, name="selection", space={"C": 0.1})
    result = eartune.run_experiment("select-features", study, home=shared_home, workers=1, folds=2)
    folder = result.report.parent
    a, b = (set(pd.read_csv(folder / f"features-{name}.csv")["feature"]) for name in tables)
    assert {"f0", "f1"} <= a and {"f1", "f2"} <= b and len(a) < 12
    later = make_plan(study_of(tables, select=folder / "shared.csv"), Home.at(shared_home))
    assert later.select == a & b


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"model": "dnn"}, "add svm"), ({"space": {"kernel": "rbf"}}, "kernel: linear")],
)
def test_only_a_linear_svm_can_rank(site, study_of, lay_out, changes, message):
    with pytest.raises(eartune.InputError, match=message):
        lay_out("select-features", study_of({"a": site()}, **changes))
