"""The schedules of the variants of a scan."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import transforms, types
from mlirops.emit.transforms import Handle
from mlirops.passes.common import recipes as common
from mlirops.passes.cpu.tiles import vectorize_elementwise
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.scan_loop import ScanLoop


def _state_lanes(op: ir.Operation, tuning: Tuning) -> int:
    return tuning.lanes(common.elements(op)[number] for number in common.carries(op))


def _stream(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "prefetch", tuning.prefetch_bytes)
    transforms.mark(target, "stream_from", tuning.stream_from_bytes)


def _chain(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")
    _stream(target, op, tuning)


def _slabs(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    transforms.mark(target, "parallel")
    transforms.mark(target, "weight", tuning.scan_weight)


def _parallelize_scan(
    target: Handle, op: ir.Operation, tuning: Tuning, sizes: list[int], streams: bool = True
) -> Handle:
    """Each task starts its own carries."""
    fills = [transforms.producer(target, number) for number in common.carries(op)]
    tile, forall = transforms.parallelize(target, sizes)
    if streams:
        _stream(forall, op, tuning)
    transforms.mark(forall, "weight", tuning.scan_weight)
    for fill in fills:
        transforms.fuse_into(fill, forall)
    return tile


def _shuffle(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Upstream cannot vectorize along the axis, so whole tiles are marked for shuffles."""
    lanes = tuning.max_lanes if ScanLoop(op).counts_truths() else _state_lanes(op, tuning)
    _, loop = transforms.tile(target, [0, lanes])
    transforms.mark(transforms.match_name(transforms.peel(loop), "linalg.generic"), "shuffle")


def _serial_rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _parallelize_scan(target, op, tuning, [1])


def _bands(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Nontemporal stores are slow when several rows take turns."""
    lanes = min(tuning.band_rows, _state_lanes(op, tuning))
    band = _parallelize_scan(target, op, tuning, [lanes], streams=False)
    transforms.mark(band, "transpose", lanes)


def _rows(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _shuffle(_parallelize_scan(target, op, tuning, [1]), op, tuning)


def _across_columns(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    if not common.has_complex(op):
        loop = common.vectorize(target, common.last_dim(op, tuning.lanes(common.elements(op))))
        # Else upstream sees an exclusive step as a copy of the carry, and goes through a temporary.
        transforms.fold_slices(loop)


def _blocks_of_columns(target: Handle, op: ir.Operation, tuning: Tuning) -> Handle:
    block = 8 * tuning.column_block_bytes // max(map(types.bits, common.elements(op)))
    return _parallelize_scan(target, op, tuning, [1, 0, block])


def _columns(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    _across_columns(_blocks_of_columns(target, op, tuning), op, tuning)


def _down_the_rows(target: Handle, lanes: int) -> Handle:
    """One vector of columns, whose carries stay in registers. Returns the loop."""
    _, loop = transforms.tile(target, [0, 1, 0])
    common.vectorize_body(loop, lanes)
    transforms.keep_in_registers(loop)
    return loop


def _strips(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """A few lines of columns go down a band of rows, each of which the CPU fetches ahead of."""
    lanes = tuning.strip_vectors * tuning.lanes(common.elements(op))
    band, _ = transforms.tile(_blocks_of_columns(target, op, tuning), [0, tuning.rows_per_band, 0])
    _, strips = transforms.tile(band, [0, 0, lanes])
    _down_the_rows(transforms.match_name(transforms.peel(strips), "linalg.generic"), lanes)


def _row_by_row(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    """Columns too few for a vector take one with a mask, and their carries stay in it."""
    if not common.has_complex(op):
        transforms.mark(_down_the_rows(target, _state_lanes(op, tuning)), "overrun")


def _narrow_columns(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    sizes = [1, 0, _state_lanes(op, tuning)]
    _row_by_row(_parallelize_scan(target, op, tuning, sizes), op, tuning)


RECIPES: dict[str, common.Recipe[Tuning]] = {
    "rows": _rows,
    "serial_rows": _serial_rows,
    "bands": _bands,
    "columns": _columns,
    "strips": _strips,
    "narrow_columns": _narrow_columns,
    "chunk_narrow": _row_by_row,
    "chain": _chain,
    "slabs": _slabs,
    "chunk_rows": _shuffle,
    "chunk_columns": _across_columns,
    "chunk_prefix": vectorize_elementwise,
}
