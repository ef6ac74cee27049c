"""The arrays that an op is given, concrete or traced."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError, ArgumentTypeError, RangeError
from mlirops.runtime import arrays, libraries
from mlirops.trace import options, recorder
from mlirops.trace.tracers import Dim, Recorder, Traced

Operand: TypeAlias = Array | Traced


def read(value: object, what: str) -> Operand:
    """`value` as an array or a tracer. `what` names it in an error."""
    if isinstance(value, Dim):
        return value.trace.lift(value)
    if isinstance(value, Traced):
        return value
    trace = None if type(value) is np.ndarray else recorder.current.get()
    adopted = None if trace is None else trace.adopt(value)
    return arrays.as_array(value, what) if adopted is None else adopted


def read_numbers(op: str, name: str, value: object) -> Operand:
    """An array that holds no dates or durations."""
    array = read(value, f"{op}: `{name}`")
    options.number_dtype(op, f"the dtype of `{name}`", array.dtype)
    return array


def read_integers(op: str, name: str, value: object) -> Operand:
    """An array of integers or bools. An empty list has no dtype of its own, so it is one too."""
    array = read(value, f"{op}: `{name}`")
    if isinstance(value, list | tuple) and not isinstance(array, Traced) and not array.size:
        return np.empty(array.shape, np.int64)
    if array.dtype.kind not in "biu":
        raise ArgumentTypeError(f"{op}: the dtype of `{name}` is {array.dtype}; expected integers")
    return array


def concrete(operand: Operand) -> Array:
    """Narrows an operand of an eager call, which `trace_among` has found to have no tracers."""
    assert not isinstance(operand, Traced)
    return operand


def is_number(value: object) -> bool:
    """Whether it is a scalar whose value is known now, if need be by specializing on it."""
    if isinstance(value, Traced):
        return value.specialize is not None
    return isinstance(value, int | float | complex | np.generic)


def trace_among(op: str, operands: Sequence[object], out: object = None) -> Recorder | None:
    """The program that these operands belong to; None if they are all concrete."""
    for operand in operands:
        if isinstance(operand, Traced | Dim):
            if out is not None:
                raise ArgumentTypeError(f"{op}: `out` cannot be used inside a program")
            return operand.trace
    return None


def library_among(values: Sequence[object]) -> libraries.Library:
    """The library of an op's results: the first among `values` that is not NumPy."""
    for value in values:
        if value is not None and type(value) is not np.ndarray:
            library = (
                value.trace.library
                if isinstance(value, Traced | Dim)
                else libraries.library_of(value)
            )
            if library is not libraries.NUMPY:
                return library
    return libraries.NUMPY


def may_agree(shape: Sequence[int | Dim], other: Sequence[int | Dim]) -> bool:
    """Whether two shapes can be equal. The program checks the dynamic dims when it runs."""
    return len(shape) == len(other) and all(
        isinstance(a, Dim) or isinstance(b, Dim) or a == b for a, b in zip(shape, other)
    )


@contextmanager
def blamed_on(op: str) -> Iterator[None]:
    """Puts the op's name before the messages of code that does not know it."""
    try:
        yield
    except (ArgumentError, ArgumentTypeError, RangeError) as error:
        error.args = (f"{op}: {error}",)
        raise


def is_one(dim: object) -> bool:
    return isinstance(dim, int) and dim == 1


def refuse_overflow(op: str, name: str, value: object, array: Array, dtype: DType) -> None:
    """Raises if Python's numbers do not fit in `dtype`. An array's wrap round, as in NumPy."""
    if (
        type(value) in (int, float, list, tuple)
        and dtype.kind in "iu"
        and array.dtype.kind in "iuf"
    ):
        for extreme in (array.min(initial=0).item(), array.max(initial=0).item()):
            if not np.iinfo(dtype).min - 1 < extreme < np.iinfo(dtype).max + 1:
                kind = ArgumentError if np.isnan(extreme) else RangeError
                raise kind(f"{op}: `{name}` holds {extreme}, which does not fit in {dtype}")


def require_dtype_of_out(op: str, out: object, dtype: DType) -> None:
    if out is not None:
        target = arrays.writable(out, f"{op}: `out`")
        if dtypes.of(target, f"{op}: `out`") != dtype:
            raise ArgumentTypeError(f"{op}: the dtype of `out` is {target.dtype}; expected {dtype}")
