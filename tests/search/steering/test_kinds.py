import json

import pytest

import eartune
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client


def test_where_lower_is_better_the_lowest_error_wins_everywhere(search):
    study = {"task": "error", "label": "rating", "kind": "regression", "metric": "rmse"}
    (poor,) = search("poor", space={"C": 1e-6, "clip": 0.1}, trials=1, **study).registered
    search("good", trials=2, **study)
    good = search("good", trials=4, **study)
    assert good.best.dev == min(trial.dev for trial in good.trials) < poor.dev
    assert eartune.load_model("t.error").dev == good.best.dev
    assert eartune.rerun(f"good/{good.best.number}").same

    client = open_client(Home.at(None))
    assert client.get_run(good.best.run_id).data.metrics["dev_rmse"] == good.best.dev
    tags = client.get_experiment_by_name("error").tags
    view = json.loads(json.loads(tags["mlflow.sharedViewState.all-studies"])["state"])
    assert (view["orderByKey"], view["orderByAsc"]) == ("metrics.`dev_rmse`", True)

    (other,) = search("classes", task="error", trials=1).registered
    assert not other.champion and "another kind of target" in other.note


def test_decisions_are_never_compared_with_clips(search):
    study = {"task": "ill", "label": "diagnosis", "metric": "auc", "model": "ridge", "trials": 1}
    (clips,) = search("clips", **study).registered
    (people,) = search("people", decide_by="speaker", **study).registered
    assert people.dev > clips.dev
    assert not people.champion and "another unit of decision" in people.note
    with pytest.raises(eartune.InputError, match='decide_by: was "speaker", now not given'):
        search("people", **study)


def test_a_resumed_study_registers_its_new_threshold(search):
    study = {"model": "ridge", "trials": 1}
    search("strict", **study)
    (version,) = search("strict", threshold={"specificity": 0.95}, **study).registered
    assert (version.version, version.champion) == (2, True)
    assert eartune.load_model("t.strict").classifier.task.threshold > 0.5


def test_a_multilabel_card_gives_each_labels_threshold(search):
    search("tagged", label="tags", kind="multilabel", model="ridge", trials=1)
    card = open_client(Home.at(None)).get_model_version("t.tagged", "1").description
    task = eartune.load_model("t.tagged").classifier.task
    assert card.startswith("Dev macro-F1") and "Labels: high, loud, soft." in card
    assert f"loud {task.thresholds[1]:.3f}" in card
    assert eartune.rerun("tagged/0").same
