"""Scans a band of rows in order, with a row in each lane, so that their latencies overlap.

Blocks of the band are transposed in registers. Each lane takes the steps of a serial loop, and so
has its bits.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from mlirops.emit import control, rewrite, tensors, types, vectors
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.scan_loop import ScanLoop


def can_scan(scan: ScanLoop, tuning: Tuning) -> bool:
    """For floats, whose steps are slow, and work that is cheap to emit several times."""
    steps = [step for op in (scan.op, scan.combiner) for step in rewrite.ops_of(rewrite.body(op))]
    is_small = len(steps) <= tuning.band_up_to_ops
    is_real = not tensors.any_complex([*scan.sources, *scan.targets])
    is_in_order = scan.regroup in ("never", "if_normal")
    return is_in_order and is_small and is_real and any(map(types.is_float, scan.state))


def transpose_bands(module: ir.Module) -> None:
    for tile in rewrite.marked(module, "transpose"):
        scan, lanes = ScanLoop(tile), rewrite.attribute(tile, "mlirops.transpose")
        if tile.results or tensors.rank(scan.sources[0]) != 2 or lanes not in (2, 4, 8, 16):
            problem = "expected rows on buffers, and a power of two up to 16"
            raise error_at(tile, f"cannot be transposed: {problem}")
        with rewrite.before(tile):
            count = tensors.dim(scan.sources[0], 0)
            with control.loop(0, count, lanes) as first:
                # Spare lanes repeat the last row.
                _scan_band(scan, [(first + lane).min(count - 1) for lane in range(lanes)])
        tile.erase()


def _scan_band(scan: ScanLoop, rows: Sequence[Scalar]) -> None:
    lanes, length = len(rows), tensors.dim(scan.sources[0], 1)
    begins = scan.begins_the_axis()

    def step(at: Scalar, loaded: Sequence[Scalar], state: Sequence[Scalar]) -> list[list[Scalar]]:
        following = scan.extend(state, scan.read(loaded), begins & at.eq(0))
        return [following, scan.write(state if scan.exclusive else following)]

    def load_column(array: Value, *at: Scalar) -> Scalar:
        return vectors.from_lanes([tensors.load(array, row, *at) for row in rows])

    def store_column(values: Scalar, array: Value, *at: Scalar) -> None:
        for lane, row in enumerate(rows):
            tensors.store(vectors.lane(values, lane), array, row, *at)

    def block(start: Scalar, *state: Scalar) -> Sequence[Scalar]:
        loaded = [
            vectors.transpose([vectors.load(source, [row, start], lanes) for row in rows])
            for source in scan.sources
        ]
        written, carried = [], list(state)
        for number, columns in enumerate(zip(*loaded)):
            carried, results = step(index(number) if number else start, columns, carried)
            written.append(results)
        for target, columns in zip(scan.targets, zip(*written)):
            for row, values in zip(rows, vectors.transpose(columns)):
                vectors.store(values, target, [row, start])
        return carried

    def column(at: Scalar, *state: Scalar) -> Sequence[Scalar]:
        following, results = step(at, [load_column(each, at) for each in scan.sources], state)
        for target, values in zip(scan.targets, results):
            store_column(values, target, at)
        return following

    whole = length & -lanes
    state = control.fold(0, whole, list(map(load_column, scan.carries)), block, step=lanes)
    for carry, values in zip(scan.carries, control.fold(whole, length, state, column)):
        store_column(values, carry)
