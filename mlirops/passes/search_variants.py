"""The forms of a search that its shape chooses between at run time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types, vectors
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar, constant, index, select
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
        self.loops = "rk" if self.batched else "k"

    def precedes(self, element: Scalar, bound: Scalar) -> Scalar:
        block, descending = rewrite.body(rewrite.callee(self._call)), self._call.operands[2]
        return rewrite.inline(block, [element, bound, Scalar(descending)])[0]

    def count_in_node(self, array: ir.Value, first: Scalar, bound: Scalar, fanout: int) -> Scalar:
        """Compares a key with a whole node at once."""
        node = vectors.load(array, [structured.position(0)] * self.batched + [first], fanout)
        return vectors.count(self.precedes(node, bound))

    def finish_in_leaf(
        self, variant: str, bounds: ir.Value, leaves: ir.Value, fanout: int
    ) -> list[ir.Value]:
        """The last step, given where each key's node of the table begins."""

        def count(bound: Scalar, first: Scalar) -> list[Scalar]:
            return [index(first) + self.count_in_node(self.table, index(first), bound, fanout)]

        blank = tensors.empty(tensors.shape(self.finish.operands[0]), types.index())
        [positions] = structured.elementwise([bounds, leaves], [blank], count)
        return self.finish_as(variant, {self.steps.result: positions})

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

    def _last_entry(self, level: Scalar) -> Scalar:
        return self.last >> self._span(level)

    def last_child(self, level: Scalar) -> Scalar:
        """Where the last node below `level` begins. The table is not padded, so its overlaps."""
        in_table = (level + 1).eq(self.levels)
        return select(in_table, self._length - self.fanout, self._last_entry(level) * self.fanout)

    def _size(self, level: Scalar) -> Scalar:
        return (self._last_entry(level) | self.fanout - 1) + 1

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
    """Each step goes one level down a tree of samples."""
    layout = _Index(search.table, fanout)
    tree = layout.build()
    offsets = tensors.generate(layout.levels, types.index(), layout.offset)
    limits = tensors.generate(layout.levels, types.index(), layout.last_child)

    def descend(bound: Scalar, offset: Scalar, limit: Scalar, first: Scalar) -> list[Scalar]:
        entry = first + search.count_in_node(tree, offset + first, bound, fanout)
        return [(entry * fanout).min(limit)]

    mapping: dict[ir.Value, ir.Value] = {}
    bounds, start = (rewrite.clone(op, mapping).result for op in (search.bounds, search.start))
    loops, unit = search.loops, ir.UnitAttr.get()
    ins: Sequence[structured.Access] = [(bounds, loops), (offsets, "s"), (limits, "s")]
    [leaves] = structured.generic(loops + "s", ins, [(start, loops)], descend, "s", steps=unit)
    return search.finish_in_leaf("indexed", bounds, leaves, fanout)


def _swept(search: _Search, fanout: int) -> list[ir.Value]:
    """A short table needs no tree: each step compares many keys with the end of one node."""
    *rows, length = tensors.shape(search.table)
    rank, nodes = len(search.loops), (index(length) - 1) // fanout
    ends = Window([0, fanout - 1][-rank:], [*rows, nodes], [1, fanout][-rank:]).of(search.table)
    bounds, counter = rewrite.clone(search.bounds, {}).result, types.integer(32)
    blank = tensors.empty(tensors.shape(search.finish.operands[0]), counter)
    limit = (index(length) - fanout).to(counter)

    def step(bound: Scalar, end: Scalar, first: Scalar) -> list[Scalar]:
        return [select(search.precedes(end, bound), (first + fanout).min(limit), first)]

    [leaves] = structured.generic(
        search.loops + "s",
        [(bounds, search.loops), (ends, search.loops.replace("k", "s"))],
        [(structured.fill(constant(0, counter), blank), search.loops)],
        step,
        in_order="s",
        steps=ir.UnitAttr.get(),
    )
    return search.finish_in_leaf("swept", bounds, leaves, fanout)


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    search = _Search(op)
    length, keys = tensors.dim(search.table, -1), tensors.dim(op.operands[0], -1)
    cases: list[tuple[Scalar, Any]] = []
    if not search.has_sorter:
        is_short = length <= tuning.sweep_up_to_length
        can_sweep = is_short & (length >= tuning.fanout) & (keys >= tuning.sweep_from_keys)
        enough_keys = (length // tuning.index_elements_per_key).max(tuning.index_from_keys)
        cases.append((can_sweep, lambda: _swept(search, tuning.fanout)))
        cases.append((~is_short & (keys >= enough_keys), lambda: _indexed(search, tuning.fanout)))
    if search.batched:
        cases.append((keys < tuning.few_keys, lambda: search.binary("few_keys")))
    rewrite.replace(op, control.first_of(cases, lambda: search.binary("binary")))
    rewrite.erase_unused([search.steps, search.start, search.bounds])
