"""Reshapes, broadcasts and joins of traced arrays, and arithmetic on their sizes."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.errors import RUN_TIME_ERRORS, ArgumentError, ArgumentTypeError
from mlirops.runtime.arrays import is_lazy
from mlirops.trace import element, operands, options, recorder
from mlirops.trace.operands import is_one
from mlirops.trace.tracers import MAX_ELEMENTS, Dim, Link, Recorder, Shape, Traced

LARGEST = (1 << 63) - 1


def trace_of(op: str, given: Sequence[object]) -> Recorder:
    """The trace of the tracers among `given`, or else the one that is being recorded."""
    trace = operands.trace_among(op, given) or recorder.current.get()
    if trace is None:
        raise ArgumentTypeError(f"{op}: a traced array is used outside its function")
    return trace


def lifted(value: Any) -> Traced:
    """`value` as a traced array. A list that holds tracers is stacked."""
    if holds_tracers(value):
        return stack(value)
    return trace_of("", [value]).lift(value)


def holds_tracers(value: object) -> bool:
    return (type(value) is list or type(value) is tuple) and any(
        isinstance(item, Traced | Dim) or holds_tracers(item) for item in value
    )


def _extreme(ufunc: np.ufunc, a: int | Dim, b: int | Dim) -> int | Dim:
    for limit, other in (a, b), (b, a):
        if isinstance(limit, int) and abs(limit) > LARGEST:  # no dim lies beyond it
            return limit if (limit > 0) == (ufunc is np.maximum) else other
    size: Dim = ufunc(a, b)
    return size.as_int


def min_size(a: int | Dim, b: int | Dim) -> int | Dim:
    """The smaller of two sizes, either of which may be a dim."""
    return _extreme(np.minimum, a, b) if operands.trace_among("", [a, b]) else min(a, b)


def max_size(a: int | Dim, b: int | Dim) -> int | Dim:
    return _extreme(np.maximum, a, b) if operands.trace_among("", [a, b]) else max(a, b)


def require_between(
    value: int | Dim, lowest: int | Dim, highest: int | Dim, *message: object, error: str = "value"
) -> None:
    """Checks `lowest <= value <= highest`: now if all three are ints, and else at run time."""
    sizes = value, lowest, highest
    if (trace := operands.trace_among("", sizes)) is not None:
        if not value is lowest is highest:
            trace.record("shapes.require_between", [], [*sizes, message, error])
    elif not lowest <= value <= highest:
        raise RUN_TIME_ERRORS[error]("".join(map(str, message)))


def require_same_shape(op: str, name: str, shape: Shape, expected: Shape) -> None:
    """For shapes of one rank. It checks the dims that are dynamic when the program runs."""
    for axis, (size, wanted) in enumerate(zip(shape, expected)):
        problem = f"{op}: dim {axis} of `{name}` is ", size, "; expected ", wanted
        require_between(size, wanted, wanted, *problem)


def read_shape(op: str, shape: Any) -> Shape:
    if isinstance(shape, Traced) and shape.ndim == 1 and isinstance(shape.shape[0], int):
        shape = list(shape)
    is_size = isinstance(shape, Traced | Dim | str) or is_lazy(shape) or not np.iterable(shape)
    return tuple(options.size(op, "shape", size) for size in ([shape] if is_size else shape))


def checked_shape(op: str, shape: object) -> Shape:
    sizes = read_shape(op, shape)
    for size in sizes:
        require_between(size, 0, LARGEST, f"{op}: a size is ", size, "; expected 0 or more")
    _require_countable(op, sizes)
    return sizes


def _require_countable(op: str, shape: Shape) -> None:
    """Checks that the product of the sizes does not overflow in the program."""
    sizes = [max_size(size, 1) for size in shape if not is_one(size)]
    for so_far, size in zip(itertools.accumulate(sizes, operator.mul), sizes[1:]):
        problem = f"{op}: the shape holds more than 2**62 elements"
        require_between(size, 1, MAX_ELEMENTS // so_far, problem)


def _agreed(columns: Iterable[Sequence[int | Dim]]) -> Shape | None:
    """One size for each group that must be equal, static if possible. None if two ints differ."""
    shape = []
    for sizes in columns:
        if len(static := {size for size in sizes if isinstance(size, int)}) > 1:
            return None
        shape.append(next(iter(static), sizes[0]))
    return tuple(shape)


def stretches(size: int | Dim, other: int | Dim) -> bool:
    """Whether `size` is 1 and so broadcasts against `other`. Under `jit`, a dim may be 1 too."""
    if not isinstance(size, Dim):
        return size == 1
    return size is not other and not is_one(other) and size.trace.stretches(size, other)


def stretched(a: Traced, shape: Shape) -> Traced:
    """`a`, with a static 1 for each dim that broadcasts against the last dims of `shape`."""
    targets = (*a.shape, *shape)[len(shape) :]
    sizes = tuple(1 if stretches(size, full) else size for size, full in zip(a.shape, targets))
    if all(map(operator.is_, sizes, a.shape)):
        return a
    how = "broadcast", tuple(range(a.ndim)), sizes
    return a.trace.record("shapes.view", [a], how, (a.dtype, sizes))[0].as_view_of(a)


def _unstretched(column: Sequence[int | Dim]) -> list[int | Dim]:
    """The sizes of one dim that do not broadcast, and so must be equal."""
    kept = [column[0]]
    for size in column[1:]:
        if not stretches(size, kept[0]):
            kept = [size] if stretches(kept[0], size) else [*kept, size]
    return kept


def broadcast_shapes(op: str, shapes: Sequence[Shape]) -> Shape:
    """NumPy's rule. The program checks the dims that do not stretch, which must be equal."""
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    shape = _agreed(map(_unstretched, columns))
    if shape is None:
        raise ArgumentError(f"{op}: the shapes {' and '.join(map(str, shapes))} do not broadcast")
    if all(sum(not is_one(n) for n in each) < sum(not is_one(n) for n in shape) for each in shapes):
        _require_countable(op, shape)
    return shape[::-1]


