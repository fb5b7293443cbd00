"""How an example or a speaker is recognised in another corpus, or in an edited file."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from eartune.data_io.corpora.survey import DIGITAL_SILENCE
from eartune.data_io.corpus import Corpus, Floats, Indices
from eartune.data_io.tables.spelling import canonical

DISTINCTIVE_WORDS = 6
"""Shorter transcripts recur by nature."""
ODDS_AGAINST_CHANCE = 100
"""How unlikely it must be that any two rows of a table are equal by chance."""
_JUDGED_COLUMNS = 100


def plain_id(speaker: str) -> str:
    """What stays of a speaker's id after a spreadsheet has taken it for a number.

    >>> plain_id("09") == plain_id("9") == plain_id("9.0")
    True
    """
    return canonical(speaker).removesuffix(".0").lstrip("0") or "0"


def known_spellings(speakers: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The known id for each of these ids that is just another spelling of one.

    >>> known_spellings(["9", "10", "11"], known=["09", "10"])
    {'9': '09'}
    """
    known = set(known)
    by_plain_id = {plain_id(name): name for name in sorted(known)}
    return {
        name: by_plain_id[plain_id(name)]
        for name in speakers
        if name and name not in known and plain_id(name) in by_plain_id
    }


def content_digests(corpus: Corpus, columns: Sequence[str] = ()) -> pd.Series:
    """A digest of each example. That of a table's row does not depend on its speaker.

    `columns` are the features that count; by default, all of them do.
    """
    if not corpus.values.shape[1]:
        return corpus.examples["key"]
    rows = _feature_values(corpus, columns)
    return pd.Series([hashlib.sha256(row.tobytes()).hexdigest()[:32] for row in rows], dtype="str")


def fingerprints(corpus: Corpus, columns: Sequence[str] = ()) -> pd.Series:
    """The `content_digests`, but empty where different examples could have the same content.

    That is so for digital silence, short or recurring transcripts, and rows of a table that are
    missing, zero or coarse.
    """
    examples = corpus.examples
    digests = content_digests(corpus, columns)
    if corpus.values.shape[1]:
        has_one_speaker = examples["group"].groupby(digests).transform("nunique") == 1
        distinctive = has_one_speaker & _has_enough_detail(_feature_values(corpus, columns))
    elif examples["seconds"].notna().any():
        distinctive = examples["level"] > DIGITAL_SILENCE
    elif corpus.unit == "dialogue":
        return digests  # An overlap without audio is known by its dialogue and its times.
    else:
        texts = examples["texts"].map(" ".join)
        is_long = texts.str.count(r"\S+") >= DISTINCTIVE_WORDS
        distinctive = is_long & ~texts.duplicated(keep=False)
    return digests.where(distinctive, "")


def shared_columns(corpora: Sequence[Corpus]) -> list[str]:
    """The precomputed features that all of these corpora have."""
    return sorted(set.intersection(*(set(corpus.values.columns) for corpus in corpora)))


def example_identities(corpus: Corpus, rows: Indices) -> list[tuple[str, str]]:
    """Each example's key and speaker, by which it is found again in an edited manifest."""
    return list(corpus.examples[["key", "group"]].iloc[rows].itertuples(index=False, name=None))


def _feature_values(corpus: Corpus, columns: Sequence[str]) -> Floats:
    return corpus.values[sorted(columns or corpus.values.columns)].to_numpy("<f4")


def _has_enough_detail(values: Floats) -> np.ndarray:
    """Whether each row is too detailed for another to equal it by chance."""
    step = max(values.shape[1] // _JUDGED_COLUMNS, 1)
    log_combinations = np.zeros(len(values))
    for column in values[:, ::step].T:
        is_measured = ~np.isnan(column) & (column != 0)
        _, counts = np.unique(column[is_measured], return_counts=True)
        # As in the birthday problem, few equal pairs mean that the column has many values.
        possible_values = _pairs(counts.sum()) / (_pairs(counts).sum() + 1)
        log_combinations[is_measured] += np.log(max(possible_values, 1))
    return log_combinations >= np.log(ODDS_AGAINST_CHANCE * np.maximum(_pairs(len(values)), 1))


def _pairs(count: np.ndarray | int) -> np.ndarray:
    return np.multiply(count, count - 1) / 2
