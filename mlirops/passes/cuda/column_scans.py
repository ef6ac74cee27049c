"""A single-pass scan of few columns. A block takes a band of them, so that its accesses coalesce.

Its threads form groups, with one thread for each column of the band. The groups take turns at the
tile's rows to load and store them. In between, each has a stretch of neighbouring rows to scan.
"""

from __future__ import annotations

import itertools

from mlirops.emit import control, gpu, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.passes.cuda.look_back import TileStates
from mlirops.passes.cuda.scan_kernel import ScanKernel
from mlirops.passes.cuda.tuning import TUNING
from mlirops.passes.cuda.warp_tile import Meter, SharedStates, State, either

_SECTOR_WORDS = 8


def by_blocks(kernel: ScanKernel) -> None:
    (outer, width), count = kernel.sizes, kernel.staged_loads * kernel.lanes
    even = width.ceil_div(width.ceil_div(TUNING.band_columns).max(1))
    band = (even + (_SECTOR_WORDS - 1) & -_SECTOR_WORDS).min(width).max(1)
    groups, bands = index(gpu.BLOCK) // band, width.ceil_div(band)
    tiles, extremes = kernel.length.ceil_div(groups * count), len(kernel.ranges.extremes)
    states = TileStates(kernel.scan, kernel.seeds, outer * width, tiles, extremes)
    with gpu.each("block", "column_scan", tiles * outer * bands):
        number, slab, which = tensors.unravel(states.take_ticket(), [tiles, outer, bands])
        _Tile(kernel, states, number, slab, which * band, band, groups).emit()


