"""What every op of the dialect has, and the checks that they share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from mlir import ir

from mlirops.emit import rewrite, types
from mlirops.emit.context import error_at
from mlirops.emit.types import Value

# What an attribute may be: its class, or the strings that it can hold.
AttributeRule = type[ir.Attribute] | tuple[str, ...]

_HOST_CODE = {"builtin.module", "func.func", "scf.for", "scf.if", "scf.while"}
_DESCRIPTIONS = {
    ir.UnitAttr: "a flag without a value",
    ir.IntegerAttr: "an integer",
    ir.ArrayAttr: "an array",
}


class Op(ABC):
    """A typed view of one operation."""

    name: ClassVar[str]
    attribute_rules: ClassVar[Mapping[str, AttributeRule]]
    host_only: ClassVar[bool] = True

    def __init__(self, operation: ir.Operation) -> None:
        self.operation = operation

    @classmethod
    def create(
        cls,
        results: Sequence[ir.Type],
        operands: Sequence[Value],
        regions: int = 0,
        **attributes: Any,
    ) -> ir.Operation:
        """Attributes that are None or False are left out."""
        present = {
            name: rewrite.to_attribute(value)
            for name, value in attributes.items()
            if value is not None and value is not False
        }
        created = ir.Operation.create(cls.name, results, operands, present, regions=regions)
        return created.operation

    def get(self, attribute: str, default: Any = None) -> Any:
        return rewrite.attribute(self.operation, attribute, default)

    def check(self, holds: object, message: str) -> None:
        if not holds:
            raise error_at(self.operation, message)

    def check_tensor(self, what: str, type_: ir.Type) -> ir.RankedTensorType:
        self.check(
            isinstance(type_, ir.RankedTensorType)
            and type_.encoding is None
            and types.default_dtype(type_.element_type) is not None,
            f"{what} has type {type_}; expected a ranked tensor of i8 to i64, f16, bf16, f32, "
            "f64 or a complex type",
        )
        return ir.RankedTensorType(type_)

    def check_shape(self, what: str, shape: Sequence[int], expected: Sequence[int]) -> None:
        """A dynamic dim agrees with any other here, and is checked at run time."""
        agree = (a == b or types.DYNAMIC in (a, b) for a, b in zip(shape, expected))
        self.check(
            len(shape) == len(expected) and all(agree),
            f"{what} has shape {_show(shape)}; expected {_show(expected)}",
        )

    def verify(self) -> None:
        """Raises a located error if the op is ill-formed."""
        parents = [parent.name for parent in rewrite.ancestors(self.operation)]
        self.check("func.func" in parents, "must be in a function")
        for parent in parents if self.host_only else []:
            self.check(
                parent in _HOST_CODE, f"is inside '{parent}'; expected scf.for, scf.if or scf.while"
            )
        for name in self.operation.attributes:
            if "." not in name:  # the others belong to other dialects
                self._check_attribute(name)
        self.verify_types()

    def _check_attribute(self, name: str) -> None:
        rules = self.attribute_rules
        self.check(name in rules, f"has no attribute '{name}'; expected {', '.join(rules)}")
        value, rule = self.operation.attributes[name], rules[name]
        if isinstance(rule, tuple):
            fits = isinstance(value, ir.StringAttr) and value.value in rule
            expected = " or ".join(f'"{choice}"' for choice in rule)
        else:
            fits, expected = isinstance(value, rule), _DESCRIPTIONS[rule]
        self.check(fits, f"'{name}' is {value}; expected {expected}")
        self.check(is_readable(value), f"'{name}' is {value}; expected integers of at most 64 bits")

    @abstractmethod
    def verify_types(self) -> None:
        """Checks what is particular to the op."""

    @abstractmethod
    def expand(self) -> None:
        """Replaces the op by the serial linalg and scf that give it its meaning."""


def is_readable(attribute: ir.Attribute) -> bool:
    """The bindings abort on reading an integer that needs more than 64 bits."""
    if isinstance(attribute, ir.ArrayAttr):
        return all(map(is_readable, attribute))
    return not isinstance(attribute, ir.IntegerAttr) or types.bits(attribute.type) <= 64


def _show(shape: Sequence[int]) -> str:
    return f"[{', '.join('?' if size == types.DYNAMIC else str(size) for size in shape)}]"
