"""A stable radix sort of rows. Each pass is count, exclusive scan and scatter, tile by tile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir
from mlir.dialects import arith

from mlirops.dialect.scan import offsets_of
from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value

TILE = 1 << 14
DIGIT_BITS = 8  # with more, the writes of a pass go to more lines than the cache can follow


class Digit(NamedTuple):
    shift: Scalar
    values: Scalar  # a power of two


class Radix:
    """Sorts each row of `flat` into `results`: the elements, then perhaps where they were."""

    def __init__(
        self, key: ir.Block, flat: Value, rows: Scalar, length: Scalar, *results: Value
    ) -> None:
        self._key_block, self.flat, self.rows, self.length = key, flat, rows, length
        self._results, self.tiles = results, length.ceil_div(TILE)

        def extreme(start: Scalar, pick: Callable[[Scalar, Scalar], Scalar]) -> Scalar:
            step = lambda seen, element: pick(self._key(element), seen)  # noqa: E731
            return structured.reduce([flat], start, step, reduce=True)

        # Digits above the range of the keys need no pass, and sorted rows need only a copy.
        zero = constant(0, rewrite.terminator(key).operands[0].type)
        self._lowest, highest = extreme(~zero, Scalar.min), extreme(zero, Scalar.max)
        pairs = [Window([at], [tensors.dim(flat, 0) - 1]).of(flat) for at in (0, 1)]
        falls = structured.any_of(pairs, lambda a, b: self._key(a) > self._key(b), reduce=True)
        self.bits = select(falls, index((highest - self._lowest).bit_length()), 0)
        room = select(self.bits > DIGIT_BITS, tensors.dim(flat, 0), 0)
        self._scratch = [tensors.buffer([room], tensors.element_type(each)) for each in results]

    def _key(self, element: Scalar) -> Scalar:
        return rewrite.inline(self._key_block, [element])[0].as_unsigned()

    def digit_of(self, element: Scalar, digit: Digit) -> Scalar:
        above_lowest = self._key(element) - self._lowest
        return index(above_lowest >> digit.shift.to(above_lowest.type)) & digit.values - 1

    def take_slot(self, counters: Value, element: Scalar, digit: Digit) -> Scalar:
        """Counts an element under its digit, and returns the count before."""
        at = self.digit_of(element, digit)
        tensors.store((seen := tensors.load(counters, at)) + 1, counters, at)
        return seen

    def buffers(self, passes_left: Scalar) -> list[Value]:
        """The elements go back and forth between the results and scratch, and end in results."""
        is_odd = (passes_left & 1).ne(0).value
        return [arith.select(is_odd, *pair) for pair in zip(self._scratch, self._results)]

    def from_the_lowest_digit(self) -> None:
        passes = self.bits.ceil_div(DIGIT_BITS).max(1)
        width = self.bits.ceil_div(passes)
        with control.loop(0, passes) as number:
            sources, targets = (self.buffers(passes - number - done) for done in (0, 1))
            sources[0] = arith.select(number.eq(0).value, tensors.as_buffer(self.flat), sources[0])
            self.one_pass(Digit(number * width, 1 << width), sources, targets, number.eq(0))

    def one_pass(
        self, digit: Digit, sources: Sequence[Value], targets: Sequence[Value], is_first: Scalar
    ) -> Value:
        """Returns the offsets: in each row, by digit and then by tile."""
        word, length, tiles = types.integer(64), self.length, self.tiles

        def each_element(row: Scalar, tile: Scalar, counters: Value, visit: control.Body) -> None:
            start, size = tensors.tile_of(tile, TILE, length)
            with control.loop(start, start + size) as position:
                element = tensors.load(sources[0], row * length + position)
                visit(position, element, self.take_slot(counters, element, digit))

        def count(row: Scalar, tile: Scalar) -> None:
            counters = tensors.buffer([digit.values.min(1 << DIGIT_BITS)], word)
            each_element(row, tile, structured.fill(constant(0, word), counters), lambda *_: None)
            with control.loop(0, digit.values) as value:
                tensors.store(tensors.load(counters, value), counts, row, value * tiles + tile)

        def scatter(row: Scalar, tile: Scalar) -> None:
            def move(position: Scalar, element: Scalar, slot: Scalar) -> None:
                # The limit matters only if another thread changes the input between the two reads.
                slot = row * length + index(slot).min(length - 1)
                tensors.store(element, targets[0], slot)
                if len(targets) > 1:
                    [origin] = control.branch(
                        is_first,
                        lambda: [position.to(word)],
                        lambda: [tensors.load(sources[1], row * length + position)],
                    )
                    tensors.store(origin, targets[1], slot)

            slots = tensors.buffer([digit.values.min(1 << DIGIT_BITS)], word)
            with control.loop(0, digit.values) as value:
                tensors.store(tensors.load(offsets, row, value * tiles + tile), slots, value)
            each_element(row, tile, slots, move)

        counts = tensors.buffer([self.rows, digit.values * tiles], word)
        tensors.forall([self.rows, tiles], [], count, variant="tiles")
        offsets = offsets_of(tensors.as_tensor(counts))
        tensors.forall([self.rows, tiles], [], scatter, variant="runs")
        return offsets
