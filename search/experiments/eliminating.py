"""How a cell of `select-features` ends, on its worker."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from eartune.features.inputs import Vectors
from eartune.models.elimination import eliminate, ranking, shrinking_sizes
from eartune.models.family import class_weights
from eartune.models.tasks.classification import softmax
from eartune.models.trial import encoded_fold
from eartune.search.experiments.tuning import Arrays, Job, Winner, undivided


@dataclass(frozen=True)
class Eliminate:
    """Gives the `sizes`, and a `curve` of held-out probabilities at each size or, with nothing
    held out, the `ranking` of the feature names. The SVM trains on all the cell's speakers."""

    step: float

    def __call__(self, job: Job, winner: Winner) -> Arrays:
        (encoder,), data = encoded_fold(undivided(job.problem), winner.recipe, 0)
        vectors, labels = cast(Vectors, data.train[0]).dense(), data.labels[0]
        params, sizes = winner.recipe.params, shrinking_sizes(vectors.shape[1], self.step)
        importance = class_weights(labels, data.classes)[labels] if params["balance"] else None
        stages = list(
            eliminate(
                vectors,
                labels,
                sizes,
                cost=params["C"],
                classes=data.classes,
                importance=importance,
            )
        )
        names = np.array(encoder.names(job.problem.frontend))
        arrays: Arrays = {"sizes": np.array(sizes)}
        if not job.held:
            arrays["ranking"] = names[ranking([stage.columns for stage in stages])]
        for name, held in job.held.items():
            unseen = encoder.vectors(held.features).dense()
            arrays["curve"] = np.stack([softmax(stage.decide(unseen)) for stage in stages])
            arrays[f"held/{name}"] = arrays["curve"][0]
        return arrays
