"""Linear heads by ridge regression. One decomposition gives every penalty and every fold."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, cast

import numpy as np

from eartune.data_io.corpus import Floats, Indices
from eartune.features.inputs import Inputs, Vectors, in_chunks
from eartune.features.parameters import Parameter, Params
from eartune.models.family import ClosedFormFamily, Predictor, Solution, TrainingData, Weights

PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)
"""In units of the mean eigenvalue, so that one path suits any features and any corpus's size."""


class Ridge(ClosedFormFamily):
    """A head for each group of columns, such as an encoder's layer. Their outputs are averaged."""

    default_features = "compare"
    reads = "vectors"
    parameters: ClassVar = {"balance": Parameter(bool, (True,))}
    input_defaults: ClassVar = {"relevance": (0.0,), "layer": ("all",), "pooling": ("mean+std",)}

    def warm_up(self) -> None:
        import eartune.models.ridge_head  # noqa: F401

    def path(
        self, data: TrainingData, params: Params, left_out: Sequence[Indices]
    ) -> Iterator[Solution]:
        from eartune.models.ridge_head import RidgeHead

        corpora = cast(Sequence[Vectors], data.train)
        examples = np.vstack([vectors.dense() for vectors in corpora])
        ideal = data.task.ideal_logits(np.vstack(data.ideal_outputs()))
        importance = data.example_weights(balance=params["balance"])
        groups = corpora[0].groups or [np.arange(examples.shape[1])]
        # Penalties × (all examples, then each fold) × (features, then the bias) × outputs.
        shape = len(PENALTIES), 1 + len(left_out), examples.shape[1] + 1, ideal.shape[1]
        solutions = np.zeros(shape, np.float32)
        for rows, outputs in _known_together(ideal):
            known_left_out = [np.flatnonzero(np.isin(rows, fold)) for fold in left_out]
            for columns in groups:
                head = RidgeHead(
                    examples[np.ix_(rows, columns)], ideal[np.ix_(rows, outputs)], importance[rows]
                )
                unknowns = np.append(columns, -1)[:, np.newaxis]
                of_head = head.path(PENALTIES, known_left_out)
                solutions[:, :, unknowns, outputs] += of_head / len(groups)
        for whole, *without_each in solutions:
            yield Solution(_weights(whole), [_weights(fold) for fold in without_each])

    def predictor(self, weights: Weights, params: Params, classes: int) -> Predictor:
        def predict(inputs: Inputs) -> Floats:
            vectors = cast(Vectors, inputs)
            outputs = [vectors.dense(rows) @ weights["kernel"] for rows in in_chunks(vectors.count)]
            return self.task.activate(np.vstack(outputs) + weights["bias"])

        return predict


def _known_together(ideal: Floats) -> Iterator[tuple[Indices, Indices]]:
    """Each set of examples, with the outputs whose targets are known for just those examples."""
    patterns, pattern_of_output = np.unique(~np.isnan(ideal.T), axis=0, return_inverse=True)
    for number, is_known in enumerate(patterns):
        if is_known.any():
            yield np.flatnonzero(is_known), np.flatnonzero(pattern_of_output == number)


def _weights(solution: Floats) -> Weights:
    return {"kernel": solution[:-1].copy(), "bias": solution[-1].copy()}
