"""The part of a scan that one warp holds in registers: loaded, scanned by shuffles, and stored.

At every level an output is `prefix, local`, and the next prefix is the last output, bit for bit.
So a prefix goes into all the elements of a thread, and not only into the thread's total.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from mlirops.emit import control, gpu, tensors, types, vectors
from mlirops.emit.gpu import WARP
from mlirops.emit.scalar import Index, Scalar, constant, select
from mlirops.passes.common.extremes import Gauge
from mlirops.passes.common.scan_ranges import Ranges
from mlirops.passes.cuda import scan_proofs
from mlirops.passes.match.scan_loop import ScanLoop

# One number, or one vector of them, for each array of the scan.
State: TypeAlias = list[Scalar]

_MAX_LANES = 4


def lanes_of(scan: ScanLoop) -> int:
    """How many neighbouring elements a thread takes at once."""
    arrays = map(tensors.element_type, [*scan.sources, *scan.targets])
    return min(_MAX_LANES, gpu.lanes_for([*arrays, *scan.state]))


def is_exact(scan: ScanLoop) -> bool:
    """Whether every grouping gives the same bits."""
    return not any(map(types.is_float, scan.state))


def either(condition: Scalar, then: Sequence[Scalar], otherwise: Sequence[Scalar]) -> State:
    return [select(condition, *pair) for pair in zip(then, otherwise)]


def from_lane(state: State, source: Scalar | int) -> State:
    return [gpu.from_lane(each, source) for each in state]


def _element(state: State, number: int) -> State:
    return [vectors.lane(each, number) for each in state]


def _joined(elements: Sequence[Sequence[Scalar]]) -> State:
    return [vectors.from_lanes(parts) for parts in zip(*elements)]


def elements(runs: Sequence[State]) -> list[State]:
    return [_element(run, n) for run in runs for n in range(run[0].lanes or 1)]


def runs_of(states: Sequence[State], lanes: int) -> list[State]:
    return [_joined(states[n : n + lanes]) for n in range(0, len(states), lanes)]


def last_of(runs: Sequence[State]) -> State:
    return from_lane(elements(runs[-1:])[-1], WARP - 1)


def scan_run(scan: ScanLoop, values: State) -> State:
    """Serial inside a thread, then Sklansky's network across the warp."""
    values = _joined(list(itertools.accumulate(elements([values]), scan.combine)))
    for half in (1 << level for level in range(WARP.bit_length() - 1)):
        lower_end = (gpu.lane() & -2 * half) + (half - 1)
        prefix = from_lane(elements([values])[-1], lower_end)
        values = either((gpu.lane() & half).ne(0), scan.combine(prefix, values), values)
    return values


class SharedStates:
    """An array of states in a block's shared memory."""

    def __init__(self, scan: ScanLoop, count: int) -> None:
        self._parts = [gpu.shared([count], element) for element in scan.state]

    def load(self, at: Index) -> State:
        return [tensors.load(part, at) for part in self._parts]

    def store(self, state: Sequence[Scalar], at: Index) -> None:
        for value, part in zip(state, self._parts):
            tensors.store(value, part, at)


class Item(NamedTuple):
    """A state, its position in the line, and whether that is inside the line."""

    state: State
    position: Scalar
    exists: Scalar


class Meter:
    """One thread's extremes, for the range checks."""

    def __init__(self, ranges: Ranges) -> None:
        self.values = {each: each.start() for each in ranges.extremes}

    def take(self, gauges: Sequence[Gauge], items: Sequence[Item]) -> None:
        for (state, position, exists), gauge in itertools.product(items, gauges):
            so_far = self.values[extreme := gauge.extreme]
            merged = extreme.merge(so_far, gauge.of(state, position))
            self.values[extreme] = select(exists, merged, so_far)

    def _merged(self, partners: Sequence[Scalar]) -> list[Scalar]:
        ranks = []
        for extreme, value in self.values.items():
            for partner in partners:
                value = extreme.merge(value, gpu.from_lane(value, partner))
            ranks.append(extreme.rank(value))
        return ranks

    def ranks(self) -> list[Scalar]:
        """Of the whole warp's extremes."""
        return self._merged([gpu.lane() ^ 1 << level for level in range(WARP.bit_length() - 1)])

    def ranks_of_columns(self, width: Scalar) -> list[Scalar]:
        """Each of the first `width` lanes gets those of every `width`-th lane."""
        others = [gpu.lane() + (width << level) for level in range(WARP.bit_length() - 1)]
        return self._merged([select(other < WARP, other, gpu.lane()) for other in others])


