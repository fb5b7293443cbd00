"""What is fitted on a training part to turn features into a model's inputs."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field

from eartune.data_io.corpus import Floats, Indices
from eartune.features import words
from eartune.features.extraction import Features
from eartune.features.extractor import Extractor
from eartune.features.inputs import Inputs, Sequences, Tokens, Vectors, in_chunks
from eartune.features.normalisation import Scaler, Scaling
from eartune.features.parameters import Parameter, Params
from eartune.features.relevance import fisher_ratios
from eartune.features.rows import Rows
from eartune.features.sets import (
    FROM_WORDS,
    Frontend,
    is_normalised,
    kind_of,
    output_name,
    parameters_of,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SAMPLED_EXAMPLES = 1000
SAMPLED_FRAMES = 8192

NUMERIC_PARAMETERS = {
    "scaling": Parameter(Scaling, ("z",)),
    "clip": Parameter(Annotated[float, Field(gt=0, le=1e30)], (3.0,)),
}
# The power of its Fisher ratio by which each feature of a vector is weighted.
VECTOR_PARAMETERS = {"relevance": Parameter(Annotated[float, Field(ge=0, le=2)], (0.3,))}
JOINING_PARAMETERS = {"equal_sets": Parameter(bool, (True,))}


def preprocessing_parameters(sets: Sequence[str]) -> dict[str, Parameter]:
    """All that a study may set about the way from these feature sets to a model."""
    parameters = {}
    if any(map(is_normalised, sets)):
        parameters.update(NUMERIC_PARAMETERS)
        if kind_of(sets[0]) == "vectors":
            parameters.update(VECTOR_PARAMETERS)
    for name in sets:
        parameters.update(parameters_of(name))
    if len(sets) > 1:
        parameters.update(JOINING_PARAMETERS)
    return parameters


@dataclass(frozen=True)
class Preprocessor:
    """Turns `Features` into the `Inputs` of a model. Every field is stored with the model."""

    sets: tuple[str, ...]
    rate: float = 0
    """Frames a second; zero for vectors and words."""
    columns: Mapping[str, Indices] = field(default_factory=dict)
    """The columns in use, for each vector set that does not use them all."""
    scaler: Scaler | None = None
    relevance: Floats | None = None
    """A factor for each numeric column."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """A factor for each set."""
    vocabulary: tuple[str, ...] = ()
    orders: tuple[int, int] = (1, 1)
    """The words in the shortest and in the longest n-gram."""
    ngram_gain: Floats | None = None
    tokens: int = 0
    """Words kept for each speaker."""
    frame_columns: Indices | None = None
    """The columns in use of a frame set; None for all."""
    groups: Mapping[str, Sequence[Indices]] = field(default_factory=dict)
    """For each set with several groups, their positions among its columns in use."""

    def __call__(self, features: Features) -> Inputs:
        if self.sets == ("tokens",):
            ids = words.token_ids(features.texts, self.vocabulary, self.tokens)
            return Tokens(ids, words=words.FIRST_WORD + len(self.vocabulary))
        if self.rate:
            (name,) = self.sets
            (rows,) = features.numeric[name]
            width = rows.width if self.frame_columns is None else len(self.frame_columns)
            groups = self._groups(name, width)
            extractor = self._extractors(features).get(name)
            return Sequences(rows, self.scaler, self.rate, self.frame_columns, groups, extractor)
        return self.vectors(features)

    def vectors(self, features: Features) -> Vectors:
        """The inputs of a model that reads one vector for each example."""
        blocks = []
        groups = []
        width = 0
        for name, rows in self._blocks(features):
            blocks.append((rows, self.columns.get(name)))
            groups += [width + group for group in self._groups(name, self._width(name, rows))]
            width += self._width(name, rows)
        set_weights = np.array([self.weights.get(name, 1) for name in self.sets], np.float32)
        weights = set_weights[self._set_numbers(features)]
        if self.relevance is not None:
            weights *= self.relevance
        counts = None
        if "ngrams" in self.sets:
            counts = self._ngram_counts(features)
            groups.append(width + np.arange(len(self.vocabulary)))
        return Vectors(
            len(features),
            blocks,
            self.scaler,
            weights,
            counts,
            groups=groups,
            extractors=self._extractors(features),
        )

    def names(self, frontend: Frontend) -> list[str]:
        """The name of each input column; an overlap's clips share their names."""
        names: list[str] = []
        for name in self.sets:
            if name in FROM_WORDS:
                continue
            set_names = frontend.names(name)
            columns = self.frame_columns if self.rate else self.columns.get(name)
            if columns is not None:
                set_names = [set_names[column] for column in columns]
            names += set_names * frontend.sides
        return [*names, *self.vocabulary]

    def normalised_on(self, train: Features, frontend: Frontend, params: Params) -> Self:
        """With the statistics of this corpus's training part, whose labels are not needed."""
        if not any(map(is_normalised, self.sets)):
            return self
        chunks = self._frame_chunks(train, frontend) if self.rate else self._vector_chunks(train)
        scaler = Scaler.fit(chunks, params["scaling"], params["clip"])
        unscaled = [
            feature
            for name in self.sets
            if name in frontend.audio_sets
            for feature in frontend.extractor(name).unscaled
        ]
        if unscaled:
            kept = np.isin(self.names(frontend)[: len(scaler.gain)], unscaled)
            scaler.centre[kept] = 0
            scaler.gain[kept] = 1
        return replace(self, scaler=scaler)

    def ngram_factors(self) -> Floats:
        """What the count of each term in the vocabulary is multiplied by."""
        factors = np.full(len(self.vocabulary), self.weights.get("ngrams", 1), np.float32)
        return factors if self.ngram_gain is None else factors * self.ngram_gain

    def variances(self, features: Features) -> dict[str, float]:
        """Each set's total variance, from a sample of the examples."""
        sample = np.arange(0, len(features), math.ceil(len(features) / SAMPLED_EXAMPLES))
        variances = self.vectors(features.take(sample)).dense().var(0)
        set_numbers = self._set_numbers(features)
        numeric, lexical = np.split(variances, [len(set_numbers)])
        sums = np.bincount(set_numbers, numeric, len(self.sets))
        totals = dict(zip(self.sets, sums.tolist(), strict=True))
        if "ngrams" in self.sets:
            totals["ngrams"] = float(lexical.sum())
        return totals

    def _vector_chunks(self, features: Features) -> Iterator[Floats]:
        vectors = self.vectors(features)
        return (vectors.raw(examples) for examples in in_chunks(len(features)))

    def _frame_chunks(self, features: Features, frontend: Frontend) -> Iterator[Floats]:
        (name,) = self.sets
        (rows,) = features.numeric[name]
        if output_name(name) in frontend.extractor(name).half_precision:
            # Such sets are so large that reading every frame would take as long as training.
            sample = rows.spaced_frames(SAMPLED_FRAMES)
            for frames in in_chunks(len(sample), size=128):
                yield sample.vectors(frames, self.frame_columns)
        else:
            for clip in range(len(rows)):
                yield (
                    rows[clip] if self.frame_columns is None else rows[clip][:, self.frame_columns]
                )

    def _ngram_counts(self, features: Features) -> "csr_array":
        counts = words.count_ngrams(features.texts, self.vocabulary, self.orders)
        counts.data *= self.ngram_factors()[counts.indices]
        return counts

    def _blocks(self, features: Features) -> list[tuple[str, Rows]]:
        """The rows of each side of each numeric set, in the order of the input's columns."""
        numeric = (name for name in self.sets if name not in FROM_WORDS)
        return [(name, rows) for name in numeric for rows in features.numeric[name]]

    def _width(self, name: str, rows: Rows) -> int:
        return len(self.columns[name]) if name in self.columns else rows.width

    def _groups(self, name: str, width: int) -> Sequence[Indices]:
        if not width:
            return []
        return self.groups.get(name) or [np.arange(width)]

    def _set_numbers(self, features: Features) -> Indices:
        """For each numeric column, the number of its set."""
        blocks = self._blocks(features)
        numbers = np.array([self.sets.index(name) for name, _ in blocks], np.intp)
        return np.repeat(numbers, [self._width(name, rows) for name, rows in blocks])

    def _extractors(self, features: Features) -> dict[str, Extractor]:
        frontend = features.frontend
        if frontend is None:
            return {}
        return {name: frontend.extractor(name) for name in self.sets if name in frontend.audio_sets}


