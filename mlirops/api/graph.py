"""A traced function, recorded without MLIR, so that it can be the key of a compiled program.

Arrays are numbered: the arguments, then the results of each step. So are sizes.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops import abi
from mlirops.dtypes import DType

ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": lambda a, b: a // b if b else 0,
    "remainder": lambda a, b: a % b if b else 0,
    "minimum": min,
    "maximum": max,
}

Formula = Callable[[Sequence[Any]], int]


class Size(NamedTuple):
    number: int


class SizeRule(NamedTuple):
    """("dim", array, axis), ("value", array, 0) for a 0-d array's, or `ARITHMETIC` on two sizes."""

    name: str
    left: int | Size
    right: int | Size


class Step(NamedTuple):
    """`emitter` names a function of `api.tracing`, which takes the inputs and then the options."""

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


def formula(size: Any, rules: Sequence[SizeRule], arguments: Sequence[Any]) -> Formula | None:
    """The size as a function of arrays like `arguments`; None if only the program can tell it."""
    if not isinstance(size, Size):
        return lambda _: int(size)
    name, left, right = rules[size.number]
    if combine := ARITHMETIC.get(name):
        a, b = (formula(each, rules, arguments) for each in (left, right))
        return None if a is None or b is None else lambda given: combine(a(given), b(given))
    assert isinstance(left, int)
    if left >= len(arguments):
        return None
    if name == "dim":
        return lambda given: int(given[left].shape[right])
    return (lambda given: int(given[left])) if type(arguments[left]) is np.ndarray else None
