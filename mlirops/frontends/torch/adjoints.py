"""The programs behind the operators that only gradients call."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch import Tensor

import mlirops as mo
from mlirops.dtypes import DType
from mlirops.trace.element import Element
from mlirops.trace.operands import Operand
from mlirops.trace.tracers import Traced

_Affine = tuple[Element, Element]


def _times(a: Element | Operand, b: Element | Operand) -> Any:
    """`a * b`, except that 0 times infinity is 0: a regrouped product may have overflowed."""
    return np.where((a == 0) | (b == 0), 0, a * b)


def _compose(first: _Affine, then: _Affine) -> _Affine:
    """Composes two affine maps, each a factor and a term."""
    return _times(then[0], first[0]), _times(then[0], first[1]) + then[1]


def recurrence(
    factors: Tensor | Traced, terms: Tensor | Traced, axis: int, reverse: bool
) -> object:
    """Each result is its term, plus its factor times the result before it."""
    scan = vars(mo.scan)["__wrapped__"]
    return scan(_compose, (factors, terms), axis, reverse=reverse)[1]


@mo.jit
def cumprod_backward(x: Traced, gradient: Traced, axis: int, reverse: bool) -> Any:
    """The gradient of cumprod.

    For each element it is the sum, over later results, of their gradient times their other factors.
    As in PyTorch, that is found as a sum of results divided by the element, so it stays in range.
    """
    wide = np.result_type(x.dtype, gradient.dtype, np.float64)
    find = _of_doubles if x.dtype == wide else _of_singles
    return find(x, gradient, axis, reverse, wide).astype(x.dtype)


def _of_singles(x: Traced, gradient: Traced, axis: int, reverse: bool, wide: DType) -> Any:
    """Divides in double precision. That fails only at zeros, of which only the first counts."""
    is_zero = x == 0
    zeros = mo.cumsum(is_zero, axis, np.uint32, reverse=reverse)
    terms = _times(mo.cumprod(np.where(is_zero, 1, x), axis, wide, reverse=reverse), gradient)
    sums = mo.cumsum(np.where(zeros == 0, terms, 0), axis, reverse=not reverse)
    of_zero = np.where(zeros == 1, terms, 0).sum(axis, keepdims=True)
    return np.where(zeros == 0, sums / x, np.where(is_zero & (zeros == 1), of_zero, 0))


def _of_doubles(x: Traced, gradient: Traced, axis: int, reverse: bool, wide: DType) -> Any:
    """Divides where that is accurate, and elsewhere uses a linear recurrence from the end."""
    before = mo.cumprod(x, axis, exclusive=True, reverse=reverse)
    sums = mo.cumsum(_times(before * x, gradient), axis, reverse=not reverse)
    steps = x, _times(x, gradient)
    _, later = mo.scan(_compose, steps, axis, identity=(1, 0), exclusive=True, reverse=not reverse)
    quotient, product = sums / x, _times(before, gradient + later)
    is_accurate = (abs(sums) >= np.finfo(wide).smallest_normal) | ~(abs(product) < np.inf)
    return np.where(is_accurate & (abs(quotient) < np.inf), quotient, product)
