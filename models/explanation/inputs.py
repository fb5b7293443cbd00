"""A model's inputs in the units that are explained: features, layers, and groups of features."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eartune.data_io.corpus import Indices
from eartune.features.encoders.embeddings import Embeddings
from eartune.features.glossary import SPECTRUM, Meaning, meaning_of
from eartune.features.sets import FROM_WORDS, Frontend, kind_of, output_name
from eartune.features.signal import LogMel, Waveform, mel_edges
from eartune.models.classifier import Classifier

ENCODER = "encoder"
WORDS = "words"
SIDES = ("overlapper", "overlappee")
# A frame set with more descriptors than this is explained in runs of neighbouring columns.
MOST_DESCRIPTORS = 32
RUNS = 8


class Block(NamedTuple):
    """One feature set, of one of an example's clips."""

    feature_set: str
    side: int


@dataclass(frozen=True)
class Input:
    """Columns that are swapped together."""

    name: str
    group: str
    description: str
    columns: Mapping[Block, Indices]
    """The group of all words has no columns, since it swaps the transcripts."""
    value_columns: Indices | None = None
    """The columns whose mean is a feature's value. A group or a layer has no value."""
    relatives: tuple[str, ...] = ()
    """The features that say nearly the same, whose columns are swapped along with it."""
    size: int | None = None
    """How many features or layers a group has."""

    @property
    def sets(self) -> set[str]:
        """The feature sets that it belongs to."""
        return {block.feature_set for block in self.columns} or set(FROM_WORDS)


def is_opaque(frontend: Frontend, feature_set: str) -> bool:
    """Whether the set's columns cannot say that a model listens to pitch, timing and the like."""
    if feature_set not in frontend.audio_sets:
        return False
    return isinstance(frontend.extractor(feature_set), Embeddings | LogMel | Waveform)


def named_features(classifier: Classifier) -> dict[str, list[Input]]:
    """For each numeric set whose columns have a meaning, the features that any member reads."""
    frontend = classifier.frontend
    features = {}
    for name, columns in _columns_in_use(classifier).items():
        extractor = frontend.extractor(name) if name in frontend.audio_sets else None
        if isinstance(extractor, LogMel):
            features[name] = list(_mel_bands(name, extractor, columns))
        elif is_opaque(frontend, name):
            continue
        elif kind_of(name) == "frames":
            features[name] = list(_descriptors(frontend, name, columns))
        else:
            features[name] = list(_single_columns(frontend, name, columns))
    return features


def encoder_layers(classifier: Classifier) -> list[Input]:
    """The layers of pretrained encoders that any member reads."""
    frontend = classifier.frontend
    layers: dict[str, dict[Block, Indices]] = defaultdict(dict)
    for name, in_use in _columns_in_use(classifier).items():
        extractor = frontend.extractor(name) if name in frontend.audio_sets else None
        if not isinstance(extractor, Embeddings):
            continue
        names = frontend.names(name)
        for columns in extractor.column_groups(output_name(name)):
            if np.isin(columns, in_use).any():
                layer = re.sub(r"_(layer|block)(\d+)_.*", r" \1 \2", names[columns[0]])
                layers[layer] |= {Block(name, side): columns for side in range(frontend.sides)}
    return [Input(name, ENCODER, "", columns) for name, columns in layers.items()]


def grouped(inputs: Sequence[Input]) -> list[Input]:
    """One input for each group, with the columns of all its features."""
    groups: dict[str, dict[Block, list[Indices]]] = defaultdict(lambda: defaultdict(list))
    for feature in inputs:
        for block, columns in feature.columns.items():
            groups[feature.group][block].append(columns)
    sizes = Counter(feature.group for feature in inputs)
    wholes = []
    for group, blocks in groups.items():
        joined = {block: np.concatenate(runs) for block, runs in blocks.items()}
        wholes.append(Input(group, group, "", joined, size=sizes[group]))
    return wholes


def with_side(name: str, side: int, sides: int) -> str:
    """The name of a feature, with whose it is where the example is an overlap."""
    return name if sides == 1 else f"{name} ({SIDES[side]})"


def _columns_in_use(classifier: Classifier) -> dict[str, Indices]:
    """For each numeric set, the columns that any member reads."""
    in_use: dict[str, Indices] = {}
    every_column = {
        name: np.arange(len(classifier.frontend.names(name)))
        for name in classifier.frontend.sets
        if name not in FROM_WORDS
    }
    for member in classifier.members:
        preprocessor = member.preprocessor
        for name in preprocessor.sets:
            if name in FROM_WORDS:
                continue
            chosen = preprocessor.columns.get(name, preprocessor.frame_columns)
            columns = every_column[name] if chosen is None else chosen
            in_use[name] = np.union1d(in_use.get(name, columns), columns)
    return in_use


def _single_columns(frontend: Frontend, feature_set: str, columns: Indices) -> Iterator[Input]:
    names = frontend.names(feature_set)
    for column in columns:
        meaning = meaning_of(names[column])
        for side in range(frontend.sides):
            name = with_side(names[column], side, frontend.sides)
            yield _feature(name, meaning, Block(feature_set, side), np.array([column]))


def _descriptors(frontend: Frontend, feature_set: str, columns: Indices) -> Iterator[Input]:
    """Each descriptor comes with its delta, and a bank such as the MFCCs counts as one."""
    names = frontend.names(feature_set)
    descriptors: dict[str, list[int]] = {}
    for column in columns:
        name = re.sub(r"_sma(_de)?(\[\d+\])?$", "_sma", names[column])
        descriptors.setdefault(name, []).append(column)
    if len(descriptors) > MOST_DESCRIPTORS:
        runs = np.array_split(columns, RUNS)
        descriptors = {f"{names[run[0]]} to {names[run[-1]]}": run.tolist() for run in runs}
    for name, members in descriptors.items():
        yield _feature(name, meaning_of(name), Block(feature_set, 0), np.array(members))


def _mel_bands(feature_set: str, extractor: LogMel, columns: Indices) -> Iterator[Input]:
    names = extractor.names(feature_set)
    edges = mel_edges(extractor.sample_rate, len(names))
    for run in np.array_split(columns, RUNS):
        first, last = run[0], run[-1]
        meaning = Meaning(SPECTRUM, f"energy from {edges[first]:.0f} to {edges[last + 2]:.0f} Hz")
        yield _feature(f"{names[first]} to {names[last]}", meaning, Block(feature_set, 0), run)


def _feature(name: str, meaning: Meaning, block: Block, columns: Indices) -> Input:
    return Input(name, meaning.group, meaning.description, {block: columns}, columns)
