"""A linear head that learns a new setting from the model's own answers there.

The head averages over many clips of each class. It thereby picks up what tells the classes apart
in that setting, and mends some of the answers that it was taught.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.extraction import Features
from eartune.features.sets import kind_of
from eartune.models.family import TrainingData
from eartune.models.member import Member, mean_predictions
from eartune.models.ridge import PENALTIES, Ridge
from eartune.models.tasks.classification import TINY, Classification
from eartune.models.tasks.task import Task

# With fewer examples, the head cost more than it gained (benchmarks/adaptation.py).
FEWEST_EXAMPLES = 200
FEWEST_OF_A_CLASS = 10
# A weak penalty would let the head learn the wrong answers by heart.
PENALTY = 3.0


def with_self_trained_head(
    members: Sequence[Member], unlabelled: Features, task: Task
) -> list[Member]:
    """The members and a head that counts as much as they do, or else just the members.

    A head needs enough examples of every class, and a member that reads numeric vectors. A model
    with a threshold gets none, since the threshold was set for its probabilities as they are.
    """
    teachers = [member for member in members if _reads_numeric_vectors(member)]
    if not isinstance(task, Classification) or task.threshold is not None or not teachers:
        return list(members)
    predictions = mean_predictions(members, unlabelled, task)
    answers = task.decide(predictions)
    rarest = np.bincount(answers, minlength=len(task.names)).min()
    if len(unlabelled) < FEWEST_EXAMPLES or rarest < FEWEST_OF_A_CLASS:
        return list(members)

    teacher = max(teachers, key=lambda member: member.share)
    data = TrainingData([teacher.preprocessor(unlabelled)], [answers], [], task, lambda _: 0.0)
    params = teacher.params | {"balance": True}
    path = Ridge().path(data, params, left_out=())
    solution = next(islice(path, PENALTIES.index(PENALTY), None))
    share = sum(member.share for member in members)
    head = Member("ridge", params, teacher.classes, teacher.preprocessor, solution.weights)
    # Without labels, the head can only be made as sure of itself as its teachers are.
    temperature = _sharpness(head.predict(unlabelled, task)) / _sharpness(predictions)
    return [*members, replace(head, calibration=temperature, share=share)]


def _reads_numeric_vectors(member: Member) -> bool:
    preprocessor = member.preprocessor
    is_numeric = preprocessor.scaler is not None and "ngrams" not in preprocessor.sets
    return is_numeric and kind_of(preprocessor.sets[0]) == "vectors"


def _sharpness(probabilities: Floats) -> float:
    """How far the classes' log probabilities lie apart, on average over the examples."""
    return float(np.log(np.maximum(probabilities, TINY)).std(axis=1).mean())
