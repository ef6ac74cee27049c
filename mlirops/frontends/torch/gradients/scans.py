"""The gradient of a scan is a scan the other way."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from mlirops.frontends.torch.gradients.registry import Call, gradient_of
from mlirops.frontends.torch.operators import OPERATORS


class Path(NamedTuple):
    """An axis, and the direction in which a scan goes along it."""

    axis: int
    reverse: bool

    @property
    def back(self) -> Path:
        return Path(self.axis, not self.reverse)

    def length(self, x: Tensor) -> int:
        return x.shape[self.axis]

    def first(self, x: Tensor, count: int) -> Tensor:
        return x.narrow(self.axis, self.length(x) - count if self.reverse else 0, count)

    def joined(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts[::-1] if self.reverse else parts, self.axis)

    def previous(self, x: Tensor, start: float) -> Tensor:
        """`x` shifted by one along the path, with `start` as its first element."""
        shape = list(x.shape)
        shape[self.axis] = 1
        return self.first(self.joined(x.new_full(shape, start), x), self.length(x))

    def recurrence(self, factors: Tensor, terms: Tensor) -> Tensor:
        """Each result is its term, plus its factor times the result before it."""
        result: Tensor = OPERATORS["recurrence"](factors, terms, *self)
        return result


def doubled(x: Tensor) -> Tensor:
    """`x` in double precision, which holds the partial products of a single-precision result."""
    return x.to(torch.promote_types(x.dtype, torch.float64))


# These take the input, the result and its gradient, of an inclusive scan.


def _of_products(path: Path, x: Tensor, y: Tensor, gradient: Tensor) -> Tensor:
    result: Tensor = OPERATORS["cumprod_backward"](x.conj(), gradient, *path)
    return result


def _of_extremes(path: Path, x: Tensor, y: Tensor, gradient: Tensor) -> Tensor:
    """The gradient of cummax or cummin. As in PyTorch, it goes to the latest of equal elements."""
    leads = (x == y) | x.isnan()
    carries = path.back.previous((~leads).to(gradient.dtype), 0)
    return torch.where(leads, path.back.recurrence(carries, gradient), 0)


def _of_log_sums(path: Path, x: Tensor, y: Tensor, gradient: Tensor) -> Tensor:
    """The gradient of logcumsumexp, as a recurrence whose factors are at most 1."""

    def share(part: Tensor, whole: Tensor) -> Tensor:
        return torch.where(part == -math.inf, part, part - whole).exp()

    sums = y.double()  # a long product of factors near 1 would lose a float32's digits
    factors = share(sums, path.back.previous(sums, math.inf))
    return share(x, y) * path.back.recurrence(factors, gradient.double())


_INCLUSIVE: dict[str, Callable[..., Tensor]] = {
    "mul": _of_products,
    "max": _of_extremes,
    "min": _of_extremes,
    "logaddexp": _of_log_sums,
}


def _of_sums(path: Path, call: Call, gradient: Tensor, of_total: Tensor | None) -> Tensor:
    if getattr(call, "include_initial", False):
        gradient = path.back.first(gradient, path.length(gradient) - 1)
    sums: Tensor = OPERATORS["cumsum"](
        gradient, path.axis, None, call.exclusive, not path.reverse, False
    )
    return sums if of_total is None else sums + of_total


def _of_others(
    combine: str, path: Path, call: Call, gradient: Tensor, of_total: Tensor | None
) -> Tensor:
    """The gradient of a scan that is no sum.

    An exclusive scan is treated as an inclusive one whose first element is the identity.
    """
    wide = torch.promote_types(gradient.dtype, torch.float32)
    x = call.x.flatten() if call.axis is None or not call.x.ndim else call.x
    is_widened = x.dtype == torch.float32 and gradient.dtype == torch.float64
    if not (combine == "mul" and is_widened):  # the rule for products is faster on single precision
        x = x.to(gradient.dtype).to(wide)
    y, gradient, length = call.result.to(wide), gradient.to(wide), path.length(x)
    if not (call.exclusive or getattr(call, "include_initial", False)):
        if of_total is not None:
            at_the_end = path.joined(torch.zeros_like(gradient), of_total)
            gradient = gradient + path.back.first(at_the_end, length)
        return _INCLUSIVE[combine](path, x, y, gradient)

    if of_total is not None:
        y = path.joined(y, call.total.unsqueeze(path.axis))
        gradient = path.joined(gradient, of_total)
    if not length:
        return torch.zeros_like(x)
    used = path.length(y) - 1
    x = path.joined(path.first(y, 1).detach(), path.first(x, used))
    found = path.back.first(_INCLUSIVE[combine](path, x, y, gradient), used)
    return found if used == length else path.joined(found, torch.zeros_like(path.first(x, 1)))


def _of_scan(
    combine: str | None, call: Call, gradient: Tensor, of_total: Tensor | None = None
) -> dict[str, Tensor]:
    combine = combine or call.combine
    path = Path((call.axis or 0) % gradient.ndim, call.reverse)
    rule = _of_sums if combine == "add" else functools.partial(_of_others, combine)
    of_total = None if of_total is None else of_total.unsqueeze(path.axis)
    return {"x": rule(path, call, gradient, of_total)}


def _saved(combine: str | None, call: Call) -> list[str]:
    return [] if (combine or call.combine) == "add" else ["x", "result", "total"]


for _name, _combine in {
    "cumsum": "add",
    "cumprod": "mul",
    "cummax": "max",
    "cummin": "min",
    "logcumsumexp": "logaddexp",
    "scan": None,
}.items():
    gradient_of(_name, functools.partial(_saved, _combine))(functools.partial(_of_scan, _combine))


@gradient_of("recurrence", lambda _: ["factors", "result"])
def _of_recurrence(call: Call, gradient: Tensor) -> dict[str, Tensor]:
    path = Path(call.axis, call.reverse)
    terms = path.back.recurrence(path.back.previous(call.factors, 0).conj(), gradient)
    return {"terms": terms, "factors": terms * path.previous(call.result, 0).conj()}


@gradient_of("cumprod_backward", lambda _: ["x", "gradient"])
def _of_cumprod_backward(call: Call, outer: Tensor) -> dict[str, Tensor]:
    """Each term leaves out two factors, of which `outer` weighs the earlier or the later."""
    path = Path(call.axis, call.reverse)
    x, gradient, outer = map(doubled, (call.x.conj(), call.gradient.conj(), outer))
    before = OPERATORS["cumprod"](x, path.axis, None, True, path.reverse, False)
    following = path.back.previous(x, 0)
    after = path.back.recurrence(following, gradient)
    earlier = path.recurrence(x, outer * before)
    later = path.back.recurrence(following, path.back.previous(outer * after, 0))
    return {"gradient": earlier, "x": path.previous(earlier, 0) * after + before * later}


@gradient_of("collapse_sum", lambda _: [])
def _of_collapse_sum(call: Call, gradient: Tensor) -> dict[str, Tensor]:
    return {"x": gradient.expand(call.x.shape)}
