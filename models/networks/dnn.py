"""A feed-forward ReLU network on one vector for each example."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar, cast

from eartune.features.inputs import Inputs, Matrix, Vectors
from eartune.features.parameters import Parameter, Params
from eartune.models.family import Epoch, Fit, TrainingData
from eartune.models.gram import MOST_EXAMPLES, Gram
from eartune.models.networks.builder import Builder, Tensor
from eartune.models.networks.family import TRAINING_PARAMETERS, Layout
from eartune.models.networks.parameters import layer_parameters, layer_widths
from eartune.models.networks.portable import PortableFamily

FIRST_KERNEL = "0"


class Dnn(PortableFamily):
    """The family `dnn`: ReLU layers, each followed by dropout."""

    default_features = "compare"
    reads = "vectors"
    parameters: ClassVar = {
        **TRAINING_PARAMETERS,
        **layer_parameters(depth=(1, 2), width=(32, 64, 96)),
        "span": Parameter(bool, (True,)),
    }

    def head(self, layers: Builder, inputs: Tensor, filled: Tensor, layout: Layout) -> Tensor:
        return layers.dense_head(inputs, layer_widths(layout.params), layout.classes)

    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        """With `span` and far more features than examples, the first layer is trained within the
        span of the examples, which holds all that they can teach it, and then unfolded."""
        examples = sum(len(targets) for targets in data.labels)
        features = cast(int, data.train[0].shape[0])
        if not params["span"] or examples > min(features // 2, MOST_EXAMPLES):
            return super().fit(data, params, seed, report)
        gram = Gram.of(data)

        def project(corpora: Sequence[Inputs]) -> list[Matrix]:
            return [Matrix(gram.coordinates(cast(Vectors, inputs).dense())) for inputs in corpora]

        if "span" not in data.memo:
            data.memo["span"] = replace(data, train=project(data.train), dev=project(data.dev))
        fit = super().fit(data.memo["span"], params, seed, report)
        unfolded = {FIRST_KERNEL: gram.unfold(fit.weights[FIRST_KERNEL])}
        return fit._replace(weights=fit.weights | unfolded)
