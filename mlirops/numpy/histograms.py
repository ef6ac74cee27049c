"""histogram: a search among the edges, and a scatter that adds."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arguments, arithmetic, creation, reductions, subscripts
from mlirops.numpy.arithmetic import where
from mlirops.ops import arranging, indexing, searches
from mlirops.trace import operands, options
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import MAX_ELEMENTS, Traced

_OP = "np.histogram"


def _values(a: object) -> Traced:
    values = arranging.ravel(arguments.array(a))
    options.require_order(f"{_OP}: `a`", values.dtype)
    return values.astype(np.uint8) if values.dtype.kind == "b" else values


def _range_of(a: Traced) -> list[Traced]:
    """The least and the greatest element, or 0 and 1 if there is none."""
    extremes = (reductions.by_scan(_OP, combine, a, [0], False) for combine in ("min", "max"))
    return [where(a.size > 0, found, default) for default, found in enumerate(extremes)]


def _even_edges(a: Traced, bins: object, limits: object) -> Traced:
    """The edges of bins of one width."""
    if dtypes.is_time(a.dtype):
        raise ArgumentTypeError(f"{_OP}: `a` is {a.dtype}; pass the edges as `bins`")
    count = options.size(_OP, "bins", bins)
    problem = f"{_OP}: `bins` is ", count, "; expected 1 or more"
    arranging.require_between(count, 1, MAX_ELEMENTS, *problem)
    ends = _range_of(a) if limits is None else arguments.items(_OP, "range", limits)
    if len(ends) != 2:
        raise ArgumentError(f"{_OP}: `range` has {len(ends)} entries; expected 2")
    first, last = (
        arguments.array(each).astype(arithmetic.result_type(*ends, 0.0)) for each in ends
    )
    is_valid = (first <= last) & (first > -math.inf) & (last < math.inf)
    arguments.require_all(is_valid, f"{_OP}: the range is not finite, or it decreases")
    first, last = where(first == last, first - 0.5, first), where(first == last, last + 0.5, last)
    dtype = arithmetic.result_type(*ends, a, 0.0)
    edges = arguments.array(creation.linspace(first, last, count + 1, dtype=dtype))
    arguments.require_all(
        edges[:-1] < edges[1:], f"{_OP}: the range is too narrow for ", count, " bins"
    )
    return edges


def histogram_bin_edges(
    a: object, bins: object = 10, range: object = None, weights: object = None
) -> Traced:
    if isinstance(bins, str):
        raise ArgumentTypeError(
            f"{_OP}: the estimator {bins!r} is not supported on traced arrays; "
            "pass the edges or a number of bins, which the function may compute"
        )
    if not arguments.is_sequence(bins):
        return _even_edges(_values(a), bins, range)
    if (edges := arguments.array(bins)).ndim != 1:
        raise ArgumentError(f"{_OP}: `bins` has shape {edges.shape}; expected one dim")
    arguments.require_all(~(edges[:-1] > edges[1:]), f"{_OP}: `bins` must not decrease")
    return edges


def _added(length: object, indices: Traced, terms: Traced) -> Traced:
    """Sums `terms` by their indices. An index of `length` or more is dropped."""
    zeros = creation.zeros_like(terms, shape=length)
    return arguments.array(indexing.scatter_nd(zeros, indices[None], terms, "add", bounds="drop"))


def histogram(
    a: object,
    bins: object = 10,
    range: object = None,
    density: object = None,
    weights: object = None,
) -> tuple[Traced, Traced]:
    given, terms = arguments.array(a), arguments.array(1 if weights is None else weights)
    values, dtype = _values(given), terms.dtype
    if weights is not None:
        if not operands.may_agree(terms.shape, given.shape):
            raise ArgumentError(f"{_OP}: `weights` has shape {terms.shape}; expected {given.shape}")
        arranging.require_same_shape(_OP, "weights", terms.shape, given.shape)
        terms = arranging.ravel(terms).astype(np.float64 if dtypes.is_float(dtype) else dtype)
    edges = histogram_bin_edges(values, bins, range)
    if values.dtype.itemsize == 1 and weights is None:  # bytes are counted first, and searched once
        terms = _added(256, values.astype(np.uint8), terms)
        values = creation.positions(256).astype(values.dtype)

    common = arithmetic.result_type(values, edges)
    values, table = values.astype(common), edges.astype(common)
    count = arranging.max_size(edges.shape[0] - 1, 0)
    # The last bin holds its right edge too. NaN is beyond every edge.
    above = searches.searchsorted(table, values, "right")
    last = subscripts.take(table, -1)
    indices = where(above == 0, count, where(values == last, count, above) - 1)
    counts = _added(count, indices.astype(INDEX), terms).astype(dtype)
    if density:
        counts = counts / subscripts.diff(edges).astype(np.float64) / reductions.sum(counts)
    return counts, edges


FUNCTIONS: dict[str, Callable[..., object]] = {
    each.__name__: each for each in (histogram, histogram_bin_edges)
}
