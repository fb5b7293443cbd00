import json
import shutil

import pandas as pd
import pytest
import soundfile
from sklearn import metrics

import eartune
from eartune.data_io.synthetic import addressee
from eartune.features.augmentation.copies import CONDITIONS, Condition
from eartune.search.commands.report import study_page
from eartune.search.engine.trial_store import find_study
from eartune.search.registry.uses import logged_uses
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client


@pytest.fixture(scope="module")
def used_home(searched_home, tmp_path_factory):
    """Evaluating adds to a version's log, so these tests share a copy of the home."""
    return shutil.copytree(searched_home, tmp_path_factory.mktemp("evaluated") / "mlruns")


@pytest.fixture(scope="module")
def model(used_home):
    return eartune.load_model("voices.addressee/1", home=used_home)


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    """Other people, with the same speaker ids."""
    return addressee.write_corpus(tmp_path_factory.mktemp("other"), speakers=3, clips=4, seed=5)


def test_the_test_part_is_scored_as_scikit_learn_scores_predict(model, manifest):
    rows = pd.read_csv(manifest, dtype=str)
    test = rows[rows.speaker.isin(model.classifier.record.groups["test"])]
    labels = model.predict([manifest.parent / file for file in test.file]).label
    result = eartune.evaluate(model)
    assert (result.n, result.speakers, result.uar_ci) == (10, 1, None)
    assert result.uar == pytest.approx(metrics.balanced_accuracy_score(test.label, labels))
    assert result.confusion.tolist() == metrics.confusion_matrix(test.label, labels).tolist()
    report = metrics.classification_report(test.label, labels, output_dict=True, zero_division=0)
    assert result.classes["human"]["precision"] == pytest.approx(report["human"]["precision"])


def test_used_audio_is_refused_under_another_name_and_format(model, manifest, tmp_path):
    rows = pd.read_csv(manifest, dtype=str)
    used = rows[rows.speaker.isin(model.classifier.record.groups["dev"])].file.iloc[0]
    soundfile.write(tmp_path / "new.flac", *soundfile.read(manifest.parent / used, dtype="int16"))
    (tmp_path / "m.csv").write_text("file,label,speaker\nnew.flac,human,stranger\n")
    with pytest.raises(eartune.InputError, match=r"row 2 .* tuned on new\.flac"):
        eartune.evaluate(model, tmp_path / "m.csv", speaker_dependent=True)


def test_used_speakers_are_refused_unless_the_user_says_which_figure_is_meant(model, strangers):
    with pytest.raises(eartune.InputError, match="--speaker-dependent"):
        eartune.evaluate(model, strangers)
    assert (
        "speaker-dependent" in eartune.evaluate(model, strangers, speaker_dependent=True).notes[0]
    )
    result = eartune.evaluate(model, strangers, new_speakers=True)
    assert not result.speaker_dependent
    assert result.uar_ci[0] < result.uar <= result.uar_ci[1]
    genders = pd.read_csv(strangers).gender.value_counts().to_dict()
    assert {name: part.n for name, part in result.by("Gender").items()} == genders


def test_labels_match_in_any_case_and_an_unknown_one_is_named(model, strangers):
    rows = pd.read_csv(strangers).assign(speaker="new")
    path = strangers.with_name("typed.csv")
    rows[rows.label == "human"].assign(label="HUMAN ").to_csv(path, index=False)
    result = eartune.evaluate(model, path)
    assert result.classes["machine"]["recall"] is None
    assert result.uar == result.classes["human"]["recall"]
    rows.assign(label="mashine").to_csv(path, index=False)
    with pytest.raises(eartune.InputError, match="did you mean machine"):
        eartune.evaluate(model, path)


def test_compare_pairs_the_same_examples(used_home, strangers):
    names, options = ["voices.addressee/1", "voices.addressee/2"], {"home": used_home}
    result = eartune.compare(*names, strangers, new_speakers=True, **options)
    first, second = (
        eartune.evaluate(name, strangers, new_speakers=True, **options) for name in names
    )
    assert result.difference == first.uar - second.uar
    assert result.difference_ci[0] < result.difference < result.difference_ci[1]
    same = eartune.compare(names[0], names[0], **options)
    assert (same.difference, same.mcnemar_p, same.first.n) == (0, 1, 10)


