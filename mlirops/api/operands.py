"""Checks of arguments that every op shares, for arrays and for their traced stand-ins."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mlirops import dtypes
from mlirops.api.symbolic import Dim, Traced
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError, ArgumentTypeError, AxisError
from mlirops.runtime import arrays

if TYPE_CHECKING:
    from mlirops.api.tracing.function import Trace

Operand: TypeAlias = Array | Traced


def read(value: Any, what: str) -> Operand:
    return value if isinstance(value, Traced) else arrays.as_array(value, what)


def is_number(value: Any) -> bool:
    if isinstance(value, Traced):
        return value.pin is not None
    return isinstance(value, int | float | complex | np.generic)


def dtype_of(operand: Operand) -> DType:
    return dtypes.resolve(operand.dtype, "the dtype")


def trace_among(op: str, operands: Sequence[Any], out: Any = None) -> Trace | None:
    """The program that these operands belong to; None if they are all concrete."""
    for operand in operands:
        if isinstance(operand, Traced | Dim):
            if out is not None:
                raise ArgumentTypeError(f"{op}: `out` cannot be used inside a program")
            return operand.trace
    return None


def library_among(values: Sequence[Any]) -> arrays.Library:
    """Results are of the first kind that is not NumPy's."""
    for value in values:
        if value is not None and type(value) is not np.ndarray:
            library = value.trace.library if isinstance(value, Traced) else arrays.library_of(value)
            if library is not arrays.NUMPY:
                return library
    return arrays.NUMPY


def axis_of(op: str, axis: Any, rank: int) -> int:
    if type(axis) is not int:
        try:
            if isinstance(axis, bool):
                raise TypeError
            axis = operator.index(axis)
        except TypeError:
            raise ArgumentTypeError(f"{op}: `axis` is {axis!r}; expected an integer") from None
    if not -rank <= axis < rank:
        raise AxisError(axis, rank, op)
    return int(axis % rank)


def flag(op: str, name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    if isinstance(value, Traced):
        value = value.concrete()
    if not isinstance(value, int | np.bool | np.integer):
        raise ArgumentTypeError(f"{op}: `{name}` is {value!r}; expected True or False")
    return bool(value)


def may_agree(shape: Sequence[int | Dim], other: Sequence[int | Dim]) -> bool:
    """The program checks a dynamic dim when it runs."""
    return len(shape) == len(other) and all(
        isinstance(a, Dim) or isinstance(b, Dim) or a == b for a, b in zip(shape, other)
    )


@contextmanager
def blamed_on(op: str) -> Iterator[None]:
    """Puts the op's name before the messages of code that does not know it."""
    try:
        yield
    except (ArgumentError, ArgumentTypeError) as error:
        error.args = (f"{op}: {error}",)
        raise


def integer(op: str, name: str, value: Any) -> int:
    try:
        if isinstance(value, bool):
            raise TypeError
        return operator.index(value)
    except TypeError:
        raise ArgumentTypeError(f"{op}: `{name}` is {value!r}; expected an integer") from None


def axis_or_none(op: str, axis: Any, rank: int) -> int | None:
    """None flattens, which is also what becomes of a 0-d array."""
    checked = None if axis is None else axis_of(op, axis, rank or 1)
    return checked if rank else None


def choice(op: str, name: str, value: Any, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        error = ArgumentError if isinstance(value, str) else ArgumentTypeError
        raise error(f"{op}: `{name}` is {value!r}; expected {' or '.join(map(repr, choices))}")
    return value


def is_one(dim: int | Dim) -> bool:
    return isinstance(dim, int) and dim == 1


def number_dtype(op: str, what: str, spelling: Any) -> DType:
    dtype = dtypes.resolve(spelling, f"{op}: {what}")
    if dtypes.is_time(dtype):
        raise ArgumentTypeError(f"{op}: {what} is {dtype}; expected bools or numbers")
    return dtype


def number_as(op: str, name: str, value: Any, dtype: DType) -> Array:
    """An option as a 0-d array of `dtype`. Only a float may be rounded."""
    concrete = value.concrete() if isinstance(value, Traced) else value
    array, dtype = arrays.as_array(concrete, f"{op}: `{name}`"), dtypes.resolve(dtype, name)
    if array.ndim or (dtypes.is_time(array.dtype) and array.dtype.kind != dtype.kind):
        raise ArgumentTypeError(f"{op}: `{name}` is {concrete!r}; expected one value of {dtype}")
    fits = dtype.kind == "c" or array.dtype.kind != "c"
    if fits and dtype.kind in "biu":
        limits = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = limits[0] <= array.item() <= limits[1] and array.item() % 1 == 0
    if not fits:
        raise ArgumentError(f"{op}: `{name}` is {concrete!r}; expected a value of {dtype}")
    with np.errstate(over="ignore"):
        return array.astype(dtype)


def refuse_overflow(op: str, name: str, value: Any, array: Array, dtype: DType) -> None:
    """As in a NumPy assignment, an array's numbers wrap round, but Python's must fit."""
    if (
        type(value) in (int, float, list, tuple)
        and dtype.kind in "iu"
        and array.dtype.kind in "iuf"
    ):
        for extreme in (array.min(initial=0).item(), array.max(initial=0).item()):
            if not np.iinfo(dtype).min - 1 < extreme < np.iinfo(dtype).max + 1:
                raise ArgumentError(
                    f"{op}: `{name}` holds {extreme}, which does not fit in {dtype}"
                )


def out_of_dtype(op: str, out: Any, dtype: DType) -> Array:
    target = arrays.writable(out, f"{op}: `out`")
    if dtypes.of(target, f"{op}: `out`") != dtype:
        raise ArgumentTypeError(f"{op}: the dtype of `out` is {target.dtype}; expected {dtype}")
    return target
