"""Functions of an element and its neighbours: gradient, ediff1d, convolve and correlate."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arguments, arithmetic, creation, reductions, subscripts
from mlirops.ops import arranging
from mlirops.ops.arranging import LARGEST, max_size, min_size
from mlirops.trace import options
from mlirops.trace.tracers import Dim, Traced

_MAX_TAPS = 64  # each is a term of one fused map


def ediff1d(ary: object, to_end: object = None, to_begin: object = None) -> Traced:
    flat = arguments.array(ary).ravel()
    steps = flat[1:] - flat[:-1]
    given = [
        arguments.array(each).ravel() for each in (to_begin, steps, to_end) if each is not None
    ]
    return arranging.concatenate(given, dtype=steps.dtype) if given[1:] else given[0]


def _derivative(f: Traced, axis: int, spacing: Any) -> Traced:
    """Central differences inside, and one-sided ones at both ends."""
    op, length = "np.gradient", f.shape[axis]
    arranging.require_between(
        length, 2, LARGEST, f"{op}: dim {axis} is ", length, "; expected 2 or more"
    )
    before, here, after = (arguments.sliced(f, axis, start, length - 2) for start in range(3))
    if not arguments.is_sequence(spacing):
        inside, ends = (after - before) / (2.0 * spacing), [spacing] * 2
    else:
        points = arguments.array(spacing)
        if points.ndim != 1:
            raise ArgumentError(
                f"{op}: a spacing has shape {points.shape}; expected at most one dim"
            )
        arranging.require_same_shape(op, "varargs", points.shape, (length,))
        gaps = subscripts.diff(points.astype(float) if points.dtype.kind in "iu" else points)
        a, b = (arguments.along(x, axis, f.ndim) for x in (gaps[:-1], gaps[1:]))
        uneven = -b / (a * (a + b)) * before + (b - a) / (a * b) * here + a / (b * (a + b)) * after
        inside = arithmetic.where((gaps == gaps[0]).all(), (after - before) / (2.0 * a), uneven)
        ends = [gaps[0], gaps[-1]]
    first, last = (
        (arguments.sliced(f, axis, at + 1, 1) - arguments.sliced(f, axis, at, 1)) / gap
        for at, gap in zip((0, length - 2), ends)
    )
    return arranging.concatenate([x.astype(f.dtype) for x in (first, inside, last)], axis)


def gradient(f: object, *varargs: object, axis: object = None) -> Traced | tuple[Traced, ...]:
    op, values = "np.gradient", arguments.array(f)
    options.number_dtype(op, "the dtype of `f`", values.dtype)
    if values.dtype.kind in "iu":
        values = values.astype(np.float64)
    axes = arranging.axes_of(op, range(values.ndim) if axis is None else axis, values.ndim)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and not arguments.is_sequence(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise ArgumentTypeError(f"{op}: there are {len(varargs)} spacings for {len(axes)} axes")
    results = tuple(_derivative(values, *pair) for pair in zip(axes, spacings))
    return results[0] if len(results) == 1 else results


def _taps(op: str, v: Traced) -> int:
    """The kernel's length, which is compiled in."""
    length = v.shape[0]
    if isinstance(length, Dim):
        found = length.trace.value_up_to(length, _MAX_TAPS)
        length = _MAX_TAPS + 1 if found is None else found
    if length > _MAX_TAPS:
        raise ArgumentTypeError(
            f"{op} takes a second array of at most {_MAX_TAPS} elements on traced arrays, and of a "
            "static length under `build`; write np.cumsum for a moving sum, or call it outside"
        )
    return length


def _convolved(op: str, a: Traced, v: Traced, mode: str, leans_left: bool) -> Traced:
    """A sum of shifted slices. `leans_left` is for a `same` that NumPy computes in reverse."""
    length, taps = a.shape[0], _taps(op, v)
    for name, size in ("a", length), ("v", taps):
        arranging.require_between(size, 1, LARGEST, f"{op}: `{name}` is empty")
    short, long = min_size(length, taps), max_size(length, taps)
    is_swapped = min_size(max_size(taps - length, 0), 1) * leans_left
    start, count = {
        "full": (0, length + taps - 1),
        "same": ((short - 1 + is_swapped) // 2, long),
        "valid": (short - 1, long - short + 1),
    }[options.choice(op, "mode", mode, ("full", "same", "valid"))]
    dtype = options.number_dtype(op, "the dtype", arithmetic.result_type(a, v))
    a, v = (x.astype(dtypes.accumulator(dtype)) for x in (a, v))
    first, end = taps - 1, max_size(length, taps - 1)  # where all of the kernel lies over `a`
    terms = (
        arguments.sliced(a, 0, min_size(at, length), end - first) * v[first - at]
        for at in range(taps)
    )

    def edge(low: int | Dim, high: int | Dim) -> Traced:
        at = creation.positions(high - low)[:, None] + low - creation.positions(taps)
        products = subscripts.take(a, at, mode="clip") * arguments.sliced(v, 0, 0, taps)
        return reductions.sum(products, 1, a.dtype, where=(at >= 0) & (at < length))

    parts = [edge(start, first), functools.reduce(operator.add, terms), edge(end, start + count)]
    return arithmetic.astype(arranging.concatenate(parts), dtype)


def _vectors(op: str, *given: object) -> list[Traced]:
    vectors = [x if x.ndim else x[None] for x in map(arguments.array, given)]
    if any(x.ndim > 1 for x in vectors):
        raise ArgumentError(f"{op}: the shapes are {[x.shape for x in vectors]}; expected vectors")
    return vectors


def convolve(a: object, v: object, mode: str = "full") -> Traced:
    signal, kernel = _vectors("np.convolve", a, v)
    return _convolved("np.convolve", signal, kernel, mode, False)


def correlate(a: object, v: object, mode: str = "valid") -> Traced:
    signal, kernel = _vectors("np.correlate", a, v)
    return _convolved("np.correlate", signal, kernel[::-1].conj(), mode, True)


FUNCTIONS: dict[str, Callable[..., object]] = {
    each.__name__: each for each in (ediff1d, gradient, convolve, correlate)
}
