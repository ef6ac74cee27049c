"""Merges the elementwise work around an op into the op's own loop, so it needs no temporary."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir

from mlirops.dialect import tuples
from mlirops.dialect.require import require_same_dims
from mlirops.emit import maps, rewrite, tensors
from mlirops.emit.maps import Map
from mlirops.emit.scalar import Index, Scalar, index, lanes_among
from mlirops.emit.types import Value

Accepts = Callable[[Map], bool]

_MOVABLE = ("arith.", "tensor.dim", "tensor.empty", "linalg.generic")


class Elementwise(NamedTuple):
    """Work to do at each position, the arrays at its far end, and the ops that it stands for.

    `apply` may read 0-d arrays from outside, so it is for use inside a closure.
    """

    arrays: list[Value]
    apply: Callable[[Sequence[Scalar]], list[Scalar]]
    ops: list[ir.Operation]

    def load(self, sources: Sequence[Value], *at: Scalar) -> Scalar:
        """The first result at one position of `sources`, which are `arrays` in some shape."""
        return self.apply([tensors.load(source, *at) for source in sources])[0]


def on_real_numbers(work: Map) -> bool:
    """Whether it has no complex numbers, which upstream cannot vectorize."""
    computes_complex = any(step.name.startswith("complex.") for step in work.steps)
    return not (computes_complex or tensors.any_complex(work.op.operands))


def _fusable(op: ir.Operation | None, accepts: Accepts) -> Map | None:
    work = Map.unclaimed(op)
    if work is None or not work.is_in_step or not accepts(work):
        return None
    arrays = [*work.outs, *(array for array, axes in work.ins if axes)]
    return None if any(map(maps.is_slice, arrays)) else work


def _whole_inputs(work: Map) -> list[Value]:
    return [array for array, axes in work.ins if len(axes) == work.rank]


def _compute(work: Map, known: dict[Value, Scalar]) -> list[Scalar]:
    elements = [known[array] if array in known else tensors.load(array) for array, _ in work.ins]
    results = work.compute(elements)
    lanes = lanes_among(known.values())
    return [result.broadcast(lanes) for result in results]


def _reaches_only(work: Map, op: ir.Operation) -> bool:
    """Whether only `op` reads the work. Work that is done in any case is cheaper to read."""
    users = [user for result in work.op.results for user in maps.readers(result)]
    return all(
        u == op or (u.name == tuples.CAST and rewrite.users(u.results[0]) == [op]) for u in users
    )


def producers(
    op: ir.Operation, values: Sequence[Value], accepts: Accepts = bool, from_nothing: bool = False
) -> Elementwise:
    """How `op` can compute an element of each of `values` from arrays that exist anyway.

    With `from_nothing`, there may be no such array.
    """
    found = (_fusable(each, accepts) for each in dict.fromkeys(map(rewrite.producer, values)))
    works = [
        work for work in found if work and (_reaches_only(work, op) or not _whole_inputs(work))
    ]
    works = [work for work in works if from_nothing or _whole_inputs(work)]
    computed = {result for work in works for result in work.op.results}
    direct = [value for value in values if value not in computed]
    arrays = list(dict.fromkeys(direct + [each for work in works for each in _whole_inputs(work)]))
    for work in works:
        for array in _whole_inputs(work):
            names = op.name.removeprefix("mlirops."), "an array", array, "its like", work.outs[0]
            require_same_dims(*names, range(work.rank))

    def apply(elements: Sequence[Scalar]) -> list[Scalar]:
        known = dict(zip(arrays, elements))
        for work in works:
            known.update(zip(work.op.results, _compute(work, known)))
        return [known[value] for value in values]

    return Elementwise(arrays, apply, [work.op for work in works])


def consumer(op: ir.Operation, values: Sequence[Value], accepts: Accepts = bool) -> Elementwise:
    """The one elementwise op that reads `values` and no other array, or else no work at all."""
    users = list(dict.fromkeys(user for value in values for user in maps.readers(value)))
    work = _fusable(users[0], accepts) if len(users) == 1 and users[0].block == op.block else None
    is_measured = any(
        user.name == "tensor.dim" for value in values for user in rewrite.users(value)
    )
    if work is None or is_measured or not set(values).issuperset(_whole_inputs(work)):
        return Elementwise(list(values), list, [])
    numbers = [array for array, _ in work.ins if array not in values] + maps.captures(work.op)
    if not set(values).isdisjoint(work.outs) or not all(
        _bring_before(op, each) for each in numbers
    ):
        return Elementwise(list(values), list, [])
    apply = lambda elements: _compute(work, dict(zip(values, elements)))  # noqa: E731
    return Elementwise(list(work.op.results), apply, [work.op])


def tell_sizes(result: Value, sizes: Sequence[Index]) -> None:
    """Answers what measures a result, which would keep the work after it from being taken in."""
    for user in rewrite.users(result):
        if user.name == "tensor.dim" and (
            axis := rewrite.produced_by(user.operands[1], "arith.constant")
        ):
            rewrite.replace(user, [index(sizes[rewrite.attribute(axis, "value")])])


def single_consumer(op: ir.Operation) -> Elementwise:
    """`consumer`, for an op that writes one array of real numbers."""
    return consumer(op, [op.result], lambda work: len(work.outs) == 1 and on_real_numbers(work))


def _bring_before(op: ir.Operation, value: Value) -> bool:
    """Moves what computes `value` in front of `op`, where that is harmless."""
    source = rewrite.producer(value)
    if source is None or source.block != op.block or source.is_before_in_block(op):
        return True
    can_move = source.name.startswith(_MOVABLE) and (not source.regions or bool(Map.of(source)))
    if not (can_move and all(_bring_before(op, each) for each in rewrite.outer_values(source))):
        return False
    source.move_before(op)
    return True


def finish(
    op: ir.Operation, writer: Elementwise, results: Sequence[Value], *readers: Elementwise
) -> None:
    """Replaces an op of one result, and the work that went into it."""
    [old], [new] = writer.arrays, results
    old.replace_all_uses_with(tensors.cast(new, tensors.static_shape(old)))
    rewrite.erase_unused([*writer.ops, op, *dict.fromkeys(o for each in readers for o in each.ops)])
