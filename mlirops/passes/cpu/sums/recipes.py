"""The schedules of the passes of a sum."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import rewrite, transforms
from mlirops.emit.transforms import Handle
from mlirops.passes.common import recipes as common
from mlirops.passes.cpu.tiles import vectorize_elementwise
from mlirops.passes.cpu.tuning import Tuning


def _columns(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.parallelize(target, [tuning.column_sums_per_task])


def _rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.parallelize(target, [tuning.row_sums_per_task])


def _blocks(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.parallelize(target, [tuning.block_sums_per_task])


def _short(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.parallelize(target, [tuning.rows_per_tile])


def _few_terms(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """With a constant length, LLVM takes a vector of rows apart by shuffles."""
    _, forall = transforms.parallelize(target, [tuning.rows_per_tile])
    transforms.mark(forall, "autovectorize")


def _row_sum(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Upstream would add up a vector's lanes one by one, and start from +0.0."""
    if common.has_complex(op):
        return
    lanes = tuning.sum_vectors * tuning.lanes(common.elements(op)[-1:])
    transforms.mark(target, "lanes", lanes // 2 if "mlirops.overflow" in op.attributes else lanes)
    *steps, restart, _ = rewrite.ops_of(rewrite.body(op))
    if all(restart.operands[1] not in op.results for op in steps[tuning.sum_streams_up_to_ops :]):
        transforms.mark(target, "streams", tuning.sum_streams)


def _count(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    if not common.has_complex(op):
        transforms.mark(target, "lanes", tuning.lanes(common.elements(op)))


RECIPES: dict[str, common.Recipe[Tuning]] = {
    "sum_columns": _columns,
    "sum_rows": _rows,
    "sum_blocks": _blocks,
    "sum_slabs": _short,
    "sum_short_rows": _short,
    "sum_few_terms": _few_terms,
    "run_sum": vectorize_elementwise,
    "row_sum": _row_sum,
    "suspects": _count,
}
