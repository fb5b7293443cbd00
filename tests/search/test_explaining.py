"""Explanations of models whose synthetic data have a planted cause."""

import json
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import soundfile
from encoders import REFERENCES
from sounds import RATE

import eartune
from eartune.models.explanation.association import associate
from eartune.models.storage import save_classifier
from eartune.models.tasks.regression import Regression
from eartune.models.trial import run_trial
from eartune.search.commands import explain as command
from eartune.search.commands.explain import explain
from eartune.search.engine.checkpoints import FolderCheckpoints
from eartune.search.engine.ensembles import join
from eartune.search.registry.packaging import DATA
from eartune.search.storage.home import Home
from eartune.search.study.features import StudyExtraction, training_sets
from eartune.search.study.plan import make_plan

ROWS = 240


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """Trains one trial of each family in this process, and loads their ensemble from a folder."""

    def run(name, source, **settings):
        folder = tmp_path_factory.mktemp(name)
        settings = {"model": "ridge", "folds": 3} | settings
        study = eartune.Study(task=name, corpora={name: source}, **settings)
        plan = make_plan(study, Home.at(folder / "mlruns"))
        extraction = StudyExtraction(plan)
        data = plan.search_data(training_sets(plan, extraction.by_corpus(extraction.finish())))
        checkpoints = FolderCheckpoints(plan, name)
        checkpoints.wanted = set(range(len(study.model)))
        for number, family in enumerate(study.model):
            recipe = plan.space.recipe(partial(first_choice, family))
            checkpoints.save(number, recipe, run_trial(data, recipe, seed=0))
        trials = [checkpoints.load(number, name) for number in checkpoints.wanted]
        save_classifier(join(trials, dev=0), folder / DATA)
        return eartune.load_model(folder, home=plan.home.path)

    return run


def first_choice(family, parameter, domain):
    if parameter == "model":
        return family
    return domain[0] if isinstance(domain, tuple) else domain.low


def random_table(names):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, len(names))).round(4), columns=names)
    return table.assign(speaker=[f"s{row % 12}" for row in range(ROWS)])


def as_source(table, folder, key="table", **settings):
    table.to_csv(folder / "rows.csv", index=False)
    if key == "table":
        names = table.columns[: table.columns.get_loc("speaker")]
        settings["feature_columns"] = list(names)
    return {key: folder / "rows.csv", **settings}


def by_name(factors):
    return {factor.name: factor for factor in factors}


def test_a_ratings_causes_come_in_order_with_their_direction_and_size(train, tmp_path):
    table = random_table(["pitch", "pause_time", "jitter", "shimmer", "shoe_size"])
    table["label"] = 50 + 4 * table["pitch"] - 3 * table["pause_time"]
    table.loc[::7, "jitter"] = np.nan
    found = explain(train("rating", as_source(table, tmp_path), kind="regression"))

    first, second, *others = found.features
    assert (first.name, first.group, first.lowers, first.stability) == ("pitch", "pitch", None, 1)
    assert (second.name, second.group, second.raises) == ("pause_time", "timing", None)
    assert first.raises == second.lowers == "label"
    # For independent causes, the importance is the weight over the length of all the weights.
    assert [first.importance, second.importance] == pytest.approx([4 / 5, 3 / 5], abs=0.07)
    assert all(other.importance < 0.05 for other in others)
    assert [group.name for group in found.groups[:2]] == ["pitch", "timing"]
    # With its cause swapped, a CCC of 1 falls by that cause's share of the variance.
    losses = {group.name: group.score_loss for group in found.groups}
    expected = {"pitch": 16 / 25, "timing": 9 / 25, "voice quality": 0, "other": 0}
    assert losses == pytest.approx(expected, abs=0.1)


