import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pydantic import ValidationError

from eartune.data_io.corpora.labels import align_classes
from eartune.data_io.corpora.sources import CorpusSource, load_corpus, read_corpus
from eartune.data_io.corpus import Clip
from eartune.data_io.errors import InputError


def noise(path, seed):
    samples = np.random.default_rng(seed).integers(-3000, 3000, 8000, dtype=np.int16)
    soundfile.write(path, samples, 8000)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "audio").mkdir()
    noise(tmp_path / "audio/a.wav", 0)
    noise(tmp_path / "audio/b.wav", 1)
    return tmp_path.resolve()


def source(folder, text, kind="manifest", **options):
    (folder / "corpus.csv").write_text(text, encoding="utf-8")
    return CorpusSource(**{kind: "corpus.csv"}, **options).relative_to(folder)


def load(folder, text, progress=None, **options):
    return load_corpus("c", source(folder, text, **options), folder / "memory", progress=progress)


def test_a_source_takes_text_and_python_values_alike():
    typed = CorpusSource(manifest="m.csv", dev="9", test=["3"], labels={"1": "a"}, where={"x": "2"})
    built = CorpusSource(manifest=Path("m.csv"), dev=9, test=[3], labels={1: "a"}, where={"x": [2]})
    assert typed == built == CorpusSource(**built.model_dump(mode="json"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of"),
        ({"table": "t.csv"}, "needs feature_columns"),
        ({"manifest": "m.csv", "words": "w.csv"}, "words belongs to a corpus of overlaps"),
    ],
)
def test_a_source_is_of_one_kind(options, message):
    with pytest.raises(ValidationError, match=message):
        CorpusSource(**options)


@pytest.mark.parametrize(
    "name", ["audio\\a.wav", "./audio/a.wav", "Audio\\A.WAV", "C:\\Users\\me\\data\\audio\\a.wav"]
)
def test_windows_paths_are_found(folder, name):
    corpus = read_corpus("c", source(folder, f"filename,emotion\n{name},joy\n"))
    assert corpus.examples["clips"][0] == (Clip(str(folder / "audio/a.wav")),)


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("start,end", "0.25,0:00:00.75"),
        ("onset,offset", "0.25,0.75"),
        ("offset,duration", "0.25,0.5"),
        ("start,duration", "0.25,0.5"),
        ("Start (ms),End (ms)", "250,750"),
    ],
)
def test_segments_in_their_usual_spellings(folder, header, times):
    text = f"file,label,channel,set,{header}\naudio/a.wav,joy,Right,Validation,{times}\n"
    (example,) = read_corpus("c", source(folder, text)).examples.itertuples()
    assert (example.clips[0][1:], example.split) == ((0.25, 0.75, 1), "dev")


def test_problems_of_rows_and_of_audio_come_at_once(folder):
    (folder / "audio/text.wav").write_text("not audio")
    soundfile.write(folder / "audio/none.wav", np.zeros(0), 8000)
    text = """file,label,start,end,channel
audio/text.wav,joy
audio/a.flac,joy
audio/a.wav,
audio/a.wav,joy,3.4,1.2
audio/a.wav,joy,0.5,7
audio/a.wav,joy,,,1
audio/none.wav,joy
b.wav,joy
"""
    with pytest.raises(InputError) as raised:
        load(folder, text)
    assert [line.strip() for line in str(raised.value).splitlines()[1:]] == [
        "row 2  audio/text.wav cannot be decoded as audio (unknown format, or damaged)",
        "row 3  audio/a.flac does not exist (did you mean audio/a.wav?)",
        "row 4  label is empty",
        "row 5  end (1.20) is before start (3.40)",
        "row 6  audio/a.wav lasts 1.00 s, so end (7) is outside it",
        "row 7  audio/a.wav has no channel 1: it has 1, counted from 0",
        "row 8  audio/none.wav holds no samples",
        "row 9  b.wav does not exist (did you mean audio/b.wav?)",
    ]


def test_labels_are_respelled_mapped_and_filtered(folder):
    text = "file,label\naudio/a.wav,ANGRY\naudio/a.wav,very  Sad\ngone.wav,bored\n"
    given = source(folder, text, labels={"angry": "anger"})
    corpus = read_corpus("c", given, classes=["Anger", "very sad"])
    assert corpus.examples["label"].tolist() == ["Anger", "very sad"]
    with pytest.raises(InputError, match=r"no row has the label borde \(did you mean bored"):
        read_corpus("c", given, classes=["anger", "borde"])


def test_two_likely_label_columns_are_not_guessed_between(folder):
    with pytest.raises(InputError, match="could be emotion or class"):
        load(folder, "file,class,emotion\naudio/a.wav,1,joy\n")


