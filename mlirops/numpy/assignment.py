"""The new values of an array after an assignment to a part of it. Nothing here changes a tracer."""

from __future__ import annotations

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arithmetic, creation, subscripts
from mlirops.numpy.subscripts import Selection
from mlirops.ops import arranging, elementwise, indexing
from mlirops.ops.arranging import max_size, min_size
from mlirops.trace import element
from mlirops.trace.tracers import Dim, Shape, Traced

_OP = "an assignment"
_MODES: dict[np.ufunc, str] = {
    np.add: "add",
    np.multiply: "mul",
    np.minimum: "min",
    np.maximum: "max",
    **{each: each.__name__ for each in (np.fmin, np.fmax)},
    **{each: each.__name__ for each in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)},
}
_ON_BOOLS = {"logical_or": "max", "bitwise_or": "max", "logical_and": "min", "bitwise_and": "min"}


def _fitted(values: Traced, shape: Shape) -> Traced:
    """Broadcasts `values`, which may have more dims in front if those are 1."""
    if (extra := values.ndim - len(shape)) > 0:
        values = arranging.squeeze(values, tuple(range(extra)))
    return arranging.broadcast(values, shape, _OP)


def _on_bits(array: Traced) -> Traced:
    """Dates and durations as their ticks, which a scatter and a select can move."""
    is_time = dtypes.is_time(array.dtype)
    return elementwise.apply(_OP, elementwise.bits_of, array) if is_time else array


def _off_bits(array: Traced, dtype: DType) -> Traced:
    if array.dtype == dtype:
        return array
    return elementwise.apply(_OP, lambda bits: elementwise.from_bits(bits, dtype), array)


def where(mask: Traced, values: Traced, old: Traced) -> Traced:
    """`old`, with `values` where `mask` holds. Both broadcast to `old`."""
    sides = (_on_bits(_fitted(each, old.shape)) for each in (values, old))
    chosen = elementwise.apply(_OP, element.where, _fitted(mask, old.shape), *sides)
    return _off_bits(chosen, old.dtype)


def _scattered(part: Traced, selection: Selection, values: Traced, mode: str) -> Traced:
    """A scatter indexes the first dims, so those that the arrays index move to the front."""
    axes, tuples = list(selection.indices), subscripts.tuples_of([*selection.indices.values()])
    outer, at = tuples.shape[1:], axes[0] if selection.are_adjacent else 0
    front = arranging.moveaxis(part, axes, range(len(axes)))
    rest = front.shape[len(axes) :]
    values = _fitted(values, (*rest[:at], *outer, *rest[at:]))
    values = arranging.moveaxis(values, range(at, at + len(outer)), range(len(outer)))
    if mode == "update":
        changed = indexing.scatter_nd(_on_bits(front), tuples, _on_bits(values))
    else:  # the values may be wider, as `combined` allows
        how, wide = indexing.Indexing(0, len(axes), 0, "raise"), values.dtype
        plan = indexing.ScatterPlan(how, mode, True, None if wide == part.dtype else part.dtype)
        changed = plan(front.astype(wide, copy=False), tuples, values).astype(
            part.dtype, copy=False
        )
    return arranging.moveaxis(_off_bits(changed, part.dtype), range(len(axes)), axes)


def _with_part(x: Traced, selection: Selection, part: Traced) -> Traced:
    """`x`, with `part` in the place of `selection.part_of(x)`."""
    part = arranging.reshaped(part, selection.sizes)
    if selection.is_whole:
        return part
    windows, flipped = [], []
    for axis, (start, count, step) in enumerate(selection.windows):
        if step < 0:  # the same places, in rising order
            start = min_size(max_size(start + (count - 1) * step, 0), x.shape[axis])
            flipped.append(axis)
        windows.append((start, count, abs(step)))
    part = subscripts.flip(part, flipped) if flipped else part
    return x.trace.record("shapes.with_slice", [x, part], [windows], (x.dtype, x.shape))[0]


