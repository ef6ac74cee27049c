"""The schedules of maps, and of compactions, sorts and folds, whose loops come ready tiled."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import tensors, transforms
from mlirops.emit.maps import Map
from mlirops.emit.transforms import Handle
from mlirops.passes.common import recipes as common
from mlirops.passes.cpu.tuning import Tuning


def vectorize_elementwise(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    if not common.has_complex(op):
        common.vectorize(target, common.last_dim(op, tuning.lanes(common.elements(op))))


def _parallel(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")


def _sort(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")
    transforms.mark(target, "weight", tuning.sort_weight)


def _left_to_llvm(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """For loops of any strides and static sizes, which LLVM's vectorizer is better at."""
    transforms.mark(target, "parallel")
    transforms.mark(target, "autovectorize")


def _map(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A task takes part of the last long loop, for several iterations of the one before."""
    work = Map(op)
    loops = work.long_loops or [0]
    spans = dict(zip(loops[::-1], [tuning.elements_per_task, tuning.rows_per_map]))
    sizes = [spans.get(axis, 1) for axis in range(work.rank - (work.unrolled > 1))]
    tile, forall = transforms.parallelize(target, sizes)
    transforms.mark(forall, "prefetch", tuning.prefetch_bytes)
    transforms.mark(forall, "stream_from", tuning.stream_from_bytes)
    # A Python float comes as one float64, which must not halve the lanes of float32 arrays.
    arrays = [array for array in op.operands if tensors.rank(array)] or list(op.operands)
    transforms.mark(tile, "map_lanes", tuning.lanes(map(tensors.element_type, arrays)))


def _ranks(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A masked vector of elements is compared with each of the others in registers."""
    lanes = tuning.lanes(common.elements(op))
    elements, _ = transforms.tile(target, [lanes])
    _, loop = transforms.tile(elements, [0, 1])
    common.vectorize_body(loop, lanes)
    transforms.keep_in_registers(loop)


def _fold_rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")
    transforms.mark(target, "cost", tuning.fold_task_bytes)
    transforms.mark(target, "prefetch", tuning.prefetch_bytes)


def _fold_columns(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")
    transforms.mark(target, "cost", tuning.fold_task_bytes * tuning.fold_column_tasks)


RECIPES: dict[str, common.Recipe[Tuning]] = {
    "tiles": _parallel,
    "flags": vectorize_elementwise,
    "partial_results": _left_to_llvm,
    "map": _map,
    "short_rows": _sort,
    "quicksort": _sort,
    "samplesort": _sort,
    "fold_rows": _fold_rows,
    "fold_columns": _fold_columns,
    "fold_blocks": _parallel,
    "ranks": _ranks,
}
