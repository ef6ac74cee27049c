"""How the blocks of a single-pass scan learn the prefix of their tiles: decoupled look-back.

A block publishes its tile's total, and later the prefix up to the tile's end. One warp looks for
the nearest prefix, and the totals after it are folded from left to right. A prefix is that same
fold, so the bits do not depend on which one was ready.

Each 32 bits of a state share one atomic word with their tag, so they need no fence.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

from mlirops.emit import control, gpu, structured, tensors, types
from mlirops.emit.atomics import Atomic, fence
from mlirops.emit.gpu import WARP
from mlirops.emit.scalar import Index, Scalar, boolean, call_math, constant, index, select
from mlirops.passes.cuda.tuning import TUNING
from mlirops.passes.cuda.warp_tile import SharedStates, State, either
from mlirops.passes.match.scan_loop import ScanLoop

_NOTHING, _TOTAL, _PREFIX = range(3)
_MAX_SHARED_WORDS = 8 << 10
_WORDS_IN_FLIGHT = 8
_SIGN = -(1 << 63)


class TileStates:
    """What the blocks of a chain tell each other, in one buffer that one launch clears.

    It has each tile's state, each line's extremes and count of finished tiles, and the ticket.
    """

    def __init__(
        self, scan: ScanLoop, seeds: State, lines: Scalar, tiles: Scalar, extremes: int
    ) -> None:
        self._scan, self._seeds, self._lines, self._tiles = scan, seeds, lines, tiles
        self._words, self._extremes = sum(map(gpu.word_count, scan.state)), extremes
        self._window = min(TUNING.look_back_tiles, _MAX_SHARED_WORDS // self._words)
        self._ticket = lines * (tiles * self._words + extremes + 1)
        slots = tensors.buffer([self._ticket + 1], word := types.integer(64))
        self._slots = structured.fill(constant(_NOTHING, word), slots)

    def take_ticket(self) -> Scalar:
        """Takes the next tile from a counter, so a block waits only for ones that have started."""
        held = gpu.shared([], word := types.integer(64))
        with control.when(gpu.thread().eq(0)):
            tensors.store(Atomic(self._slots, self._ticket).fetch_add(constant(1, word)), held)
        gpu.barrier()
        return index(tensors.load(held))

    def _cells(self, line: Scalar, tile: Scalar) -> list[Atomic]:
        first = (tile * self._lines + line) * self._words
        return [Atomic(self._slots, first + number) for number in range(self._words)]

    def publish_total(self, line: Scalar, tile: Scalar, total: State) -> None:
        with control.when(tile > 0):
            self._publish(line, tile, total, _TOTAL)

    def publish_prefix(self, line: Scalar, tile: Scalar, prefix: State, total: State) -> None:
        self._publish(line, tile, self._scan.extend(prefix, total, tile.eq(0)), _PREFIX)

    def _publish(self, line: Scalar, tile: Scalar, state: State, tag: int) -> None:
        words = (word for each in state for word in gpu.to_words(each))
        with control.when(tile + 1 < self._tiles):
            for cell, word in zip(self._cells(line, tile), words):
                cell.set(word.to(types.integer(64)) | tag << 32)

    def _read(self, line: Scalar, tile: Scalar) -> list[Scalar]:
        return [cell.get() for cell in self._cells(line, tile)]

    def _wait_for(
        self, line: Scalar, tile: Scalar, min_tag: Index, read: Sequence[Scalar] = ()
    ) -> tuple[State, Scalar]:
        """Returns a state whose words have one tag, and whether it is a prefix."""

        def is_early(_: Scalar, first: Scalar, *others: Scalar) -> Scalar:
            torn = ((other >> 32).ne(first >> 32) for other in others)
            return functools.reduce(operator.or_, torn, index(first >> 32) < min_tag)

        def back_off(pause: Scalar, *_: Scalar) -> list[Scalar]:
            gpu.sleep(pause)
            return [(pause * 2).min(TUNING.max_pause_ns), *self._read(line, tile)]

        pause = constant(TUNING.first_pause_ns, types.integer(32))
        _, *found = control.repeat([pause, *(read or self._read(line, tile))], is_early, back_off)
        words = (each.to(types.integer(32)) for each in found)
        state = [gpu.from_words(words, element) for element in self._scan.state]
        return state, (found[0] >> 32).eq(_PREFIX)

    def nearest_prefix(
        self, line: Scalar, tile: Scalar, keep: Callable[[State, Scalar], object] | None = None
    ) -> Scalar:
        """A warp finds how many totals follow it. `keep` gets each state and its distance."""

        def look(distance: Scalar) -> list[Scalar]:
            min_tag = select(distance.eq(self._window - 1), _PREFIX, _TOTAL)
            state, is_prefix = self._wait_for(line, tile - 1 - distance, min_tag)
            if keep:
                keep(state, distance)
            return [is_prefix]

        def further(passed: Scalar, _: Scalar) -> list[Scalar]:
            looks = (distance := passed + gpu.lane()) < tile.min(self._window)
            prefixes = gpu.ballot(control.branch(looks, lambda: look(distance), lambda: [looks])[0])
            return [passed + index(call_math("cttz", prefixes)), prefixes.eq(0)]  # cttz(0) is 32

        return index(control.repeat([0, tile > 0], lambda _, goes_on: goes_on, further)[0])

    def exchange(self, line: Scalar, tile: Scalar, total: State) -> State:
        """The whole block calls this with its tile's total, and gets the tile's prefix."""
        seen, found = SharedStates(self._scan, self._window), SharedStates(self._scan, 1)
        with control.when(gpu.thread() < WARP):
            with control.when(gpu.lane().eq(0)):
                self.publish_total(line, tile, total)
            nearest = self.nearest_prefix(line, tile, seen.store)
            gpu.warp_barrier()

            def step(done: Scalar, *prefix: Scalar) -> State:
                return self._scan.combine(prefix, seen.load(nearest - 1 - done))

            with control.when(gpu.lane().eq(0)):
                prefix = control.branch(
                    tile.eq(0),
                    lambda: self._seeds,
                    lambda: control.fold(0, nearest, seen.load(nearest), step),
                )
                self.publish_prefix(line, tile, prefix, total)
                found.store(prefix, 0)
        gpu.barrier()
        return found.load(0)

    def fold_from(self, line: Scalar, tile: Scalar, nearest: Scalar) -> State:
        """One thread's prefix, from the `nearest` of a line that goes in step with its own."""
        batch, first = max(1, _WORDS_IN_FLIGHT // self._words), tile - 1 - nearest

        def step(start: Scalar, *carried: Scalar) -> State:
            prefix, tiles = list(carried), [(start + n).min(tile - 1) for n in range(batch)]
            for n, (at, read) in enumerate([(at, self._read(line, at)) for at in tiles]):
                min_tag = select(at.eq(first), _PREFIX, _TOTAL)
                state, is_prefix = self._wait_for(line, at, min_tag, read)
                further = either(is_prefix, state, self._scan.combine(prefix, state))
                prefix = either(start + n < tile, further, prefix)
            return prefix

        return list(control.fold(first.max(0), tile, self._seeds, step, step=batch))

    def _summary(self, line: Scalar, number: int) -> Atomic:
        return Atomic(self._slots, (self._tiles * self._words + number) * self._lines + line)

    def merge_ranks(self, line: Scalar, ranks: Sequence[Scalar]) -> None:
        """With the sign flipped, the 0 that they start from is the least."""
        for number, rank in enumerate(ranks):
            self._summary(line, number).unsigned_max(rank ^ _SIGN)

    def ranks(self, line: Scalar) -> list[Scalar]:
        return [self._summary(line, number).get() ^ _SIGN for number in range(self._extremes)]

    def finishes_last(self, line: Scalar) -> Scalar:
        """Thread 0 asks, after a barrier. If true, the stores of all the line's tiles are done."""

        def count() -> list[Scalar]:
            fence()
            done = self._summary(line, self._extremes).fetch_add(constant(1, types.integer(64)))
            with control.when(is_last := index(done).eq(self._tiles - 1)):
                fence()
            return [is_last]

        is_last: Scalar = control.branch(gpu.thread().eq(0), count, lambda: [boolean(False)])[0]
        return is_last
