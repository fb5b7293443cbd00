"""Resampling, levelling and spectra as ONNX operators, on one clip's vector of samples."""

import math

import numpy as np

from eartune.data_io.audio.signals import resample
from eartune.data_io.corpus import Floats
from eartune.features.graphs.graph import Graph
from eartune.features.levels import SPEECH_LEVEL, amplitude
from eartune.features.signal import FRAME_RATE, FRAME_SECONDS, POWER_FLOOR, mel_filters

# The resampler's filter has died away within this many samples of the lower rate.
FILTER_REACH = 160
LEAST_LEVEL = 1e-30


def add_resampling(graph: Graph, samples: str, rate: int, to: int) -> str:
    """What `resample` does, as a polyphase filter that is measured from its impulse responses."""
    if rate == to:
        return samples
    # The filter repeats itself whenever `step` samples have become `phases` samples.
    step = rate // math.gcd(rate, to)
    phases = to // math.gcd(rate, to)
    steps_of_reach = math.ceil(FILTER_REACH / min(step, phases))
    impulses = np.eye((2 * steps_of_reach + 1) * step, dtype=np.float32)
    responses = np.stack([resample(impulse, rate, to) for impulse in impulses], axis=1)
    kernel = responses[steps_of_reach * phases :][:phases, np.newaxis]
    pads = [steps_of_reach * step, (steps_of_reach + 1) * step]
    signal = graph.add("Reshape", samples, [1, 1, -1])
    by_phase = graph.add("Conv", signal, kernel, strides=[step], pads=pads)
    resampled = graph.add("Reshape", graph.to_frames(by_phase), [-1])
    scaled_length = graph.add("Mul", graph.length(samples), phases)
    rounded_length = graph.add("Div", graph.add("Add", scaled_length, step // 2), step)
    return graph.slice(resampled, 0, graph.add("Max", rounded_length, 1))


def add_levelling(graph: Graph, samples: str) -> str:
    """What `at_speech_level` does.

    The gain is worked out in double precision there and here. An 8-bit encoder would round
    differently if it were off in its last digit.
    """
    precise = graph.cast(samples, np.float64)
    level = graph.add("Sqrt", graph.add("ReduceMean", graph.add("Mul", precise, precise)))
    level = graph.add("Max", level, graph.constant(LEAST_LEVEL, np.float64))
    gain = graph.add("Div", graph.constant(amplitude(SPEECH_LEVEL), np.float64), level)
    levelled = graph.add("Mul", samples, graph.cast(gain, np.float32))
    peak = graph.add("ReduceMax", graph.add("Abs", levelled))
    return graph.add("Div", levelled, graph.add("Max", peak, 1.0))


def add_log_mel(graph: Graph, samples: str, *, rate: int, bands: int) -> str:
    """What `log_mel` gives: frames × bands."""
    length = round(FRAME_SECONDS * rate)
    count = graph.add("Div", graph.add("Mul", graph.length(samples), FRAME_RATE), rate)
    numbers = graph.add("Range", 0, graph.add("Max", count, 1), 1)
    centres = graph.add("Div", graph.add("Mul", numbers, rate), FRAME_RATE)
    offsets = np.arange(length) - (length + 1) // 2
    positions = graph.add("Add", graph.add("Unsqueeze", centres, [1]), offsets)
    parts = graph.add("MatMul", _add_mirrored(graph, samples, positions), fourier_basis(length).T)
    filters = mel_filters(rate, length, bands)
    power = graph.add("MatMul", graph.add("Mul", parts, parts), np.vstack([filters, filters]))
    # In single precision, a logarithm's last digit depends on how threads share out the numbers.
    precise = graph.cast(graph.add("Max", power, POWER_FLOOR), np.float64)
    return graph.add("Div", graph.cast(graph.add("Log", precise), np.float32), np.log(10))


def _add_mirrored(graph: Graph, samples: str, positions: str) -> str:
    """The samples at these positions, with the signal mirrored at both of its ends.

    The operator Pad cannot mirror a signal that is shorter than the padding, so this indexes.
    """
    last = graph.add("Sub", graph.length(samples), 1)
    period = graph.add("Max", graph.add("Mul", last, 2), 1)
    forwards = graph.add("Mod", positions, period)
    backwards = graph.add("Sub", period, forwards)
    return graph.add("Gather", samples, graph.add("Min", forwards, backwards))


def fourier_basis(length: int) -> Floats:
    """The transform of a frame under a Hann window: a row for each bin's real part, and then one
    for each bin's imaginary part. A product with it is faster than ONNX Runtime's STFT."""
    window = np.hanning(length + 1)[:-1]
    basis = np.fft.rfft(np.diag(window)).T
    return np.vstack([basis.real, basis.imag]).astype(np.float32)
