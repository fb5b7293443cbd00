"""The steps of signal processing as ONNX operators, against the same steps in NumPy and soxr."""

from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import soxr

from eartune.features.graphs.graph import Graph
from eartune.features.graphs.signals import add_levelling, add_log_mel, add_resampling
from eartune.features.graphs.speech import add_trimming
from eartune.features.levels import at_speech_level
from eartune.features.signal import log_mel
from eartune.features.speech import speech_span


def as_function(step, shape=("length",)):
    graph = Graph()
    graph.output("output", step(graph, graph.input("samples", ["samples"])), shape)
    onnx.checker.check_model(graph.model(), full_check=True)
    session = onnxruntime.InferenceSession(graph.model())
    return lambda samples: session.run(None, {"samples": samples})[0]


def noise(samples, level=0.3):
    return np.random.default_rng(samples).uniform(-level, level, samples).astype("f4")


def test_the_package_onnx_reads_what_was_written():
    graph = Graph()
    array = np.arange(6, dtype=np.int8).reshape(2, 3).T
    value = graph.add("Pad", array, mode="edge", pads=[-1, 300], alpha=0.5, axis=-2)
    graph.output("größe", value, ["rows", 2], np.int8)
    model = onnx.load_from_string(graph.model({"key": "värde"}))
    found = {
        item.name: onnx.helper.get_attribute_value(item) for item in model.graph.node[0].attribute
    }
    assert found == {"mode": b"edge", "pads": [-1, 300], "alpha": 0.5, "axis": -2}
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(model.graph.initializer[0]), array)
    declared = onnx.helper.make_tensor_value_info("größe", onnx.TensorProto.INT8, ["rows", 2])
    assert list(model.graph.output) == [declared]
    assert [(item.key, item.value) for item in model.metadata_props] == [("key", "värde")]


@pytest.mark.parametrize(("rate", "to"), [(16_000, 8_000), (8_000, 16_000), (22_050, 16_000)])
def test_resampling_equals_soxr(rate, to):
    resample = as_function(partial(add_resampling, rate=rate, to=to))
    for length in 7, 500, 4_001, 4_002:
        expected = soxr.resample(noise(length), rate, to)
        errors = np.abs(resample(noise(length)) - expected)
        # Between its two stages, soxr drops a little of what comes before the first sample.
        assert errors.max() < 2e-2 and errors[2:].max() < 2e-6


def test_levelling_is_the_same_to_the_last_digit():
    level = as_function(add_levelling)
    click = np.pad(np.ones(1, "f4"), 2_000)
    for signal in noise(999), noise(20_000, level=1e-4), click, np.zeros(10, "f4"):
        np.testing.assert_array_equal(level(signal), at_speech_level(signal))


@pytest.mark.parametrize("rate", [16_000, 22_050])
def test_the_log_mel_spectrogram_is_the_same_at_any_length(rate):
    spectrogram = as_function(partial(add_log_mel, rate=rate, bands=64), ["frames", 64])
    for length in 150, 321, 5_000:
        expected = log_mel(noise(length), rate=rate, bands=64)
        np.testing.assert_allclose(spectrogram(noise(length)), expected, atol=1e-3)


@pytest.mark.parametrize("rate", [16_000, 8_000])
def test_trimming_cuts_at_the_same_samples(manifest, rate):
    def trimmed_or_nothing(graph, samples):
        speech, has_speech = add_trimming(graph, samples, rate)
        length = graph.add("Where", has_speech, graph.length(speech), 0)
        return graph.slice(speech, 0, length)

    trim = as_function(trimmed_or_nothing)
    signals = [np.zeros(rate, "f4"), noise(rate), noise(1)]
    for number, file in enumerate(sorted((manifest.parent / "audio").iterdir())[::6]):
        clip = soxr.resample(*soundfile.read(file, dtype="float32"), rate)
        padded = np.pad(clip, (number * 777, rate // 2))
        signals.append(padded + noise(len(padded), level=0.003 * (number % 3)))
    spans = [speech_span(signal, rate) for signal in signals]
    assert spans[:3] == [None] * 3 and None not in spans[3:]
    for signal, span in zip(signals, spans, strict=True):
        np.testing.assert_array_equal(trim(signal), signal[slice(*span or (0, 0))])
