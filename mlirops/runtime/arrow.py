"""What Arrow's C data interface says about an array, and its conversion to NumPy would drop."""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any

from mlirops.runtime.cuda.dlpack import open_capsule


class _Schema(ctypes.Structure):
    pass


class _Array(ctypes.Structure):
    pass


_Schema._fields_ = [
    ("format", c_char_p),
    ("name", c_char_p),
    ("metadata", c_void_p),
    ("flags", c_int64),
    ("n_children", c_int64),
    ("children", POINTER(POINTER(_Schema))),
    ("dictionary", c_void_p),
    ("release", CFUNCTYPE(None, POINTER(_Schema))),
    ("private_data", c_void_p),
]
_Array._fields_ = [
    *[(name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")],
    ("buffers", c_void_p),
    ("children", POINTER(POINTER(_Array))),
    ("dictionary", c_void_p),
    ("release", CFUNCTYPE(None, POINTER(_Array))),
    ("private_data", c_void_p),
]


class _Stream(ctypes.Structure):
    _fields_ = (
        ("get_schema", CFUNCTYPE(c_int, c_void_p, POINTER(_Schema))),
        ("get_next", CFUNCTYPE(c_int, c_void_p, POINTER(_Array))),
    )


def _in_schema(schema: _Schema) -> str | None:
    if schema.dictionary:
        return "an array of categories"
    if schema.format.startswith(b"ts") and not schema.format.endswith(b":"):
        return "an array with a time zone"
    children = schema.children[: schema.n_children]
    return next(filter(None, (_in_schema(child.contents) for child in children)), None)


def _in_array(array: _Array) -> str | None:
    children = array.children[: array.n_children]
    has_nulls = array.null_count or any(_in_array(child.contents) for child in children)
    return "an array with missing values" if has_nulls else None


def _in_stream(capsule: object) -> str | None:
    address = open_capsule(capsule, b"arrow_array_stream")
    stream, schema, chunk = _Stream.from_address(address), _Schema(), _Array()
    if stream.get_schema(address, schema):
        raise BufferError("its Arrow stream has no schema")
    found = _in_schema(schema)
    schema.release(schema)
    while not found:
        if stream.get_next(address, chunk):
            raise BufferError("its Arrow stream failed")
        if not chunk.release:  # the end
            break
        found = _in_array(chunk)
        chunk.release(chunk)
    return found


def meaning(value: Any) -> str | None:
    """A phrase for the nulls, categories or time zone of `value`, if Arrow shows any."""
    if hasattr(type(value), "__arrow_c_array__"):
        schema, array = value.__arrow_c_array__()  # the capsules own the two structs
        in_schema = _in_schema(_Schema.from_address(open_capsule(schema, b"arrow_schema")))
        return in_schema or _in_array(_Array.from_address(open_capsule(array, b"arrow_array")))
    if hasattr(type(value), "__arrow_c_stream__"):
        return _in_stream(value.__arrow_c_stream__())
    return None
