"""The speech detector of `features.speech` as ONNX operators, step for step.

Values are 1 × channels × frames, as the pooling operators want them. A mask holds ones and zeros.
"""

from typing import Any

import numpy as np

from eartune.features import speech
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.signals import add_resampling, fourier_basis


def add_trimming(graph: Graph, samples: str, rate: int) -> tuple[str, str]:
    """The samples of `speech_span`, or all if there is no speech, and whether there is any."""
    detector = _Detector(graph)
    mask = detector.speech_frames(add_resampling(graph, samples, rate, speech.RATE))
    mask = graph.add("Reshape", mask, [-1])
    first = graph.add("ArgMax", mask)
    after_last = graph.add("Add", graph.add("ArgMax", mask, select_last_index=1), 1)
    start, stop = (
        graph.add("Div", graph.add("Mul", frame, speech.HOP * rate), speech.RATE)
        for frame in (first, after_last)
    )
    has_speech = graph.add("Greater", graph.add("ReduceMax", mask, keepdims=0), 0.0)
    return graph.slice(samples, start, stop), has_speech


class _Detector:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.add = graph.add

    def speech_frames(self, samples: str) -> str:
        add = self.add
        bands, voicing = self.measure(samples)
        power = add("ReduceSum", bands, [1])
        troughs = self.moving_min(bands, speech.BACKGROUND_REACH)
        background = self.moving_max(troughs, speech.BACKGROUND_REACH)
        contrast = add("ReduceMean", add("Div", bands, background), [1])
        stands_out = self.sustained(self.above(contrast, speech.LEAST_CONTRAST))
        clear = self.sustained(self.above(voicing, speech.CLEAR_VOICING))
        faint = self.sustained(self.above(voicing, speech.FAINT_VOICING))
        voiced = self.all_of(self.moving_max(clear, speech.HOARSE_REACH), faint)
        is_candidate = self.all_of(
            self.any_of(stands_out, voiced), self.above(power, speech.LEAST_POWER)
        )
        loudest = add("ReduceMax", add("Mul", is_candidate, power))
        audible = self.all_of(
            self.above(power, add("Mul", loudest, speech.SPEECH_RANGE)), self.above(loudest, 0.0)
        )
        loud = self.above(power, add("Mul", loudest, speech.VOICED_RANGE))
        certain = self.all_of(audible, self.any_of(stands_out, self.all_of(voiced, loud)))
        minimum = self.moving_min(power, speech.FADE_REACH)
        above_minimum = self.above(power, add("Mul", minimum, speech.LEAST_CONTRAST))
        near_certain = self.moving_max(certain, speech.FADE_REACH)
        fading = self.all_of(audible, self.sustained(above_minimum), near_certain)
        return self.any_of(certain, fading)

    def measure(self, samples: str) -> tuple[str, str]:
        """Each frame's power in each band, and its voicing."""
        add = self.add
        before = (speech.FRAME - speech.HOP) // 2
        parts = add(
            "Conv",
            add("Reshape", samples, [1, 1, -1]),
            fourier_basis(speech.FRAME)[:, np.newaxis],
            strides=[speech.HOP],
            pads=[before, before + speech.HOP - 1],
        )
        squares = add("Mul", parts, parts)
        powers = add(
            "Add", *self.graph.add_with_outputs(2, "Split", squares, axis=1, num_outputs=2)
        )
        bands = self.moving_mean(add("MatMul", speech.band_filters().T, powers), speech.LEVEL_REACH)
        voiced_bins = add(
            "Slice", powers, [speech.VOICED_BINS.start], [speech.VOICED_BINS.stop], [1]
        )
        spectrum = self.moving_mean(add("Sqrt", voiced_bins), speech.VOICING_REACH)
        matches = add("MatMul", speech.pitch_combs().T, add("Sqrt", spectrum))
        size = add("Sqrt", add("Add", add("ReduceSum", spectrum, [1]), speech.TINY))
        return add("Add", bands, speech.TINY), add("Div", add("ReduceMax", matches, [1]), size)

    def above(self, values: str, threshold: Any) -> str:
        return self.graph.cast(self.add("Greater", values, threshold), np.float32)

    def all_of(self, *masks: str) -> str:
        return self.add("Min", *masks)

    def any_of(self, *masks: str) -> str:
        return self.add("Max", *masks)

    def sustained(self, mask: str) -> str:
        reach = speech.SUSTAINED_REACH
        counts = self.add("Conv", mask, np.ones((1, 1, 2 * reach + 1)), pads=[reach, reach])
        return self.moving_max(self.above(counts, 2 * reach + 0.5), reach)

    def moving_mean(self, values: str, reach: int) -> str:
        padded = self.add("Pad", values, [reach, reach], "", [2], mode="edge")
        return self.add("AveragePool", padded, kernel_shape=[2 * reach + 1])

    def moving_min(self, values: str, reach: int) -> str:
        return self.add("Neg", self.moving_max(self.add("Neg", values), reach))

    def moving_max(self, values: str, reach: int) -> str:
        return self.add("MaxPool", values, kernel_shape=[2 * reach + 1], pads=[reach, reach])
