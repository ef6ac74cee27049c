"""Scans whose threads work together: a warp for each line, or a chain of blocks in one pass.

A line is a row, or a column, which the threads then read with a stride.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from mlirops.emit import control, gpu, rewrite, structured, tensors, types
from mlirops.emit.atomics import Atomic
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar, constant, index
from mlirops.passes.cuda import warp_tile
from mlirops.passes.cuda.look_back import Board
from mlirops.passes.cuda.warp_tile import State, WarpTile, either
from mlirops.passes.scan_loop import ScanLoop

_MOST_LOADS = 16


def cooperate(module: ir.Module) -> None:
    """Turns the scans marked `mlirops.warp_scan` or `mlirops.chain_scan` into kernels."""
    for mark, emit in {"warp_scan": _Kernels.by_warps, "chain_scan": _Kernels.by_blocks}.items():
        for op in rewrite.marked(module, mark):
            with rewrite.before(op):
                kernels = _Kernels(op, rewrite.attribute(op, f"mlirops.{mark}"))
                emit(kernels)
                kernels.redo_overflowed()
            kernels.erase_source()


class _Kernels:
    def __init__(self, op: ir.Operation, loads: int) -> None:
        self._scan = scan = ScanLoop(op)
        users = [user for carry in scan.carries for user in rewrite.users(carry)]
        self._fills = [u for u in users if u.name == "linalg.fill" and u.block == op.block]
        is_whole = [fill.operands[1] for fill in self._fills] == scan.carries
        if op.results or not is_whole or loads not in range(1, _MOST_LOADS + 1):
            raise error_at(
                op,
                f"cannot be shared: expected a whole scan of buffers, and 1 to {_MOST_LOADS} loads",
            )
        self._seeds = [Scalar(fill.operands[0]) for fill in self._fills]
        self._has_totals = not all(user.name.startswith("linalg.") for user in users)
        outer, self._length, *inner = map(index, tensors.shape(scan.sources[0]))
        self._sizes, self._loads = [outer, *inner], loads
        self._per_warp = loads * gpu.WARP * warp_tile.lanes_of(scan)
        self._overflowed = None
        if scan.regroup == "if_finite":
            flags = tensors.buffer(self._sizes, types.integer(32))
            self._overflowed = structured.fill(constant(0, types.integer(32)), flags)

    def erase_source(self) -> None:
        for op in [self._scan.op, *self._fills]:
            op.erase()

    def _finish(self, tile: WarpTile, line: Sequence[Scalar], before: State) -> None:
        tile.write(before)
        if self._has_totals:
            tile.write_totals()
        if self._overflowed is not None:
            with control.when(tile.has_overflowed()):
                Atomic(self._overflowed, *line).set(constant(1, types.integer(32)))

    def by_warps(self) -> None:
        scan = self._scan
        with gpu.each("warp", "warp_scan", *self._sizes) as line:

            def step(start: Scalar, *prefix: Scalar) -> State:
                tile = WarpTile(scan, line, start, self._loads)
                tile.update(lambda local: scan.extend(prefix, local, start.eq(0)))
                self._finish(tile, line, list(prefix))
                return tile.total()

            control.fold(0, self._length, self._seeds, step, step=self._per_warp)

    def by_blocks(self) -> None:
        scan, lines = self._scan, tensors.product(self._sizes)
        tiles = self._length.ceil_div(gpu.WARPS * self._per_warp)
        board = Board(scan, lines, tiles)
        with gpu.each("block", "chain_scan", lines * tiles):
            # Lines take turns, so neighbouring columns are in cache together.
            number, flat_line = tensors.unravel(board.take_ticket(), [tiles, lines])
            line = tensors.unravel(flat_line, self._sizes)
            start = (number * gpu.WARPS + gpu.warp()) * self._per_warp
            tile, is_first_warp = WarpTile(scan, line, start, self._loads), gpu.warp().eq(0)
            before, total = self._across_warps(tile.total())
            tile.update(lambda local: either(is_first_warp, local, scan.combine(before, local)))
            tile.settle()
            prefix = board.exchange(flat_line, number, total, self._seeds)
            tile.update(lambda local: scan.extend(prefix, local, number.eq(0)))
            before = either(is_first_warp, prefix, scan.extend(prefix, before, number.eq(0)))
            self._finish(tile, line, before)

    def _across_warps(self, own: State) -> tuple[State, State]:
        """The total of the warps before this one, if there are any, and that of all."""
        totals = [gpu.shared([gpu.WARPS], element) for element in self._scan.state]
        with control.when(gpu.lane().eq(0)):
            for value, slots in zip(own, totals):
                tensors.store(value, slots, gpu.warp())
        gpu.barrier()
        before = running = [tensors.load(slots, 0) for slots in totals]
        for warp in range(1, gpu.WARPS):
            before = either(gpu.warp().eq(warp), running, before)
            running = self._scan.combine(running, [tensors.load(slots, warp) for slots in totals])
        return before, running

    def redo_overflowed(self) -> None:
        """Regrouping may be what overflowed, so a thread takes such a line again, in order."""
        if self._overflowed is None:
            return
        scan = self._scan
        with (
            gpu.each("thread", "redo_scan", *self._sizes) as line,
            control.when(tensors.load(self._overflowed, *line).ne(0)),
        ):

            def step(place: Scalar, *so_far: Scalar) -> State:
                at = [line[0], place, *line[1:]]
                elements = scan.read([tensors.load(source, *at) for source in scan.sources])
                combined = scan.extend(so_far, elements, place.eq(0))
                written = scan.write(so_far if scan.exclusive else combined)
                for value, target in zip(written, scan.targets):
                    tensors.store(value, target, *at)
                return combined

            totals = control.fold(0, self._length, self._seeds, step)
            for value, carry in zip(totals, scan.carries if self._has_totals else []):
                tensors.store(value, carry, *line)
