"""What the kernels of a scan have in common: its seeds, its range checks, and a scan in order."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from mlir import ir

from mlirops.emit import control, gpu, rewrite, tensors
from mlirops.emit.context import error_at
from mlirops.emit.gpu import WARP
from mlirops.emit.scalar import Scalar, boolean, index
from mlirops.passes.cuda import warp_tile
from mlirops.passes.cuda.scan_proofs import Proofs
from mlirops.passes.cuda.warp_tile import State, WarpTile, either, from_lane
from mlirops.passes.match.scan_loop import ScanLoop

_MAX_LOADS = 16
_MAX_STAGED_LOADS = 8  # a block's take 32 KiB of shared memory

_Test = Callable[[Sequence[Scalar], Scalar], Scalar]


class ScanKernel:
    """A scan of buffers. A line is a row or a column of it."""

    def __init__(self, op: ir.Operation, loads: int) -> None:
        self.scan = scan = ScanLoop(op)
        users = [user for carry in scan.carries for user in rewrite.users(carry)]
        self._fills = [u for u in users if u.name == "linalg.fill" and u.block == op.block]
        is_whole = [fill.operands[1] for fill in self._fills] == scan.carries
        if op.results or not is_whole or loads not in range(1, _MAX_LOADS + 1):
            raise error_at(
                op,
                f"cannot be shared: expected a whole scan of buffers, and 1 to {_MAX_LOADS} loads",
            )
        self.seeds = seeds = [Scalar(fill.operands[0]) for fill in self._fills]
        self.has_totals = not all(user.name.startswith("linalg.") for user in users)
        outer, self.length, *inner = map(index, tensors.shape(scan.sources[0]))
        self.sizes, self.loads, self.lanes = [outer, *inner], loads, warp_tile.lanes_of(scan)
        staged = max(1, min(loads, _MAX_STAGED_LOADS // len(seeds)))
        self.staged_loads = 1 << staged.bit_length() - 1  # so that a run is whole threads' items
        self._proofs = Proofs(scan, seeds)
        self.ranges = self._proofs.ranges

    def erase_source(self) -> None:
        for op in [self.scan.op, *self._fills]:
            op.erase()

    def write(self, tile: WarpTile, runs: Sequence[State], before: State) -> None:
        tile.write(runs, before)
        if self.has_totals:
            tile.write_totals(runs)

    def with_prefixes(
        self, items: Sequence[State], prefixes: Sequence[tuple[State, Scalar]]
    ) -> list[State]:
        """Puts each prefix that exists before `items`, from the innermost to the outermost.

        Floats take them one by one, so that each next prefix is the last output, bit for bit.
        """
        combine = self.scan.combine
        if warp_tile.is_exact(self.scan):
            (joined, has_any), *others = prefixes
            for prefix, exists in others:
                joined = either(exists, either(has_any, combine(prefix, joined), prefix), joined)
                has_any |= exists
            prefixes = [(joined, has_any)]
        for prefix, exists in prefixes:
            items = [either(exists, combine(prefix, item), item) for item in items]
        return list(items)

    def has_prefix(self, tile: Scalar) -> Scalar:
        return boolean(True) if self.scan.is_seeded else tile > 0

    def redo_unless_safe(self, line: Sequence[Scalar], ranks: Sequence[Scalar]) -> None:
        """A warp scans the line again, in order, unless its extremes clear it."""
        found = {each: each.rank(rank) for each, rank in zip(self.ranges.extremes, ranks)}
        with control.when(~self.ranges.are_safe(found, self.length)):
            self.in_order(line, functools.partial(self._proofs.has_settled, found))

    def in_order(self, line: Sequence[Scalar], is_done: _Test = lambda *_: boolean(False)) -> None:
        """A warp scans a line in order until `is_done(state, position)`, and checks each step.

        The serial part is one combine for each element, which a shuffle brings. From the state at
        which its turn began, each lane then makes its own outputs. Loads run one tile ahead.
        """
        scan, count, run = self.scan, len(self.seeds), WARP * self.lanes
        steps = scan.used_steps(self.length, self.has_totals)

        def states(state: Sequence[Scalar], terms: Sequence[State], first: Scalar) -> list[State]:
            found = [list(state), scan.extend(state, terms[0], first.eq(0))]
            for term in terms[1:]:
                found.append(scan.combine(found[-1], term))
            return found

        def step(start: Scalar, *carried: Scalar) -> State:
            before, fit = list(carried[:count]), list(carried[2 * count :])
            terms = warp_tile.elements([list(carried[count : 2 * count])])
            [ahead] = WarpTile(scan, line, start + run, 1).read()

            def turn(lane: Scalar, *both: Scalar) -> State:
                handed = [from_lane(term, lane) for term in terms]
                after = states(both[:count], handed, start + lane)[-1]
                return after + either(gpu.lane().eq(lane), both[:count], both[count:])

            turns = (self.length - start).ceil_div(self.lanes).min(WARP)
            both = control.fold(0, turns, before + before, turn)
            own = states(both[count:], terms, first := start + gpu.lane() * self.lanes)
            for n, (state, term) in enumerate(zip(own, terms) if scan.checks else []):
                fit = [a & b for a, b in zip(fit, scan.step_fits(state, term, first + n, steps))]
            tile = WarpTile(scan, line, start, 1)
            self.write(tile, warp_tile.runs_of(own[1:], self.lanes), before)
            return [start + run, *both[:count], *ahead, *fit]

        def goes_on(start: Scalar, *carried: Scalar) -> Scalar:
            return (start < self.length) & ~is_done(carried[:count], start)

        [terms] = WarpTile(scan, line, index(0), 1).read()
        start = self.seeds + terms + [boolean(True) for _ in scan.checks]
        fit = control.repeat([0, *start], goes_on, step)[1 + 2 * count :]
        for check, fits in zip(scan.checks, [gpu.ballot(~each).eq(0) for each in fit]):
            check.require(fits)
