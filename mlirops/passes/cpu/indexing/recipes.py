"""The schedules of the variants of a gather and a scatter."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import rewrite, structured, tensors, transforms
from mlirops.emit.transforms import Handle
from mlirops.passes.common import recipes as common
from mlirops.passes.cpu.tiles import vectorize_elementwise
from mlirops.passes.cpu.tuning import Tuning


def _vectorize_rows(tile: Handle, rows: ir.Operation, tuning: Tuning) -> None:
    """Interleaved tuples stay scalar, since upstream would load them lane by lane in a loop."""
    columns = [rewrite.producer(column) for column in structured.operands(rows)[0]]
    strides = {ir.DenseI64ArrayAttr(op.attributes["static_strides"])[0] for op in columns if op}
    if strides == {1}:
        vectorize_elementwise(tile, rows, tuning)


def _fuse_rows(loop: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Each task computes the rows of its own index tuples."""
    if rewrite.marked(op, "unrolled"):
        transforms.unroll(transforms.match(loop, "mlirops.unrolled"), tuning.points_per_iteration)
    rows = transforms.producer(transforms.match(loop, "mlirops.tile_of_rows"), 0)
    [tile] = rewrite.marked(op, "tile_of_rows")
    _vectorize_rows(transforms.fuse_into(rows, loop), tile.operands[0].owner.operation, tuning)


def _gather_elements(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _, forall = transforms.parallelize(target, [tuning.rows_per_tile])
    transforms.mark(forall, "cost", tuning.miss_cost * tuning.rows_per_tile)
    transforms.mark(forall, "prefetch", tuning.prefetch_bytes)
    _fuse_rows(forall, op, tuning)


def _gather_rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _fuse_rows(transforms.parallelize(target, [tuning.elements_per_task])[1], op, tuning)


def _with_rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")
    _fuse_rows(target, op, tuning)


def _in_order(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """The next tile's tuples arrive while this one's are used. No table may be read in vectors."""
    transforms.mark(target, "prefetch", tuning.prefetch_bytes)
    _with_rows(target, op, tuning)


def _relay(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Each task is worth a thread, however small the table."""
    transforms.mark(target, "cost", tuning.relay_task_cost)
    _in_order(target, op, tuning)


def _partition(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "prefetch_stores")
    _with_rows(target, op, tuning)


def _row(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Whole vectors, then a masked one."""
    if not common.has_complex(op):
        lanes = tuning.lanes(common.elements(op))
        _, loop = transforms.tile(target, [lanes])
        for part in transforms.split_off_last(loop):
            common.vectorize_body(part, lanes)
            transforms.lower_masks(part)


def _piece(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """One whole vector."""
    if not common.has_complex(op):
        transforms.vectorize(target, tensors.static_shape(op.operands[0])[0])


def _updated_row(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """The next update may be of the same row, and a load stalls behind a masked store."""
    transforms.mark(target, "map_lanes", tuning.lanes(common.elements(op)))
    transforms.mark(target, "halve_tail")


RECIPES: dict[str, common.Recipe[Tuning]] = {
    "gather_elements": _gather_elements,
    "gather_rows": _gather_rows,
    "with_rows": _with_rows,
    "in_order": _in_order,
    "relay": _relay,
    "partition": _partition,
    "row": _row,
    "piece": _piece,
    "updated_row": _updated_row,
}
