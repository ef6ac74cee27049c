"""Folds in vectors, along the loop whose terms are cheapest to load, and on all threads.

A last, partial vector overlaps the one before it, so no load needs a mask. A fold with too few
results for the threads is cut into blocks of terms, whose states a second kernel merges in order.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence

from mlir import ir

from mlirops.emit import control, machine, native, tensors, types, vectors
from mlirops.emit.scalar import Scalar, boolean, index, select
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.fold import Fold, State, ramp

_MAX_BLOCK = 1 << 15  # terms, so that a position in a block fits in 16 bits


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    fold = Fold(op)
    # Positions must rise in each lane. A tie goes to the loop that is stored in vectors.
    loops = [*fold.kept[::-1], *fold.reduced[::-1][: 1 if fold.has_position else None]]
    costs = {loop: fold.cost_along(loop) for loop in loops}
    best, *others = sorted(loops, key=costs.__getitem__)
    results, lanes = fold.result_buffers(), _lanes(fold, tuning)

    def in_vectors(loop: int, lanes: int | None, count: int = 1) -> control.Body:
        kind = _Rows if loop in fold.reduced else _Columns
        return lambda: kind(fold, results, loop, lanes, count, tuning).emit(loop == best)

    cases, is_long, across = [], fold.sizes[best] >= lanes, min(lanes, tuning.fold_strided_lanes)
    if best in fold.reduced and others and not fold.is_logical:  # lanes take long to merge
        is_long &= (fold.sizes[best] >= tuning.fold_rows_from) | (fold.sizes[others[0]] < across)
    if fold.steps <= tuning.fold_unrolls_up_to_ops:
        is_longer = is_long & (fold.sizes[best] >= lanes * tuning.fold_vectors)
        cases.append((is_longer, in_vectors(best, lanes, tuning.fold_vectors)))
    cases.append((is_long, in_vectors(best, lanes)))
    cases += [(fold.sizes[loop] >= across, in_vectors(loop, across)) for loop in others[:1]]
    control.first_of([] if fold.has_complex else cases, in_vectors(best, None))
    fold.replace(results)


def _position_type(fold: Fold) -> ir.Type:
    return types.integer(max(16, *map(types.bits, fold.state[:-1] or fold.state)))


def _widest(fold: Fold) -> int:
    held = [*fold.state[:-1], _position_type(fold)] if fold.has_position else fold.state
    return max(map(types.byte_size, [*held, *fold.loaded]))


def _lanes(fold: Fold, tuning: Tuning) -> int:
    return max(2, tuning.vector_bytes // _widest(fold))


class _Kernel:
    """Takes `count` vectors of `lanes` at a time along `loop`, which is at least that long."""

    def __init__(
        self,
        fold: Fold,
        results: list[Value],
        loop: int,
        lanes: int | None,
        count: int,
        tuning: Tuning,
    ) -> None:
        self.fold, self.loop, self.lanes, self.count, self.tuning = fold, loop, lanes, count, tuning
        self.width, self.step = fold.sizes[loop], (lanes or 1) * count
        self.result_count, self.length = fold.count(fold.kept), fold.count(fold.reduced)
        self.task = min(_MAX_BLOCK, tuning.fold_task_bytes // _widest(fold))
        self._results = results

    def start(self) -> State:
        return self.fold.start(self.lanes, _position_type(self.fold))

    def terms(self, at: Mapping[int, Scalar], column: Scalar) -> State:
        return self.fold.terms({**at, self.loop: column}, self.loop, self.lanes)

    def split(self, held: Sequence[Scalar]) -> list[State]:
        size = len(self.fold.state)
        return [list(held[n : n + size]) for n in range(0, len(held), size)]

    def in_blocks(self, blocks: Scalar) -> None:
        self._is_whole, self._blocks = blocks.eq(1), blocks
        count = select(self._is_whole, 0, blocks * self.result_count)
        self._partials = [tensors.buffer([count], each) for each in self.fold.state]

    def put(self, state: State, block: Scalar, result: Scalar, gap: Scalar | None = None) -> None:
        """Stores the state of a block. Its lanes are results that lie side by side, or by `gap`."""

        def store(values: State, buffers: list[Value], at: Scalar) -> None:
            for value, buffer in zip(values, buffers):
                if not value.lanes:
                    tensors.store(value, buffer, at)
                elif gap is None:
                    vectors.store(value, buffer, [at])
                else:
                    for lane in range(value.lanes):
                        tensors.store(vectors.lane(value, lane), buffer, at + gap * lane)

        control.branch(
            self._is_whole,
            lambda: store(self.fold.finish(state), self._results, result),
            lambda: store(state, self._partials, block * self.result_count + result),
        )

    def merge_blocks(self) -> None:
        def merge(result: Scalar) -> None:
            def step(block: Scalar, *state: Scalar) -> State:
                at = block * self.result_count + result
                return self.fold.merge(list(state), [tensors.load(x, at) for x in self._partials])

            state = control.fold(0, self._blocks, self.fold.start(), step)
            for value, buffer in zip(self.fold.finish(state), self._results):
                tensors.store(value, buffer, result)

        with control.when(~self._is_whole):
            tensors.forall([self.result_count], [], merge, variant="fold_blocks")


class _Rows(_Kernel):
    """Vectors run along a line of terms. A block is a piece of one line, or a band of lines."""

    def emit(self, is_contiguous: bool) -> None:
        fold, width = self.fold, self.width
        self._others = [loop for loop in fold.reduced if loop != self.loop]
        lines = select(width.eq(0), 0, fold.count(self._others)) if self._others else index(1)
        band, group = ((self.task // each.max(1)).max(1) for each in (width, self.length))
        pieces, bands = width.ceil_div(self.task).max(1), lines.ceil_div(band).max(1)
        self.in_blocks(bands * pieces)

        def task(group_number: Scalar, band_number: Scalar, piece: Scalar) -> None:
            first, count = tensors.tile_of(group_number, group, self.result_count)
            tiles = (
                tensors.tile_of(band_number, band, lines),
                tensors.tile_of(piece, self.task, width),
            )
            with control.loop(first, first + count) as result:
                state = self._block(fold.unravel(result, fold.kept), *tiles)
                self.put(state, band_number * pieces + piece, result)

        groups = self.result_count.ceil_div(group)
        if is_contiguous:
            tensors.forall([groups, bands, pieces], [], task, variant="fold_rows")
        else:  # the lines interleave, so one block of each follows while it is in cache
            by_block = lambda *at: task(at[2], *at[:2])  # noqa: E731
            tensors.forall([bands, pieces, groups], [], by_block, variant="fold_rows")
        self.merge_blocks()

    def _block(
        self, kept: dict[int, Scalar], band: tuple[Scalar, Scalar], piece: tuple[Scalar, Scalar]
    ) -> State:
        fold, (first, count), (begin, size) = self.fold, band, piece

        def line(number: Scalar, *held: Scalar) -> State:
            at = kept | fold.unravel(first + number, self._others)
            return self._line(at, begin, begin + size, number * self.width - begin, held)

        held = self.start() * (self.count + (self.count > 1))
        held = control.fold(0, count, held, line) if self._others else line(index(0), *held)
        states = self.split(held)
        for number, state in enumerate(states[:-1] if fold.has_position else []):
            state[-1] += self._numbers(index(number * (self.lanes or 1)))
        while len(states) > 1:
            states = [*states[2:], fold.merge(*states[:2])]
        [state] = states
        while (half := (state[0].lanes or 1) // 2) and not fold.is_logical:
            halves = (range(half), range(half, 2 * half))
            state = fold.merge(*([vectors.shuffle(x, each) for x in state] for each in halves))
        if self.lanes and fold.is_logical:
            [identity] = fold.start()
            state = [select(self._is_decided(state), identity ^ 1, identity)]
        elif self.lanes:
            state = [vectors.lane(each, 0) for each in state]
        return fold.placed(state, first * self.width + begin)

    def _numbers(self, first: Scalar) -> Scalar:
        """The positions of a vector's lanes."""
        position = _position_type(self.fold)
        return first.to(position) + ramp(self.lanes).to(position)

    def _is_decided(self, truths: Sequence[Scalar]) -> Scalar:
        [identity] = self.fold.start()
        decides = functools.reduce(operator.or_, (x.ne(0) ^ identity.ne(0) for x in truths))
        return vectors.to_bits(decides).ne(0)

    def _line(
        self,
        at: dict[int, Scalar],
        begin: Scalar,
        end: Scalar,
        shift: Scalar,
        held: Sequence[Scalar],
    ) -> State:
        """`held` has a state for each vector of a step, if several, and one for single vectors."""
        fold, lanes = self.fold, self.lanes or 1
        *several, single = self.split(held)
        wide, position = [x for state in several for x in state], _position_type(fold)

        def take_several(column: Scalar, *states: Scalar) -> State:
            """All lanes note the position of the first. `_block` adds their own offsets."""
            terms = (self.terms(at, column + n * lanes) for n in range(self.count))
            pairs = zip(self.split(states), terms)
            return [x for pair in pairs for x in fold.step(*pair, column + shift)]

        def look_further(column: Scalar, _: Scalar) -> State:
            truths = [self.terms(at, column + n * lanes)[0] for n in range(self.count)]
            return [column + self.step, self._is_decided(truths)]

        def take_last(column: Scalar, *state: Scalar) -> State:
            start = column.min(end - lanes)
            taken = fold.step(list(state), self.terms(at, start), self._numbers(start + shift))
            if not self.lanes or fold.is_logical:
                return taken
            is_new = ramp(lanes).to(position) >= (column - start).to(position)
            return [select(is_new, new, old) for new, old in zip(taken, state)]

        if several:
            done = begin + (end - begin & -self.step)
            if fold.is_logical:  # it ends at the first term that decides it
                goes_on = lambda column, is_decided: (column < done) & ~is_decided  # noqa: E731
                _, is_decided = control.repeat([begin, boolean(False)], goes_on, look_further)
                single = [select(is_decided, self.start()[0] ^ 1, single[0])]
                done = select(is_decided, end, done)
            else:
                wide = control.fold(begin, done, wide, take_several, self.step)
            begin = done
        return [*wide, *control.fold(begin, end, single, take_last, lanes)]


