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
from mlirops.passes.common import scan_ranges
from mlirops.passes.cuda import warp_tile
from mlirops.passes.cuda.look_back import TileStates
from mlirops.passes.cuda.warp_tile import State, WarpTile, either
from mlirops.passes.match.scan_loop import ScanLoop

_MAX_LOADS = 16


def cooperate(module: ir.Module) -> None:
    """Turns the scans marked `mlirops.warp_scan` or `mlirops.chain_scan` into kernels."""
    for mark, emit in {"warp_scan": _Kernels.by_warps, "chain_scan": _Kernels.by_blocks}.items():
        for op in rewrite.marked(module, mark):
            with rewrite.before(op):
                kernels = _Kernels(op, rewrite.attribute(op, f"mlirops.{mark}"))
                emit(kernels)
            kernels.erase_source()


class _Kernels:
    def __init__(self, op: ir.Operation, loads: int) -> None:
        self._scan = scan = ScanLoop(op)
        users = [user for carry in scan.carries for user in rewrite.users(carry)]
        self._fills = [u for u in users if u.name == "linalg.fill" and u.block == op.block]
        is_whole = [fill.operands[1] for fill in self._fills] == scan.carries
        if op.results or not is_whole or loads not in range(1, _MAX_LOADS + 1):
            raise error_at(
                op,
                f"cannot be shared: expected a whole scan of buffers, and 1 to {_MAX_LOADS} loads",
            )
        self._seeds = [Scalar(fill.operands[0]) for fill in self._fills]
        self._has_totals = not all(user.name.startswith("linalg.") for user in users)
        outer, self._length, *inner = map(index, tensors.shape(scan.sources[0]))
        self._sizes, self._loads = [outer, *inner], loads
        self._per_warp = loads * gpu.WARP * warp_tile.lanes_of(scan)
        self._ranges = scan_ranges.of_floats(scan, self._seeds) + scan_ranges.of_integers(
            scan, self._seeds
        )

    def erase_source(self) -> None:
        for op in [self._scan.op, *self._fills]:
            op.erase()

    def _finish(self, tile: WarpTile, before: State) -> list[Scalar]:
        """Returns the ranks of its extremes."""
        tile.write(before)
        if self._has_totals:
            tile.write_totals()
        return tile.ranks()

    def by_warps(self) -> None:
        scan, count = self._scan, len(self._seeds)
        with gpu.each("warp", "warp_scan", *self._sizes) as line:

            def step(start: Scalar, *carried: Scalar) -> State:
                prefix, ranks = list(carried[:count]), carried[count:]
                tile = WarpTile(scan, self._ranges, line, start, self._loads)
                tile.update(lambda local: scan.extend(prefix, local, start.eq(0)))
                ranks_now = [a.max(b) for a, b in zip(ranks, self._finish(tile, prefix))]
                return tile.total() + ranks_now

            start = self._seeds + [each.rank(each.start()) for each in self._ranges.extremes]
            if ranks := control.fold(0, self._length, start, step, step=self._per_warp)[count:]:
                gpu.warp_barrier()
                with control.when(gpu.lane().eq(0)):
                    self._redo_unless_safe(line, ranks)

    def by_blocks(self) -> None:
        scan, lines = self._scan, tensors.product(self._sizes)
        tiles = self._length.ceil_div(gpu.WARPS * self._per_warp)
        tile_states = TileStates(scan, lines, tiles)
        if count := len(self._ranges.extremes):
            lowest = constant(-(1 << 63), types.integer(64))
            ranks = structured.fill(lowest, tensors.buffer([*self._sizes, count], lowest.type))
        with gpu.each("block", "chain_scan", lines * tiles):
            # Lines take turns, so neighbouring columns are in cache together.
            number, flat_line = tensors.unravel(tile_states.take_ticket(), [tiles, lines])
            line = tensors.unravel(flat_line, self._sizes)
            start = (number * gpu.WARPS + gpu.warp()) * self._per_warp
            tile = WarpTile(scan, self._ranges, line, start, self._loads)
            is_first_warp = gpu.warp().eq(0)
            before, total = self._across_warps(tile.total())
            tile.update(lambda local: either(is_first_warp, local, scan.combine(before, local)))
            tile.settle()
            prefix = tile_states.exchange(flat_line, number, total, self._seeds)
            tile.update(lambda local: scan.extend(prefix, local, number.eq(0)))
            before = either(is_first_warp, prefix, scan.extend(prefix, before, number.eq(0)))
            for position, rank in enumerate(self._finish(tile, before)):
                with control.when(gpu.lane().eq(0)):
                    Atomic(ranks, *line, position).max(rank)
        if count:
            with gpu.each("thread", "redo_scan", *self._sizes) as line:
                self._redo_unless_safe(line, [tensors.load(ranks, *line, n) for n in range(count)])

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

    def _redo_unless_safe(self, line: Sequence[Scalar], ranks: Sequence[Scalar]) -> None:
        """One thread scans the line again and checks each step, unless its extremes clear it."""
        scan = self._scan
        found = {each: each.rank(rank) for each, rank in zip(self._ranges.extremes, ranks)}
        with control.when(~self._ranges.are_safe(found, self._length)):
            results = self._length - int(scan.exclusive and not self._has_totals)

            def step(n: Scalar, *so_far: Scalar) -> State:
                at = [line[0], n, *line[1:]]
                elements = scan.read([tensors.load(source, *at) for source in scan.sources])
                for check in scan.checks:
                    fits = check.fits(check.exact(so_far[check.part], elements[check.part]))
                    check.require(fits | (n >= results) | (n < int(not scan.is_seeded)))
                combined = scan.extend(so_far, elements, n.eq(0))
                written = scan.write(so_far if scan.exclusive else combined)
                for value, target in zip(written, scan.targets):
                    tensors.store(value, target, *at)
                return combined

            totals = control.fold(0, self._length, self._seeds, step)
            for value, carry in zip(totals, scan.carries if self._has_totals else []):
                tensors.store(value, carry, *line)
