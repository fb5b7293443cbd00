"""Which stretch of a clip matters: how the outputs move when each stretch is cut out."""

from itertools import pairwise

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.extraction import features_of_signals
from eartune.features.pipeline import Signal
from eartune.features.sets import Frontend
from eartune.features.speech import Span, speech_span
from eartune.models.classifier import Classifier
from eartune.models.explanation.results import Stretch
from eartune.models.explanation.scales import on_open_scale, outputs_of_answer, spread_of

# This is about the length of a syllable.
SHORTEST_STRETCH = 0.2
FEWEST_STRETCHES = 6
MOST_STRETCHES = 24
# Each stretch needs a pass over the whole clip, so a slow encoder gets fewer of them.
CPU_SECONDS = 8
FADE_SECONDS = 0.005


def stretches_of(classifier: Classifier, signal: Signal, prediction: Floats) -> list[Stretch]:
    """What each stretch of a clip adds to the classifier's `prediction` for the whole clip."""
    samples, rate = signal
    spans = _spans(classifier.frontend, signal)
    without_each = np.vstack(
        [
            classifier.probabilities(
                features_of_signals([(_without(samples, span, rate), rate)], classifier.frontend)
            )
            for span in spans
        ]
    )
    task = classifier.task
    effects = on_open_scale(prediction[np.newaxis], task) - on_open_scale(without_each, task)
    sizes = np.abs(effects) / spread_of(on_open_scale(classifier.dev_probabilities, task))
    answer = outputs_of_answer(prediction[np.newaxis], task)
    outputs = answer[sizes[:, answer].argmax(axis=1)]
    chosen = (np.arange(len(spans)), outputs)
    shares = sizes[chosen] / (sizes[chosen].sum() or 1)
    return [
        Stretch(span.start / rate, span.stop / rate, task.names[output], effect, share)
        for span, output, effect, share in zip(
            spans, outputs, effects[chosen].tolist(), shares.tolist(), strict=True
        )
    ]


def _spans(frontend: Frontend, signal: Signal) -> list[Span]:
    """Equal stretches, which cover the part of the clip that the model hears."""
    samples, rate = signal
    extractors = {frontend.extractor(name) for name in frontend.audio_sets}
    heard = Span(0, len(samples))
    if all(extractor.trim for extractor in extractors):
        heard = speech_span(samples, rate) or heard
    seconds = (heard.stop - heard.start) / rate
    cost = seconds * sum(extractor.cpu_seconds() for extractor in extractors)
    affordable = np.clip(CPU_SECONDS / cost, FEWEST_STRETCHES, MOST_STRETCHES)
    count = max(int(min(affordable, seconds / SHORTEST_STRETCH)), 2)
    edges = np.linspace(heard.start, heard.stop, count + 1).round().astype(int).tolist()
    return [Span(start, stop) for start, stop in pairwise(edges)]


def _without(samples: Floats, span: Span, rate: int) -> Floats:
    """The samples without a span. A fade across the cut keeps it from clicking.

    Silence in its place would add a pause, to which a model would respond as well.
    """
    before = samples[: span.start]
    after = samples[span.stop :].copy()
    length = min(round(FADE_SECONDS * rate), len(before), len(after), span.stop - span.start)
    fade_in = np.linspace(0, 1, length, dtype=np.float32)
    continuation = samples[span.start : span.start + length]
    after[:length] = fade_in * after[:length] + (1 - fade_in) * continuation
    return np.concatenate([before, after])
