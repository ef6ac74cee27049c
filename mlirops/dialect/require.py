"""mlirops.require: a run-time check that ends the call with an exception."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from mlir import ir

from mlirops import abi
from mlirops.dialect.op import AttributeRule, Op
from mlirops.emit import tensors, types
from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.types import Value
from mlirops.errors import RUN_TIME_ERRORS


class Require(Op):
    name = "mlirops.require"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {
        "error": tuple(RUN_TIME_ERRORS),
        "message": ir.ArrayAttr,
        "unsigned": ir.UnitAttr,
    }

    @property
    def details(self) -> list[Value]:
        return list(self.operation.operands)[1:]

    @property
    def failure(self) -> abi.Failure:
        return abi.Failure(
            self.get("error"), tuple(self.get("message")), self.get("unsigned", False)
        )

    def verify_types(self) -> None:
        count, message = len(self.details), ir.ArrayAttr(self.operation.attributes["message"])
        self.check(count <= abi.MAX_DETAILS, f"has {count} details; at most {abi.MAX_DETAILS} fit")
        self.check(
            len(message) == count + 1 and all(isinstance(part, ir.StringAttr) for part in message),
            f"'message' must hold {count + 1} strings, to stand around the details",
        )

    def expand(self) -> None:
        """It stays until the host function is a control-flow graph that can return early."""


def require(condition: Scalar, *message: str | Index, error: str = "value") -> None:
    """Emits a check. Scalars in `message` show their run-time values."""
    texts, details = [""], []
    for part in message:
        if isinstance(part, Scalar):
            details.append(index(part).value)
            texts.append("")
        else:
            texts[-1] += str(part)
    numbers = (part for part in message if isinstance(part, Scalar))
    unsigned = any(each.unsigned and each.type == types.integer(64) for each in numbers)
    Require.create([], [condition.value, *details], error=error, message=texts, unsigned=unsigned)


def require_same_dims(
    op: str, name: str, array: Value, other_name: str, other: Value, axes: Sequence[int]
) -> None:
    for axis in axes:
        size, expected = tensors.dim(array, axis), tensors.dim(other, axis)
        require(
            size.eq(expected),
            *(f"{op}: dim {axis} of {name} is ", size, "; expected ", expected),
            f", as in {other_name}",
        )
