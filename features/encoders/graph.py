"""An ONNX graph that is written one operator at a time."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

# Importing onnx is slow, and is needed only until a graph is in the cache.
if TYPE_CHECKING:
    import onnx

OPSET = 20
IR_VERSION = 9
# Smaller constants include shapes and axes, which shape inference must find in the graph itself.
LEAST_EXTERNAL_BYTES = 1024
# ONNX Runtime maps weights into memory, for which their offsets should be aligned.
ALIGNMENT = 64


class Graph:
    """Nodes and constants in standard operators. A value is known by its name.

    Args:
        weights: An open file that takes each large constant as soon as it is added, so that no
            weight stays in memory and the model may exceed protobuf's 2 GB. The model must be
            saved in the same folder. Without a file, the constants are kept in the model.
    """

    def __init__(self, weights: BinaryIO | None = None) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._weights = weights

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator with one output. An input is a value's name, an array or numbers."""
        (output,) = self.add_with_outputs(1, operator, *inputs, **attributes)
        return output

    def add_with_outputs(
        self, count: int, operator: str, *inputs: Any, **attributes: Any
    ) -> list[str]:
        from onnx import helper

        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [f"{operator}_{len(self.nodes)}_{number}" for number in range(count)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def constant(self, value: Any) -> str:
        """Add a constant. Floating-point numbers are stored in single precision."""
        from onnx import numpy_helper

        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant_{len(self.constants)}"
        if self._weights is None or array.nbytes < LEAST_EXTERNAL_BYTES:
            self.constants.append(numpy_helper.from_array(array, name))
        else:
            self.constants.append(external_tensor(name, array, self._weights))
        return name

    def frame_count(self, frames: str) -> str:
        """The number of rows of a matrix, as a scalar."""
        return self.add("Squeeze", self.add("Shape", frames, end=1))

    def to_frames(self, channels: str) -> str:
        """A convolution's 1 × channels × frames, as frames × channels."""
        return self.add("Transpose", self.add("Squeeze", channels, [0]))

    def model(self, samples: str, outputs: Mapping[str, str]) -> "onnx.ModelProto":
        """A model from the vector `samples` to matrices, given as public names and their values."""
        from onnx import TensorProto, helper

        renamed = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        float32 = TensorProto.FLOAT
        graph = helper.make_graph(
            [*self.nodes, *renamed],
            "encoder",
            [helper.make_tensor_value_info(samples, float32, ["samples"])],
            [helper.make_tensor_value_info(name, float32, ["frames", None]) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def external_tensor(name: str, array: np.ndarray, file: BinaryIO) -> "onnx.TensorProto":
    """Append the array to the file, and return a tensor that says where it lies."""
    from onnx import TensorProto, helper

    file.write(bytes(-file.tell() % ALIGNMENT))
    place = {"location": Path(file.name).name, "offset": file.tell(), "length": array.nbytes}
    file.write(np.ascontiguousarray(array).data)
    tensor = TensorProto(
        name=name,
        dims=array.shape,
        data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
        data_location=TensorProto.EXTERNAL,
    )
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor
