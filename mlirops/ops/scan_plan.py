"""A scan whose dtypes and options are fixed, applied to arrays of any shape."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirops.compiler import packing
from mlirops.dtypes import Array
from mlirops.frozen import Frozen
from mlirops.ops import arranging, eager
from mlirops.ops.combiners import Combiner
from mlirops.runtime import arrays
from mlirops.trace import operands, options
from mlirops.trace.operands import Operand
from mlirops.trace.tracers import Traced


class ScanPlan(Frozen, eq=False):
    op: str
    combiner: Combiner
    exclusive: bool
    reverse: bool
    include_initial: bool
    seeded: bool = False
    totals: bool = False

    @property
    def count(self) -> int:
        """How many scanned arrays it returns. Any totals come after them."""
        return len(self.combiner.write.results) - (self.combiner.overflow is not None)

    def scan(self, *inputs: Traced, axis: int | None = 1) -> list[Traced]:
        shape = inputs[0].shape if axis is not None else (inputs[0].size,)
        scanned, total = self._result_shapes(shape, axis or 0)
        held = self.combiner.write.result_dtypes
        results = [(dtype, each) for each in [scanned, total][: 1 + self.totals] for dtype in held]
        outputs = inputs[0].trace.record("scans.emit", inputs, [self, axis], *results)
        if (problem := self.combiner.overflow) is None:
            return outputs
        for misfits in outputs[self.count :: len(held)]:
            count = options.size(self.op, "", misfits.any().astype(np.int64))
            arranging.require_between(count, 0, 0, problem, error="overflow")
        return [array for n, array in enumerate(outputs, 1) if n % len(held)]

    def apply(self, inputs: Sequence[Operand], axis: object, given: Sequence[object]) -> list[Any]:
        """The scanned arrays, then the totals. They are of the library of `given`."""
        along = options.axis_or_none(self.op, axis, inputs[0].ndim)

        def compute() -> list[Array]:
            concrete = list(map(operands.concrete, inputs))
            if along is None or concrete[0].flags.c_contiguous:
                return self._run(concrete, along)
            return self._run_in_memory_order(concrete, along)

        return eager.apply_for_list(
            functools.partial(self.scan, axis=along), inputs, given, compute
        )

    def apply_to_one(self, array: Operand, axis: object, given: object, out: object = None) -> Any:
        """`apply`, for a scan with one result, as an op's last step."""
        along = options.axis_or_none(self.op, axis, array.ndim)

        def prepare() -> eager.PreparedCall:
            x = operands.concrete(array)
            (flat, shape, _), order = self._shapes(x.shape, along), None
            is_for_gpu = out is not None and arrays.is_on_gpu(arrays.writable(out, ""))
            if along is not None and not x.flags.c_contiguous and not is_for_gpu:
                x = x.transpose(order := arrays.memory_order([x]))
                flat = eager.around_axis(x.shape, order.index(along))
            grown = flat[0], flat[1] + self.include_initial, *flat[2:]
            inputs = [packing.contiguous(x).reshape(flat)]
            return eager.PreparedCall(self.scan, inputs, shape, order, grown)

        return eager.apply(
            self.op, lambda x: self.scan(x, axis=along)[0], [array], [given], prepare, out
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
        return [r.reshape(scanned if n < self.count else total) for n, r in enumerate(results)]

    def _run_in_memory_order(self, inputs: Sequence[Array], axis: int) -> list[Array]:
        """A transposed view is scanned as it lies, and so its results are transposed too."""
        order = arrays.memory_order(inputs)
        results = self._run([x.transpose(order) for x in inputs], order.index(axis))
        kept = [each for each in order if each != axis]
        back = [arrays.inverse(axes) for axes in (order, kept)]
        return [result.transpose(back[n >= self.count]) for n, result in enumerate(results)]


# Equal plans are one object, so that finding a plan's program hashes no expression.
plan_for = functools.lru_cache(eager.CACHED_PROGRAMS)(ScanPlan)
