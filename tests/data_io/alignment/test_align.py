import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eartune
from eartune.data_io.alignment import aligner
from eartune.data_io.alignment.pronouncing import pronunciations, split_words
from eartune.data_io.errors import InputError

pocketsphinx = pytest.importorskip("pocketsphinx", reason="needs the asr extra")


@pytest.fixture
def given(shared):
    return pd.read_csv(shared / "data" / "harper-valley-call" / "words.csv").assign(dialogue="c")


@pytest.fixture
def run(shared, tmp_path):
    folder = shared / "data" / "harper-valley-call"
    (tmp_path / "recordings.csv").write_text(
        f"dialogue,speaker,file,offset\nc,caller,{folder}/caller.wav,0\n"
        f"c,agent,{folder}/agent.wav,2.051\n"
    )

    def run(turns, **options):
        if not isinstance(turns, str):
            turns = turns.to_csv(index=False)
        (tmp_path / "turns.csv").write_text(turns, encoding="utf-8")
        paths = (f"{tmp_path}/{name}.csv" for name in ("turns", "recordings", "words"))
        return eartune.align(*paths, **options), pd.read_csv(tmp_path / "words.csv")

    return run


def turns_of(words):
    turn = (words["speaker"] != words["speaker"].shift()).cumsum()
    return words.groupby(turn).agg(
        dialogue=("dialogue", "first"),
        speaker=("speaker", "first"),
        start=("start", "min"),
        end=("end", "max"),
        text=("word", " ".join),
    )


def assert_aligned(found, given):
    found, given = (words.sort_values(["speaker", "start"]) for words in (found, given))
    assert found["word"].tolist() == given["word"].tolist()
    errors = np.abs(found[["start", "end"]].to_numpy() - given[["start", "end"]].to_numpy())
    assert np.median(errors) < 0.05
    assert np.mean(errors < 0.2) > 0.85


def test_turns_with_times(run, given):
    assert_aligned(run(turns_of(given))[1], given)


@pytest.mark.parametrize("window", [30.0, 7.0], ids=["at once", "as a long call"])
def test_turns_without_times(run, given, monkeypatch, window):
    monkeypatch.setattr(aligner, "WINDOW", window)
    assert_aligned(run(turns_of(given).drop(columns=["start", "end"]))[1], given)


def test_unknown_words_digits_and_punctuation_keep_their_place(run, given):
    text = "[noise] I lostt my débit-card… Can you send me a new 1?!"
    _, found = run(f"dialogue,speaker,start,end,text\nc,caller,17,20.5,{text}")
    assert " ".join(found["word"]) == "I lostt my débit-card Can you send me a new 1"
    starts = given.query("17 < start < 20 and word != 'card'")["start"]
    np.testing.assert_allclose(found["start"], starts, atol=0.15)


def test_a_model_folder_is_used(run, tmp_path):
    model = tmp_path / "model"
    (model / "acoustic").mkdir(parents=True)
    for file in Path(pocketsphinx.get_model_path("en-us/en-us")).iterdir():
        (model / "acoustic" / file.name).symlink_to(file)
    (model / "own.dic").write_text("моя M AY\nдебет D EH B IH T\nкарта K AA R D\n", "utf-8")
    _, found = run("dialogue,speaker,start,end,text\nc,caller,34.8,37,Моя дебеткарта", model=model)
    np.testing.assert_allclose(found[["start", "end"]], [[34.92, 35.37], [35.52, 36.09]], atol=0.15)


def test_words_that_cannot_fit_are_reported_and_given_no_times(run):
    result, found = run(
        f"dialogue,speaker,start,end,text\nc,caller,12.8,13.3,hi {'national ' * 20}"
    )
    assert result.unaligned == {2: 21 - len(found)}
    assert len(found) < 5


def test_a_word_that_was_never_said_does_not_displace_the_others(run, given):
    text = "is there anything else internationalization i can help you with today"
    result, found = run(f"dialogue,speaker,start,end,text\nc,agent,38,41,{text}")
    assert result.unaligned == {2: 1}
    assert_aligned(found, given.query("38 < start < 41"))


def test_bad_rows_come_at_once_and_nothing_is_written(run, tmp_path):
    rows = "c,calller,1,2,hi\nd,agent,1,2,hi\nc,agent,12890,13220,hi"
    with pytest.raises(InputError, match=r"(?s)row 2 .*caller\?.*row 3 .*row 4 .*milliseconds"):
        run(f"dialogue,speaker,start,end,text\n{rows}")
    assert not (tmp_path / "words.csv").exists()


def test_an_existing_file_is_kept(run, tmp_path):
    (tmp_path / "words.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        run("dialogue,speaker,text\nc,caller,hi")
    assert (tmp_path / "words.csv").read_text() == "mine"


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pocketsphinx", None)
    with pytest.raises(InputError, match=r'pip install "\.\[asr\]"'):
        aligner.Aligner()


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("1984", "nineteen eighty four"),
        ("407", "four oh seven"),
        ("21st", "twenty first"),
        ("$1,200", "one thousand two hundred dollars"),
        ("2.5%", "two point five percent"),
        ("9:30", "nine thirty"),
    ],
)
def test_numbers_are_said_as_people_say_them(written, spoken):
    lookup = pocketsphinx.Decoder(lm=None, loglevel="FATAL").lookup_word
    assert split_words(f"({written}).") == [written]
    assert " ".join(map(lookup, spoken.split())) in pronunciations(written, lookup, english=True)
