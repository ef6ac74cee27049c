"""Checks inside a kernel, which only hand-written IR has. The host waits for their outcome."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mlir import ir
from mlir.dialects import gpu as gpu_dialect

from mlirops import abi
from mlirops.dialect.require import Require
from mlirops.emit import control, gpu, rewrite, tensors, types
from mlirops.emit.atomics import Atomic
from mlirops.emit.scalar import Scalar, index


@contextmanager
def reported_by_kernel(source: ir.Operation) -> Iterator[None]:
    """Stands around the launch of `source`. A thread that fails stops, and one says why."""
    checks = rewrite.find(source, Require.name)
    if not checks:
        yield
        return
    report = tensors.buffer([1 + abi.MAX_DETAILS], types.index())
    one = index(1).value
    with ir.InsertionPoint(rewrite.body(gpu_dialect.LaunchOp([one] * 3, [one] * 3))):
        control.enclosing_op().attributes["function"] = ir.FlatSymbolRefAttr.get("clear_report")
        tensors.store(index(0), report, 0)
        gpu_dialect.TerminatorOp()
    failures = [
        (len(op.operands) - 1, {n: op.attributes[n] for n in op.attributes}) for op in checks
    ]
    for number, op in enumerate(checks, 1):
        holds, *details = map(Scalar, op.operands)
        with rewrite.before(op), control.when(~holds):
            with control.when(Atomic(report, 0).replace(index(0), index(number))[1]):
                for position, detail in enumerate(details, 1):
                    tensors.store(detail, report, position)
            gpu.stop_thread()
        op.erase()
    yield
    failed = tensors.load(report, 0)
    for number, (count, attributes) in enumerate(failures, 1):
        with control.when(failed.eq(number)):
            details = [tensors.load(report, 1 + position) for position in range(count)]
            Require.create([], control.unwrap([failed.ne(number), *details]), **attributes)
