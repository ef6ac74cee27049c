"""The gradient of a gather is a scatter, and that of a scatter is a gather.

Sorts and selections are gathers, at the indices that they can also give.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlirops.ops import arranging, elementwise, scans, selections, sorts
from mlirops.ops.indexing import GatherPlan, Indexing, ScatterPlan
from mlirops.trace.element import where
from mlirops.trace.tracers import Shape, Traced
from mlirops.transforms import building
from mlirops.transforms.building import cast, full, mapped
from mlirops.transforms.gradients.arranging import summed_to
from mlirops.transforms.gradients.registry import Cotangents, gradient_of
from mlirops.transforms.replay import Equation


class _Tuples(NamedTuple):
    """Index tuples. One that is out of bounds and neither raises nor clips reads as `fill`."""

    indices: Traced
    indexing: Indexing

    @classmethod
    def single(cls, indices: Traced, batch_dims: int = 0) -> _Tuples:
        """Tuples of one index each."""
        tuples = building.spread(indices, (1, *indices.shape))
        return cls(tuples, Indexing(batch_dims, 1, 0, "drop"))

    def _how(self, skipping: str) -> Indexing:
        bounds = self.indexing.bounds if self.indexing.bounds in ("raise", "clip") else skipping
        return self.indexing._replace(bounds=bounds, check_first=False)

    def gather(self, data: Traced, fill: int = 0) -> Traced:
        how = self._how("fill")
        return GatherPlan(how)(data, self.indices, *[full(data, fill, ())] * (how.bounds == "fill"))

    def scatter(self, data: Traced, updates: Traced, mode: str) -> Traced:
        indices, how = building.without_batch_dims(self.indices, self._how("drop"))
        return ScatterPlan(how, mode, True)(data, indices, updates)

    def numbers(self) -> Traced:
        shape = self.indexing.outer_shape(self.indices)
        return building.reshaped(elementwise.iota(self.indices.trace, math.prod(shape)), shape)

    def last_duplicates(self, data: Traced) -> Traced:
        """For each tuple, the number of the last that names the same slice; -1 if it names none."""
        numbers = self.numbers()
        init = full(numbers, 0, data.shape[: self.indexing.index_rank])
        return self.gather(self.scatter(init, numbers, "update"), -1)


def _for_slices(x: Traced, shape: Shape) -> Traced:
    """One value for each tuple, repeated over its slice."""
    return building.viewed(x, range(x.ndim), shape)


@gradient_of("indexing.gather")
def _of_gather(equation: Equation, g: Traced, wanted: Sequence[bool]) -> Cotangents:
    data, indices, *_ = equation.inputs  # a fill value is a constant
    g = building.widened(g)
    return [_Tuples(indices, *equation.options).scatter(full(g, 0, data.shape), g, "add")]


def _products_of_others(groups: Traced, factors: Traced) -> Traced:
    """For each slice, the product of the rest of its group: those before times those after."""
    flat = arranging.ravel(groups)
    order = _Tuples.single(sorts.argsort(flat))
    slices = order.gather(building.reshaped(factors, (*flat.shape, *factors.shape[groups.ndim :])))
    before, after = (
        scans.cumprod(slices, 0, exclusive=True, reverse=way, segments=order.gather(flat))
        for way in (False, True)
    )
    products = mapped(np.multiply, before, after)
    return building.reshaped(order.scatter(products, products, "update"), factors.shape)


def _of_products(tuples: _Tuples, g: Traced, data: Traced, factors: Traced) -> list[Traced]:
    """Partial products are in double precision, which holds those of a single-precision result."""
    factors, groups = building.doubled(building.conjugate(factors)), tuples.last_duplicates(g)
    rest = tuples.gather(mapped(lambda g, x: g * np.conjugate(x), g := building.doubled(g), data))
    others = _products_of_others(groups, factors), _for_slices(groups, factors.shape)
    of_updates = mapped(lambda g, x, group: where(group >= 0, g * x, 0), rest, *others)
    return [tuples.scatter(g, factors, "mul"), of_updates]


def _of_extremes(
    tuples: _Tuples, g: Traced, data: Traced, updates: Traced, y: Traced
) -> list[Traced]:
    """As in PyTorch's scatter_reduce, equal winners share evenly."""
    stays, wins = (
        mapped(lambda x, y: (x == y) | np.isnan(x), *pair)
        for pair in [(data, y), (updates, tuples.gather(y))]
    )
    counts = tuples.scatter(cast(stays, np.dtype(np.int64)), wins, "add")
    share = mapped(lambda g, n: g / n.astype(g.dtype), building.widened(g), counts)
    pairs = (share, stays), (tuples.gather(share), wins)
    return [mapped(lambda g, counts: where(counts, g, 0), *pair) for pair in pairs]


