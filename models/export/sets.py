"""The first part of an exported graph, which goes from its inputs to the feature sets."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from eartune.features.encoders.embeddings import Embeddings
from eartune.features.encoders.exporting import add_embeddings
from eartune.features.extractor import Extractor
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.signals import add_levelling, add_log_mel, add_resampling
from eartune.features.graphs.speech import add_trimming
from eartune.features.pipeline import LARGEST_HALF, precision_of
from eartune.features.sets import kind_of, output_name
from eartune.features.signal import LOGMEL_BANDS, LogMel
from eartune.models.export.interface import Interface

Sets = Mapping[str, list[str]]
"""For each feature set, a matrix for each clip of the example. A vector is a matrix of one row."""


class Prepared(NamedTuple):
    """A clip as an extractor is given it."""

    samples: str
    has_speech: str | None
    """None if the extractor does not trim."""


def add_sets(graph: Graph, interface: Interface) -> tuple[Sets, str | None]:
    """Declare the inputs, and return the sets, with whether there is speech if the graph trims."""
    sets = defaultdict(list)
    has_speech = None
    for audio in interface.audio:
        graph.input(audio, [f"{audio}_samples"])
        for extractor in dict.fromkeys(interface.inside.values()):
            prepared = add_preparation(graph, audio, interface.rate, extractor)
            has_speech = prepared.has_speech or has_speech
            names = [name for name, other in interface.inside.items() if other == extractor]
            last_columns = {output_name(name): _last_column(interface, name) for name in names}
            matrices = _add_extraction(graph, prepared.samples, extractor, last_columns)
            for name in names:
                matrix = matrices[output_name(name)]
                if precision_of(extractor, output_name(name)) == "float16":
                    matrix = _add_rounding_to_half(graph, matrix)
                sets[name].append(matrix)
    for name in interface.outside:
        for value in interface.inputs_of(name):
            graph.input(value, interface.shape(name), np.int64 if name == "tokens" else np.float32)
            is_vector = kind_of(name) == "vectors"
            sets[name].append(graph.add("Unsqueeze", value, [0]) if is_vector else value)
    return sets, has_speech


def add_preparation(graph: Graph, samples: str, rate: int, extractor: Extractor) -> Prepared:
    """Resample, trim and level a clip, as `extract_signals` does."""
    samples = add_resampling(graph, samples, rate, extractor.sample_rate)
    has_speech = None
    if extractor.trim:
        samples, has_speech = add_trimming(graph, samples, extractor.sample_rate)
    if extractor.normalise_level:
        samples = add_levelling(graph, samples)
    return Prepared(samples, has_speech)


def _add_extraction(
    graph: Graph, samples: str, extractor: Extractor, last_columns: Mapping[str, int]
) -> dict[str, str]:
    if isinstance(extractor, Embeddings):
        return add_embeddings(graph, samples, extractor, last_columns)
    if isinstance(extractor, LogMel):
        rate = extractor.sample_rate
        return {"logmel": add_log_mel(graph, samples, rate=rate, bands=LOGMEL_BANDS)}
    return {"waveform": graph.add("Unsqueeze", samples, [1])}


def _last_column(interface: Interface, feature_set: str) -> int:
    """The last column of a set that any member reads."""
    last = 0
    for fitted in interface.preprocessors:
        if feature_set in fitted.sets:
            columns = fitted.frame_columns if fitted.rate else fitted.columns.get(feature_set)
            if columns is None:
                return interface.inside[feature_set].width(output_name(feature_set)) - 1
            last = max(last, int(columns.max(initial=0)))
    return last


def _add_rounding_to_half(graph: Graph, matrix: str) -> str:
    clipped = graph.add("Clip", matrix, -LARGEST_HALF, LARGEST_HALF)
    return graph.cast(graph.cast(clipped, np.float16), np.float32)