def copy(a: Traced, order: str = "K") -> Traced:
    """A new tracer for the same values, which is no view of `a` and no Python number."""
    made = Traced(a.trace, a.number, a.dtype, a.shape)
    made.is_contiguous = order == "C"
    return made.keeping_order()


def view(a: Traced, axes: Sequence[int], shape: Shape, op: str = "broadcast") -> Traced:
    """An array of `shape` whose dims `axes` are those of `a`, and that repeats along the others."""
    a = stretched(a, tuple(shape[axis] for axis in axes))
    [viewed] = a.trace.record("shapes.view", [a], [op, axes, shape], (a.dtype, shape))
    return viewed.as_view_of(a)


def broadcast_to(array: object, shape: object) -> Traced:
    return broadcast(lifted(array), checked_shape("np.broadcast_to", shape), "np.broadcast_to")


def broadcast(array: Traced, shape: Shape, op: str) -> Traced:
    extra = len(shape) - array.ndim
    pairs = zip(array.shape, shape[max(extra, 0) :])
    if extra < 0 or not all(is_one(n) or operands.may_agree([n], [full]) for n, full in pairs):
        raise ArgumentError(f"{op}: the shape {array.shape} does not broadcast to {shape}")
    return view(array, list(range(extra, len(shape))), shape, op)


def broadcast_all(op: str, arrays: Sequence[Traced]) -> tuple[Traced, ...]:
    shape = broadcast_shapes(op, [each.shape for each in arrays])
    return tuple(broadcast(each, shape, op) for each in arrays)


def broadcast_arrays(*args: object) -> tuple[Traced, ...]:
    return broadcast_all("np.broadcast_arrays", list(map(lifted, args)))


def axes_of(op: str, axes: Any, rank: int) -> list[int]:
    given = axes if type(axes) in (tuple, list, range) else [axes]
    listed = [options.axis_of(op, axis, rank) for axis in given]
    if len(set(listed)) < len(listed):
        raise ArgumentError(f"{op}: `axis` is {axes}; expected each axis once")
    return listed


