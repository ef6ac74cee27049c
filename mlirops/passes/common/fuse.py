"""Merges chains of elementwise ops, and brings them next to the mlirops ops that can take them in.

Upstream's linalg-fuse-elementwise-ops keeps a result that one chain uses twice, and moves reshapes
by raising ranks, which dynamic dims do not survive.
"""

from __future__ import annotations

import itertools

from mlir import ir

from mlirops.dialect import signature
from mlirops.emit import maps, rewrite, structured, tensors, types
from mlirops.emit.context import run_upstream
from mlirops.emit.maps import Axes, Map
from mlirops.emit.scalar import Scalar
from mlirops.emit.types import Value

RESHAPES = "tensor.cast", "tensor.collapse_shape", "tensor.expand_shape"
_COSTLY = ("math.", "arith.div", "arith.rem", "arith.floordiv", "arith.ceildiv")
_FEW_STEPS = 4


def fuse(module: ir.Module) -> None:
    """Merges each chain of elementwise ops into one, also across reshapes."""
    for function in signature.functions(module):
        if rewrite.find(function, "linalg.generic"):
            resolve_dims(function)
            _merge_chains(function)
            if any([_sink_through(op) for op in rewrite.find(function, *RESHAPES)]):
                resolve_dims(function)
                _merge_chains(function)
            for work in filter(None, map(Map.unclaimed, rewrite.find(function, "linalg.generic"))):
                _add_unit_dims(work)


def resolve_dims(function: ir.Operation) -> None:
    """Takes sizes from an op's operands, so an array that is only measured is not computed."""
    run_upstream(function, "resolve-ranked-shaped-type-result-dims,lower-affine,cse")


def is_cheap(work: Map) -> bool:
    """Whether to compute it again is better than to store it."""
    return len(work.steps) <= _FEW_STEPS and not any(s.name.startswith(_COSTLY) for s in work.steps)


def _merge_chains(function: ir.Operation) -> None:
    works = list(filter(None, map(Map.unclaimed, rewrite.find(function, "linalg.generic"))))
    while works:
        absorbed = _merge_into(works.pop(), works)
        works = [work for work in works if work not in absorbed]


def _merge_into(root: Map, earlier: list[Map]) -> list[Map]:
    """Returns those of `earlier` that are gone."""
    whole = tuple(range(root.rank))
    # For each array: the ways in which the root's loops index it.
    wanted: dict[Value, dict[Axes, None]] = {}
    chain: dict[Map, list[Axes]] = {}

    def join(work: Map, ways: list[Axes]) -> None:
        chain[work] = ways
        for array, own in work.ins:
            wanted.setdefault(array, {}).update({_through(way, own): None for way in ways})

    join(root, [whole])
    for work in reversed(earlier):
        ways = list({way: None for result in work.op.results for way in wanted.get(result, ())})
        if ways and work.op.block == root.op.block and _pays(work, ways, chain, root):
            join(work, ways)
    if len(chain) == 1:
        return []
    computed = {result for work in chain for result in work.op.results}
    ins = [(array, way) for array, ways in wanted.items() if array not in computed for way in ways]

    def body(*elements: Scalar) -> list[Scalar]:
        known = dict(zip(ins, elements))
        for work, ways in reversed(chain.items()):
            for way in ways:
                indices = list(map(structured.position, way)) if work.counted_axes else []
                given = [known[array, _through(way, own)] for array, own in work.ins]
                results = zip(work.op.results, work.compute(given, indices))
                known.update({(result, way): element for result, element in results})
        return [known[result, whole] for result in root.op.results]

    with rewrite.before(root.op):
        merged = maps.emit(ins, root.outs, body)
    rewrite.erase_unused(rewrite.find(merged[0].owner, "linalg.index"))
    rewrite.replace(root.op, merged)
    gone = []
    for work in list(chain)[1:]:
        if not any(map(rewrite.users, work.op.results)):
            work.op.erase()
            gone.append(work)
    return gone


def _through(way: Axes, own: Axes) -> Axes:
    return tuple(way[axis] for axis in own)


def _pays(work: Map, ways: list[Axes], chain: dict[Map, list[Axes]], root: Map) -> bool:
    if any(map(maps.is_slice, work.outs)):  # a part of a concatenation
        return False
    members = {each.op for each in chain}
    readers = (user for result in work.op.results for user in maps.readers(result))
    is_repeated = len(ways) > 1 or not set(ways[0]).issuperset(root.long_loops)
    is_computed_once = not is_repeated and members.issuperset(readers)
    reads_little = sum(bool(axes) for _, axes in work.ins) <= 1
    return is_computed_once or (is_cheap(work) and reads_little)


def _sink_through(reshape: ir.Operation) -> bool:
    """reshape(f(x)) becomes f(reshape(x))."""
    source = reshape.operands[0]
    work = Map.unclaimed(rewrite.producer(source))
    if work is None or not work.is_in_step or not work.rank or len(work.outs) > 1:
        return False
    arrays = [array for array, axes in work.ins if axes]
    if maps.readers(source) != [reshape] or any(map(maps.is_slice, [*work.outs, *arrays])):
        return False

    def reshaped(array: Value) -> Value:
        given = tensors.cast(array, tensors.static_shape(source))
        result = types.tensor(tensors.static_shape(reshape.result), tensors.element_type(array))
        attributes = {name: reshape.attributes[name] for name in reshape.attributes}
        operands = [given, *list(reshape.operands)[1:]]
        return ir.Operation.create(reshape.name, [result], operands, attributes).result

    with ir.InsertionPoint(reshape), work.op.location:
        sizes = tensors.shape(reshaped(work.outs[0]))
        whole = tuple(range(len(sizes)))
        ins = [(reshaped(array), whole) if axes else (array, axes) for array, axes in work.ins]
        init = tensors.empty(sizes, tensors.element_type(source))
        moved = maps.emit(ins, [init], lambda *at: work.compute(at))
    rewrite.replace(reshape, moved)
    rewrite.erase_unused([work.op])
    return True


def _add_unit_dims(work: Map) -> None:
    """f(x[None]) reads a reshaped x, since an op takes in only work that is in step."""
    readers = (user.name for result in work.op.results for user in maps.readers(result))
    if work.is_in_step or work.counted_axes or not any(n.startswith("mlirops.") for n in readers):
        return
    sizes, whole = tensors.static_shape(work.outs[0]), tuple(range(work.rank))
    for array, axes in work.ins:
        in_order = tuple(axis for axis in whole if axis in axes or sizes[axis] != 1)
        if axes and (axes != in_order or maps.is_slice(array)):
            return

    def widened(array: Value, axes: Axes) -> Value:
        edges = [0, *axes[1:], work.rank]
        own = dict(zip(axes, tensors.shape(array)))
        lengths = [end - start for start, end in itertools.pairwise(edges)]
        return tensors.expand(array, lengths, [own.get(axis, 1) for axis in whole])

    with rewrite.before(work.op):
        ins = [(widened(array, axes), whole) if axes else (array, axes) for array, axes in work.ins]
        rewrite.replace(work.op, maps.emit(ins, work.outs, lambda *at: work.compute(at)))
