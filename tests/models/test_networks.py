import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from network_inputs import TASK, as_sequences, fit, identity_scaler, params_of, training_data
from scipy.special import softmax

from eartune.features.inputs import Matrix, Vectors
from eartune.features.rows import Rows
from eartune.features.windows import sliding_windows
from eartune.models.family import Diverged, find_family
from eartune.models.mixup import mix
from eartune.models.networks.backend import keras
from eartune.models.networks.batches import RealWindows
from eartune.models.networks.components import ProjectedFrames
from eartune.models.networks.network import Network
from eartune.models.networks.step import Stepper
from eartune.models.tasks.classification import Classification


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def stock_keras(model):
    layers = keras.layers
    if model == "dnn":
        body = [keras.Input((4,)), layers.Dense(6, "relu"), layers.Dense(5, "relu")]
    else:
        recurrent = [layers.LSTM(width, return_sequences=True) for width in (6, 5)]
        body = [keras.Input((10, 4)), layers.AveragePooling1D(2), *recurrent]
        body.append(layers.GlobalMaxPooling1D())
    return keras.Sequential([*body, layers.Dense(3, "softmax")])


def trained_weights(network):
    return [weight.numpy() for weight in network.head.trainable_weights]


@pytest.mark.parametrize(
    ("model", "optimizer"), [("dnn", "adam"), ("dnn", "adagrad"), ("lstm", "adam")]
)
def test_the_compiled_step_agrees_with_stock_keras(model, optimizer, rng):
    x = rng.normal(size=(16, 4) if model == "dnn" else (16, 10, 4)).astype("f4")
    y = np.eye(3, dtype="f4")[np.arange(16) % 3]
    inputs = Matrix(x) if model == "dnn" else as_sequences(x, rate=100)
    family = find_family(model)
    layout = family.layout(inputs, params_of(model, stride=2), 3)
    stepper = Stepper(family, layout, optimizer, TASK.loss)
    stepper.reset(seed=1, dropout=0)
    start = trained_weights(stepper.network)
    reference = stock_keras(model)
    reference.set_weights(start)
    chosen = keras.optimizers.get({"class_name": optimizer, "config": {"learning_rate": 0.01}})
    reference.compile(chosen, "categorical_crossentropy")
    mixture = mix(16, k=2, alpha=0.5, rng=rng)
    mixture = mixture._make(part.reshape(6, 8) for part in mixture)
    losses = []
    for first, second, share in zip(*mixture, strict=True):
        mixed = [(share * rows[first].T + (1 - share) * rows[second].T).T for rows in (x, y)]
        reference.reset_metrics()
        losses.append(reference.train_on_batch(*mixed))

    ones = np.ones(16, "f4")
    loss = stepper.run(RealWindows(x, ones, y, np.ones_like(y)), mixture, 0.01)

    assert loss == pytest.approx(sum(losses), rel=1e-4)
    for ours, theirs, old in zip(
        trained_weights(stepper.network), reference.get_weights(), start, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
        assert np.abs(ours - old).max() > 2e-4


def random_weights(model, inputs, params, rng):
    """Fresh biases are zero, and padding would then pass for silence by luck."""
    family = find_family(model)
    layout = family.layout(inputs, family.resolve(params, inputs), 3)
    return {
        name: np.asarray(array + rng.uniform(0, 0.3, array.shape), "f4")
        for name, array in Network(family, layout).get_weights().items()
    }


@pytest.mark.parametrize(
    ("model", "width", "rate"), [("lstm", 4, 100), ("attention", 4, 100), ("e2e", 1, 16_000)]
)
def test_padding_does_not_change_a_prediction(model, width, rate, rng):
    clips = [rng.normal(size=(int(seconds * rate), width)) for seconds in (0.33, 0.02)]
    inputs = as_sequences(clips, rate)
    weights = random_weights(model, inputs, params_of(model, projection=4), rng)
    family = find_family(model, TASK)
    short, long = (
        family.predictor(weights, params_of(model, window=window, projection=4), 3)(inputs)
        for window in (0.4, 2)
    )
    np.testing.assert_allclose(short, long, atol=1e-5)


def test_attention_computes_what_its_manual_page_says(rng):
    clip = rng.normal(size=(9, 2 * 4))
    inputs = as_sequences([clip], rate=12.5, layers=2)
    params = params_of("attention", depth=1, projection=5, window=1)
    del params["width_2"]
    weights = random_weights("attention", inputs, params, rng)
    layer_logits, kernel, bias, query, _, hidden, hidden_bias, _, output, output_bias = (
        weights.values()
    )

    frames = softmax(layer_logits[0]) @ clip.reshape(9, 2, 4)
    projected = np.maximum(frames @ kernel + bias, 0)
    attention = softmax(projected @ query[:, 0])
    mean = attention @ projected
    deviation = np.sqrt(attention @ (projected - mean) ** 2 + 1e-4)
    dense = np.maximum(np.r_[mean, deviation] @ hidden + hidden_bias, 0)

    predicted = find_family("attention", TASK).predictor(weights, params, 3)(inputs)
    np.testing.assert_allclose(predicted[0], softmax(dense @ output + output_bias), atol=1e-5)


def separable_vectors(width):
    rng = np.random.default_rng(1)
    centres = 2 * rng.normal(size=(3, width))

    def make_inputs(labels):
        values = centres[labels] + rng.normal(size=(len(labels), width))
        rows = Rows.of(list(values[:, None].astype("f4")))
        return Vectors(len(values), [(rows, None)], identity_scaler(width), np.ones(width, "f4"))

    return training_data(make_inputs)


def with_scores(data, scores):
    remaining = iter(scores)
    return replace(data, score=lambda _: next(remaining))


def test_a_reused_step_forgets_the_last_trial_and_takes_the_new_dropout():
    data = separable_vectors(4)
    first, other, again = (
        fit("dnn", data, dropout=rate, epochs=6, learning_rate=0.02)[0].probabilities[0]
        for rate in (0.5, 0.1, 0.5)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_rate_drops_patience_stops_and_the_best_epoch_is_kept():
    data = with_scores(separable_vectors(4), [0.5, 0.7, 0.6, 0.7, 0.6, 0.6, 0.6, 0.9])
    _, epochs, predict = fit("dnn", data, learning_rate=0.02, patience=5, drop_after=2, mixup_k=2)
    rates = [0.02] * 4 + [0.002] * 2 + [0.0002]
    assert [epoch.learning_rate for epoch in epochs] == pytest.approx(rates)
    assert [epoch.work for epoch in epochs] == [3, 6, 9, 12, 15, 18, 21]
    np.testing.assert_allclose(predict(data.dev[0]), epochs[1].probabilities[0], atol=1e-6)


@pytest.mark.parametrize("changes", [{}, {"patience": 5}, {"patience": 2}])
def test_by_default_the_rate_drops_once_before_patience_runs_out(changes):
    data = with_scores(separable_vectors(4), [0.5] * 30)
    _, epochs, _ = fit("dnn", data, learning_rate=0.02, **changes)
    assert epochs[-1].learning_rate == pytest.approx(0.002)


def test_the_cosine_schedule_is_that_of_keras():
    data = separable_vectors(4)
    _, epochs, _ = fit("dnn", data, learning_rate=0.02, schedule="cosine", epochs=5)
    expected = keras.optimizers.schedules.CosineDecay(0.02, 5)(np.arange(5))
    np.testing.assert_allclose([epoch.learning_rate for epoch in epochs], expected, rtol=1e-5)


def test_the_cosine_schedule_runs_to_its_end_and_keeps_the_last_epoch():
    data = with_scores(separable_vectors(4), [0.9] + [0.5] * 11)
    result, epochs, predict = fit("dnn", data, schedule="cosine", epochs=12, patience=2)
    assert len(epochs) == 12
    assert result.is_last_epoch
    np.testing.assert_allclose(predict(data.dev[0]), epochs[-1].probabilities[0], atol=1e-6)


def test_a_first_layer_trained_in_the_span_unfolds_to_a_plain_network():
    data = separable_vectors(300)
    result, _, predict = fit("dnn", data, width_1=16, width_2=16, learning_rate=0.02, epochs=6)
    assert "span" in data.memo
    assert result.weights["0"].shape == (300, 16)
    unfolded = predict(data.dev[0])
    np.testing.assert_allclose(unfolded, result.probabilities[0], atol=1e-4)
    assert data.score([unfolded]) > 0.9


def test_divergence_is_reported():
    with pytest.raises(Diverged), np.errstate(all="ignore"):
        fit("dnn", separable_vectors(4), learning_rate=1e30)


class LeastSquares(Classification):
    """A task with a linear output and a squared error, as regression has."""

    def ideal_outputs(self, targets):
        return 10 * super().ideal_outputs(targets)

    def activate(self, logits):
        return logits

    @staticmethod
    def loss(weighted_ideal, weights, logits, ops):
        return ops.sum(weights * ops.square(logits - weighted_ideal / weights), axis=1)


def test_the_task_gives_the_output_layer_and_the_loss():
    task = LeastSquares(TASK.names)
    data = with_scores(replace(separable_vectors(20), task=task), range(60))
    family = find_family("dnn", task)
    params = params_of("dnn", width_1=16, width_2=16, learning_rate=0.02, epochs=60)
    weights = family.fit(data, params, 0, lambda _: None).weights
    outputs = family.predictor(weights, params, 3)(data.dev[0])
    assert np.abs(outputs - task.ideal_outputs(data.labels[0])).mean() < 1


def test_e2e_learns_to_tell_pitches_apart_from_their_samples(rng):
    time = np.arange(2560) / 16_000

    def noisy_tones(labels):
        pitches = np.array([200, 600, 1800])[labels] * rng.uniform(0.9, 1.1, len(labels))
        tones = [np.sin(2 * np.pi * (pitch * time + rng.random())) for pitch in pitches]
        return as_sequences([rng.normal(tone, 0.3)[:, None] for tone in tones], rate=16_000)

    data = training_data(noisy_tones)
    settings = {"window": 0.16, "filters": 4, "width_1": 16, "width_2": 16, "batch_size": 8}
    _, _, predict = fit("e2e", data, learning_rate=0.01, epochs=12, **settings)
    assert data.score([predict(noisy_tones(data.labels[0]))]) > 0.9


def layered_frames(labels, rng, layers):
    """Frames of noise, 40 wide for each layer. Only the last layer tells of the class."""
    centres = np.random.default_rng(1).normal(size=(3, 40))
    clips = [rng.normal(size=(rng.integers(5, 30), layers * 40)) for _ in labels]
    for clip, label in zip(clips, labels, strict=True):
        clip[:, -40:] += centres[label]
    return as_sequences(clips, rate=12.5, layers=layers)


@pytest.mark.parametrize(("model", "layers"), [("attention", 3), ("attention", 1), ("lstm", 3)])
def test_a_network_trained_on_components_reads_whole_frames(model, layers, rng):
    data = training_data(lambda labels: layered_frames(labels, rng, layers))
    settings = {"components": 8, "width_1": 16, "width_2": 16, "batch_size": 8, "mixup_k": 1}
    result, _, predict = fit(model, data, learning_rate=0.02, epochs=4, **settings)
    assert "components" in data.memo
    np.testing.assert_allclose(predict(data.dev[0]), result.probabilities[0], atol=1e-4)
    assert data.score([predict(layered_frames(data.labels[0], rng, layers))]) > 0.9
    if layers > 1:
        assert result.weights["0"].argmax() == layers - 1


@pytest.mark.parametrize("most_bytes", [0, 2000, 10**6])
def test_projected_frames_are_the_same_however_many_are_kept(most_bytes, rng):
    source = layered_frames(np.arange(6) % 3, rng, layers=2)
    basis = rng.normal(size=(40, 4)).astype("f4")
    windows = sliding_windows(source.lengths, frames=12, hop=5)
    expected = (source.cut(windows, 12).reshape(-1, 40) @ basis).reshape(-1, 12, 8)
    projected = ProjectedFrames(source, basis, most_bytes)
    np.testing.assert_allclose(projected.cut(windows, 12), expected, atol=1e-4)
    assert sum(frames.nbytes for frames in projected._kept.values()) <= most_bytes


@pytest.mark.parametrize("groups", [[[0], [1, 2, 3]], [[0, 2], [1, 3]]])
def test_groups_of_columns_that_are_not_layers_are_not_averaged(groups):
    inputs = replace(as_sequences([np.zeros((3, 4))], rate=100), groups=groups)
    assert find_family("attention").layout(inputs, params_of("attention"), 3).groups == 1


@pytest.mark.parametrize(("rate", "stride"), [(100, 5), (12.5, 1)])
def test_the_default_lstm_stride_follows_the_frame_rate(rate, stride):
    inputs = as_sequences([np.zeros((3, 2))], rate)
    assert find_family("lstm").resolve(params_of("lstm"), inputs)["stride"] == stride


def test_finding_a_family_does_not_import_tensorflow():
    program = (
        "import sys; from eartune.models.family import FAMILIES, find_family;"
        "list(map(find_family, FAMILIES)); sys.exit('tensorflow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