def test_each_label_has_its_own_cause(train, tmp_path):
    table = random_table(["a", "b", "c"])
    table["loud"] = (table["a"] > 0).astype(int)
    table["slow"] = (table["b"] < 0).astype(int)
    source = as_source(table, tmp_path, columns={"label": ["loud", "slow"]})
    features = by_name(explain(train("labels", source, kind="multilabel")).features)
    assert (features["a"].raises, features["b"].lowers) == ("loud", "slow")
    assert features["c"].importance < 0.3 * features["b"].importance


def test_one_cause_is_found_among_very_many_features_in_an_ensemble(train, tmp_path):
    table = random_table([f"x{number}" for number in range(200)])
    table["label"] = np.where(table["x117"] > 0, "high", "low")
    model = train("wide", as_source(table, tmp_path), model=["ridge", "svm"])
    assert model.classifier.record.partners
    best, next_best, *_ = explain(model).features
    assert (best.name, best.raises, best.lowers, best.stability) == ("x117", "high", "low", 1)
    assert best.importance > 2 * next_best.importance


def test_two_measures_of_one_thing_whose_weights_cancel_are_reported_together(train, tmp_path):
    table = random_table(["jitter", "jitter_again", "pitch"])
    table["jitter_again"] = table["jitter"] + 0.3 * table["jitter_again"]
    table["label"] = 3 * table["jitter"] - 2 * table["jitter_again"] + 2 * table["pitch"]
    pitch, jitter = explain(train("twins", as_source(table, tmp_path), kind="regression")).features
    assert (pitch.name, pitch.relatives) == ("pitch", [])
    assert (jitter.name, jitter.relatives, jitter.raises) == ("jitter", ["jitter_again"], "label")


def test_a_cause_that_works_both_ways_has_no_direction(train, tmp_path):
    table = random_table(["a", "b", "c"])
    table["label"] = np.where(table["b"].abs() > 0.7, "extreme", "middling")
    space = {"kernel": "rbf", "C": 3}
    best = explain(train("curved", as_source(table, tmp_path), model="svm", space=space)).features[
        0
    ]
    assert (best.name, best.raises, best.lowers) == ("b", None, None)


@pytest.mark.parametrize(("family", "space"), [("ridge", {}), ("svm", {"C": 1})])
def test_a_model_that_has_memorised_noise_loses_nothing(train, tmp_path, family, space):
    table = random_table([f"x{number}" for number in range(200)])
    table["label"] = np.random.default_rng(1).choice(["yes", "no"], ROWS)
    model = train(f"noise-{family}", as_source(table, tmp_path), model=family, space=space)
    assert abs(explain(model).groups[0].score_loss) < 0.1

    # On examples that it was trained on, the same noise seems to be worth much.
    record = model.classifier.record.model_copy(update={"refit": True})
    seen = explain(replace(model, classifier=replace(model.classifier, record=record)))
    assert seen.groups[0].score_loss > 0.25
    assert "has seen" in seen.notes[0]


def test_the_folds_of_a_first_release_model_are_recovered(train, tmp_path):
    table = random_table(["a", "b", "c"])
    table["label"] = np.where(table["a"] + table["b"] ** 2 > 1, "yes", "no")
    model = train("old", as_source(table, tmp_path), model="svm", space={"C": 0.01})
    record = model.classifier.record.model_copy(update={"dev_folds": None})
    members = [replace(member, fold=None) for member in model.classifier.members]
    classifier = replace(model.classifier, record=record, members=members)
    recovered = explain(replace(model, classifier=classifier)).features
    for feature, expected in zip(recovered, explain(model).features, strict=True):
        assert feature.name == expected.name
        assert (feature.low, feature.high) == pytest.approx((expected.low, expected.high), abs=1e-4)


def test_the_word_that_gives_the_class_away_is_found(train, tmp_path):
    rng = np.random.default_rng(0)
    fillers = [f"word{number}" for number in range(30)]
    table = random_table([])
    table["label"] = rng.choice(["order", "chat"], ROWS)
    table["text"] = [" ".join(rng.choice(fillers, 6)) for _ in range(ROWS)]
    table.loc[table["label"] == "order", "text"] += ", Please!"
    source = as_source(table, tmp_path, "manifest")
    model = train("text", source, model="svm", features="ngrams", space={"C": 1})
    found = explain(model)
    best = found.features[0]
    assert (best.name, best.group, best.raises, best.stability) == ("please", "words", "order", 1)
    assert found.groups[0].score_loss > 0.35
    with pytest.raises(eartune.InputError, match="reads ngrams, which one audio file cannot give"):
        explain(model, "clip.wav")


