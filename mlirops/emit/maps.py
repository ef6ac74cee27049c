"""Reads a linalg.generic that computes each element of its results apart from the others."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from mlirops.emit import rewrite, structured, tensors
from mlirops.emit.control import Body
from mlirops.emit.scalar import Scalar, lanes_among
from mlirops.emit.types import Value

# For each dim of an array, the loop that indexes it.
Axes = tuple[int, ...]

_SCALAR_DIALECTS = ("arith.", "math.", "complex.")

# A last loop with a static size of at most this is unrolled.
SHORT_LOOP = 4


def is_scalar_op(op: ir.Operation) -> bool:
    shaped = any(isinstance(value.type, ir.ShapedType) for value in [*op.operands, *op.results])
    return op.name.startswith(_SCALAR_DIALECTS) and not shaped


def captures(op: ir.Operation) -> list[Value]:
    """What the region of `op` takes from outside, constants aside."""
    outer = rewrite.outer_values(op, nested_only=True)
    return [value for value in outer if not rewrite.produced_by(value, "arith.constant")]


def readers(value: Value) -> list[ir.Operation]:
    """The users of an array that need more than its shape."""
    return [op for op in rewrite.users(value) if op.name != "tensor.dim"]


def is_slice(array: Value) -> bool:
    """A slice is no contiguous array, so a reshape or a call would copy it."""
    while view := rewrite.produced_by(array, "tensor.cast", "tensor.collapse_shape"):
        array = view.operands[0]
    return rewrite.produced_by(array, "tensor.extract_slice") is not None


class Map:
    """Its loops are the dims of its results. An input may lack some, or have them in any order."""

    def __init__(self, op: ir.Operation) -> None:
        self.op, self._block = op, rewrite.body(op)
        arrays, self.outs = structured.operands(op)
        self.rank = tensors.rank(self.outs[0])
        self.ins: list[tuple[Value, Axes]] = [
            (array, tuple(ir.AffineDimExpr(dim).position for dim in indexing.results))
            for array, indexing in zip(arrays, rewrite.attribute(op, "indexing_maps"))
        ]
        *steps, _ = rewrite.ops_of(self._block)
        self.steps = [step for step in steps if step.name != "linalg.index"]
        self._positions = {
            step.result: rewrite.attribute(step, "dim")
            for step in steps
            if step.name == "linalg.index"
        }

    @classmethod
    def of(cls, op: ir.Operation | None) -> Map | None:
        if op is None or op.name != "linalg.generic":
            return None
        (ins, outs), block = structured.operands(op), rewrite.body(op)
        indexings, loops = rewrite.attribute(op, "indexing_maps"), op.attributes["iterator_types"]
        is_map = (
            bool(outs)
            and all(isinstance(array.type, ir.ShapedType) for array in ins)
            and "reduction" not in str(loops)
            and all(each.is_projected_permutation for each in indexings)
            and all(
                each == ir.AffineMap.get_identity(each.n_dims) for each in indexings[len(ins) :]
            )
            and not any(rewrite.users(old) for old in list(block.arguments)[len(ins) :])
            and all(
                is_scalar_op(step) or step.name == "linalg.index"
                for step in rewrite.ops_of(block)[:-1]
            )
        )
        return cls(op) if is_map else None

    @classmethod
    def unclaimed(cls, op: ir.Operation | None) -> Map | None:
        """One on tensors that is no part of an expanded op."""
        is_free = op is not None and not any(name.startswith("mlirops.") for name in op.attributes)
        return cls.of(op) if op is not None and is_free and op.results else None

    @property
    def counted_axes(self) -> set[int]:
        """The loops whose index the body uses."""
        return set(self._positions.values())

    @property
    def unrolled(self) -> int:
        """The size of the last loop if it is short, and otherwise 1."""
        *others, last = tensors.static_shape(self.outs[0]) or [1]
        return last if 1 < last <= SHORT_LOOP and set(others) - {1} else 1

    @property
    def long_loops(self) -> list[int]:
        """Those that are neither of size 1 nor unrolled."""
        shape = tensors.static_shape(self.outs[0])[: self.rank - (self.unrolled > 1)]
        return [axis for axis, size in enumerate(shape) if size != 1]

    @property
    def is_in_step(self) -> bool:
        """Whether it means the same in any shape: each input is 0-d, or shaped as the result."""
        whole = tuple(range(self.rank))
        return not self._positions and all(axes in ((), whole) for _, axes in self.ins)

    def compute(self, elements: Sequence[Scalar], indices: Sequence[Scalar] = ()) -> list[Scalar]:
        """Emits the body again. `indices` are needed only if the body uses them."""
        given = dict(zip(self._block.arguments, elements))
        given |= {value: indices[axis] for value, axis in self._positions.items()}
        results = rewrite.evaluate(
            self._block, list(rewrite.terminator(self._block).operands), given
        )
        lanes = lanes_among(given.values())
        return [result.broadcast(lanes) for result in results]


def emit(ins: Sequence[tuple[Value, Axes]], outs: Sequence[Value], body: Body) -> list[Value]:
    """`outs = body(*ins)`"""
    loops = structured.loops_of(outs[0])
    taken = [(array, [loops[axis] for axis in axes]) for array, axes in ins]
    return structured.generic(
        loops, taken, [(out, loops) for out in outs], lambda *at: body(*at[: len(ins)])
    )
