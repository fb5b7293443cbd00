"""What an exported model takes and gives."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import numpy.typing as npt

from eartune.data_io.corpus import Floats
from eartune.features import words
from eartune.features.encoders.embeddings import Embeddings
from eartune.features.extraction import Features
from eartune.features.extractor import Extractor
from eartune.features.graphs.messages import Shape
from eartune.features.sets import FROM_WORDS, kind_of
from eartune.features.signal import LogMel, Waveform
from eartune.models.classifier import Classifier
from eartune.models.signature import Columns

LEAST_RATE = 16_000
EXTRACTORS_INSIDE = (Embeddings, LogMel, Waveform)


class Interface:
    """Feature sets that ONNX can express are made inside the graph, and the others are inputs."""

    def __init__(self, classifier: Classifier) -> None:
        self.frontend = classifier.frontend
        self.preprocessors = [member.preprocessor for member in classifier.members]
        self.output = "values" if classifier.task.kind == "regression" else "probabilities"
        sets = dict.fromkeys(name for fitted in self.preprocessors for name in fitted.sets)
        self.extractors: dict[str, Extractor] = {
            name: self.frontend.extractor(name) for name in sets if name in self.frontend.audio_sets
        }
        # A user's subclass may extract other features, so only these very classes count.
        self.inside = {
            name: extractor
            for name, extractor in self.extractors.items()
            if type(extractor) in EXTRACTORS_INSIDE
        }
        self.outside = [name for name in sets if name not in self.inside]
        self.audio = Columns.of(classifier).audio if self.inside else []
        """The inputs of samples."""
        rates = [extractor.sample_rate for extractor in self.extractors.values()]
        self.rate = max([LEAST_RATE, *rates])
        """It exceeds 16 kHz only for a model that hears more than 16 kHz could carry."""

    @property
    def trims(self) -> bool:
        """Whether the graph looks for speech, and gives NaN where it finds none."""
        return any(extractor.trim for extractor in self.inside.values())

    @cached_property
    def vocabulary(self) -> list[str]:
        """The n-grams or the words of all members, of which each has chosen its own."""
        terms = chain.from_iterable(fitted.vocabulary for fitted in self.preprocessors)
        return list(dict.fromkeys(terms))

    @property
    def orders(self) -> tuple[int, int]:
        """The words in the shortest and in the longest n-gram of any member."""
        orders = [fitted.orders for fitted in self.preprocessors if "ngrams" in fitted.sets]
        return min(map(min, orders)), max(map(max, orders))

    def inputs_of(self, feature_set: str) -> list[str]:
        """The names of the inputs that hold a set from outside: one, or one for each clip."""
        if feature_set not in self.extractors or self.frontend.sides == 1:
            return [feature_set]
        return [f"{feature_set}_{side}" for side in range(1, self.frontend.sides + 1)]

    def shape(self, feature_set: str) -> Shape:
        """The shape of each input of a set from outside."""
        if feature_set == "tokens":
            return [self.frontend.sides, "words"]
        if feature_set == "ngrams":
            return [len(self.vocabulary)]
        width = len(self.frontend.names(feature_set))
        return ["frames", width] if kind_of(feature_set) == "frames" else [width]

    def feed(self, features: Features, clips: Sequence[Floats]) -> dict[str, npt.NDArray[Any]]:
        """The inputs for one example, from its features and its clips at `rate`."""
        feed = dict(zip(self.audio, clips, strict=True)) if self.audio else {}
        for name in self.outside:
            if name in FROM_WORDS:
                feed[name] = self._words(name, features.texts)
                continue
            for input_name, rows in zip(self.inputs_of(name), features.numeric[name], strict=True):
                feed[input_name] = rows[0] if kind_of(name) == "frames" else rows[0][0]
        return feed

    def _words(self, feature_set: str, texts: words.Texts) -> npt.NDArray[Any]:
        if feature_set == "ngrams":
            return words.count_ngrams(texts, self.vocabulary, self.orders).toarray()[0]
        return words.token_ids(texts, self.vocabulary, words.MOST_TOKENS)[0].astype(np.int64)
