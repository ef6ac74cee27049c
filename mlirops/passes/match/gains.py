"""Finds the gains of a recurrence in its combiner. It needs no MLIR, so tracing uses it too.

In `(a, h), (b, x) -> (a * b, h * b + x)` the gain is `b`: it comes from the later state alone,
scales the earlier one, and is itself a product over all the steps that were regrouped. So it can
underflow where `h`, taken one step at a time, would not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_COMPOUNDING = {"mul", "fma", "div", "exp", "exp2", "expm1", "powf"}


class Step(NamedTuple):
    """Numbered and named as in a `ScalarExpr`. `name` is empty unless the op is on floats."""

    name: str
    operands: tuple[int, ...]


class Gains(NamedTuple):
    factors: list[int]  # the values that the earlier state is multiplied by
    divisors: list[int]
    parts: set[int]  # the numbers of the state that those are made of

    def __bool__(self) -> bool:
        return bool(self.parts)


def find(steps: Sequence[Step], results: Sequence[int]) -> Gains:
    count = len(results)
    reads = [frozenset([argument]) for argument in range(2 * count)]
    compounds = [False] * len(reads)
    for name, operands in steps:
        reads.append(frozenset().union(*(reads[each] for each in operands)))
        compounds.append(name in _COMPOUNDING or any(compounds[each] for each in operands))

    def is_gain(value: int, scaled: int) -> bool:
        parts = [argument - count for argument in reads[value]]
        if min(parts, default=-1) < 0 or min(reads[scaled], default=count) >= count:
            return False
        return compounds[value] or any(compounds[results[part]] for part in parts)

    products = [step.operands[:2] for step in steps if step.name in ("mul", "fma")]
    factors = {a for pair in products for a, b in (pair, pair[::-1]) if is_gain(a, b)}
    quotients = (step.operands for step in steps if step.name == "div")
    divisors = {b for a, b in quotients if is_gain(b, a)}
    parts = {argument - count for value in factors | divisors for argument in reads[value]}
    # A recurrence that divides its state still multiplies the divisors.
    return Gains(sorted(factors - divisors), sorted(divisors), parts)
