"""The table of rules, and what a rule knows of its node."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import torch
from torch.fx import Node

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.numpy import arithmetic
from mlirops.ops import arranging
from mlirops.trace import element
from mlirops.trace.element import Element
from mlirops.trace.tracers import Dim, Traced

Function = TypeVar("Function", bound=Callable[..., object])
Value: TypeAlias = Traced | Dim | complex  # what a rule gets for a Tensor or a Scalar


class Role(enum.Enum):
    CENTRAL = "worth a program"
    AROUND = "joins the program of a neighbour"
    VIEW = "read through by any program, and given by none"


class Rule(NamedTuple):
    """`convert` takes a `Context`, and then the node's arguments as ATen names them."""

    role: Role
    convert: Callable[..., Any]


RULES: dict[object, Rule] = {}


class DeclinedError(Exception):
    """A program would not do with these arguments what PyTorch does."""


def decline_if(condition: object) -> None:
    if condition:
        raise DeclinedError


def rule(role: Role, names: str) -> Callable[[Function], Function]:
    """Registers a rule for ATen's overloads `names`, in which `.default` is left out."""

    def register(convert: Function) -> Function:
        for name in names.split():
            packet, _, overload = name.partition(".")
            target = getattr(getattr(torch.ops.aten, packet), overload or "default")
            RULES[target] = Rule(role, convert)
        return convert

    return register


def value_of(node: object) -> Any:
    """A node's example value: a fake tensor, or a number that may be symbolic."""
    return node.meta.get("val") if isinstance(node, Node) else node


def values_of(node: Node) -> list[Any]:
    """The example of each of a node's results."""
    value = value_of(node)
    return list(value) if isinstance(value, tuple | list) else [value]


def is_16_bit_float(dtype: DType) -> bool:
    return dtypes.accumulator(dtype) != dtype


# The integers through which PyTorch's casts take a float on x86-64, and from which they wrap.
_THROUGH = {
    "int8": "int32",
    "int16": "int32",
    "uint8": "int64",
    "uint16": "int32",
    "uint32": "int64",
}


def converted(value: Element | complex, dtype: DType) -> Element:
    """An element or a Python number as an element of `dtype`, by the steps that PyTorch takes."""
    if isinstance(value, Element):
        if value.dtype == dtype:
            return value
        if dtypes.is_float(value.dtype) and dtype.name in _THROUGH:
            value = value.astype(_THROUGH[dtype.name])
        return value.astype(dtypes.accumulator(dtype)).astype(dtype)
    # Whether a number that does not fit raises differs from op to op.
    if dtype.kind in "iu":
        decline_if(not np.iinfo(dtype).min <= value.real <= np.iinfo(dtype).max)
    elif dtype.kind != "b":
        decline_if(torch.finfo(getattr(torch, dtype.name)).max < abs(value) < math.inf)
    return element.constant(np.array(value, np.float32) if is_16_bit_float(dtype) else value, dtype)


def cast(value: Value, dtype: DType) -> Traced:
    """A traced array, a dim or a Python number as a traced array of `dtype`."""
    if isinstance(value, Traced) and value.dtype == dtype and not value.weak:
        return value
    if not isinstance(value, Traced | Dim):
        return arranging.lifted(np.frombuffer(_bytes_of(value, dtype), dtype).reshape(()))
    return arithmetic.each_element("a cast", lambda x: converted(x, dtype), value)


def widened(x: Traced) -> Traced:
    """`x`, in float32 if it holds 16-bit floats."""
    return cast(x, dtypes.accumulator(x.dtype))


def _bytes_of(number: complex, dtype: DType) -> bytes:
    return b"".join(part.literal for part in converted(number, dtype).parts)


class Context:
    """A node's result as PyTorch has already inferred it: its dtype and its shape.

    Of several results, those are the first one's.
    """

    def __init__(
        self, node: Node, sizes: dict[str, int | Dim], unexpanded: dict[object, Traced]
    ) -> None:
        self.node, self._sizes, self.unexpanded = node, sizes, unexpanded
        self._result = values_of(node)[0]
        self.dtype = dtypes.resolve(self._result.dtype, "a result's dtype")
        self.is_cpu: bool = self._result.is_cpu

    @property
    def shape(self) -> tuple[int | Dim, ...]:
        """The result's shape. At most one size may be new to the program, and is given as -1."""
        shape = tuple(
            self._sizes.get(str(size), size if isinstance(size, int) else -1)
            for size in self._result.shape
        )
        decline_if(sum(isinstance(size, int) and size == -1 for size in shape) > 1)
        return shape

    def example(self, number: int) -> Any:
        return value_of(self.node.args[number])

    def is_used(self, result: int) -> bool:
        """Whether the graph reads that one of the node's results."""
        return any(pick.args[1] == result and pick.users for pick in self.node.users)

    def common_dtype(self) -> DType:
        """The dtype in which PyTorch compares the first two arguments."""
        zeros = {torch.SymInt: 0, torch.SymFloat: 0.0}  # to read a symbol would fix its value
        pair = (zeros.get(type(x), x) for x in map(self.example, range(2)))
        return dtypes.resolve(torch.result_type(*pair), "a common dtype")
