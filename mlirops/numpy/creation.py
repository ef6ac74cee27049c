"""New arrays, whose sizes may be dims or numbers of the program."""

from __future__ import annotations

import functools
from typing import Any, cast

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arithmetic, lists, numbers
from mlirops.ops import arranging, elementwise
from mlirops.ops.arranging import LARGEST, max_size
from mlirops.trace import element, operands, options
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Dim, Traced


def positions(length: int | Dim) -> Traced:
    """0, 1, ..., `length` - 1."""
    return elementwise.iota(arranging.trace_of("arange", [length]), length)


def _real_number(name: str, value: object) -> float | Dim | Traced:
    if isinstance(value, Dim | int | float):
        return int(value) if isinstance(value, bool) else value
    number = arranging.lifted(value)
    if number.ndim or not (number.dtype.kind in "biu" or dtypes.is_float(number.dtype)):
        raise ArgumentTypeError(f"arange: `{name}` is {value!r}; expected a real number")
    return arithmetic.astype(number, INDEX) if number.dtype.kind == "b" else number


def _is_uint64(number: object) -> bool:
    return isinstance(number, Traced) and number.dtype == np.uint64


def _require_step(step: int | Dim) -> None:
    moves = step.trace.calculate("not_equal", step, 0) if isinstance(step, Dim) else int(step != 0)
    arranging.require_between(moves, 1, 1, "arange: `step` is 0", error="division")


def arange(start: Any = None, stop: Any = None, step: Any = 1, dtype: object = None) -> Any:
    """NumPy's `arange`, whose limits may be known only when the program runs."""
    start, stop = (None, start) if stop is None else (start, stop)
    given = (0 if start is None else start), stop, (1 if step is None else step)
    limits: list[Any] = list(map(_real_number, ("start", "stop", "step"), given))
    is_whole = all(isinstance(n, Dim) or np.dtype(element.kind_of(n)).kind in "iu" for n in limits)
    if is_whole:
        for limit in filter(_is_uint64, limits[:2]):  # as a size, it would be capped
            top_bit = options.size("arange", "stop", limit >> 63)
            arranging.require_between(top_bit, 0, 0, "arange: a limit is 2**63 or more")
        start, stop, step = (options.size("arange", "step", each) for each in limits)
        span = max_size(start, stop) - arranging.min_size(start, stop)
        arranging.require_between(span, 0, LARGEST, "arange: the limits are 2**63 or more apart")
        _require_step(step)
        steps = -((start - stop) // step)
    else:
        start, stop, step = (arithmetic.astype(arranging.lifted(n), np.float64) for n in limits)
        _require_step(options.size("arange", "step", (step != 0).astype(INDEX)))
        quotient = np.ceil((stop - start) / step)
        has_start = np.where(step > 0, start < stop, start > stop)  # the quotient may underflow
        steps = options.size("arange", "stop", np.clip(quotient, has_start, 2.0**62).astype(INDEX))
        is_finite = options.size("arange", "step", np.isfinite(quotient).astype(INDEX))
        arranging.require_between(is_finite, 1, 1, "arange: the number of steps is not finite")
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


def linspace(
    start: object,
    stop: object,
    num: object = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: object = None,
    axis: int = 0,
) -> Traced | tuple[Traced, Traced]:
    """NumPy's, with its order of operations, and so with its rounding."""
    op = "np.linspace"
    [count], is_closed = arranging.checked_shape(op, [num]), options.flag(op, "endpoint", endpoint)
    held = arithmetic.result_type(start, stop, 1.0)
    first, last = (arithmetic.assigned(op, each, held) for each in (start, stop))
    span, gaps = last - first, count - is_closed
    at = arranging.expand_dims(positions(count), [*range(1, span.ndim + 1)])
    steps, divisor = at.astype(held), arithmetic.assigned(op, max_size(gaps, 1), held)
    step = span / divisor
    values = np.where((step == 0).any(), steps / divisor * span, steps * step) + first
    if is_closed:
        values = np.where((at == gaps) & (at > 0), last, values)
    target = held if dtype is None else options.number_dtype(op, "`dtype`", dtype)
    values = np.moveaxis(np.floor(values) if target.kind in "iu" else values, 0, axis)
    result: Traced = values.astype(target)
    if not options.flag(op, "retstep", retstep):
        return result
    problem = f"{op}: `retstep` needs two points, or one without `endpoint`"
    arranging.require_between(gaps, 1, LARGEST, problem)
    return result, step


def logspace(
    start: object,
    stop: object,
    num: object = 50,
    endpoint: bool = True,
    base: object = 10.0,
    dtype: object = None,
) -> Traced:
    if np.ndim(cast(Any, base)):
        raise ArgumentTypeError("np.logspace: `base` is an array; write base ** np.linspace(...)")
    powers: Traced = arithmetic.call(np.power, base, linspace(start, stop, num, endpoint))
    return powers if dtype is None else powers.astype(dtype)


def _new(values: Traced, order: str | None) -> Traced:
    """`values` as an array of its own, which is no scalar even if it has no dims."""
    made = arranging.copy(
        values, options.choice("a new array", "order", order or "K", ("C", "F", "A", "K"))
    )
    made.given_as = None if made.ndim else np.ndarray
    return made


def full(shape: object, fill_value: object, dtype: object = None, order: str = "C") -> Traced:
    sizes = arranging.checked_shape("full", shape)
    if dtype is None:
        dtype = arranging.lifted(fill_value).dtype
    value = arithmetic.assigned("full", fill_value, dtypes.resolve(dtype, "full: `dtype`"))
    return _new(arranging.broadcast(value, sizes, "full"), order)


def zeros(shape: object, dtype: object = None, order: str = "C") -> Traced:
    return full(shape, False, float if dtype is None else dtype, order)


def ones(shape: object, dtype: object = None, order: str = "C") -> Traced:
    return full(shape, True, float if dtype is None else dtype, order)


def full_like(
    a: object, fill_value: object, dtype: object = None, *, shape: object = None
) -> Traced:
    like = arranging.lifted(a)
    dtype = like.dtype if dtype is None else dtype
    made = full(like.shape if shape is None else shape, fill_value, dtype)
    return _new(made, "C" if like.is_contiguous or made.ndim < 2 else "K")


def zeros_like(a: object, dtype: object = None, *, shape: object = None) -> Traced:
    return full_like(a, False, dtype, shape=shape)


def ones_like(a: object, dtype: object = None, *, shape: object = None) -> Traced:
    return full_like(a, True, dtype, shape=shape)


empty, empty_like = zeros, zeros_like


def element_of(op: str, value: object, dtype: DType) -> Traced:
    """`value` as an assignment converts it. Unlike an array, a single number must fit."""
    if isinstance(value, np.integer | np.floating) and dtype.kind == "i":
        value = value.item()
    if isinstance(value, Dim) or (
        isinstance(value, Traced) and value.is_scalar and value.dtype.kind in "iuf"
    ):
        is_checked = dtype.kind == "i" or (dtype.kind == "u" and value.weak)
        value = numbers.converted(value, int) if is_checked else value
    return converted(op, value, dtype)


def converted(op: str, value: object, dtype: object) -> Traced:
    """An array, a number or a list of them as a traced array of `dtype`, or of its own."""
    if dtype is None:
        return arranging.lifted(value)
    target = dtypes.resolve(dtype, f"{op}: `dtype`")
    if not isinstance(value, list | tuple):
        return arithmetic.assigned(op, value, target)
    if not arranging.holds_tracers(value):
        return arranging.lifted(np.array(value, target))
    return arranging.stack([element_of(op, item, target) for item in value])


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    ndmin: int = 0,
) -> Traced | Array:
    """NumPy's, for a tracer or a list of them."""
    if type(object) is np.ndarray and not copy:  # a constant would not see its later changes
        return np.array(object, dtype, copy=copy, order=cast(Any, order), ndmin=ndmin)
    is_array = isinstance(object, Traced) and not object.is_scalar and not lists.is_list(object)
    keeps_dtype = is_array and (dtype is None or dtypes.resolve(dtype, "`dtype`") == object.dtype)
    if copy is False and not keeps_dtype:
        raise ArgumentError("np.array: `copy` is False, but a copy cannot be avoided")
    if isinstance(object, Traced) and object.given_as is list and dtype is not None:
        fits = functools.partial(operands.refuse_overflow, "np.array", "object")
        object.checks.append(functools.partial(fits, dtype=dtypes.resolve(dtype, "`dtype`")))
    if copy or not keeps_dtype:
        made = _new(converted("np.array", object, dtype), order)
    elif object.stands_for is np.ndarray and order in ("K", None):
        made = object
    else:
        made = _new(object, order).as_view_of(object)
        made.given_as = np.ndarray
    added = options.integer("np.array", "ndmin", ndmin) - made.ndim
    return arranging.expand_dims(made, [*range(added)]) if added > 0 else made


