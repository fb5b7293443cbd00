"""The weights of a transformer block, in one form for every architecture."""

from dataclasses import dataclass

from eartune.data_io.corpus import Floats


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
