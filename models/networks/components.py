"""Training on the leading principal components of wide frames, such as an encoder's.

The network's first kernel is trained on the components and then unfolded, so the trained model is
an ordinary network on the whole frames.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, cast

import numpy as np
from pydantic import Field

from eartune.data_io.corpus import Floats, Indices
from eartune.features.inputs import Inputs
from eartune.features.parameters import Parameter, Params
from eartune.features.windows import Windows
from eartune.models.family import Epoch, Fit, TrainingData
from eartune.models.networks.architecture import count_groups
from eartune.models.networks.batches import read_frames, sample_utterances
from eartune.models.networks.family import NetworkFamily

COMPONENT_PARAMETERS = {
    "components": Parameter(Annotated[int, Field(ge=0, le=16_384)], (128,), earlier=0),
}
# A fold keeps at most this much of its projected frames. The rest are projected at each use.
MOST_BYTES_KEPT = 192 << 20
# The components are found from at most this many utterances of each corpus.
MOST_UTTERANCES = 1000
# The components describe the means of stretches of this length, and not single frames, which vary
# mostly with the speech sound.
STRETCH_SECONDS = 1.0


class WideFrameFamily(NetworkFamily):
    """A family whose layers start with `weigh_layers` and then a kernel that reads each frame.

    Its parameters include `COMPONENT_PARAMETERS`.
    """

    input_defaults: ClassVar = {"layer": ("all",)}

    def fit(
        self, data: TrainingData, params: Params, seed: int, report: Callable[[Epoch], None]
    ) -> Fit:
        groups = count_groups(data.train[0])
        layer_width = cast(int, data.train[0].shape[-1]) // groups
        components = params["components"]
        if not 0 < components <= layer_width // 2:
            return super().fit(data, params, seed, report)
        basis, projected = _projected_fold(data, components)
        fit = super().fit(projected, params, seed, report)
        # With several encoder layers, their weights come before the kernel.
        first_kernel = "1" if groups > 1 else "0"
        unfolded = {first_kernel: basis @ fit.weights[first_kernel]}
        return fit._replace(weights=fit.weights | unfolded)


class ProjectedFrames:
    """Frames in which each encoder layer is replaced by its coordinates in one shared basis."""

    def __init__(self, source: Inputs, basis: Floats, most_bytes: int) -> None:
        self._source = source
        self._basis = basis
        self._bytes_left = most_bytes
        self._kept: dict[int, Floats] = {}
        self._width = count_groups(source) * basis.shape[1]
        self.groups = np.split(np.arange(self._width), count_groups(source))

    @property
    def lengths(self) -> Indices:
        return self._source.lengths

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (None, self._width)

    @property
    def rate(self) -> float:
        return self._source.rate

    def cut(self, windows: Windows, frames: int) -> Floats:
        batch = np.zeros((len(windows.owners), frames, self._width), np.float32)
        for window, utterance, start in zip(batch, windows.owners, windows.starts, strict=True):
            piece = self._piece(utterance, start, frames)
            window[: len(piece)] = piece
        return batch

    def _piece(self, utterance: int, start: int, frames: int) -> Floats:
        if utterance not in self._kept:
            length = self.lengths[utterance]
            size = length * self._width * self._basis.itemsize
            if size > self._bytes_left:
                return self._project(utterance, start, min(frames, length - start))
            self._kept[utterance] = self._project(utterance, 0, length)
            self._bytes_left -= size
        return self._kept[utterance][start : start + frames]

    def _project(self, utterance: int, start: int, frames: int) -> Floats:
        layers = read_frames(self._source, utterance, start, frames).reshape(-1, len(self._basis))
        return (layers @ self._basis).reshape(frames, self._width)


def principal_basis(corpora: Sequence[Inputs], components: int) -> Floats:
    """The axes along which stretches of speech differ most, averaged over the encoder's layers.

    Returns:
        A column for each axis, scaled so that the coordinates have a mean square of one.
    """
    means = np.vstack([_stretch_means(inputs) for inputs in corpora])
    variances, axes = np.linalg.eigh(means.T @ means / len(means))
    spread = np.sqrt(variances[-components:].mean())
    return (axes[:, -components:] / (spread or 1)).astype(np.float32)


def _stretch_means(inputs: Inputs) -> Floats:
    groups = count_groups(inputs)
    means = []
    for frames in sample_utterances(inputs, MOST_UTTERANCES):
        layers = frames.reshape(len(frames), groups, -1)
        stretches = np.clip(round(len(frames) / inputs.rate / STRETCH_SECONDS), 1, len(frames))
        means += [stretch.mean(axis=(0, 1)) for stretch in np.array_split(layers, stretches)]
    return np.array(means)


def _projected_fold(data: TrainingData, components: int) -> tuple[Floats, TrainingData]:
    """The basis and the projected fold. Only the last is kept, which bounds a fold's memory."""
    known = data.memo.get("components")
    if known is not None and known[0].shape[1] == components:
        return known
    basis = principal_basis(data.train, components)
    all_frames = sum(int(inputs.lengths.sum()) for inputs in (*data.train, *data.dev))

    def project(inputs: Inputs) -> ProjectedFrames:
        most_bytes = MOST_BYTES_KEPT * int(inputs.lengths.sum()) // all_frames
        return ProjectedFrames(inputs, basis, most_bytes)

    train = [project(inputs) for inputs in data.train]
    dev = [project(inputs) for inputs in data.dev]
    data.memo["components"] = (basis, replace(data, train=train, dev=dev, memo={}))
    return data.memo["components"]
