"""Convolutions over each speaker's words, with max pooling over time."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, cast

from pydantic import Field

from eartune.features.parameters import Parameter
from eartune.features.words import PADDING
from eartune.models.networks.family import TRAINING_PARAMETERS, Layout, NetworkFamily
from eartune.models.networks.parameters import Width

WORDS_IN_A_FILTER = (1, 2, 3)


class TextCnn(NetworkFamily):
    """The family `text-cnn`. Words cannot be mixed, so mixup mixes the pooled vectors."""

    default_features = "tokens"
    reads = "tokens"
    parameters: ClassVar = {
        **TRAINING_PARAMETERS,
        # Word numbers are names and not quantities, so no noise can be added to them.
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
        for speaker in range(cast(int, layout.shape[0])):
            words = keras.ops.cast(inputs[:, speaker], "int32")
            is_word = keras.ops.not_equal(words, PADDING)[:, :, None]
            vectors = embed(words)
            for length in WORDS_IN_A_FILTER:
                convolve = keras.layers.Conv1D(
                    layout.params["filters"], length, padding="causal", activation="relu"
                )
                without_padding = keras.ops.where(is_word, convolve(vectors), 0.0)
                pooled.append(keras.ops.max(without_padding, axis=1))
        return keras.layers.Concatenate()(pooled)

    def logits(self, inputs: Any, filled: Any, layout: Layout) -> Any:
        from eartune.models.networks.backend import keras
        from eartune.models.networks.layers import TunedDropout

        return keras.layers.Dense(layout.classes)(TunedDropout()(inputs))
