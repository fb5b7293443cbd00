"""`evaluate`, `compare` and the report for each kind of target, on synthetic tables."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import eartune
from eartune.search.commands.report import study_page
from eartune.search.engine.trial_store import find_study
from eartune.search.report.page import Plot, Table
from eartune.search.report.prose import Prose
from eartune.search.storage.home import Home

SPEAKERS = 40
STUDIES = {
    "rating": {"kind": "regression", "columns": {"label": "arousal"}},
    "several": {"kind": "regression", "columns": {"label": ["arousal", "valence"]}},
    "events": {"kind": "multilabel", "columns": {"label": "events"}},
    "diagnosis": {
        "columns": {"label": "diagnosis"},
        "metric": "auc",
        "decide_by": "speaker",
        "threshold": {"specificity": 0.8},
    },
    "challenge": {"columns": {"label": "hidden"}},
}


def synthetic_table(seed):
    rng = np.random.default_rng(seed)
    speakers = np.repeat(np.arange(SPEAKERS), rng.integers(4, 12, SPEAKERS))
    count = len(speakers)
    arousal, valence = rng.normal(size=(2, count))
    is_ill = speakers % 2 == 0
    is_test = speakers >= 28
    events = np.where(arousal > 0, "laugh", "sigh") + np.where(valence > 0.5, ";cough", "")
    return pd.DataFrame(
        {
            "speaker": [f"s{seed}-{number}" for number in speakers],
            "split": np.where(is_test, "test", "train"),
            "arousal": (5 + arousal).round(3),
            "valence": np.where(rng.random(count) < 0.2, np.nan, 50 + 10 * valence).round(3),
            "events": events,
            "diagnosis": np.where(is_ill, "als", "control"),
            "hidden": np.where(is_test, "?", np.where(arousal > 0, "high", "low")),
            "f1": arousal + rng.normal(0, 0.6, count),
            "f2": valence + rng.normal(0, 0.6, count),
            "f3": 0.8 * is_ill + rng.normal(0, 0.4, SPEAKERS)[speakers] + rng.normal(size=count),
        }
    )


@pytest.fixture(scope="module")
def table():
    return synthetic_table(0)


@pytest.fixture(scope="module")
def kinds_home(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    home = folder / "mlruns"
    table.to_csv(folder / "table.csv", index=False)
    for name, keys in STUDIES.items():
        settings = dict(keys)
        source = {"table": folder / "table.csv", "feature_columns": "f*"}
        corpora = {"people": source | {"columns": settings.pop("columns")}}
        study = eartune.Study(
            name=name, task=name, corpora=corpora, model="ridge", trials=1, folds=3, **settings
        )
        eartune.run_study(study, home=home, workers=1)
    return home


def evaluated(cli, home, task, folder, *words):
    """The JSON of `evaluate`, and the table that it wrote."""
    output = folder / "predictions.csv"
    status, out, error = cli(
        "evaluate", f"people.{task}", *words, "-o", output, "--home", home, "--json"
    )
    assert status == 0, error
    return json.loads(out), pd.read_csv(output, keep_default_na=False, na_values=[""])


def test_a_regression_is_scored_as_scipy_does_beside_the_training_mean(
    cli, kinds_home, table, tmp_path
):
    figures, rows = evaluated(cli, kinds_home, "rating", tmp_path)
    is_test = table["split"] == "test"
    assert rows["truth"].tolist() == pytest.approx(table["arousal"][is_test].tolist())
    assert rows["speaker"].tolist() == table["speaker"][is_test].tolist()
    truth, values = rows["truth"], rows["value"]
    covariance = np.cov(truth, values, bias=True)
    expected = {
        "ccc": 2 * covariance[0, 1] / (covariance.trace() + (truth.mean() - values.mean()) ** 2),
        "pearson": stats.pearsonr(truth, values).statistic,
        "spearman": stats.spearmanr(truth, values).statistic,
        "mae": metrics.mean_absolute_error(truth, values),
        "rmse": metrics.root_mean_squared_error(truth, values),
    }
    for name, score in expected.items():
        low, high = figures[f"{name}_ci"]
        assert low < figures[name] == pytest.approx(score, abs=1e-5) and score < high
    errors = truth - table["arousal"][~is_test].mean()
    assert figures["baseline"]["mae"] == pytest.approx(errors.abs().mean(), abs=1e-5)
    assert figures["baseline"]["rmse"] == pytest.approx(np.sqrt((errors**2).mean()), abs=1e-5)
    assert figures["coverage"] == truth.between(rows["low"], rows["high"]).mean()


def test_several_targets_are_scored_where_they_are_known(cli, kinds_home, tmp_path):
    other = tmp_path / "other.csv"
    synthetic_table(1).drop(columns="split").to_csv(other, index=False)
    figures, rows = evaluated(cli, kinds_home, "several", tmp_path, other)
    for name, target in figures["targets"].items():
        known = rows.dropna(subset=f"truth_{name}")
        assert target["n"] == len(known)
        expected = known[f"truth_{name}"].corr(known[f"{name}_value"], method="spearman")
        assert target["spearman"] == pytest.approx(expected, abs=1e-5)
    assert figures["targets"]["valence"]["n"] < figures["n"] == len(rows)
    errors = [target["mae"] for target in figures["targets"].values()]
    assert figures["mae"] == pytest.approx(np.mean(errors))


def test_several_labels_are_scored_as_scikit_learn_does(cli, kinds_home, tmp_path):
    figures, rows = evaluated(cli, kinds_home, "events", tmp_path)
    labels = figures["labels"]
    truth, answers = (
        np.array([[label in cell for label in labels] for cell in rows[column].fillna("")])
        for column in ("truth", "label")
    )
    assert figures["macro_f1"] == pytest.approx(metrics.f1_score(truth, answers, average="macro"))
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(truth, rows[labels]))
    precisions = [figures["classes"][label]["precision"] for label in labels]
    assert precisions == pytest.approx(metrics.precision_score(truth, answers, average=None))


def test_each_person_is_one_decision_at_the_stored_threshold(cli, kinds_home, table, tmp_path):
    figures, rows = evaluated(cli, kinds_home, "diagnosis", tmp_path)
    people = rows.drop_duplicates("decision")
    assert (figures["n"], figures["examples"]) == (12, (table["split"] == "test").sum())
    is_ill = people["truth"] == "als"
    mean_scores = rows.groupby("decision", sort=False)["als"].mean()
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(is_ill, mean_scores))
    precision = metrics.average_precision_score(is_ill, mean_scores)
    assert figures["average_precision"] == pytest.approx(precision)
    is_found = people["decision_als"] >= figures["threshold"]
    assert figures["positive"] == "als" and figures["threshold"] != 0.5
    assert figures["sensitivity"] == pytest.approx(is_found[is_ill].mean())
    assert figures["specificity"] == pytest.approx((~is_found[~is_ill]).mean())
    assert figures["sensitivity_ci"][0] < figures["sensitivity"] <= figures["sensitivity_ci"][1]


@pytest.mark.parametrize("task", STUDIES)
def test_the_dev_predictions_give_the_dev_score_and_their_folds(kinds_home, task, tmp_path):
    model = eartune.load_model(f"people.{task}", home=kinds_home)
    result = eartune.evaluate(model, dev=True, output=tmp_path / "dev.csv")
    # The search scored the labels before their thresholds were chosen.
    if task != "events":
        assert result.score == pytest.approx(model.dev, abs=1e-4)
    folds = pd.read_csv(tmp_path / "dev.csv").groupby("speaker")["fold"]
    assert set(folds.first()) == {1, 2, 3} and (folds.nunique() == 1).all()
    assert result.to_frame().dropna(subset="score").shape[0] >= 3


def test_another_table_may_be_a_data_frame_with_other_labels(kinds_home):
    other = synthetic_table(2).drop(columns="split")
    other["events"] = other["events"].str.replace("laugh", "giggle").str.replace("sigh", "yawn")
    result = eartune.evaluate("people.events", other, labels="giggle=laugh", home=kinds_home)
    supports = {label: figures["support"] for label, figures in result.classes.items()}
    assert supports["laugh"] == other["events"].str.contains("giggle").sum()
    assert supports["sigh"] == 0 and any("no label yawn" in note for note in result.notes)
    assert eartune.evaluate("people.diagnosis", other, home=kinds_home).n == SPEAKERS


def test_an_unlabelled_test_part_points_to_predict(kinds_home):
    with pytest.raises(eartune.InputError, match=r"have no labels: .*--part test"):
        eartune.evaluate("people.challenge", home=kinds_home)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("rating", "events"), "different kinds of target"),
        (("rating", "several"), "different targets"),
        (("diagnosis", "challenge"), "decide about different things"),
    ],
)
def test_models_of_different_things_are_not_compared(kinds_home, names, message):
    with pytest.raises(eartune.InputError, match=message):
        eartune.compare(*names, home=kinds_home)


def test_a_table_has_no_conditions(kinds_home):
    with pytest.raises(eartune.InputError, match="not extracted from audio"):
        eartune.evaluate("people.rating", conditions=True, home=kinds_home)


@pytest.mark.parametrize(
    ("task", "plots", "phrases"),
    [
        ("rating", {"test-predicted"}, ["(Lin, 1989), or CCC", "training mean", "jackknife"]),
        ("several", {"test-predicted-1", "test-predicted-2"}, ["2 values", "over the targets"]),
        ("events", set(), ["any of 3 labels", "chosen for the best F1"]),
        (
            "diagnosis",
            {"test-roc", "test-precision-recall"},
            ["for each speaker", "a specificity of 0.8", "On 12 test decisions", "DeLong"],
        ),
    ],
)
def test_the_terminal_and_the_report_suit_the_kind(cli, kinds_home, task, plots, phrases):
    home = Home.at(kinds_home)
    page = study_page(find_study(task, home), home, test=True)
    blocks = [block for section in page.sections for block in section.blocks]
    assert plots <= {block.name for block in blocks if isinstance(block, Plot)}
    (prose,) = (" ".join(block.plain) for block in blocks if isinstance(block, Prose))
    assert [phrase for phrase in phrases if phrase not in prose] == []
    assert ("temperature" in prose) == (task == "diagnosis")
    tables = {block.name: block.frame for block in blocks if isinstance(block, Table)}
    score = f"{tables['uses'].iloc[0, -1]:.3f}"
    assert f"was {score} (95%" in prose
    assert score in cli("evaluate", f"people.{task}", "--home", kinds_home)[1]
    assert "+0.000" in cli("compare", task, task, "--home", kinds_home)[1]
