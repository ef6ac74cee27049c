"""Searches on a GPU: a thread for each key. Many keys first build an index, in one launch."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types, vectors
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.types import Value
from mlirops.passes.common.search_tree import Tree
from mlirops.passes.cuda.tuning import Tuning
from mlirops.passes.match.search import Search


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    search = Search(op)
    length, keys = tensors.dim(search.table, -1), op.operands[0]
    is_profitable = (
        (length >= tuning.index_from_length)
        & (tensors.product(tensors.shape(keys)) >= tuning.index_from_keys)
        & (tensors.dim(keys, -1) * tuning.index_elements_per_key >= length)
    )
    cases = [] if search.has_sorter else [(is_profitable, lambda: _indexed(search, tuning.fanout))]
    search.replace(control.first_of(cases, lambda: search.binary("binary")))


def _all_levels(tree: Tree) -> Value:
    """Every entry is an element of the table, so no level waits for another."""
    *rows, _ = tensors.shape(tree.table)

    def sample() -> list[Scalar]:
        *row, position = map(structured.position, range(len(rows) + 1))

        def skip(above: Scalar, level: Scalar, entry: Scalar) -> list[Scalar]:
            is_past = level.eq(above) & (entry >= (size := tree.size(above)))
            return [select(is_past, level + 1, level), select(is_past, entry - size, entry)]

        level, entry = control.fold(0, tree.levels, [0, position], skip)
        return [tensors.load(tree.table, *row, tree.source_of(level, entry))]

    init = tensors.allocate([*rows, tree.offset(tree.levels)], tensors.element_type(tree.table))
    return structured.elementwise([], [init], sample, variant=rewrite.to_attribute("sample"))[0]


def _indexed(search: Search, fanout: int) -> list[Value]:
    tree = Tree(search.table, fanout, 0)
    samples, bounds = _all_levels(tree), rewrite.clone(search.bounds, {}).result

    def descend(bound: Scalar) -> list[Scalar]:
        row = [structured.position(0)] if search.batched else []

        def passed(array: Value, first: Scalar) -> Scalar:
            node = vectors.load(array, [*row, first], fanout)
            return vectors.count(search.precedes(node, bound))

        def step(level: Scalar, first: Scalar, offset: Scalar) -> list[Scalar]:
            first = first.min(tree.last_node(level))
            return [(first + passed(samples, offset + first)) * fanout, offset + tree.size(level)]

        # The table is not padded, so its last node overlaps the one before.
        leaf = index(control.fold(0, tree.levels, [0, 0], step)[0]).min(tree.last + 1 - fanout)
        return [leaf + passed(search.table, leaf)]

    init = tensors.empty(tensors.shape(bounds), types.index())
    [positions] = structured.elementwise([bounds], [init], descend)
    return search.finish_as("indexed", {search.steps.result: positions})
