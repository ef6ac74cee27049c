"""sort, argsort and unique."""

from __future__ import annotations

from typing import Any

from mlirops.compiler import packing
from mlirops.dtypes import Array
from mlirops.frozen import Frozen
from mlirops.ops import eager
from mlirops.ops.entry import entry
from mlirops.trace import operands, options
from mlirops.trace.operands import Operand, concrete
from mlirops.trace.options import flag
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Traced


class SortPlan(Frozen):
    axis: int | None
    descending: bool
    wants_order: bool

    def __call__(self, x: Traced) -> Traced:
        return self.results(x)[-1]

    def results(self, x: Traced) -> list[Traced]:
        """The sorted elements, and their order if it is wanted."""
        shape = (x.size,) if self.axis is None else x.shape
        results = [(x.dtype, shape), (INDEX, shape)][: 1 + self.wants_order]
        how = self.axis, self.descending, self.wants_order
        return x.trace.record("sorts.sort", [x], how, *results)


class UniquePlan(Frozen):
    axis: int | None
    index: bool
    inverse: bool
    counts: bool
    equal_nan: bool
    sorted: bool

    def __call__(self, x: Traced) -> list[Traced]:
        axis = self.axis or 0
        kept = list(x.shape if self.axis is not None else [0])
        kept[axis] = count = x.trace.next_dim(axis)
        inverse = x.shape if self.axis is None else [x.shape[axis]]
        extras = (self.index, [count]), (self.inverse, inverse), (self.counts, [count])
        results = [(x.dtype, kept), *((INDEX, shape) for wanted, shape in extras if wanted)]
        return x.trace.record("unique.emit", [x], [self], *results)


def _orderable(op: str, x: object) -> Operand:
    array = operands.read_numbers(op, "x", x)
    options.require_order(f"{op}: `x`", array.dtype)
    return array


def _sort(x: object, op: str, axis: int | None, descending: bool) -> Any:
    array = _orderable(op, x)
    axis = options.axis_or_none(op, axis, array.ndim)
    how = flag(op, "descending", descending), op == "argsort"

    def prepare() -> eager.PreparedCall:
        packed = packing.contiguous(concrete(array))
        shape = (packed.size,) if axis is None else packed.shape
        flat = packed.reshape(eager.around_axis(shape, axis or 0))
        return eager.PreparedCall(SortPlan(1, *how), [flat], shape)

    return eager.apply(op, SortPlan(axis, *how), [array], [x], prepare)


@entry(1, any_length=True)
def sort(x: object, axis: int | None = -1, *, descending: bool = False) -> Any:
    """A stable sort along `axis`, or of all elements if that is None. NaN is the largest."""
    return _sort(x, "sort", axis, descending)


@entry(1, any_length=True)
def argsort(x: object, axis: int | None = -1, *, descending: bool = False) -> Any:
    """Where each element of `sort(x)` came from. Equal elements keep their order."""
    return _sort(x, "argsort", axis, descending)


@entry(1)
def unique(
    x: object,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements of `x`, or its distinct slices along `axis`, as in NumPy.

    It can also return where each first occurs, which of them each element is, and how often each
    occurs. With `sorted=False` they come in the order of their first occurrence.
    """
    op = "unique"
    array = _orderable(op, x)
    axis = options.axis_or_none(op, axis, array.ndim)
    names = "return_index", "return_inverse", "return_counts", "equal_nan", "sorted"
    given = return_index, return_inverse, return_counts, equal_nan, sorted
    flags = [flag(op, *each) for each in zip(names, given)]
    axis = axis if array.ndim > 1 else None
    results = eager.apply_for_list(
        UniquePlan(axis, *flags), [array], [x], lambda: _run_unique(concrete(array), axis, flags)
    )
    return tuple(results) if len(results) > 1 else results[0]


def _run_unique(x: Array, axis: int | None, flags: list[bool]) -> list[Array]:
    """Runs `unique` on at most three dims, so that every rank and axis share their programs."""
    plan = UniquePlan(None if axis is None else 1, *flags)
    shape = (x.size,) if axis is None else eager.around_axis(x.shape, axis)
    results = eager.run_for_list(plan, [packing.contiguous(x).reshape(shape)])
    if axis is not None:
        results[0] = results[0].reshape(*x.shape[:axis], results[0].shape[1], *x.shape[axis + 1 :])
    elif plan.inverse:
        results[1 + plan.index] = results[1 + plan.index].reshape(x.shape)
    return results
