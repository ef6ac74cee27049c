"""The table of gradient rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirops.trace.tracers import Traced
from mlirops.transforms.replay import Equation

Cotangents = Sequence[Traced | None]  # None stands for zeros
# It takes the results' cotangents and which inputs want one. It gives those of the first inputs, in
# any dtype, and in any shape that broadcasts. What it records in vain is dropped later.
Rule = Callable[[Equation, Cotangents, Sequence[bool]], Cotangents]
_OfOneResult = Callable[[Equation, Traced, Sequence[bool]], Cotangents]

RULES: dict[str, Rule] = {}


def gradient_of(emitter: str, result: int = 0) -> Callable[[_OfOneResult], _OfOneResult]:
    """Registers the rule of a step that has one inexact result."""

    def register(rule: _OfOneResult) -> _OfOneResult:
        def on_all(equation: Equation, given: Cotangents, wanted: Sequence[bool]) -> Cotangents:
            return (
                [] if (g := given[result]) is None or not any(wanted) else rule(equation, g, wanted)
            )

        RULES[emitter] = on_all
        return rule

    return register
