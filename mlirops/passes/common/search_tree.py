"""A search through a tree of samples that is built for the call."""

from __future__ import annotations

from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.match.search import Search


class Tree:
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
        """The position in `level` at which its last node begins."""
        return self._last_entry(level) & -self.fanout

    def root_ends(self, tree: Value, are_skipped: Scalar) -> Value:
        """All of the root's entries but the last, which no key needs to pass."""
        sizes = [*self._rows, select(are_skipped, 0, self._last_entry(index(0)))]
        return Window([0] * len(sizes), sizes).of(tree)

    def size(self, level: Scalar) -> Scalar:
        return (self._last_entry(level) | self.fanout - 1) + 1

    def offset(self, level: Scalar) -> Scalar:
        [offset] = control.fold(0, level, [0], lambda above, sum_: [sum_ + self.size(above)])
        return index(offset)

    def source_of(self, level: Scalar, entry: Scalar) -> Scalar:
        """Where an entry is in the table."""
        return ((entry + 1 << self._span(level)) - 1).min(self.last) - self.skew

    def build(self) -> Value:
        rank = tensors.rank(self.table)

        def fill_level(level: Scalar, tree: Value) -> list[Value]:
            def sample() -> list[Scalar]:
                *row, entry = map(structured.position, range(rank))
                return [tensors.load(self.table, *row, self.source_of(level, entry))]

            offsets = [index(0), self.offset(level)][-rank:]
            window = Window(offsets, [*self._rows, self.size(level)])
            variant = rewrite.to_attribute("sample")
            [part] = structured.elementwise([], [window.of(tree)], sample, variant=variant)
            return [window.put(part, tree)]

        sizes = [*self._rows, self.offset(self.levels)]
        init = tensors.allocate(sizes, tensors.element_type(self.table))
        tree: Value = control.fold(0, self.levels, [init], fill_level)[0]
        return tree


def indexed(
    search: Search, fanout: int, skew: Index = 0, enter: control.Body | None = None
) -> list[Value]:
    """Each step goes one level down a tree of samples, from its root or where the keys `enter`."""
    layout = Tree(search.table, fanout, skew)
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
