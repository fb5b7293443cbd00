import json
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import soundfile
from scipy.stats import gaussian_kde

from eartune.data_io.checks.description import describe
from eartune.data_io.checks.findings import check_corpus
from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.data_io.splits.parts import split_corpus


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
    return corpus, split_corpus(corpus, source)[0]


def test_a_clean_corpus_has_no_findings(clean):
    assert check_corpus(*clean, thorough=True) == []


@pytest.mark.parametrize(
    ("rows", "column", "value", "kind", "words"),
    [
        ([0, 1], "key", "same", "duplicate", "1.wav (row 3) have identical audio, but different"),
        ([59], "group", "0", "speakers-across-parts", "speaker 0"),
        ([0], "group", "01", "similar-speakers", "01 and 1"),
        ([0, 1], "label", "c", "class-tied-to-speaker", "2 examples of c come from speaker 0"),
        ([5], "level", -200, "silent", "5.wav (row 7)"),
        ([5], "clipped", 0.2, "clipped", "5.wav (row 7)"),
        ([56, 58], "label", "b", "few-examples", "test has under 5 examples of a (4)"),
        (range(0, 60, 2), "seconds", 2, "shortcut", "duration alone reaches UAR 1.000"),
        (range(0, 60, 2), "level", -40, "shortcut", "level alone reaches UAR 1.000"),
        (range(0, 60, 2), "rate", 16000, "shortcut", "sample rate alone reaches UAR 1.000"),
    ],
)
def test_each_flaw_is_found(clean, rows, column, value, kind, words):
    corpus, split = clean
    examples = corpus.examples.copy()
    examples.loc[list(rows), column] = value
    findings = check_corpus(replace(corpus, examples=examples), split, thorough=kind == "shortcut")
    assert words in dict(findings)[kind]


def test_the_description_counts_examples_and_agrees_with_scipys_density(clean):
    description = json.loads(json.dumps(asdict(describe(*clean))))
    assert (description["examples"], description["speakers"]) == (60, 5)
    assert description["classes"] == {"a": 30, "b": 30}
    assert description["splits"] == {"train": 36, "dev": 12, "test": 12}
    assert description["counts"]["a"]["dev"] == {"3": 6}
    expected = gaussian_kde(clean[0].examples["seconds"][::2])(description["length_grid"])
    assert description["length_densities"]["a"] == pytest.approx(expected, abs=0.02)


def test_the_cheap_checks_do_not_import_scikit_learn(clean):
    script = """
import sys
from eartune.data_io.checks import findings as checks
from eartune.data_io.corpora import sources
from eartune.data_io.splits import parts as splits
source = sources.CorpusSource(manifest=sys.argv[1])
corpus = sources.load_corpus("c", source, source.manifest.parent)
checks.check_corpus(corpus, splits.split_corpus(corpus, source)[0], thorough=False)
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
    findings = check_corpus(corpus, split_corpus(corpus, source)[0], thorough=True)
    assert any(words in finding.message for finding in findings)
