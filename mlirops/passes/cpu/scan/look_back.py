"""A long scan on many threads, in one pass over memory.

The axis is cut into chunks of a fixed size. A thread scans a chunk into scratch, publishes its
total, folds the earlier totals from left to right, and writes `prefix, local` while the scratch is
still in cache. So the bits do not depend on who did what, and since the next prefix is a chunk's
last output, a sum of non-negative values never decreases. A chunk of a row whose prefix is known
from the start needs no scratch.

No thread blocks on another: if an earlier total is late, it computes that total too.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from mlirops.dialect.scan import scan_generic
from mlirops.emit import control, machine, native, rewrite, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.scan_loop import ScanLoop

# What is known of a chunk: nothing, its own total, or also the total of all up to its end.
_NOTHING, _TOTAL, _PREFIX = range(3)
_NO_CHUNK = -1
_PATIENCE = 1000  # iterations of a spin loop, some tens of microseconds


def chunk_elements(scan: ScanLoop, tuning: Tuning) -> int:
    state_bytes = sum(types.bits(element) // 8 for element in scan.state)
    return max(tuning.chain_up_to_columns, tuning.chunk_bytes >> (state_bytes - 1).bit_length())


class Chain:
    def __init__(self, scan: ScanLoop, seeds: Sequence[Scalar], tuning: Tuning) -> None:
        self.scan, self.seeds, self.tuning = scan, seeds, tuning
        self.outer, self.length, *self.inner = map(index, tensors.shape(scan.sources[0]))
        self.loops = "oai" if self.inner else "oa"
        self.width = tensors.product(self.inner)
        self.capacity = chunk_elements(scan, tuning)
        self.steps: Index = self.capacity // self.width if self.inner else self.capacity
        self.chunks = self.length.ceil_div(self.steps)
        states = tensors.buffer([self.outer * self.chunks], native.word_type())
        self.states = structured.fill(native.word(_NOTHING), states)
        self.totals, self.prefixes = (
            [tensors.buffer([self.outer, self.chunks, self.width], each) for each in scan.state]
            for _ in range(2)
        )

    def emit(self, totals: bool) -> list[Value]:
        """Returns the scanned arrays, then the totals if they are wanted."""
        chain, unit = rewrite.to_attribute("chain"), ir.UnitAttr.get()
        counts = [self.chunks, self.outer]  # so that threads tend to be in different rows
        results = tensors.forall(
            counts, self.scan.targets, self._chunk, variant=chain, one_by_one=unit
        )
        return [*results, *(self._row_totals() if totals else [])]

    def _chunk(self, chunk: Scalar, row: Scalar, *wholes: Value) -> list[tensors.Part]:
        window, _ = self._windows(row, chunk)
        targets = [*map(window.of, wholes)]
        staged = functools.partial(self._through_scratch, row, chunk, targets)
        if self.inner or not targets:
            parts = staged()
        else:
            has_prefix = self._state_before(row, chunk).eq(_PREFIX)
            parts = control.branch(has_prefix, lambda: self._directly(row, chunk, targets), staged)
        return [(part, window) for part in parts]

    def _directly(self, row: Scalar, chunk: Scalar, targets: list[Value]) -> list[Value]:
        """Scans a chunk with a known prefix into `targets`, bit for bit as `_through_scratch`."""
        scan, prefix = self.scan, self._known_prefix(row, chunk, index(0))

        def write(local: Sequence[Scalar]) -> list[Scalar]:
            return scan.write(scan.extend(prefix, local, chunk.eq(0)))

        parts = self._scan_chunk(row, chunk, targets, write, "chunk_rows.direct")
        return self._with_first_output(self._fold_totals(row, chunk), parts)

    def _through_scratch(self, row: Scalar, chunk: Scalar, targets: list[Value]) -> list[Value]:
        def scan_one(current: Scalar, *scratch: Value) -> list[control.Carried]:
            _, used = self._windows(row, current)
            variant = "chunk_columns" if self.inner else "chunk_rows"
            parts = self._scan_chunk(row, current, [*map(used.of, scratch)], list, variant)
            filled, late = [*map(used.put, parts, scratch)], self._find_late(row, chunk)
            # Another's chunk has taken the scratch, so our own is scanned last.
            again = select(current.eq(chunk), _NO_CHUNK, chunk)
            return [select(late.eq(_NO_CHUNK), again, late), *filled]

        start: list[control.Carried] = [chunk, *map(self._scratch, self.scan.state)]
        _, *scratch = control.repeat(start, lambda current, *_: current.ne(_NO_CHUNK), scan_one)
        prefix, (_, local) = self._fold_totals(row, chunk), self._windows(row, chunk)
        return self._apply(chunk, prefix, [*map(local.of, scratch)], targets)

    def _scratch(self, element: ir.Type) -> Value:
        flat = tensors.allocate([self.capacity], element)
        used = Window([0], [self.steps * self.width]).of(flat)
        return tensors.unflatten(used, [1, self.steps, *self.inner])

    def _windows(self, row: Scalar, chunk: Scalar) -> tuple[Window, Window]:
        """Where a chunk lies in the arrays, and in scratch."""
        start, rank = chunk * self.steps, len(self.loops)
        sizes: list[Index] = [1, (self.length - start).min(self.steps), *self.inner]
        offsets: list[Index] = [row, start, 0]
        return Window(offsets[:rank], sizes), Window([0] * rank, sizes)

    def _new_carry(self, element: ir.Type) -> Value:
        bounded = [size.min(self.tuning.chain_up_to_columns) for size in self.inner]
        return tensors.allocate([1, *bounded], element)

    def _at(self, column: Scalar) -> list[Index]:
        """A column's position in a carry."""
        return [0, column] if self.inner else [0]

    def _state(self, row: Scalar, chunk: Scalar) -> native.Cell:
        return native.Cell(native.buffer_address(self.states))[row * self.chunks + chunk]

    def _by_width(self, emit: Callable[[ir.Attribute], list[Value]], variant: str) -> Any:
        """Emits a loop over a chunk as `variant`, and again for columns too few for a vector."""
        usual, narrow = map(rewrite.to_attribute, (variant, "chunk_narrow"))
        if not self.inner:
            return emit(usual)
        is_narrow = self.width <= self.tuning.lanes(self.scan.state)
        return control.branch(is_narrow, lambda: emit(narrow), lambda: emit(usual))

    def _scan_chunk(
        self, row: Scalar, chunk: Scalar, targets: list[Value], write: control.Body, variant: str
    ) -> list[Value]:
        """Scans a chunk as if nothing came before it, and publishes its total."""
        scan, count = self.scan, len(targets)
        sources = [*map(self._windows(row, chunk)[0].of, scan.sources)]
        zeros = [constant(-0.0 if types.is_float(each) else 0, each) for each in scan.state]
        carries = [structured.fill(zero, self._new_carry(zero.type)) for zero in zeros]

        def emit(variant: ir.Attribute) -> list[Value]:
            # With a neutral seed, no step need ask whether it is the first.
            parts = scan.read, scan.combiner.opview, write, scan.exclusive
            seeded = scan.has_neutral_zeros()
            results = scan_generic(
                sources, targets, carries, *parts, seeded=seeded, variant=variant
            )
            if self.inner:
                rewrite.inline_calls(results[0].owner.operation)
            return results

        results: list[Value] = self._by_width(emit, variant)
        with control.loop(0, self.width) as column:
            for carry, totals in zip(results[count:], self.totals):
                tensors.store(tensors.load(carry, *self._at(column)), totals, row, chunk, column)
        self._state(row, chunk).update("max", _TOTAL)
        return results[:count]

    def _state_before(self, row: Scalar, chunk: Scalar) -> Scalar:
        state = self._state(row, (chunk - 1).max(0)).get(atomic=True)
        return select(chunk.eq(0), _PREFIX, state)

    def _known_prefix(self, row: Scalar, chunk: Scalar, column: Scalar) -> Any:
        return control.branch(
            chunk.eq(0),
            lambda: self.seeds,
            lambda: [tensors.load(each, row, chunk - 1, column) for each in self.prefixes],
        )

    def _look_back(self, row: Scalar, chunk: Scalar, patience: int) -> tuple[Scalar, Scalar]:
        """Walks back over published totals. Returns where it stopped, and the state before that."""
        state_before = functools.partial(self._state_before, row)

        def goes_on(at: Scalar, state: Scalar, waited: Scalar) -> Scalar:
            return state.eq(_TOTAL) | (state.eq(_NOTHING) & (waited < patience))

        def step(at: Scalar, state: Scalar, waited: Scalar) -> list[Scalar]:
            with control.when(state.eq(_NOTHING)):
                machine.pause()
            at = select(state.eq(_TOTAL), at - 1, at)
            return [at, state_before(at), waited + 1]

        at, state, _ = control.repeat([chunk, state_before(chunk), 0], goes_on, step)
        return at, state

    def _find_late(self, row: Scalar, chunk: Scalar) -> Scalar:
        at, state = self._look_back(row, chunk, _PATIENCE)
        return select(state.eq(_NOTHING), at - 1, _NO_CHUNK)

    def _fold_totals(self, row: Scalar, chunk: Scalar) -> list[Value]:
        """Returns the prefix of `chunk`, and publishes that of the next."""
        start, _ = self._look_back(row, chunk, patience=0)

        def fold_column(column: Scalar, *carries: Value) -> list[Value]:
            def with_total(at: Scalar, *prefix: Scalar) -> list[Scalar]:
                total = [tensors.load(totals, row, at, column) for totals in self.totals]
                return self.scan.extend(prefix, total, at.eq(0))

            known = self._known_prefix(row, start, column)
            prefix = control.fold(start, chunk, known, with_total)
            for value, prefixes in zip(with_total(chunk, *prefix), self.prefixes):
                tensors.store(value, prefixes, row, chunk, column)
            return [tensors.store(p, carry, *self._at(column)) for p, carry in zip(prefix, carries)]

        init = [self._new_carry(element) for element in self.scan.state]
        prefix: list[Value] = control.fold(0, self.width, init, fold_column)
        self._state(row, chunk).update("max", _PREFIX)
        return prefix

    def _apply(
        self, chunk: Scalar, prefix: list[Value], local: list[Value], targets: list[Value]
    ) -> list[Value]:
        if not targets:
            return []
        scan, count, loops = self.scan, len(prefix), self.loops
        prefixes = [(each, loops.replace("a", "")) for each in prefix]
        at_start = chunk.eq(0)

        def emit(variant: ir.Attribute) -> list[Value]:
            return structured.generic(
                loops,
                prefixes + [(each, loops) for each in local],
                [(target, loops) for target in targets],
                lambda *at: scan.write(scan.extend(at[:count], at[count : 2 * count], at_start)),
                variant=variant,
            )

        return self._with_first_output(prefix, self._by_width(emit, "chunk_prefix"))

    def _with_first_output(self, prefix: list[Value], parts: list[Value]) -> list[Value]:
        """In an exclusive scan, nothing local comes before a chunk's first output."""
        if not self.scan.exclusive:
            return parts
        loops, first = self.loops, Window([0] * len(self.loops), [1, 1, *self.inner])
        ins = [(each, loops.replace("a", "")) for each in prefix]
        outs = [(first.of(part), loops) for part in parts]
        firsts = structured.generic(loops, ins, outs, lambda *at: self.scan.write(at[: len(ins)]))
        return [first.put(*pair) for pair in zip(firsts, parts)]

    def _row_totals(self) -> list[Value]:
        def last_prefix() -> list[Scalar]:
            column = structured.position(1) if self.inner else 0
            at = structured.position(0), self.chunks - 1, column
            return [tensors.load(prefixes, *at) for prefixes in self.prefixes]

        init = [carry.owner.operands[1] for carry in self.scan.carries]
        return structured.elementwise([], init, last_prefix)
