"""What is fitted on a training part to turn features into a model's inputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from eartune.data_io.corpus import Floats, Indices
from eartune.features import words
from eartune.features.extraction import Features
from eartune.features.inputs import Inputs, Sequences, Tokens, Vectors, in_chunks
from eartune.features.normalisation import Scaler, Scaling
from eartune.features.parameters import Parameter, Params
from eartune.features.relevance import fisher_ratios
from eartune.features.rows import Rows
from eartune.features.sets import FROM_WORDS, Frontend, kind_of, parameters_of

NUMERIC_PARAMETERS = {
    "scaling": Parameter(Scaling, ("z",)),
    "clip": Parameter(Annotated[float, Field(gt=0, le=1e30)], (3.0,)),
}
# The power of its Fisher ratio by which each feature of a vector is weighted.
VECTOR_PARAMETERS = {"relevance": Parameter(Annotated[float, Field(ge=0, le=2)], (0.3,))}
JOINING_PARAMETERS = {"equal_sets": Parameter(bool, (True,))}


def preprocessing_parameters(sets: Sequence[str]) -> dict[str, Parameter]:
    """All that a study may set about the way from these feature sets to a model."""
    parameters = {} if all(name in FROM_WORDS for name in sets) else dict(NUMERIC_PARAMETERS)
    if parameters and kind_of(sets[0]) == "vectors":
        parameters.update(VECTOR_PARAMETERS)
    for name in sets:
        parameters.update(parameters_of(name))
    return parameters | (JOINING_PARAMETERS if len(sets) > 1 else {})


@dataclass(frozen=True)
class Preprocessor:
    sets: tuple[str, ...]
    rate: float = 0
    columns: Mapping[str, Indices] = field(default_factory=dict)
    """The columns in use, for each set that does not use them all."""
    scaler: Scaler | None = None
    relevance: Floats | None = None
    """A factor for each numeric column."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """A factor for each set."""
    vocabulary: tuple[str, ...] = ()
    orders: tuple[int, int] = (1, 1)
    ngram_gain: Floats | None = None
    tokens: int = 0
    """Words kept for each speaker."""

    def __call__(self, features: Features) -> Inputs:
        if self.sets == ("tokens",):
            ids = words.token_ids(features.texts, self.vocabulary, self.tokens)
            return Tokens(ids, words=words.FIRST_WORD + len(self.vocabulary))
        if self.rate and self.scaler:
            return Sequences(features.numeric[self.sets[0]][0], self.scaler, self.rate)
        return self.vectors(features)

    def vectors(self, features: Features) -> Vectors:
        blocks = [(rows, self.columns.get(name)) for name, rows in self._blocks(features)]
        owners = self._owners(features)
        weights = np.array([self.weights.get(name, 1) for name in self.sets], np.float32)[owners]
        if self.relevance is not None:
            weights *= self.relevance
        counts = None
        if "ngrams" in self.sets:
            counts = words.count_ngrams(features.texts, self.vocabulary, self.orders)
            counts.data *= self.weights.get("ngrams", 1)
            if self.ngram_gain is not None:
                counts.data *= self.ngram_gain[counts.indices]
        return Vectors(len(features), blocks, self.scaler, weights, counts)

    def names(self, frontend: Frontend) -> list[str]:
        """The name of each input column of a vector; an overlap's clips share their names."""
        names: list[str] = []
        for name in self.sets:
            if name not in FROM_WORDS:
                own = np.array(frontend.names(name))[self.columns.get(name, slice(None))]
                names += own.tolist() * frontend.sides
        return [*names, *self.vocabulary]

    def normalised_on(self, train: Features, frontend: Frontend, params: Params) -> Self:
        """With the statistics of this corpus's training part, whose labels are not needed."""
        if not (blocks := self._blocks(train)):
            return self
        if self.rate:
            rows = blocks[0][1]
            chunks = (rows[clip] for clip in range(len(rows)))
        else:
            chunks = (self.vectors(train.take(at)).raw(at - at[0]) for at in in_chunks(len(train)))
        scaler = Scaler.fit(chunks, params["scaling"], params["clip"])
        audio_sets = (name for name in self.sets if name in frontend.audio_sets)
        if unscaled := [one for name in audio_sets for one in frontend.extractor(name).unscaled]:
            kept = np.isin(self.names(frontend)[: len(scaler.gain)], unscaled)
            scaler.centre[kept], scaler.gain[kept] = 0, 1
        return replace(self, scaler=scaler)

    def _blocks(self, features: Features) -> list[tuple[str, Rows]]:
        numeric = (name for name in self.sets if name not in FROM_WORDS)
        return [(name, rows) for name in numeric for rows in features.numeric[name]]

    def _owners(self, features: Features) -> Indices:
        """For each numeric column, the number of its set."""
        blocks = self._blocks(features)
        widths = [len(self.columns.get(name, range(rows.width))) for name, rows in blocks]
        return np.repeat(np.array([self.sets.index(name) for name, _ in blocks], np.intp), widths)

    def variances(self, features: Features) -> dict[str, float]:
        """Each set's total variance, from a sample of the examples."""
        sample = np.arange(0, len(features), -(-len(features) // 1000))
        spread = self.vectors(features.take(sample)).dense().var(0)
        owners = self._owners(features)
        totals = np.bincount(owners, spread[: len(owners)], len(self.sets)).tolist()
        lexical = {"ngrams": float(spread[len(owners) :].sum())} if "ngrams" in self.sets else {}
        return dict(zip(self.sets, totals, strict=True)) | lexical


def fit_preprocessors(
    trains: Sequence[Features],
    labels: Sequence[Indices],
    sets: tuple[str, ...],
    frontend: Frontend,
    params: Params,
    select: Collection[str] | None = None,
) -> list[Preprocessor]:
    """An encoder for each corpus: its own normalisation, and one vocabulary for all."""
    rate = frontend.extractor(sets[0]).frame_rate if kind_of(sets[0]) == "frames" else 0
    shared = Preprocessor(sets, rate, _columns(sets, frontend, params, select))
    texts = list(chain.from_iterable(train.texts for train in trains))
    if "ngrams" in sets:
        shared = _with_ngrams(shared, texts, params)
    if "tokens" in sets:
        spoken = [words.words(text) for example in texts for text in example]
        # Words heard once stay unknown, which is how that embedding gets trained.
        vocabulary = words.most_common(chain.from_iterable(spoken), params["vocabulary"], least=2)
        longest = min(max(1, *map(len, spoken)), words.MOST_TOKENS)
        shared = replace(shared, vocabulary=vocabulary, tokens=longest)
    encoders = [shared.normalised_on(train, frontend, params) for train in trains]
    if power := params.get("relevance"):
        vectors = [encoder.vectors(train) for encoder, train in zip(encoders, trains, strict=True)]
        relevance = fisher_ratios(vectors, labels) ** power
        relevance /= np.sqrt(np.square(relevance).mean())
        encoders = [replace(encoder, relevance=relevance) for encoder in encoders]
    if params.get("equal_sets"):
        # Otherwise thousands of z-scores would drown a handful of words, or a short embedding.
        each = [encoder.variances(train) for encoder, train in zip(encoders, trains, strict=True)]
        totals = {name: sum(variances[name] for variances in each) for name in sets}
        largest = max(totals.values())
        weights = {name: (largest / total) ** 0.5 for name, total in totals.items() if total}
        encoders = [replace(encoder, weights=weights) for encoder in encoders]
    return encoders


def _columns(
    sets: Sequence[str], frontend: Frontend, params: Params, select: Collection[str] | None
) -> dict[str, Indices]:
    columns = {}
    for name in sets:
        chosen = frontend.extractor(name).choose(params) if name in frontend.audio_sets else None
        if select is not None and name not in FROM_WORDS and kind_of(name) == "vectors":
            named = np.flatnonzero(np.isin(frontend.names(name), list(select)))
            chosen = named if chosen is None else np.intersect1d(chosen, named)
        if chosen is not None:
            columns[name] = chosen
    return columns


def _with_ngrams(encoder: Preprocessor, texts: words.Texts, params: Params) -> Preprocessor:
    orders = (params["shortest_ngram"], max(params["shortest_ngram"], params["longest_ngram"]))
    terms = (term for example in texts for term in words.ngrams(example, *orders))
    vocabulary = words.most_common(terms, params["vocabulary"])
    gain = None
    if params["ngram_scaling"] != "none":
        # Counts are not centred, so they stay sparse; a model's bias makes up for it.
        counts = words.count_ngrams(texts, vocabulary, orders)
        chunks = (counts[rows].toarray() for rows in in_chunks(len(texts)))
        gain = Scaler.fit(chunks, params["ngram_scaling"], np.inf).gain
    return replace(encoder, vocabulary=vocabulary, orders=orders, ngram_gain=gain)
