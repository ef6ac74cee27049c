"""pad: for each axis in turn, the array joined with a border on either side."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arguments, arithmetic, creation, quantiles, reductions, subscripts
from mlirops.numpy.arithmetic import where
from mlirops.ops import arranging
from mlirops.ops.arranging import LARGEST, max_size, min_size
from mlirops.trace import options
from mlirops.trace.tracers import Dim, Traced

_OP = "np.pad"


class _Border(NamedTuple):
    """What goes before or after `x` along `axis`. Each mode's method takes that mode's keyword."""

    x: Traced
    axis: int
    width: int | Dim
    is_after: bool
    mode: str

    @property
    def length(self) -> int | Dim:
        return self.x.shape[self.axis]

    def _take(self, indices: Traced) -> Traced:
        return subscripts.take(self.x, indices, self.axis, mode="clip")

    def _edge(self) -> Traced:
        """The nearest slice of `x`. It may be missing only if the border is empty."""
        return self._take(creation.full(self.width, self.length - 1 if self.is_after else 0))

    def constant(self, value: object) -> Traced:
        if not isinstance(value, Traced | Dim):  # NumPy's assignment decides what fits
            held = np.empty(1, self.x.dtype)
            held[:] = np.array(value)[()]
            value = held[0]
        return arithmetic.assigned(_OP, value, self.x.dtype)

    def copied(self, reflect_type: object) -> Traced:
        """The modes that continue `x` with its own elements."""
        if self.mode == "edge":
            return self._edge()
        at = creation.positions(self.width) + (self.length if self.is_after else -self.width)
        if self.mode == "wrap":
            return self._take(at % self.length)
        repeats_edge = self.mode == "symmetric"
        period = max_size(2 * self.length - 2 * (not repeats_edge), 1)
        phase = at % period
        mirrored = self._take(where(phase < self.length, phase, period - phase - repeats_edge))
        if reflect_type != "odd":
            return mirrored
        problem = f"{_OP}: an odd reflection wider than the array is not supported; pad twice"
        arranging.require_between(self.width, 0, self.length - (not repeats_edge), problem)
        return arguments.array(2 * self._edge() - mirrored)

    def ramp(self, end: object) -> Traced:
        """From `end` towards the edge, rounded as np.linspace rounds it."""
        dtype = arithmetic.result_type(arguments.array(end), self.x, 0.0)
        start, steps = arguments.array(end).astype(dtype), creation.positions(self.width)
        steps = self.width - 1 - steps if self.is_after else steps
        steps = arguments.along(steps.astype(dtype), self.axis, self.x.ndim)
        rise = self._edge().astype(dtype) - start
        step = rise / self.width
        values = where((step == 0).any(), steps / self.width * rise, steps * step) + start
        return arguments.array(np.floor(values) if self.x.dtype.kind in "iu" else values)

    def statistic(self, stat_length: object) -> Traced:
        count = self.length
        if stat_length is not None:
            count = min_size(arguments.count(_OP, "stat_length", stat_length), count)
        part = arguments.sliced(
            self.x, self.axis, self.length - count if self.is_after else 0, count
        )
        if self.mode in ("maximum", "minimum"):
            problem = f"{_OP}: a `stat_length` of 0 has no {self.mode}"
            arranging.require_between(count, min_size(self.x.size, 1), LARGEST, problem)
            return reductions.by_scan(_OP, self.mode[:3], part, [self.axis], True)
        reduce = reductions.mean if self.mode == "mean" else quantiles.FUNCTIONS["median"]
        value = arguments.array(reduce(part, self.axis, keepdims=True))
        return arguments.array(np.rint(value)) if self.x.dtype.kind in "iu" else value


# For each mode: its method, its keyword if it has one, and the default of that.
_MODES: dict[str, tuple[Callable[[_Border, object], Traced], str, object]] = {
    "constant": (_Border.constant, "constant_values", 0),
    "empty": (_Border.constant, "", 0),
    "linear_ramp": (_Border.ramp, "end_values", 0),
    **dict.fromkeys(["edge", "wrap"], (_Border.copied, "", None)),
    **dict.fromkeys(["reflect", "symmetric"], (_Border.copied, "reflect_type", "even")),
    **dict.fromkeys(
        ["maximum", "minimum", "mean", "median"], (_Border.statistic, "stat_length", None)
    ),
}


def _pairs(name: str, value: object, rank: int) -> list[tuple[object, object]]:
    """`value` broadcast to a pair for each axis: before and after."""
    given = arguments.items(_OP, name, value)
    rows = (
        [arguments.items(_OP, name, each) for each in given]
        if any(map(arguments.is_sequence, given))
        else [given]
    )
    is_nested = any(arguments.is_sequence(each) for row in rows for each in row)
    if is_nested or len(rows) not in (1, rank) or {len(row) for row in rows} not in ({1}, {2}):
        raise ArgumentError(
            f"{_OP}: `{name}` is {value!r}; expected it to broadcast to ({rank}, 2)"
        )
    return [(row[0], row[-1]) for row in rows] * (rank // len(rows))


def pad(array: Traced, pad_width: object, mode: str = "constant", **kwargs: object) -> Traced:
    if callable(mode):
        raise ArgumentTypeError(
            f"{_OP}: `mode` cannot be a function on traced arrays; write np.concatenate"
        )
    border, keyword, default = _MODES[options.choice(_OP, "mode", mode, tuple(_MODES))]
    if unknown := sorted(kwargs.keys() - {keyword}):
        raise ArgumentError(f"{_OP}: the mode {mode!r} does not take `{unknown[0]}`")
    x = arguments.array(array)
    if isinstance(pad_width, dict):
        by_axis = {options.axis_of(_OP, axis, x.ndim): each for axis, each in pad_width.items()}
        pad_width = [_pairs("pad_width", by_axis.get(axis, 0), 1)[0] for axis in range(x.ndim)]
    pairs = zip(
        _pairs("pad_width", pad_width, x.ndim),
        _pairs(keyword, kwargs.get(keyword, default), x.ndim),
    )
    for axis, (widths, settings) in enumerate(pairs):
        parts = [x]
        for is_after, given, setting in zip((False, True), widths, settings):
            width = arguments.count(_OP, "pad_width", given)
            if isinstance(width, int) and not width and "stat_length" not in kwargs:
                continue
            if border is not _Border.constant:
                problem = f"{_OP}: dim {axis} is empty, so the mode {mode!r} cannot extend it"
                arranging.require_between(x.shape[axis], min_size(width, 1), LARGEST, problem)
            values = border(_Border(x, axis, width, is_after, mode), setting).astype(x.dtype)
            shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
            parts.insert(len(parts) * is_after, arranging.broadcast(values, shape, _OP))
        x = arranging.concatenate(parts, axis) if len(parts) > 1 else x
    return x


FUNCTIONS = {"pad": pad}
