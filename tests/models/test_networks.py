import numpy as np
import pytest

from eartune.features.inputs import Matrix, Sequences, Vectors
from eartune.features.normalisation import Scaler
from eartune.features.parameters import Range
from eartune.features.rows import Rows
from eartune.models.family import Diverged, TrainingData, find_family
from eartune.models.mixup import mix
from eartune.models.networks.backend import keras
from eartune.models.networks.batches import RealWindows
from eartune.models.networks.network import Network
from eartune.models.networks.step import Stepper
from eartune.models.tasks.classification import Classification

rng = np.random.default_rng(0)
TASK = Classification(("a", "b", "c"))


def params_of(model, **changes):
    defaults = {
        name: own.default.low if isinstance(own.default, Range) else own.default[0]
        for name, own in find_family(model).parameters.items()
    }
    return defaults | {"depth": 2, "width_1": 6, "width_2": 5, "noise": 0} | changes


def identity(width):
    return Scaler(np.zeros(width, "f4"), np.ones(width, "f4"), np.inf)


def sequences(lengths, width, rate=100):
    clips = [rng.normal(size=(length, width)).astype("f4") for length in lengths]
    return Sequences(Rows.of(clips), identity(width), rate)


def stock(model):
    layers = keras.layers
    if model == "dnn":
        body = [keras.Input((4,)), layers.Dense(6, "relu"), layers.Dense(5, "relu")]
    else:
        recurrent = [layers.LSTM(width, return_sequences=True) for width in (6, 5)]
        body = [keras.Input((10, 4)), layers.AveragePooling1D(2), *recurrent]
        body.append(layers.GlobalMaxPooling1D())
    return keras.Sequential([*body, layers.Dense(3, "softmax")])


def trained(network):
    return [weight.numpy() for weight in network.head.trainable_weights]


@pytest.mark.parametrize(
    ("model", "optimizer"), [("dnn", "adam"), ("dnn", "adagrad"), ("lstm", "adam")]
)
def test_the_compiled_step_agrees_with_stock_keras(model, optimizer):
    x = rng.normal(size=(16, 4) if model == "dnn" else (16, 10, 4)).astype("f4")
    y = np.eye(3, dtype="f4")[np.arange(16) % 3]
    inputs = Matrix(x) if model == "dnn" else sequences([10], 4)
    family = find_family(model)
    layout = family.layout(inputs, params_of(model, stride=2), 3)
    stepper = Stepper(family, layout, optimizer, TASK.loss)
    stepper.reset(seed=1, dropout=0)
    reference = stock(model)
    reference.set_weights(start := trained(stepper.network))
    chosen = keras.optimizers.get({"class_name": optimizer, "config": {"learning_rate": 0.01}})
    reference.compile(chosen, "categorical_crossentropy")
    mixture = mix(16, k=2, alpha=0.5, rng=rng)
    mixture = mixture._make(part.reshape(6, 8) for part in mixture)
    losses = []
    for first, second, share in zip(*mixture, strict=True):
        mixed = [(share * own[first].T + (1 - share) * own[second].T).T for own in (x, y)]
        reference.reset_metrics()
        losses.append(reference.train_on_batch(*mixed))
    loss = stepper.run(RealWindows(x, np.ones(16, "f4"), y, np.ones(16, "f4")), mixture, 0.01)
    assert loss == pytest.approx(sum(losses), rel=1e-4)
    for ours, theirs, old in zip(
        trained(stepper.network), reference.get_weights(), start, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
        assert np.abs(ours - old).max() > 2e-4


@pytest.mark.parametrize(("model", "width", "rate"), [("lstm", 4, 100), ("e2e", 1, 16_000)])
def test_padding_does_not_change_a_prediction(model, width, rate):
    family, inputs = (
        find_family(model),
        sequences([int(0.33 * rate), int(0.02 * rate)], width, rate),
    )
    weights = Network(family, family.layout(inputs, params_of(model), 3)).get_weights()
    # Fresh biases are zero, and padding would then pass for silence by luck.
    weights = {name: np.asarray(own + np.float32(0.05)) for name, own in weights.items()}
    short, long = (
        family.predictor(weights, params_of(model, window=window), 3)(inputs) for window in (0.4, 2)
    )
    np.testing.assert_allclose(short, long, atol=1e-5)


def vectors(values):
    rows, width = Rows.of(list(values[:, None].astype("f4"))), values.shape[1]
    return Vectors(len(values), [(rows, None)], identity(width), np.ones(width, "f4"))


def separable(width, score=None):
    labels, centres = np.arange(48) % 3, 2 * np.random.default_rng(1).normal(size=(3, width))
    train, dev = (vectors(centres[labels] + rng.normal(size=(48, width))) for _ in range(2))
    score = score or (lambda own: (own[0].argmax(1) == labels).mean())
    return TrainingData([train], [labels], [dev], Classification(("a", "b", "c")), score)


def fit(data, seed=0, **changes):
    epochs, params = [], params_of("dnn", **{"learning_rate": 0.02, "epochs": 6} | changes)
    return find_family("dnn").fit(data, params, seed, epochs.append), epochs, params


def test_a_reused_step_forgets_the_last_trial_and_takes_the_new_dropout():
    data = separable(4)
    first, other, again = (fit(data, dropout=rate)[0].probabilities[0] for rate in (0.5, 0.1, 0.5))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_rate_drops_patience_stops_and_the_best_epoch_is_kept():
    scores = iter([0.5, 0.7, 0.6, 0.7, 0.6, 0.6, 0.6, 0.9])
    data = separable(4, lambda _: next(scores))
    result, epochs, params = fit(data, epochs=20, patience=5, drop_after=2, mixup_k=2)
    rates = [0.02] * 4 + [0.002] * 2 + [0.0002]
    assert [own.learning_rate for own in epochs] == pytest.approx(rates)
    assert [own.work for own in epochs] == [3, 6, 9, 12, 15, 18, 21]
    kept = find_family("dnn").predictor(result.weights, params, 3)(data.dev[0])
    np.testing.assert_allclose(kept, epochs[1].probabilities[0], atol=1e-6)


def test_a_first_layer_trained_in_the_span_unfolds_to_a_plain_network():
    data = separable(300)
    result, _, params = fit(data, width_1=16, width_2=16)
    assert "span" in data.memo
    assert result.weights["0"].shape == (300, 16)
    unfolded = find_family("dnn").predictor(result.weights, params, 3)(data.dev[0])
    np.testing.assert_allclose(unfolded, result.probabilities[0], atol=1e-4)
    assert data.score([unfolded]) > 0.9


def test_divergence_is_reported():
    with pytest.raises(Diverged), np.errstate(all="ignore"):
        fit(separable(4), learning_rate=1e30)
