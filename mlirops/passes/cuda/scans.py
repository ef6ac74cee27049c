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

# A product is regrouped only in a chain, so all but long lines have the bits of a loop.
IN_ORDER_IN_WARPS = "never", "if_normal"


def cooperate(module: ir.Module) -> None:
    """Turns the scans marked `mlirops.warp_scan` or `mlirops.chain_scan` into kernels."""
    for mark, emit in {"warp_scan": _by_warps, "chain_scan": _by_blocks}.items():
        for op in rewrite.marked(module, mark):
            with rewrite.before(op):
                emit(kernel := ScanKernel(op, rewrite.attribute(op, f"mlirops.{mark}")))
            kernel.erase_source()


def _by_warps(kernel: ScanKernel) -> None:
    scan, ranges, count = kernel.scan, kernel.ranges, len(kernel.seeds)
    if scan.regroup in IN_ORDER_IN_WARPS:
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
        if warp_tile.is_exact(scan):
            prefix = tile_states.exchange(row, number, total)
            prefixes = [*inner, (prefix, kernel.has_prefix(number))]
            staging.put_items(kernel.with_prefixes(items, prefixes))
            runs = staging.runs()
        else:  # this much need not wait for the look-back, and then takes no registers during it
            staging.put_items(kernel.with_prefixes(items, inner))
            prefix = tile_states.exchange(row, number, total)
            runs = [scan.extend(prefix, local, number.eq(0)) for local in staging.runs()]
        before = either(gpu.warp().eq(0), prefix, scan.extend(prefix, of_warps, number.eq(0)))
        kernel.write(tile, runs, before)
        meter.take(ranges.of_prefixes, tile.each(runs))
        if ranks := meter.ranks():
            _conclude(kernel, tile_states, row, ranks)


class _Transposition:
    """Between a warp's coalesced runs and each thread's own items, through shared memory."""

    def __init__(self, kernel: ScanKernel) -> None:
        self._lanes, self._count = kernel.lanes, kernel.staged_loads * kernel.lanes
        self._held: list[State] = []
        # A gap after each thread's items spreads them over the banks. One run is its items already.
        size = gpu.BLOCK * (self._count + 1)
        self._cells = SharedStates(kernel.scan, size) if kernel.staged_loads > 1 else None

    def _in_runs(self) -> list[Scalar]:
        first = gpu.warp() * (WARP * self._count) + gpu.lane() * self._lanes
        first += first.as_unsigned() // self._count
        runs = range(0, WARP * self._count, WARP * self._lanes)
        return [first + (run + run // self._count + n) for run in runs for n in range(self._lanes)]

    def _in_items(self) -> list[Scalar]:
        first = gpu.thread() * (self._count + 1)
        return [first + n for n in range(self._count)]

    def _put(self, states: list[State], places: list[Scalar]) -> None:
        self._held = states
        if self._cells:
            for state, at in zip(states, places):
                self._cells.store(state, at)
            gpu.warp_barrier()

    def _take(self, places: list[Scalar]) -> list[State]:
        return list(map(self._cells.load, places)) if self._cells else self._held

    def to_items(self, runs: list[State]) -> list[State]:
        self._put(warp_tile.elements(runs), self._in_runs())
        return self._take(self._in_items())

    def put_items(self, items: list[State]) -> None:
        self._put(items, self._in_items())

    def runs(self) -> list[State]:
        return warp_tile.runs_of(self._take(self._in_runs()), self._lanes)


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
