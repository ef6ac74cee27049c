"""collapse_sum: the gradient of a broadcast."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.compiler import packing
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frozen import Frozen
from mlirops.ops import arranging, eager
from mlirops.ops.entry import entry
from mlirops.runtime import arrays, meanings
from mlirops.trace import operands, options
from mlirops.trace.tracers import Dim, Shape, Traced, check_extent

_EAGER_RANK = 4  # shorter shapes are padded to this, so that they share a program


def accumulator(dtype: DType) -> DType:
    """The dtype that a sum is carried in. Bools are counted; the result is whether any is true."""
    return np.dtype(np.int64) if dtype.kind == "b" else dtypes.accumulator(dtype)


class SumPlan(Frozen):
    """With `is_checked`, a sum that does not fit raises. A seeded sum starts from +0.0."""

    dtype: DType
    is_checked: bool = False
    is_seeded: bool = False

    def __call__(self, x: Traced, like: Traced) -> Traced:
        """An eager call passes the target as the shape of an empty array, after its dim of 0."""
        return self.collapse(x, like.shape[1:])

    def collapse(self, x: Traced, shape: Shape) -> Traced:
        terms = x.astype(self.dtype, copy=False)
        return x.trace.record("sums.emit", [terms], [shape, self], (self.dtype, shape))[0]


@entry(1)
def collapse_sum(x: object, shape: object, dtype: object = None) -> Any:
    """Sums `x` down to `shape`, from which it could have been broadcast.

    `x` is converted to `dtype` first. Without one, a 32-bit integer sum that does not fit raises.
    """
    return _collapse("collapse_sum", x, shape, dtype)


@entry(2, inputs=(0,))
def collapse_sum_like(x: object, like: object, dtype: object = None) -> Any:
    """`collapse_sum(x, like.shape, dtype)`"""
    op = "collapse_sum_like"
    meanings.refuse_misaligned(op, x, like)
    shape = like.shape if hasattr(like, "shape") else operands.read(like, f"{op}: `like`").shape
    return _collapse(op, x, shape, dtype)


def _target(op: str, shape: object, full: Shape) -> Shape:
    try:
        target = arranging.read_shape(op, shape)
    except TypeError:
        raise ArgumentTypeError(f"{op}: `shape` is {shape!r}; expected a tuple of sizes") from None
    fits = (
        operands.is_one(size)
        or (operands.may_agree([size], [whole]) and (isinstance(size, Dim) or size >= 0))
        for size, whole in zip(reversed(target), reversed(full))
    )
    if len(target) > len(full) or not all(fits):
        raise ArgumentError(
            f"{op}: the target shape is {target}; "
            f"expected one that broadcasts to {full}, the shape of `x`"
        )
    return target


def _collapse(op: str, x: object, shape: object, dtype: object) -> Any:
    array = operands.read(x, f"{op}: `x`")
    target = _target(op, shape, array.shape)
    trace = operands.trace_among(op, [array, *target])
    library = operands.library_among([x]) if trace is None else trace.library
    given = options.number_dtype(op, "the dtype of `x`", array.dtype)
    summed = library.promote(given) if dtype is None else options.number_dtype(op, "`dtype`", dtype)
    plan = SumPlan(summed, dtype is None and summed.kind in "iu" and summed.itemsize < 8)
    if trace is not None:
        check_extent(f"{op}: `shape`", target)
        array = trace.lift(array)  # it may be concrete beside a dim

    def prepare() -> eager.PreparedCall:
        terms, sizes = operands.concrete(array), tuple(map(int, target))
        padded = (1,) * (terms.ndim - len(sizes)) + sizes
        if terms.flags.c_contiguous:
            return eager.PreparedCall(plan, _inputs(terms, padded), sizes)
        order = arrays.memory_order([terms])  # a transposed view is summed as it lies
        inputs = _inputs(terms.transpose(order), tuple(padded[axis] for axis in order))
        return eager.PreparedCall(plan, inputs, sizes, order)

    return eager.apply(op, lambda x: plan.collapse(x, target), [array], [x], prepare)


def _inputs(x: Array, target: tuple[int, ...]) -> list[Array]:
    sizes, like = _merged(x.shape, target)
    return [packing.contiguous(x).reshape(sizes), like]


@functools.lru_cache(eager.CACHED_PROGRAMS)
def _merged(full: tuple[int, ...], target: tuple[int, ...]) -> tuple[list[int], Array]:
    """Both shapes, with neighbouring dims merged where both are summed or both are kept."""
    dims = [(size, size != wanted) for size, wanted in zip(full, target) if size != 1]
    runs = itertools.groupby(dims, key=lambda dim: dim[1])
    merged = [(math.prod(size for size, _ in run), summed) for summed, run in runs]
    merged = [(1, True)] * (_EAGER_RANK - len(merged)) + merged
    kept = [1 if summed else size for size, summed in merged]
    return [size for size, _ in merged], np.empty((0, *kept), bool)
