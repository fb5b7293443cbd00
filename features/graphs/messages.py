"""The parts of an ONNX file, as the protocol buffers that `onnx.proto` defines.

The package `onnx` writes these too, but importing it takes longer than all the rest of a first
prediction. The tests hold what is written here to its parser and its checker.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

OPSET = 20
IR_VERSION = 9
PRODUCER = "eartune"
ELEMENT_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
}
# For each type of attribute: its number in `AttributeType`, and the field that holds its value.
ATTRIBUTE_TYPES = {float: (1, 2), int: (2, 3), str: (3, 4), bytes: (5, 6), list: (7, 8)}
EXTERNAL = 1
# These are protobuf's wire types.
VARINT = 0
LENGTH_DELIMITED = 2
FOUR_BYTES = 5

Shape = Sequence[int | str]
"""The length of each axis, or a name for a length that varies."""


def model(graph: bytes, metadata: Mapping[str, str]) -> bytes:
    """A whole file. It begins with `model_header()`."""
    opset = _message({1: "", 2: OPSET})
    return model_header() + _message({7: graph, 8: opset, 14: _entries(metadata)})


def model_header() -> bytes:
    return _message({1: IR_VERSION, 2: PRODUCER})


def graph(
    name: str, nodes: list[bytes], constants: list[bytes], inputs: list[bytes], outputs: list[bytes]
) -> bytes:
    return _message({1: nodes, 2: name, 5: constants, 11: inputs, 12: outputs})


def node(
    operator: str, inputs: list[str], outputs: list[str], attributes: Mapping[str, Any]
) -> bytes:
    """An attribute is a number, a text, a list of integers, or a graph."""
    written = []
    for name, value in attributes.items():
        attribute_type, field = ATTRIBUTE_TYPES[type(value)]
        written.append(_message({1: name, field: value, 20: attribute_type}))
    return _message({1: inputs, 2: outputs, 4: operator, 5: written})


def tensor(name: str, array: npt.NDArray[Any]) -> bytes:
    element = element_type(array.dtype)
    return _message({1: list(array.shape), 2: element, 8: name, 9: array.tobytes()})


def external_tensor(name: str, array: npt.NDArray[Any], file: str, offset: int) -> bytes:
    """A tensor whose numbers lie in another file."""
    place = _entries({"location": file, "offset": str(offset), "length": str(array.nbytes)})
    element = element_type(array.dtype)
    return _message({1: list(array.shape), 2: element, 8: name, 13: place, 14: EXTERNAL})


def value_info(name: str, shape: Shape, dtype: npt.DTypeLike) -> bytes:
    """The declaration of a graph's input or output."""
    axes = [_message({2 if isinstance(length, str) else 1: length}) for length in shape]
    tensor_type = _message({1: element_type(dtype), 2: _message({1: axes})})
    return _message({1: name, 2: _message({1: tensor_type})})


def element_type(dtype: npt.DTypeLike) -> int:
    return ELEMENT_TYPES[np.dtype(dtype).name]


def _entries(pairs: Mapping[str, str]) -> list[bytes]:
    return [_message({1: key, 2: value}) for key, value in pairs.items()]


def _message(fields: Mapping[int, Any]) -> bytes:
    """The fields by their numbers. A list is a repeated field."""
    pieces: list[bytes] = []
    for number, given in fields.items():
        for value in given if isinstance(given, list) else [given]:
            pieces += _field(number, value)
    return b"".join(pieces)


def _field(number: int, value: float | str | bytes) -> Iterable[bytes]:
    def key(wire_type: int) -> bytes:
        return bytes(_varint(number << 3 | wire_type))

    if isinstance(value, float):
        return key(FOUR_BYTES), struct.pack("<f", value)
    if isinstance(value, str):
        return _field(number, value.encode())
    if isinstance(value, bytes):
        return key(LENGTH_DELIMITED), bytes(_varint(len(value))), value
    return key(VARINT), bytes(_varint(int(value)))


def _varint(number: int) -> Iterator[int]:
    """Seven bits to a byte, lowest first. The eighth bit says that another byte follows.

    >>> list(_varint(300))
    [172, 2]
    """
    number %= 2**64  # A negative number is written as its two's complement.
    while number > 0x7F:
        yield number & 0x7F | 0x80
        number >>= 7
    yield number
