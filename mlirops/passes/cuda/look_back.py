"""How the blocks of a single-pass scan learn the prefix of their tiles.

A block publishes its tile's total, and later the prefix up to the tile's end. Its threads look at
one earlier tile each, and it folds their totals from left to right, from the nearest prefix. A
prefix is that same fold, so the bits do not depend on which one was ready.

Each 32 bits of a state share one atomic word with their tag, so no fence is needed.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

from mlirops.emit import control, gpu, structured, tensors, types
from mlirops.emit.atomics import Atomic
from mlirops.emit.scalar import Index, Scalar, call_math, constant, index, select
from mlirops.passes.cuda.warp_tile import State
from mlirops.passes.match.scan_loop import ScanLoop

_NOTHING, _TOTAL, _PREFIX = range(3)
_MAX_SHARED_WORDS = 8 << 10


class TileStates:
    """What is known of each tile of each line, and after that the next ticket."""

    def __init__(self, scan: ScanLoop, lines: Scalar, tiles: Scalar) -> None:
        self._scan, self._tiles = scan, tiles
        self._words = sum(map(gpu.word_count, scan.state))
        self._window = min(gpu.BLOCK, _MAX_SHARED_WORDS // self._words)
        self._ticket = lines * tiles * self._words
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
        first = (line * self._tiles + tile) * self._words
        return [Atomic(self._slots, first + number) for number in range(self._words)]

    def _publish(self, line: Scalar, tile: Scalar, state: State, tag: int) -> None:
        words = (word for each in state for word in gpu.to_words(each))
        with control.when(gpu.thread().eq(0) & (tile + 1 < self._tiles)):
            for cell, word in zip(self._cells(line, tile), words):
                cell.set(word.to(types.integer(64)) | tag << 32)

    def _wait_for(self, line: Scalar, tile: Scalar, min_tag: Index) -> tuple[State, Scalar]:
        """Returns a state whose words have one tag, and whether it is a prefix."""
        cells = self._cells(line, tile)

        def read(*_: Scalar) -> list[Scalar]:
            return [cell.get() for cell in cells]

        def is_early(first: Scalar, *others: Scalar) -> Scalar:
            torn = ((other >> 32).ne(first >> 32) for other in others)
            return functools.reduce(operator.or_, torn, index(first >> 32) < min_tag)

        found = control.repeat(read(), is_early, read)
        words = (each.to(types.integer(32)) for each in found)
        state = [gpu.from_words(words, element) for element in self._scan.state]
        return state, (found[0] >> 32).eq(_PREFIX)

    def _look_back(self, line: Scalar, tile: Scalar) -> Any:
        """Folds the earlier tiles' totals onto the nearest published prefix, and returns that."""
        seen = [gpu.shared([self._window], element) for element in self._scan.state]
        nearest_of_warps = gpu.shared([gpu.WARPS], types.index())
        distance = gpu.thread()

        def look() -> list[Scalar]:
            min_tag = select(distance.eq(self._window - 1), _PREFIX, _TOTAL)
            state, is_prefix = self._wait_for(line, tile - 1 - distance, min_tag)
            for value, slots in zip(state, seen):
                tensors.store(value, slots, distance)
            return [is_prefix]

        looks = distance < tile.min(self._window)
        prefixes = gpu.ballot(control.branch(looks, look, lambda: [looks])[0])
        with control.when(gpu.lane().eq(0)):
            nearest = select(
                prefixes.eq(0), gpu.BLOCK, distance + index(call_math("cttz", prefixes))
            )
            tensors.store(nearest, nearest_of_warps, gpu.warp())
        gpu.barrier()
        each = (tensors.load(nearest_of_warps, warp) for warp in range(gpu.WARPS))
        nearest = functools.reduce(Scalar.min, each)

        def at(position: Scalar) -> State:
            return [tensors.load(slots, position) for slots in seen]

        def step(done: Scalar, *prefix: Scalar) -> State:
            return self._scan.combine(prefix, at(nearest - 1 - done))

        return control.fold(0, nearest, at(nearest), step)

    def exchange(self, line: Scalar, tile: Scalar, total: State, seeds: State) -> State:
        """The whole block calls this with its tile's total, and gets the tile's prefix."""

        def later() -> Any:
            self._publish(line, tile, total, _TOTAL)
            return self._look_back(line, tile)

        prefix: State = control.branch(tile.eq(0), lambda: seeds, later)
        self._publish(line, tile, self._scan.extend(prefix, total, tile.eq(0)), _PREFIX)
        return prefix
