"""LSTM layers over a context window of frames, with max pooling over time."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from eartune.features.inputs import Inputs
from eartune.features.parameters import Parameter, Params
from eartune.models.networks.components import COMPONENT_PARAMETERS, WideFrameFamily
from eartune.models.networks.family import TRAINING_PARAMETERS, WINDOW_PARAMETERS, Layout
from eartune.models.networks.parameters import layer_parameters, layer_widths

AUTO_STEP_SECONDS = 0.05

Stride = Annotated[int, Field(ge=1, le=1000)]


class Lstm(WideFrameFamily):
    """The family `lstm`. It averages `stride` frames into one step to shorten the recurrence."""

    default_features = "compare-lld"
    reads = "frames"
    parameters: ClassVar = {
        **TRAINING_PARAMETERS,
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

    def logits(self, inputs: Any, filled: Any, layout: Layout) -> Any:
        from eartune.models.networks.backend import keras
        from eartune.models.networks.layers import recurrent_head, weigh_layers

        steps = weigh_layers(inputs, layout.groups)
        stride = layout.params["stride"]
        if stride > 1:
            strides = keras.layers.Reshape((-1, stride, steps.shape[-1]))(steps)
            steps = keras.ops.mean(strides, axis=2)
        return recurrent_head(steps, filled, layer_widths(layout.params), layout.classes)
