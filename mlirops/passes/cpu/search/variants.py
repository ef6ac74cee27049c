"""The forms of a search that its shape chooses between at run time."""

from __future__ import annotations

import functools

from mlir import ir

from mlirops.emit import control, native, rewrite, tensors, types
from mlirops.emit.scalar import Scalar, boolean, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.common.search_tree import Tree, indexed
from mlirops.passes.cpu.search.guide import Guide
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.search import Search, single_step


def _below_root(
    search: Search, layout: Tree, tree: Value, bounds: Value, tuning: Tuning
) -> tuple[Value, Scalar]:
    """Where each key enters the tree, by a guide or by a sweep of the root, and the steps left."""
    steps, fanout = layout.levels - 1, layout.fanout
    if search.batched:
        ends = layout.root_ends(tree, boolean(False))
        return search.sweep(bounds, ends, lambda passed, _: passed * fanout), steps
    guide = Guide(search, tensors.dim(bounds, 0), steps, layout.skew, tuning)

    def bucket_or_start(passed: Scalar, bound: Scalar) -> Scalar:
        return select(guide.is_profitable, guide.buckets.of(bound).to(passed.type), passed * fanout)

    starts = search.sweep(bounds, layout.root_ends(tree, guide.is_profitable), bucket_or_start)
    look_up = lambda _, bucket: [guide.start(bucket)]  # noqa: E731
    return search.fold("steps", [single_step(guide.is_profitable)], starts, look_up), guide.steps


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
    cases: list[tuple[Scalar, control.Body]] = []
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
