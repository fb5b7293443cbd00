import json
import shutil
from itertools import product

import pandas as pd
import pytest

import eartune


@pytest.fixture
def clips(manifest, tmp_path, monkeypatch):
    """Puts different synthetic clips at these paths, below the current folder."""
    monkeypatch.chdir(tmp_path)
    sources = pd.read_csv(manifest).file

    def place(paths):
        for source, path in zip(sources, paths, strict=False):
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(manifest.parent / source, tmp_path / path)

    return place


@pytest.fixture
def init(cli):
    def run(*words):
        status, text, errors = cli("init", *words, "--no-embeddings", "--json")
        assert status == 0, errors
        return json.loads(text)

    return run


def names(form, speakers):
    """Three takes of two classes by each speaker, with each one's class."""
    combinations = product(speakers, ["calm", "loud"], [1, 2, 3])
    return {
        form.format(speaker=speaker, label=label, take=take, count=count): label
        for count, (speaker, label, take) in enumerate(combinations, 1)
    }


@pytest.mark.parametrize(
    ("form", "speakers"),
    [
        ("{speaker}_{label}_{take}.wav", ["AB0", "CD1", "EF0", "GH0"]),
        ("{label}-{take}-{speaker}.wav", ["ann", "bo", "cy", "di"]),
        ("{speaker}a{count}.wav", ["03", "08", "11", "15"]),
        ("{speaker}/{count}.wav", ["p225", "p226", "p227", "p228"]),
        ("{label}{take}, Baby {speaker}_{count}.5.wav", ["1810", "4", "55", "872"]),
    ],
)
def test_the_offered_pattern_finds_the_speakers(clips, init, form, speakers):
    labels = names(form, speakers)
    clips(labels)
    pd.DataFrame({"file": list(labels), "label": labels.values()}).to_csv("m.csv", index=False)
    first = init("m.csv")
    assert (first["speakers"], first["classes"]) == ([], {"calm": 12, "loud": 12})
    assert first["suggested_pattern"] in first["notes"][-1]
    second = init("m.csv", "--force", "--pattern", first["suggested_pattern"])
    assert (second["speakers"], second["suggested_pattern"]) == (sorted(speakers), None)
    (description,) = eartune.check("study.yaml", home="home").corpora.values()
    assert description.speakers == 4


def test_class_folders_keep_their_labels_with_or_without_a_label_field(clips, init):
    clips(names("calls/{label}/{speaker}_{take}.wav", "wxyz"))
    assert init("calls")["suggested_pattern"] == "{label}/{speaker}_*"
    for pattern in ("{label}/{speaker}_*", "{speaker}_*"):
        understood = init("calls", "--force", "--pattern", pattern)
        assert (understood["speakers"], len(understood["classes"])) == (list("wxyz"), 2)


def test_names_that_only_count_files_or_repeat_the_class_hold_no_speakers(clips, init):
    clips(f"calls/{label}/{label}_{take:03}.wav" for label in "abc" for take in range(1, 9))
    understood = init("calls")
    assert understood["suggested_pattern"] is None
    assert "Speakers are unknown" in understood["notes"][-1]


def test_init_shows_classes_speakers_and_parts(cli, manifest, tmp_path):
    rows = pd.read_csv(manifest).assign(split=["train"] * 50 + ["devel"] * 10)
    rows["file"] = [manifest.parent / file for file in rows.file]
    rows.to_csv(tmp_path / "m.csv", index=False)
    _, text, _ = cli("init", tmp_path / "m.csv", "--output", tmp_path / "study.yaml")
    assert "2: human (30), machine (30)" in text
    assert "speakers  6: " in text
    assert "train (50), dev (10); there is no test part" in text
    assert eartune.init(manifest, output=tmp_path / "other.yaml") == tmp_path / "other.yaml"


def test_folders_of_folds_are_not_taken_for_classes(clips, cli, tmp_path):
    clips(f"audio/fold{fold}/{fold}{label}-{label}-0.wav" for fold in "123" for label in "01")
    status, _, errors = cli("init", "audio")
    assert (status, "--pattern" in errors) == (2, True)
    assert not (tmp_path / "study.yaml").exists()
    status, text, _ = cli("init", "audio", "--pattern", "{fold}/*-{label}-*")
    assert (status, "2: 0 (3), 1 (3)" in text) == (0, True)


def test_one_init_finds_part_tables_odd_headers_and_the_audio(clips, init, tmp_path):
    (tmp_path / "labels").mkdir()
    clips(f"wav/take{number}.wav" for number in range(12))
    rows = pd.DataFrame({"Take": range(12), "Mood": list("ab") * 6, "SpkrID": sorted("xyz" * 4)})
    for part, speaker in (("train", "x"), ("dev", "y"), ("test", "z")):
        rows[rows.SpkrID == speaker].to_csv(f"labels/{part}_sent.csv", index=False)
    understood = init("labels/train_sent.csv", "--file", "take{Take}", "--label", "Mood")
    assert understood["parts"] == {"train": 4, "dev": 4, "test": 4}
    (description,) = eartune.check("study.yaml", home="home").corpora.values()
    assert description.counts["a"] == {"train": {"x": 2}, "dev": {"y": 2}, "test": {"z": 2}}
