"""The columns by which a user finds each example of a table of predictions in their own files."""

import pandas as pd

from eartune.data_io.corpus import Corpus


def example_places(corpus: Corpus) -> pd.DataFrame:
    """Each example's row, file or overlap, and speaker or dialogue, and any decision's id."""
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
    if (examples["decision"] != "").any():
        table["decision"] = examples["decision"]
    return table
