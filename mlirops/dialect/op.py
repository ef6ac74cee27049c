"""What every op of the dialect has, and the checks that they share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from mlir import ir

from mlirops.emit import closures, control, maps, rewrite, tensors, types
from mlirops.emit.context import error_at
from mlirops.emit.types import Value

# What an attribute may be: its class, or the strings that it can hold.
AttributeRule = type[ir.Attribute] | tuple[str, ...]

_DESCRIPTIONS = {
    ir.UnitAttr: "a flag without a value",
    ir.IntegerAttr: "an integer",
    ir.ArrayAttr: "an array",
    ir.StringAttr: "a string",
}


class Op(ABC):
    """A typed view of one operation."""

    name: ClassVar[str]
    attribute_rules: ClassVar[Mapping[str, AttributeRule]]

    def __init__(self, operation: ir.Operation) -> None:
        self.operation = operation

    @classmethod
    def create(
        cls,
        results: Sequence[ir.Type],
        operands: Sequence[Value],
        regions: int = 0,
        **attributes: rewrite.Mark | None,
    ) -> ir.Operation:
        """Attributes that are None or False are left out."""
        present = {
            name: rewrite.to_attribute(value)
            for name, value in attributes.items()
            if value is not None and value is not False
        }
        created = ir.Operation.create(cls.name, results, operands, present, regions=regions)
        return created.operation

    @property
    def short_name(self) -> str:
        return self.name.removeprefix("mlirops.")

    def get(self, attribute: str, default: Any = None) -> Any:
        return rewrite.attribute(self.operation, attribute, default)

    def check(self, holds: object, message: str) -> None:
        if not holds:
            raise error_at(self.operation, message)

    def check_tensor(self, what: str, type_: ir.Type) -> ir.RankedTensorType:
        bit = types.integer(1)  # for another compiler's module; no program holds such a tensor
        self.check(
            isinstance(type_, ir.RankedTensorType)
            and type_.encoding is None
            and (types.default_dtype(type_.element_type) is not None or type_.element_type == bit),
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

    def check_array(
        self, what: str, type_: ir.Type, shape: Sequence[int], element: ir.Type
    ) -> None:
        array = self.check_tensor(what, type_)
        self.check(
            array.element_type == element, f"{what} holds {array.element_type}; expected {element}"
        )
        self.check_shape(what, array.shape, shape)

    def check_orderable(self, what: str, type_: ir.Type) -> None:
        self.check(not types.is_complex(type_), f"{what} is complex, which has no order")

    def check_data_dependent(self, result: Value, axis: int) -> None:
        size = tensors.static_shape(result)[axis]
        self.check(
            size == types.DYNAMIC, f"dim {axis} of the result is {size}, but depends on the data"
        )

    def checked_axis(self, rank: int) -> int:
        axis: int = self.get("axis")
        self.check(0 <= axis < rank, f"'axis' is {axis}, but the input has rank {rank}")
        return axis

    def check_elements(self, what: str, found: Sequence[object], wanted: Sequence[ir.Type]) -> None:
        got, expected = (", ".join(map(str, each)) for each in (found, wanted))
        self.check(got == expected, f"{what} has element types ({got}); expected ({expected})")

    def check_combiner(self, state: list[ir.Type]) -> None:
        """The region maps two states to one."""
        block = rewrite.body(self.operation)
        arguments = [argument.type for argument in block.arguments]
        self.check_elements("the combiner's argument list", arguments, state * 2)
        *ops, last = rewrite.ops_of(block)
        self.check(last.name == "vector.yield", "the combiner must end in vector.yield")
        self.check_elements("the combiner's result", [value.type for value in last.operands], state)
        on_complex = any(map(types.is_complex, state))
        for op in ops:
            self.check(
                maps.is_scalar_op(op) and (on_complex or not op.name.startswith("complex.")),
                f"the combiner holds '{op.name}'; expected arith and math ops on scalars",
            )
        self.check(not maps.captures(self.operation), "the combiner uses a value from outside")

    def outline(self, body: control.Body, *arguments: Any) -> Any:
        """Emits `body` as a function with the op's name, and calls it, unless it has one."""
        parent = self.operation.parent
        if parent is not None and "mlirops.expansion_of" in parent.attributes:
            return control.wrap(control.unwrap(body(*arguments)))
        return closures.define(self.short_name, [each.type for each in arguments], body)(*arguments)

    def replace(self, results: Sequence[Value]) -> None:
        shapes = map(tensors.static_shape, self.operation.results)
        rewrite.replace(self.operation, list(map(tensors.cast, results, shapes)))

    def verify(self) -> None:
        """Raises a located error if the op is ill-formed."""
        parents = [parent.name for parent in rewrite.ancestors(self.operation)]
        self.check("func.func" in parents, "must be in a function")
        for name in self.operation.attributes:
            if "." not in name:  # the others belong to other dialects
                self._check_attribute(name)
        self.verify_types()

    def _check_attribute(self, name: str) -> None:
        rules = self.attribute_rules
        known = ", ".join(rules) or "none"
        self.check(name in rules, f"has no attribute '{name}'; expected {known}")
        value, rule = self.operation.attributes[name], rules[name]
        if isinstance(rule, tuple):
            fits = isinstance(value, ir.StringAttr) and value.value in rule
            expected = " or ".join(f'"{choice}"' for choice in rule)
        else:
            fits, expected = isinstance(value, rule), _DESCRIPTIONS[rule]
        self.check(fits, f"'{name}' is {value}; expected {expected}")
        self.check(is_readable(value), f"'{name}' is {value}; expected integers that fit in i64")

    @abstractmethod
    def verify_types(self) -> None:
        """Checks what is particular to the op."""

    @abstractmethod
    def expand(self) -> None:
        """Replaces the op by the serial linalg and scf that give it its meaning."""


def is_readable(attribute: ir.Attribute) -> bool:
    """Whether the bindings can read it: they abort beyond 64 bits, and misread a large ui64."""
    if isinstance(attribute, ir.ArrayAttr):
        return all(map(is_readable, attribute))
    if not isinstance(attribute, ir.IntegerAttr):
        return True
    unsigned = isinstance(attribute.type, ir.IntegerType) and attribute.type.is_unsigned
    return types.bits(attribute.type) <= 64 and not (unsigned and attribute.value < 0)


def _show(shape: Sequence[int]) -> str:
    return f"[{', '.join('?' if size == types.DYNAMIC else str(size) for size in shape)}]"