def fit_preprocessors(
    trains: Sequence[Features],
    labels: Sequence[Indices],
    sets: tuple[str, ...],
    frontend: Frontend,
    params: Params,
    select: Collection[str] | None = None,
) -> list[Preprocessor]:
    """A preprocessor for each corpus: its own normalisation, and one vocabulary for all.

    `trains` and `labels` hold each corpus's training part. `select` names the only features of
    the vector sets to keep.
    """
    shared = _with_columns(sets, frontend, params, select)
    texts = list(chain.from_iterable(train.texts for train in trains))
    if "ngrams" in sets:
        shared = _with_ngrams(shared, texts, params)
    if "tokens" in sets:
        shared = _with_tokens(shared, texts, params)
    preprocessors = [shared.normalised_on(train, frontend, params) for train in trains]
    if power := params.get("relevance"):
        vectors = list(map(Preprocessor.vectors, preprocessors, trains))
        relevance = fisher_ratios(vectors, labels) ** power
        relevance /= np.sqrt(np.square(relevance).mean())
        preprocessors = [replace(fitted, relevance=relevance) for fitted in preprocessors]
    if params.get("equal_sets"):
        # Otherwise thousands of z-scores would drown a handful of words, or a short embedding.
        by_corpus = list(map(Preprocessor.variances, preprocessors, trains))
        totals = {name: sum(variances[name] for variances in by_corpus) for name in sets}
        largest = max(totals.values())
        weights = {name: (largest / total) ** 0.5 for name, total in totals.items() if total}
        preprocessors = [replace(fitted, weights=weights) for fitted in preprocessors]
    return preprocessors