def syllables(rng, pitches):
    """A buzz of 0.2 s at each of these pitches, with a level and a timbre of its own."""
    time = np.arange(round(0.2 * RATE)) / RATE
    parts = []
    for pitch in pitches:
        harmonics = np.arange(pitch, 4000, pitch)[:, np.newaxis]
        strengths = rng.uniform(0.3, 1, harmonics.shape) / (1 + harmonics / rng.uniform(200, 1500))
        buzz = (strengths * np.sin(2 * np.pi * harmonics * time)).sum(axis=0)
        parts.append(buzz / buzz.std() * np.hanning(len(time)) ** 0.5 * rng.uniform(0.03, 0.06))
    signal = np.concatenate(parts)
    return signal + rng.normal(0, rng.uniform(0.0005, 0.003), len(signal))


@pytest.fixture(scope="module")
def tunes(tmp_path_factory):
    """Clips of four syllables. In those labelled `high`, any one of them is an octave higher."""
    folder = tmp_path_factory.mktemp("tunes")
    rng = np.random.default_rng(0)
    rows = []
    for number in range(60):
        label = ["low", "high"][number % 2]
        pitches = rng.uniform(110, 130, 4)
        if label == "high":
            pitches[rng.integers(4)] *= 2
        soundfile.write(folder / f"{number}.wav", syllables(rng, pitches), RATE)
        rows.append({"file": f"{number}.wav", "label": label, "speaker": f"s{number // 6}"})
    return as_source(pd.DataFrame(rows), folder, "manifest")


@pytest.fixture(scope="module")
def pitch_model(train, tunes):
    return train("functionals", tunes, features="egemaps")


@pytest.fixture
def one_high_syllable(tmp_path):
    """After a second of silence, four syllables, of which the third is high: from 1.4 to 1.6 s."""
    signal = syllables(np.random.default_rng(1), [120, 120, 240, 120])
    soundfile.write(tmp_path / "clip.wav", np.pad(signal, (RATE, 0)), RATE)
    return tmp_path / "clip.wav"


def test_pitch_is_found_in_audio_without_touching_the_test_part(pitch_model, monkeypatch):
    extract = Mock(wraps=command.features_of)
    monkeypatch.setattr(command, "features_of", extract)
    found = explain(pitch_model)
    best = found.features[0]
    assert (best.group, best.raises, best.lowers, best.stability) == ("pitch", "high", "low", 1)
    # A high syllable also thins out the harmonics, which the spectrum's many features show.
    assert {group.name for group in found.groups[:2]} == {"pitch", "spectrum"}
    test_keys = {key for key, _ in pitch_model.classifier.record.test_examples}
    assert test_keys
    ((corpus,), _) = extract.call_args.args
    assert test_keys.isdisjoint(corpus.examples["key"])


def test_the_stretch_with_the_cause_matters_most(pitch_model, one_high_syllable):
    found = explain(pitch_model, one_high_syllable)
    assert found.answer["label"] == "high"
    assert found.stretches[0].start == pytest.approx(1, abs=0.05)
    most = max(found.stretches, key=lambda stretch: stretch.importance)
    assert 1.4 < (most.start + most.end) / 2 < 1.6
    assert most.output == "high"
    assert most.effect > 0
    best = found.features[0]
    assert (best.group, best.raises) == ("pitch", "high")
    assert best.value > best.typical


