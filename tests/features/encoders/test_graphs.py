"""The ONNX graphs against `transformers`, whose outputs are stored with the checkpoints."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import psutil
import pytest
from encoders import REFERENCES, copy_of, noise, whisper_tiny
from safetensors.numpy import load_file, save_file

from eartune.features.encoders.blocks import Linear
from eartune.features.encoders.catalogue import open_encoder
from eartune.features.encoders.transformer import add_linear
from eartune.features.encoders.whisper import add_spectrogram
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.runtime import new_session
from eartune.features.signal import mel_filters
from eartune.features.whisper.decoding import spectrogram

KINDS = ["whisper", "wav2vec2", "xls-r", "hubert", "hubert-large", "wavlm", "wavlm-large"]
SIGNAL = np.load(REFERENCES / "signal.npy")


def hidden_states(folder, precision="float32"):
    """What `transformers` calls hidden states: the blocks' inputs, and then the last layer."""
    states = open_encoder(str(folder)).run(SIGNAL, top=2, precision=precision)
    np.testing.assert_array_equal(states.layers[1], states.block_inputs[1])
    return np.array([*states.block_inputs, states.layers[2]])


def run(graph, output, samples):
    graph.input("samples", ["samples"])
    graph.output("output", output, ["frames", "width"])
    model = graph.model()
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return session.run(None, {"samples": samples})[0]


def relative_error(found, expected):
    return np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)


@pytest.mark.parametrize("kind", KINDS)
def test_each_architecture_equals_transformers(kind):
    expected = np.load(REFERENCES / kind / "layers.npy")
    np.testing.assert_allclose(hidden_states(REFERENCES / kind), expected, atol=5e-5)
    assert relative_error(hidden_states(REFERENCES / kind, "int8"), expected).mean() < 0.06


def test_the_older_names_of_the_position_kernel_are_read(tmp_path):
    folder = copy_of("wav2vec2", tmp_path)
    renamed = {}
    for name, tensor in load_file(folder / "model.safetensors").items():
        older = name.replace("parametrizations.weight.original0", "weight_g")
        renamed[older.replace("parametrizations.weight.original1", "weight_v")] = tensor
    assert any(name.endswith("weight_g") for name in renamed)
    save_file(renamed, folder / "model.safetensors")
    np.testing.assert_allclose(hidden_states(folder), np.load(folder / "layers.npy"), atol=5e-5)


@pytest.mark.parametrize("samples", [1, 2, 150, 201, 319, 320, 4_321])
def test_the_graphs_spectrogram_equals_numpys_at_any_length(samples):
    graph = Graph()
    frames = add_spectrogram(graph, "samples", bands=128)
    expected = spectrogram(SIGNAL[:samples], bands=128)
    np.testing.assert_allclose(run(graph, frames, SIGNAL[:samples]), expected, atol=1e-3)


def test_the_mel_filters_are_those_that_whisper_was_trained_with():
    from huggingface_hub import hf_hub_download

    settings_file = Path(hf_hub_download(whisper_tiny(), "preprocessor_config.json"))
    published = json.loads(settings_file.read_bytes())["mel_filters"]
    np.testing.assert_allclose(mel_filters(16_000, 400, 80).T, published, atol=1e-7)


def test_an_outlying_frame_does_not_spoil_the_others_8_bit_products():
    random = np.random.default_rng(0)
    frames = random.normal(size=(20, 64)).astype(np.float32)
    frames[3, 5] = 2_000
    linear = Linear(random.normal(size=(64, 32)).astype(np.float32), np.zeros(32, np.float32))
    graph = Graph()
    product = add_linear(graph, graph.add("Reshape", "samples", [-1, 64]), linear, "int8")
    assert relative_error(run(graph, product, frames.ravel()), frames @ linear.weight).max() < 0.03


def test_no_pair_of_8_bit_products_can_saturate_16_bits():
    graph = Graph()
    open_encoder(str(REFERENCES / "wavlm")).add_to(graph, "samples", top=2, precision="int8")
    tensors = onnx.load_from_string(graph.model()).graph.initializer
    constants = [onnx.numpy_helper.to_array(tensor) for tensor in tensors]
    largest = max(np.abs(array.astype(int)).max() for array in constants if array.dtype == np.int8)
    assert 0 < 2 * 255 * largest < 2**15


@pytest.mark.parametrize("kind", ["whisper", "wavlm"])
def test_an_encoder_can_be_part_of_a_larger_graph_of_standard_operators(kind):
    encoder = open_encoder(str(REFERENCES / kind))
    graph = Graph()
    negated = graph.add("Neg", "samples")
    (layer,) = encoder.include_in(graph, negated, [1], [], top=2, precision="int8")
    mean = graph.add("ReduceMean", layer, [0])
    nodes = onnx.load_from_string(graph.model()).graph.node
    assert {node.domain for node in nodes} == {""}
    assert [node.op_type for node in nodes].count("Softmax") == 1
    expected = encoder.run(SIGNAL, top=1, precision="int8").layers[1].mean(axis=0)
    np.testing.assert_allclose(run(graph, mean, -SIGNAL)[0], expected, atol=1e-5)


def test_8_bits_keep_a_real_whispers_frames_and_hold_no_file_for_each_tensor():
    encoder = open_encoder(whisper_tiny())
    files_before = psutil.Process().num_fds()
    exact = encoder.run(noise(24_000), top=3, precision="float32").layers[3]
    rounded = encoder.run(noise(24_000), top=3, precision="int8").layers[3]
    assert psutil.Process().num_fds() - files_before < 10
    assert 0 < relative_error(rounded, exact).mean() < 0.1


def test_a_real_whispers_8_bit_frames_do_not_depend_on_the_number_of_threads():
    path = open_encoder(whisper_tiny()).graph_file(top=2, precision="int8")
    sessions = [new_session(path, threads=threads) for threads in (1, 2, 4, 8)]
    for samples in 30_372, 60_102, 100_000:
        first, *others = (
            session.run(["layer_2"], {"samples": noise(samples)}) for session in sessions
        )
        for other in others:
            np.testing.assert_array_equal(other, first)
