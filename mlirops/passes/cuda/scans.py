"""Scans whose threads work together: a warp for each line, or a chain of blocks in one pass."""

from __future__ import annotations

import functools
import itertools

from mlir import ir

from mlirops.emit import control, gpu, rewrite, tensors, types
from mlirops.emit.gpu import WARP, WARPS
from mlirops.emit.scalar import Scalar, index
from mlirops.passes.cuda import column_scans, warp_tile
from mlirops.passes.cuda.look_back import TileStates
from mlirops.passes.cuda.scan_kernel import ScanKernel
from mlirops.passes.cuda.warp_tile import Meter, SharedStates, State, WarpTile, either, from_lane
from mlirops.passes.match.scan_loop import ScanLoop


def cooperate(module: ir.Module) -> None:
    """Turns the scans marked `mlirops.warp_scan` or `mlirops.chain_scan` into kernels."""
    for mark, emit in {"warp_scan": _by_warps, "chain_scan": _by_blocks}.items():
        for op in rewrite.marked(module, mark):
            with rewrite.before(op):
                emit(kernel := ScanKernel(op, rewrite.attribute(op, f"mlirops.{mark}")))
            kernel.erase_source()


def keeps_order(scan: ScanLoop) -> bool:
    return scan.regroup in ("never", "if_normal")


def _by_warps(kernel: ScanKernel) -> None:
    scan, ranges, count = kernel.scan, kernel.ranges, len(kernel.seeds)
    if keeps_order(scan):
        with gpu.each("warp", "ordered_scan", *kernel.sizes) as line:
            kernel.in_order(line)
        return
    with gpu.each("warp", "warp_scan", *kernel.sizes) as line:

        def step(start: Scalar, *carried: Scalar) -> State:
            prefix, ranks = list(carried[:count]), carried[count:]
            tile, meter = WarpTile(scan, line, start, kernel.loads), Meter(ranges)
            meter.take(ranges.of_terms, tile.each(terms := tile.read()))
            runs: list[State] = []
            for values in (warp_tile.scan_run(scan, each) for each in terms):
                runs.append(scan.combine(warp_tile.last_of(runs), values) if runs else values)
            runs = [scan.extend(prefix, local, start.eq(0)) for local in runs]
            kernel.write(tile, runs, prefix)
            meter.take(ranges.of_prefixes, tile.each(runs))
            return warp_tile.last_of(runs) + [a.max(b) for a, b in zip(ranks, meter.ranks())]

        start = kernel.seeds + [each.rank(each.start()) for each in ranges.extremes]
        per_warp = kernel.loads * WARP * kernel.lanes
        if ranks := control.fold(0, kernel.length, start, step, step=per_warp)[count:]:
            gpu.warp_barrier()
            kernel.redo_unless_safe(line, ranks)


def _by_blocks(kernel: ScanKernel) -> None:
    """Each thread scans its own neighbouring items, and then takes the prefixes before them."""
    if len(kernel.sizes) > 1:
        column_scans.by_blocks(kernel)
        return
    scan, ranges, [rows] = kernel.scan, kernel.ranges, kernel.sizes
    per_warp = kernel.staged_loads * WARP * kernel.lanes
    tiles = kernel.length.ceil_div(WARPS * per_warp)
    tile_states = TileStates(scan, kernel.seeds, rows, tiles, len(ranges.extremes))
    with gpu.each("block", "chain_scan", rows * tiles):
        number, row = tensors.unravel(tile_states.take_ticket(), [tiles, rows])
        start = (number * WARPS + gpu.warp()) * per_warp
        tile, meter = WarpTile(scan, [row], start, kernel.staged_loads), Meter(ranges)
        meter.take(ranges.of_terms, tile.each(terms := tile.read()))
        staging = _Transposition(kernel)
        items = list(itertools.accumulate(staging.to_items(terms), scan.combine))
        of_lanes, total = _across_lanes(scan, items[-1])
        of_warps, total = _across_warps(scan, total)
        inner = [(of_lanes, gpu.lane() > 0), (of_warps, gpu.warp() > 0)]
        if not warp_tile.is_exact(scan):  # this much need not wait for the look-back
            items, inner = kernel.with_prefixes(items, inner), []
            for value in itertools.chain(*items):
                gpu.settle(value)
        prefix = tile_states.exchange(row, number, total)
        items = kernel.with_prefixes(items, [*inner, (prefix, kernel.has_prefix(number))])
        before = either(gpu.warp().eq(0), prefix, scan.extend(prefix, of_warps, number.eq(0)))
        kernel.write(tile, runs := staging.to_runs(items), before)
        meter.take(ranges.of_prefixes, tile.each(runs))
        if ranks := meter.ranks():
            _conclude(kernel, tile_states, row, ranks)


