"""With more features than examples, models work on the examples' inner products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.features.inputs import Vectors
from eartune.models.family import TrainingData

# Past this, the square matrices cost more time and memory than they save.
MOST_EXAMPLES = 4000


@dataclass(frozen=True)
class Gram:
    """A fold's training vectors, with what is worked out from their inner products."""

    examples: Floats
    """The training vectors of all corpora, one under another."""

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        """The fold's one instance, which all trials on that fold share."""
        if "gram" not in data.memo:
            by_corpus = [cast(Vectors, inputs).dense() for inputs in data.train]
            data.memo["gram"] = cls(np.vstack(by_corpus))
        return data.memo["gram"]

    @cached_property
    def products(self) -> Floats:
        """The inner product of each two examples."""
        return self.examples @ self.examples.T

    @cached_property
    def whitener(self) -> Floats:
        """`examples.T @ whitener` is an orthogonal basis of the examples' span, in which each
        coordinate varies about as much as a feature does. Initial weights and learning rates
        assume that, and principal axes would not give it."""
        values, axes = np.linalg.eigh(self.products.astype(np.float64))
        kept = values > 1e-5 * values[-1]
        inverse_root = (axes[:, kept] / np.sqrt(values[kept])) @ axes[:, kept].T
        return (inverse_root * np.sqrt(np.divide(*self.examples.shape))).astype(np.float32)

    def coordinates(self, vectors: Floats) -> Floats:
        """The vectors in the basis that `whitener` defines."""
        return vectors @ self.examples.T @ self.whitener

    def unfold(self, kernel: Floats) -> Any:
        """Weights on features that act as `kernel` does on coordinates."""
        return self.examples.T @ (self.whitener @ kernel)
