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
        if isinstance(operand, Traced):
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
