"""The arithmetic of a sum's terms: real, complex, or i32 whose sums must fit."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir
from mlir.dialects import complex as complex_

from mlirops.dialect.collapse_sum import parts_of
from mlirops.emit import rewrite, types
from mlirops.emit.scalar import Scalar, select


def add(a: Scalar, b: Scalar) -> Scalar:
    return Scalar(complex_.add(a.value, b.value)) if types.is_complex(a.type) else a + b


def on_parts(function: Callable[..., Scalar], *numbers: Scalar) -> Scalar:
    """`function` of real numbers, or of the real and the imaginary parts of complex ones."""
    results = [function(*each) for each in zip(*map(parts_of, numbers))]
    if len(results) == 1:
        return results[0]
    return Scalar(complex_.create_(numbers[0].type, *(each.value for each in results)))


def is_not_finite(number: Scalar) -> Scalar:
    return functools.reduce(add, (part - part for part in parts_of(number))).is_nan()


class Adder(NamedTuple):
    """The fields are attributes of mlirops.collapse_sum.

    With `overflow`, a partial sum that does not fit becomes a sentinel, much as a float becomes
    infinite. A sentinel proves nothing, since later terms may cancel: it asks for an exact sum.
    """

    overflow: str | None = None
    seeded: bool = False

    @classmethod
    def of(cls, op: ir.Operation) -> Adder:
        """Undoes `marks`."""
        return cls(rewrite.attribute(op, "mlirops.overflow"), "mlirops.seeded" in op.attributes)

    def marks(self) -> dict[str, rewrite.Mark]:
        return {name: value for name, value in self._asdict().items() if value}

    @property
    def is_unsigned(self) -> bool:
        return self.overflow == "unsigned"

    @property
    def sentinel(self) -> int:
        return -1 if self.is_unsigned else -(1 << 31)

    def is_suspect(self, total: Scalar) -> Scalar:
        """Whether it may have overflowed on the way."""
        return total.eq(self.sentinel) if self.overflow else is_not_finite(total)

    def first(self, term: Scalar) -> Scalar:
        """Unless it is seeded, a sum starts from its first term, so that one of -0.0 is -0.0."""
        return on_parts(lambda part: part + 0, term) if self.seeded else term

    def widened(self, term: Scalar) -> Scalar:
        return term.as_unsigned(self.is_unsigned).to(types.integer(64)) if self.overflow else term

    def excess(self, total: Scalar) -> Scalar:
        """How many times 2^32 a widened sum is from one that fits."""
        return ((total if self.is_unsigned else total + (1 << 31)) >> 32).to(types.integer(32))

    def narrowed(self, total: Scalar) -> Scalar:
        """Undoes `widened`, for a sum of such terms."""
        if not self.overflow:
            return total
        return select(self.excess(total).eq(0), total.to(types.integer(32)), self.sentinel)

    def step(self, is_first: Scalar, so_far: Scalar, terms: Sequence[Scalar]) -> Scalar:
        if not self.overflow:
            term = functools.reduce(add, terms)
            return select(is_first, self.first(term), add(so_far, term))
        if len(terms) == 1:
            return select(is_first, terms[0], self._checked(so_far, terms))
        return self._checked(select(is_first, 0, so_far), terms)

    def _checked(self, so_far: Scalar, terms: Sequence[Scalar]) -> Scalar:
        """In 32-bit lanes. The sum of the upper halves cannot wrap, and it is the upper half of a
        sum that fits, but for a carry of less than 1 for each term.
        """
        numbers = [each.as_unsigned(self.is_unsigned) for each in (*terms, so_far)]
        total = functools.reduce(add, numbers)
        carry = (total >> 16) - functools.reduce(add, (each >> 16 for each in numbers))
        is_right = (carry.as_unsigned() < len(numbers)) & so_far.ne(self.sentinel)
        return select(is_right, total, self.sentinel)