def test_a_manifest_to_predict_needs_only_files(folder):
    corpus = read_corpus("c", source(folder, "path\naudio/b.wav\n"), classes=["x"], labelled=False)
    assert corpus.examples[["name", "label"]].to_numpy().tolist() == [["audio/b.wav", ""]]


def test_corpora_share_one_spelling_or_list_their_labels(folder):
    one, two, three, single = (
        read_corpus(name, source(folder, "text,label\n" + "".join(f"x,{c}\n" for c in labels)))
        for name, labels in {"one": "ab", "two": "Ab", "three": "bc", "single": "aA"}.items()
    )
    assert [corpus.classes for corpus in align_classes([two, one])] == [["a", "b"]] * 2
    with pytest.raises(InputError, match="one: a, b\n  three: b, c"):
        align_classes([one, three])
    with pytest.raises(InputError, match="single class"):
        align_classes([single])


def test_a_table_has_only_the_chosen_features_and_rows(folder):
    text = "site;y;speaker;f[2];f[1]\nA;1;7;1,5;NA\nB;0;8;oops;2\n"
    options = {"kind": "table", "columns": {"label": "y"}, "where": {"Site": "a"}}
    corpus = load(folder, text, feature_columns=["f[2]", "f*"], **options)
    assert list(corpus.values) == ["f[2]", "f[1]"]
    np.testing.assert_array_equal(corpus.values, np.float32([[1.5, np.nan]]))
    with pytest.raises(InputError, match="y is the label column"):
        load(folder, text, feature_columns="y", **options)
    assert list(load(folder, text, feature_columns="*[1]]", **options).values) == ["f[1]"]


def test_overlaps_are_mapped_and_filtered_like_any_corpus(folder):
    (folder / "words.csv").write_text("dialogue,speaker,start,end,word\nd,A,0,9,so\nd,B,1,2,no\n")
    text = "dialogue,start,end,overlapper,overlappee,kind\nd,1,2,B,A,C\nd,3,4,B,A,N\n"
    options = {"words": "words.csv", "columns": {"label": "kind"}, "labels": {"n": "calm"}}
    given = source(folder, text, "overlaps", **options)
    corpus = load_corpus("c", given, folder, classes=["calm"])
    assert corpus.examples[["row", "label"]].to_numpy().tolist() == [[3, "calm"]]
    assert corpus.examples["key"][0] == read_corpus("c", given).examples["key"][1]


def test_a_key_follows_the_samples_and_not_the_file(folder):
    noise(folder / "audio/copy.flac", 0)
    examples = load(
        folder, "file,label\naudio/a.wav,x\naudio/copy.flac,y\naudio/b.wav,x\n"
    ).examples
    assert examples["key"][0] == examples["key"][1] != examples["key"][2]
    uniform_level = 20 * np.log10(3000 / 32768 / np.sqrt(3))
    assert examples["level"].tolist() == pytest.approx([uniform_level] * 3, abs=0.2)
    assert examples.loc[0, ["seconds", "rate", "clipped"]].tolist() == [1, 8000, 0]


def test_a_warm_survey_decodes_only_what_was_edited(folder):
    def survey():
        decoded = []
        text = "file,label\naudio/a.wav,x\naudio/b.wav,y\naudio/b.wav,y\n"
        keys = load(folder, text, lambda done, total: decoded.append(done)).examples["key"]
        return len(decoded), keys.tolist()

    count, keys = survey()
    assert (count, survey()) == (2, (0, keys))
    before = (folder / "audio/a.wav").stat()
    noise(folder / "audio/a.wav", 1)
    os.utime(folder / "audio/a.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert survey() == (1, [keys[1]] * 3)
    for file in (folder / "memory").iterdir():
        file.write_bytes(b"damaged" * 1000)
    assert [survey()[0], survey()[0]] == [2, 0]


def test_silence_and_equal_texts_are_no_duplicates(folder):
    soundfile.write(folder / "audio/zeros.wav", np.zeros(800), 8000)
    silent = load(folder, "file,label\n" + "audio/zeros.wav,x\n" * 2)
    assert silent.examples["key"].is_unique

    def keyed(labels):
        examples = load(folder, "text,label\n" + "".join(f"yes,{c}\n" for c in labels)).examples
        return dict(zip(examples["key"], examples["label"], strict=True))

    assert keyed("aab") == keyed("baa")
    assert keyed("aab").keys() == keyed("bbb").keys()
    assert len(keyed("aab")) == 3


def test_a_cache_that_cannot_be_written_does_not_stop_reading(folder):
    # A file where the folder should be stops even a user who may write anywhere.
    (folder / "memory").write_text("")
    assert load(folder, "file,label\naudio/a.wav,x\n").examples["seconds"].tolist() == [1]
