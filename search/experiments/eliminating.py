"""How a cell of `select-features` ends, on a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from eartune.features.inputs import Vectors
from eartune.models.elimination import eliminate, ranking, shrinking_sizes
from eartune.models.folds import prepare_fold
from eartune.models.search_data import SearchData
from eartune.models.svm import training_problem
from eartune.search.experiments.conclusions import Arrays, Conclusion, HeldOut, WinningTrial


@dataclass(frozen=True)
class Eliminate:
    """Drops features step by step, with an SVM that trains on all the cell's speakers.

    It gives the `sizes`, and a `curve` of held-out predictions at each size. With nothing held
    out, it gives the `ranking` of the feature names.
    """

    step: float

    def __call__(
        self, data: SearchData, trials: Sequence[WinningTrial], held_out: Mapping[str, HeldOut]
    ) -> Conclusion:
        (trial,) = trials
        recipe = trial.recipe
        (preprocessor,), training = prepare_fold(data.undivided(), recipe, 0)
        vectors = cast(Vectors, training.train[0]).dense()
        _, objective = training_problem(training, recipe.params, np.random.default_rng(trial.seed))
        sizes = shrinking_sizes(vectors.shape[1], self.step)
        stages = list(eliminate(vectors, objective, sizes))
        arrays: Arrays = {"sizes": np.array(sizes)}
        if not held_out:
            names = np.array(preprocessor.names(data.frontend))
            arrays["ranking"] = names[ranking([stage.columns for stage in stages])]
        for corpus, examples in held_out.items():
            unseen = preprocessor.vectors(examples.features).dense()
            calibration = trial.outcome.trained[corpus].members[0].calibration
            curve = training.unscaled(
                [data.task.activate(stage.decide(unseen)) for stage in stages]
            )
            arrays["curve"] = np.stack([data.calibrated(point, calibration) for point in curve])
            arrays[f"held/{corpus}"] = arrays["curve"][0]
        return Conclusion(arrays, next((stage.warning for stage in stages if stage.warning), ""))
