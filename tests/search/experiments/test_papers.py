"""The papers' own studies, run on synthetic audio with one trial of one epoch."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eartune.data_io.synthetic import dialogues
from eartune.search.study.settings import read_study

EXAMPLES = Path(__file__).parents[3] / "examples"


def study_in(folder, example):
    text = (EXAMPLES / example).read_text().replace("PATH/TO/", "")
    (folder / "study.yaml").write_text(re.sub(r"epochs: \d+", "epochs: 1", text))
    study, problems = read_study(folder / "study.yaml")
    assert problems == []
    return study.model_copy(update={"trials": 1})


@pytest.fixture(scope="module")
def addressee_corpora(manifest, tmp_path_factory):
    """Three corpora with the paper's names and labels, and a recogniser's columns."""
    folder = tmp_path_factory.mktemp("paper")
    clips = pd.read_csv(manifest)
    clips["file"] = [manifest.parent / file for file in clips["file"]]
    clips["split"] = clips["speaker"].map({"s01": "train", "s02": "dev", "s03": "test"})
    for column in ("asr_confidence", "asr_hypotheses", "asr_words", "asr_duration"):
        clips[column] = np.random.default_rng(len(column)).random(len(clips))
    pair = clips.groupby("speaker").cumcount() // 2
    for number, name in enumerate(["vacc", "svc", "homebank"]):
        corpus = clips[(pair == number) & clips["split"].notna()]
        if name == "homebank":
            corpus = corpus.replace({"label": {"human": "adult", "machine": "child"}})
        corpus.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.mark.parametrize(
    ("example", "model", "features"),
    [
        ("func", "svm", "compare"),
        ("asr", "svm", "asr-meta"),
        ("lld", "lstm", "compare-lld"),
        ("e2e", "e2e", "waveform"),
    ],
)
def test_the_addressee_paper_s_studies_run(addressee_corpora, solve, example, model, features):
    study = study_in(addressee_corpora, f"addressee-paper/{example}.yaml")
    found = solve("cross-corpus", study, schemes="all", mixup=True)
    assert [(row["test"], row["n"]) for row in found.rows] == [
        ("vacc", 2),
        ("svc", 2),
        ("homebank", 2),
    ]
    (result,) = found.results.values()
    trained = [result.params[name] for name in ("model", "features", "mixup_k", "clip")]
    assert trained == [model, features, 2, 1e30]
    assert result.arrays["held/homebank"].sum(axis=1) == pytest.approx(1)
    assert not found.plan.frontend.extractor(features).trim


def test_the_overlap_paper_s_study_runs(tmp_path, solve):
    dialogues.write_corpus(tmp_path, dialogues=5, overlaps=6)
    found = solve("ablation", study_in(tmp_path, "overlaps-paper/ablation.yaml"))
    sets = ["overlap-acoustic", "ngrams", "overlap-acoustic+ngrams"]
    cells = [(row["model"], row["features"]) for row in found.rows]
    assert cells == [(model, features) for model in ("svm", "dnn") for features in sets]
    assert len(found.tables["mcnemar"]) == 15
    *_, joined_network = found.results.values()
    assert joined_network.params["optimizer"] == "adagrad"
