"""An encoder that the user gives as an ONNX file from samples to frames."""

import shutil
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.encoders.checkpoint import digest, stamp
from eartune.features.encoders.encoder import Encoder, HiddenStates, Precision
from eartune.features.encoders.pretrained import RATE
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.runtime import MOST_SESSIONS, explained_failures, shared_session

FLOAT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
INTEGER_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(bool)": np.bool_}
# A model's convolutions need some least length, which is found by trying these.
SHORT_LENGTHS = (RATE // 40, RATE // 10, RATE)


class OnnxFile(Encoder):
    """Its layers are the first output that grows with the audio, and the others of that shape.

    The file runs as it is, so neither the top layer nor the precision changes its work.
    """

    name = "onnx"

    def __init__(self, path: Path) -> None:
        self.path = path
        with explained_failures(f"{path} is not an ONNX model that can be loaded"):
            self._digest = digest([path, *weight_files(path)])
            self._session = shared_session(path, self._digest)
        self._check_inputs()
        with explained_failures(f"{path} should take audio of any length at 16 kHz"):
            self._find_layers()
        self._least_samples = next(filter(self._gives_frames, SHORT_LENGTHS))

    def version(self, precision: Precision) -> str:
        return f"1-{self._digest}"

    def cpu_seconds(self, *, top: int, precision: Precision) -> float:
        start = time.process_time()
        self._outputs(np.zeros(RATE, np.float32))
        return time.process_time() - start

    def prepare(self, *, top: int, precision: Precision) -> None:
        """Opening the file has already run it."""

    def files(self, *, top: int, precision: Precision) -> list[Path]:
        return [self.path, *weight_files(self.path)]

    def run(self, samples: Floats, *, top: int, precision: Precision) -> HiddenStates:
        samples = np.pad(samples, (0, max(self._least_samples - len(samples), 0)))
        with explained_failures(f"{self.path} failed on {len(samples) / RATE:.2f} s of audio"):
            layers = self._layers(samples)
        if not all(np.isfinite(layer).all() for layer in layers):
            raise InputError(f"{self.path} gave frames that are not finite numbers")
        return HiddenStates(layers)

    def include_in(
        self,
        graph: Graph,
        samples: str,
        layers: Sequence[int],
        blocks: Sequence[int],
        *,
        top: int,
        precision: Precision,
    ) -> list[str]:
        samples = graph.pad_to(samples, self._least_samples)
        feed = {}
        for given in self._session.get_inputs():
            shape = [1] * (len(given.shape) - 1) + [-1]
            if given.type in FLOAT_TYPES:
                value = graph.add("Reshape", samples, shape)
            elif len(given.shape) > 1:
                value = graph.add("Expand", [[1]], graph.add("Shape", samples))
            else:
                value = graph.add("Shape", samples) if given.shape else graph.length(samples)
            feed[given.name] = graph.cast(value, (FLOAT_TYPES | INTEGER_TYPES)[given.type])
        outputs = self._session.get_outputs()
        names = [outputs[self._layer_outputs[layer]].name for layer in layers]
        with explained_failures(f"{self.path} cannot be made a part of another graph"):
            values = graph.include(self.path, feed, names)
        by_time = (graph.add("Transpose", value, perm=self._time_first) for value in values)
        frames = (graph.add("Reshape", value, [-1, self.width]) for value in by_time)
        return [graph.cast(value, np.float32) for value in frames]

    def copy_to(
        self, folder: Path, blocks: Sequence[int], *, top: int, precision: Precision
    ) -> Path:
        for file in self.files(top=top, precision=precision):
            copy = folder / file.relative_to(self.path.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        return folder / self.path.name

    def _check_inputs(self) -> None:
        inputs = self._session.get_inputs()
        others = [given for given in inputs if given.type not in INTEGER_TYPES]
        if len(others) != 1 or others[0].type not in FLOAT_TYPES:
            found = ", ".join(f"{given.name} ({given.type})" for given in inputs)
            raise InputError(
                f"{self.path} should take samples as its one floating-point input, and besides "
                f"them at most their number or a mask, but takes {found}"
            )

    def _outputs(self, samples: Floats) -> list[np.ndarray]:
        """All the file's outputs for a batch of one clip."""
        feed: dict[str, np.ndarray] = {}
        for given in self._session.get_inputs():
            rank = len(given.shape)
            if given.type in FLOAT_TYPES:
                feed[given.name] = np.array(samples, FLOAT_TYPES[given.type], ndmin=rank)
            elif rank > 1:
                feed[given.name] = np.ones((1, len(samples)), INTEGER_TYPES[given.type])
            else:
                feed[given.name] = np.array(len(samples), INTEGER_TYPES[given.type], ndmin=rank)
        return list(self._session.run(None, feed))

    def _find_layers(self) -> None:
        """Tell frames from other outputs, and time from width, by what one more second adds."""
        noise = np.random.default_rng(0).uniform(-0.1, 0.1, 2 * RATE).astype(np.float32)
        shorter = self._outputs(noise[:RATE])
        longer = self._outputs(noise)
        growing = [
            number
            for number, output in enumerate(longer)
            if output.dtype.kind == "f" and output.size > shorter[number].size
        ]
        if not growing:
            raise InputError(f"{self.path} has no output that grows with the audio, as frames do")
        shape = longer[growing[0]].shape
        growth = np.subtract(shape, shorter[growing[0]].shape)
        self._layer_outputs = [number for number in growing if longer[number].shape == shape]
        time_axis = int(growth.argmax())
        self._time_first = [time_axis, *(axis for axis in range(len(shape)) if axis != time_axis)]
        self.depth = len(self._layer_outputs) - 1
        self.width = longer[growing[0]].size // shape[time_axis]
        self.frame_rate = float(growth.max())

    def _layers(self, samples: Floats) -> list[Floats]:
        outputs = self._outputs(samples)
        by_time = (outputs[number].transpose(self._time_first) for number in self._layer_outputs)
        return [layer.reshape(-1, self.width).astype(np.float32) for layer in by_time]

    def _gives_frames(self, length: int) -> bool:
        try:
            return len(self._layers(np.zeros(length, np.float32))[0]) > 0
        except Exception:  # ONNX Runtime's errors have no base class of their own.
            return False


def open_onnx_file(path: Path) -> OnnxFile:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    return _open_unless_changed(path, stamp(path))


@lru_cache(maxsize=MOST_SESSIONS)
def _open_unless_changed(path: Path, file_stamp: object) -> OnnxFile:
    return OnnxFile(path)


def weight_files(path: Path) -> list[Path]:
    """The files beside a model in which it keeps its weights."""
    import onnx

    model = onnx.load(path, format="protobuf", load_external_data=False)
    locations = {
        entry.value
        for tensor in model.graph.initializer
        for entry in tensor.external_data
        if entry.key == "location"
    }
    files = [path.parent / location for location in sorted(locations)]
    for file in files:
        if not file.is_file():
            raise InputError(f"{path} keeps its weights in {file}, which does not exist")
    return files