class _Transposition:
    """Between a warp's coalesced runs and each thread's own items, through shared memory."""

    def __init__(self, kernel: ScanKernel) -> None:
        self._lanes, self._count = kernel.lanes, kernel.staged_loads * kernel.lanes
        self._is_needed = kernel.staged_loads > 1
        if self._is_needed:  # a gap after each thread's items spreads them over the banks
            self._cells = SharedStates(kernel.scan, gpu.BLOCK * (self._count + 1))

    def _in_runs(self) -> list[Scalar]:
        first = gpu.warp() * (WARP * self._count) + gpu.lane() * self._lanes
        starts = [first + run for run in range(0, WARP * self._count, WARP * self._lanes)]
        padded = [at + at.as_unsigned() // self._count for at in starts]
        return [at + n for at in padded for n in range(self._lanes)]

    def _in_items(self) -> list[Scalar]:
        first = gpu.thread() * (self._count + 1)
        return [first + n for n in range(self._count)]

    def _move(self, states: list[State], old: list[Scalar], new: list[Scalar]) -> list[State]:
        if not self._is_needed:
            return states
        for state, at in zip(states, old):
            self._cells.store(state, at)
        gpu.warp_barrier()
        return list(map(self._cells.load, new))

    def to_items(self, runs: list[State]) -> list[State]:
        return self._move(warp_tile.elements(runs), self._in_runs(), self._in_items())

    def to_runs(self, items: list[State]) -> list[State]:
        return warp_tile.runs_of(self._move(items, self._in_items(), self._in_runs()), self._lanes)


def _across_lanes(scan: ScanLoop, own: State) -> tuple[State, State]:
    """The total of the lanes before this one, if there are any, and that of all."""
    if warp_tile.is_exact(scan):
        [own] = warp_tile.elements([warp_tile.scan_run(scan, *warp_tile.runs_of([own], 1))])
        return from_lane(own, gpu.lane() - 1 & WARP - 1), from_lane(own, WARP - 1)

    def turn(lane: Scalar, *both: Scalar) -> State:
        before, running = both[: len(own)], both[len(own) :]
        before_now = either(gpu.lane().eq(lane), running, before)
        return before_now + scan.combine(running, from_lane(own, lane))

    both = control.fold(1, WARP, from_lane(own, 0) * 2, turn)
    return both[: len(own)], both[len(own) :]


def _across_warps(scan: ScanLoop, own: State) -> tuple[State, State]:
    """Likewise for the warps of a block."""
    totals = SharedStates(scan, WARPS)
    with control.when(gpu.lane().eq(0)):
        totals.store(own, gpu.warp())
    gpu.barrier()
    before = running = totals.load(0)
    for warp in range(1, WARPS):
        before = either(gpu.warp().eq(warp), running, before)
        running = scan.combine(running, totals.load(warp))
    return before, running


def _conclude(kernel: ScanKernel, states: TileStates, row: Scalar, ranks: list[Scalar]) -> None:
    """Merges the warps' extremes into the row's. The block that finishes last checks them."""
    cells = gpu.shared([len(ranks), WARPS], types.integer(64))
    with control.when(gpu.lane().eq(0)):
        for number, rank in enumerate(ranks):
            tensors.store(rank, cells, index(number), gpu.warp())
    gpu.barrier()
    with control.when(gpu.warp().eq(0)):
        with control.when(gpu.lane().eq(0)):
            found = ([tensors.load(cells, n, w) for w in range(WARPS)] for n in range(len(ranks)))
            states.merge_ranks(row, [functools.reduce(Scalar.max, each) for each in found])
        with control.when(gpu.ballot(states.finishes_last(row)).ne(0)):
            gpu.warp_barrier()
            kernel.redo_unless_safe([row], states.ranks(row))
