"""A scan whose dtypes and options are fixed, applied to arrays of any shape."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlirops.compiler import packing
from mlirops.dtypes import Array
from mlirops.ops import eager
from mlirops.ops.combiners import Combiner
from mlirops.runtime import arrays
from mlirops.trace import options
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

    def apply(self, inputs: Sequence[Any], axis: Any, given: Sequence[Any]) -> list[Any]:
        """The scanned arrays, then the totals. They are of the library of `given`."""
        axis = options.axis_or_none(self.op, axis, inputs[0].ndim)

        def compute() -> list[Array]:
            is_in_order = axis is None or inputs[0].flags.c_contiguous
            return (self._run if is_in_order else self._run_in_memory_order)(inputs, axis)

        return eager.apply_for_list(functools.partial(self.scan, axis=axis), inputs, given, compute)

    def apply_to_one(self, x: Any, axis: Any, given: Any, out: Any = None) -> Any:
        """`apply`, for a scan with one result, as an op's last step."""
        axis = options.axis_or_none(self.op, axis, x.ndim)

        def prepare() -> eager.PreparedCall:
            (flat, shape, _), order, laid_out = self._shapes(x.shape, axis), None, x
            is_for_gpu = out is not None and arrays.is_on_gpu(arrays.writable(out, ""))
            if axis is not None and not x.flags.c_contiguous and not is_for_gpu:
                laid_out = x.transpose(order := arrays.memory_order([x]))
                flat = eager.around_axis(laid_out.shape, order.index(axis))
            grown = flat[0], flat[1] + self.include_initial, *flat[2:]
            inputs = [packing.contiguous(laid_out).reshape(flat)]
            return eager.PreparedCall(self.scan, inputs, shape, order, grown)

        return eager.apply(
            self.op, lambda x: self.scan(x, axis=axis)[0], [x], [given], prepare, out
        )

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
