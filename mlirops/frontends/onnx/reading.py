"""From files and protobuf messages to Python's values, with an error for whatever is damaged."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import onnx
from google.protobuf import message  # type: ignore[import-untyped, unused-ignore]

from mlirops import dtypes
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError, ArgumentTypeError, Error
from mlirops.trace.tracers import Tensor

Source: TypeAlias = onnx.ModelProto | str | os.PathLike[str] | bytes

# What onnx, protobuf and NumPy raise for contents that make no sense.
_DAMAGE_ERRORS = (
    *(onnx.checker.ValidationError, onnx.defs.SchemaError, message.Error, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError, ArithmeticError, MemoryError),
)


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        if not str(error).startswith(what):
            error.args = (f"{what}: {error}",)
        raise
    except _DAMAGE_ERRORS as error:
        raise ArgumentError(f"{what}: {str(error).strip().partition(chr(10))[0]}") from error


def printable(name: str | bytes) -> str:
    """A name for messages. Protobuf gives bytes for one that is not UTF-8."""
    return name if isinstance(name, str) and name.isprintable() else ascii(name)


def model(source: Source) -> onnx.ModelProto:
    what = "the model"
    if isinstance(source, str | os.PathLike):
        what = os.fspath(source)
        with blamed_on(f"{what} cannot be read as a binary ONNX model"):
            source = onnx.load(what, format="protobuf", load_external_data=False)
        with blamed_on(f"{what}: its external data cannot be read"):
            onnx.load_external_data_for_model(source, os.path.dirname(os.path.abspath(what)))
    elif isinstance(source, bytes):
        with blamed_on("the bytes cannot be read as a binary ONNX model"):
            source = onnx.load_from_string(source)
    elif not isinstance(source, onnx.ModelProto):
        got = type(source).__name__
        raise ArgumentTypeError(f"`model` is a {got}; expected a ModelProto, a path or bytes")
    if not source.graph.output:
        raise ArgumentError(f"{what} has no graph with outputs; it may be empty or cut short")
    if source.graph.sparse_initializer:
        raise ArgumentTypeError(f"{what} has sparse initializers; expected dense ones")
    return source


def dtype(code: int, what: str) -> DType:
    known = code in onnx.helper.get_all_tensor_dtypes() and code != onnx.TensorProto.STRING
    name = "string" if code == onnx.TensorProto.STRING else f"the unknown type {code!r}"
    return dtypes.resolve(onnx.helper.tensor_dtype_to_np_dtype(code) if known else name, what)


def array(tensor: onnx.TensorProto) -> Array:
    with blamed_on(f"tensor {tensor.name!r}"):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            raise ArgumentError("its data is in another file; pass the model's path")
        element = dtype(tensor.data_type, "its type")
        onnx.checker.check_tensor(tensor)
        return np.asarray(onnx.numpy_helper.to_array(tensor), element)


def attribute(given: onnx.AttributeProto) -> object:
    value = onnx.helper.get_attribute_value(given)
    if isinstance(value, onnx.TensorProto):
        return array(value)
    return value.decode() if isinstance(value, bytes) else value


def rank(info: onnx.ValueInfoProto) -> int | None:
    declared = info.type.tensor_type
    return len(declared.shape.dim) if declared.HasField("shape") else None


def _dim(dim: onnx.TensorShapeProto.Dimension) -> int | str | None:
    """Some exporters write -1 or "?" for any size."""
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return None if dim.dim_param in ("", "?") else printable(dim.dim_param)


def _input_type(info: onnx.ValueInfoProto) -> Tensor:
    with blamed_on(f"input {info.name!r}"):
        if (kind := info.type.WhichOneof("value")) != "tensor_type":
            raise ArgumentTypeError(f"it has {kind or 'no type'}; expected a tensor")
        if rank(info) is None:
            raise ArgumentError("it has no shape; expected one, whose dims may all be dynamic")
        declared = info.type.tensor_type
        return Tensor(map(_dim, declared.shape.dim), dtype(declared.elem_type, "its type"))


def inputs(graph: onnx.GraphProto, overridden: Container[str] = ()) -> dict[str, Tensor]:
    """The inputs' types. One that has an initializer is a constant, unless it is overridden."""
    constants = {tensor.name for tensor in graph.initializer if tensor.name not in overridden}
    return {info.name: _input_type(info) for info in graph.input if info.name not in constants}
