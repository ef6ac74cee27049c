"""linear_recurrence: a scan that composes the maps h -> a * h + b."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError
from mlirops.frozen import Frozen
from mlirops.ops import arranging, broadcasts, combiners, eager, elementwise
from mlirops.ops.entry import entry
from mlirops.ops.scan_plan import ScanPlan, plan_for
from mlirops.runtime import meanings
from mlirops.trace import element, operands, options
from mlirops.trace.element import Element
from mlirops.trace.operands import Operand, is_one
from mlirops.trace.tracers import Shape, Traced

_OP = "linear_recurrence"
_Map = tuple[Element, Element]


def _compose(first: _Map, then: _Map) -> _Map:
    return first[0] * then[0], then[0] * first[1] + then[1]


@functools.lru_cache(eager.CACHED_PROGRAMS)
def plan_of(a: DType, b: DType, dtype: DType, reverse: bool, from_zero: bool) -> ScanPlan:
    """The scan of the pairs (a, b). It stores the states, but not the products of the gains."""
    carried = dtypes.accumulator(dtype)
    columns = [combiners.Column(given, carried, dtype) for given in (a, b)]
    # No state needs the product of all gains so far. Seeded with 0, it stays in range.
    combiner = combiners.traced(_compose, columns, [0, 0], on_tuples=True)
    states = combiner.write._replace(results=combiner.write.results[1:])
    combiner = combiner._replace(
        write=states, regroup="always" if dtype.kind in "iu" else "if_finite"
    )
    return plan_for(_OP, combiner, False, reverse, False, from_zero)


class _Recurrence(Frozen):
    dtype: DType
    reverse: bool

    def __call__(self, a: Traced, b: Traced, *initial: Traced, axis: int = 1) -> Traced:
        """The arrays broadcast. `initial` has a dim of 1 for the axis."""
        carried = dtypes.accumulator(self.dtype)
        a = a.astype(carried)
        gains, terms = arranging.broadcast_all(_OP, [a, b.astype(carried)])
        if initial:
            terms = self._after(
                initial[0].astype(carried), a if is_one(a.size) else gains, terms, axis
            )
        plan = plan_of(carried, carried, self.dtype, self.reverse, not initial)
        return plan.scan(gains, terms, axis=axis)[0]

    def _after(self, initial: Traced, a: Traced, b: Traced, axis: int) -> Traced:
        """`b`, with the first state in place of its first term.

        Adding `initial` times the product of the gains to each result would need no copy, but that
        product can overflow where the states do not.
        """
        length, step = b.shape[axis], -1 if self.reverse else 1
        one = arranging.min_size(length, 1)
        cut, before = length - one if self.reverse else one, (slice(None),) * axis
        first, rest = [(*before, slice(cut)), (*before, slice(cut, None))][::step]
        initial = arranging.broadcast(initial, b[first].shape, _OP)
        gain = a if is_one(a.size) else a[first]  # a slice would store a broadcast number
        state = elementwise.apply(_OP, lambda a, h, b: a * h + b, gain, initial, b[first])
        joined = arranging.concatenate([state, b[rest]][::step], axis)
        return arranging.broadcast(joined, b.shape, _OP)


def _dtype(values: list[object], arrays: list[Operand]) -> DType:
    """NumPy's promotion, in which a Python number is weak. Narrow integers would wrap, so widen."""
    weak = [x.weak if isinstance(x, Traced) else type(v) for v, x in zip(values, arrays)]
    with operands.blamed_on(_OP):
        dtype = element.common_dtype(*map(element.argument, (x.dtype for x in arrays), weak))
    return np.dtype(np.int64) if dtype.kind in "biu" and dtype != np.uint64 else dtype


def _lined_up(initial: Shape, shape: Shape, axis: int) -> Shape:
    """The shape of `initial` in the result's rank, with a 1 for the axis."""
    lanes = shape[:axis] + shape[axis + 1 :]
    padded = (1,) * (len(lanes) - len(initial)) + initial
    fitted = [full if is_one(size) else size for size, full in zip(padded, lanes)]
    if len(initial) > len(lanes) or not operands.may_agree(fitted, lanes):
        raise ArgumentError(
            f"{_OP}: `initial` has shape {initial}; expected it to broadcast to {lanes}"
        )
    return *padded[:axis], 1, *padded[axis:]


@entry(2)
def linear_recurrence(
    a: object, b: object, axis: int = -1, *, initial: object = None, reverse: bool = False
) -> Any:
    """`h[t] = a[t] * h[t - 1] + b[t]` along `axis`, starting from `initial` or 0.

    `a` and `b` broadcast, and `initial` broadcasts to their shape without the axis. With `reverse`
    it starts from the end, and `h[t]` follows from `h[t + 1]`.
    """
    values = [a, b] if initial is None else [a, b, initial]
    inputs = [operands.read_numbers(_OP, *each) for each in zip(("a", "b", "initial"), values)]
    meanings.refuse_misaligned(_OP, a, b)
    shape = arranging.broadcast_shapes(_OP, [x.shape for x in inputs[:2]])
    axis, library = options.axis_of(_OP, axis, len(shape)), operands.library_among(values)
    plan = _Recurrence(_dtype(values, inputs), options.flag(_OP, "reverse", reverse))
    shapes = [(1,) * (len(shape) - x.ndim) + x.shape for x in inputs[:2]]
    shapes += [_lined_up(x.shape, shape, axis) for x in inputs[2:]]
    if (trace := operands.trace_among(_OP, inputs)) is not None:
        traced = list(map(trace.lift, inputs))
        return plan(*traced[:2], *map(arranging.reshaped, traced[2:], shapes[2:]), axis=axis)
    emit, flat = broadcasts.around_axis(plan, list(map(operands.concrete, inputs)), shapes, axis)
    return eager.PreparedCall(emit, flat, tuple(map(int, shape)), library=library)
