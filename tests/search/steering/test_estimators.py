import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score, cross_validate

import eartune
from eartune.search.commands.estimators import StudyClassifier, StudyRegressor

pytestmark = pytest.mark.usefixtures("search")
QUICK = {"model": "ridge", "trials": 1}


def test_cross_validation_keeps_speakers_apart_inside_and_out(rows):
    features = rows[["x0", "x1", "x2"]].to_numpy()
    # As text, 10 comes before 9.
    classes = np.where(rows.label == "yes", 10, 9)
    folds = {"cv": GroupKFold(2), "scoring": "roc_auc"}
    plain = cross_val_score(LogisticRegression(), features, classes, groups=rows.speaker, **folds)
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            StudyClassifier(**QUICK),
            features,
            classes,
            params={"groups": rows.speaker},
            return_estimator=True,
            **folds,
        )
    assert found["test_score"] == pytest.approx(plain, abs=0.04)
    fitted = pickle.loads(pickle.dumps(found["estimator"][0]))
    record = fitted.model_.classifier.record
    assert (record.unit, record.examples["test"], record.refit) == ("speaker", 0, True)
    likeliest = fitted.classes_[fitted.predict_proba(features).argmax(1)]
    np.testing.assert_array_equal(fitted.predict(features), likeliest)
    with pytest.raises(eartune.InputError, match="2 features"):
        fitted.predict(features[:, :2])


def test_a_regressor_predicts_each_target_of_a_dataframe(rows):
    # A feature may have a name that means something else in a manifest.
    features = rows[["x0", "x1", "x2"]].rename(columns={"x2": "start"})
    targets = np.column_stack([rows.rating, -rows.x1])
    fitted = StudyRegressor(metric="rmse", **QUICK).fit(features, targets)
    plain = LinearRegression().fit(features, targets)
    assert fitted.score(features, targets) == pytest.approx(
        plain.score(features, targets), abs=0.02
    )


def test_a_classifier_learns_from_audio_files(manifest):
    table = pd.read_csv(manifest)
    files = np.array([str(manifest.parent / file) for file in table.file])
    is_held_out = table.speaker == table.speaker[0]
    estimator = StudyClassifier({"task": "heard"}, features="egemaps", **QUICK)
    estimator.fit(list(files[~is_held_out]), table.label[~is_held_out], table.speaker[~is_held_out])
    expected = estimator.model_.predict(list(files[is_held_out]))
    np.testing.assert_array_equal(estimator.predict(files[is_held_out]), expected.label)
    assert estimator.score(files[is_held_out], table.label[is_held_out]) > 0.6


@pytest.mark.parametrize(
    ("examples", "labels", "complaint"),
    [
        ("clips.csv", [0, 1], "not str"),
        ([1.0, 2.0], [0, 1], "matrix of features"),
        ([[1.0], [2.0]], [0.5, 1.25], "StudyRegressor"),
        ([[1.0], [2.0]], [0, 1, 0], "a value for each example"),
    ],
)
def test_wrong_data_is_refused(examples, labels, complaint):
    estimator = StudyClassifier()
    with pytest.raises(eartune.InputError, match=complaint):
        estimator.fit(examples, labels)
    with pytest.raises(NotFittedError):
        estimator.predict([[1.0]])
