"""A scatter: atomics where order cannot matter, and else a stable sort of the updates by row."""

from __future__ import annotations

import functools
from collections.abc import Callable

from mlirops.dialect.fusion import Elementwise
from mlirops.dialect.indexing import NO_ROW
from mlirops.dialect.scatter_nd import EXACT_IN_ANY_ORDER, ScatterND, only_step
from mlirops.emit import control, gpu, rewrite, tensors, types, vectors
from mlirops.emit.atomics import Atomic
from mlirops.emit.scalar import Index, Scalar, index, select
from mlirops.emit.types import Value
from mlirops.passes.cuda.forms import long_runs
from mlirops.passes.cuda.forms.sort import sort_rows
from mlirops.passes.cuda.tuning import TUNING
from mlirops.passes.match.gather import tile_of_rows


class Scatter(ScatterND):
    def _takes_atomics(self, sizes: list[Index]) -> bool:
        element, block = tensors.element_type(self.data), rewrite.body(self.operation)
        if types.bits(element) < 32 or types.is_complex(element):
            return False
        # Rows that replace each other in any order, element by element, would end up mixed.
        replaces_rows = len(sizes) > 1 and not rewrite.users(block.arguments[0])
        is_free = bool(self.get("unordered")) and not replaces_rows
        return is_free or only_step(block) in EXACT_IN_ANY_ORDER

    def _apply(
        self,
        start: Callable[[], None],
        rows: Value,
        changes: Elementwise,
        result: Value,
        sizes: list[Index],
    ) -> None:
        step = only_step(rewrite.body(self.operation))
        width = tensors.product(sizes[1:])
        has_work = tensors.dim(rows, 0).min(tensors.dim(result, 0)) > 0
        if self._takes_atomics(sizes):
            start()
            with control.when(has_work):
                self._atomically(rows, changes, result, width, step)
            return
        # The sort comes first, so that the caller's `out` is untouched if it runs out of memory.
        count, word = select(has_work, tensors.dim(rows, 0), index(0)), types.integer(64)
        targets, order = (tensors.buffer([index(1), count], each) for each in (types.index(), word))
        with control.when(has_work):
            sort_rows(
                tensors.unflatten(rows, [index(1), count]),
                lambda row: (row - NO_ROW).to(word, unsigned=True),
                index(sizes[0]).bit_length(),
                [targets, order],
            )
        start()
        self._row_by_row(targets, order, changes, result, sizes)

    def _combine(self, old: Scalar, update: Scalar) -> Scalar:
        return rewrite.inline(rewrite.body(self.operation), [old, update])[0]

    def _atomically(
        self, rows: Value, changes: Elementwise, result: Value, width: Scalar, step: str
    ) -> None:
        def update(number: Scalar, column: Scalar) -> None:
            row = tensors.load(tile_of_rows(rows, number, 1), 0)
            with control.when(row.ne(NO_ROW)):
                target = Atomic(result, row * width + column)
                [change] = changes.apply(
                    [tensors.load(x, number * width + column) for x in changes.arrays]
                )
                target.combine(step, change, lambda old: self._combine(old, change))

        tensors.forall([tensors.dim(rows, 0), width], [], update, variant="with_rows.atomic")

    def _row_by_row(
        self, targets: Value, order: Value, changes: Elementwise, result: Value, sizes: list[Index]
    ) -> None:
        """The thread at the first update of a row takes all of that row's, for its own columns.

        Only where they are many and the row is narrow does a warp take them.
        """
        count, width = tensors.dim(targets, 1), tensors.product(sizes[1:])
        has_row = functools.partial(long_runs.has_row, targets)
        has_shuffles = not types.is_complex(tensors.element_type(result))
        is_narrow = width < TUNING.ordered_thread_from_width

        def change(at: Scalar) -> Scalar:
            return changes.apply([tensors.load(each, at) for each in changes.arrays])[0]

        def walk(lanes: int, first: Scalar, part: Scalar) -> None:
            def load(array: Value, row: Scalar) -> Scalar:
                at = row * width + part * lanes
                return vectors.load(array, [at], lanes) if lanes > 1 else tensors.load(array, at)

            def has_more(steps: int, at: Scalar, _: Scalar) -> Scalar:
                return has_row(at + (steps - 1), row)

            def take(steps: int, at: Scalar, so_far: Scalar) -> list[Scalar]:
                numbers = (index(tensors.load(order, 0, at + n)) for n in range(steps))
                updates = [changes.apply([load(x, n) for x in changes.arrays])[0] for n in numbers]
                return [at + steps, functools.reduce(self._combine, updates, so_far)]

            row = tensors.load(targets, 0, first)
            is_own = row.ne(NO_ROW) & ~has_row(first - 1, row)
            if has_shuffles:
                is_own &= ~control.both(
                    is_own & is_narrow, lambda: long_runs.is_long(targets, first, row)
                )
            with control.when(is_own):
                state = [first, load(result, row)]
                for steps in (TUNING.duplicates_in_flight, 1):
                    state = control.repeat(
                        state, functools.partial(has_more, steps), functools.partial(take, steps)
                    )
                if lanes > 1:
                    vectors.store(state[1], result, [row * width + part * lanes])
                else:
                    tensors.store(state[1], result, row * width + part)

        def in_lanes(lanes: int) -> list[Value]:
            body = functools.partial(walk, lanes)
            return tensors.forall([count, width // lanes], [], body, variant="runs")

        wide = gpu.lanes_for([tensors.element_type(result)]) if sizes[1:] else 1
        cases = [((width % wide).eq(0), lambda: in_lanes(wide))] if wide > 1 else []
        control.first_of(cases, lambda: in_lanes(1))
        if has_shuffles:
            with control.when(is_narrow):
                long_runs.fold_by_warps(targets, order, change, self._combine, result, width)
