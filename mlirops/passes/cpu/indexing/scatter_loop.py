"""Reads an expanded scatter back into the parts that its forms are made of."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from mlir import ir

from mlirops.emit import control, native, rewrite, structured, tensors, types
from mlirops.emit.maps import Map
from mlirops.emit.scalar import Index, Scalar, boolean, index
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.indexing.rows import LateCheck, for_each_point, row_prefetcher
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.gather import tile_of_rows


def _as_buffer(array: Value) -> Value:
    return array if isinstance(array.type, ir.MemRefType) else tensors.as_buffer(array)


class ExpandedScatter:
    """An expanded scatter: a copy of the data, then a loop over the updates."""

    def __init__(self, loop: ir.Operation) -> None:
        [self._call], [store] = rewrite.find(loop, "func.call"), rewrite.find(loop, "memref.store")
        [rows] = rewrite.marked(loop.parent, "rows")
        self.rows, self.result = rows.result, store.operands[1]
        self.combine = rewrite.body(rewrite.callee(self._call))
        # Canonicalization reads an update from its tensor, and drops the loop over one column.
        reads = rewrite.find(loop, "memref.load", "tensor.extract")
        others = self.rows, self.result
        self._loads = [x for x in reads if len(x.operands) == 2 and x.operands[0] not in others]
        self._updates = [_as_buffer(load.operands[0]) for load in self._loads]
        [self.copy] = (op for op in rewrite.users(self.result) if op.name.startswith("linalg."))
        self.on_points = rewrite.attribute(loop, "mlirops.scatter") == "points"
        self.count = Scalar(loop.operands[1])
        columns = rewrite.marked(loop, "columns")
        self.width = Scalar(columns[0].operands[1]) if columns else index(1)
        self.arrays = [self.result, *self._updates]
        self.size, self.check = tensors.dim(self.result, 0), LateCheck(loop)
        self.table_rows = self.size // self.width.max(1)
        self.row_bytes = self.width * types.byte_size(tensors.element_type(self.result))
        # What `apply` needs of an update: a point's value, or a row's number.
        self.payload_type = tensors.element_type(self.result) if self.on_points else types.index()
        self.has_payload = bool(self._updates) or not self.on_points

    def allow_in_place(self) -> None:
        """Marks the function if its result starts as a plain copy of its first argument."""
        function = self.copy.parent
        source = rewrite.produced_by(self.copy.operands[0], "bufferization.to_buffer")
        if self.copy.name != "linalg.copy" or not (function and function.name == "func.func"):
            return
        if source is not None and source.operands[0] == rewrite.body(function).arguments[0]:
            rewrite.mark(function, "may_overwrite")

    def copy_data(self, start: Scalar, size: Scalar) -> None:
        window = Window([start], [size])
        part = rewrite.clone(self.copy, {each: window.of(each) for each in self.copy.operands})
        if part.name == "linalg.generic":
            rewrite.mark(part, "variant", "row.start")

    def copy_all_data(self, tuning: Tuning) -> None:
        def copy(task: Scalar) -> None:
            self.copy_data(*tensors.tile_of(task, tuning.elements_per_task, self.size))

        tensors.forall([self.size.ceil_div(tuning.elements_per_task)], [], copy, variant="tiles")

    def _update(self, loaded: Sequence[Scalar]) -> Scalar:
        """The work that is fused into the reading of an update."""
        given = {load.result: element for load, element in zip(self._loads, loaded)}
        return rewrite.evaluate(self._call.block, [self._call.operands[1]], given)[0]

    def payload(self, number: Scalar) -> Scalar:
        loaded = (tensors.load(each, number) for each in self._updates)
        return self._update(list(loaded)) if self.on_points else number

    def apply(self, row: Scalar, payload: Scalar, table: Value) -> None:
        if self.on_points:
            [new] = rewrite.inline(self.combine, [tensors.load(table, row), payload])
            tensors.store(new, table, row)
            return
        self.apply_part(payload, 0, Window([row * self.width], [self.width]).of(table))

    def apply_part(self, number: Scalar, column: Index, target: Value) -> None:
        """Updates `target` with as many columns of one update."""
        window = Window([number * self.width + column], tensors.shape(target))

        def combine(*at: Scalar) -> list[Scalar]:
            return rewrite.inline(self.combine, [at[-1], self._update(at[:-1])])

        ins = [*map(window.of, self._updates), target]
        structured.elementwise(ins, [target], combine, variant="updated_row")

    def prefetch_update(self, number: Scalar, tuning: Tuning) -> None:
        for updates in self._updates:
            row_prefetcher(updates, self.width, tuning)(number)

    def row_at(self, number: Scalar) -> Scalar:
        rows = Map(self.rows.owner.operation)
        return rows.compute([tensors.load(column, number) for column, _ in rows.ins], [number])[0]

    def is_in_place(self) -> Scalar:
        *sources, target = map(native.element_address, self.copy.operands)
        return functools.reduce(operator.or_, map(target.eq, sources), boolean(False))

    def for_each_update(
        self,
        span: tuple[Scalar, Scalar],
        table: Value,
        use: control.Body,
        tuning: Tuning,
        prefetches: bool = False,
    ) -> None:
        """Emits `use(number, row)` for a span of the updates in order. `use` writes to `table`."""
        first, count = span
        with control.loop(0, count.ceil_div(tuning.rows_per_tile)) as tile:
            done, size = tensors.tile_of(tile, tuning.rows_per_tile, count)
            start = first + done
            if self.on_points:
                in_tile = lambda number, row: use(start + number, row)  # noqa: E731
                for_each_point(self.rows, table, (start, size), in_tile, tuning)
                return
            rows = tile_of_rows(self.rows, start, size)
            ask_for = row_prefetcher(table, self.width, tuning) if prefetches else None
            with control.loop(0, size) as number:
                if ask_for:
                    ask_for(tensors.load(rows, (number + tuning.rows_ahead).min(size - 1)))
                use(start + number, tensors.load(rows, number))

    def apply_all(
        self,
        span: tuple[Scalar, Scalar],
        table: Value,
        guard: control.Body,
        tuning: Tuning,
        is_sorted: bool = False,
    ) -> None:
        """Applies a span of the updates in their order, each through `guard(row, apply)`."""

        def update(number: Scalar, row: Scalar) -> None:
            guard(row, lambda: self.apply(row, self.payload(number), table))

        self.for_each_update(span, table, update, tuning, prefetches=not is_sorted)
