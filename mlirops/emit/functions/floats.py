"""The layout of floats, and the small steps that the formulas share."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

from mlir.dialects import llvm, vector

from mlirops.emit import control, types
from mlirops.emit.scalar import Operand, Scalar, boolean, call_math, select


class Format(NamedTuple):
    fraction_bits: int
    bias: int

    def split(self, number: Fraction, count: int) -> list[float]:
        """Floats that add up to `number`, each the nearest to what those before it leave."""
        parts = []
        for _ in range(count):
            unit = Fraction(2) ** (math.frexp(number)[1] - 1 - self.fraction_bits)
            parts.append(float(round(number / unit) * unit))
            number -= Fraction(parts[-1])
        return parts


def format_of(x: Scalar) -> Format:
    return {32: Format(23, 127), 64: Format(52, 1023)}[x.bits]


def to_raw(x: Scalar) -> Scalar:
    return x.bitcast(types.integer(x.bits))


def from_raw(raw: Scalar) -> Scalar:
    return raw.bitcast(types.real(raw.bits))


def fma(a: Scalar, b: Operand, c: Operand) -> Scalar:
    return call_math("fma", a, *(x if isinstance(x, Scalar) else a.like(x) for x in (b, c)))


def clamp(x: Scalar, lowest: float, highest: float) -> Scalar:
    """Keeps NaN."""
    x = select(x < lowest, lowest, x)
    return select(x > highest, highest, x)


def with_sign_of(source: Scalar, x: Scalar) -> Scalar:
    return call_math("copysign", x, source)


def nearest_whole(x: Scalar, factor: float) -> tuple[Scalar, Scalar]:
    """`x * factor`, which must be well below 2^fraction_bits, as a float and as an integer."""
    # Adding this rounds to a whole number, and leaves that number in the low bits.
    rounder = x.like(1.5 * 2 ** format_of(x).fraction_bits)
    shifted = fma(x, factor, rounder)
    return shifted - rounder, to_raw(shifted) - to_raw(rounder)


def any_lane(truth: Scalar) -> Scalar:
    if truth.lanes is None:
        return truth
    return Scalar(vector.reduction(types.integer(1), vector.CombiningKind.OR, truth.value), True)


def unless_rare(is_rare: Scalar, usual: list[Scalar], redo: control.Body) -> Any:
    """`usual`, or what `redo` gives if any lane is rare. It must not change the other lanes."""
    # The hint keeps the branch, and keeps LLVM's registers for the usual case.
    rarely = llvm.intr_expect(any_lane(is_rare).value, boolean(False).value)
    return control.branch(Scalar(rarely), redo, lambda: usual)
