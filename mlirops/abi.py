"""The C interface between a compiled program and whoever calls it.

    int64_t entry(Call *call, const Array *arguments, Array *results);

It returns 0, or the number of the check that failed. docs/runtime.md has the whole contract.
"""

from __future__ import annotations

from collections.abc import Iterable
from ctypes import Structure, c_int64, c_void_p
from typing import Any, ClassVar, NamedTuple

from mlirops.dtypes import DType
from mlirops.errors import RUN_TIME_ERRORS, Error

MAX_RANK = 64
MAX_ARRAYS = 256
MAX_DETAILS = 4

# The ExecutionEngine looks up only names with this prefix.
ENTRY_PREFIX = "_mlir_"

# The errors of the guards in a pruned program: it lacks a variant, or a path for unusual data.
MISSING, MISSING_RARE = "missing", "missing_rare"


class Array(Structure):
    """A C-contiguous array whose dtype and rank the signature fixes.

    A result goes into the `data` that the caller offers if it needs exactly `capacity` bytes.
    """

    _fields_ = (("data", c_void_p), ("capacity", c_int64), ("shape", c_int64 * MAX_RANK))


class Call(Structure):
    """What the caller lends to one call."""

    _fields_: ClassVar[Any] = (
        ("allocate", c_void_p),  # void *(Call *, int64_t bytes)
        ("release", c_void_p),  # void (Call *, void *data)
        ("launch", c_void_p),  # void (Call *, Task, void *closure, count, work, one_by_one)
        ("details", c_int64 * MAX_DETAILS),
    )


class DeviceCall(Call):
    """For a GPU. All memory is the device's, and work is queued. These return 0, or an error."""

    _fields_: ClassVar[Any] = (
        ("run_kernel", c_void_p),  # int64_t (Call *, number, blocks, threads, void **parameters)
        ("upload", c_void_p),  # int64_t (Call *, void *target, void *source, int64_t bytes)
        ("copy", c_void_p),  # the same, within the device
        ("download", c_void_p),  # the same, and it waits for the device
    )


class ArrayType(NamedTuple):
    dtype: DType
    shape: tuple[int | str | None, ...]


class Failure(NamedTuple):
    """A check's exception, and its message with one gap for each detail."""

    error: str
    message: tuple[str, ...]
    unsigned: bool = False  # the details

    @property
    def pattern(self) -> str:
        """The message as a format for snprintf."""
        gap = "%s" if self.error == "cpu" else "%llu" if self.unsigned else "%lld"
        return gap.join(part.replace("%", "%%") for part in self.message)

    def exception(self, details: Iterable[int | None]) -> Error:
        first, *texts = self.message
        # No generator: CPython 3.12 and 3.13 corrupt their heap if they cannot allocate one.
        shown = ["?" if n is None else n % (1 << 64) if self.unsigned else n for n in details]
        return RUN_TIME_ERRORS[self.error](first + "".join(map("{}{}".format, shown, texts)))


class Signature(NamedTuple):
    """All that a caller needs to know of a program, apart from its address."""

    name: str
    arguments: tuple[ArrayType, ...]
    results: tuple[ArrayType, ...]
    nesting: Any  # the results' numbers, in lists that stand for tuples
    failures: tuple[Failure, ...] = ()


class Kernels(NamedTuple):
    """The half of a program that runs on a GPU. The host code knows a kernel by its number."""

    ptx: str
    names: tuple[str, ...]
