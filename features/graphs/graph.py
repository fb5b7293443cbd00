"""An ONNX graph that is written one operator at a time."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import numpy.typing as npt

from eartune.features.graphs import messages
from eartune.features.graphs.messages import Shape

# Smaller constants include shapes and axes, which shape inference must find in the graph itself.
LEAST_EXTERNAL_BYTES = 1024
# ONNX Runtime maps weights into memory, for which their offsets should be aligned.
ALIGNMENT = 64
LEAST_FED_BYTES = 1 << 20


class Graph:
    """Nodes and constants in standard operators. A value is known by its name.

    Args:
        weights: An open file that takes each large constant as soon as it is added, so that no
            weight stays in memory and the model may exceed protobuf's 2 GB. The model must be
            saved in the same folder. Without a file, the constants are kept in the model.
        fed: A dictionary that takes each very large constant. The model then has it as an input,
            which spares the copies that writing the model and loading it would make.
    """

    def __init__(
        self, weights: BinaryIO | None = None, fed: dict[str, np.ndarray] | None = None
    ) -> None:
        self._fed = fed
        self._weights = weights
        self._numbers = itertools.count()
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []
        self._inputs: list[bytes] = []
        self._outputs: list[bytes] = []

    def input(self, name: str, shape: Shape, dtype: npt.DTypeLike = np.float32) -> str:
        """Declare an input, and return its name."""
        self._inputs.append(messages.value_info(name, shape, dtype))
        return name

    def output(
        self, name: str, value: str, shape: Shape, dtype: npt.DTypeLike = np.float32
    ) -> None:
        """Declare a value as an output of this name."""
        self._rename(value, name)
        self._outputs.append(messages.value_info(name, shape, dtype))

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator with one output. An input is a value's name, an array or numbers."""
        (output,) = self.add_with_outputs(1, operator, *inputs, **attributes)
        return output

    def add_with_outputs(
        self, count: int, operator: str, *inputs: Any, **attributes: Any
    ) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [self._new_name(operator) for _ in range(count)]
        self._nodes.append(messages.node(operator, names, outputs, attributes))
        return outputs

    def constant(self, value: Any, dtype: npt.DTypeLike | None = None) -> str:
        """Add a constant. Without a `dtype`, floating-point numbers get single precision."""
        array = np.asarray(value, dtype)
        if dtype is None and array.dtype == np.float64:
            array = array.astype(np.float32)
        name = self._new_name("constant")
        if self._fed is not None and array.nbytes >= LEAST_FED_BYTES:
            self._fed[name] = np.ascontiguousarray(array)
            return name
        if self._weights is None or array.nbytes < LEAST_EXTERNAL_BYTES:
            self._constants.append(messages.tensor(name, array))
            return name
        file = self._weights
        file.write(bytes(-file.tell() % ALIGNMENT))
        stored = messages.external_tensor(name, array, Path(file.name).name, file.tell())
        self._constants.append(stored)
        file.write(np.ascontiguousarray(array).data)
        return name

    def cast(self, value: str, dtype: npt.DTypeLike) -> str:
        return self.add("Cast", value, to=messages.element_type(dtype))

    def length(self, value: str, axis: int = 0) -> str:
        """The length of an axis, as a scalar."""
        return self.add("Gather", self.add("Shape", value), axis)

    def divide_up(self, count: str, divisor: int) -> str:
        """The quotient of two whole numbers, rounded up."""
        return self.add("Div", self.add("Add", count, divisor - 1), divisor)

    def slice(self, value: str, start: Any, stop: Any) -> str:
        """`value[start:stop]`, for scalar bounds."""
        bounds = [self.add("Reshape", bound, [1]) for bound in (start, stop)]
        return self.add("Slice", value, *bounds)

    def pad_to(self, value: str, length: Any) -> str:
        """The value with zeros at the end of its first axis, if that is shorter than `length`."""
        missing = self.add("Max", self.add("Sub", length, self.add("Shape", value, end=1)), 0)
        return self.add("Pad", value, self.add("Concat", [0], missing, axis=0), "", [0])

    def to_frames(self, channels: str) -> str:
        """A convolution's 1 × channels × frames, as frames × channels."""
        return self.add("Transpose", self.add("Squeeze", channels, [0]))

    def loop(
        self, count: str, widths: Sequence[int], step: Callable[["Graph", str], Sequence[str]]
    ) -> list[str]:
        """Repeat a step, and put each of the matrices that it gives under those before it.

        Args:
            count: How often the step runs.
            widths: The number of columns in each of its matrices.
            step: Adds the step to the graph that it is given, beside the step's number. It may
                use the values of this graph.
        """
        body = Graph(self._weights, self._fed)
        body._numbers = self._numbers
        number = body.input(self._new_name("number"), [], np.int64)
        goes_on = body.input(self._new_name("condition"), [], np.bool_)
        body.output(self._new_name("condition"), goes_on, [], np.bool_)
        for width, matrix in zip(widths, step(body, number), strict=True):
            earlier = body.input(self._new_name("earlier"), [self._new_name("rows"), width])
            joined = body.add("Concat", earlier, matrix, axis=0)
            body.output(self._new_name("joined"), joined, [self._new_name("rows"), width])
        empty = [np.zeros((0, width), np.float32) for width in widths]
        return self.add_with_outputs(
            len(widths), "Loop", count, True, *empty, body=body._message("step", body._inputs)
        )

    def include(self, path: Path, inputs: Mapping[str, str], outputs: Sequence[str]) -> list[str]:
        """Add as much of an ONNX file as its `outputs` need, and return their values.

        `inputs` has a value of this graph for each input of the file.
        """
        import onnx
        import onnx.inliner

        model = onnx.inliner.inline_local_functions(onnx.load(path, format="protobuf"))
        model = onnx.version_converter.convert_version(model, messages.OPSET)
        needed = onnx.utils.Extractor(model).extract_model(list(inputs), sorted(set(outputs)))
        # A converter's notes on each node may name the files of the machine where it ran.
        onnx.helper.strip_doc_string(needed)
        prefix = f"{self._new_name('included')}/"
        included = onnx.compose.add_prefix_graph(needed.graph, prefix, inplace=True)
        for name, value in inputs.items():
            self._rename(value, prefix + name)
        for node in included.node:
            node.ClearField("metadata_props")
            self._nodes.append(node.SerializeToString())
        self._constants += [tensor.SerializeToString() for tensor in included.initializer]
        return [prefix + name for name in outputs]

    def model(self, metadata: Mapping[str, str] | None = None) -> bytes:
        """The content of the graph's ONNX file."""
        fed = (self._fed or {}).items()
        declared = [messages.value_info(name, array.shape, array.dtype) for name, array in fed]
        return messages.model(self._message("model", self._inputs + declared), metadata or {})

    def _message(self, name: str, inputs: list[bytes]) -> bytes:
        return messages.graph(name, self._nodes, self._constants, inputs, self._outputs)

    def _new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def _rename(self, value: str, name: str) -> None:
        self._nodes.append(messages.node("Identity", [value], [name], {}))