class _Tile:
    def __init__(
        self,
        kernel: ScanKernel,
        states: TileStates,
        number: Scalar,
        slab: Scalar,
        first_column: Scalar,
        band: Scalar,
        groups: Scalar,
    ) -> None:
        self._kernel, self._scan, self._states, self._number = kernel, kernel.scan, states, number
        self._slab, self._first_column, width = slab, first_column, kernel.sizes[1]
        self._count = kernel.staged_loads * kernel.lanes
        self._columns = band.min(width - first_column)
        self._first_line = slab * width + first_column
        self._start = number * groups * self._count
        # Positions inside the tile have 32 bits, which take fewer registers.
        rows = (kernel.length - self._start).min(groups * self._count)
        self._band, self._groups, thread, self._rows = (
            each.to(types.integer(32)).as_unsigned() for each in (band, groups, gpu.thread(), rows)
        )
        self._group, self._own = thread // self._band, thread % self._band
        self._column = first_column + index(self._own)
        self._line = self._first_line + index(self._own)
        self._is_live = (self._group < self._groups) & (self._column < width)
        self._leads = self._is_live & self._group.eq(0)
        self._cells = SharedStates(kernel.scan, gpu.BLOCK * (self._count + 1))

    def _cell(self, group: Scalar, item: Scalar | int) -> Scalar:
        """After a group's items comes its prefix, which also spreads them over the banks."""
        return index((group * (self._count + 1) + item) * self._band + self._own)

    def _turns(self) -> list[tuple[Scalar, list[Scalar], Scalar]]:
        """For each row that this thread moves: whether it exists, where it is, and its cell."""
        rows = (self._groups * n + self._group for n in range(self._count))
        return [
            (
                row < self._rows,
                [self._slab, self._start + index(row), self._column],
                self._cell(row // self._count, row % self._count),
            )
            for row in rows
        ]

    def _load(self) -> None:
        """Past the end it loads the last row again, on which no output depends."""
        scan, last, turns = self._scan, self._kernel.length - 1, self._turns()
        loaded = [
            [tensors.load(source, slab, row.min(last), column) for source in scan.sources]
            for _, (slab, row, column), _ in turns
        ]
        for values, (_, _, cell) in zip(loaded, turns):
            self._cells.store(scan.read(values), cell)

    def _store(self) -> None:
        for exists, at, cell in self._turns():
            with control.when(exists):
                for value, target in zip(
                    self._scan.write(self._cells.load(cell)), self._scan.targets
                ):
                    tensors.store(value, target, *at)

    def _own_items(self) -> list[tuple[State, Scalar]]:
        first = self._group * self._count
        cells = (self._cell(self._group, n) for n in range(self._count))
        return [(self._cells.load(at), first + n < self._rows) for n, at in enumerate(cells)]

    def _measured(self, step: control.Body, meter: Meter) -> None:
        """Runs `step` on the threads that have a column."""
        before = list(meter.values.values())

        def run() -> State:
            step()
            return list(meter.values.values())

        meter.values = dict(zip(meter.values, control.branch(self._is_live, run, lambda: before)))

    def emit(self) -> None:
        kernel, scan, cells, group = self._kernel, self._scan, self._cells, self._group
        meter = Meter(kernel.ranges)
        with control.when(self._is_live):
            self._load()
        gpu.barrier()

        def scan_own() -> None:
            meter.take(kernel.ranges.of_terms, terms := self._own_items())
            for n, item in enumerate(itertools.accumulate((x for x, _ in terms), scan.combine)):
                cells.store(item, self._cell(group, n))

        self._measured(scan_own, meter)
        gpu.barrier()
        self._exchange()

        def finish() -> None:
            prefix = cells.load(self._cell(group.like(0), self._count))
            of_groups = cells.load(self._cell(group, self._count))
            local, exist = zip(*self._own_items())
            prefixes = [(of_groups, group > 0), (prefix, kernel.has_prefix(self._number))]
            items = kernel.with_prefixes(local, prefixes)
            meter.take(kernel.ranges.of_prefixes, list(zip(items, exist)))
            before = either(group.eq(0), prefix, scan.extend(prefix, of_groups, self._number.eq(0)))
            for n, item in enumerate([before, *items[:-1]] if scan.exclusive else items):
                cells.store(item, self._cell(group, n))
            for n, item in enumerate(items if kernel.has_totals else []):
                row = self._start + index(group * self._count + n)
                with control.when(row.eq(kernel.length - 1)):
                    for value, carry in zip(item, scan.carries):
                        tensors.store(value, carry, self._slab, self._column)

        self._measured(finish, meter)
        gpu.barrier()
        with control.when(self._is_live):
            self._store()
        if meter.values:
            self._conclude(meter)

    def _exchange(self) -> None:
        """Leaves the tile's prefix with the first group, and with each other what precedes it."""
        scan, states, cells, number = self._scan, self._states, self._cells, self._number
        first, nearest = self._group.like(0), gpu.shared([], types.index())

        def step(position: Scalar, *running: Scalar) -> State:
            group = position.to(first.type)
            cells.store(running, self._cell(group, self._count))
            return scan.combine(running, cells.load(self._cell(group, self._count - 1)))

        def sum_up() -> State:
            start = cells.load(self._cell(first, self._count - 1))
            total: State = control.fold(1, index(self._groups), start, step)
            states.publish_total(self._line, number, total)
            return total

        total = control.branch(self._leads, sum_up, lambda: self._kernel.seeds)
        with control.when(gpu.warp().eq(0)):
            distance = states.nearest_prefix(self._first_line, number)
            with control.when(gpu.lane().eq(0)):
                tensors.store(distance, nearest)
        gpu.barrier()
        with control.when(self._leads):
            prefix = states.fold_from(self._line, number, tensors.load(nearest))
            states.publish_prefix(self._line, number, prefix, total)
            cells.store(prefix, self._cell(first, self._count))
        gpu.barrier()

    def _conclude(self, meter: Meter) -> None:
        """Merges the extremes into the columns'. The band's last block to finish checks them."""
        states, band, word = self._states, index(self._band), types.integer(32)
        ranks = meter.ranks_of_columns(band)
        with control.when(self._is_live & (gpu.lane() < band)):
            states.merge_ranks(self._line, ranks)
        gpu.barrier()
        is_last, verdict = states.finishes_last(self._first_line), gpu.shared([], word)
        with control.when(gpu.thread().eq(0)):
            tensors.store(select(is_last, constant(1, word), 0), verdict)
        gpu.barrier()
        with (
            control.when(tensors.load(verdict).ne(0)),
            control.loop(gpu.warp(), self._columns, gpu.WARPS) as column,
        ):
            line = [self._slab, self._first_column + column]
            self._kernel.redo_unless_safe(line, states.ranks(self._first_line + column))
