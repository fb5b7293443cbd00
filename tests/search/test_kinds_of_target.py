"""Studies of each kind of target, from their files to their registered models."""

import numpy as np
import pandas as pd
import pytest

import eartune
from eartune.data_io.errors import InputError
from eartune.search.storage.home import Home
from eartune.search.study.frontend import frontend_of
from eartune.search.study.layers import with_default_layers
from eartune.search.study.plan import make_plan
from eartune.search.study.space_reading import space_of

PEOPLE = 60
CLIPS = 4
FEATURES = [f"x{number}" for number in range(6)]


@pytest.fixture(scope="module")
def table():
    """Synthetic features of 60 people. The last twenty are the test part."""
    rng = np.random.default_rng(0)
    person = np.arange(PEOPLE).repeat(CLIPS)
    values = rng.normal(size=(len(person), len(FEATURES)))
    is_ill = person % 2 == 0
    values[:, 2] += 1.5 * is_ill
    rows = pd.DataFrame(values, columns=FEATURES)
    return rows.assign(
        speaker=[f"p{number:02}" for number in person],
        split=np.where(person < 40, "train", "test"),
        age=40 + 10 * values[:, 0] + rng.normal(0, 3, len(person)),
        pace=np.where(rng.random(len(person)) < 0.3, np.nan, values[:, 1] / 100),
        cough=(values[:, 0] > 1).astype(int),
        laugh=(values[:, 1] > 0).astype(int),
        diagnosis=np.where(is_ill, "als", "control"),
    )


@pytest.fixture
def study_of(table, tmp_path):
    def make(labels, rows=table, **keys):
        path = tmp_path / "rows.csv"
        rows[["speaker", "split", *labels, *FEATURES]].to_csv(path, index=False)
        corpus = {"table": path, "columns": {"label": labels}, "feature_columns": FEATURES}
        space = {"model": "ridge, svm", "trials": 4, "folds": 4}
        return eartune.Study(name=labels[0], task="t", corpora={labels[0]: corpus}, **space | keys)

    return make


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("kinds")


def registered(study, home):
    result = eartune.run_study(study, home=home, workers=1)
    return result, eartune.load_model(f"{study.name}.t", home=home)


def test_an_ensemble_of_least_error_gives_intervals_that_hold(study_of, table, home):
    study = study_of(["age", "pace"], kind="regression", metric="rmse")
    result, model = registered(study, home)
    errors = [trial.dev for trial in result.trials if trial.dev is not None]
    assert result.best.dev == min(errors)
    rng = np.random.default_rng(1)
    new = pd.DataFrame(rng.normal(size=(2000, len(FEATURES))), columns=FEATURES)
    ages = 40 + 10 * new["x0"].to_numpy() + rng.normal(0, 3, len(new))
    answers = model.predict(new)
    assert np.abs(answers["age_value"] - ages).mean() < 2.7
    is_covered = (answers["age_low"] <= ages) & (ages <= answers["age_high"])
    assert is_covered.mean() == pytest.approx(0.9, abs=0.05)
    trained = table.loc[table["split"] == "train", ["age", "pace"]]
    assert model.classifier.task.means == pytest.approx(trained.mean().tolist(), rel=1e-4)


def test_each_label_is_given_by_a_threshold_of_its_own(study_of, table, home):
    _, model = registered(study_of(["cough", "laugh"], kind="multilabel"), home)
    test = table[table["split"] == "test"]
    given = model.predict(test[FEATURES])["label"]
    for label in ("cough", "laugh"):
        assert np.mean(given.str.contains(label).to_numpy() == test[label]) > 0.9
    assert len(set(model.classifier.task.thresholds)) == 2


def test_a_threshold_is_met_by_the_people_of_dev_though_test_rows_are_unlabelled(
    study_of, table, home
):
    hidden = table.assign(diagnosis=table["diagnosis"].where(table["split"] == "train", "?"))
    keys = {"decide_by": "speaker", "metric": "auc", "threshold": {"sensitivity": "90%"}}
    _, model = registered(study_of(["diagnosis"], hidden, **keys), home)
    classifier = model.classifier
    speakers = [speaker for _, speaker in classifier.record.dev_examples]
    people, units = np.unique(speakers, return_inverse=True)
    answers = classifier.task.answers(classifier.task.pool(classifier.dev_probabilities, units))
    truth = table.groupby("speaker")["diagnosis"].first()[people].to_numpy()
    # Nine in ten new patients are found by the threshold that finds 19 of these 20.
    assert (answers["label"][truth == "als"] == "als").sum() == 19


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metric": "ccc"}, "ccc needs `kind: regression`"),
        ({"kind": "regresion"}, "did you mean regression"),
        ({"kind": "regression", "metric": "uar"}, "regression has ccc, pearson"),
        ({"kind": "regression", "threshold": {"specificity": 0.9}}, "does not apply"),
        ({"threshold": {"specificity": 90}}, "less than or equal to 1"),
        ({"threshold": {"specifity": 0.9}}, "did you mean specificity"),
        ({"threshold": {"specificity": 0.9, "sensitivity": 0.9}}, "either specificity or"),
        ({"threshold": 0.5}, "either specificity or"),
        ({"positive": "al"}, "al is no class"),
    ],
)
def test_keys_that_do_not_suit_the_kind_are_refused(keys, message, study_of, tmp_path):
    with pytest.raises(InputError, match=message):
        make_plan(study_of(["diagnosis"], **keys), Home.at(tmp_path / "home"))


@pytest.mark.parametrize(
    ("keys", "deepest"),
    [
        ({"kind": "regression"}, 1.0),
        ({"kind": "regression", "extractors": {"embeddings": {"layers": [0.5]}}}, 0.5),
        ({"kind": "classification"}, 0.58),
    ],
)
def test_regression_reads_the_top_layers_unless_the_study_names_its_own(keys, deepest, make_study):
    study = make_study(model="ridge, svm", features="embeddings", **keys)
    space = with_default_layers(space_of(study, None, []), study)
    assert max(frontend_of(study, space, [], []).sets["embeddings"]["layers"]) == deepest
    assert space.domains("ridge")["layer"] == ("all",)
    assert max(space.domains("svm")["layer"]) >= deepest