def test_a_clip_is_explained_without_the_corpus(pitch_model, one_high_syllable, tunes):
    moved = tunes["manifest"].rename(tunes["manifest"].with_suffix(".away"))
    try:
        found = explain(pitch_model, one_high_syllable)
        with pytest.raises(eartune.InputError, match=r"rows\.csv"):
            explain(pitch_model)
    finally:
        moved.rename(tunes["manifest"])
    assert found.stretches
    assert not found.features
    assert "Only the stretches" in found.notes[-1]


def test_a_clip_without_speech_is_refused(pitch_model, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(RATE), RATE)
    with pytest.raises(eartune.InputError, match=r"quiet\.wav holds no speech"):
        explain(pitch_model, tmp_path / "quiet.wav")


def test_an_ensemble_of_two_feature_sets_is_explained_by_both(train, tunes):
    space = {"features": ["egemaps", "egemaps-lld"], "epochs": 2}
    model = train("mixed", tunes, model=["ridge", "attention"], folds=2, space=space)
    found = explain(model)
    names = by_name(found.features)
    assert names["F0semitoneFrom27.5Hz_sma3nz"].importance > 0
    assert any("_stddevNorm" in name and names[name].importance > 0 for name in names)
    assert by_name(found.groups)["pitch"].size == 10 + 1


def test_a_network_on_frames_is_explained_by_its_descriptors(train, tunes):
    space = {"epochs": 12, "width": 16, "window": 0.5, "learning_rate": 0.01, "mixup_k": 0}
    model = train("frames", tunes, model="attention", features="egemaps-lld", folds=1, space=space)
    found = explain(model)
    assert len(found.features) == 25
    pitch = by_name(found.features)["F0semitoneFrom27.5Hz_sma3nz"]
    assert pitch in found.features[:5]
    assert pitch.raises == "high"
    assert "one fold" in found.notes[0]


@pytest.mark.usefixtures("pitch_model")  # It has put the plain measures into the cache.
def test_an_encoder_is_explained_by_layers_and_by_associations(train, tunes, cli):
    pytest.importorskip("onnxruntime")
    encoder = {"model": str(REFERENCES / "wav2vec2"), "layers": [0, 0.5]}
    model = train("encoder", tunes, features="embeddings", extractors={"embeddings": encoder})
    status, printed, _ = cli("explain", model.reference, "--home", model.home.path, "--json")
    found = json.loads(printed)
    assert status == 0
    assert sorted(layer["name"][-7:] for layer in found["layers"]) == ["layer 0", "layer 1"]
    assert {feature["basis"] for feature in found["features"]} == {"association"}
    best = next(feature for feature in found["features"] if feature["group"] == "pitch")
    assert best["raises"] == "high"
    shares = {group["name"]: group["importance"] for group in found["groups"]}
    assert shares["pitch"] > shares["timing"]
    assert "not what causes them" in found["notes"][-1]


def test_associations_are_the_planted_shares_of_the_variance():
    rng = np.random.default_rng(0)
    measures = rng.normal(size=(2000, 3)).astype(np.float32)
    unmeasured = rng.normal(size=2000)
    outputs = 0.5**0.5 * measures[:, 0] - 0.2**0.5 * measures[:, 1] + 0.3**0.5 * unmeasured
    names = ["pitch_median", "pause_rate", "hnr"]
    folds = np.arange(2000) % 4
    found = associate(measures, names, outputs[:, np.newaxis], Regression(("rating",)), folds)
    assert found.accounted == pytest.approx(0.7, abs=0.04)
    shares = {group.name: group.importance for group in found.groups}
    assert shares == pytest.approx({"pitch": 0.5, "timing": 0.2, "voice quality": 0}, abs=0.04)
    directions = [(feature.raises, feature.lowers) for feature in found.features]
    assert directions == [("rating", None), (None, "rating"), (None, None)]


def test_the_command_prints_plain_words(pitch_model, one_high_syllable, cli):
    words = ["explain", pitch_model.reference, one_high_syllable, "--home", pitch_model.home.path]
    status, printed, _ = cli(*words)
    assert status == 0
    assert "answers high" in printed
    assert "pitch: " in printed
    assert "raises high" in printed
    assert "F0semitone" not in printed
