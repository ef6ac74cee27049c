"""The backward pass: it walks a trace's steps from the last, and applies the rule of each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import cast

import numpy as np

from mlirops.errors import ArgumentTypeError
from mlirops.trace.graph import TAKEN_OUT
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Traced
from mlirops.transforms import building
from mlirops.transforms.gradients import RULES, Cotangents
from mlirops.transforms.replay import Equation, equations_since


class Tape:
    """Records what is done with `inputs`, which are new tracers for the values of `primals`."""

    def __init__(self, primals: Sequence[Traced]) -> None:
        self.trace = trace = cast(Trace, primals[0].trace)
        self.inputs = [building.viewed(x, range(x.ndim), x.shape) for x in primals]
        self._sources = [x.number for x in self.inputs]
        self._start = len(trace.steps), len(trace.types)

    def pull_back(
        self, seeds: Iterable[tuple[Traced, Traced]], through_numbers: bool = True
    ) -> Cotangents:
        """The cotangents of `inputs`, from pairs of a result and its cotangent. None stands for 0.

        A complex number counts as two real ones. The steps since the tape began become optional.
        Unless `through_numbers`, a Python number that comes from an array is a constant.
        """
        pairs = [(result.number, seed) for result, seed in seeds]
        equations = list(equations_since(self.trace, *self._start))
        varies = set(self._sources)
        for equation in equations:
            is_taken_out = equation.emitter == "shapes.view" and equation.options[0] == TAKEN_OUT
            if is_taken_out and not through_numbers:
                continue
            if any(x.number in varies for x in equation.inputs):
                varies.update(x.number for x in equation.results)
        found: dict[int, Traced] = {}

        def add(number: int, part: Traced) -> None:
            earlier = found.get(number)
            found[number] = part if earlier is None else building.mapped(np.add, earlier, part)

        for number, seed in pairs:
            if number in varies:
                add(number, seed)
        for equation in reversed(equations):
            wanted = [x.number in varies and building.is_inexact(x.dtype) for x in equation.inputs]
            given = [_fitted(found.pop(x.number, None), x) for x in equation.results]
            if all(x is None for x in given) or not any(
                x.number in varies for x in equation.inputs
            ):
                continue
            parts = _rule_for(equation)(equation, given, wanted)
            for x, part, is_wanted in zip(equation.inputs, parts, wanted):
                if is_wanted and (part := _fitted(part, x)) is not None:
                    add(x.number, part)
        results = [_fitted(found.get(n), x) for n, x in zip(self._sources, self.inputs)]
        self.trace.optional_steps.update(range(self._start[0], len(self.trace.steps)))
        return results


def _fitted(cotangent: Traced | None, x: Traced) -> Traced | None:
    if cotangent is None:
        return None
    return building.spread(building.cast(cotangent, x.dtype), x.shape)


def _of_defined(equation: Equation, given: Cotangents, wanted: Sequence[bool]) -> Cotangents:
    """Differentiates the definition, in place of the steps that compute the value."""
    [definition], [seed], inputs = equation.options, given, list(equation.inputs)
    chosen = [number for number in range(1, len(inputs)) if wanted[number]]
    if seed is None or not chosen:
        return []
    tape = Tape([inputs[number] for number in chosen])
    for number, x in zip(chosen, tape.inputs):
        inputs[number] = x
    found = dict(zip(chosen, tape.pull_back([(definition(*inputs[1:]), seed)])))
    return [found.get(number) for number in range(len(inputs))]


def _rule_for(equation: Equation) -> Callable[[Equation, Cotangents, Sequence[bool]], Cotangents]:
    if equation.emitter == "shapes.defined":
        return _of_defined
    if equation.emitter not in RULES:
        raise ArgumentTypeError(f"the step {equation.emitter} has no gradient")
    return RULES[equation.emitter]