def transpose(a: Traced, axes: object = None) -> Traced:
    op = "np.transpose"
    order = list(range(a.ndim))[::-1] if axes is None else axes_of(op, axes, a.ndim)
    if len(order) != a.ndim:
        raise ArgumentError(f"{op}: `axes` is {axes}; expected all {a.ndim} axes")
    inverse = list(map(order.index, range(a.ndim)))
    link = Link(a, lambda base: transpose(base, order), lambda _, new: transpose(new, inverse))
    return view(a, inverse, tuple(a.shape[axis] for axis in order)).link_to(link)


def moveaxis(a: Traced, source: object, destination: object) -> Traced:
    sources, destinations = (axes_of("np.moveaxis", each, a.ndim) for each in (source, destination))
    if len(sources) != len(destinations):
        raise ArgumentError("np.moveaxis: `source` and `destination` differ in length")
    order = [axis for axis in range(a.ndim) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources)):
        order.insert(position, axis)
    return transpose(a, order)


def swapaxes(a: Traced, axis1: int, axis2: int) -> Traced:
    i, j = (options.axis_of("np.swapaxes", axis, a.ndim) for axis in (axis1, axis2))
    order = list(range(a.ndim))
    order[i], order[j] = j, i
    return transpose(a, order)


def expand_dims(a: Traced, axis: int | Sequence[int]) -> Traced:
    rank = a.ndim + (len(axis) if type(axis) is tuple or type(axis) is list else 1)
    added, sizes = axes_of("np.expand_dims", axis, rank), iter(a.shape)
    shape = tuple(1 if each in added else next(sizes) for each in range(rank))
    return _linked(view(a, [each for each in range(rank) if each not in added], shape), a)


def _is_squeezed(size: int | Dim) -> bool:
    """Whether `size` is 1. Where only the program can tell, it checks that it is not."""
    if not isinstance(size, Dim):
        return size == 1
    distance: Dim = np.maximum(size - 1, 1 - size)
    if (differs := size.trace.assume_positive(distance)) is None:
        require_between(distance, 1, LARGEST, "np.squeeze: a dynamic dim is 1; pass `axis`")
    return differs is False


def squeeze(a: Traced, axis: object = None) -> Traced:
    op = "np.squeeze"
    if axis is None:
        dropped = [each for each, size in enumerate(a.shape) if _is_squeezed(size)]
    else:
        dropped = axes_of(op, axis, a.ndim)
    for each in dropped:
        require_between(a.shape[each], 1, 1, f"{op}: dim {each} is ", a.shape[each], "; expected 1")
    shape = tuple(size for each, size in enumerate(a.shape) if each not in dropped)
    return _linked(reshaped(a, shape), a)


def reshaped(a: Traced, shape: Shape) -> Traced:
    """Reshapes without a check: `shape` must hold as many elements as `a`."""
    return a.trace.record("shapes.reshaped", [a], [shape], (a.dtype, shape))[0].as_view_of(a)


def _linked(result: Traced, a: Traced, is_sure: bool = True) -> Traced:
    """Links a reshape of `a` to it, if NumPy is sure to give a view whatever the layout of `a`."""
    if not (is_sure or a.is_contiguous):
        return result
    shape, result.is_contiguous = result.shape, a.is_contiguous
    return result.link_to(
        Link(a, lambda base: reshaped(base, shape), lambda base, new: reshaped(new, base.shape))
    )


def reshape(a: Traced, shape: object, order: str = "C") -> Traced:
    op = "np.reshape"
    if options.choice(op, "order", order, ("C", "F")) == "F":
        return transpose(reshape(transpose(a), read_shape(op, shape)[::-1]))
    wanted = [-1 if _is_minus_one(op, size) else size for size in read_shape(op, shape)]
    free = [axis for axis, size in enumerate(wanted) if isinstance(size, int) and size == -1]
    if len(free) > 1:
        raise ArgumentError(f"{op}: `shape` is {tuple(wanted)}; expected at most one -1")
    known = checked_shape(op, [size for axis, size in enumerate(wanted) if axis not in free])
    for axis in free:
        require_between(math.prod(known), 1, LARGEST, f"{op}: the -1 in `shape` stands beside a 0")
        wanted[axis] = _quotient(a.shape, known)
    count, held = math.prod(wanted), a.size
    require_between(count, held, held, f"{op}: `shape` holds ", count, " elements; expected ", held)
    return _linked(reshaped(a, tuple(wanted)), a, a.ndim == 1)


