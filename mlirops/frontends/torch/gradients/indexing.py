"""The gradient of a gather is a scatter, and that of a scatter is a gather."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mlirops.frontends.torch.gradients.registry import Call, gradient_of
from mlirops.frontends.torch.gradients.scans import Path, doubled
from mlirops.frontends.torch.operators import OPERATORS

_LARGEST = torch.iinfo(torch.int64).max
_gather_nd: Callable[..., Tensor] = OPERATORS["gather_nd"]
_scatter_nd: Callable[..., Tensor] = OPERATORS["scatter_nd"]


def widened(indices: Tensor) -> Tensor:
    """As int64. A larger index saturates, so that it does not wrap and count from the end."""
    signed = indices.to(torch.int64)
    return torch.where(signed < 0, _LARGEST, signed) if indices.dtype == torch.uint64 else signed


class _IndexTuples(NamedTuple):
    """Index tuples. Those outside an array are clipped, or else read as 0 and are not written."""

    indices: Tensor
    axis: int = 0
    clips: bool = False

    @classmethod
    def of(cls, call: Call) -> _IndexTuples:
        indices = call.indices.to(call.result.device)
        return cls(indices, -1 if call.index_axis else 0, call.bounds == "clip")

    @property
    def shape(self) -> torch.Size:
        return self.indices.shape[:-1] if self.axis else self.indices.shape[1:]

    @property
    def depth(self) -> int:
        return int(self.indices.shape[self.axis])

    def in_batches(self, count: int) -> _IndexTuples:
        """Prefixes each tuple with its own position in the first `count` dims."""
        if not count:
            return self
        ranges = [torch.arange(size, device=self.indices.device) for size in self.shape[:count]]
        shaped = (x.view(-1, *[1] * (len(self.shape) - 1 - n)) for n, x in enumerate(ranges))
        batches = torch.stack([x.expand(self.shape) for x in shaped], self.axis)
        return self._replace(indices=torch.cat([batches, widened(self.indices)], self.axis))

    def gather(self, data: Tensor, fill: int = 0) -> Tensor:
        bounds = "clip" if self.clips else "fill"
        return _gather_nd(data, self.indices, 0, None, self.axis, bounds, fill)

    def scatter(self, data: Tensor, updates: Tensor, mode: str) -> Tensor:
        bounds = "clip" if self.clips else "drop"
        return _scatter_nd(data, self.indices, updates, mode, self.axis, bounds, True)

    def numbers(self, device: torch.device) -> Tensor:
        return torch.arange(math.prod(self.shape), device=device).view(self.shape)

    def last_duplicate(self, data: Tensor) -> Tensor:
        """For each tuple, the number of the last that names the same slice; -1 if it names none."""
        init = data.new_zeros(data.shape[: self.depth], dtype=torch.int64)
        return self.gather(self.scatter(init, self.numbers(data.device), "update"), -1)


@gradient_of("gather_nd", lambda _: ["indices"])
def _of_gather(call: Call, gradient: Tensor) -> dict[str, Tensor]:
    tuples = _IndexTuples.of(call).in_batches(call.batch_dims)
    gradient = gradient.to(torch.promote_types(gradient.dtype, torch.float32))
    return {"data": tuples.scatter(gradient.new_zeros(call.data.shape), gradient, "add")}


def _where_tuples(chosen: Tensor, x: Tensor) -> Tensor:
    """Zeros the slices of the tuples that are not chosen."""
    return torch.where(chosen.view((*chosen.shape, *[1] * (x.ndim - chosen.ndim))), x, 0)


def _products_of_others(groups: Tensor, factors: Tensor) -> Tensor:
    """For each slice, the product of the rest of its group: those before times those after."""
    order = OPERATORS["argsort"](groups, None, False)
    lined_up = _IndexTuples(order[None])
    slices = lined_up.gather(factors.reshape(groups.numel(), *factors.shape[groups.ndim :]))
    groups, products = lined_up.gather(groups.flatten()), torch.ones_like(slices)
    for path in Path(0, False), Path(0, True):
        continues = groups == path.previous(groups, -2)
        steps = _where_tuples(continues, path.previous(slices, 0))
        starts = _where_tuples(~continues, torch.ones_like(slices))
        products = products * path.recurrence(steps, starts)
    return lined_up.scatter(products, products, "update").view(factors.shape)


def _saved_by_scatter(call: Call) -> list[str]:
    values = {"update": [], "add": [], "mul": ["data", "updates"]}
    return ["indices", *values.get(call.mode, ["data", "updates", "result"])]


def _aligned(own: Sequence[int], shape: Sequence[int]) -> Sequence[int]:
    """`own` without the leading dims, all of size 1, that updates may have beyond `shape`."""
    return own[max(len(own) - len(shape), 0) :]


def _broadcast(updates: Tensor, shape: Sequence[int], like: Tensor) -> Tensor:
    return updates.reshape(_aligned(updates.shape, shape)).to(like).expand(shape)


def _of_extremes(
    tuples: _IndexTuples, call: Call, gradient: Tensor, updates: Tensor
) -> list[Tensor]:
    """The gradients of "max" and "min". As in scatter_reduce, equal winners share evenly."""
    stays = (call.data == call.result) | call.data.isnan()
    wins = (updates == tuples.gather(call.result.detach())) | updates.isnan()
    share = gradient / tuples.scatter(stays.to(torch.int64), wins, "add")
    return [torch.where(stays, share, 0), torch.where(wins, tuples.gather(share), 0)]


@gradient_of("scatter_nd", _saved_by_scatter)
def _of_scatter(call: Call, gradient: Tensor) -> dict[str, Tensor]:
    tuples, found = _IndexTuples.of(call), {}
    shape = (*tuples.shape, *gradient.shape[tuples.depth :])
    if call.mode == "add":
        found["data"] = gradient
        if "updates" in call.wanted:
            found["updates"] = tuples.gather(gradient)
    elif call.mode == "update":
        if "data" in call.wanted:
            found["data"] = tuples.scatter(gradient, gradient.new_zeros(()), "update")
        if "updates" in call.wanted:
            is_kept = tuples.last_duplicate(gradient) == tuples.numbers(gradient.device)
            found["updates"] = _where_tuples(is_kept, tuples.gather(gradient))
    elif call.mode == "mul":
        factors = _broadcast(call.updates, shape, gradient).conj()
        if "data" in call.wanted:
            found["data"] = tuples.scatter(gradient, factors, "mul")
        if "updates" in call.wanted:
            groups = tuples.last_duplicate(gradient)
            others = _where_tuples(groups >= 0, _products_of_others(groups, doubled(factors)))
            found["updates"] = (
                tuples.gather(doubled(gradient) * call.data.to(gradient).conj()) * others
            )
    else:
        updates = _broadcast(call.updates, shape, gradient)
        found["data"], found["updates"] = _of_extremes(tuples, call, gradient, updates)

    if "updates" in call.wanted:
        own = _aligned(call.updates.shape, shape)
        if own != shape:
            found["updates"] = OPERATORS["collapse_sum"](found["updates"], own)
    return found


@gradient_of("sort", lambda _: ["x"])
def _of_sort(call: Call, gradient: Tensor) -> dict[str, Tensor]:
    axis = (call.axis or 0) % gradient.ndim
    order = OPERATORS["argsort"](call.x.detach(), call.axis, call.descending).movedim(axis, -1)
    tuples, moved = _IndexTuples(order[None]).in_batches(order.ndim - 1), gradient.movedim(axis, -1)
    return {"x": tuples.scatter(moved, moved, "update").movedim(-1, axis)}


@gradient_of("compress", lambda _: ["mask"])
def _of_compress(call: Call, gradient: Tensor) -> dict[str, Tensor]:
    axis, is_flat = (call.axis or 0) % gradient.ndim, call.axis is None or not call.x.shape
    length = math.prod(call.x.shape) if is_flat else call.x.shape[axis]
    kept = torch.nn.functional.pad(call.mask != 0, (0, length - call.mask.shape[0]))
    sources = torch.where(kept, OPERATORS["cumsum"](kept, 0, None, True, False, False), _LARGEST)
    found = _IndexTuples(sources[None]).gather(gradient.movedim(axis, 0))
    return {"x": found.movedim(0, axis)}
