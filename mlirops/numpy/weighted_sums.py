"""Sums of products: average, trapezoid, the dot product of vectors, and norms."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arguments, arithmetic, reductions, subscripts
from mlirops.ops import arranging
from mlirops.trace import operands, options
from mlirops.trace.tracers import Traced, value_of


def weights_for(op: str, a: Traced, weights: object, axis: object) -> Traced:
    """Checks that `weights` has the shape of `a` or of its axes, and lines it up with `a`."""
    given = arguments.array(weights)
    if axis is None and not operands.may_agree(given.shape, a.shape):
        raise ArgumentTypeError(
            f"{op}: `weights` has shape {given.shape}; expected {a.shape}, or an `axis`"
        )
    axes = list(range(a.ndim)) if given.ndim == a.ndim else arranging.axes_of(op, axis, a.ndim)
    expected = tuple(a.shape[each] for each in axes)
    if not operands.may_agree(given.shape, expected):
        raise ArgumentError(f"{op}: `weights` has shape {given.shape}; expected {expected}")
    arranging.require_same_shape(op, "weights", given.shape, expected)
    ordered = arranging.transpose(given, [axes.index(each) for each in sorted(axes)])
    return arranging.expand_dims(ordered, [each for each in range(a.ndim) if each not in axes])


def average(
    a: object,
    axis: object = None,
    weights: object = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Traced | tuple[Traced, Traced]:
    op, values = "np.average", arguments.array(a)
    if weights is None:
        result = reductions.mean(values, axis, keepdims=keepdims)
        total = arguments.array(reductions.count(op, values, axis))
    else:
        factors = weights_for(op, values, weights, axis)
        at_least = [np.float64] * (values.dtype.kind in "biu")
        dtype = arithmetic.result_type(values, factors, *at_least)
        total = reductions.sum(factors, axis, dtype, keepdims=keepdims)
        arguments.require_all(total != 0, f"{op}: `weights` add up to 0", error="division")
        terms = arithmetic.call(np.multiply, values, factors, dtype=dtype)
        result = reductions.sum(terms, axis, keepdims=keepdims) / total
    if not returned:
        return result
    return result, arranging.copy(arranging.broadcast(total.astype(result.dtype), result.shape, op))


def trapezoid(y: object, x: object = None, dx: object = 1.0, axis: int = -1) -> Traced:
    heights = arguments.array(y)
    at = options.axis_of("np.trapezoid", axis, heights.ndim)
    if x is not None and (points := arguments.array(x)).ndim == 1:
        dx = arguments.along(subscripts.diff(points), at, heights.ndim)
    elif x is not None:
        dx = subscripts.diff(x, axis=axis)
    before = (slice(None),) * at
    sides = heights[(*before, slice(1, None))] + heights[(*before, slice(-1))]
    return reductions.sum(arithmetic.call(np.multiply, dx, sides) / 2.0, axis)


def _sum_of_products(op: str, a: Traced, b: Traced, axis: int = -1) -> Traced:
    """The dims `axis` must be equal. Floats of 16 bits are multiplied in float32, as in NumPy."""
    left, right = (arranging.moveaxis(each, axis, -1) for each in (a, b))
    length, other = left.shape[-1], right.shape[-1]
    problem = f"{op}: the vectors have ", length, " and ", other, " elements; expected one length"
    arranging.require_between(length, other, other, *problem)
    dtype = options.number_dtype(op, "the dtype", arithmetic.result_type(a, b))
    carried = dtypes.accumulator(dtype)
    products = left.astype(carried) * right.astype(carried)
    return arithmetic.astype(reductions.sum(products, -1, carried), dtype)


def _vector_product(op: str, a: object, b: object, /) -> Traced:
    left, right = arguments.array(a), arguments.array(b)
    if not (left.ndim and right.ndim):
        if op == "np.matmul":
            raise ArgumentError(f"{op}: an operand is 0-d; expected vectors. Write a * b")
        return arguments.array(left * right)
    if left.ndim > 1 or right.ndim > 1:
        forms = {(2, 1): "write (a * b).sum(-1)", (1, 2): "write (a[:, None] * b).sum(0)"}
        if op == "np.inner":
            forms[1, 2] = forms[2, 1]
        advice = forms.get((left.ndim, right.ndim), "multiply matrices outside the function")
        raise ArgumentTypeError(
            f"{op} is not supported on traced arrays but for two vectors; {advice}"
        )
    return _sum_of_products(op, left, right)


def _conjugate(x: object) -> Traced:
    given = arguments.array(x)
    return arguments.array(given.conj()) if given.dtype.kind == "c" else given


def vdot(a: object, b: object, /) -> Traced:
    return _sum_of_products("np.vdot", _conjugate(a).ravel(), arguments.array(b).ravel())


def vecdot(x1: object, x2: object, /, *, axis: int = -1) -> Traced:
    return _sum_of_products("np.vecdot", _conjugate(x1), arguments.array(x2), axis)


def _vector_norm(x: Traced, ord: object, axis: object, keepdims: bool) -> Traced:
    """Over any number of axes. The order is compiled in."""
    x = x.astype(np.float64) if x.dtype.kind in "biu" else x
    total = functools.partial(reductions.sum, axis=axis, keepdims=keepdims)
    if (power := 2 if ord is None else value_of(ord)) == 2:
        squares = x.real**2 + x.imag**2 if x.dtype.kind == "c" else x * x
        return arguments.array(arithmetic.call(np.sqrt, arithmetic.flat_at_zero(total(squares))))
    if isinstance(power, str):
        raise ArgumentError(f"np.linalg.norm: `ord` is {ord!r}; expected a number for vectors")
    sizes = abs(x)
    if power == math.inf:
        return reductions.maximum(sizes, axis, keepdims=keepdims, initial=0)
    if power == -math.inf:
        return reductions.minimum(sizes, axis, keepdims=keepdims)
    if power == 0:
        return total((x != 0).astype(sizes.dtype))
    return arguments.array(
        arithmetic.flat_at_zero(total(sizes ** float(power))) ** (1 / float(power))
    )


def norm(x: Traced, ord: object = None, axis: object = None, keepdims: bool = False) -> Traced:
    op, x, ord = "np.linalg.norm", arguments.array(x), value_of(ord)
    axes = arranging.axes_of(op, range(x.ndim) if axis is None else axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return _vector_norm(x, ord, axes, keepdims)
    if len(axes) != 2:
        raise ArgumentError(f"{op}: it is over {len(axes)} dims; expected 1 or 2")
    if ord in (None, "fro", "f"):
        return _vector_norm(x, 2, axes, keepdims)
    if ord in (2, -2, "nuc"):
        raise ArgumentTypeError(
            f"{op}: the matrix norm {ord!r} needs singular values, which traced arrays do not "
            "have; pass one `axis` for the norms of vectors, or call it outside the function"
        )
    if ord not in (1, -1, math.inf, -math.inf):
        raise ArgumentError(f"{op}: `ord` is {ord!r}; expected 'fro', 1, -1, inf or -inf")
    summed, compared = axes if ord in (1, -1) else axes[::-1]
    extreme = math.inf if ord in (1, math.inf) else -math.inf
    result = _vector_norm(_vector_norm(x, 1, summed, True), extreme, compared, True)
    return reductions.shaped(result, x, axes, keepdims)


def vector_norm(
    x: Traced, /, *, axis: object = None, keepdims: bool = False, ord: object = 2
) -> Traced:
    return _vector_norm(arguments.array(x), ord, axis, keepdims)


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{each.__name__: each for each in (average, trapezoid, vdot, vecdot)},
    **{
        name: functools.partial(_vector_product, f"np.{name}")
        for name in ("dot", "inner", "matmul")
    },
    **{f"linalg.{each.__name__}": each for each in (norm, vector_norm, vecdot)},
}
