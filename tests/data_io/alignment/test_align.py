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


CALL = Path(__file__).parent / "synthetic_call"


@pytest.fixture
def call():
    """The call's folder, its files' suffix, and the time at which its agent's file starts."""
    return CALL, "flac", 2.0


@pytest.fixture
def given(call):
    return pd.read_csv(call[0] / "words.csv").assign(dialogue="c")


@pytest.fixture
def run(call, tmp_path):
    folder, suffix, offset = call
    (tmp_path / "recordings.csv").write_text(
        f"dialogue,speaker,file,offset\nc,caller,{folder}/caller.{suffix},0\n"
        f"c,agent,{folder}/agent.{suffix},{offset}\n"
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


class TestARealCall:
    @pytest.fixture
    def call(self, shared):
        return shared / "data" / "harper-valley-call", "wav", 2.051

    @pytest.mark.parametrize("dropped", [[], ["start", "end"]], ids=["timed", "untimed"])
    def test_its_turns_are_aligned(self, run, given, dropped):
        assert_aligned(run(turns_of(given).drop(columns=dropped))[1], given)


def test_unknown_words_digits_and_punctuation_keep_their_place(run, given):
    text = "[noise] I misedd my mórning-train… Can you book me another 1?!"
    _, found = run(f"dialogue,speaker,start,end,text\nc,caller,6.8,13,{text}")
    assert " ".join(found["word"]) == "I misedd my mórning-train Can you book me another 1"
    starts = given.query("6.8 < start < 13 and word != 'train'")["start"]
    np.testing.assert_allclose(found["start"], starts, atol=0.15)


def test_a_model_folder_is_used(run, given, tmp_path):
    model = tmp_path / "model"
    (model / "acoustic").mkdir(parents=True)
    for file in Path(pocketsphinx.get_model_path("en-us/en-us")).iterdir():
        (model / "acoustic" / file.name).symlink_to(file)
    dictionary = "моя M AY\nморнинг M AO R N IH NG\nтрейн T R EY N\n"
    (model / "russian.dic").write_text(dictionary, "utf-8")
    turn = "dialogue,speaker,start,end,text\nc,caller,18.8,21,Моя морнингтрейн"
    _, found = run(turn, model=model)
    my, morning, train = given.query("18.8 < start < 21").itertuples()
    expected = [[my.start, my.end], [morning.start, train.end]]
    np.testing.assert_allclose(found[["start", "end"]], expected, atol=0.15)


def test_words_that_cannot_fit_are_reported_and_given_no_times(run):
    result, found = run(
        f"dialogue,speaker,start,end,text\nc,caller,0.4,0.9,hello {'national ' * 20}"
    )
    assert result.unaligned == {2: 21 - len(found)}
    assert len(found) < 5


def test_a_word_that_was_never_said_does_not_displace_the_others(run, given):
    text = "which of the internationalization trains would you like to take"
    result, found = run(f"dialogue,speaker,start,end,text\nc,agent,13.8,18.5,{text}")
    assert result.unaligned == {2: 1}
    assert_aligned(found, given.query("13.8 < start < 18.5"))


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
