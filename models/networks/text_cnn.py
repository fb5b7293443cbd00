"""Convolutions over each speaker's words, with max pooling over time."""

from dataclasses import replace
from typing import Annotated, ClassVar, cast

from pydantic import Field

from eartune.features.parameters import Parameter
from eartune.models.networks.builder import Builder, Tensor
from eartune.models.networks.family import TRAINING_PARAMETERS, Layout
from eartune.models.networks.parameters import Width
from eartune.models.networks.portable import PortableFamily

WORDS_IN_A_FILTER = (1, 2, 3)


class TextCnn(PortableFamily):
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

    def front(self, layers: Builder, inputs: Tensor, layout: Layout) -> Tensor:
        embed = layers.embedding(layout.words, layout.params["embedding"])
        filters = layout.params["filters"]
        pooled = []
        for speaker in range(cast(int, layout.shape[0])):
            vectors, is_word = embed(inputs, speaker)
            for length in WORDS_IN_A_FILTER:
                pooled.append(layers.word_filters(vectors, is_word, filters, length))
        return layers.side_by_side(pooled)

    def head(self, layers: Builder, inputs: Tensor, filled: Tensor, layout: Layout) -> Tensor:
        return layers.output_layer(inputs, layout.classes)