def test_the_studys_way_to_find_audio_is_not_forced_on_another_manifest(
    used_home, manifest, strangers
):
    model = eartune.load_model("voices.addressee/1", home=used_home)
    keys = {"audio": str(manifest.parent), "file": "{id}.wav", "pattern": "{split}_*"}
    model.classifier.record.study["corpora"]["voices"] |= keys
    assert eartune.evaluate(model, strangers, new_speakers=True).n == 12


def uses(home, number):
    version = eartune.load_model(f"voices.addressee/{number}", home=home).version
    return logged_uses(version.tags)


def test_conditions_score_degraded_audio_and_reach_mlflow_and_the_report(cli, home):
    status, out, _ = cli("evaluate", "voices.addressee/1", "--conditions", "--home", home, "--json")
    figures = json.loads(out)
    assert status == 0 and list(figures["conditions"]) == ["clean", *CONDITIONS]
    assert figures["conditions"]["clean"]["uar"] == figures["uar"]

    model = eartune.load_model("voices.addressee/1", home=home)
    result = eartune.evaluate(model, conditions=True)
    examples = result.corpus.examples
    for name in "noise", "telephone":
        signals = []
        for (clip,), (key,) in zip(examples["clips"], examples["clip_keys"], strict=True):
            signal, rate = soundfile.read(clip.file, dtype="float32")
            signals.append(Condition(name).apply(signal, rate, key))
        answers = model.predict(signals, rate)
        expected = answers[model.classes].to_numpy()
        assert result.conditions[name].probabilities == pytest.approx(expected, abs=1e-3)
        assert result.probabilities != pytest.approx(expected, abs=1e-3)
        uar = metrics.balanced_accuracy_score(examples["label"], answers["label"])
        assert figures["conditions"][name]["uar"] == pytest.approx(uar)

    scores = [row["uar"] for row in figures["conditions"].values()]
    client = open_client(Home.at(home))
    logged = client.get_run(model.version.run_id).data.metrics
    assert [logged[f"test_uar_{name}"] for name in figures["conditions"]] == scores
    table = client.list_artifacts(model.version.run_id, "conditions")[-1]
    stored = client.download_artifacts(model.version.run_id, table.path, str(home.parent))
    assert pd.read_csv(stored)["uar"].tolist() == pytest.approx(scores)
    page = study_page(find_study("svm", Home.at(home)), Home.at(home))
    (section,) = (section for section in page.sections if section.title == "Uses of test data")
    assert section.blocks[0].frame["UAR"].tolist() == scores


def test_each_use_of_test_data_is_logged_and_dev_predictions_are_no_use(cli, home, strangers):
    before = len(uses(home, 1))
    on_dev = eartune.compare("svm", "lstm", home=home)
    eartune.evaluate("voices.addressee/1", dev=True, home=home)
    assert len(uses(home, 1)) == before
    first, second = (eartune.load_model(name, home=home) for name in on_dev.names)
    assert (on_dev.part, on_dev.names) == ("dev", ("voices.addressee/1", "voices.addressee/2"))
    assert on_dev.difference == pytest.approx(first.dev - second.dev)
    assert set(on_dev.first.corpus.examples["group"]) == set(first.classifier.record.groups["dev"])

    result = eartune.evaluate(first)
    eartune.evaluate(first, strangers, new_speakers=True)
    assert cli("compare", "svm", "voices.addressee/1", "--test", "--home", home)[0] == 0
    logged = uses(home, 1)[before:]
    assert [(use.command, use.data, use.n) for use in logged[:3]] == [
        ("evaluate", "test part", 10),
        ("evaluate", strangers.name, 12),
        ("compare", "test part", 10),
    ]
    assert logged[0].scores["macro_f1"] == result.macro_f1
    run = open_client(Home.at(home)).get_run(first.version.run_id)
    assert run.data.metrics["test_uar"] == result.uar
    assert logged_uses(run.data.tags)[before:] == logged


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compare", "svm", "lstm", "other.csv", "--dev"], "takes no manifest"),
        (["compare", "svm", "lstn"], "lstn is no registered model"),
        (["evaluate", "voices.addressee", "--dev", "--conditions"], "takes no manifest"),
    ],
)
def test_options_that_do_not_fit_are_refused(cli, used_home, words, message):
    status, _, error = cli(*words, "--home", used_home)
    assert status == 2 and message in error