def _with_columns(
    sets: tuple[str, ...], frontend: Frontend, params: Params, select: Collection[str] | None
) -> Preprocessor:
    """A preprocessor that knows which columns of each set to use, and nothing else yet."""
    columns = {}
    groups = {}
    for name in sets:
        chosen = set_groups = None
        if name in frontend.audio_sets:
            extractor = frontend.extractor(name)
            chosen = extractor.choose_columns(output_name(name), params)
            set_groups = extractor.column_groups(output_name(name))
        if select is not None and name not in FROM_WORDS and kind_of(name) == "vectors":
            selected = np.flatnonzero(np.isin(frontend.names(name), list(select)))
            chosen = selected if chosen is None else np.intersect1d(chosen, selected)
        if chosen is not None:
            columns[name] = chosen
        if set_groups:
            groups[name] = _groups_among(chosen, set_groups)
    if kind_of(sets[0]) == "frames":
        rate = frontend.extractor(sets[0]).frame_rate_of(output_name(sets[0]))
        return Preprocessor(sets, rate, frame_columns=columns.get(sets[0]), groups=groups)
    return Preprocessor(sets, columns=columns, groups=groups)


def _groups_among(columns: Indices | None, groups: Sequence[Indices]) -> list[Indices]:
    """The positions in `columns` of each group that has any column there."""
    if columns is None:
        return list(groups)
    positions = (np.flatnonzero(np.isin(columns, group)) for group in groups)
    return [group for group in positions if len(group)]


def _with_ngrams(preprocessor: Preprocessor, texts: words.Texts, params: Params) -> Preprocessor:
    orders = (params["shortest_ngram"], max(params["shortest_ngram"], params["longest_ngram"]))
    terms = (term for example in texts for term in words.ngrams(example, *orders))
    vocabulary = words.most_common(terms, params["vocabulary"])
    gain = None
    if params["ngram_scaling"] != "none":
        # Counts are not centred, so they stay sparse; a model's bias makes up for it.
        counts = words.count_ngrams(texts, vocabulary, orders)
        chunks = (counts[rows].toarray() for rows in in_chunks(len(texts)))
        gain = Scaler.fit(chunks, params["ngram_scaling"], np.inf).gain
    return replace(preprocessor, vocabulary=vocabulary, orders=orders, ngram_gain=gain)


def _with_tokens(preprocessor: Preprocessor, texts: words.Texts, params: Params) -> Preprocessor:
    turns = [words.words(text) for example in texts for text in example]
    # Words that occur once stay unknown, which is how the unknown word's embedding gets trained.
    vocabulary = words.most_common(chain.from_iterable(turns), params["vocabulary"], least=2)
    longest = min(max(1, *map(len, turns)), words.MOST_TOKENS)
    return replace(preprocessor, vocabulary=vocabulary, tokens=longest)
