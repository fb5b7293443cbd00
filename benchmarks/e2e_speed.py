"""`e2e` beside stock Keras `fit` of the same network, in examples a second on the same cores.

Usage: python benchmarks/e2e_speed.py [--cores 2]

The windows are one second of synthetic noise, since content does not change the cost. Keras gets
all the cores for one model, and Eartune one worker on each, as in a search. Tracing is not timed.
"""

import argparse
import os
import time
from concurrent.futures import wait

import numpy as np

from eartune.features.inputs import Sequences
from eartune.features.normalisation import Scaler
from eartune.features.rows import Rows
from eartune.models.family import TrainingData
from eartune.models.networks.e2e import CONVOLUTIONS, EndToEnd
from eartune.models.tasks.classification import Classification
from eartune.search.executors.workers import open_workers

WINDOWS = 1024
RATE = 16_000
CLASSES = 5
EPOCHS = 6
WIDTH = 64
FILTERS = 16


def synthetic_windows():
    windows = np.random.default_rng(0).standard_normal((WINDOWS, RATE, 1), np.float32)
    return windows, np.arange(WINDOWS) % CLASSES


def pace(ends):
    """Examples a second, after the first epoch."""
    return WINDOWS * (len(ends) - 1) / (ends[-1] - ends[0])


def eartune_pace():
    windows, labels = synthetic_windows()
    scaler = Scaler(np.zeros(1, np.float32), np.ones(1, np.float32), 100)
    train = Sequences(Rows.of(windows), scaler, RATE)
    dev = Sequences(Rows.of(windows[:1]), scaler, RATE)
    params = {
        name: parameter.default[0]
        for name, parameter in EndToEnd.parameters.items()
        if isinstance(parameter.default, tuple)
    }
    params |= {"learning_rate": 1e-3, "dropout": 0.2, "mixup_k": 0, "noise": 0, "window": 1}
    params |= {"width_1": WIDTH, "width_2": WIDTH, "filters": FILTERS, "epochs": EPOCHS}
    task = Classification(tuple(map(str, range(CLASSES))))
    data = TrainingData([train], [labels], [dev], task, score=lambda _: 0)
    ends = []
    EndToEnd().fit(data, params, 0, lambda _: ends.append(time.perf_counter()))
    return pace(ends)


def keras_pace():
    from eartune.models.networks.backend import keras

    layers = keras.layers
    ends = []
    model = keras.Sequential([keras.Input((RATE, 1))])
    for filters, length, stride, pooling in CONVOLUTIONS:
        model.add(layers.Conv1D(filters * FILTERS, length, stride, "causal", use_bias=False))
        model.add(layers.BatchNormalization())
        model.add(layers.ReLU())
        if pooling > 1:
            model.add(layers.MaxPooling1D(pooling))
    for _ in range(2):
        model.add(layers.LSTM(WIDTH, return_sequences=True))
    for layer in (
        layers.GlobalMaxPooling1D(),
        layers.Dropout(0.2),
        layers.Dense(CLASSES, "softmax"),
    ):
        model.add(layer)
    model.compile("adam", "sparse_categorical_crossentropy")
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(*synthetic_windows(), batch_size=32, epochs=EPOCHS, callbacks=[clock], verbose=0)
    return pace(ends)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    cores = parser.parse_args().cores
    with open_workers(cores) as pool:
        done, _ = wait([pool.executor.submit(eartune_pace) for _ in range(cores)])
        fast = sum(future.result() for future in done)
    slow = keras_pace()
    print(f"Eartune {fast:.0f} examples/s, Keras fit {slow:.0f}: {fast / slow:.1f} times as fast")


if __name__ == "__main__":
    main()
