"""Merges the elementwise work around an op into the op's own loop, so it needs no temporary."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir

from mlirops.emit import rewrite, structured, tensors
from mlirops.emit.scalar import Scalar
from mlirops.emit.types import Value

_SCALAR_DIALECTS = ("arith.", "math.", "complex.")


class Elementwise(NamedTuple):
    """Work to do at each place, the arrays at its far end, and the ops that it stands for."""

    arrays: list[Value]
    apply: Callable[[Sequence[Scalar]], list[Scalar]]
    ops: list[ir.Operation]


def is_scalar_op(op: ir.Operation) -> bool:
    shaped = any(isinstance(value.type, ir.ShapedType) for value in [*op.operands, *op.results])
    return op.name.startswith(_SCALAR_DIALECTS) and not shaped


def captures(op: ir.Operation) -> list[Value]:
    """What the region of `op` takes from outside, constants aside."""
    outer = rewrite.outer_values(op, nested_only=True)
    return [value for value in outer if not rewrite.produced_by(value, "arith.constant")]


def _is_elementwise(op: ir.Operation) -> bool:
    if op.name != "linalg.generic" or not op.results:
        return False
    ins, outs = structured.operands(op)
    block = rewrite.body(op)
    identity = ir.AffineMap.get_identity(tensors.rank(outs[0]))
    return (
        bool(ins)
        and all(isinstance(array.type, ir.RankedTensorType) for array in ins)
        and all(indexing == identity for indexing in rewrite.attribute(op, "indexing_maps"))
        and all(is_scalar_op(inner.operation) for inner in list(block.operations)[:-1])
        and not any(rewrite.users(old) for old in list(block.arguments)[len(ins) :])
        and not captures(op)
    )


def producers(values: Sequence[Value]) -> Elementwise:
    """How to compute an element of each of `values` from arrays that exist anyway."""
    found = dict.fromkeys(rewrite.producer(value) for value in values)
    ops = [op for op in found if op is not None and _is_elementwise(op)]
    computed = {result for op in ops for result in op.results}
    direct = [value for value in values if value not in computed]
    arrays = list(dict.fromkeys(direct + [a for op in ops for a in structured.operands(op)[0]]))

    def apply(elements: Sequence[Scalar]) -> list[Scalar]:
        known = dict(zip(arrays, elements))
        for op in ops:
            inputs = [known[array] for array in structured.operands(op)[0]]
            known.update(zip(op.results, rewrite.inline(rewrite.body(op), inputs)))
        return [known[value] for value in values]

    return Elementwise(arrays, apply, ops)


def consumer(values: Sequence[Value]) -> Elementwise:
    """The one elementwise op that reads `values` and nothing else, or else no work at all."""
    users = list(dict.fromkeys(user for value in values for user in rewrite.users(value)))
    if len(users) == 1 and _is_elementwise(op := users[0]):
        ins, outs = structured.operands(op)
        if set(values).issuperset(ins) and set(values).isdisjoint(outs):

            def apply(elements: Sequence[Scalar]) -> list[Scalar]:
                known = dict(zip(values, elements))
                return rewrite.inline(rewrite.body(op), [known[array] for array in ins])

            return Elementwise(list(op.results), apply, [op])
    return Elementwise(list(values), list, [])
