"""DataFrames, arrays and datasets in the place of a manifest."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpora.python_data import as_path
from eartune.data_io.corpora.sources import CorpusSource, load_corpus, read_corpus
from eartune.data_io.errors import InputError

SIGNALS = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 800)).astype(np.float32)


class Dataset:
    """As much of a Hugging Face dataset as is used: numbered classes, and undecoded audio."""

    def __init__(self, **columns):
        self.features = {"label": SimpleNamespace(names=["no", "yes"])}
        self.to_pandas = lambda: pd.DataFrame(columns)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, signal in zip(("a.wav", "b.wav"), SIGNALS, strict=True):
        soundfile.write(name, signal, 8000, "FLOAT")
    return [Path("a.wav"), Path("b.wav")]


FORMS = {
    "paths": lambda files: pd.DataFrame({"path": files, "label": ["yes", "no"]}, index=[9, 4]),
    "index": lambda files: pd.DataFrame({"label": ["yes", "no"]}, pd.Index(files, name="file")),
    "arrays": lambda files: {"audio": SIGNALS, "rate": 8000, "label": ["yes", "no"]},
    "pairs": lambda files: {"audio": [(one, 8000) for one in SIGNALS], "label": ["yes", "no"]},
    "rows": lambda files: [
        {"audio": {"array": signal, "sampling_rate": 8000}, "label": label}
        for signal, label in zip(SIGNALS, ["yes", "no"], strict=True)
    ],
    "dataset": lambda files: Dataset(
        path=["/elsewhere/a.wav", "/elsewhere/b.wav"],
        audio=[{"bytes": files[0].read_bytes(), "path": "a.wav"}, {"bytes": None, "path": "b.wav"}],
        label=[1, 0],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_examples_from_a_lasting_copy(files, tmp_path, form):
    source = CorpusSource(manifest=FORMS[form](files)).kept_in(tmp_path / "kept")
    assert source.manifest.is_relative_to(tmp_path / "kept")
    assert source == CorpusSource(manifest=FORMS[form](files)).kept_in(tmp_path / "kept")
    examples = load_corpus("c", CorpusSource(**source.model_dump()), tmp_path).examples
    assert examples["label"].tolist() == ["yes", "no"]
    np.testing.assert_array_equal([read_clip(clip)[0] for (clip,) in examples["clips"]], SIGNALS)


def test_a_dataset_for_each_part_whose_test_labels_are_hidden(files):
    parts = {
        "train": Dataset(file=["a.wav"], label=[1]),
        "test": Dataset(file=["b.wav"], label=[-1]),
    }
    examples = read_corpus("c", CorpusSource(manifest=parts)).examples
    assert examples[["split", "label"]].values.tolist() == [["train", "yes"], ["test", ""]]


def test_a_matrix_of_features_keeps_its_values():
    matrix = np.array([[0.1, np.nan], [1e-30, 3e20]], np.float32)
    table = {"features": matrix, "label": pd.Series([0.25, 7], [1, 0]), "speaker": None}
    corpus = read_corpus("c", CorpusSource(table=table), kind="regression")
    np.testing.assert_array_equal(corpus.values, matrix)
    assert (corpus.targets["label"].tolist(), corpus.unit) == ([0.25, 7], "example")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (7, "not int"),
        (np.zeros((2, 2)), "not ndarray"),
        (["a.wav"], "not list"),
        (pd.DataFrame(), "no rows"),
        ({"features": np.zeros((3, 2)), "label": [0, 1]}, "label has 2, features has 3"),
        ({"features": [["a"]], "label": [0]}, "matrix of numbers"),
        ({"audio": SIGNALS, "label": [0, 1]}, "row 1 +audio: samples need their rate"),
        ({"audio": [{1}], "rate": 8000}, "row 1 +audio: expected audio as numbers"),
    ],
)
def test_what_is_no_table_is_refused(data, words):
    with pytest.raises(InputError, match=words):
        as_path(data)
