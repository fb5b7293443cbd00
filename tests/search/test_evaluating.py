import pandas as pd
import pytest
import soundfile
from sklearn import metrics

import eartune
from eartune.data_io.synthetic import addressee


@pytest.fixture(scope="module")
def model(searched_home):
    return eartune.load_model("voices.addressee/1", home=searched_home)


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


def test_compare_pairs_the_same_examples(searched_home, strangers):
    names, options = ["voices.addressee/1", "voices.addressee/2"], {"home": searched_home}
    result = eartune.compare(*names, strangers, new_speakers=True, **options)
    first, second = (
        eartune.evaluate(name, strangers, new_speakers=True, **options) for name in names
    )
    assert result.difference == first.uar - second.uar
    assert result.difference_ci[0] < result.difference < result.difference_ci[1]
    same = eartune.compare(names[0], names[0], **options)
    assert (same.difference, same.mcnemar_p, same.first.n) == (0, 1, 10)


def test_the_studys_way_to_find_audio_is_not_forced_on_another_manifest(
    searched_home, manifest, strangers
):
    model = eartune.load_model("voices.addressee/1", home=searched_home)
    keys = {"audio": str(manifest.parent), "file": "{id}.wav", "pattern": "{split}_*"}
    model.classifier.record.study["corpora"]["voices"] |= keys
    assert eartune.evaluate(model, strangers, new_speakers=True).n == 12
