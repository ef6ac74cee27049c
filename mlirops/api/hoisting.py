"""Steps that become arguments: captured arrays, and the constants that differ between traces.

So a function that is traced again, with other numbers, finds the program that it has.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlirops import abi
from mlirops.api.in_place import TracedProgram
from mlirops.api.program import Runnable
from mlirops.dtypes import Array
from mlirops.trace import scalar_expr
from mlirops.trace.graph import HIDDEN_ARGUMENT, Graph, Step

_MAX_PROGRAMS = 64
STAGED = "staged"  # the target of a call whose arrays a framework tracks

# The number of a step, and of a step on its expression if the constant is there.
Position = tuple[int, int | None]


def _constants(graph: Graph) -> Iterator[tuple[Position, Array]]:
    for number, step in enumerate(graph.steps):
        if step.emitter == "shapes.constant":
            raw, dtype, shape = step.options
            yield (number, None), np.frombuffer(raw, dtype).reshape(shape)
        elif step.emitter == "elements.broadcast":
            for inner, each in enumerate(step.options[1].steps):
                if each.name == "constant":
                    yield (number, inner), np.frombuffer(each.literal, each.dtype).reshape(())


def _skeleton(graph: Graph, target: str) -> str:
    """A key that is equal for graphs that differ only in their `_constants` and locations."""

    def stripped(step: Step) -> Step:
        step = step._replace(file="", line=0)
        if step.emitter == "shapes.constant":
            return step._replace(options=())
        if step.emitter != "elements.broadcast":
            return step
        op, expr, shape = step.options
        return step._replace(options=(op, shape, expr.results, [x[:3] for x in expr.steps]))

    return repr((target, graph._replace(steps=tuple(map(stripped, graph.steps)))))


def _taking(expr: scalar_expr.ScalarExpr, constants: list[int]) -> scalar_expr.ScalarExpr:
    """`expr`, with the steps of these numbers replaced by new arguments after its own."""
    first, added = len(expr.arguments), len(constants)

    def moved(numbers: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(n if n < first else n + added for n in numbers)

    steps = [each._replace(operands=moved(each.operands)) for each in expr.steps]
    for argument, number in enumerate(constants, first):
        steps[number] = scalar_expr.Step("cast", steps[number].dtype, (argument,), b"")
    taken = *expr.arguments, *(steps[number].dtype for number in constants)
    return scalar_expr.ScalarExpr(taken, tuple(steps), moved(expr.results))


def hoisted(graph: Graph, constants: dict[Position, Array]) -> Graph:
    """The graph with more arguments: its own, then the hidden ones, and then `constants`."""
    arguments = list(graph.signature.arguments)
    positions: dict[Position, int] = {}
    for number, step in enumerate(graph.steps):
        if step.emitter == HIDDEN_ARGUMENT:
            positions[number, None] = len(arguments)
            arguments.append(abi.ArrayType(*step.options))
    for position, array in constants.items():
        positions[position] = len(arguments)
        arguments.append(abi.ArrayType(array.dtype, array.shape))

    numbers, unused = list(range(len(graph.signature.arguments))), itertools.count(len(arguments))
    steps = []
    for number, step in enumerate(graph.steps):
        if (number, None) in positions:
            numbers.append(positions[number, None])
            continue
        inputs, options = [numbers[each] for each in step.inputs], step.options
        if inner := [at for of, at in positions if of == number and at is not None]:
            inputs += [positions[number, each] for each in inner]
            options = options[0], _taking(options[1], inner), options[2]
        steps.append(step._replace(inputs=tuple(inputs), options=options))
        numbers += itertools.islice(unused, len(step.results))
    sizes = tuple(
        rule._replace(left=numbers[rule.left])
        if rule.name in ("dim", "value") and isinstance(rule.left, int)
        else rule
        for rule in graph.sizes
    )
    signature = graph.signature._replace(arguments=tuple(arguments))
    return Graph(signature, sizes, tuple(steps), tuple(numbers[n] for n in graph.returned))


def _program(graph: Graph, target: str) -> Runnable:
    if target != STAGED:
        return TracedProgram(graph, target)
    from mlirops.api.staged import InFramework

    return InFramework(graph)


class _Known(NamedTuple):
    compiled_in: dict[Position, bytes]
    program: Runnable


class Programs:
    """The latest programs of one function."""

    def __init__(self) -> None:
        self._known: dict[str, _Known] = {}

    def find(self, graph: Graph, target: str, arrays_vary: bool) -> tuple[Runnable, list[Array]]:
        """A program for `graph`, and the constants that it takes after the other arguments."""
        constants, skeleton = dict(_constants(graph)), _skeleton(graph, target)
        if (known := self._known.pop(skeleton, None)) is None:
            varying = [p for p, x in constants.items() if arrays_vary and x.ndim]
        else:
            fixed = known.compiled_in
            varying = [p for p, x in constants.items() if p not in fixed or fixed[p] != x.tobytes()]
        hidden = sum(step.emitter == HIDDEN_ARGUMENT for step in graph.steps)
        room = abi.MAX_ARRAYS - len(graph.signature.arguments) - len(graph.returned) - hidden
        taken = {position: constants[position] for position in varying[: max(room, 0)]}
        if known is None or len(varying) > len(constants) - len(known.compiled_in):
            whole = hoisted(graph, taken)
            compiled_in = {p: x.tobytes() for p, x in constants.items() if p not in taken}
            known = _Known(compiled_in, _program(whole, target))
        self._known[skeleton] = known
        for oldest in list(self._known)[:-_MAX_PROGRAMS]:
            self._known.pop(oldest, None)
        return known.program, list(taken.values())
