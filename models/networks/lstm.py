"""LSTM layers over a context window of frames, with max pooling over time."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from eartune.features.inputs import Inputs
from eartune.features.parameters import Parameter, Params, Range
from eartune.models.networks.builder import Builder, Tensor
from eartune.models.networks.components import COMPONENT_PARAMETERS, WideFrameFamily
from eartune.models.networks.family import TRAINING_PARAMETERS, WINDOW_PARAMETERS, Layout
from eartune.models.networks.parameters import layer_parameters, layer_widths, with_defaults
from eartune.models.networks.portable import PortableFamily

AUTO_STEP_SECONDS = 0.05

Stride = Annotated[int, Field(ge=1, le=1000)]


class Lstm(WideFrameFamily, PortableFamily):
    """The family `lstm`. It averages `stride` frames into one step to shorten the recurrence."""

    default_features = "compare-lld"
    reads = "frames"
    parameters: ClassVar = {
        **with_defaults(
            TRAINING_PARAMETERS,
            learning_rate=Range(3e-3, 1e-2, log=True),
            schedule=("cosine",),
            epochs=(8,),
        ),
        **WINDOW_PARAMETERS,
        **layer_parameters(depth=(2,), width=(32, 64, 128)),
        "stride": Parameter(Stride | Literal["auto"], ("auto",)),
        **COMPONENT_PARAMETERS,
    }

    def resolve(self, params: Params, inputs: Inputs) -> Params:
        if params["stride"] != "auto":
            return params
        return {**params, "stride": max(round(AUTO_STEP_SECONDS * inputs.rate), 1)}

    def frames_to_a_step(self, params: Params) -> int:
        return params["stride"]

    def head(self, layers: Builder, inputs: Tensor, filled: Tensor, layout: Layout) -> Tensor:
        steps = layers.weigh_layers(inputs, layout.groups)
        if layout.params["stride"] > 1:
            steps = layers.mean_of_frames(steps, layout.params["stride"])
        return layers.recurrent_head(steps, filled, layer_widths(layout.params), layout.classes)