def _is_minus_one(op: str, size: int | Dim) -> bool:
    """Whether a number given to `jit` is -1. It then has one program for -1 and one for sizes."""
    if not isinstance(size, Dim) or size.trace.assume_positive(size + 1) is not False:
        return False
    require_between(size, -1, -1, f"{op}: a size is ", size, "; expected -1 or more")
    return True


def _quotient(sizes: Shape, divisors: Shape) -> int | Dim:
    """`prod(sizes) // prod(divisors)`. Dims in both cancel, which may leave a static size."""
    left, others = list(sizes), []
    for divisor in divisors:
        same = [n for n, size in enumerate(left) if size is divisor]
        if same:
            del left[same[0]]
        else:
            others.append(divisor)
    return math.prod(left) // math.prod(others)


def ravel(a: Traced, order: str = "C") -> Traced:
    if options.choice("np.ravel", "order", order, ("C", "F")) == "F":
        a = transpose(a)
    return _linked(reshaped(a, (a.size,)), a, False)


def concatenate(arrays: Iterable[object], axis: int | None = 0, *, dtype: object = None) -> Traced:
    op, parts = "np.concatenate", [lifted(each) for each in arrays]
    if axis is None:
        parts, axis = list(map(ravel, parts)), 0
    if len({part.ndim for part in parts}) != 1 or not parts[0].ndim:
        shapes = [part.shape for part in parts]
        raise ArgumentError(f"{op}: the shapes are {shapes}; expected one rank, of at least 1")
    axis = options.axis_of(op, axis, parts[0].ndim)
    columns = enumerate(zip(*(part.shape for part in parts)))
    shape = _agreed([sum(sizes)] if each == axis else sizes for each, sizes in columns)
    if shape is None:
        shapes = [part.shape for part in parts]
        raise ArgumentError(f"{op}: the shapes are {shapes}; expected them equal but in dim {axis}")
    for length in itertools.accumulate(part.shape[axis] for part in parts):
        require_between(length, 0, MAX_ELEMENTS, f"{op}: the result has more than 2**62 elements")
    _require_countable(op, shape)
    dtype = element.promoted(op, [part.dtype for part in parts]) if dtype is None else dtype
    dtype = dtypes.resolve(dtype, f"{op}: `dtype`")
    for part in parts:
        if part.dtype != dtype and not dtypes.can_assign(part.dtype, dtype):
            raise ArgumentTypeError(f"{op}: `dtype` is {dtype}, which cannot hold {part.dtype}")
    parts = [part.astype(dtype, copy=False) for part in parts]
    result = parts[0].dtype, shape
    return parts[0].trace.record("shapes.concatenated", parts, [axis, shape], result)[0]


def stack(arrays: Iterable[object], axis: int = 0, *, dtype: object = None) -> Traced:
    parts = list(map(lifted, arrays))
    if len({part.ndim for part in parts}) != 1:
        shapes = [part.shape for part in parts]
        raise ArgumentError(f"np.stack: the shapes are {shapes}; expected one shape")
    if len(parts) == 1 and dtype is None:
        return copy(expand_dims(parts[0], axis))
    return concatenate([expand_dims(part, axis) for part in parts], axis, dtype=dtype)


def _stack_along(axis: int, rank: int, tup: Iterable[object]) -> Traced:
    parts = [expand_dims(x, [*range(rank - x.ndim)]) for x in map(lifted, tup)]
    return concatenate(parts, min(axis, parts[0].ndim - 1))


hstack, vstack = functools.partial(_stack_along, 1, 1), functools.partial(_stack_along, 0, 2)


def append(arr: object, values: object, axis: int | None = None) -> Traced:
    return concatenate([arr, values], axis)