def asarray(
    a: object, dtype: object = None, order: str | None = None, *, copy: bool | None = None
) -> Traced | Array:
    return array(a, dtype, copy=copy, order=order)


asanyarray = asarray


def ascontiguousarray(a: object, dtype: object = None) -> Traced | Array:
    return array(a, dtype, copy=None, order="C", ndmin=1)


def _at_least(rank: int, *arys: object) -> object:
    made = tuple(array(each, copy=None, ndmin=rank) for each in arys)
    return made[0] if len(made) == 1 else made


atleast_1d, atleast_2d = functools.partial(_at_least, 1), functools.partial(_at_least, 2)


def range_of(part: slice) -> object:
    start, step = (0 if part.start is None else part.start), (1 if part.step is None else part.step)
    if isinstance(step, complex):
        return linspace(start, part.stop, int(abs(step)))
    return arange(start, part.stop, step)


def parts_of(op: str, key: object) -> list[Traced]:
    """What `np.r_[key]` joins. Python's numbers take the dtype of the arrays among them."""
    items = key if type(key) is tuple else (key,)
    if any(isinstance(item, str) for item in items):
        raise ArgumentTypeError(f"{op} takes no string beside traced arrays; write np.concatenate")
    parts = [range_of(item) if isinstance(item, slice) else item for item in items]
    dtype = arithmetic.result_type(*parts)
    return [arithmetic.assigned(op, part, dtype) for part in parts]


def joined(key: object) -> Traced:
    return arranging.concatenate([x if x.ndim else x[None] for x in parts_of("np.r_", key)])
