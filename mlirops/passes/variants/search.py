"""The forms of a search that its shape chooses between at run time."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from mlir import ir

from mlirops.emit import control, native, rewrite, structured, tensors, types, vectors
from mlirops.emit.context import error_at
from mlirops.emit.lanes import count_truths
from mlirops.emit.scalar import Index, Scalar, boolean, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.tuning import Tuning
from mlirops.passes.variants.search_guide import Guide


def _single_step(passes: Index) -> structured.Access:
    """Has a fold take `passes` steps, 0 or 1, since a schedule cannot fuse across a branch."""
    return tensors.generate(index(passes), types.index(), lambda step: step), "s"


def _bounds_of(steps: ir.Operation) -> ir.Operation:
    """Canonicalization drops the op where the keys are their own bounds, so it is made again."""
    keys = steps.operands[0]
    if (op := rewrite.producer(keys)) is not None and "mlirops.bounds" in op.attributes:
        return op
    with rewrite.before(steps):
        blank = tensors.empty(tensors.shape(keys), tensors.element_type(keys))
        [steps.operands[0]] = structured.elementwise([keys], [blank], lambda x: [x], bounds=True)
    return _bounds_of(steps)


class Search:
    """An expanded search: bounds from keys, a fold over steps, and the op that finishes it."""

    def __init__(self, finish: ir.Operation) -> None:
        steps = rewrite.produced_by(structured.operands(finish)[0][-1], "linalg.generic")
        bounds = steps and _bounds_of(steps)
        start = steps and rewrite.produced_by(steps.operands[2], "linalg.fill")
        calls = rewrite.find(steps, "func.call") if steps else []
        if not (steps and bounds and start and len(calls) == 1):
            raise error_at(finish, "is marked as a search, but is not in its expanded form")
        self.bounds, self.start, self.steps, self.finish = bounds, start, steps, finish
        self._precedes = rewrite.body(rewrite.callee(calls[0]))
        self.descending = Scalar(calls[0].operands[2])
        *sorter, probe = rewrite.find(steps, "tensor.extract")
        self.table, self.has_sorter = probe.operands[0], bool(sorter)
        self.batched = tensors.rank(self.table) == 2
        self.loops = "rk" if self.batched else "k"

    def precedes(self, element: Scalar, bound: Scalar) -> Scalar:
        return rewrite.inline(self._precedes, [element, bound, self.descending])[0]

    def comparable(self, element: Scalar) -> Scalar:
        """An element as it is compared with a bound."""
        given, bound, _ = self._precedes.arguments
        [comparison] = rewrite.users(bound)
        return rewrite.evaluate(self._precedes, [comparison.operands[0]], {given: element})[0]

    def count(self, precede: Scalar, bits: int) -> Scalar:
        return count_truths(precede, bits)

    def count_in_node(self, array: Value, first: Scalar, bound: Scalar, fanout: int) -> Scalar:
        """Compares a key with a whole node at once."""
        row = [structured.position(0)] if self.batched else []
        node = vectors.load(array, [*row, first], fanout)
        return self.count(self.precedes(node, bound), bound.bits)

    def fold(
        self, mark: str, ins: Sequence[structured.Access], start: Value, step: control.Body
    ) -> Value:
        marks: Any = {mark: ir.UnitAttr.get()}
        return structured.generic(self.loops + "s", ins, [(start, self.loops)], step, "s", **marks)[
            0
        ]

    def sweep(self, bounds: Value, ends: Value, start_of: control.Body) -> Value:
        """`start_of(passed, bound)` for each key, by how many `ends` it passes, many at a step."""

        def step(bound: Scalar, end: Scalar, passed: Scalar) -> list[Scalar]:
            return [passed + self.precedes(end, bound).as_unsigned().to(passed.type)]

        # As wide as the keys, so that a comparison's mask is added as it is.
        counter = types.integer(max(32, types.bits(tensors.element_type(bounds))))
        counts, blank = (tensors.empty(tensors.shape(bounds), t) for t in (counter, types.index()))
        ins = [(bounds, self.loops), (ends, self.loops.replace("k", "s"))]
        counts = self.fold("sweep", ins, structured.fill(constant(0, counter), counts), step)
        [starts] = structured.elementwise(
            [counts, bounds], [blank], lambda *at: [index(start_of(*at))], starts=True
        )
        return starts

    def finish_in_leaves(
        self, variant: str, bounds: Value, firsts: Value, fanout: int, passes: Index = 1
    ) -> list[Value]:
        """The last step, given where each key's node of the table begins. `passes` is 0 or 1."""

        def in_leaf(bound: Scalar, _: Scalar, first: Scalar) -> list[Scalar]:
            return [first + self.count_in_node(self.table, first, bound, fanout)]

        positions = self.fold("leaf", [(bounds, self.loops), _single_step(passes)], firsts, in_leaf)
        return self.finish_as(variant, {self.steps.result: positions})

    def finish_as(self, variant: str, mapping: dict[Value, Value]) -> list[Value]:
        twin = rewrite.clone(self.finish, mapping)
        rewrite.mark(twin, "variant", variant)
        return list(twin.results)

    def binary(self, variant: str) -> list[Value]:
        mapping: dict[Value, Value] = {}
        for op in (self.bounds, self.start, self.steps):
            rewrite.inline_calls(rewrite.clone(op, mapping))
        return self.finish_as(variant, mapping)

    def replace(self, results: list[Value]) -> None:
        rewrite.replace(self.finish, results)
        rewrite.erase_unused([self.steps, self.start, self.bounds])


