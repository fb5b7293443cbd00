"""The one guard that decides what a model may be scored on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, raise_problems

_NAMED_SPEAKERS = 10


@dataclass(frozen=True)
class Identities:
    """What some examples are and who speaks in them, as digests, ids or numbers.

    Both series are indexed by the examples' positions in their corpus, and leave out what is not
    known.
    """

    examples: pd.Series
    people: pd.Series


def find_leaks(scored: Identities, used: Identities) -> tuple[pd.Index, pd.Index]:
    """The positions of the scored examples that were used, and of those whose speakers were."""
    same_examples = scored.examples.index[scored.examples.isin(used.examples)]
    same_people = scored.people.index[scored.people.isin(used.people)]
    return same_examples, same_people


def guard(
    corpus: Corpus, scored: Identities, used: Identities, *, model: str, advice: str | None
) -> bool:
    """Refuse to score examples of `corpus` that `model` was trained or tuned on.

    Speakers that it was trained or tuned on are refused too, with the `advice`. If that is None
    they are accepted, and the result says whether there are any.
    """
    same_examples, same_people = find_leaks(scored, used)
    leaked = corpus.take(np.unique(same_examples))
    problems = [
        (place, f"{model} was trained or tuned on {name}")
        for place, name in zip(leaked.places(), leaked.examples["name"], strict=True)
    ]
    raise_problems(corpus.source, problems)

    speakers = sorted(corpus.examples["group"].iloc[same_people].unique())
    if speakers and advice is not None:
        raise InputError(
            f"{model} was trained or tuned on {corpus.unit} "
            f"{', '.join(speakers[:_NAMED_SPEAKERS])} of {corpus.source}. {advice}"
        )
    return bool(speakers)
