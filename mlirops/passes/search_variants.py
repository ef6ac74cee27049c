"""The forms of a search that its shape chooses between at run time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types, vectors
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.tensors import Window
from mlirops.passes.tuning import Tuning


class _Search:
    """An expanded search: bounds from keys, a fold over steps, and the op that finishes it."""

    def __init__(self, finish: ir.Operation) -> None:
        steps = rewrite.produced_by(finish.operands[1], "linalg.generic")
        bounds = steps and rewrite.produced_by(steps.operands[0], "linalg.generic")
        start = steps and rewrite.produced_by(steps.operands[2], "linalg.fill")
        calls = rewrite.find(steps, "func.call") if steps else []
        if not (steps and bounds and start and len(calls) == 1):
            raise error_at(finish, "is marked as a search, but is not in its expanded form")
        self.bounds, self.start, self.steps, self.finish = bounds, start, steps, finish
        self._call = calls[0]
        *sorter, probe = rewrite.find(steps, "tensor.extract")
        self.table, self.has_sorter = probe.operands[0], bool(sorter)
        self.batched = tensors.rank(self.table) == 2

    def count_before(self, node: Scalar, bound: Scalar) -> Scalar:
        precedes = rewrite.body(rewrite.callee(self._call))
        return vectors.count(
            *rewrite.inline(precedes, [node, bound, Scalar(self._call.operands[2])])
        )

    def finish_as(self, variant: str, mapping: dict[ir.Value, ir.Value]) -> list[ir.Value]:
        twin = rewrite.clone(self.finish, mapping)
        twin.attributes["mlirops.variant"] = rewrite.to_attribute(variant)
        return list(twin.results)

    def binary(self, variant: str) -> list[ir.Value]:
        mapping: dict[ir.Value, ir.Value] = {}
        for op in (self.bounds, self.start, self.steps):
            rewrite.inline_calls(rewrite.clone(op, mapping))
        return self.finish_as(variant, mapping)


class _Index:
    """A tree over a table. Each level holds the last element of every node of the level below."""

    def __init__(self, table: ir.Value, fanout: int) -> None:
        self.table, self.fanout, self._shift = table, fanout, fanout.bit_length() - 1
        *self._rows, self._length = map(index, tensors.shape(table))
        self.last = self._length - 1
        self.levels = (self.last.bit_length() - 1) // self._shift

    def _span(self, level: Scalar) -> Scalar:
        """The log of how many table elements one entry stands for. Level 0 is the root."""
        return (self.levels - level) * self._shift

    def last_entry(self, level: Scalar) -> Scalar:
        return self.last >> self._span(level)

    def _size(self, level: Scalar) -> Scalar:
        return (self.last_entry(level) | self.fanout - 1) + 1

    def offset(self, level: Scalar) -> Scalar:
        [offset] = control.fold(0, level, [0], lambda above, sum_: [sum_ + self._size(above)])
        return index(offset)

    def build(self) -> ir.Value:
        rank = tensors.rank(self.table)

        def fill_level(level: Scalar, tree: ir.Value) -> list[ir.Value]:
            span = self._span(level)

            def sample() -> list[Scalar]:
                *row, entry = map(structured.position, range(rank))
                return [tensors.load(self.table, *row, ((entry + 1 << span) - 1).min(self.last))]

            offsets = [index(0), self.offset(level)][-rank:]
            window = Window(offsets, [*self._rows, self._size(level)])
            variant = rewrite.to_attribute("sample")
            [part] = structured.elementwise([], [window.of(tree)], sample, variant=variant)
            return [window.put(part, tree)]

        sizes = [*self._rows, self.offset(self.levels)]
        blank = tensors.allocate(sizes, tensors.element_type(self.table))
        tree: ir.Value = control.fold(0, self.levels, [blank], fill_level)[0]
        return tree


def _indexed(search: _Search, fanout: int) -> list[ir.Value]:
    """Each step compares a key with a whole node, and counts."""
    layout = _Index(search.table, fanout)
    tree = layout.build()
    offsets = tensors.generate(layout.levels, types.index(), layout.offset)
    last_entries = tensors.generate(layout.levels, types.index(), layout.last_entry)
    last_leaf = layout.last + 1 - fanout

    def node(array: ir.Value, at: Scalar) -> Scalar:
        return vectors.load(array, [structured.position(0)] * search.batched + [at], fanout)

    def descend(bound: Scalar, offset: Scalar, last: Scalar, parent: Scalar) -> list[Scalar]:
        first = parent * fanout
        return [(first + search.count_before(node(tree, offset + first), bound)).min(last)]

    def leaf(bound: Scalar, parent: Scalar) -> list[Scalar]:
        first = (parent * fanout).min(last_leaf)
        return [first + search.count_before(node(search.table, first), bound)]

    mapping: dict[ir.Value, ir.Value] = {}
    bounds, start = (rewrite.clone(op, mapping).result for op in (search.bounds, search.start))
    loops = "rk" if search.batched else "k"
    ins: Sequence[structured.Access] = [(bounds, loops), (offsets, "s"), (last_entries, "s")]
    unit = ir.UnitAttr.get()
    parents = structured.generic(loops + "s", ins, [(start, loops)], descend, "s", steps=unit)
    [positions] = structured.generic(loops, ins[:1], [(parents[0], loops)], leaf, leaf=unit)
    return search.finish_as("indexed", {search.steps.result: positions})


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    search = _Search(op)
    length, keys = tensors.dim(search.table, -1), tensors.dim(op.operands[0], -1)
    cases: list[tuple[Scalar, Any]] = []
    if not search.has_sorter:
        shortest = tuning.index_from_row_length if search.batched else tuning.index_from_length
        pays = (
            (length >= shortest)
            & (keys >= tuning.index_from_keys)
            & (keys >= length // tuning.index_elements_per_key)
        )
        cases.append((pays, lambda: _indexed(search, tuning.fanout)))
    if search.batched:
        cases.append((keys < tuning.few_keys, lambda: search.binary("few_keys")))
    rewrite.replace(op, control.first_of(cases, lambda: search.binary("binary")))
    rewrite.erase_unused([search.steps, search.start, search.bounds])
