import json
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import soundfile
from scipy.stats import gaussian_kde
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import NearestCentroid

from eartune.data_io.checks.description import describe
from eartune.data_io.checks.findings import check_corpora
from eartune.data_io.checks.shortcuts import try_shortcuts
from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.data_io.splits.memory import SplitMemory
from eartune.data_io.splits.parts import split_corpora


def split_of(corpus, source):
    return split_corpora([corpus], [source], [SplitMemory()])[0]


def findings_of(corpus, fold_count=1, **options):
    source = CorpusSource(manifest=corpus.source, **options)
    return check_corpora([corpus], [split_of(corpus, source)], fold_count)[corpus.name]


def edited(corpus, rows, column, value):
    examples = corpus.examples.copy()
    examples.loc[list(rows), column] = value
    return replace(corpus, examples=examples)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """Five speakers with six clips of noise in each of two classes, and their split."""
    folder = tmp_path_factory.mktemp("clean")
    random = np.random.default_rng(0)
    rows = ["file,label,speaker"]
    for row in range(60):
        samples = random.normal(0, 0.1, random.integers(800, 2400))
        soundfile.write(folder / f"{row}.wav", samples, 8000)
        rows.append(f"{row}.wav,{'ab'[row % 2]},{row // 12}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    source = CorpusSource(manifest=folder / "manifest.csv", dev=3, test=4)
    corpus = load_corpus("c", source, folder)
    return corpus, split_of(corpus, source)


def test_a_clean_corpus_has_no_findings(clean):
    assert findings_of(clean[0], dev=3, test=4) == []


@pytest.mark.parametrize(
    ("rows", "column", "value", "kind", "words"),
    [
        ([0, 1], "key", "same", "duplicate", "1.wav (row 3) have identical audio, but different"),
        ([0], "group", "01", "similar-speakers", "01 and 1"),
        ([0, 1], "label", "c", "class-tied-to-speaker", "2 examples of c come from speaker 0"),
        ([5], "level", -200, "silent", "5.wav (row 7)"),
        ([5], "clipped", 0.2, "clipped", "5.wav (row 7)"),
        ([56, 58], "label", "b", "few-examples", "test has under 5 examples of a (4)"),
        (range(48, 60), "label", "b", "absent-class", "test has no example of a, so"),
        (range(0, 60, 2), "seconds", 2, "shortcut", "duration alone reaches UAR 1.000"),
        (range(0, 60, 2), "level", -40, "shortcut", "level alone reaches UAR 1.000"),
        (range(0, 60, 2), "rate", 16000, "shortcut", "sample rate alone reaches UAR 1.000"),
    ],
)
def test_each_flaw_is_found(clean, rows, column, value, kind, words):
    findings = findings_of(edited(clean[0], rows, column, value), dev=3, test=4)
    assert words in dict(findings)[kind]
    assert "(0)" not in str(findings)


def test_a_declared_speaker_dependent_split_is_found(clean):
    corpus = edited(clean[0], [0], "split", "test")
    findings = dict(findings_of(corpus, speaker_dependent=True))
    assert "several parts hold speaker 0" in findings["speakers-across-parts"]


def test_speakers_who_keep_to_one_class_are_found_though_no_class_keeps_to_one_speaker(clean):
    corpus = edited(clean[0], range(60), "group", [f"s{row % 20}" for row in range(60)])
    corpus = edited(corpus, [0, 1], "label", ["b", "a"])
    findings = dict(findings_of(corpus))
    assert "18 of the 20 speakers have one class each" in findings["speakers-of-one-class"]
    assert "class-tied-to-speaker" not in findings


def test_a_small_dev_part_is_no_flaw_where_folds_are_scored(clean):
    corpus = edited(clean[0], [36, 38], "label", "b")
    assert "dev has under 5" in dict(findings_of(corpus, dev=3, test=4))["few-examples"]
    assert findings_of(corpus, fold_count=4, dev=3, test=4) == []


def test_the_readers_notes_are_findings(clean):
    corpus = replace(clean[0], notes=("Left out 2 rows.",))
    assert findings_of(corpus, dev=3, test=4) == [("reading", "c: Left out 2 rows")]


def test_a_shortcuts_uar_is_that_of_scikit_learns_nearest_centroid(clean):
    corpus, split = clean
    examples = corpus.examples
    predicted = cross_val_predict(
        NearestCentroid(),
        np.log(examples[["seconds"]]),
        examples["label"].to_numpy(),
        groups=examples["group"],
        cv=LeaveOneGroupOut(),
    )
    expected = balanced_accuracy_score(examples["label"], predicted)
    assert try_shortcuts(corpus, split.grouping)[0].score == pytest.approx(expected)


def test_the_description_counts_examples_and_agrees_with_scipys_density(clean):
    description = json.loads(json.dumps(asdict(describe(*clean))))
    assert (description["examples"], description["speakers"]) == (60, 5)
    assert description["classes"] == {"a": 30, "b": 30}
    assert description["splits"] == {"train": 36, "dev": 12, "test": 12}
    assert description["counts"]["a"]["dev"] == {"3": 6}
    expected = gaussian_kde(clean[0].examples["seconds"][::2])(description["length_grid"])
    assert description["length_densities"]["a"] == pytest.approx(expected, abs=0.02)


def test_the_checks_do_not_import_scikit_learn(clean):
    script = """
import sys
from eartune.data_io.checks.findings import check_corpora
from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.data_io.splits.memory import SplitMemory
from eartune.data_io.splits.parts import split_corpora
source = CorpusSource(manifest=sys.argv[1])
corpus = load_corpus("c", source, source.manifest.parent)
splits = split_corpora([corpus], [source], [SplitMemory()])
check_corpora([corpus], splits, 1)
sys.exit("sklearn" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, clean[0].source], check=True)


@pytest.mark.parametrize(
    ("name", "where", "words"),
    [
        ("ravdess", {"speaker": ["a05", "a06", "a07"]}, "02-02-07.flac (row 377) have identical"),
        ("manybabies", {}, "duration alone reaches UAR 0.7"),
    ],
)
def test_the_known_flaws_of_open_corpora_are_found(shared, tmp_path, name, where, words):
    source = CorpusSource(manifest=shared / "data" / name / "manifest.csv", where=where)
    corpus = load_corpus(name, source, tmp_path)
    findings = findings_of(corpus)
    assert any(words in finding.message for finding in findings)