def updated(x: Traced, selection: Selection, values: Traced, mode: str = "update") -> Traced:
    """`x` after `x[key] = values`, or after combining with them in one of `_MODES`."""
    part = selection.part_of(x)
    if selection.indices:
        return _with_part(x, selection, _scattered(part, selection, values, mode))
    values = _fitted(values, part.shape)
    if mode != "update":
        values = arithmetic.call({name: f for f, name in _MODES.items()}[mode], part, values)
    return _with_part(x, selection, values.astype(x.dtype, copy=False))


def _masked(x: Traced, key: object, values: Traced) -> Traced | None:
    """A select in place of a scatter, if the key has one mask and all its places get the same."""
    items, are_adjacent = subscripts.items_of(x, key)
    arrays = [(at, item) for at, item in enumerate(items) if isinstance(item, Traced)]
    if len(arrays) != 1 or arrays[0][1].dtype.kind != "b" or not are_adjacent:
        return None
    [(at, mask)] = arrays
    before, after = items[:at], items[at + 1 :]
    trailing = sum(not isinstance(item, int | Dim) for item in after)
    if values.ndim > trailing:
        return None
    axis = sum(item is not None for item in before)
    subscripts.require_mask(mask, x.shape[axis:], axis)
    selection = Selection(x, (*before, *[slice(None)] * mask.ndim, *after))
    mask = arranging.expand_dims(mask, [*range(-trailing, 0)])
    return _with_part(x, selection, where(mask, values, selection.part_of(x)))


def assigned(x: Traced, key: object, value: object) -> Traced:
    """`x` after `x[key] = value`."""
    values = creation.element_of(_OP, value, x.dtype)
    if (changed := _masked(x, key, values)) is not None:
        return changed
    selection = Selection(x, key)
    if values.ndim and not (selection.indices or selection.kept or selection.added):
        raise ArgumentError(f"{_OP} to one element is given {values}; expected a number")
    return updated(x, selection, values)


def _computed_in(target: DType, value: object, given: DType) -> DType:
    """NumPy combines floats in the wider dtype, and rounds each result.

    For a value that the narrower one holds, computing in that gives the same bits.
    """
    if target.kind in "biu":
        return target
    if isinstance(value, int | float | np.number) and target.kind != "c":
        with np.errstate(all="ignore"):
            if float(target.type(value)) == value:
                return target
    return element.promoted("ufunc.at", [target, given])


def combined(ufunc: np.ufunc, x: Traced, key: object, value: object) -> Traced:
    """`x` after `ufunc.at(x, key, value)`."""
    op, values = f"np.{ufunc.__name__}.at", arranging.lifted(value)
    mode = "add" if ufunc is np.subtract else _MODES.get(ufunc)
    if x.dtype.kind == "b":
        mode = _ON_BOOLS.get(ufunc.__name__, mode)
    if mode is None or dtypes.is_time(x.dtype):
        raise ArgumentTypeError(
            f"{op} is not supported on traced {x.dtype}; add, subtract, multiply, the bitwise "
            "ufuncs, minimum and maximum are, and logical_or and logical_and on bools"
        )
    # NumPy converts each result, and a scatter each value. Integers wrap alike either way.
    if x.dtype.kind in "iu" and mode not in ("min", "max", "fmin", "fmax"):
        is_alike = np.result_type(x.dtype, values.dtype).kind in "iu"
    else:
        is_alike = dtypes.can_assign(values.dtype, x.dtype)
        is_alike &= x.dtype.kind not in "iu" or np.can_cast(values.dtype, x.dtype)
    if not is_alike and not (x.dtype.kind in "iu" and arithmetic.kind_of(value) is int):
        raise ArgumentTypeError(f"{op} is given {values.dtype} for {x.dtype}; convert it first")
    dtype = _computed_in(x.dtype, value, values.dtype) if mode in ("add", "mul") else x.dtype
    values = arithmetic.assigned(op, values if is_alike and values.ndim else value, dtype)
    return updated(x, Selection(x, key), -values if ufunc is np.subtract else values, mode)
