"""repeat: a broadcast for one count, and run-length decoding for a count of each slice."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlirops.compiler import packing
from mlirops.errors import ArgumentError
from mlirops.frozen import Frozen
from mlirops.ops import arranging, combiners, eager, elementwise, indexing
from mlirops.ops.entry import entry
from mlirops.ops.scan_plan import plan_for
from mlirops.runtime import arrays, meanings
from mlirops.trace import operands, options
from mlirops.trace.tracers import MAX_ELEMENTS, Dim, Traced

_OP = "repeat"
_BAD_COUNTS = f"{_OP}: `counts` holds a negative number, or adds up to 2**62 or more"
_UNROLLED = 4  # an eager count up to this is compiled in, so that the map writes whole vectors


class _Repeat(Frozen):
    """`count` stands for the argument `counts` where that is one number, known beforehand."""

    axis: int | None
    count: int = 1

    def __call__(self, x: Traced, counts: Traced | None = None) -> Traced:
        x, axis = (arranging.ravel(x), 0) if self.axis is None else (x, self.axis)
        if counts is None:
            return _evenly(x, self.count, axis)
        if not arranging.stretches(counts.size, x.shape[axis]):
            return elementwise.defined_as(_in_runs(x, counts, axis), _Gathered(axis), x, counts)
        count = arranging.reshaped(counts, ())
        count = count.astype(np.int64) if count.dtype.kind == "b" else count
        return _evenly(x, options.size(_OP, "counts", count), axis)


class _Gathered(Frozen):
    """The same by a gather, which has a gradient."""

    axis: int

    def __call__(self, x: Traced, counts: Traced) -> Traced:
        sources = _in_runs(elementwise.iota(x.trace, x.shape[self.axis]), counts, 0)
        slices = indexing.gather_nd(arranging.moveaxis(x, self.axis, 0), sources[None])
        return arranging.moveaxis(slices, 0, self.axis)


def _evenly(x: Traced, count: int | Dim, axis: int) -> Traced:
    arranging.require_between(count, 0, MAX_ELEMENTS - 1, _BAD_COUNTS)
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    shape = arranging.checked_shape(_OP, (*before, length, count, *after))
    copies = arranging.view(x, [dim + (dim > axis) for dim in range(x.ndim)], shape, _OP)
    return arranging.copy(arranging.reshaped(copies, (*before, length * count, *after)))


def _in_runs(x: Traced, counts: Traced, axis: int) -> Traced:
    """Slices and complex numbers are gathered, by the repeats of their positions."""
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    problem = f"{_OP}: `counts` has ", counts.size, " elements; expected one, or ", length
    arranging.require_between(counts.size, length, length, *problem)
    ends, total = _ends(counts)
    shape, rows = arranging.checked_shape(_OP, (*before, total, *after)), math.prod(before)
    if not operands.is_one(rows):  # the runs of all rows lie end to end
        row_starts = elementwise.iota(x.trace, rows) * total
        ends = arranging.ravel(row_starts[:, None] + ends)
    slices = arranging.reshaped(x, (rows * length, *after))
    if after or x.dtype.kind == "c":
        sources = _decoded(elementwise.iota(x.trace, slices.shape[0]), ends, rows * total)
        runs = indexing.gather_nd(slices, sources[None], bounds="clip")
    else:
        runs = _decoded(slices, ends, rows * total)
    return arranging.reshaped(runs, shape)


def _ends(counts: Traced) -> tuple[Traced, int | Dim]:
    """Where each run ends, and the length of them all.

    The sum is unsigned and saturates, so that its total also shows a negative count or an overflow.
    """
    word = np.dtype(np.uint64)
    terms = elementwise.apply(_OP, lambda n: np.minimum(n.astype(word), MAX_ELEMENTS), counts)
    columns = [combiners.Column(word, word, word)]
    add = combiners.traced(lambda a, b: np.minimum(a + b, MAX_ELEMENTS), columns, [0], False)
    plan = plan_for(_OP, add._replace(regroup="always"), False, False, False, True, True)
    ends, total = plan.scan(terms, axis=0)
    length = options.size(_OP, "counts", total)
    arranging.require_between(length, 0, MAX_ELEMENTS - 1, _BAD_COUNTS)
    return ends.astype(np.int64), length


def _decoded(values: Traced, ends: Traced, total: int | Dim) -> Traced:
    return values.trace.record("repeats.emit", [values, ends], [total], (values.dtype, [total]))[0]


@entry(2)
def repeat(x: object, counts: object, axis: int | None = None) -> Any:
    """Each slice of `x` along `axis`, as many times as `counts` says. `axis=None` flattens `x`.

    `counts` is one integer, or has one for each slice.
    """
    array = operands.read(x, f"{_OP}: `x`")
    times = operands.read_integers(_OP, "counts", counts)
    if times.ndim > 1:
        raise ArgumentError(f"{_OP}: `counts` has shape {times.shape}; expected at most one dim")
    axis = options.axis_or_none(_OP, axis, array.ndim)
    if array.ndim == 1:
        meanings.refuse_misaligned(_OP, x, counts)
    if isinstance(array, Traced) or isinstance(times, Traced):
        if not isinstance(times, Traced) and times.size == 1:
            return _Repeat(axis, int(arrays.on_host(times).item()))(arranging.lifted(array))
        return _Repeat(axis)(arranging.lifted(array), arranging.lifted(times))

    shape, at = (array.shape, axis) if axis is not None else ((array.size,), 0)
    before, after, library = shape[:at], shape[at + 1 :], operands.library_among([x, counts])
    array, flat = packing.contiguous(array), eager.around_axis(shape, at)
    if type(counts) is int and 1 < counts <= _UNROLLED and len(flat) == 2:
        shape = (*before, shape[at] * counts, *after)
        return eager.PreparedCall(_Repeat(0, counts), [array.reshape(-1)], shape, library=library)
    axis = int(flat[0] != 1)  # one row needs no dim
    times = packing.contiguous(times).reshape(() if times.size == 1 else -1)
    inputs, shape = [array.reshape(flat[1 - axis :]), times], (*before, -1, *after)
    return eager.PreparedCall(_Repeat(axis), inputs, shape, library=library, count_axis=axis)
