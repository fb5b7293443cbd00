import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import eartune
from eartune.search.evaluation.scoring import dev_evaluation
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client

NAME = "voices.addressee"
QUICK = {"epochs": 3, "width": 8}


@pytest.fixture
def table(manifest):
    rows = pd.read_csv(manifest, dtype=str)
    return rows.assign(file=[str(manifest.parent / file) for file in rows.file])


def run(study, home):
    return eartune.run_study(study, home=home, workers=1)


def test_each_trial_is_a_child_run_with_its_curve(searched_home):
    client, trials = (
        open_client(Home.at(searched_home)),
        eartune.list_trials("lstm", home=searched_home),
    )
    assert len(trials) == 3
    for trial in trials:
        child = client.get_run(trial.run_id)
        parent = client.get_run(child.data.tags["mlflow.parentRunId"])
        assert (parent.info.run_name, parent.info.status) == ("lstm", "FINISHED")
        assert client.get_experiment(child.info.experiment_id).name == "addressee"
        assert float(child.data.params["learning_rate"]) == trial.params["learning_rate"]
        assert {
            "corpus": "voices",
            "model": "lstm",
            "state": "complete",
        }.items() <= child.data.tags.items()
        curve = client.get_metric_history(trial.run_id, "epoch/dev_uar")
        assert [point.step for point in curve] == [1, 2, 3, 4]
        assert child.data.metrics["dev_uar"] == trial.dev
        assert child.data.metrics["peak_uar"] == max(point.value for point in curve)


def test_models_reproduce_their_dev_scores_in_a_new_process(searched_home, table):
    script = """
import json, sys, eartune, mlflow, pandas
home, files = sys.argv[1], sys.argv[2:]
mlflow.set_tracking_uri(f"sqlite:///{home}/mlflow.db")
audio = pandas.DataFrame({"audio": [open(file, "rb").read() for file in files]})
print(json.dumps([
    [eartune.load_model(f"voices.addressee/{v}", home=home).predict(files).label.tolist(),
     mlflow.pyfunc.load_model(f"models:/voices.addressee/{v}").predict(audio).label.tolist()]
    for v in (1, 2)
]))"""
    speakers = eartune.load_model(NAME, home=searched_home).classifier.record.groups["dev"]
    dev = table[table.speaker.isin(speakers)]
    printed = subprocess.check_output([sys.executable, "-c", script, searched_home, *dev.file])
    versions = eartune.list_models(home=searched_home)
    for version, ways in zip(versions, json.loads(printed), strict=True):
        best = eartune.list_trials(version.tags["study"], home=searched_home)[0]
        assert version.dev == best.dev
        for labels in ways:
            uar = recall_score(dev.label, labels, average="macro")
            assert uar == pytest.approx(best.result.best_epoch)


def test_test_labels_and_row_order_change_no_trial(make_study, home, table, tmp_path):
    test = sorted(set(table.speaker))[:2]
    shuffled = table.sample(frac=1, random_state=0)
    is_test = shuffled.speaker.isin(test)
    shuffled.loc[is_test, "label"] = np.random.default_rng(0).permutation(shuffled.label[is_test])
    results = []
    for name, rows in {"plain": table, "shuffled": shuffled}.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
        corpora = {name: {"manifest": tmp_path / f"{name}.csv", "test": test}}
        study = make_study(name=name, corpora=corpora, model=["svm", "dnn"], space=QUICK, trials=8)
        results.append(run(study, home))
    plain, other = (
        [(trial.params, trial.curve, trial.dev) for trial in result.trials] for result in results
    )
    assert plain == other
    assert {params["model"] for params, _, _ in plain} == {"svm", "dnn"}
    assert results[1].extracted == 0
    assert len(list(home.glob("checkpoints/plain*/*"))) == 5


def test_the_champion_moves_only_to_a_better_score_on_the_same_terms(
    make_study, home, table, tmp_path
):
    table.assign(noise=np.random.default_rng(0).random(60), cue=table.label == "human").astype(
        {"cue": int}
    ).to_csv(tmp_path / "t.csv", index=False)
    rows = pd.read_csv(tmp_path / "t.csv")
    rows.assign(cue=rows.cue + rows.noise / 10).to_csv(tmp_path / "t.csv", index=False)
    corpora = {"t": {"table": tmp_path / "t.csv", "feature_columns": ["noise", "cue"]}}

    def search(name, feature, **changes):
        (tmp_path / f"{feature}.csv").write_text(f"feature\n{feature}\n")
        study = make_study(
            name=name, corpora=corpora, select=tmp_path / f"{feature}.csv", **changes
        )
        return run(study, home).registered[0]

    assert search("poor", "noise").champion
    folded = search("folded", "cue", folds=3)
    assert not folded.champion
    assert "eartune promote t.addressee/2" in folded.note
    assert search("good", "cue").champion
    assert not search("poor again", "noise").champion
    assert eartune.load_model("t.addressee", home=home).reference == "t.addressee/3"
    eartune.promote("t.addressee/1", home=home)
    again = search("good", "cue")
    assert (again.version, again.champion) == (3, False)
    model = eartune.load_model("t.addressee/2", home=home)
    assert len(model.classifier.members) == 3
    assert (dev_evaluation(model).n, dev_evaluation(model).uar) == (50, model.dev)


