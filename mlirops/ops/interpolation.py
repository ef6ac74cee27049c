"""interp: mlirops.interp for one real table, and else a search, gathers and the same arithmetic."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlirops.compiler import packing
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frozen import Frozen
from mlirops.ops import arranging, eager, elementwise, indexing, searches
from mlirops.ops.entry import entry
from mlirops.runtime import meanings
from mlirops.trace import element, operands, options
from mlirops.trace.element import Element, where
from mlirops.trace.tracers import Traced

_OP = "interp"
_REAL, _COMPLEX = np.dtype(np.float64), np.dtype(np.complex128)


def _on_line(x: Element, x0: Element, x1: Element, f0: Element, f1: Element) -> Element:
    """NumPy's steps, and so its bits. An infinite end gives NaN, so it then tries the other."""
    parts = []
    for low, high in zip(f0.parts, f1.parts):
        slope = (high - low) * (1 / (x1 - x0)) if f0.dtype.kind == "c" else (high - low) / (x1 - x0)
        forward, back = slope * (x - x0) + low, slope * (x - x1) + high
        back = where(np.isnan(back) & (low == high), low, back)
        parts.append(where(np.isnan(forward), back, forward))
    return element.join(parts)


def _searchable(x: Traced) -> Traced:
    """NumPy compares in float64. A search is exact, which differs only for 64-bit integers."""
    return x.astype(_REAL) if x.dtype.kind in "iu" and x.dtype.itemsize == 8 else x


def _as_table(x: Traced) -> Traced:
    return x if x.dtype.kind in "if" and x.dtype.itemsize >= 4 else x.astype(_REAL)


class _Interp(Frozen):
    has_left: bool
    has_right: bool
    is_exact: bool = True  # at a point of the table, where the line has the slope for a gradient

    def __call__(self, x: Traced, xp: Traced, fp: Traced, *ends: Traced) -> Traced:
        arranging.require_between(xp.shape[-1], 1, arranging.LARGEST, f"{_OP}: `xp` is empty")
        arranging.require_same_shape(_OP, "fp", fp.shape, xp.shape)
        arranging.require_same_shape(_OP, "x", x.shape[: xp.ndim - 1], xp.shape[:-1])
        find = self.by_gathers if xp.ndim > 1 or fp.dtype.kind == "c" else self._by_op
        on_lines = _Interp(self.has_left, self.has_right, False).by_gathers
        return elementwise.defined_as(find(x, xp, fp, *ends), on_lines, x, xp, fp, *ends)

    def _by_op(self, x: Traced, xp: Traced, fp: Traced, *ends: Traced) -> Traced:
        left, right = ends[0] if self.has_left else fp[0], ends[-1] if self.has_right else fp[-1]
        inputs = (
            x.astype(_REAL),
            _as_table(xp),
            _as_table(fp),
            *(n.astype(_REAL) for n in (left, right)),
        )
        return x.trace.record("interpolation.emit", inputs, [], (_REAL, x.shape))[0]

    def by_gathers(self, x: Traced, xp: Traced, fp: Traced, *ends: Traced) -> Traced:
        length, dtype = xp.shape[-1], _COMPLEX if fp.dtype.kind == "c" else _REAL
        after = searches.searchsorted(_searchable(xp), _searchable(x), "right")[None]
        # Outside the table, both points are its nearest end.
        points = [
            indexing.gather_nd(table, index, xp.ndim - 1, bounds="clip")
            for table in (xp, fp)
            for index in (np.maximum(after - 1, 0), after)
        ]

        def value(count: Element, *given: Element) -> Element:
            x, x0, x1 = (each.astype(_REAL) for each in given[:3])
            f0, f1, *ends = (each.astype(dtype) for each in given[3:])
            left, right = ends[0] if self.has_left else f0, ends[-1] if self.has_right else f1
            inside = where(x0 == (x if self.is_exact else x1), f0, _on_line(x, x0, x1, f0, f1))
            at_nan = where(count == 1, f0, x)  # as in NumPy
            return where(x < x0, left, where(x > x1, right, where(np.isnan(x), at_nan, inside)))

        return elementwise.apply(_OP, value, x.trace.lift(length), x, *points, *ends)


@entry(3)
def interp(x: object, xp: object, fp: object, left: object = None, right: object = None) -> Any:
    """The piecewise linear function through the points `(xp, fp)` at `x`, in float64 or complex128.

    `xp` increases. It is 1-D, or has a row for each row of `x`. Before it the result is `left`,
    and after it `right`, which are by default the ends of `fp`.
    """
    named = {"x": x, "xp": xp, "fp": fp, "left": left, "right": right}
    given = {
        name: operands.read_numbers(_OP, name, value)
        for name, value in named.items()
        if value is not None or name not in ("left", "right")
    }
    keys, table, values = given["x"], given["xp"], given["fp"]
    meanings.refuse_misaligned(_OP, xp, fp)
    for name, array in given.items():
        if name in ("x", "xp"):
            options.require_order(f"{_OP}: `{name}`", array.dtype)
        elif array.dtype.kind == "c" and values.dtype.kind != "c":
            raise ArgumentTypeError(f"{_OP}: `{name}` is complex; expected it real, like `fp`")
        elif array.ndim and name != "fp":
            raise ArgumentTypeError(f"{_OP}: `{name}` has shape {array.shape}; expected one number")
    if not table.ndim:
        raise ArgumentError(f"{_OP}: `xp` is 0-d; expected at least one dim")
    if not operands.may_agree(values.shape, table.shape):
        raise ArgumentError(f"{_OP}: `fp` has shape {values.shape}; expected {table.shape}")
    if table.ndim > 1 and not operands.may_agree(keys.shape[:-1], table.shape[:-1]):
        raise ArgumentError(
            f"{_OP}: `x` has shape {keys.shape}; expected {table.shape[:-1]} and one more dim, "
            f"as `xp` has shape {table.shape}"
        )
    plan, inputs = _Interp(left is not None, right is not None), list(given.values())

    def prepare() -> eager.PreparedCall:
        flat = [packing.contiguous(operands.concrete(each)) for each in inputs]
        shape = flat[0].shape
        if table.ndim == 1:
            flat[0] = flat[0].reshape(-1)
        else:
            flat[:3] = [each.reshape(math.prod(shape[:-1]), each.shape[-1]) for each in flat[:3]]
        return eager.PreparedCall(plan, flat, shape)

    return eager.apply(_OP, plan, inputs, list(named.values()), prepare)
