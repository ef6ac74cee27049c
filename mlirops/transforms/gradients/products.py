"""The gradients of cumprod and logcumsumexp, which stay in range wherever the true ones do."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlirops.ops import elementwise, scans
from mlirops.ops.sums import SumPlan
from mlirops.trace.element import Element, where
from mlirops.trace.tracers import Traced
from mlirops.transforms import building
from mlirops.transforms.building import doubled, mapped
from mlirops.transforms.gradients.recurrences import Path, absorbing, passed_on, solve


@dataclass(frozen=True)
class _OtherFactors:
    """The gradient of cumprod by its definition: the factors before, times a sum over those after.

    It holds at zeros to every order, but either part may leave the range that their product is in.
    """

    path: Path

    def __call__(self, x: Traced, g: Traced) -> Traced:
        x, (axis, reverse) = doubled(x), self.path
        before = scans.cumprod(x, axis, exclusive=True, reverse=reverse)
        return mapped(absorbing, before, passed_on(self.path.back, x, doubled(g), absorbing))


def of_cumprod(path: Path, x: Traced, g: Traced) -> Traced:
    """As in PyTorch, it is a sum of later results over the element, in double precision."""
    find = _of_doubles if x.dtype == np.float64 else _of_singles
    return elementwise.defined_as(find(path, x, g), _OtherFactors(path), x, g)


def _of_singles(path: Path, x: Traced, g: Traced) -> Traced:
    """The division fails only at zeros, of which only the first counts."""
    axis, reverse = path
    zeros = scans.cumsum(mapped(lambda x: x == 0, x), axis, np.uint32, reverse=reverse)
    products = scans.cumprod(mapped(lambda x: where(x == 0, 1, x), x), axis, float, reverse=reverse)
    before, after = (
        mapped(lambda y, g, zeros, n=n: where(zeros == n, absorbing(y, g), 0), products, g, zeros)
        for n in (0, 1)
    )
    sums = scans.cumsum(before, axis, reverse=not reverse)
    of_zero = SumPlan(after.dtype).collapse(after, building.resized(x.shape, axis, 1))

    def pick(x: Element, zeros: Element, sums: Element, of_zero: Element) -> Element:
        return where(zeros == 0, sums / x, where((x == 0) & (zeros == 1), of_zero, 0))

    return mapped(pick, x, zeros, sums, of_zero)


def _of_doubles(path: Path, x: Traced, g: Traced) -> Traced:
    """Divides where that is accurate, and elsewhere goes by the definition."""
    results = scans.cumprod(x, path.axis, reverse=path.reverse)
    sums = scans.cumsum(mapped(absorbing, results, g), path.axis, reverse=not path.reverse)

    def pick(x: Element, sums: Element, product: Element) -> Element:
        is_accurate = (abs(sums) >= np.finfo(float).smallest_normal) | ~np.isfinite(product)
        return where(is_accurate & np.isfinite(sums / x), sums / x, product)

    return mapped(pick, x, sums, _OtherFactors(path)(x, g))


def _share(part: Element, whole: Element) -> Any:
    return np.exp(where(part == -math.inf, part, part - whole))


def of_logcumsumexp(path: Path, x: Traced, y: Traced, g: Traced) -> Traced:
    """A recurrence whose gains are at most 1. A long product of them needs double precision."""
    sums = doubled(y)
    gains = mapped(_share, sums, path.back.previous(sums, math.inf))
    [later] = solve(path.back, [[gains]], [doubled(g)], absorbing)
    return mapped(lambda x, y, later: _share(x, y) * later, x, y, later)
