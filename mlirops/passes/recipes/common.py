"""Steps that several recipes share."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from mlirops.emit import rewrite, tensors, transforms
from mlirops.emit.transforms import Handle
from mlirops.passes.tuning import Tuning

# It is given a handle to the variant, and the variant itself to read ranks and types from.
Recipe = Callable[[Handle, ir.Operation, Tuning], None]


def elements(op: ir.Operation) -> list[ir.Type]:
    return [tensors.element_type(array) for array in op.operands]


def rank(op: ir.Operation) -> int:
    return max(map(tensors.rank, op.operands))


def last_dim(op: ir.Operation, size: int) -> list[int]:
    """Tile sizes that are 1 in every loop but the last."""
    return [1] * (rank(op) - 1) + [size]


def has_complex(op: ir.Operation) -> bool:
    steps = rewrite.walk(op) if op.name == "linalg.generic" else []
    return tensors.any_complex(op.operands) or any(s.name.startswith("complex.") for s in steps)


def vectorize_body(loop: Handle, lanes: int) -> None:
    """For a tile that is 1 in all of its loops but one."""
    transforms.simplify(loop, drop_unit_dims=True)
    transforms.vectorize(transforms.match_name(loop, "linalg.generic"), lanes)


def vectorize(target: Handle, sizes: list[int]) -> Handle:
    """Whole vectors along the last loop, then a scalar remainder. Returns the vectors' loop."""
    _, innermost = transforms.tile(target, sizes)
    vectorize_body(whole := transforms.peel(innermost), sizes[-1])
    return whole


def vectorize_elementwise(target: Handle, op: ir.Operation, tuning: Tuning) -> None:
    if not has_complex(op):
        vectorize(target, last_dim(op, tuning.lanes(elements(op))))
