"""One pass of a sum, which adds blocks along the middle dim of (outer, length, inner)."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, constant, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.match.sum_terms import Adder, add

BLOCK = 16  # terms that are added one after another
RUNS_AT_ONCE = 8
_SMALL_SLAB = 2 * BLOCK  # so that each of its columns is one block

# From a row, a column and a count, these fill a part of the sums. `OneSum` has no count.
Stretch = Callable[[Scalar, Scalar, Scalar, Value], Value]
OneSum = Callable[[Scalar, Scalar, Value], Value]


class Loops(Protocol):
    """How a target covers the sums of a pass, which are `rows` of `width` in a flat array."""

    def stretches(
        self, target: Value, rows: Scalar, width: Scalar, body: Stretch, variant: str
    ) -> Value:
        """Calls `body` for stretches that each lie in one row."""

    def each(self, target: Value, rows: Scalar, width: Scalar, body: OneSum) -> Value:
        """Calls `body` for each sum."""


class Watch(NamedTuple):
    """While it is on, a sum that may have overflowed sets the 0-d buffer `flag`."""

    is_on: Scalar
    flag: Value

    @classmethod
    def start(cls, is_on: Scalar) -> Watch:
        word = types.integer(32)
        return cls(is_on, tensors.store(constant(0, word), tensors.buffer([], word)))

    def report(self, wrong: Scalar) -> None:
        with control.when(wrong.ne(0)):
            tensors.store(wrong.like(1), self.flag)

    def has_seen_any(self) -> Scalar:
        return rewrite.rarely(tensors.load(self.flag).ne(0))


class Blocks(NamedTuple):
    """From (outer, length, inner) to (outer, blocks, inner), on flat arrays.

    `read` makes a term of an element of each source. Inside a task, `to_read` gives how many of
    some terms it has to read: all, unless nothing will use the sums.
    """

    loops: Loops
    read: Callable[[Sequence[Scalar]], Scalar]
    to_read: Callable[[Scalar], Scalar]
    adder: Adder
    watch: Watch | None
    target: Value
    sources: Sequence[Value]
    outer: Scalar
    length: Scalar
    blocks: Scalar

    def emit(self, inner: Scalar, block: Scalar) -> Any:
        def term_by_term(sums: Value) -> Value:
            """Checked integers have been watched in their registers."""
            return sums if self.adder.overflow else self._watched(sums)

        is_small = (inner > 1) & (inner * self.length <= _SMALL_SLAB)
        cases = [
            (is_small, lambda: [term_by_term(self._slabs(inner))]),
            (inner > 1, lambda: [self._columns(inner)]),
            (self.length <= BLOCK, lambda: [term_by_term(self._short_rows())]),
        ]
        return control.first_of(cases, lambda: [self._rows(block)])

    def _step(self, is_first: Scalar, *at: Scalar) -> list[Scalar]:
        count = len(self.sources)
        terms = [self.read(at[n : n + count]) for n in range(0, len(at) - 1, count)]
        return [self.adder.step(is_first, at[-1], terms)]

    def _watched(self, sums: Value) -> Value:
        """Counts the suspects, in a sum of the form that mlirops-sum-lanes takes."""
        word = types.integer(32)

        def count(total: Scalar, so_far: Scalar) -> list[Scalar]:
            found = self.adder.is_suspect(total).to(word)
            return [select(structured.position(1).eq(0), found, so_far + found)]

        if self.watch is not None:
            with control.when(self.watch.is_on):
                ins, outs = [(sums, "a")], [(tensors.allocate([1], word), "o")]
                [found] = structured.generic("oa", ins, outs, count, "a", variant="suspects")
                self.watch.report(tensors.load(found, 0))
        return sums

    def _totals(
        self, target: Value, first: Callable[[], Scalar], gap: Index, **marks: rewrite.Mark
    ) -> Value:
        """Each sum term by term, from the position `first()` on."""

        def total() -> Scalar:
            def term(at: Scalar) -> Scalar:
                return self.adder.widened(self.read([tensors.load(x, at) for x in self.sources]))

            def step(number: Scalar, so_far: Scalar) -> list[Scalar]:
                return [add(so_far, term(start + number * gap))]

            start, count = first(), self.to_read(self.length)
            result: Scalar = control.fold(1, count, [self.adder.first(term(start))], step)[0]
            return result

        def checked(_: Scalar, wrong: Scalar) -> list[Scalar]:
            exact = total()
            return [exact.to(wrong.type), wrong | self.adder.excess(exact)]

        if self.watch is None or not self.adder.overflow:
            return structured.elementwise([], [target], lambda: [total()], **marks)[0]
        element = tensors.element_type(target)
        none = structured.fill(constant(0, element), tensors.allocate([], element))
        outs = [(target, "i"), (none, "")]
        sums, wrong = structured.generic("i", [], outs, checked, "i", **marks)
        self.watch.report(tensors.load(wrong))
        return sums

    def _short_rows(self) -> Value:
        def first() -> Scalar:
            return structured.position(0) * self.length

        return self._totals(self.target, first, 1, short_sums=True)

    def _slabs(self, inner: Scalar) -> Value:
        """Sums small slabs term by term, since a few short columns are not worth a vector."""

        def sum_slab(row: Scalar, column: Scalar, _: Scalar, part: Value) -> Value:
            def first() -> Scalar:
                return row * self.length * inner + column + structured.position(0)

            return self._totals(part, first, inner)

        return self.loops.stretches(self.target, self.outer, inner, sum_slab, "sum_slabs")

    def _rows(self, block: Scalar) -> Value:
        def step(*at: Scalar) -> list[Scalar]:
            return self._step(structured.position(1).eq(0), *at)

        def sum_block(row: Scalar, number: Scalar, part: Value) -> Value:
            start, count = tensors.tile_of(number, block, self.length)
            taken = Window([row * self.length + start], [self.to_read(count)])
            terms = [(taken.of(each), "a") for each in self.sources]
            marks = {"variant": "row_sum", **self.adder.marks()}
            return structured.generic("oa", terms, [(part, "o")], step, "a", **marks)[0]

        return self._watched(self.loops.each(self.target, self.outer, self.blocks, sum_block))

    def _columns(self, inner: Scalar) -> Value:
        """A block's rows lie `blocks` apart, so the pass adds long runs however narrow a row is."""
        run, slab = self.blocks * inner, self.length * inner

        def sum_stretch(row: Scalar, column: Scalar, width: Scalar, part: Value) -> Value:
            def add_runs(count: int, start: Scalar, sums: Value) -> list[Value]:
                size = (slab - start).min(width)
                runs = [Window([row * slab + start + n * run], [size]) for n in range(count)]
                terms = [(each.of(source), "i") for each in runs for source in self.sources]
                used, step = Window([0], [size]), functools.partial(self._step, start.eq(column))
                outs = [(used.of(sums), "i")]
                [added] = structured.generic("i", terms, outs, step, variant=f"run_sum.{count}")
                return [used.put(added, sums)]

            # Whole runs are added several at a time, which saves loads and stores of the sums.
            stride, end = RUNS_AT_ONCE * run, self.to_read(slab)
            ragged = column + (end - column - width + run) // stride * stride
            several, single = (functools.partial(add_runs, n) for n in (RUNS_AT_ONCE, 1))
            sums = control.fold(column, ragged, [part], several, step=stride)
            return self._watched(*control.fold(ragged, end, sums, single, step=run))

        return self.loops.stretches(self.target, self.outer, run, sum_stretch, "sum_columns")
