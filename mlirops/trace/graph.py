"""A traced function, recorded without MLIR, so that it can be the key of a compiled program.

Arrays are numbered: the arguments, then the results of each step. So are sizes.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple, cast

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
    # These give 1 or 0.
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}

# The emitter of a step that stands for an argument, until `hoisting` makes it one.
HIDDEN_ARGUMENT = "argument"

# The name of a view that changes nothing, but says that NumPy would have the array in C order.
IN_C_ORDER = "C order"
# That of one which says that a number has left its array, as by `item`.
TAKEN_OUT = "Python number"

Predicate = Callable[[Sequence[Array]], bool]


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


def predicate(
    signs: Mapping[Size, bool], rules: Sequence[SizeRule], positions: Mapping[int, int]
) -> Predicate:
    """Whether each size is above 0, or is not, as in `signs`. Warm calls run it, so it is compiled.

    `positions` has the position of each argument among the inputs, by its array's number.
    """
    lines: dict[Size, str] = {}
    for size in signs:
        for each in needed_for(size, rules, lines):
            name, left, right = rules[each.number]
            if name in ARITHMETIC:
                a, b = (f"s{x.number}" if isinstance(x, Size) else x for x in (left, right))
                value = f"{name}({a}, {b})"
            else:
                given = f"inputs[{positions[cast(int, left)]}]"
                value = f"{given}.shape[{right}]" if name == "dim" else f"int({given})"
            lines[each] = f"s{each.number} = {value}; "
    tests = " and ".join(f"s{size.number} {'>' if was else '<='} 0" for size, was in signs.items())
    names: dict[str, Any] = dict(ARITHMETIC)
    exec(f"def holds(inputs): {''.join(lines.values())}return {tests}", names)
    holds: Predicate = names.pop("holds")
    return holds
