"""Arrays that are never stored: each element is computed where it is read.

`mlirops-fuse` joins work that is in step. This also reads through broadcasts, transposes, slices,
reshapes and gathers, by working out the position in each array behind them.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

from mlir import ir

from mlirops.dialect import fusion, guards, tuples
from mlirops.dialect.gather_nd import GatherND
from mlirops.dialect.indexing import Tuples
from mlirops.dialect.repeat import Repeat
from mlirops.dialect.require import require_same_dims
from mlirops.emit import control, maps, rewrite, tensors, types
from mlirops.emit.maps import Map
from mlirops.emit.scalar import Index, Scalar, boolean, index, select
from mlirops.emit.types import Value
from mlirops.passes.common.fuse import RESHAPES, is_cheap, resolve_dims

# A position in row-major order, as a coordinate and a size for each of some dims.
Position: TypeAlias = Sequence[tuple[Index, Index]]

_SLICE, _INSERT = "tensor.extract_slice", "tensor.insert_slice"
_WINDOW = "static_offsets", "static_sizes", "static_strides"
_MAX_READERS = 8  # that each compute an array again


def is_one(size: Index) -> bool:
    return isinstance(size, int) and size == 1


def _folded(size: Index) -> Index:
    constant = isinstance(size, Scalar) and rewrite.produced_by(size.value, "arith.constant")
    return int(rewrite.attribute(constant, "value")) if constant else size


def _window(op: ir.Operation) -> list[list[Index]]:
    """The offsets, sizes and strides of a slice."""
    values = iter(list(op.operands)[1 + (op.name == _INSERT) :])
    return [tensors.join_static(values, rewrite.attribute(op, name)) for name in _WINDOW]


def _dim_key(dim: ir.Operation) -> tuple[Value, int] | None:
    axis = _folded(Scalar(dim.operands[1]))
    return (dim.operands[0], axis) if isinstance(axis, int) else None


def _is_same(a: Index, b: Index) -> bool:
    def key(size: Index) -> object:
        if isinstance(size, int):
            return size
        dim = rewrite.produced_by(size.value, "tensor.dim")
        return (dim and _dim_key(dim)) or size.value

    first, second = key(a), key(b)
    return type(first) is type(second) and first == second


def flat(position: Position) -> Scalar:
    (start, _), *others = [each for each in position if not is_one(each[1])] or [(0, 1)]
    return functools.reduce(lambda at, each: at * each[1] + each[0], others, index(start))


def coordinates(position: Position, sizes: Sequence[Index]) -> list[Index]:
    """The same position in another shape. Only the dims that differ cost a division."""
    given = [each for each in position if not is_one(each[1])]
    axes = [axis for axis, size in enumerate(sizes) if not is_one(size)]
    found: dict[int, Index] = {}
    for end in (-1, 0):
        while given and axes and _is_same(given[end][1], sizes[axes[end]]):
            found[axes.pop(end)] = given.pop(end)[0]
    if axes:
        found.update(zip(axes, tensors.unravel(flat(given), [index(sizes[n]) for n in axes])))
    return [found.get(axis, 0) for axis in range(len(sizes))]


def _only_copies(work: Map) -> bool:
    return len(work.ins) == len(work.outs) == 1 and not (work.steps or work.counted_axes)


def is_view(op: ir.Operation) -> bool:
    """Whether it only says where elements lie: a reshape, a slice, a transpose or a broadcast."""
    if op.name == _SLICE:
        return tensors.rank(op.result) == tensors.rank(op.operands[0])
    work = Map.unclaimed(op)
    return op.name in RESHAPES or bool(work and _only_copies(work))


def views_behind(array: Value) -> list[ir.Operation]:
    """The ops that lead from a stored array to this view of it, from the last to the first."""
    views = []
    while (op := rewrite.producer(array)) and is_view(op):
        views.append(op)
        array = op.operands[0]
    return views


def _is_whole_rows(op: ir.Operation) -> bool:
    if op.name != _SLICE:
        return False
    (_, sizes, steps), whole = _window(op), op.operands[0]
    static = tensors.static_shape(whole)

    def is_full(axis: int) -> bool:
        if isinstance(size := sizes[axis], int):
            return size == static[axis]
        dim = rewrite.produced_by(size.value, "tensor.dim")
        return bool(dim and _dim_key(dim) == (whole, axis))

    return all(map(is_one, steps)) and all(map(is_full, range(1, len(sizes))))


def is_scattered(array: Value) -> bool:
    """Whether it is a view that an op would have to copy, to see it as one block of memory."""
    return any(op.name not in RESHAPES and not _is_whole_rows(op) for op in views_behind(array))


def _stacked(indices: Value) -> list[ir.Operation]:
    """The ops that put in each row of `indices`, if it is a stack of rows."""
    rows: list[ir.Operation] = []
    count, whole = tensors.static_shape(indices)[0], indices
    while len(rows) < count and (op := rewrite.produced_by(whole, _INSERT)):
        (row, *offsets), (height, *_), steps = (list(map(_folded, each)) for each in _window(op))
        is_row = (row, height) == (count - 1 - len(rows), 1) and set(offsets) <= {0}
        if not is_row or set(steps) != {1} or tensors.rank(op.operands[0]) != len(steps):
            return []
        rows.append(op)
        whole = op.operands[1]
    return rows[::-1] if len(rows) == count else []


def _index_arrays(gather: GatherND) -> list[Value]:
    """The indices, or each part of their tuples if those have been stacked."""
    rows = [] if gather.get("index_axis") == -1 else _stacked(gather.indices)
    return [row.operands[0] for row in rows] or [gather.indices]


def _inputs(op: ir.Operation) -> list[tuple[Value, bool]]:
    """The arrays that an op reads, and whether it reads each element at most once."""
    if op.name == GatherND.name:
        gather = GatherND(op)
        return [(gather.data, False), *((each, True) for each in _index_arrays(gather))]
    if work := Map.unclaimed(op):
        return [(array, set(axes).issuperset(work.long_loops)) for array, axes in work.ins]
    return [(op.operands[0], True)] if is_view(op) else []


def _expands(op: ir.Operation, expanding: Collection[ir.Operation | None]) -> bool:
    """Whether its result may be far larger than any array that is stored."""
    whole = [array for array, is_whole in _inputs(op) if is_whole]
    is_from_less = op.name == GatherND.name or not whole
    return is_from_less or any(rewrite.producer(array) in expanding for array in whole)


def unstored(block: ir.Block, reductions: Collection[ir.Operation]) -> set[ir.Operation]:
    """The ops to read through: views, and work that only `reductions` need."""
    ops = [
        op
        for op in rewrite.ops_of(block)
        if op.name == GatherND.name or is_view(op) or Map.unclaimed(op)
    ]
    expanding: set[ir.Operation | None] = set()
    for op in ops:
        expanding.update([op] * _expands(op, expanding))
    # For each op that nothing else needs, the reductions that it leads to.
    ends: dict[ir.Operation, set[ir.Operation]] = {op: {op} for op in reductions}
    through: dict[ir.Operation, ir.Operation] = {}
    for op in reversed(ops):
        readers = [user for result in op.results for user in maps.readers(result)]
        readers = [rewrite.users(u.results[0])[0] if _packs(u) else u for u in readers]
        readers = [through.get(user, user) for user in readers]
        if not all(user in ends for user in readers):
            continue
        reached = set().union(*(ends[user] for user in readers))
        work, read = Map.unclaimed(op), [x for user in readers for x in _inputs(user)]
        is_repeated = any(array in op.results and not is_whole for array, is_whole in read)
        is_table = any(u.name == GatherND.name and u.operands[0] in op.results for u in readers)
        is_light = bool(work and is_cheap(work))
        if is_repeated and not is_view(op):
            pays = is_light and not is_table
        else:
            pays = len(reached) < 2 or is_light or is_view(op) or op in expanding
        if pays and len(reached) <= _MAX_READERS:
            ends[op] = reached
            if op.name == GatherND.name:
                through |= dict.fromkeys(_stacked(op.operands[1]), op)
    return {op for op in ops if op in ends or is_view(op)}


def _packs(op: ir.Operation) -> bool:
    return op.name == tuples.CAST and len(rewrite.users(op.results[0])) == 1


def erase_unread(function: ir.Operation) -> None:
    """Erases the arrays that are only measured. Upstream cannot tell the dims of all of these."""
    while True:
        resolve_dims(function)
        dims = [
            (dim, *key)
            for dim in rewrite.find(function, "tensor.dim")
            if (key := _dim_key(dim))
            and rewrite.produced_by(key[0], GatherND.name, Repeat.name, *RESHAPES)
            and key[1] in range(tensors.rank(key[0]))
        ]
        if not dims:
            return
        for dim, array, axis in dims:
            with rewrite.before(dim):
                rewrite.replace(dim, [index(Elements(dim, ()).sizes(array)[axis])])


class Elements:
    """Emits single elements of arrays, through the `unstored` ops, for a loop before `anchor`.

    The elements may be emitted in a closure. Sizes and checks go in front of `anchor`.
    """

    def __init__(self, anchor: ir.Operation, unstored: Collection[ir.Operation]) -> None:
        self._anchor, self._unstored = anchor, set(unstored)
        self._guarded: set[ir.Operation] = set()
        self._sizes: dict[Value, list[Index]] = {}
        self._flat: dict[Value, Value] = {}
        self._tuples: dict[ir.Operation, Tuples] = {}
        self._known: dict[object, list[Scalar]] = {}

    def _producer(self, array: Value) -> ir.Operation | None:
        op = rewrite.producer(array)
        return op if op in self._unstored else None

    def sizes(self, array: Value) -> list[Index]:
        """As the ops that made it name them, so that equal sizes are often one value."""
        if array not in self._sizes:
            with rewrite.before(self._anchor):
                pairs = zip(tensors.static_shape(array), self._named_sizes(array))
                self._sizes[array] = [_folded(x) if n == types.DYNAMIC else n for n, x in pairs]
        return self._sizes[array]

    def _named_sizes(self, array: Value) -> list[Index]:
        if (op := rewrite.producer(array)) is None:
            return tensors.shape(array)
        if op.name == "tensor.cast" or op.name == _INSERT:
            return self.sizes(op.operands[op.name == _INSERT])
        if op.name == "tensor.empty":
            return tensors.join_static(op.operands, tensors.static_shape(array))
        if op.name == "tensor.expand_shape":
            static = rewrite.attribute(op, "static_output_shape")
            return tensors.join_static(list(op.operands)[1:], static)
        if op.name == "tensor.collapse_shape":
            whole, groups = self.sizes(op.operands[0]), rewrite.attribute(op, "reassociation")
            factors = ([whole[n] for n in group if not is_one(whole[n])] for group in groups)
            return list(map(tensors.static_product, factors))
        if op.name == Repeat.name:
            return [Scalar(op.operands[2])]
        if op.name == GatherND.name:
            return GatherND(op).addressed(self.sizes)
        if op.name == _SLICE and is_view(op):
            return _window(op)[1]
        work = Map.unclaimed(op)
        return self.sizes(work.outs[0]) if work else tensors.shape(array)

    def shaped_by(self, array: Value) -> Value | None:
        """The first array behind this one, in the same order, whose dims matter to its elements.

        None if they all come from the same flat position of stored arrays.
        """
        waiting, seen = [array], set()
        while waiting:
            if (op := self._producer(each := waiting.pop())) is None or op in seen:
                continue
            seen.add(op)
            work = Map.unclaimed(op)
            if work and work.is_in_step:
                waiting += [source for source, axes in work.ins if axes]
            elif op.name in RESHAPES:
                waiting.append(op.operands[0])
            else:
                return each
        return None

    def at(self, array: Value, position: Position) -> Scalar:
        if (op := self._producer(array)) is None:
            return self._load(array, position)
        numbers = (x.value if isinstance(x, Scalar) else x for each in position for x in each)
        key = op, ir.InsertionPoint.current.block, *numbers
        if key not in self._known:
            if op not in self._guarded:  # it will be gone when the others get their checks
                self._guarded.add(op)
                guards.guard(op)
            self._known[key] = self._compute(op, position)
        return self._known[key][list(op.results).index(array)]

    def _load(self, array: Value, position: Position) -> Scalar:
        if not tensors.rank(array):
            return tensors.load(array)
        if array not in self._flat:
            with rewrite.before(self._anchor):
                self._flat[array] = tensors.flatten(array)
        return tensors.load(self._flat[array], flat(position))

    def _at_coordinates(self, array: Value, at: Iterable[Index]) -> Scalar:
        return self.at(array, list(zip(at, self.sizes(array))))

    def _compute(self, op: ir.Operation, position: Position) -> list[Scalar]:
        if op.name in (*RESHAPES, Repeat.name):  # for a repeat, the position is that of a run
            return [self.at(op.operands[0], position)]
        work = Map.unclaimed(op)
        if work and work.is_in_step:
            return work.compute([self.at(x, position if axes else []) for x, axes in work.ins])
        at = coordinates(position, self.sizes(op.results[0]))
        if work:
            given = [self._at_coordinates(x, (at[n] for n in axes)) for x, axes in work.ins]
            return work.compute(given, list(map(index, at)))
        if op.name == GatherND.name:
            return [self._gathered(GatherND(op), at)]
        offsets, _, steps = _window(op)
        moved = (n if is_one(step) else index(n) * step for n, step in zip(at, steps))
        return [self._at_coordinates(op.operands[0], map(operator.add, moved, offsets))]

    def tuples_of(self, gather: GatherND) -> Tuples:
        if gather.operation not in self._tuples:
            with rewrite.before(gather.operation):
                for row in _index_arrays(gather):
                    names = "gather_nd", "a row of `indices`", row, "the whole", gather.indices
                    require_same_dims(*names, range(1, tensors.rank(row)))
                none = fusion.Elementwise([], list, [])
                self._tuples[gather.operation] = Tuples(gather, none, *gather.tuple_arguments(none))
        return self._tuples[gather.operation]

    def index_tuple(self, gather: GatherND, position: Position) -> list[Scalar]:
        """`position` is in the dims of the indices that hold no tuple."""
        depth = len(gather.indexed_dims)
        if (arrays := _index_arrays(gather)) != [gather.indices]:
            return [self.at(each, position) for each in arrays]
        if gather.get("index_axis") == -1:
            return [self.at(gather.indices, [*position, (n, depth)]) for n in range(depth)]
        return [self.at(gather.indices, [(n, depth), *position]) for n in range(depth)]

    def _gathered(self, gather: GatherND, at: list[Index]) -> Scalar:
        """A bad index reads some element. Only a separate pass over the indices raises for it."""
        tuples, outer = self.tuples_of(gather), gather.outer_dims(self.sizes(gather.indices))
        given = self.index_tuple(gather, list(zip(at, outer)))
        batch, rest = at[: gather.indexed_dims.start], at[len(outer) :]

        def pick() -> list[Scalar]:
            return [self._at_coordinates(gather.data, [*batch, *tuples.clipped(given), *rest])]

        if gather.get("bounds") != "fill":
            return pick()[0]
        sizes = (index(self.sizes(gather.data)[dim]) for dim in gather.indexed_dims)
        has_rows = functools.reduce(operator.and_, (n.ne(0) for n in sizes), boolean(True))
        fill = self.at(gather.operation.operands[2], [])
        [picked] = control.branch(has_rows, pick, lambda: [fill])
        return select(tuples.is_outside(given), fill, picked)
