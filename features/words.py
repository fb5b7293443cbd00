"""Lexical features: bags of n-grams and token sequences, each speaker's words kept apart."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.parameters import Count, Parameter

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Texts = Sequence[tuple[str, ...]]
"""For each example, the words of each speaker."""

NGRAM_PARAMETERS = {
    "vocabulary": Parameter(Count, (5000,)),
    "shortest_ngram": Parameter(Count, (1,)),
    "longest_ngram": Parameter(Count, (3,)),
    "ngram_scaling": Parameter(Literal["none", "range", "z"], ("none",)),
}
TOKEN_PARAMETERS = {"vocabulary": Parameter(Count, (5000,))}

PADDING = 0
UNKNOWN = 1
FIRST_WORD = 2
MOST_TOKENS = 256
# Splitting at spaces, not at \W, keeps "mm-hm" and words with combining marks whole.
SEPARATORS = re.compile(r"[\s.,;:!?\"“”„«»()…¿¡。，、！？]+")


def words(text: str) -> list[str]:
    """The text's words, in lower case and without punctuation.

    >>> words("Mm-hm, that’s RIGHT.")
    ['mm-hm', "that's", 'right']
    """
    plain = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return [word for word in SEPARATORS.split(plain) if word]


def ngrams(texts: tuple[str, ...], shortest: int, longest: int) -> Iterator[str]:
    """Each speaker's n-grams, padded at both ends so that even one word has trigrams.

    >>> list(ngrams(("yeah", ""), 3, 3))
    ['1:<s> <s> yeah', '1:<s> yeah </s>', '1:yeah </s> </s>']
    """
    for side, text in enumerate(texts, start=1):
        if spoken := words(text):
            for order in range(shortest, longest + 1):
                padded = ["<s>"] * (order - 1) + spoken + ["</s>"] * (order - 1)
                for first in range(len(padded) - order + 1):
                    yield f"{side}:{' '.join(padded[first : first + order])}"


def most_common(terms: Iterable[str], size: int, *, least: int = 1) -> tuple[str, ...]:
    """Up to `size` terms that occur at least `least` times, the commonest first.

    Ties go by spelling, so that the order of examples cannot matter.
    """
    counts = sorted(Counter(terms).items(), key=lambda item: (-item[1], item[0]))
    return tuple(term for term, count in counts[:size] if count >= least)


def count_ngrams(texts: Texts, vocabulary: Sequence[str], orders: tuple[int, int]) -> "csr_array":
    """Examples × vocabulary: how often each n-gram occurs in each example."""
    from scipy.sparse import csr_array

    column = {term: number for number, term in enumerate(vocabulary)}
    cells = [
        (row, column[term])
        for row, example in enumerate(texts)
        for term in ngrams(example, *orders)
        if term in column
    ]
    rows, columns = np.array(cells, np.int32).reshape(-1, 2).T
    shape = (len(texts), len(vocabulary))
    return csr_array((np.ones(len(cells), np.float32), (rows, columns)), shape=shape)


def token_ids(texts: Texts, vocabulary: Sequence[str], length: int) -> Floats:
    """Examples × speakers × `length` word numbers, cut or padded at the end."""
    number = {word: FIRST_WORD + index for index, word in enumerate(vocabulary)}
    ids = np.full((len(texts), len(texts[0]), length), PADDING, np.float32)
    for row, example in enumerate(texts):
        for side, text in enumerate(example):
            spoken = words(text)[:length]
            ids[row, side, : len(spoken)] = [number.get(word, UNKNOWN) for word in spoken]
    return ids
