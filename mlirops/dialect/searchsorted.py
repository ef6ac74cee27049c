"""mlirops.searchsorted: for each key, how many elements of a sorted table go before it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from mlir import ir

from mlirops.dialect import fusion
from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.ordering import Bound, Order
from mlirops.dialect.require import require, require_same_dims
from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Scalar, boolean, index, select
from mlirops.emit.types import Value

OPERANDS = ("table", "keys", "sorter")


class SearchSorted(Op):
    name = "mlirops.searchsorted"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "side": ("left", "right"),
        "unsigned": ir.ArrayAttr,
        "time_scales": ir.ArrayAttr,
        "monotonic": ir.UnitAttr,
    }

    @classmethod
    def build(cls, operands: list[Value], element: ir.Type, **attributes: Any) -> Value:
        positions = types.tensor(tensors.static_shape(operands[1]), element)
        return cls.create([positions], operands, **attributes).result

    def is_unsigned(self, operand: str) -> bool:
        return operand in self.get("unsigned", [])

    @property
    def order(self) -> Order:
        table, scales = self.operation.operands[0], self.get("time_scales")
        return Order(tensors.element_type(table), self.is_unsigned("table"), scales)

    def verify_types(self) -> None:
        named = zip(OPERANDS, self.operation.operands)
        arrays = {name: self.check_tensor(f"'{name}'", value.type) for name, value in named}
        table, keys, result = arrays["table"], arrays["keys"], self.operation.result
        for name, array in arrays.items():
            self.check_orderable(f"'{name}'", array)
        self.check(table.rank >= 1, "'table' has rank 0; expected at least 1")
        if table.rank > 1:
            self.check_shape("'keys'", keys.shape, [*table.shape[:-1], types.DYNAMIC])
        if sorter := arrays.get("sorter"):
            self.check(not types.is_float(sorter), f"'sorter' has type {sorter}; expected integers")
            self.check_shape("'sorter'", sorter.shape, table.shape)
        self.check_shape(
            "the result", self.check_tensor("the result", result.type).shape, keys.shape
        )
        element = tensors.element_type(result)
        self.check(
            str(element) in ("i32", "i64"), f"the result holds {element}; expected i32 or i64"
        )
        integers = [name for name, array in arrays.items() if not types.is_float(array)]
        self.check(
            all(name in integers for name in self.get("unsigned", [])),
            f"'unsigned' may name only integer operands, here {integers}",
        )
        if (scales := self.get("time_scales")) is not None:
            self.check(
                len(scales) == 2
                and all(type(scale) is int for scale in scales)
                and min(scales) >= 1
                and str(table.element_type) == str(keys.element_type) == "i64"
                and not (self.is_unsigned("table") or self.is_unsigned("keys")),
                "'time_scales' needs signed i64 operands and two positive integers",
            )
        self.check(
            not self.get("monotonic") or (table.rank == 1 and not sorter),
            "'monotonic' needs a 1-D table and no sorter",
        )

    def expand(self) -> None:
        table, keys, *sorter = self.operation.operands
        batch = tensors.rank(table) - 1
        require_same_dims("searchsorted", "`values`", keys, "`seq`", table, range(batch))
        for array in sorter:
            require_same_dims("searchsorted", "`sorter`", array, "`seq`", table, range(batch + 1))

        # Any rank is one table with a list of keys, or a list of those.
        table_runs, key_runs = ([batch, 1], [batch, 1]) if batch else ([1], [tensors.rank(keys)])
        reader = fusion.producers(self.operation, [keys], fusion.on_real_numbers)
        writer = fusion.single_consumer(self.operation)
        tables = [tensors.merge_dims(each, table_runs) for each in (table, *sorter)]
        sources = [tensors.merge_dims(each, key_runs) for each in reader.arrays]

        def emit(*given: Value) -> list[Value]:
            return self._emit(reader, given[len(tables) :], writer, *given[: len(tables)])

        [found] = self.outline(emit, *tables, *sources)
        shaped = tensors.split_dims(found, key_runs, tensors.shape(reader.arrays[0]))
        fusion.finish(self.operation, writer, [shaped], reader)

    def _emit(
        self,
        reader: fusion.Elementwise,
        keys: Sequence[Value],
        writer: fusion.Elementwise,
        table: Value,
        sorter: Value | None = None,
    ) -> list[Value]:
        """A fold over the steps of a binary search, so that tiling puts many keys in flight."""
        order, length = self.order, tensors.dim(table, -1)
        result_type, sizes = tensors.element_type(self.operation.result), tensors.shape(keys[0])
        if types.bits(result_type) == 32:
            self.require_countable(length)
        if sorter is not None:
            self._require_valid(sorter, length)
        descending = self._is_descending(table) if self.get("monotonic") else boolean(False)
        result = tensors.allocate(sizes, tensors.element_type(writer.arrays[0]))

        def bound_of(loaded: Sequence[Scalar]) -> Bound:
            [key] = reader.apply(loaded)
            strict = self.get("side", "left") == "left"
            return order.bound(key.as_unsigned(self.is_unsigned("keys")), strict)

        def goes_before(element: Scalar, bound: Scalar, descending: Scalar) -> list[Scalar]:
            return [(order.comparable(element) <= bound) ^ descending]

        compared = [order.element, order.compared_as, descending.type]
        precedes = control.function("precedes", compared, goes_before)

        def probe(bound: Scalar, half: Scalar, position: Scalar) -> list[Scalar]:
            row = [structured.position(0)] if len(sizes) == 2 else []
            far = position + half
            at = far - 1
            if sorter is not None:
                at = self._sorter_entry(tensors.load(sorter, *row, at)).min(length - 1)
            [passed] = control.call(precedes, tensors.load(table, *row, at), bound, descending)
            return [select(passed, far, position)]

        def finish(*at: Scalar) -> list[Scalar]:
            (_, before_all, after_all), position = bound_of(at[:-1]), at[-1]
            lowest, highest = select(descending, length, 0), select(descending, 0, length)
            found = select(before_all, lowest, select(after_all, highest, position))
            return writer.apply([found.to(result_type)])

        loops = "rk"[-len(sizes) :]
        halves = _halves(length)
        init = tensors.empty(sizes, order.compared_as)
        [bounds] = structured.elementwise(
            keys, [init], lambda *at: [bound_of(at).value], bounds=True
        )
        [positions] = structured.generic(
            loops + "s",
            [(bounds, loops), (halves, "s")],
            [(structured.fill(index(0), tensors.empty(sizes, types.index())), loops)],
            probe,
            in_order="s",
            steps=True,
        )
        return structured.elementwise([*keys, positions], [result], finish, search=True)

    @staticmethod
    def require_countable(length: Scalar) -> None:
        too_long = "searchsorted: the table has ", length, " elements; int32 cannot count them"
        require(length < 1 << 31, *too_long)

    def _sorter_entry(self, entry: Scalar) -> Scalar:
        """Makes a sorter's entry an unsigned index, so that a negative one is too large."""
        return index(entry.as_unsigned(self.is_unsigned("sorter"))).as_unsigned()

    def _require_valid(self, sorter: Value, length: Scalar) -> None:
        def is_bad(entry: Scalar) -> Scalar:
            return self._sorter_entry(entry) >= length

        flat = tensors.flatten(sorter)
        with control.when(structured.any_of([flat], is_bad)):
            position = structured.first_where([flat], is_bad)
            entry = tensors.load(flat, position).as_unsigned(self.is_unsigned("sorter"))
            require(
                boolean(False),
                *("searchsorted: `sorter` holds ", entry, " at flat position ", position),
                *("; expected 0 to ", length - 1),
            )

    def _is_descending(self, table: Value) -> Scalar:
        length = tensors.dim(table, 0)
        shift = length.min(1)
        pairs = [tensors.Window([at], [length - shift]).of(table) for at in (0, shift)]
        rises = structured.any_of(pairs, self.order.less)
        falls = structured.any_of(pairs[::-1], self.order.less)
        require(~(rises & falls), "digitize: `bins` both rises and falls; expected it monotonic")
        return falls


def _halves(length: Scalar) -> Value:
    """How far each step moves a key that goes after the probed element. They add up to `length`."""
    last = length - 1
    steps = select(length.eq(0), 0, last.bit_length() + 1)
    return tensors.generate(steps, types.index(), lambda step: ((last >> step) + 1 >> 1).max(1))
