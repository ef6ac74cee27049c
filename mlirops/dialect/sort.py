"""mlirops.sort: a stable radix sort. Each pass is count, exclusive scan and scatter, by tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from mlir import ir
from mlir.dialects import arith

from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.scan import offsets_of
from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value

_TILE = 1 << 16
_DIGIT_BITS = 8  # with more, the writes of a pass go to more places than the cache can follow


class Sort(Op):
    name = "mlirops.sort"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "axis": ir.IntegerAttr,
        "descending": ir.UnitAttr,
        "unsigned": ir.UnitAttr,
    }

    def verify_types(self) -> None:
        source = self.check_tensor("the input", self.operation.operands[0].type)
        self.checked_axis(source.rank)
        self.check(
            not isinstance(source.element_type, ir.ComplexType),
            "the input is complex, which has no order",
        )
        self.check(
            not (self.get("unsigned") and types.is_float(source)), "'unsigned' needs integers"
        )
        for order in list(self.operation.results)[1:]:
            self.check_array("the order", order.type, source.shape, types.integer(64))

    def expand(self) -> None:
        source, axis = self.operation.operands[0], self.get("axis")
        last = tensors.rank(source) - 1
        source = _swap_dims(source, axis, last)
        results = self.outline(self._emit, tensors.merge_dims(source, [last, 1]))
        shaped = [tensors.unflatten(each, tensors.shape(source)) for each in results]
        self.replace([_swap_dims(each, axis, last) for each in shaped])

    def _key(self, element: Scalar) -> list[Scalar]:
        """An unsigned integer in the same order. All NaNs share one, as do both zeros."""
        raw, sign = element.bitcast(types.integer(element.bits)), 1 << element.bits - 1
        if element.is_float:
            magnitude = raw & sign - 1
            raw = select(element.is_nan(), sign - 1, select(raw < 0, -magnitude, magnitude))
        key = raw if self.get("unsigned") else raw ^ sign
        return [~key if self.get("descending") else key]

    def _emit(self, rows: Value) -> list[Value]:
        element, flat = tensors.element_type(rows), tensors.flatten(rows)
        key = control.function("key", [element], self._key)
        held = [element, types.integer(64)][: len(self.operation.results)]
        results = [tensors.buffer(tensors.shape(flat), each) for each in held]

        def radix(flat: Value, rows: Scalar, length: Scalar, *results: Value) -> None:
            _Radix(key, flat, rows, length, results).emit()

        arguments: list[Any] = [flat, *map(index, tensors.shape(rows)), *results]
        call = control.function("radix_sort", [each.type for each in arguments], radix)
        with control.when(tensors.dim(flat, 0) > 0):
            control.enclosing_op().attributes["mlirops.sort"] = ir.FlatSymbolRefAttr.get(
                key.name.value
            )
            control.call(call, *arguments)
        return list(map(tensors.as_tensor, results))


def _swap_dims(array: Value, a: int, b: int) -> Value:
    if a == b:
        return array
    loops, sizes = structured.loops_of(array), tensors.shape(array)
    swapped = list(loops)
    swapped[a], swapped[b], sizes[a], sizes[b] = loops[b], loops[a], sizes[b], sizes[a]
    blank = tensors.empty(sizes, tensors.element_type(array))
    return structured.generic(
        loops, [(array, swapped)], [(blank, loops)], lambda given, _: [given], variant="map"
    )[0]


class _Radix:
    """Sorts each row of `flat` into `results`: the elements, then perhaps where they were."""

    def __init__(
        self, key: Any, flat: Value, rows: Scalar, length: Scalar, results: Sequence[Value]
    ) -> None:
        self._key_function, self._flat, self._rows, self._length = key, flat, rows, length
        self._results, self._tiles = results, length.ceil_div(_TILE)
        # Digits above the range of the keys need no pass, and sorted rows need only a copy.
        top = constant(-1, key.type.results[0])
        self._lowest, highest = (
            structured.reduce(
                [flat], start, lambda seen, x, f=f: f(self._key(x), seen), reduce=True
            )
            for start, f in ((top, Scalar.min), (top.like(0), Scalar.max))
        )
        pairs = [Window([at], [tensors.dim(flat, 0) - 1]).of(flat) for at in (0, 1)]
        falls = structured.any_of(pairs, lambda a, b: self._key(a) > self._key(b), reduce=True)
        bits = select(falls, index((highest - self._lowest).bit_length()), 0)
        self._passes = bits.ceil_div(_DIGIT_BITS).max(1)
        self._digit_bits = bits.ceil_div(self._passes)
        self._digits = 1 << self._digit_bits

    def _key(self, element: Scalar) -> Scalar:
        return rewrite.inline(rewrite.body(self._key_function), [element])[0].as_unsigned()

    def emit(self) -> None:
        """The elements go back and forth between the results and spares, and end in the results."""
        room = select(self._passes > 1, tensors.dim(self._flat, 0), 0)
        spares = [tensors.buffer([room], tensors.element_type(each)) for each in self._results]
        with control.loop(0, self._passes) as number:
            ends_here = ((self._passes - number) & 1).ne(0).value
            pairs = list(zip(self._results, spares))
            targets = [arith.select(ends_here, result, spare) for result, spare in pairs]
            sources = [arith.select(ends_here, spare, result) for result, spare in pairs]
            sources[0] = arith.select(number.eq(0).value, tensors.as_buffer(self._flat), sources[0])
            self._pass(number, sources, targets)

    def _pass(self, number: Scalar, sources: list[Value], targets: list[Value]) -> None:
        word, digits, tiles = types.integer(64), self._digits, self._tiles
        shift = (number * self._digit_bits).to(self._lowest.type)

        def each_element(row: Scalar, tile: Scalar, counters: Value, visit: control.Body) -> None:
            """Calls `visit(place, element, count)`, and counts the element under its digit."""
            start, size = tensors.tile_of(tile, _TILE, self._length)
            with control.loop(start, start + size) as place:
                element = tensors.load(sources[0], row * self._length + place)
                digit = index(self._key(element) - self._lowest >> shift) & digits - 1
                tensors.store((seen := tensors.load(counters, digit)) + 1, counters, digit)
                visit(place, element, seen)

        def count(row: Scalar, tile: Scalar) -> None:
            counters = tensors.buffer([digits.min(1 << _DIGIT_BITS)], word)
            each_element(row, tile, structured.fill(constant(0, word), counters), lambda *_: [])
            with control.loop(0, digits) as digit:
                tensors.store(tensors.load(counters, digit), counts, row, digit * tiles + tile)

        def scatter(row: Scalar, tile: Scalar) -> None:
            def move(place: Scalar, element: Scalar, slot: Scalar) -> Any:
                # The limit matters only if another thread changes the input between the two reads.
                slot = row * self._length + index(slot).min(self._length - 1)
                tensors.store(element, targets[0], slot)
                for earlier, target in zip(sources[1:], targets[1:]):
                    [origin] = control.branch(
                        number.eq(0),
                        lambda: [place.to(word)],
                        lambda order=earlier: [tensors.load(order, row * self._length + place)],
                    )
                    tensors.store(origin, target, slot)

            slots = tensors.buffer([digits.min(1 << _DIGIT_BITS)], word)
            with control.loop(0, digits) as digit:
                tensors.store(tensors.load(offsets, row, digit * tiles + tile), slots, digit)
            each_element(row, tile, slots, move)

        counts = tensors.buffer([self._rows, digits * tiles], word)
        tensors.forall([self._rows, tiles], [], count, variant="tiles")
        offsets = offsets_of(tensors.as_tensor(counts))
        tensors.forall([self._rows, tiles], [], scatter, variant="tiles")
