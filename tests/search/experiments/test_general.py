"""The model for unknown audio, and adapting it, on synthetic tables of features."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import eartune
from eartune.models.generalisation import Entry, train_general
from eartune.models.outcome import Scores
from eartune.models.recipe import Recipe
from eartune.search.engine.general import corpora_share_speakers, general_trials
from eartune.search.engine.trial_store import Trial
from eartune.search.experiments.experiment import predictions
from eartune.search.storage.home import Home
from eartune.search.study.features import StudyExtraction, training_sets
from eartune.search.study.plan import make_plan

CLASSES = np.array(["calm", "loud", "sad"])
FEATURES = [f"f{number}" for number in range(8)]
RIDGE = Recipe("ridge", ("table",), {"balance": True, "scaling": "z", "clip": 3, "relevance": 0})


def setting(seed, *, shift=0.0, gain=1.0, count=90, mix=(1, 1, 1)):
    """Each class shows in a feature of its own. The setting shifts the first, and scales all."""
    rng = np.random.default_rng(seed)
    labels = np.resize(np.repeat(range(3), mix), count)
    values = rng.normal(size=(count, len(FEATURES)))
    values[np.arange(count), labels] += 3.5
    values[:, 0] += shift
    speakers = [f"{seed}-{row * 6 // count}" for row in range(count)]
    table = pd.DataFrame(values * gain, columns=FEATURES)
    return table.assign(label=CLASSES[labels], speaker=speakers)


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def uar(model, table, folder):
    answers = model.predict(saved(table[FEATURES], folder / "scored.csv"))["label"]
    return recall_score(table["label"], answers, average="macro")


def study_in(folder, tables, **changes):
    corpora = {
        name: {"table": saved(table, folder / f"{name}.csv"), "feature_columns": FEATURES}
        for name, table in tables.items()
    }
    settings = {"task": "manner", "model": "ridge", "folds": 2, "trials": 1}
    return eartune.Study(**{"corpora": corpora} | settings | changes)


def search_data(folder, tables, **changes):
    plan = make_plan(study_in(folder, tables, **changes), Home.at(folder / "home"))
    extraction = StudyExtraction(plan)
    return plan, plan.search_data(training_sets(plan, extraction.by_corpus(extraction.finish())))


@pytest.fixture(scope="module")
def searched(tmp_path_factory, shared_home):
    tables = {"low": setting(1, shift=-2), "middle": setting(2), "high": setting(3, shift=2)}
    study = study_in(tmp_path_factory.mktemp("settings"), tables, name="settings")
    return eartune.run_study(study, home=shared_home, workers=1)


@pytest.fixture(scope="module")
def general(searched, shared_home):
    return eartune.load_model("general.manner", home=shared_home)


def test_a_study_of_several_corpora_registers_a_general_model(
    searched, general, shared_home, tmp_path
):
    names = [version.name for version in searched.registered]
    assert names == ["low.manner", "middle.manner", "high.manner", "general.manner"]
    unknown = setting(4, shift=1, count=300)
    specialist = eartune.load_model("low.manner", home=shared_home)
    assert uar(general, unknown, tmp_path) > uar(specialist, unknown, tmp_path) + 0.05
    # Only a score on left-out corpora feels their shifts.
    assert general.dev < specialist.dev - 0.05


def test_a_left_out_corpus_is_not_trained_on(tmp_path):
    contrary = setting(3).replace({"label": {"calm": "loud", "loud": "sad", "sad": "calm"}})
    _, data = search_data(tmp_path, {"a": setting(1), "b": contrary})
    general = train_general(data, [Entry(RIDGE, 0)], most=1, share_speakers=False)
    assert max(data.scores(general.predictions).by_corpus.values()) < 0.15


def test_corpora_with_the_same_speakers_do_not_pass_for_unseen(tmp_path):
    """Each speaker has one class and one voice, so only a leak could tell the classes apart."""
    rng = np.random.default_rng(0)
    speakers = np.tile(range(12), 8)
    values = rng.normal(size=(12, 60))[speakers] + rng.normal(0, 0.05, (96, 60))
    table = pd.DataFrame(values).add_prefix("f").assign(speaker=speakers, split="train")
    table = table.assign(label=CLASSES[speakers % 3], room=np.repeat(["a", "b"], 48))
    source = {"table": saved(table, tmp_path / "rooms.csv"), "feature_columns": ["f*"]}
    corpora = {room: source | {"where": {"room": room}} for room in "ab"}
    plan, data = search_data(tmp_path, {}, corpora=corpora)
    honest, leaky = (
        data.scores(train_general(data, [Entry(RIDGE, 0)], most=1, share_speakers=s).predictions)
        for s in (corpora_share_speakers(plan), False)
    )
    assert honest.dev < 0.65 < 0.95 < leaky.dev


def test_the_trial_that_transfers_wins_over_the_one_that_fits_its_corpus(tmp_path):
    """A strong cue has opposite meanings in the corpora. Weighting by relevance leans on it."""
    tables = {"a": setting(1), "b": setting(2)}
    for sign, table in zip((1, -1), tables.values(), strict=True):
        table["f7"] += sign * 40 * table["label"].map({"calm": -1, "loud": 0, "sad": 1})
    _, data = search_data(tmp_path, tables)
    leaning = RIDGE._replace(params=RIDGE.params | {"relevance": 2})
    general = train_general(
        data, [Entry(leaning, 0), Entry(RIDGE, 0)], most=1, share_speakers=False
    )
    assert general.shares == [0, 1]


def test_the_scheme_general_scores_each_corpus_as_deployed_and_adapted(tmp_path, solve):
    tables = {"a": setting(1), "b": setting(2), "c": setting(3, shift=9)}
    found = solve("cross-corpus", study_in(tmp_path, tables), schemes="general", all_speakers=True)
    assert [(row["test"], row["n"]) for row in found.rows] == [("a", 90), ("b", 90), ("c", 90)]
    shifted = found.rows[-1]
    assert shifted["deployed_uar"] < 0.8 < 0.9 < min(shifted["uar"], shifted["adapted_uar"])
    table = predictions(found.plan, found.results).query("corpus == 'c'")
    for part in ("deployed", "adapted"):
        recall = recall_score(table["truth"], table[f"{part}_label"], average="macro")
        assert shifted[f"{part}_uar"] == pytest.approx(recall)
    *_, cell = found.results
    speakers = found.plan.corpora[2].examples["group"]
    for unlabelled, scored in cell.adapting[2]:
        assert not set(speakers[unlabelled]) & set(speakers[scored])


def test_adapting_undoes_a_shift_and_writes_a_whole_model(general, shared_home, cli, tmp_path):
    new = {"shift": 12, "gain": 5}
    unlabelled = saved(setting(5, **new)[FEATURES], tmp_path / "new.csv")
    folder = tmp_path / "adapted"
    words = "adapt", "general.manner", unlabelled, "--output", folder, "--home", shared_home
    status, printed, _ = cli(*words, "--light", "--json")
    assert (status, json.loads(printed)["path"]) == (0, str(folder))
    adapted = eartune.load_model(folder)
    scored = setting(6, **new)
    assert uar(general, scored, tmp_path) < 0.8 < 0.9 < uar(adapted, scored, tmp_path)
    assert "90 unlabelled examples" in (folder / "README.md").read_text()
    assert general.predict(unlabelled)["warning"].notna().mean() > 0.9
    assert adapted.predict(unlabelled)["warning"].notna().mean() < 0.1
    assert "already exists" in cli(*words)[2]
    with pytest.raises(eartune.InputError, match="already adapted"):
        eartune.adapt(folder, unlabelled, tmp_path / "twice")


def test_a_skewed_mix_costs_less_than_under_plain_normalisation(general, tmp_path):
    skewed = setting(5, count=160, mix=(14, 1, 1))[FEATURES]
    path = saved(skewed, tmp_path / "new.csv")
    folder = eartune.adapt(general, path, tmp_path / "adapted", force=True, light=True)
    scored = setting(6, count=600)
    (member,) = general.classifier.members
    centre, spread = skewed.mean().to_numpy("f4"), skewed.std().to_numpy("f4")
    scaler = replace(member.preprocessor.scaler, centre=centre, gain=1 / spread)
    member = replace(member, preprocessor=replace(member.preprocessor, scaler=scaler))
    plain = replace(general, classifier=replace(general.classifier, members=[member]))
    assert uar(eartune.load_model(folder), scored, tmp_path) > uar(plain, scored, tmp_path) + 0.04


def test_many_examples_teach_a_head_the_new_setting_s_own_cues(general, tmp_path):
    def with_other_cues(table):
        cues = pd.get_dummies(table["label"]).to_numpy(float)
        table[FEATURES[:3]] -= 1.5 * cues
        table[FEATURES[3:6]] += 6 * cues
        return table

    unlabelled = with_other_cues(setting(5, count=300))[FEATURES]
    scored = with_other_cues(setting(6, count=600))
    scores = []
    for count in (150, 300):
        path = saved(unlabelled.head(count), tmp_path / "new.csv")
        folder = eartune.adapt(general, path, tmp_path / f"of {count}", light=True)
        scores.append(uar(eartune.load_model(folder), scored, tmp_path))
    assert scores[1] > scores[0] + 0.05


def test_examples_of_one_class_get_a_warning_and_a_fair_mix_none(general, tmp_path, capsys):
    for name, mix in {"calm": (1, 0, 0), "mixed": (1, 1, 1)}.items():
        path = saved(setting(5, mix=mix)[FEATURES], tmp_path / f"{name}.csv")
        eartune.adapt(general, path, tmp_path / name, light=True)
        assert ("the same answer" in capsys.readouterr().err) == (name == "calm")


def test_examples_that_the_model_cannot_tell_apart_are_refused_unless_forced(general, tmp_path):
    alike = saved(setting(5)[FEATURES].assign(f0=3, f1=0, f2=0), tmp_path / "new.csv")
    with pytest.raises(eartune.InputError, match="same class or value"):
        eartune.adapt(general, alike, tmp_path / "adapted")
    assert eartune.adapt(general, alike, tmp_path / "adapted", force=True, light=True).is_dir()


def test_too_few_examples_are_refused_however_often_they_are_repeated(general, tmp_path):
    repeated = pd.concat([setting(5, count=12)[FEATURES]] * 5)
    with pytest.raises(eartune.InputError, match=r"at least 20 different examples.* are 12"):
        eartune.adapt(general, saved(repeated, tmp_path / "new.csv"), tmp_path / "adapted")
    assert not (tmp_path / "adapted").exists()


def test_few_networks_are_tried_and_ridge_also_without_deviations(make_study):
    def trial(number, model, seconds=1, **params):
        scores = Scores(1 - number / 100, {}, 0)
        params = {"model": model, "features": "embeddings", "number": number} | params
        return Trial(number, "complete", params, "", seconds, [], result=scores)

    trials = [trial(number, "attention", 30, epochs=5) for number in range(4)]
    trials += [trial(4, "svm"), trial(5, "svm"), trial(6, "ridge", pooling="mean+std")]

    def tried(stated, time):
        chosen = general_trials(trials, make_study(space={"ridge": stated}, time=time))
        return [trial.params.get("pooling", trial.number) for trial in chosen]

    assert tried({}, None) == [0, 4, "mean+std", 1, 5, "mean"]
    assert tried({"pooling": "mean+std"}, 100) == [4, "mean+std", 5]
