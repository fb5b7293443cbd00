"""The examples on which an export is checked."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip, Floats
from eartune.data_io.errors import InputError
from eartune.features.extraction import Features, Sides, features_in_memory, given_features
from eartune.features.rows import Rows
from eartune.features.words import Texts
from eartune.models.classifier import Classifier
from eartune.models.export.interface import Interface
from eartune.models.signature import Columns
from eartune.search.deployment.model import Model
from eartune.search.evaluation.parts import find_recorded
from eartune.search.evaluation.sources import read_again

MOST_EXAMPLES = 16
SYNTHETIC_EXAMPLES = 4
TERMS_IN_A_TEXT = 5

Clips = Sequence[Sequence[Floats]]
"""For each example, the samples of each of its clips at the export's rate."""


class Examples(NamedTuple):
    kind: str
    """`dev`, or `synthetic` where the model's corpus is not at hand."""
    clips: Clips
    features: Features
    """What `predict` makes of those samples."""


def examples_for(model: Model, interface: Interface) -> Examples:
    """A few of the model's dev examples, or else synthetic ones."""
    classifier = model.classifier
    kind = "dev"
    found = None
    with suppress(InputError):
        found = _dev_examples(model, interface.rate)
    if found is None:
        kind = "synthetic"
        found = _synthetic_examples(classifier, interface)
    clips, texts, given = found
    signals = [[(samples, interface.rate) for samples in example] for example in clips]
    return Examples(kind, clips, features_in_memory(classifier.frontend, signals, texts, given))


def _dev_examples(model: Model, rate: int) -> tuple[Clips, Texts, dict[str, Sides]] | None:
    record = model.classifier.record
    corpus = read_again(model, record.corpus)
    rows, _ = find_recorded(corpus, record.dev_examples, "dev")
    if not len(rows):
        return None
    spread_evenly = np.linspace(0, len(rows) - 1, min(len(rows), MOST_EXAMPLES), dtype=np.intp)
    corpus = corpus.take(rows[spread_evenly])
    clips = [[read_clip(clip, rate)[0] for clip in sides] for sides in corpus.examples["clips"]]
    texts = corpus.examples["texts"].tolist()
    return clips, texts, given_features(corpus, model.classifier.frontend)


def _synthetic_examples(
    classifier: Classifier, interface: Interface
) -> tuple[Clips, Texts, dict[str, Sides]]:
    """The demo's synthetic speech, random words of the model's own, and random numbers."""
    from eartune.data_io.synthetic.addressee import write_corpus

    sides = classifier.frontend.sides
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(Path(folder), speakers=sides, clips=SYNTHETIC_EXAMPLES)
        files = sorted(Path(folder, "audio").iterdir())
        speech = [read_clip(Clip(str(file)), interface.rate)[0] for file in files]
    clips = [speech[number::SYNTHETIC_EXAMPLES] for number in range(SYNTHETIC_EXAMPLES)]

    rng = np.random.default_rng(0)
    # An n-gram begins with its speaker's number and a colon.
    terms = [term.rpartition(":")[2] for term in interface.vocabulary] or [""]
    texts = [
        tuple(" ".join(rng.choice(terms, TERMS_IN_A_TEXT)) for _ in range(sides)) for _ in clips
    ]
    given: dict[str, Sides] = {}
    for name, columns in Columns.of(classifier).numbers.items():
        numbers = rng.standard_normal((len(clips), 1, len(columns)), np.float32)
        given[name] = (Rows.of(list(numbers)),)
    return clips, texts, given
