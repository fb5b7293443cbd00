"""The weights of a transformer block, in one form for every architecture."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from eartune.data_io.corpus import Floats

LINEAR_MAPS = ("query", "key", "value", "output", "expand", "contract")
NORMS = ("attention_norm", "feed_forward_norm")


@dataclass(frozen=True)
class Linear:
    """The map `x @ weight + bias`, so that the weight is inputs × outputs, as in Keras."""

    weight: Floats
    bias: Floats


@dataclass(frozen=True)
class Norm:
    """Layer normalisation of each frame, followed by `x * scale + bias`."""

    scale: Floats
    bias: Floats
    epsilon: float


@dataclass(frozen=True)
class RelativeBias:
    """WavLM's addition to the attention scores, which depends on how far apart two frames are.

    For each head, `a, b = sigmoid(gate(x))`, where `x` is that head's share of the attention's
    input at the query's frame. With `reach = table.shape[1] // 2`, the score of a key gains
    `(a * (b * gain[head] - 1) + 2) * table[head, reach + clip(key - query, -reach, reach)]`.
    """

    table: Floats
    gate: Linear
    gain: Floats


@dataclass(frozen=True)
class Block:
    """Self-attention and then a feed-forward network, each with a residual connection.

    Attention scores are divided by the square root of a head's width. The feed-forward network
    is `contract(gelu(expand(x)))`, with the exact GELU.
    """

    heads: int
    norm_first: bool
    """Whether each half computes `x + f(norm(x))`. Otherwise it computes `norm(x + f(x))`."""
    attention_norm: Norm
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    feed_forward_norm: Norm
    expand: Linear
    contract: Linear
    relative_bias: RelativeBias | None = None

    @classmethod
    def of(
        cls, arrays: Mapping[str, Floats], *, heads: int, norm_first: bool, epsilon: float
    ) -> Self:
        """The block with these `arrays` and `settings`."""

        def linear(name: str) -> Linear:
            return Linear(arrays[f"{name}.weight"], arrays[f"{name}.bias"])

        parts: dict[str, Any] = {name: linear(name) for name in LINEAR_MAPS}
        for name in NORMS:
            parts[name] = Norm(arrays[f"{name}.scale"], arrays[f"{name}.bias"], epsilon)
        if "table" in arrays:
            parts["relative_bias"] = RelativeBias(arrays["table"], linear("gate"), arrays["gain"])
        return cls(heads, norm_first, **parts)

    def arrays(self) -> dict[str, Floats]:
        """Each of the block's arrays, by a name such as `query.weight`."""
        arrays = {}
        for name in LINEAR_MAPS:
            arrays[f"{name}.weight"] = getattr(self, name).weight
            arrays[f"{name}.bias"] = getattr(self, name).bias
        for name in NORMS:
            arrays[f"{name}.scale"] = getattr(self, name).scale
            arrays[f"{name}.bias"] = getattr(self, name).bias
        if self.relative_bias is not None:
            arrays["table"] = self.relative_bias.table
            arrays["gain"] = self.relative_bias.gain
            arrays["gate.weight"] = self.relative_bias.gate.weight
            arrays["gate.bias"] = self.relative_bias.gate.bias
        return arrays

    def settings(self) -> dict[str, Any]:
        """All that defines the block besides its arrays."""
        epsilon = self.attention_norm.epsilon
        return {"heads": self.heads, "norm_first": self.norm_first, "epsilon": epsilon}
