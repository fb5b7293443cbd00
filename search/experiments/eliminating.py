"""How a cell of `select-features` ends, on a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from eartune.features.inputs import Vectors
from eartune.models.elimination import eliminate, ranking, shrinking_sizes
from eartune.models.folds import prepare_fold
from eartune.models.search_data import SearchData
from eartune.search.experiments.conclusions import Arrays, Conclusion, HeldOut, WinningTrial


@dataclass(frozen=True)
class Eliminate:
    """Drops features step by step, with an SVM that trains on all the cell's speakers.

    It gives the `sizes`, and a `curve` of held-out probabilities at each size. With nothing held
    out, it gives the `ranking` of the feature names.
    """

    step: float

    def __call__(
        self, data: SearchData, trials: Sequence[WinningTrial], held_out: Mapping[str, HeldOut]
    ) -> Conclusion:
        recipe = trials[0].recipe
        (preprocessor,), training = prepare_fold(data.undivided(), recipe, 0)
        vectors = cast(Vectors, training.train[0]).dense()
        labels = training.labels[0]
        sizes = shrinking_sizes(vectors.shape[1], self.step)
        stages = list(
            eliminate(
                vectors,
                labels,
                sizes,
                cost=recipe.params["C"],
                classes=training.classes,
                importance=data.task.balancing_weights(labels)
                if recipe.params["balance"]
                else None,
            )
        )
        arrays: Arrays = {"sizes": np.array(sizes)}
        if not held_out:
            names = np.array(preprocessor.names(data.frontend))
            arrays["ranking"] = names[ranking([stage.columns for stage in stages])]
        for corpus, examples in held_out.items():
            unseen = preprocessor.vectors(examples.features).dense()
            arrays["curve"] = np.stack(
                [data.task.activate(stage.decide(unseen)) for stage in stages]
            )
            arrays[f"held/{corpus}"] = arrays["curve"][0]
        return Conclusion(arrays, next((stage.warning for stage in stages if stage.warning), ""))
