"""repeat, bincount and interp: the ops of those names, with NumPy's signatures and ranks."""

from __future__ import annotations

from collections.abc import Callable

from mlirops.errors import ArgumentError
from mlirops.numpy import arguments, subscripts
from mlirops.ops import arranging, histograms, interpolation
from mlirops.ops.repeats import repeat as repeat_op
from mlirops.trace.tracers import Traced


def _vector(op: str, name: str, value: object) -> Traced:
    """The ops take more dims, where NumPy raises."""
    if (array := arguments.array(subscripts.typed(value))).ndim != 1:
        raise ArgumentError(f"{op}: `{name}` has shape {array.shape}; expected one dim")
    return array


def _optional(value: object) -> Traced | None:
    return None if value is None else arguments.array(value)


def repeat(a: object, repeats: object, axis: int | None = None) -> object:
    """A Python int stays one, so that the result's size is static where it can be."""
    counts = repeats if type(repeats) is int else arguments.array(subscripts.typed(repeats))
    return repeat_op(arguments.array(a), counts, axis)


def bincount(x: object, /, weights: object = None, minlength: object = 0) -> object:
    return histograms.bincount(_vector("np.bincount", "x", x), _optional(weights), minlength)


def _wrapped(x: Traced, xp: Traced, fp: Traced, period: object) -> list[Traced]:
    """The keys within one period, and tables that cover it with a point beyond each end."""
    length = abs(arguments.array(period))
    arguments.require_all(length != 0, "np.interp: `period` is 0; expected any other")
    arranging.require_same_shape("np.interp", "fp", fp.shape, xp.shape)
    x, xp = (each.astype(float) % length for each in (x, xp))
    order = xp.argsort()
    xp, fp = xp[order], fp[order]
    around = [(xp[-1:] - length, xp, xp[:1] + length), (fp[-1:], fp, fp[:1])]
    return [x, *map(arranging.concatenate, around)]


def interp(
    x: object,
    xp: object,
    fp: object,
    left: object = None,
    right: object = None,
    period: object = None,
) -> object:
    tables = _vector("np.interp", "xp", xp), arguments.array(fp)
    if period is not None:
        return interpolation.interp(*_wrapped(arguments.array(x), *tables, period))
    return interpolation.interp(arguments.array(x), *tables, _optional(left), _optional(right))


FUNCTIONS: dict[str, Callable[..., object]] = {f.__name__: f for f in (repeat, bincount, interp)}
