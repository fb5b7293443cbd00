"""Model families for tests and benchmarks, named in a study as `scripted:Scripted`."""

import os
import signal
import time
from pathlib import Path
from typing import ClassVar

import numpy as np

from eartune.features.parameters import Parameter, Range
from eartune.models.family import Epoch, Family, Fit
from eartune.models.trial import trial_seed


class Scripted(Family):
    """Guesses at random, and takes no time. The files in the folder `script` say what else
    happens: trial 2 first makes `2.started`, which holds its process id, waits while there is a
    `2.hold`, dies if there is a `2.kill`, runs out of memory if there is a `2.allocate`, and gives
    every class the same probability if there is a `2.abstain`."""

    default_features = "egemaps"
    reads = "vectors"
    parameters: ClassVar = {
        "script": Parameter(str, ("",)),
        **{name: Parameter(float, Range(0.0, 1.0)) for name in "abcdef"},
    }

    def fit(self, data, params, seed, report):
        weights = {"seed": np.array([seed % 2**20], np.float32)}
        # Training that is no trial's own, such as a general model's, has other seeds.
        number = next((number for number in range(100) if trial_seed(0, number) == seed), None)
        if params["script"] and number is not None:
            _follow(Path(params["script"]), number)
            if Path(params["script"], f"{number}.abstain").exists():
                weights = {"abstain": np.ones(1, np.float32)}
        probabilities = list(map(self.predictor(weights, params, data.classes), data.dev))
        report(Epoch(1, data.score(probabilities), probabilities))
        return Fit(weights, probabilities)

    def predictor(self, weights, params, classes):
        def predict(inputs):
            if "abstain" in weights:
                return np.full((inputs.count, classes), 1 / classes, np.float32)
            rng = np.random.default_rng(int(weights["seed"][0]))
            return rng.dirichlet(np.ones(classes), inputs.count).astype(np.float32)

        return predict


def _follow(script, number):
    (script / f"{number}.starting").write_text(str(os.getpid()))
    (script / f"{number}.starting").replace(script / f"{number}.started")
    if (script / f"{number}.kill").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    if (script / f"{number}.allocate").exists():
        np.empty(2**60, np.uint8)
    while (script / f"{number}.hold").exists():
        time.sleep(0.02)