def test_two_corpora_each_get_a_model_with_their_own_normalisation(
    make_study, home, table, tmp_path
):
    from eartune.data_io.synthetic import addressee

    other = pd.read_csv(path := addressee.write_corpus(tmp_path, speakers=4, clips=6, seed=1))
    other.replace({"human": "Adult", "machine": "child"}).to_csv(path, index=False)
    voices = make_study().corpora["voices"]
    settings = {"name": "both", "model": "e2e", "trials": 1}
    with pytest.raises(eartune.InputError, match=r"(?s)human, machine.*Adult, child"):
        run(make_study(corpora={"a": voices, "b": {"manifest": path}}, **settings), home)
    mapped = {"manifest": path, "labels": {"adult": "human", "child": "machine"}}
    space = {"epochs": 1, "window": 0.25, "filters": 2, "mixup_k": 1, "mixup_at": "convolutions"}
    result = run(make_study(corpora={"a": voices, "b": mapped}, space=space, **settings), home)
    *models, general = [eartune.load_model(each.name, home=home) for each in result.registered]
    assert general.reference == "general.addressee/1"
    assert [model.reference for model in models] == ["a.addressee/1", "b.addressee/1"]
    assert result.best.dev == pytest.approx(np.mean([model.dev for model in models]))
    assert (
        len({float(model.classifier.members[0].preprocessor.scaler.gain[0]) for model in models})
        == 2
    )
    dev = dev_evaluation(models[1])
    again = models[1].predict([clips[0].file for clips in dev.corpus.examples["clips"]])
    np.testing.assert_allclose(again[["human", "machine"]], dev.probabilities, atol=1e-4)


def test_a_diverged_trial_fails_alone(make_study, home):
    space = QUICK | {"learning_rate": [1e-3, 1e30], "depth": 2}
    trials = run(make_study(name="wild", model="dnn", space=space, trials=6), home).trials
    assert {(trial.params["learning_rate"], trial.state) for trial in trials} == {
        (1e-3, "complete"),
        (1e30, "failed"),
    }


def test_text_cnn_learns_from_a_manifests_text_column(make_study, home, tmp_path):
    rng, fillers = np.random.default_rng(0), ["well", "the", "now", "please", "that"]
    lines = [
        f"{rng.choice(fillers)} {word} {rng.choice(fillers)},{label},s{row % 5}"
        for row in range(100)
        for word, label in [("computer", "machine"), ("darling", "human")]
    ]
    (tmp_path / "m.csv").write_text("\n".join(["text,label,speaker", *lines]))
    corpora, space = (
        {"said": {"manifest": tmp_path / "m.csv"}},
        {"learning_rate": 0.01, "epochs": 5},
    )
    run(make_study(name="text", corpora=corpora, model="text-cnn", space=space, trials=1), home)
    assert eartune.evaluate("said.addressee", home=home).uar == 1


def test_a_script_needs_no_main_guard_and_shows_no_tensorflow_noise(manifest, home, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import eartune
corpora = {{"voices": {{"manifest": {str(manifest)!r}}}}}
study = eartune.Study(task="addressee", corpora=corpora, model="dnn", trials=2, folds=1)
print(len(eartune.run_study(study, workers=1).trials))""")
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "2\n"
    assert all(
        line.startswith(("Trial", "Note", "Extracting")) for line in done.stderr.splitlines()
    )


def test_families_on_folds_register_the_mean_of_their_top_trials(make_study, home, table):
    space = QUICK | {"depth": 1, "features": ["compare", "egemaps"]}
    study = make_study(name="mixed", model=["svm", "dnn"], folds=2, space=space, trials=5)
    version = run(study, home).registered[0].version
    model = eartune.load_model(f"{NAME}/{version}", home=home)
    record, top = model.classifier.record, eartune.list_trials("mixed", home=home)[:3]
    assert [record.trial, *record.partners] == [trial.number for trial in top]
    assert [member.family for member in model.classifier.members[::2]] == [
        trial.params["model"] for trial in top
    ]
    assert eartune.list_models(home=home)[-1].dev == dev_evaluation(model).uar
    assert eartune.evaluate(model).n == len(model.predict(table.file[:10].tolist())) == 10
    assert "was an ensemble" in eartune.report("mixed", home=home).path.read_text()
    assert run(study, home).registered[0].version == version
