"""The programs behind the operators that only gradients call."""

from __future__ import annotations

from typing import Any

import numpy as np

import mlirops as mo
from mlirops.dtypes import DType


def _times(a: Any, b: Any) -> Any:
    """A 0 wins even over an infinity, which may be only a regrouped product that overflowed."""
    return np.where((a == 0) | (b == 0), 0, a * b)


def _compose(first: Any, then: Any) -> Any:
    return _times(then[0], first[0]), _times(then[0], first[1]) + then[1]


def recurrence(factors: Any, terms: Any, axis: int, reverse: bool) -> Any:
    """Each result is its term, plus its factor times the result before it."""
    scan = vars(mo.scan)["__wrapped__"]
    return scan(_compose, (factors, terms), axis, reverse=reverse)[1]


@mo.jit
def cumprod_backward(x: Any, gradient: Any, axis: int, reverse: bool) -> Any:
    """For each element, the sum over later results of their gradient times their other factors.

    As in PyTorch, that is a sum of results divided by the element, so it stays in range with them.
    """
    wide = np.result_type(x.dtype, gradient.dtype, np.float64)
    find = _of_doubles if x.dtype == wide else _of_singles
    return find(x, gradient, axis, reverse, wide).astype(x.dtype)


def _of_singles(x: Any, gradient: Any, axis: int, reverse: bool, wide: DType) -> Any:
    """In double precision the quotient fails only at a zero, and only the first zero counts."""
    is_zero = x == 0
    zeros = mo.cumsum(is_zero, axis, np.uint32, reverse=reverse)
    terms = _times(mo.cumprod(np.where(is_zero, 1, x), axis, wide, reverse=reverse), gradient)
    sums = mo.cumsum(np.where(zeros == 0, terms, 0), axis, reverse=not reverse)
    of_zero = np.where(zeros == 1, terms, 0).sum(axis, keepdims=True)
    return np.where(zeros == 0, sums / x, np.where(is_zero & (zeros == 1), of_zero, 0))


def _of_doubles(x: Any, gradient: Any, axis: int, reverse: bool, wide: DType) -> Any:
    """Where the quotient fails, the product before the element times a recurrence after it."""
    before = mo.cumprod(x, axis, exclusive=True, reverse=reverse)
    sums = mo.cumsum(_times(before * x, gradient), axis, reverse=not reverse)
    steps = x, _times(x, gradient)
    _, later = mo.scan(_compose, steps, axis, identity=(1, 0), exclusive=True, reverse=not reverse)
    quotient, product = sums / x, _times(before, gradient + later)
    is_accurate = (abs(sums) >= np.finfo(wide).smallest_normal) | ~(abs(product) < np.inf)
    return np.where(is_accurate & (abs(quotient) < np.inf), quotient, product)
