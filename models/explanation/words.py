"""Hiding one word after another from the transcripts, to see what the outputs do."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eartune.data_io.corpus import Indices
from eartune.features.sets import FROM_WORDS
from eartune.features.words import words
from eartune.models.explanation.effects import Changes
from eartune.models.explanation.held_out import Fold, HeldOutModel

MOST_WORDS = 200
# Hiding each word of a transcript reads the transcript once for each. This takes a few seconds.
WORDS_TO_READ = 400_000
FEWEST_EXAMPLES = 20
# No vocabulary holds this word, so it breaks the n-grams around it and makes no new ones.
HIDDEN = "<hidden>"


class Word(NamedTuple):
    side: int
    """Whose transcript it is in."""
    text: str


def word_changes(model: HeldOutModel) -> dict[Word, list[Changes]]:
    """For each of the commonest words, how hiding it moves the outputs in each fold."""
    spoken = [
        [Word(side, word) for side, text in enumerate(texts) for word in words(text)]
        for texts in model.features.texts
    ]
    counts = Counter(word for example in spoken for word in dict.fromkeys(example))
    commonest = [word for word, _ in counts.most_common(MOST_WORDS)]
    cost = sum(len(example) * min(len(example), MOST_WORDS) for example in spoken)
    share = WORDS_TO_READ / max(cost, 1)

    rng = np.random.default_rng(0)
    changes: dict[Word, list[Changes]] = {word: [] for word in commonest}
    for fold in model.folds:
        size = max(round(share * len(fold.examples)), FEWEST_EXAMPLES)
        examples = rng.permutation(fold.examples)[:size]
        present = [set(spoken[example]) for example in examples]
        for word, change in zip(
            commonest, _hide_each(model, fold, examples, present, commonest), strict=True
        ):
            changes[word].append(change)
    return changes


def _hide_each(
    model: HeldOutModel,
    fold: Fold,
    examples: Indices,
    present: Sequence[set[Word]],
    hidden: Sequence[Word],
) -> list[Changes]:
    """The changes for each hidden word. They are zero in the examples that lack the word."""
    has_word = np.array([[word in example for example in present] for word in hidden], np.bool_)
    outputs = np.zeros((len(hidden), len(examples), len(model.task.names)), np.float32)
    if has_word.any():
        word_numbers, positions = np.nonzero(has_word)
        copies = model.features.take(examples[positions])
        texts = [
            _without(hidden[number], texts)
            for number, texts in zip(word_numbers.tolist(), copies.texts, strict=True)
        ]
        before = model.contribution(fold, model.features.take(examples), FROM_WORDS)
        after = model.contribution(fold, replace(copies, texts=texts), FROM_WORDS)
        # A swap would also add the word where it is absent, which doubles the mean square.
        outputs[has_word] = np.sqrt(2) * (after - before[positions]) / model.spread
    input_changes = np.where(has_word, -1, 0).astype(np.float32)
    return list(map(Changes, input_changes, outputs))


def _without(hidden: Word, texts: tuple[str, ...]) -> tuple[str, ...]:
    changed = list(texts)
    kept = [HIDDEN if word == hidden.text else word for word in words(texts[hidden.side])]
    changed[hidden.side] = " ".join(kept)
    return tuple(changed)
