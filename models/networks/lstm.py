"""LSTM layers over a context window of frames, with max pooling over time."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from eartune.features.parameters import Parameter, Params
from eartune.models.networks.family import (
    TRAINING_PARAMETERS,
    WINDOW_PARAMETERS,
    Layout,
    NetworkFamily,
    layer_parameters,
    widths,
)


class Lstm(NetworkFamily):
    default_features = "compare-lld"
    reads = "frames"
    parameters: ClassVar = {
        **TRAINING_PARAMETERS,
        **WINDOW_PARAMETERS,
        **layer_parameters(depth=(2,), width=(32, 64, 128)),
        # Frames averaged into one step, which shortens the recurrence.
        "stride": Parameter(Annotated[int, Field(ge=1, le=1000)], (5,)),
    }

    def frames_to_a_step(self, params: Params) -> int:
        return params["stride"]

    def logits(self, inputs: Any, filled: Any, layout: Layout) -> Any:
        from eartune.models.networks.backend import keras
        from eartune.models.networks.layers import recurrent_head

        if (stride := layout.params["stride"]) > 1:
            steps = keras.layers.Reshape((-1, stride, inputs.shape[-1]))(inputs)
            inputs = keras.ops.mean(steps, axis=2)
        return recurrent_head(inputs, filled, widths(layout.params), layout.classes)
