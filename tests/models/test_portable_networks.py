"""Each built-in network in ONNX Runtime, against the same network in Keras."""

import numpy as np
import pytest
from encoders import REFERENCES
from network_inputs import TASK, as_sequences, params_of

from eartune.features.encoders.embeddings import Embeddings
from eartune.features.inputs import Matrix, Tokens
from eartune.features.windows import Windows
from eartune.models.family import find_family
from eartune.models.networks.backend import keras
from eartune.models.networks.dnn import Dnn
from eartune.models.networks.family import TrainedNetwork
from eartune.models.networks.network import Network
from eartune.models.networks.pretrained import BlockShape


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("f4")


def block_shapes(kind):
    blocks = Embeddings(model=REFERENCES / kind, layers=(1,)).top_blocks(2)
    return tuple(map(BlockShape.of, blocks))


def frames(length, width, layers=1):
    return as_sequences(list(normal(3, length, width)), rate=100, layers=layers)


WORDS = Tokens(np.array([[[2, 3, 4, 0], [1, 0, 0, 0]], [[0] * 4, [4, 4, 2, 3]]] * 2, "f4"), words=5)
CASES = [
    ("dnn", Matrix(normal(3, 4)), {}),
    ("lstm", frames(12, 8, layers=2), {"stride": 3}),
    ("attention", frames(12, 8, layers=2), {"projection": 4}),
    ("e2e", frames(1920, 1), {"filters": 2}),
    ("e2e", frames(1920, 1), {"filters": 2, "mixup_at": "convolutions"}),
    ("text-cnn", WORDS, {"embedding": 3, "filters": 3}),
    ("finetune", frames(12, 16), {"projection": 4, "kind": "wavlm"}),
    ("finetune", frames(12, 16), {"projection": 4, "kind": "whisper"}),
]


def with_random_weights(family, inputs, params):
    """The network in Keras, and as it would be stored."""
    layout = family.layout(inputs, params, 3)
    network = Network(family, layout)
    rng = np.random.default_rng(1)
    weights = {
        name: np.asarray(array + rng.uniform(-0.3, 0.3, array.shape), "f4")
        for name, array in network.get_weights().items()
    }
    network.set_weights(weights)
    return network, TrainedNetwork(weights, params, layout, inputs.lengths[0])


@pytest.mark.parametrize(("model", "inputs", "changes"), CASES, ids=[case[0] for case in CASES])
def test_onnx_runtime_computes_what_keras_does(model, inputs, changes, monkeypatch):
    # The matrices of these small networks then take the way that large ones take.
    monkeypatch.setattr("eartune.features.graphs.graph.LEAST_FED_BYTES", 400)
    family = find_family(model, TASK)
    params = params_of(model, **changes)
    if "kind" in changes:
        params["shapes"] = block_shapes(changes["kind"])
    network, trained = with_random_weights(family, inputs, params)
    windows = inputs.cut(Windows(np.arange(3), np.zeros(3, int)), trained.frames)
    filled = np.array([1, 0.5, 0.01], "f4")
    assert not family.needs_keras()
    expected = network.logits(windows, filled)
    assert expected.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(family.forward(trained)(windows, filled), expected, atol=1e-5)


def test_a_subclass_with_its_own_keras_layers_predicts_with_them():
    class Tanh(Dnn):
        def logits(self, inputs, filled, layout):
            return keras.layers.Dense(layout.classes, activation="tanh")(inputs)

    inputs = Matrix(normal(3, 4))
    _, trained = with_random_weights(Tanh(), inputs, params_of("dnn"))
    kernel, bias = trained.weights.values()
    found = Tanh().forward(trained)(inputs.values, np.ones(3, "f4"))
    np.testing.assert_allclose(found, np.tanh(inputs.values @ kernel + bias), atol=1e-5)
