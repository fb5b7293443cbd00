"""An evaluation as a table with a row for each example."""

import pandas as pd

from eartune.models.evaluation.results import Evaluation


def prediction_table(result: Evaluation) -> pd.DataFrame:
    """Each example's place, speaker and truth, followed by the columns of its prediction."""
    corpus = result.corpus
    examples = corpus.examples
    table = pd.DataFrame({"row": examples["row"]})
    clips = [clips[0] for clips in examples["clips"] if clips]
    if corpus.unit == "dialogue":
        table["overlap"] = examples["name"]
    elif clips:
        table["file"] = examples["name"]
        segments = pd.DataFrame(clips).drop(columns="file").astype({"channel": "Int64"})
        table = table.join(segments.dropna(axis="columns", how="all"))
    table["dialogue" if corpus.unit == "dialogue" else "speaker"] = examples["group"]
    table["truth"] = examples["label"]
    answers = result.task.answers(result.probabilities)
    return table.join(answers.rename(columns={name: f"p({name})" for name in table}))
