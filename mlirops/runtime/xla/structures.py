"""The structures of XLA's `xla/ffi/api/c_api.h` as far as the handler reads them, and its own."""

from __future__ import annotations

from ctypes import Structure, c_int32, c_int64, c_void_p

API_VERSION = 0, 3
METADATA_EXTENSION = 1
INVALID_ARGUMENT = 3

_HEADER = ("struct_size", c_int64), ("extension", c_void_p)


class Buffer(Structure):
    _fields_ = (
        *_HEADER,
        ("dtype", c_int32),
        ("data", c_void_p),
        ("rank", c_int64),
        ("dims", c_void_p),
    )


class Buffers(Structure):
    """XLA_FFI_Args or XLA_FFI_Rets."""

    _fields_ = (*_HEADER, ("count", c_int64), ("types", c_void_p), ("buffers", c_void_p))


class CallFrame(Structure):
    _fields_ = (
        *_HEADER,
        ("api", c_void_p),
        ("context", c_void_p),
        ("stage", c_int32),
        ("arguments", Buffers),
        ("results", Buffers),
        ("_attribute_header", c_int64 * 5),
        ("attributes", c_void_p),
    )


class Number(Structure):
    """XLA_FFI_Scalar."""

    _fields_ = (("dtype", c_int32), ("value", c_void_p))


class MetadataExtension(Structure):
    _fields_ = (
        ("struct_size", c_int64),
        ("type", c_int32),
        ("next", c_void_p),
        ("metadata", c_void_p),
    )


class Metadata(Structure):
    _fields_ = (
        ("struct_size", c_int64),
        ("version_size", c_int64),
        ("version_extension", c_void_p),
        ("major", c_int32),
        ("minor", c_int32),
        ("traits", c_int32),
    )


class Api(Structure):
    _fields_ = (
        *_HEADER,
        ("_version", c_int64 * 3),
        ("_internal", c_void_p),
        ("create_error", c_void_p),
    )


class ErrorArguments(Structure):
    _fields_ = (*_HEADER, ("message", c_void_p), ("code", c_int32))


class Program(Structure):
    """A node in the handler's list."""

    _fields_ = (
        ("next", c_void_p),
        ("key", c_int64),
        ("entry", c_void_p),
        ("pool", c_void_p),
        ("block_cache", c_void_p),
        ("itemsizes", c_void_p),  # of the results
        ("patterns", c_void_p),  # for snprintf, by status; the first is for a call without a stack
    )
