"""Convolutions over each speaker's words, with max pooling over time."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, cast

from pydantic import Field

from eartune.features.parameters import Parameter
from eartune.features.words import PADDING
from eartune.models.networks.family import TRAINING_PARAMETERS, Layout, NetworkFamily, Width

LENGTHS = (1, 2, 3)


class TextCnn(NetworkFamily):
    default_features = "tokens"
    reads = "tokens"
    parameters: ClassVar = {
        **TRAINING_PARAMETERS,
        # Word numbers are names, not quantities.
        "noise": replace(
            TRAINING_PARAMETERS["noise"], type=Annotated[float, Field(le=0)], default=(0,)
        ),
        "embedding": Parameter(Width, (32, 64)),
        "filters": Parameter(Width, (32, 64)),
    }

    def before_mixup(self, inputs: Any, layout: Layout) -> Any:
        from eartune.models.networks.backend import keras

        embed = keras.layers.Embedding(layout.words, layout.params["embedding"])
        pooled = []
        for side in range(cast(int, layout.shape[0])):
            words = keras.ops.cast(inputs[:, side], "int32")
            is_word = keras.ops.cast(keras.ops.not_equal(words, PADDING), "float32")[:, :, None]
            vectors = embed(words)
            for length in LENGTHS:
                convolve = keras.layers.Conv1D(
                    layout.params["filters"], length, padding="causal", activation="relu"
                )
                pooled.append(keras.ops.max(convolve(vectors) * is_word, axis=1))
        return keras.layers.Concatenate()(pooled)

    def logits(self, inputs: Any, filled: Any, layout: Layout) -> Any:
        from eartune.models.networks.backend import keras
        from eartune.models.networks.layers import TunedDropout

        return keras.layers.Dense(layout.classes)(TunedDropout()(inputs))
