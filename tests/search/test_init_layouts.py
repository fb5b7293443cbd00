"""One `init` for synthetic stand-ins of well-known corpora, and for each kind of target."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import eartune

PEOPLE = np.arange(24) // 4
PARTS = np.array(["train"] * 4 + ["dev", "test"])[PEOPLE]
NAMES = pd.Series([f"c{number}.wav" for number in range(24)])
MOODS = ["calm", "loud"] * 12


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "up" / "corpus").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "up" / "corpus")


@pytest.fixture
def init(cli):
    """What `init` understood, and what `check` then says of the study that it wrote."""

    def run(*words):
        status, text, errors = cli("init", *words, "--no-embeddings", "--json")
        assert status == 0, errors
        checked = eartune.check("study.yaml", home="home")
        return json.loads(text), *checked.corpora.values()

    return run


def audio(paths):
    for path in map(Path, paths):
        random = np.random.default_rng(list(bytes(path)))
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, random.normal(0, 0.1, 800), 8000, format="WAV")


def write(path, separator=",", /, **columns):
    """One table, or one for each part if the path has a place for the part's name."""
    rows = pd.DataFrame(columns)
    Path(path).parent.mkdir(exist_ok=True)
    tables = rows.groupby(PARTS) if "{}" in path else [("", rows)]
    for part, table in tables:
        table.to_csv(path.format(part), sep=separator, index=False)


def compare():
    names = [f"{part}_{n}.wav".replace("dev", "devel") for n, part in enumerate(PARTS)]
    audio(f"wav/{name}" for name in names)
    write("lab/labels.csv", file_name=names, label=np.where(PARTS == "test", "?", MOODS))
    return ["lab/labels.csv"], {"train": 16, "dev": 4, "test": 4}


def msp_podcast():
    audio("Audios/" + NAMES)
    write(
        "Labels/labels_consensus.csv",
        FileName=NAMES,
        EmoClass=["X", "O", *"NA" * 11],
        EmoAct=np.arange(24) / 5,
        SpkrID=[*PEOPLE[:7], "Unknown", *PEOPLE[8:23], "Unknown"],
        Split_Set=["Train"] * 16 + ["Development"] * 4 + ["Test1", "Test1", "Test2", "Test2"],
    )
    return ["Labels/labels_consensus.csv"], {"train": 13, "dev": 4, "test": 3}


