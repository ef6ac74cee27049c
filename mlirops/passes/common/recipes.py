"""Steps that several recipes share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from mlir import ir

from mlirops.emit import rewrite, tensors, transforms
from mlirops.emit.transforms import Handle

TuningT = TypeVar("TuningT")
# It is given a handle to the variant, the variant to read types from, and the target's tuning.
Recipe = Callable[[Handle, ir.Operation, TuningT], None]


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


def carries(op: ir.Operation) -> list[int]:
    """The numbers of the operands that lack the scan's axis."""
    return [n for n, array in enumerate(op.operands) if tensors.rank(array) < rank(op)]
