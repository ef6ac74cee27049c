"""A traced function, recorded without MLIR, so that it can be the key of a compiled program.

Arrays are numbered: the arguments, then the results of each step. So are sizes.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops import abi
from mlirops.dtypes import Array, DType

ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": lambda a, b: a // b if b else 0,
    "remainder": lambda a, b: a % b if b else 0,
    "minimum": min,
    "maximum": max,
}

# The emitter of a step that stands for an argument, until `hoisting` makes it one.
HIDDEN_ARGUMENT = "argument"

Formula = Callable[[Sequence[Array]], int]


class Size(NamedTuple):
    """A reference to the rule of this number, which gives a size when the program runs."""

    number: int


class SizeRule(NamedTuple):
    """("dim", array, axis), ("value", array, 0) for a 0-d array's, or `ARITHMETIC` on two sizes."""

    name: str
    left: int | Size
    right: int | Size


class Step(NamedTuple):
    """`emitter` names a function of `ops.to_mlir`, which takes the inputs and then the options."""

    emitter: str
    inputs: tuple[int, ...]
    options: tuple[Any, ...]
    results: tuple[tuple[DType, tuple[int | Size, ...]], ...]
    file: str
    line: int


class Graph(NamedTuple):
    signature: abi.Signature
    sizes: tuple[SizeRule, ...]
    steps: tuple[Step, ...]
    returned: tuple[int, ...]


def needed_for(size: Size, rules: Sequence[SizeRule], known: Container[Size] = ()) -> list[Size]:
    """`size` and the sizes that it depends on, but for those `known`, in topological order.

    It does not recurse, since an unrolled loop makes long chains.
    """
    needed, waiting = set(), [size]
    while waiting:
        if (each := waiting.pop()) not in needed and each not in known:
            needed.add(each)
            waiting += [operand for operand in rules[each.number][1:] if isinstance(operand, Size)]
    return sorted(needed)


def formula(
    size: int | Size,
    rules: Sequence[SizeRule],
    arguments: Sequence[Array],
    positions: Mapping[int, int],
) -> Formula | None:
    """The size as a function of arrays like `arguments`; None if only the program can tell it.

    `positions` has the position of each argument among them, by its array's number.
    """
    if not isinstance(size, Size):
        return lambda _: int(size)
    steps: list[Any] = [(each, *rules[each.number]) for each in needed_for(size, rules)]
    for number, (each, name, array, axis) in enumerate(steps):
        if name in ARITHMETIC:
            continue
        if (position := positions.get(array, len(arguments))) >= len(arguments):
            return None
        if name == "value" and type(arguments[position]) is not np.ndarray:
            return None
        steps[number] = each, name, position, axis

    def evaluate(given: Sequence[Array]) -> int:
        values: dict[Any, int] = {}
        for each, name, left, right in steps:
            if name in ARITHMETIC:
                values[each] = ARITHMETIC[name](values.get(left, left), values.get(right, right))
            else:
                values[each] = int(given[left].shape[right] if name == "dim" else given[left])
        return values[size]

    return evaluate
