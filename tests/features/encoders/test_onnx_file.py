import numpy as np
import onnx
import pytest
from encoders import noise
from onnx import TensorProto, helper

from eartune.data_io.errors import InputError
from eartune.features.encoders.embeddings import Embeddings
from eartune.features.graphs.graph import Graph

KERNEL = np.random.default_rng(1).normal(size=(3, 1, 640)).astype(np.float32)
HOP = 640


def expected_frames(signal):
    return signal[: len(signal) // HOP * HOP].reshape(-1, HOP) @ KERNEL[:, 0].T


def add_channels(graph, samples="audio", kernel=KERNEL):
    """One convolution, as 1 × 3 × frames."""
    return graph.add("Conv", graph.add("Reshape", samples, [1, 1, -1]), kernel, strides=[HOP])


def save(path, graph, outputs, shape=("batch", "samples"), other_inputs=(), **options):
    inputs = [*other_inputs, helper.make_tensor_value_info("audio", TensorProto.FLOAT, shape)]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    written = onnx.load_from_string(graph.model()).graph
    content = helper.make_graph(written.node, "mine", inputs, results, written.initializer)
    model = helper.make_model(content, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, path, **options)
    return Embeddings(model=path)


@pytest.mark.parametrize(
    ("shape", "order"),
    [(["samples"], [0, 2, 1]), (["batch", "samples"], [2, 0, 1]), ([1, 1, "samples"], [0, 1, 2])],
)
def test_frames_are_found_in_any_layout_and_among_other_outputs(tmp_path, shape, order):
    graph = Graph()
    frames = graph.add("Transpose", add_channels(graph), perm=order)
    pooled = graph.add("ReduceMean", frames)
    extractor = save(tmp_path / "mine.onnx", graph, [pooled, frames], shape)
    sets = extractor.extract(noise(6_500))
    expected = expected_frames(noise(6_500))
    statistics = [*expected.mean(axis=0), *expected.std(axis=0)]
    np.testing.assert_allclose(sets["embeddings"], [statistics], atol=1e-4)
    pairs = expected.reshape(5, 2, 3).mean(axis=1)
    np.testing.assert_allclose(sets["embeddings-frames"], pairs, atol=1e-4)
    assert extractor.names("embeddings-frames") == [f"onnx_layer0_{unit}" for unit in range(3)]
    assert extractor.frame_rate_of("embeddings-frames") == 12.5
    assert np.isfinite(extractor.extract(noise(3))["embeddings"]).all()


def test_a_mask_and_a_length_are_given_and_outputs_of_one_shape_are_layers(tmp_path):
    graph = Graph()
    first = add_channels(graph, graph.add("Mul", "audio", graph.add("CastLike", "mask", "audio")))
    second = graph.add("Div", first, graph.add("CastLike", "length", "audio"))
    other_inputs = [
        helper.make_tensor_value_info("mask", TensorProto.INT32, ["batch", "samples"]),
        helper.make_tensor_value_info("length", TensorProto.INT64, ["batch"]),
    ]
    extractor = save(tmp_path / "mine.onnx", graph, [first, second], other_inputs=other_inputs)
    row = extractor.extract(noise(6_400))["embeddings"].reshape(2, 2, 3)
    means = expected_frames(noise(6_400)).mean(axis=0)
    np.testing.assert_allclose(row[:, 0], [means, means / 6_400], rtol=1e-3)


def test_changed_weights_beside_the_file_change_the_version_and_the_features(tmp_path):
    found = []
    for factor in 1, 2:
        graph = Graph()
        channels = add_channels(graph, kernel=KERNEL * factor)
        (tmp_path / "weights").unlink(missing_ok=True)
        options = {"save_as_external_data": True, "location": "weights"}
        extractor = save(tmp_path / "mine.onnx", graph, [channels], **options)
        found.append((extractor.version(), extractor.extract(noise(6_400))["embeddings"]))
    assert found[0][0] != found[1][0]
    np.testing.assert_allclose(found[1][1], 2 * found[0][1], rtol=1e-5)


def test_unusable_files_are_explained(tmp_path):
    with pytest.raises(InputError, match=r"absent\.onnx does not exist"):
        Embeddings(model=tmp_path / "absent.onnx").prepare()
    (tmp_path / "text.onnx").write_text("This is not a model.")
    with pytest.raises(InputError, match="is not an ONNX model"):
        Embeddings(model=tmp_path / "text.onnx").prepare()
    graph = Graph()
    channels = add_channels(graph)
    pooled = graph.add("ReduceMean", channels)
    with pytest.raises(InputError, match="no output that grows with the audio"):
        save(tmp_path / "pooled.onnx", graph, [pooled]).prepare()
    with pytest.raises(InputError, match="should take audio of any length"):
        save(tmp_path / "fixed.onnx", graph, [channels], shape=[1, 16_000]).prepare()
    state = helper.make_tensor_value_info("state", TensorProto.FLOAT, [2])
    with pytest.raises(InputError, match="but takes state"):
        save(tmp_path / "stateful.onnx", graph, [channels], other_inputs=[state]).prepare()
    with pytest.raises(InputError, match="no block to fine-tune"):
        save(tmp_path / "fine.onnx", graph, [channels]).width("embeddings-activations")
