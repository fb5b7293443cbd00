"""Attention pooling over a context window of frames, then dense layers."""

from typing import ClassVar

from eartune.features.parameters import Parameter, Range
from eartune.models.networks.builder import Builder, Tensor
from eartune.models.networks.components import COMPONENT_PARAMETERS, WideFrameFamily
from eartune.models.networks.family import TRAINING_PARAMETERS, WINDOW_PARAMETERS, Layout
from eartune.models.networks.parameters import (
    Width,
    layer_parameters,
    layer_widths,
    with_defaults,
)
from eartune.models.networks.portable import PortableFamily


class Attention(WideFrameFamily, PortableFamily):
    """The family `attention`: layer weights, a projection, attention pooling and dense layers."""

    default_features = "embeddings-frames"
    reads = "frames"
    parameters: ClassVar = {
        **with_defaults(
            TRAINING_PARAMETERS,
            learning_rate=Range(1.5e-3, 8e-3, log=True),
            mixup_alpha=Range(0.2, 2.0),
            noise=(0.0,),
            dropout=Range(0.0, 0.3),
            epochs=(6,),
            schedule=("cosine",),
        ),
        **with_defaults(WINDOW_PARAMETERS, window=(1.0, 2.0, 4.0)),
        "projection": Parameter(Width, (128, 256)),
        **layer_parameters(depth=(1,), width=(128, 256)),
        **COMPONENT_PARAMETERS,
    }

    def head(self, layers: Builder, inputs: Tensor, filled: Tensor, layout: Layout) -> Tensor:
        frames = layers.weigh_layers(inputs, layout.groups)
        projection = layout.params["projection"]
        widths = layer_widths(layout.params)
        return layers.attention_head(frames, filled, projection, widths, layout.classes)
