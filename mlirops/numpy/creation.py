"""New arrays, whose sizes may be dims or numbers of the program."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentTypeError
from mlirops.numpy import arithmetic
from mlirops.ops import arranging
from mlirops.ops.arranging import LARGEST, max_size
from mlirops.trace import element, options
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Dim, Traced


def positions(length: int | Dim) -> Traced:
    """0, 1, ..., `length` - 1."""
    trace = arranging.trace_of("arange", [length])
    return trace.record("shapes.positions", [], [length], (INDEX, [length]))[0]


def _real_number(name: str, value: object) -> float | Dim | Traced:
    if isinstance(value, Dim | int | float):
        return int(value) if isinstance(value, bool) else value
    number = arranging.lifted(value)
    if number.ndim or not (number.dtype.kind in "biu" or dtypes.is_float(number.dtype)):
        raise ArgumentTypeError(f"arange: `{name}` is {value!r}; expected a real number")
    return arithmetic.astype(number, INDEX) if number.dtype.kind == "b" else number


def _is_uint64(number: object) -> bool:
    return isinstance(number, Traced) and number.dtype == np.uint64


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: object = None) -> Any:
    """NumPy's `arange`, whose limits may be known only when the program runs."""
    given = (0, start, step) if stop is None else (start, stop, step)
    limits: list[Any] = list(map(_real_number, ("start", "stop", "step"), given))
    is_whole = all(isinstance(n, Dim) or np.dtype(element.kind_of(n)).kind in "iu" for n in limits)
    if is_whole:
        for limit in filter(_is_uint64, limits[:2]):  # as a size, it would be capped
            top_bit = options.size("arange", "stop", limit >> 63)
            arranging.require_between(top_bit, 0, 0, "arange: a limit is 2**63 or more")
        start, stop, step = (options.size("arange", "step", each) for each in limits)
        span = max_size(start, stop) - arranging.min_size(start, stop)
        arranging.require_between(span, 0, LARGEST, "arange: the limits are 2**63 or more apart")
        steps, is_moving = -((start - stop) // (step if isinstance(step, Dim) else step or 1)), step
    else:
        start, stop, step = (arithmetic.astype(arranging.lifted(n), np.float64) for n in limits)
        quotient = np.ceil((stop - start) / step)
        has_start = np.where(step > 0, start < stop, start > stop)  # the quotient may underflow
        steps = options.size("arange", "stop", np.clip(quotient, has_start, 2.0**62).astype(INDEX))
        is_moving = options.size("arange", "step", np.isfinite(quotient).astype(INDEX))
    problem = "arange: `step` is 0, or a limit is not finite"
    arranging.require_between(max_size(is_moving, -is_moving), 1, LARGEST, problem)
    count = positions(max_size(steps, 0))
    usual = "int64" if is_whole and not any(map(_is_uint64, limits)) else "float64"
    target = options.number_dtype("arange", "`dtype`", usual if dtype is None else dtype)
    if is_whole and target.kind in "iu":
        return arithmetic.astype(count * step + start, target)
    # As in NumPy, the first two values are made in `dtype`, and the others follow from them.
    first, second = (arithmetic.astype(arranging.lifted(n), target) for n in (start, start + step))
    first, second = (n.astype(dtypes.accumulator(target)) for n in (first, second))
    values = first + count.astype(first.dtype) * (second - first)
    return np.where(count == 0, first, values).astype(target)  # `second` may be infinite


def full(shape: object, fill_value: object, dtype: object = None) -> Traced:
    sizes = arranging.checked_shape("full", shape)
    if dtype is None:
        dtype = arranging.lifted(fill_value).dtype
    value = arithmetic.assigned("full", fill_value, dtypes.resolve(dtype, "full: `dtype`"))
    return arranging.copy(arranging.broadcast(value, sizes, "full"))


def full_like(
    a: object, fill_value: object, dtype: object = None, *, shape: object = None
) -> Traced:
    like = arranging.lifted(a)
    dtype = like.dtype if dtype is None else dtype
    return full(like.shape if shape is None else shape, fill_value, dtype)


def zeros_like(a: object, dtype: object = None, *, shape: object = None) -> Traced:
    return full_like(a, False, dtype, shape=shape)


def ones_like(a: object, dtype: object = None, *, shape: object = None) -> Traced:
    return full_like(a, True, dtype, shape=shape)
