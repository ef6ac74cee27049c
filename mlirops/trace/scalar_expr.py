"""Work on single elements, recorded without MLIR, so that it can be the key of a program."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from mlirops import limits
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.trace import refusals

_serial_numbers = itertools.count()
_steps_taken: ContextVar[Iterator[int] | None] = ContextVar("steps", default=None)


@contextmanager
def recording() -> Iterator[None]:
    """Wraps the call of a user's combiner: limits its steps, and re-raises a refusal it caught."""
    outer = _steps_taken.set(itertools.count())
    try:
        with refusals.never_swallowed():
            yield
    finally:
        _steps_taken.reset(outer)


class Node:
    """One primitive step. `ops.to_mlir.elements` gives each name its IR."""

    def __init__(self, name: str, dtype: DType, *operands: Node, literal: bytes = b"") -> None:
        self.name, self.dtype, self.operands, self.literal = name, dtype, operands, literal
        self.serial = next(_serial_numbers)
        if (taken := _steps_taken.get()) is not None and next(taken) > limits.MAX_TRACED_STEPS:
            problem = f"the combiner takes more than {limits.MAX_TRACED_STEPS} steps"
            raise refusals.refusal(ArgumentError(f"{problem}; a Python loop in it is unrolled"))


class Step(NamedTuple):
    name: str
    dtype: DType
    operands: tuple[int, ...]
    literal: bytes


class ScalarExpr(NamedTuple):
    """Values are numbered: the arguments, then the result of each step."""

    arguments: tuple[DType, ...]
    steps: tuple[Step, ...]
    results: tuple[int, ...]

    @classmethod
    def between(cls, arguments: Sequence[Node], results: Sequence[Node]) -> ScalarExpr:
        """The steps that lead from `arguments` to `results`, and no others."""
        numbers = {argument.serial: number for number, argument in enumerate(arguments)}
        needed: dict[int, Node] = {}
        waiting = list(results)
        while waiting:
            node = waiting.pop()
            if node.serial not in numbers and node.serial not in needed:
                if node.name == "argument":
                    raise ArgumentTypeError("a value is left over from another call of a combiner")
                needed[node.serial] = node
                waiting += node.operands
        steps = []
        for serial, node in sorted(needed.items()):
            numbers[serial] = len(numbers)
            operands = tuple(numbers[operand.serial] for operand in node.operands)
            steps.append(Step(node.name, node.dtype, operands, node.literal))
        returned = tuple(numbers[result.serial] for result in results)
        return cls(tuple(argument.dtype for argument in arguments), tuple(steps), returned)

    @property
    def result_dtypes(self) -> list[DType]:
        known = [*self.arguments, *(step.dtype for step in self.steps)]
        return [known[number] for number in self.results]

    @property
    def changes_nothing(self) -> bool:
        return self.results == tuple(range(len(self.arguments)))
