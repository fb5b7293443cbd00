import numpy as np
import pytest
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import eartune


def speakers(experiment, index, rows):
    return set(experiment.plan.corpora[index].examples["group"].iloc[rows])


def test_pooled_scores_are_those_of_scikit_learn(site, study_of, solve):
    table = site(features=120, gap=2)
    space = {"kernel": "linear", "C": 0.01, "loss": "hinge", "clip": 1e6, "relevance": 0}
    found = solve("cross-validate", study_of({"a": table}, space=space), all_speakers=True)
    guesses = cross_val_predict(
        make_pipeline(StandardScaler(), SVC(kernel="linear", C=0.01)),
        table.filter(regex=r"^f\d"),
        table["label"],
        groups=table["speaker"],
        cv=LeaveOneGroupOut(),
    )
    (row,) = found.rows
    assert row["uar"] == pytest.approx(recall_score(table["label"], guesses, average="macro"))
    assert row["macro_f1"] == pytest.approx(f1_score(table["label"], guesses, average="macro"))
    assert row["uar_low"] < row["uar"] < row["uar_high"] <= 1
    each = (table["label"] == guesses).groupby(table["speaker"]).mean().to_dict()
    assert found.tables["folds"].set_index("held_out")["uar"].to_dict() == pytest.approx(each)


@pytest.mark.parametrize(("inner", "expected"), [(1, 1), (3, 3), (6, 5)])
def test_a_fold_is_tuned_on_its_own_training_speakers(site, study_of, lay_out, inner, expected):
    experiment = lay_out("cross-validate", study_of({"a": site()}, folds=inner))
    everyone = {f"s{number}" for number in range(6)}  # s6 and s7 are the test part
    held = [speakers(experiment, 0, cell.held[0]) for cell in experiment.cells]
    assert sorted(name for own in held for name in own) == sorted(everyone)
    for cell, own in zip(experiment.cells, held, strict=True):
        assert len(cell.training[0]) == expected
        for fold in cell.training[0]:
            train, dev = (speakers(experiment, 0, part) for part in fold)
            assert train | dev == everyone - own
            assert not train & dev


def test_only_the_target_is_held_out(site, study_of, lay_out):
    study = study_of({"a": site(), "b": site(1)}, target="b")
    experiment = lay_out("cross-validate", study, folds=2)
    for cell in experiment.cells:
        assert (list(cell.held), cell.target) == ([1], "b")
        assert len(speakers(experiment, 0, np.concatenate(cell.training[0][0]))) == 6


def test_more_folds_than_speakers_is_explained(site, study_of, lay_out):
    with pytest.raises(eartune.InputError, match=r"7 folds need 7 speakers.* a has 6"):
        lay_out("cross-validate", study_of({"a": site()}), folds=7)


def test_a_class_that_a_fold_lacks_is_no_silent_zero(site, study_of, solve):
    table = site(gap=9)
    table.loc[table["speaker"] == "s0", "label"] = "rare"
    table.loc[table["speaker"] == "s0", "f5"] += 30
    found = solve("cross-validate", study_of({"a": table}, space={"C": 1}))
    folds = found.tables["folds"].set_index("held_out")
    assert folds.loc["s1", ["uar", "absent_classes"]].tolist() == [1, "rare"]
    assert any(f"fold {folds.loc['s0', 'fold']} has no rare to train on" in n for n in found.notes)
