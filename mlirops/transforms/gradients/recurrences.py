"""The linear recurrences that carry a cotangent back along a scan."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops.numpy import arguments
from mlirops.ops import arranging, combiners
from mlirops.ops.scan_plan import plan_for
from mlirops.trace.element import Element, where
from mlirops.trace.tracers import Dim, Traced
from mlirops.transforms import building

_Times = Callable[[Element, Element], Element]
_State = Sequence[Element]


class Path(NamedTuple):
    """An axis, and the direction in which a scan goes along it."""

    axis: int
    reverse: bool

    @property
    def back(self) -> Path:
        return Path(self.axis, not self.reverse)

    def length(self, x: Traced) -> int | Dim:
        return x.shape[self.axis]

    def one(self, x: Traced) -> int | Dim:
        """1, unless `x` is empty."""
        return arranging.min_size(self.length(x), 1)

    def window(self, x: Traced, start: int | Dim, count: int | Dim) -> Traced:
        if building.is_same_size(count, self.length(x)):
            return x
        first = self.length(x) - count - start if self.reverse else start
        return arguments.sliced(x, self.axis, first, count)

    def first(self, x: Traced) -> Traced:
        return self.window(x, 0, self.one(x))

    def rest(self, x: Traced) -> Traced:
        return self.window(x, self.one(x), self.length(x) - self.one(x))

    def joined(self, head: Traced, tail: Traced, length: int | Dim) -> Traced:
        shape = building.resized(tail.shape, self.axis, length)
        return building.joined([tail, head] if self.reverse else [head, tail], self.axis, shape)

    def padded(self, tail: Traced, length: int | Dim, start: float = 0) -> Traced:
        """`start` and then `tail`, which is one short of `length` unless both are 0."""
        shape = building.resized(tail.shape, self.axis, arranging.min_size(length, 1))
        return self.joined(building.full(tail, start, shape), tail, length)

    def previous(self, x: Traced, start: float = 0) -> Traced:
        """`x` shifted by one along the path."""
        return self.padded(self.back.rest(x), self.length(x), start)


def absorbing(a: Element, b: Element) -> Element:
    """`a * b`, where 0 wins over infinity and NaN. Wherever both are finite, so is its gradient."""
    product = a * b
    return where(np.isnan(product) & ((a == 0) | (b == 0)), 0, product)


def _scan(
    combine: Callable[[Any, Any], Any], path: Path, arrays: Sequence[Traced], kept: int
) -> list[Traced]:
    """Scans from a state of zeros, and gives its last `kept` parts."""
    columns = [combiners.Column(x.dtype, x.dtype, x.dtype) for x in arrays]
    combiner = combiners.traced(combine, columns, [0] * len(arrays), on_tuples=True)
    write = combiner.write._replace(results=combiner.write.results[-kept:])
    combiner = combiner._replace(write=write, regroup="if_finite")
    plan = plan_for("a gradient", combiner, False, path.reverse, False, True)
    return plan.scan(*arrays, axis=path.axis)


def passed_on(path: Path, gains: Traced, terms: Traced, times: _Times) -> Traced:
    """`h[t] = gains[t - 1] * h[t - 1] + terms[t]`. The state holds the gain, to save its shift."""

    def compose(first: _State, then: _State) -> _State:
        (product, gain, h), (later, last, term) = first, then
        return times(times(product, gain), later), last, times(later, times(gain, h)) + term

    return _scan(compose, path, [building.full(terms, 1), gains, terms], 1)[0]


def solve(
    path: Path, gains: Sequence[Sequence[Traced]], terms: Sequence[Traced], times: _Times
) -> list[Traced]:
    """`h[t] = gains[t] @ h[t - 1] + terms[t]`, for a square matrix at each step."""
    n = len(terms)

    def dot(row: _State, column: _State) -> Element:
        return functools.reduce(operator.add, map(times, row, column))

    def compose(first: _State, then: _State) -> _State:
        rows = [then[i * n : (i + 1) * n] for i in range(n)]
        product = [dot(row, first[j : n * n : n]) for row in rows for j in range(n)]
        return *product, *(dot(row, first[-n:]) + term for row, term in zip(rows, then[-n:]))

    return _scan(compose, path, [*(gain for row in gains for gain in row), *terms], n)