class _Index:
    """A tree over a table. Each level holds the last element of every node of the level below.

    Positions count from `skew` elements before the table, so its first node is that much shorter.
    """

    def __init__(self, table: Value, fanout: int, skew: Index) -> None:
        self.table, self.fanout, self._shift = table, fanout, fanout.bit_length() - 1
        *self._rows, length = map(index, tensors.shape(table))
        self.skew, self.last = skew, length - 1 + skew
        self.levels = (self.last.bit_length() - 1) // self._shift

    def _span(self, level: Scalar) -> Scalar:
        """The log of how many table elements one entry stands for. Level 0 is the root."""
        return (self.levels - level) * self._shift

    def _last_entry(self, level: Scalar) -> Scalar:
        return self.last >> self._span(level)

    def last_node(self, level: Scalar) -> Scalar:
        """The place in `level` at which its last node begins."""
        return self._last_entry(level) & -self.fanout

    def root_ends(self, tree: Value, are_skipped: Scalar) -> Value:
        """All of the root's entries but the last, which no key needs to pass."""
        sizes = [*self._rows, select(are_skipped, 0, self._last_entry(index(0)))]
        return Window([0] * len(sizes), sizes).of(tree)

    def _size(self, level: Scalar) -> Scalar:
        return (self._last_entry(level) | self.fanout - 1) + 1

    def offset(self, level: Scalar) -> Scalar:
        [offset] = control.fold(0, level, [0], lambda above, sum_: [sum_ + self._size(above)])
        return index(offset)

    def build(self) -> Value:
        rank = tensors.rank(self.table)

        def fill_level(level: Scalar, tree: Value) -> list[Value]:
            span = self._span(level)

            def sample() -> list[Scalar]:
                *row, entry = map(structured.position, range(rank))
                end = ((entry + 1 << span) - 1).min(self.last)
                return [tensors.load(self.table, *row, end - self.skew)]

            offsets = [index(0), self.offset(level)][-rank:]
            window = Window(offsets, [*self._rows, self._size(level)])
            variant = rewrite.to_attribute("sample")
            [part] = structured.elementwise([], [window.of(tree)], sample, variant=variant)
            return [window.put(part, tree)]

        sizes = [*self._rows, self.offset(self.levels)]
        blank = tensors.allocate(sizes, tensors.element_type(self.table))
        tree: Value = control.fold(0, self.levels, [blank], fill_level)[0]
        return tree


def _below_root(
    search: Search, layout: _Index, tree: Value, bounds: Value, tuning: Tuning
) -> tuple[Value, Scalar]:
    """Where each key enters the tree, by a guide or by a sweep of the root, and the steps left."""
    steps, fanout = layout.levels - 1, layout.fanout
    if search.batched:
        ends = layout.root_ends(tree, boolean(False))
        return search.sweep(bounds, ends, lambda passed, _: passed * fanout), steps
    guide = Guide(search, tensors.dim(bounds, 0), steps, layout.skew, tuning)

    def bucket_or_start(passed: Scalar, bound: Scalar) -> Scalar:
        return select(guide.pays, guide.buckets.of(bound).to(passed.type), passed * fanout)

    starts = search.sweep(bounds, layout.root_ends(tree, guide.pays), bucket_or_start)
    look_up = lambda _, bucket: [guide.start(bucket)]  # noqa: E731
    return search.fold("steps", [_single_step(guide.pays)], starts, look_up), guide.steps


