"""bincount: a maximum for the number of bins, and a scatter that adds."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlirops.compiler import packing
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.ops import arranging, eager, elementwise, indexing, reductions
from mlirops.ops.entry import entry
from mlirops.runtime import meanings
from mlirops.trace import operands, options
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import MAX_ELEMENTS, Dim, Traced

_OP = "bincount"
_FLOAT64 = np.dtype(np.float64)


def _bins_needed(x: Traced) -> int | Dim:
    """One more than the largest element. As unsigned, a negative one is larger than any other."""
    unsigned = np.dtype(f"u{x.dtype.itemsize}")
    largest = reductions.reduce("max", arranging.ravel(x).astype(unsigned), 0)
    last = options.size(_OP, "x", largest)
    limit = min(np.iinfo(x.dtype).max, MAX_ELEMENTS - 1)
    problem = f"{_OP}: `x` holds a negative number, or one of 2**62 or more"
    arranging.require_between(last, 0, limit, problem)
    needed: int | Dim = (last + 1) * arranging.min_size(x.size, 1)
    return needed


def count(
    x: Traced, minlength: int | Dim, weights: Traced | None = None, *, summed_as: DType = _FLOAT64
) -> Traced:
    """`bincount` of traced arrays."""
    problem = f"{_OP}: `minlength` is ", minlength, "; expected 0 or more"
    arranging.require_between(minlength, 0, arranging.LARGEST, *problem)
    x = x.astype(np.uint8) if x.dtype.kind == "b" else x
    bins = arranging.max_size(_bins_needed(x), minlength)
    shape = arranging.checked_shape(_OP, (*x.shape[:-1], bins))
    dtype = INDEX if weights is None else summed_as
    if weights is None:
        terms = x.trace.lift(np.int64(1))
    else:
        arranging.require_same_shape(_OP, "weights", weights.shape, x.shape)
        terms = arranging.ravel(weights)
    if x.ndim > 1:  # the rows' bins lie end to end
        rows = arranging.reshaped(x, (math.prod(x.shape[:-1]), x.shape[-1]))
        x = rows.astype(INDEX) + (elementwise.iota(x.trace, rows.shape[0]) * bins)[:, None]
    zeros = arranging.view(x.trace.lift(np.zeros((), dtype)), [], (math.prod(shape),))
    sums = indexing.scatter_nd(zeros, arranging.ravel(x)[None], terms, "add", bounds="drop")
    return arranging.copy(arranging.reshaped(sums, shape))


def _program(x: Traced, minlength: Traced, weights: Traced | None = None) -> Traced:
    """For an eager call, whose `minlength` is an argument."""
    return count(x, options.size(_OP, "minlength", minlength), weights)


@entry(1)
def bincount(x: object, weights: object = None, minlength: object = 0) -> Any:
    """How often each of 0, 1, 2 and so on occurs along the last axis of `x`, as int64.

    With `weights`, of the shape of `x`, it adds those in float64 instead. All rows get as many bins
    as the largest element needs, and at least `minlength`.
    """
    array = operands.read_integers(_OP, "x", x)
    if not array.ndim:
        raise ArgumentError(f"{_OP}: `x` is 0-d; expected at least one dim")
    given = [array]
    if weights is not None:
        given.append(terms := operands.read_numbers(_OP, "weights", weights))
        meanings.refuse_misaligned(_OP, x, weights)
        if terms.dtype.kind == "c":
            raise ArgumentTypeError(f"{_OP}: `weights` is {terms.dtype}; expected real numbers")
        if not operands.may_agree(terms.shape, array.shape):
            raise ArgumentError(f"{_OP}: `weights` has shape {terms.shape}; expected {array.shape}")
    least = options.size(_OP, "minlength", minlength)
    if (trace := operands.trace_among(_OP, [*given, least])) is not None:
        return count(trace.lift(array), least, *map(trace.lift, given[1:]))

    problem = f"{_OP}: `minlength` is {least}; expected 0 to 2**62"
    arranging.require_between(least, 0, MAX_ELEMENTS, problem)
    flat = array.shape if array.ndim == 1 else (math.prod(array.shape[:-1]), array.shape[-1])
    first, *others = (packing.contiguous(operands.concrete(each)).reshape(flat) for each in given)
    inputs, library = [first, np.array(least, INDEX), *others], operands.library_among([x, weights])
    shape = (*operands.concrete(array).shape[:-1], -1)
    return eager.PreparedCall(_program, inputs, shape, library=library, count_axis=-1)
