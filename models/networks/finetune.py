"""An encoder's top blocks, trained further from cached activations, under attention pooling."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from eartune.data_io.errors import InputError
from eartune.features.encoders.blocks import Block
from eartune.features.inputs import Inputs
from eartune.features.normalisation import Scaler
from eartune.features.parameters import Count, Parameter, Params, Range
from eartune.models.family import Epoch, Fit, TrainingData, Weights
from eartune.models.networks.batches import sample_utterances
from eartune.models.networks.builder import Builder, Tensor
from eartune.models.networks.family import (
    TRAINING_PARAMETERS,
    WINDOW_PARAMETERS,
    Layout,
    TrainedNetwork,
)
from eartune.models.networks.parameters import (
    Width,
    layer_parameters,
    layer_widths,
    with_defaults,
)
from eartune.models.networks.portable import PortableFamily
from eartune.models.networks.pretrained import (
    BlockShape,
    pack_changes,
    pretrained_weights,
    unpack_changes,
)

UTTERANCES_FOR_SCALING = 64


class Finetune(PortableFamily):
    """The family `finetune`. A trained model holds only the changes to the encoder's blocks."""

    default_features = "embeddings-activations"
    reads = "frames"
    parameters: ClassVar = {
        **with_defaults(
            TRAINING_PARAMETERS,
            learning_rate=Range(1e-3, 3e-3, log=True),
            mixup_k=(0, 1),
            noise=(0.0,),
            dropout=(0.1,),
            batch_size=(16,),
            epochs=(3,),
            schedule=("cosine",),
        ),
        **with_defaults(WINDOW_PARAMETERS, window=(2.0,)),
        "blocks": Parameter(Count, (1,)),
        "block_rate": Parameter(Annotated[float, Field(ge=0, le=1)], (0.05,)),
        "projection": Parameter(Width, (128,)),
        **layer_parameters(depth=(1,), width=(128,)),
    }

    def can_read(self, sets: tuple[str, ...]) -> bool:
        return sets == (self.default_features,)

    def layout(self, inputs: Inputs, params: Params, classes: int) -> Layout:
        layout = super().layout(inputs, params, classes)
        return layout._replace(settings=(*layout.settings, ("shapes", params["shapes"])))

    def head(self, layers: Builder, inputs: Tensor, filled: Tensor, layout: Layout) -> Tensor:
        frames = inputs
        for shape in layout.params["shapes"]:
            frames = layers.transformer_block(frames, filled, shape, layout.params["block_rate"])
        # A few of an encoder's channels, and a few of its frames, are far larger than the rest.
        frames = layers.levelled(frames)
        projection = layout.params["projection"]
        widths = layer_widths(layout.params)
        return layers.attention_head(frames, filled, projection, widths, layout.classes)

    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        from eartune.models.networks.training import train

        blocks = _top_blocks(data.train[0], params)
        pretrained = pretrained_weights(blocks)
        start = pretrained | _scaling_weights(data.train, first_number=len(pretrained))
        fit = train(self, data, _with_shapes(params, blocks), seed, report, start)
        packed = pack_changes(fit.weights, pretrained)
        # Packing rounds the changes, so dev is predicted again with the weights that are kept.
        predict = self.predictor(packed, params, data.classes)
        return Fit(packed, [predict(inputs) for inputs in data.dev])

    def normalised_on(self, weights: Weights, inputs: Inputs, params: Params) -> Weights:
        pretrained = pretrained_weights(_top_blocks(inputs, params))
        return weights | _scaling_weights([inputs], first_number=len(pretrained))

    def restore(
        self, weights: Weights, params: Params, classes: int, inputs: Inputs
    ) -> TrainedNetwork:
        # The inputs name the encoder whose blocks the changes belong to.
        blocks = _top_blocks(inputs, params)
        whole = unpack_changes(weights, pretrained_weights(blocks))
        return super().restore(whole, _with_shapes(params, blocks), classes, inputs)


def _top_blocks(inputs: Inputs, params: Params) -> list[Block]:
    extractor: Any = getattr(inputs, "extractor", None)
    if not hasattr(extractor, "top_blocks") or inputs.rate != extractor.encoder().frame_rate:
        raise InputError(f"finetune reads only the feature set {Finetune.default_features}")
    return extractor.top_blocks(params["blocks"])


def _with_shapes(params: Params, blocks: Sequence[Block]) -> Params:
    return {**params, "shapes": tuple(BlockShape.of(block) for block in blocks)}


def _scaling_weights(corpora: Sequence[Inputs], first_number: int) -> Weights:
    """The weights of `FixedScaling`. A block adds little to its input, whose statistics serve."""
    utterances = (
        frames for inputs in corpora for frames in sample_utterances(inputs, UTTERANCES_FOR_SCALING)
    )
    scaler = Scaler.fit(utterances, "z", np.inf)
    return {str(first_number): scaler.centre, str(first_number + 1): scaler.gain}
