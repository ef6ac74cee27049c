"""ufunc.reduceat: a segmented scan, read at the end of each segment."""

from __future__ import annotations

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arguments, arithmetic, creation, dates, subscripts
from mlirops.numpy.arithmetic import where
from mlirops.ops import arranging, indexing, repeats, scans
from mlirops.trace import element, options
from mlirops.trace.element import Element
from mlirops.trace.tracers import Traced


def _read(x: Traced, indices: Traced, axis: int) -> Traced:
    """A gather that gives 0 beyond the end, so that it also works on an empty array."""
    return subscripts.gather_along(x, [indices], axis, "fill")


def _in_order(ufunc: np.ufunc, x: Traced, starts: Traced, lengths: Traced, axis: int) -> Traced:
    """Reduces segments whose starts do not decrease."""

    def combine(left: tuple[Element, ...], right: tuple[Element, ...]) -> tuple[Element, ...]:
        return element.where(right[1], right[0], ufunc(left[0], right[0])), left[1] | right[1]

    flags = creation.full(x.shape[axis], False)
    flags = indexing.scatter_nd(flags, starts[None], True, bounds="drop")
    running, _ = scans.scan(combine, (x, arranging.view(flags, [axis], x.shape)), axis)
    return _read(running, starts + lengths - 1, axis)


def _reduced(ufunc: np.ufunc, x: Traced, starts: Traced, lengths: Traced, axis: int) -> Traced:
    if ufunc is np.add and x.dtype.kind in "iu":  # sums that wrap can be subtracted exactly
        sums = scans.cumsum(x, axis, x.dtype, include_initial=True)
        return arguments.array(_read(sums, starts + lengths, axis) - _read(sums, starts, axis))
    # Segments overlap only if the starts decrease somewhere. They are then copied end to end,
    # after `x`. Otherwise that copy is empty, so the program needs no branch.
    may_overlap = (starts[1:] < starts[:-1]).any()
    copied = lengths * may_overlap
    offsets = scans.cumsum(copied, exclusive=True)
    shifts = repeats.repeat(starts - offsets, copied)
    apart = _read(x, shifts + creation.positions(shifts.shape[0]), axis)
    starts = where(may_overlap, x.shape[axis] + offsets, starts)
    return _in_order(ufunc, arranging.concatenate([x, apart], axis), starts, lengths, axis)


def reduceat(
    ufunc: np.ufunc, array: object, indices: object, axis: int = 0, dtype: object = None
) -> Traced:
    op, x = f"np.{ufunc.__name__}.reduceat", arguments.array(array)
    starts = arguments.integers(op, "indices", indices)
    if not x.ndim:
        raise ArgumentTypeError(f"{op}: `array` is 0-d; expected at least one dim")
    if starts.ndim != 1:
        raise ArgumentError(f"{op}: `indices` has shape {starts.shape}; expected one dim")
    axis = options.axis_of(op, axis, x.ndim)
    length = x.shape[axis]
    problem = f"{op}: an index is out of bounds for dim {axis}, of size ", length
    arguments.require_all((starts >= 0) & (starts < length), *problem, error="index")
    ends = arguments.sliced(arranging.append(starts, length), 0, 1, starts.shape[0])
    lengths = arithmetic.call(np.maximum, ends - starts, 1)

    def reduce(terms: Traced) -> Traced:
        wanted = None if dtype is None else options.number_dtype(op, "`dtype`", dtype)
        options.number_dtype(op, "the dtype of `array`", terms.dtype)
        result = ufunc.resolve_dtypes(
            (None, terms.dtype, None),
            signature=(wanted, None, None),
            casting="unsafe",
            reduction=True,
        )[-1]
        carried = dtypes.accumulator(result)
        if ufunc is np.add and dtypes.is_float(result):  # as accurate as NumPy's pairwise sums
            carried = np.dtype(np.float64)
        converted = terms.astype(result).astype(carried)
        return arithmetic.astype(_reduced(ufunc, converted, starts, lengths, axis), result)

    if ufunc is np.add and x.dtype.kind == "m":
        return dates.summed(reduce, x)
    if ufunc in (np.maximum, np.minimum):
        nat_last = ufunc is np.maximum
        return dates.from_key(reduce(dates.sort_key(x, nat_last)), x.dtype, nat_last)
    return reduce(x)