class _Columns(_Kernel):
    """Each lane has a result of its own. A strip of vectors goes down a band of terms at a time."""

    _ahead: dict[int, Scalar] | None = None  # the next results, whose gathered rows are prefetched

    def emit(self, is_contiguous: bool) -> None:
        fold, width, tuning = self.fold, self.width, self.tuning
        others = [loop for loop in fold.kept if loop != self.loop]
        outer, task = fold.count(others), self.task * tuning.fold_column_tasks
        self._tile = max(self.step, tuning.column_block_bytes // _widest(fold))
        tiles, span = width.ceil_div(self._tile), width.min(self._tile).max(1)
        has_tasks = outer * tiles >= tuning.fold_blocks_below_tasks
        shortest = (task // span).max(tuning.fold_block_rows).min(_MAX_BLOCK)
        height = select(has_tasks, _MAX_BLOCK, shortest)
        group = (task // (span * self.length).max(1)).max(1)
        self.in_blocks(blocks := self.length.ceil_div(height).max(1))
        after = [loop for loop in fold.kept if loop > self.loop]
        gap = fold.count(after) if after else None

        def run(group_number: Scalar, block: Scalar, tile: Scalar) -> None:
            first, count = tensors.tile_of(group_number, group, outer)
            rows = tensors.tile_of(block, height, self.length)

            def put(at: dict[int, Scalar], state: State, column: Scalar) -> None:
                at, result = {**at, self.loop: column}, index(0)
                for loop in fold.kept:
                    result = result * fold.sizes[loop] + at[loop]
                self.put(fold.placed(state, rows[0]), block, result, gap)

            with control.loop(first, first + count) as number:
                at = fold.unravel(number, others)
                if others and self.lanes and is_contiguous and not fold.cost_along(self.loop):
                    self._ahead = fold.unravel((number + 1).min(outer - 1), others)
                columns = tensors.tile_of(tile, self._tile, width)
                self._tile_of(at, rows, columns, functools.partial(put, at))

        tensors.forall([outer.ceil_div(group), blocks, tiles], [], run, variant="fold_columns")
        self.merge_blocks()

    def _prefetch(self, at: dict[int, Scalar], column: Scalar) -> None:
        if self._ahead is None:
            return
        for array, place in self.fold.indirect_loads({**at, **self._ahead, self.loop: column}):
            first = native.element_address(tensors.as_buffer(array), [place.value])
            size = self.step * types.byte_size(tensors.element_type(array))
            for offset in range(0, size, machine.CACHE_LINE):
                machine.prefetch(first + offset)

    def _tile_of(
        self,
        at: dict[int, Scalar],
        rows: tuple[Scalar, Scalar],
        columns: tuple[Scalar, Scalar],
        put: control.Body,
    ) -> None:
        fold, lanes, start = self.fold, self.lanes or 1, self.start()
        (first, count), (begin, size), band = rows, columns, self.tuning.fold_band_rows
        scratch = [tensors.buffer([self._tile], types.element_of(each.type)) for each in start]
        offsets = range(0, self.step, lanes)

        def strip(top: Scalar, slot: Scalar) -> None:
            column, bottom = (begin + slot).min(self.width - self.step), (top + band).min(count)
            places = [(buffer, slot + offset) for offset in offsets for buffer in scratch]

            def load() -> State:
                if not self.lanes:
                    return [tensors.load(*place) for place in places]
                return [vectors.load(buffer, [n], lanes) for buffer, n in places]

            def take(row: Scalar, *states: Scalar) -> State:
                here = at | fold.unravel(first + row, fold.reduced)
                self._prefetch(here, column)
                terms = (self.terms(here, column + offset) for offset in offsets)
                return [x for pair in zip(self.split(states), terms) for x in fold.step(*pair, row)]

            def keep() -> None:
                for value, (buffer, n) in zip(held, places):
                    vectors.store(value, buffer, [n]) if self.lanes else tensors.store(
                        value, buffer, n
                    )

            def finish() -> None:
                for state, offset in zip(self.split(held), offsets):
                    put(state, column + offset)

            held = control.branch(top.eq(0), lambda: start * self.count, load)
            held = control.fold(top, bottom, held, take)
            control.branch(bottom.eq(count), finish, keep)

        with control.loop(0, count.max(1), band) as top, control.loop(0, size, self.step) as slot:
            strip(top, slot)
