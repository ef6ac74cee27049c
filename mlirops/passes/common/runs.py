"""Terms that all come from repeats, so that a fold needs only one term for each run."""

from __future__ import annotations

from typing import NamedTuple

from mlir import ir

from mlirops.dialect.repeat import Repeat
from mlirops.emit import control, rewrite, tensors
from mlirops.emit.maps import Map
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.types import Value
from mlirops.passes.common.fuse import RESHAPES


class Runs(NamedTuple):
    ends: Value
    total: Value
    ops: set[ir.Operation]  # the repeats, and the work from them to the terms

    def span(self, run: Scalar) -> tuple[Scalar, Scalar]:
        """Where a run starts, and its length."""
        total = Scalar(self.total)
        before, end = (index(tensors.load(self.ends, n)) for n in ((run - 1).max(0), run))
        start = select(run.eq(0), 0, before).max(0).min(total)
        is_last = run.eq(tensors.dim(self.ends, 0) - 1)
        return start, select(is_last, total, end).min(total).max(start) - start

    def start(self, run: Scalar) -> Scalar:
        """Also for run 0 of none."""
        has_runs = tensors.dim(self.ends, 0).ne(0)
        found: Scalar = control.branch(has_runs, lambda: self.span(run)[:1], lambda: [run])[0]
        return found


def behind(array: Value) -> Runs | None:
    """None unless `array` is elementwise work on nothing but repeats by the same counts."""
    waiting, ops = [array], set()
    while waiting:
        if (op := rewrite.producer(waiting.pop())) is None:
            return None
        if op in ops:
            continue
        ops.add(op)
        if (work := Map.unclaimed(op)) and work.is_in_step:
            waiting += [source for source, axes in work.ins if axes]
        elif op.name in RESHAPES:
            waiting.append(op.operands[0])
        elif op.name != Repeat.name:
            return None
    found = {(op.operands[1], op.operands[2]) for op in ops if op.name == Repeat.name}
    return Runs(*found.pop(), ops) if len(found) == 1 else None