class WarpTile:
    """`loads` runs of the line at `line`, from `start`. Each run gives a vector to each thread.

    Past the line's end it reads zeros, on which no output depends.
    """

    def __init__(self, scan: ScanLoop, line: Sequence[Scalar], start: Scalar, loads: int) -> None:
        self._scan, self._line, self._lanes = scan, line, lanes_of(scan)
        length, run = tensors.dim(scan.sources[0], 1), WARP * self._lanes
        # Constant offsets from one position, and a 32-bit count, take few registers.
        self._position, self._firsts = start + gpu.lane() * self._lanes, range(0, loads * run, run)
        self._left = (length - self._position).max(0).min(loads * run + 1).to(types.integer(32))
        can_be_wide = len(line) == 1 and self._lanes > 1
        self._is_whole = start + loads * run <= length if can_be_wide else None

    def each(self, runs: Sequence[State]) -> list[Item]:
        """This thread's elements."""
        offsets = (first + n for first in self._firsts for n in range(self._lanes))
        first = scan_proofs.position(self._position)
        return [Item(x, first + at, self._left > at) for x, at in zip(elements(runs), offsets)]

    def _at(self, offset: int) -> list[Scalar]:
        return [self._line[0], self._position + offset, *self._line[1:]]

    def _wide_or_not(self, wide: control.Body, one_by_one: control.Body) -> Any:
        cases = [] if self._is_whole is None else [(self._is_whole, wide)]
        return control.first_of(cases, one_by_one)

    def read(self) -> list[State]:
        scan, lanes = self._scan, self._lanes

        def single(offset: int) -> Any:
            return control.branch(
                self._left > offset,
                lambda: [tensors.load(source, *self._at(offset)) for source in scan.sources],
                lambda: [constant(0, tensors.element_type(source)) for source in scan.sources],
            )

        if lanes == 1:  # which is how complex numbers come apart before they are in a vector
            return [_joined([scan.read(single(first))]) for first in self._firsts]

        def wide() -> State:
            pairs = itertools.product(self._firsts, scan.sources)
            return [vectors.load(source, self._at(first), lanes) for first, source in pairs]

        def one_by_one() -> State:
            runs = ([single(first + n) for n in range(lanes)] for first in self._firsts)
            return [vector for run in runs for vector in _joined(run)]

        loaded, count = self._wide_or_not(wide, one_by_one), len(scan.sources)
        return [scan.read(loaded[n : n + count]) for n in range(0, len(loaded), count)]

    def write_totals(self, runs: Sequence[State]) -> None:
        """The thread that has the line's last output stores it as the carry."""
        for first, values in zip(self._firsts, runs):
            offset = self._left - (first + 1)
            with control.when(offset.as_unsigned() < self._lanes):
                last = _element(values, 0)
                for number in range(1, self._lanes):
                    last = either(offset.eq(number), _element(values, number), last)
                for value, carry in zip(last, self._scan.carries):
                    tensors.store(value, carry, *self._line)

    def write(self, runs: Sequence[State], before: State) -> None:
        """`before` is the output that precedes the tile, which an exclusive scan begins with."""
        scan, lanes = self._scan, self._lanes
        runs = self._shifted(runs, before) if scan.exclusive else runs
        if lanes == 1:
            outputs = [scan.write(_element(values, 0)) for values in runs]
        else:
            outputs = [scan.write(values) for values in runs]

        def wide() -> None:
            for first, values in zip(self._firsts, outputs):
                for value, target in zip(values, scan.targets):
                    vectors.store(value, target, self._at(first))

        def one_by_one() -> None:
            for (first, values), n in itertools.product(zip(self._firsts, outputs), range(lanes)):
                with control.when(self._left > first + n):
                    for value, target in zip(values, scan.targets):
                        single = vectors.lane(value, n) if lanes > 1 else value
                        tensors.store(single, target, *self._at(first + n))

        self._wide_or_not(wide, one_by_one)

    def _shifted(self, runs: Sequence[State], before: State) -> list[State]:
        """Each output moves on by one. The last lane hands the first that of the run before."""
        shifted, is_last = [], gpu.lane().eq(WARP - 1)
        for values in runs:
            *others, last = (_element(values, n) for n in range(self._lanes))
            handed = from_lane(either(is_last, before, last), gpu.lane() - 1 & WARP - 1)
            shifted.append(_joined([handed, *others]))
            before = last
        return shifted
