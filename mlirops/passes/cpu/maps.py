"""Elementwise work on the CPU."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import rewrite, tensors, types
from mlirops.emit.maps import Map
from mlirops.passes.common.maps import merge_loops
from mlirops.passes.cpu.tuning import Tuning


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    """Maps share a variant, and so a part of the schedule, if they take the same tiles."""
    if (merged := merge_loops(op, tuning)) is not None:
        widest = max(types.bits(tensors.element_type(each)) for each in merged.operands)
        work = Map(merged)
        shape = "x".join("n" if axis in work.long_loops else "1" for axis in range(work.rank))
        shape = shape[:-1] + "k" if work.unrolled > 1 else shape
        rewrite.mark(merged, "variant", f"map.{shape}.{widest}")