def meld():
    dialogues = np.array([*np.arange(16) // 2, 0, 0, 1, 1, 0, 0, 1, 1])
    turns = np.arange(24) % 2
    videos = [
        f"{p}_splits/dia{d}_utt{t}.mp4" for p, d, t in zip(PARTS, dialogues, turns, strict=True)
    ]
    audio(video for video in videos if video != "dev_splits/dia1_utt1.mp4")
    columns = {"Sr No.": range(24), "Utterance": "Hi", "Speaker": ["Ann", "Bo", "Cy"] * 8}
    times = {"StartTime": "00:16:16,059", "EndTime": "00:16:21,731"}
    ids = {"Dialogue_ID": dialogues, "Utterance_ID": turns, "Season": 1, "Episode": 1}
    write("{}_sent_emo.csv", **columns, Emotion=MOODS, Sentiment="neutral", **ids, **times)
    return ["train_sent_emo.csv"], {"train": 16, "dev": 3, "test": 4}


def common_voice():
    audio("clips/" + NAMES)
    ages = ["teens", "fifties", "teens", ""] * 6
    write("{}.tsv", "\t", client_id=PEOPLE, path=NAMES, sentence='"Go', up_votes=2, age=ages)
    Path("validated.tsv").touch()
    return ["train.tsv", "--label", "age"], {"train": 12, "dev": 3, "test": 3}


def daic_woz():
    ids = np.arange(300, 324)
    audio(f"{number}_P/{number}_AUDIO.wav" for number in ids)
    table = "{}_split_Depression_AVEC2017.csv"
    write(table, Participant_ID=ids, PHQ8_Binary=[0, 1] * 12, PHQ8_Score=range(24), Gender=0)
    write(table.format("test"), participant_ID=ids[20:], Gender=0)
    return [table.format("train")], {"train": 16, "dev": 4, "test": 4}


def esc_50():
    audio("audio/" + NAMES)
    folds = np.minimum(PEOPLE + 1, 5)
    write("meta/esc50.csv", filename=NAMES, fold=folds, target=[0, 1] * 12, category=MOODS)
    return ["meta/esc50.csv"], None


def nemo():
    audio(NAMES)
    rows = pd.DataFrame({"audio_filepath": NAMES, "duration": 0.1, "offset": 0, "label": MOODS})
    for part, table in rows.groupby(PARTS):
        table.to_json(f"{part}_manifest.json", orient="records", lines=True)
    return ["train_manifest.json"], {"train": 16, "dev": 4, "test": 4}


def iemocap():
    for session in (1, 2, 3):
        dialogue = f"Ses0{session}F_impro01"
        turns = [f"{dialogue}_{sex}00{number}" for sex in "FM" for number in range(4)]
        audio(f"Session{session}/sentences/wav/{dialogue}/{turn}.wav" for turn in turns)
        lines = [
            f"[1.0 - 2.0]\t{turn}\t{('neu', 'ang')[n % 2]}\t[{n / 2}, 2.5, {session}.0]"
            for n, turn in enumerate(turns)
        ]
        path = Path(f"Session{session}/dialog/EmoEvaluation/{dialogue}.txt")
        path.parent.mkdir(parents=True)
        path.write_text("\n".join(lines))
    return ["."], None


def crema_d():
    codes = ["IEO_ANG_HI", "IEO_SAD_LO", "TIE_ANG_XX", "TIE_SAD_XX"]
    audio(f"AudioWAV/100{actor}_{code}.wav" for actor in range(6) for code in codes)
    write("VideoDemographics.csv", ActorID=range(1000, 1006), Age=30)
    return ["."], None


@pytest.mark.parametrize(
    "corpus", [compare, msp_podcast, meld, common_voice, daic_woz, esc_50, nemo, iemocap, crema_d]
)
def test_one_init_gives_a_study_that_passes_its_check(init, corpus):
    words, parts = corpus()
    understood, description = init(*words)
    assert (understood["kind"], len(description.classes)) == ("classification", 2)
    assert description.splits == parts if parts else description.examples == 24


def test_iemocaps_dimensions_are_several_targets(init):
    iemocap()
    understood, description = init(".", "--label", "valence,dominance")
    assert (understood["kind"], list(description.targets)) == (
        "regression",
        ["valence", "dominance"],
    )


@pytest.mark.parametrize(
    ("columns", "words", "kind"),
    [
        ({"label": [f"{n / 4}".replace(".", ",") for n in range(24)]}, [], "regression"),
        ({"grade": [1, 2, 3] * 8}, ["--label", "grade"], "regression"),
        ({"label": [1, 2, 3] * 8}, [], "classification"),
        ({"label": [1, 2, 3] * 8}, ["--kind", "regression"], "regression"),
        ({"label": np.arange(24) % 8 / 4}, ["--kind", "classification"], "classification"),
        ({"label": ["cry", "cry;sob", "sob", ""] * 6}, [], "multilabel"),
        ({"label": ["Yes, sir", "No, sir"] * 12}, [], "classification"),
        ({"a": [0, 1] * 12, "b": [1, 1, 0] * 8}, ["--label", "a", "--label", "b"], "multilabel"),
    ],
)
def test_the_labels_decide_the_kind(init, columns, words, kind):
    audio(NAMES)
    write("m.csv", file=NAMES, speaker=PEOPLE, **columns)
    understood, description = init("m.csv", *words)
    assert (understood["kind"], description.kind, description.decisions) == (kind, kind, 0)
    assert description.examples == 24


def test_a_word_among_numbers_is_named_by_init(cli):
    audio(NAMES)
    write("m.csv", file=NAMES, label=[*np.arange(23) / 4, "good"])
    status, _, errors = cli("init", "m.csv")
    assert (status, "row 25  label is 'good'" in errors) == (2, True)


def test_a_label_that_belongs_to_the_speaker_is_decided_for_each(init):
    audio(NAMES)
    write("m.csv", file=NAMES, speaker=PEOPLE, diagnosis=PEOPLE % 2)
    assert init("m.csv")[1].decisions == 6
    assert init("m.csv", "--force", "--decide-by", "")[1].decisions == 0


def test_ratings_reach_the_study_and_check_shows_their_agreement(init, cli):
    audio(NAMES)
    write("m.csv", file=NAMES, speaker=PEOPLE)
    ratings = [*range(24), *range(1, 25), *[0] * 24]
    raters = np.repeat(["p", "q", "p"], 24)
    scales = ["warm"] * 48 + ["fast"] * 24
    write("r.csv", file=[*NAMES] * 3, rater=raters, scale=scales, rating=ratings)
    understood, description = init("m.csv", "--ratings", "r.csv", "--ratings-where", "scale=warm")
    assert understood["targets"]["warm"]["max"] == 23.5
    assert description.agreement[0].one_against_rest == pytest.approx(1)
    assert "Krippendorff's alpha" in cli("check", "study.yaml", "--home", "home")[1]


def test_a_dataframe_serves_init_and_extract_returns_one():
    features = np.random.default_rng(0).normal(size=(24, 2)).astype(np.float32)
    rows = pd.DataFrame(features, columns=["f0", "f1"]).assign(label=MOODS, speaker=PEOPLE)
    study = eartune.init(rows, feature_columns="f*")
    assert '"data-table/' in study.read_text()
    frame = eartune.extract(study, home="home", workers=1, as_frame=True)
    np.testing.assert_array_equal(frame[["f0", "f1"]], features)
    assert frame["label"].tolist() == MOODS
    assert frame.groupby("speaker")["part"].nunique().max() == 1
    with pytest.raises(eartune.InputError, match="not int"):
        eartune.init(7, output="other.yaml")


def test_the_manuals_example_of_arrays_runs():
    page = (Path(__file__).parents[2] / "docs" / "corpora.md").read_text("utf-8")
    names = {}
    exec(page.split("```python\n")[1].split("```")[0], names)
    np.testing.assert_allclose(names["table"].filter(like="feature_"), names["features"], atol=1e-6)
