"""The layers in which the built-in networks are described.

A family's description is followed twice: in Keras to train it, and in ONNX operators to predict
and to export. Both take the weights in the order in which the layers are asked for.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from eartune.models.networks.pretrained import BlockShape

# This keeps a rounding error from counting one more step as speech.
ROUNDING_MARGIN = 1e-3
# The square root's gradient would be infinite where nothing varies.
LEAST_VARIANCE = 1e-4
NORM_EPSILON = 1e-3

Tensor = Any
"""A Keras tensor, or the name of a value in an ONNX graph. Its first axis counts the windows.

`filled` is the share of each window that holds speech, and the rest of the window is padding.
"""


class Builder(ABC):
    """Each method adds a layer, and returns the layer's output."""

    @abstractmethod
    def dense(self, inputs: Tensor, width: int, *, relu: bool = False) -> Tensor:
        """A linear map of the last axis."""

    @abstractmethod
    def dropout(self, inputs: Tensor) -> Tensor:
        """Dropout at the trial's rate."""

    @abstractmethod
    def lstm(self, steps: Tensor, width: int) -> Tensor:
        """An LSTM's output at each step."""

    @abstractmethod
    def max_over_speech(self, steps: Tensor, filled: Tensor) -> Tensor:
        """The maximum over time."""

    @abstractmethod
    def attention_pooling(self, steps: Tensor, filled: Tensor) -> Tensor:
        """The mean and the deviation over time, with a learnt weight for each step."""

    @abstractmethod
    def mean_of_layers(self, frames: Tensor, layers: int) -> Tensor:
        """A learnt weighted mean of the encoder layers that stand side by side in each frame."""

    @abstractmethod
    def mean_of_frames(self, frames: Tensor, count: int) -> Tensor:
        """One step for each `count` frames."""

    @abstractmethod
    def convolution_stage(
        self, signal: Tensor, channels: int, *, length: int, stride: int, pooling: int
    ) -> Tensor:
        """A causal convolution, batch normalisation, max pooling and ReLU."""

    @abstractmethod
    def transformer_block(
        self, frames: Tensor, filled: Tensor, shape: BlockShape, rate_share: float
    ) -> Tensor:
        """An encoder's block, which learns at `rate_share` of the learning rate."""

    @abstractmethod
    def levelled(self, frames: Tensor) -> Tensor:
        """Each channel scaled by fixed values, and then each frame normalised."""

    @abstractmethod
    def embedding(self, words: int, width: int) -> Callable[[Tensor, int], tuple[Tensor, Tensor]]:
        """One table for all speakers. From word numbers and a speaker's number, the function gives
        that speaker's word vectors, and whether each stands for a word and not for padding."""

    @abstractmethod
    def word_filters(self, vectors: Tensor, is_word: Tensor, count: int, length: int) -> Tensor:
        """The strongest response of each of `count` causal ReLU filters over `length` words."""

    @abstractmethod
    def side_by_side(self, vectors: Sequence[Tensor]) -> Tensor:
        """The vectors, joined into one."""

    def weigh_layers(self, frames: Tensor, groups: int) -> Tensor:
        """`mean_of_layers`, if the frames hold several encoder layers."""
        return self.mean_of_layers(frames, groups) if groups > 1 else frames

    def hidden_layer(self, vectors: Tensor, width: int) -> Tensor:
        """A ReLU layer, followed by dropout."""
        return self.dropout(self.dense(vectors, width, relu=True))

    def output_layer(self, vectors: Tensor, outputs: int) -> Tensor:
        """Dropout, followed by the output layer."""
        return self.dense(self.dropout(vectors), outputs)

    def dense_head(self, vectors: Tensor, widths: list[int], outputs: int) -> Tensor:
        """ReLU layers, each followed by dropout, and the output layer."""
        for width in widths:
            vectors = self.hidden_layer(vectors, width)
        return self.dense(vectors, outputs)

    def recurrent_head(
        self, steps: Tensor, filled: Tensor, widths: list[int], outputs: int
    ) -> Tensor:
        """LSTM layers, max pooling over time, dropout, and the output layer."""
        for width in widths:
            steps = self.lstm(steps, width)
        return self.output_layer(self.max_over_speech(steps, filled), outputs)

    def attention_head(
        self, steps: Tensor, filled: Tensor, projection: int, widths: list[int], outputs: int
    ) -> Tensor:
        """A ReLU projection of each step, attention pooling, dropout, and `dense_head`."""
        pooled = self.attention_pooling(self.dense(steps, projection, relu=True), filled)
        return self.dense_head(self.dropout(pooled), widths, outputs)
