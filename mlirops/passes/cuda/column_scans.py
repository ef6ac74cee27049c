"""A single-pass scan of few columns. A block takes a band of them, so that its accesses coalesce.

Each warp loads and stores a stretch of the tile's elements, row after row. In between, the threads
form groups, with one thread for each column of the band, and each group scans neighbouring rows.
"""

from __future__ import annotations

import itertools

from mlirops.emit import control, gpu, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.passes.cuda import scan_proofs
from mlirops.passes.cuda.look_back import TileStates
from mlirops.passes.cuda.scan_kernel import ScanKernel
from mlirops.passes.cuda.tuning import TUNING
from mlirops.passes.cuda.warp_tile import Item, Meter, SharedStates, State, either

_SECTOR_WORDS = 8
_LOADS_IN_FLIGHT = 16  # more would spill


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
        self._first_line = slab * width + first_column
        self._start = number * groups * self._count
        # Positions inside the tile have 32 bits, which take fewer registers.
        rows = (kernel.length - self._start).min(groups * self._count)
        small = band, groups, gpu.thread(), rows, band.min(width - first_column)
        self._band, self._groups, thread, self._rows, self._columns = (
            each.to(types.integer(32)).as_unsigned() for each in small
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

    def _first_moved(self) -> list[Scalar]:
        """The row and column, in the tile, of the first element that this thread moves."""
        number = gpu.warp() * (gpu.WARP * self._count) + gpu.lane()
        number = number.to(self._band.type).as_unsigned()
        return [number // self._band, number % self._band]

    def _next_moved(self, row: Scalar, column: Scalar) -> list[Scalar]:
        band, warp = self._band, self._band.like(gpu.WARP)
        row, column = row + warp // band, column + warp % band
        return either(column < band, [row, column], [row + 1, column - band])

    def _at(self, row: Scalar, column: Scalar) -> list[Scalar]:
        return [self._slab, self._start + index(row), self._first_column + index(column)]

    def _cell_at(self, row: Scalar, column: Scalar) -> Scalar:
        return index((row + row // self._count) * self._band + column)

    def _load(self) -> None:
        """Past an edge it loads the last row or column again, on which no output depends."""
        row, column = self._first_moved()
        with control.when(row < self._groups * self._count):
            for done in range(0, self._count, _LOADS_IN_FLIGHT):
                loaded = []
                for _ in range(min(_LOADS_IN_FLIGHT, self._count - done)):
                    at = self._at(row.min(self._rows - 1), column.min(self._columns - 1))
                    values = [tensors.load(source, *at) for source in self._scan.sources]
                    loaded.append((values, self._cell_at(row, column)))
                    row, column = self._next_moved(row, column)
                for values, cell in loaded:
                    self._cells.store(self._scan.read(values), cell)

    def _store(self) -> None:
        """A loop, or the loads' addresses would be kept in registers until here."""

        def step(_: Scalar, row: Scalar, column: Scalar) -> list[Scalar]:
            row, column = row.as_unsigned(), column.as_unsigned()
            with control.when((row < self._rows) & (column < self._columns)):
                values = self._scan.write(self._cells.load(self._cell_at(row, column)))
                for value, target in zip(values, self._scan.targets):
                    tensors.store(value, target, *self._at(row, column))
            return self._next_moved(row, column)

        control.fold(0, self._count, self._first_moved(), step)

    def _own_items(self) -> list[Item]:
        first = self._group * self._count
        position = scan_proofs.position(self._start + index(first))
        states = (self._cells.load(self._cell(self._group, n)) for n in range(self._count))
        return [Item(x, position + n, first + n < self._rows) for n, x in enumerate(states)]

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
        self._load()
        gpu.barrier()

        def scan_own() -> None:
            meter.take(kernel.ranges.of_terms, terms := self._own_items())
            for n, item in enumerate(itertools.accumulate((x.state for x in terms), scan.combine)):
                cells.store(item, self._cell(group, n))

        self._measured(scan_own, meter)
        gpu.barrier()
        self._exchange()

        def finish() -> None:
            prefix = cells.load(self._cell(group.like(0), self._count))
            of_groups = cells.load(self._cell(group, self._count))
            local = self._own_items()
            prefixes = [(of_groups, group > 0), (prefix, kernel.has_prefix(self._number))]
            items = kernel.with_prefixes([each.state for each in local], prefixes)
            meter.take(
                kernel.ranges.of_prefixes, [x._replace(state=y) for x, y in zip(local, items)]
            )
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
            control.loop(gpu.warp(), index(self._columns), gpu.WARPS) as column,
        ):
            line = [self._slab, self._first_column + column]
            self._kernel.redo_unless_safe(line, states.ranks(self._first_line + column))