@gradient_of("indexing.scatter")
def _of_scatter(equation: Equation, g: Traced, wanted: Sequence[bool]) -> Cotangents:
    (data, indices, given), [plan] = equation.inputs, equation.options
    tuples, shape = _Tuples(indices, plan.indexing), plan.indexing.addressed(data, indices)
    aligned = building.reshaped(given, given.shape[max(given.ndim - len(shape), 0) :])
    updates = building.spread(cast(aligned, data.dtype), shape)
    if plan.mode == "add":
        found = [g, tuples.gather(g)]
    elif plan.mode == "update":
        winners = tuples.last_duplicates(g)
        if not plan.ordered:  # any duplicate may have won, so ask for one whose value stands
            winners = _standing(tuples, updates, equation.results[0])
        is_kept = mapped(np.equal, winners, _for_slices(tuples.numbers(), winners.shape))
        kept = mapped(lambda g, m: where(m, g, 0), tuples.gather(g), _for_slices(is_kept, shape))
        found = [tuples.scatter(g, full(g, 0, ()), "update"), kept]
    elif plan.mode == "mul":
        found = _of_products(tuples, g, data, updates)
    else:
        found = _of_extremes(tuples, g, data, updates, *equation.results)
    return [found[0], None, summed_to(found[1], given.shape) if wanted[2] else None]


def _standing(tuples: _Tuples, updates: Traced, y: Traced) -> Traced:
    """For each element of an update: the number of the last tuple that wrote what is there."""
    numbers = _for_slices(tuples.numbers(), updates.shape)
    stands = mapped(
        lambda x, y, n: where((x == y) | (np.isnan(x) & np.isnan(y)), n, -1),
        *(updates, tuples.gather(y), numbers),
    )
    return tuples.gather(tuples.scatter(full(stands, -1, y.shape), stands, "max"), -1)


def _placed(g: Traced, indices: Traced, x: Traced, axis: int | None) -> Traced:
    """Zeros like `x`, with the slices of `g` at the distinct `indices` along `axis`."""
    g = arranging.moveaxis(g, axis or 0, 0)
    zeros = full(g, 0, (x.size if axis is None else x.shape[axis], *g.shape[1:]))
    placed = _Tuples.single(indices).scatter(zeros, g, "update")
    return building.reshaped(arranging.moveaxis(placed, 0, axis or 0), x.shape)


@gradient_of("sorts.sort")
def _of_sort(equation: Equation, g: Traced, _: Sequence[bool]) -> Cotangents:
    [x], (axis, descending, has_order) = equation.inputs, equation.options
    order = equation.results[1] if has_order else sorts.SortPlan(axis, descending, True)(x)
    order, g = (arranging.moveaxis(each, axis or 0, -1) for each in (order, g))
    placed = _Tuples.single(order, g.ndim - 1).scatter(full(g, 0), g, "update")
    return [building.reshaped(arranging.moveaxis(placed, -1, axis or 0), x.shape)]


@gradient_of("selections.compress")
def _of_compress(equation: Equation, g: Traced, _: Sequence[bool]) -> Cotangents:
    (mask, x), [axis] = equation.inputs, equation.options
    return [None, _placed(g, selections.nonzero(mask)[0], x, axis)]


@gradient_of("unique.emit")
def _of_unique(equation: Equation, g: Traced, _: Sequence[bool]) -> Cotangents:
    """It goes to the first of equal elements, as in JAX."""
    [x], [plan] = equation.inputs, equation.options
    results = equation.results if plan.index else dataclasses.replace(plan, index=True)(x)
    return [_placed(g, results[1], x, plan.axis)]


@gradient_of("selections.get_valid_counts", result=1)
def _of_valid_counts(equation: Equation, g: Traced, _: Sequence[bool]) -> Cotangents:
    sources = mapped(lambda n: where(n < 0, np.iinfo(n.dtype).max, n), equation.results[2])
    return [_Tuples.single(sources, 1).scatter(full(g, 0), g, "update")]
