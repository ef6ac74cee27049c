"""A scan whose dtypes and options are fixed, applied to arrays of any shape."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlirops.compiler import packing
from mlirops.dtypes import Array
from mlirops.ops import eager, inline_cache
from mlirops.ops.combiners import Combiner
from mlirops.runtime import arrays, libraries
from mlirops.trace import operands, options
from mlirops.trace.tracers import Traced


@dataclass(frozen=True, eq=False)
class ScanPlan:
    op: str
    combiner: Combiner
    exclusive: bool
    reverse: bool
    include_initial: bool
    seeded: bool = False
    totals: bool = False

    def scan(self, *inputs: Traced, axis: int | None = 1) -> list[Traced]:
        shape = inputs[0].shape if axis is not None else (inputs[0].size,)
        scanned, total = self._result_shapes(shape, axis or 0)
        held = self.combiner.write.result_dtypes
        results = [(dtype, each) for each in [scanned, total][: 1 + self.totals] for dtype in held]
        return inputs[0].trace.record("scans.emit", inputs, [self, axis], *results)

    def apply(self, inputs: Sequence[Any], axis: Any, library: libraries.Library) -> list[Any]:
        """The scanned arrays, then the totals."""
        axis = options.axis_or_none(self.op, axis, inputs[0].ndim)
        if (trace := operands.trace_among(self.op, inputs)) is not None:
            return self.scan(*map(trace.lift, inputs), axis=axis)
        if axis is None or inputs[0].flags.c_contiguous:
            results = self._run(inputs, axis)
        else:
            results = self._run_in_memory_order(inputs, axis)
        return [library.wrap(result) for result in results]

    def apply_to_one(self, x: Any, axis: Any, library: libraries.Library) -> Any:
        """`apply`, for a scan with one result, and a caller with an inline cache."""
        if isinstance(x, Traced):
            return self.apply([x], axis, library)[0]
        axis, order = options.axis_or_none(self.op, axis, x.ndim), None
        flat, shape, _ = self._shapes(x.shape, axis)
        if axis is not None and not x.flags.c_contiguous:
            x = x.transpose(order := arrays.memory_order([x]))
            flat = eager.around_axis(x.shape, order.index(axis))
        inputs = [packing.contiguous(x).reshape(flat)]
        return inline_cache.PreparedCall(self.scan, inputs, shape, library, order)

    def run_into(self, x: Any, axis: Any, out: Array) -> None:
        axis = options.axis_or_none(self.op, axis, x.ndim)
        if axis is not None and out.shape == self._shapes(x.shape, axis)[1]:
            order = list(range(x.ndim)) if arrays.is_on_gpu(out) else arrays.memory_order([x])
            x, out, axis = x.transpose(order), out.transpose(order), order.index(axis)
        flat, shape, _ = self._shapes(x.shape, axis)
        grown = (flat[0], flat[1] + self.include_initial, *flat[2:])
        eager.run_into(self.op, self.scan, [packing.contiguous(x).reshape(flat)], out, shape, grown)

    def _shapes(self, shape: tuple[int, ...], axis: int | None) -> Sequence[tuple[int, ...]]:
        """The input's shape as (outer, axis) or (outer, axis, inner), a result's, and a total's."""
        if axis is None:
            length = math.prod(shape)
            return (1, length), (length + self.include_initial,), ()
        return eager.around_axis(shape, axis), *self._result_shapes(shape, axis)

    def _result_shapes(self, shape: tuple[Any, ...], axis: int) -> Sequence[tuple[Any, ...]]:
        before, length, after = shape[:axis], shape[axis], shape[axis + 1 :]
        return (*before, length + int(self.include_initial), *after), before + after

    def _run(self, inputs: Sequence[Array], axis: int | None) -> list[Array]:
        flat, scanned, total = self._shapes(inputs[0].shape, axis)
        results = eager.run_for_list(
            self.scan, [packing.contiguous(x).reshape(flat) for x in inputs]
        )
        return [r.reshape(scanned if n < len(inputs) else total) for n, r in enumerate(results)]

    def _run_in_memory_order(self, inputs: Sequence[Array], axis: int) -> list[Array]:
        """A transposed view is scanned as it lies, and so its results are transposed too."""
        order = arrays.memory_order(inputs)
        results = self._run([x.transpose(order) for x in inputs], order.index(axis))
        kept = [each for each in order if each != axis]
        back = [arrays.inverse(axes) for axes in (order, kept)]
        return [result.transpose(back[n >= len(inputs)]) for n, result in enumerate(results)]


# Equal plans are one object, so that finding a plan's program hashes no expression.
plan_for = functools.lru_cache(eager.CACHED_PROGRAMS)(ScanPlan)