def indexed(
    search: Search, fanout: int, skew: Index = 0, enter: control.Body | None = None
) -> list[Value]:
    """Each step goes one level down a tree of samples, from its root or where the keys `enter`."""
    layout = _Index(search.table, fanout, skew)
    tree, bounds = layout.build(), rewrite.clone(search.bounds, {}).result
    if enter:
        start, steps = enter(search, layout, tree, bounds)
    else:
        start, steps = rewrite.clone(search.start, {}).result, layout.levels
    skipped = layout.levels - steps
    offsets = tensors.generate(steps, types.index(), lambda step: layout.offset(skipped + step))
    limits = tensors.generate(steps, types.index(), lambda step: layout.last_node(skipped + step))

    def descend(bound: Scalar, offset: Scalar, limit: Scalar, first: Scalar) -> list[Scalar]:
        first = first.min(limit)  # here and not at the end of a step, it need not wait
        passed = search.count_in_node(tree, offset + first, bound, fanout)
        return [first * fanout + passed * fanout]

    def leaf_start(first: Scalar) -> list[Scalar]:
        """The table is not padded, so its last node overlaps the one before."""
        return [(first.min(layout.last + 1 - fanout) - skew).max(0)]

    ins = [(bounds, search.loops), (offsets, "s"), (limits, "s")]
    firsts = [(search.fold("steps", ins, start, descend), search.loops)]
    [leaves] = structured.generic(search.loops, [], firsts, leaf_start, starts=True)
    return search.finish_in_leaves("indexed", bounds, leaves, fanout)


def _aligned(search: Search, tuning: Tuning) -> list[Value]:
    """Lays the nodes of a table beyond the cache on whole lines, so that each takes fewer."""
    size = types.byte_size(tensors.element_type(search.table))
    address = index(native.element_address(tensors.as_view(search.table)))
    is_large = tensors.dim(search.table, -1) * size > tuning.align_nodes_from_bytes
    skew = select(is_large, address // size % tuning.fanout, 0)
    return indexed(search, tuning.fanout, skew, functools.partial(_below_root, tuning=tuning))


def _swept(search: Search, fanout: int) -> list[Value]:
    """A short table needs no tree: each step compares many keys with the end of one node.

    In a very short one, each element is a node of its own.
    """
    *rows, length = map(index, tensors.shape(search.table))
    has_leaves, rank = length > fanout, len(search.loops)
    width, nodes = select(has_leaves, fanout, 1), select(has_leaves, (length - 1) // fanout, length)
    offsets, strides = [index(0), width - 1][-rank:], [index(1), width][-rank:]
    ends = Window(offsets, [*rows, nodes], strides).of(search.table)
    limit = select(has_leaves, length - fanout, length)

    def start_of(passed: Scalar, _: Scalar) -> Scalar:
        return (passed * width.to(passed.type)).min(limit.to(passed.type))

    bounds = rewrite.clone(search.bounds, {}).result
    firsts = search.sweep(bounds, ends, start_of)
    return search.finish_in_leaves("swept", bounds, firsts, fanout, index(has_leaves))


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    search = Search(op)
    length, keys = tensors.dim(search.table, -1), tensors.dim(op.operands[0], -1)
    cases: list[tuple[Scalar, Any]] = []
    if not search.has_sorter:
        is_short = length <= tuning.sweep_up_to_length
        can_sweep = is_short & (keys >= tuning.sweep_from_keys)
        enough_keys = (length // tuning.index_elements_per_key).max(tuning.index_from_keys)
        cases.append((can_sweep, lambda: _swept(search, tuning.fanout)))
        cases.append((~is_short & (keys >= enough_keys), lambda: _aligned(search, tuning)))
    if search.batched:
        cases.append((keys < tuning.few_keys, lambda: search.binary("few_keys")))
    usual = "gathered" if search.has_sorter else "binary"
    search.replace(control.first_of(cases, lambda: search.binary(usual)))
