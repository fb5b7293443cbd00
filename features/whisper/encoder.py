"""Whisper's encoder in NumPy, which shows every layer and takes any length up to 30 s."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.whisper.checkpoint import Checkpoint, made_once

NORM_EPSILON = 1e-5


class Encoder:
    """Activations are channels × frames, so weights multiply as they are stored."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.read("config.json")
        self.bands: int = config["num_mel_bins"]
        self.depth: int = config["encoder_layers"]
        self.heads: int = config["encoder_attention_heads"]

        def write(folder: Path) -> None:
            for name, tensor in checkpoint.tensors("encoder"):
                # A name comes from the checkpoint, so it is never used as a path.
                np.save(folder / name.encode().hex(), tensor)

        # Memory maps load at once, and all workers share one copy.
        folder = made_once(f"encoder-{checkpoint.weights_digest}", write)
        self.weights: dict[str, Floats] = {
            bytes.fromhex(path.stem).decode(): np.asarray(np.load(path, mmap_mode="r"))
            for path in folder.glob("*.npy")
        }
        try:
            list(self.layers(np.zeros((1, self.bands), np.float32)))
        except KeyError as error:
            raise InputError(f"{checkpoint.folder} lacks the encoder's {error}") from error

    def layers(self, spectrogram: Floats) -> Iterator[Floats]:
        """The convolutions' output, then each block's; the last has the final normalisation."""
        state = gelu(self._convolve("conv1", spectrogram.T, stride=1))
        state = gelu(self._convolve("conv2", state, stride=2))
        yield state
        state = state + self.weights["embed_positions.weight"][: state.shape[1]].T
        for number in range(self.depth):
            block = f"layers.{number}"
            normal = self._normalise(f"{block}.self_attn_layer_norm", state)
            state = state + self._attend(f"{block}.self_attn", normal)
            normal = self._normalise(f"{block}.final_layer_norm", state)
            state += self._linear(f"{block}.fc2", gelu(self._linear(f"{block}.fc1", normal)))
            yield state if number + 1 < self.depth else self._normalise("layer_norm", state)

    def _linear(self, name: str, inputs: Floats) -> Floats:
        weight = self.weights[f"{name}.weight"]
        outputs = weight.reshape(len(weight), -1) @ inputs
        if not name.endswith("k_proj"):  # The one projection without a bias.
            outputs += self.weights[f"{name}.bias"][:, None]
        return outputs

    def _convolve(self, name: str, inputs: Floats, *, stride: int) -> Floats:
        padded, frames = np.pad(inputs, ((0, 0), (1, 1))), inputs.shape[1]
        taps = np.stack([padded[:, tap : tap + frames : stride] for tap in range(3)], axis=1)
        return self._linear(name, taps.reshape(3 * len(inputs), -1))

    def _normalise(self, name: str, inputs: Floats) -> Floats:
        outputs = inputs - inputs.mean(axis=0)
        outputs /= np.sqrt(np.square(outputs).mean(axis=0) + NORM_EPSILON)
        outputs *= self.weights[f"{name}.weight"][:, None]
        outputs += self.weights[f"{name}.bias"][:, None]
        return outputs

    def _attend(self, name: str, inputs: Floats) -> Floats:
        queries, keys, values = (
            self._linear(f"{name}.{kind}_proj", inputs).reshape(self.heads, -1, inputs.shape[1])
            for kind in "qkv"
        )
        queries *= queries.shape[1] ** -0.5
        for query, key, value in zip(queries, keys, values, strict=True):
            # A head at a time stays in the processor's cache; its result replaces its queries.
            scores = key.T @ query
            scores -= scores.max(axis=0)
            np.exp(scores, out=scores)
            query[:] = value @ scores / scores.sum(axis=0)
        return self._linear(f"{name}.out_proj", queries.reshape(inputs.shape))


def gelu(inputs: Floats) -> Floats:
    """Within 3e-5 of x·Φ(x), by a tanh, which NumPy vectorises while SciPy's erf is a loop."""
    squares = np.minimum(np.square(inputs), 50)
    outputs: Floats = squares * np.float32(-3.5151679e-4)
    outputs += 3.7005646e-2
    outputs *= squares
    outputs += 0.79750788
    outputs *= inputs
    np.tanh(outputs, out=outputs)
    outputs += 1
    outputs *= inputs
    outputs *= 0.5
    return outputs


load_encoder = cache(Encoder)
