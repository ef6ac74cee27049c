"""The ops that keep some elements, so that their sizes or their counts depend on the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.compiler import packing
from mlirops.errors import ArgumentError, ArgumentTypeError, BoundsError
from mlirops.ops import eager, inline_cache
from mlirops.ops.dispatch import to_frontends
from mlirops.runtime.libraries import NUMPY
from mlirops.trace import operands, options
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Dim, Traced


@dataclass(frozen=True)
class _ArgWhere:
    split: bool

    def __call__(self, x: Traced) -> list[Traced]:
        count = x.trace.next_dim(0)
        shapes: Any = [[count]] * x.ndim if self.split else [[count, x.ndim]]
        results = [(INDEX, shape) for shape in shapes]
        return x.trace.record("selections.argwhere", [x], [self.split], *results)


@dataclass(frozen=True)
class _Compress:
    axis: int | None

    def __call__(self, mask: Traced, x: Traced) -> Traced:
        shape = list(x.shape if self.axis is not None else [0])
        shape[self.axis or 0] = x.trace.next_dim(self.axis or 0)
        return x.trace.record("selections.compress", [mask, x], [self.axis], (x.dtype, shape))[0]


@dataclass(frozen=True)
class _ValidCounts:
    id_index: int
    score_index: int

    def __call__(self, boxes: Traced, threshold: Traced) -> list[Traced]:
        counter, shape = np.dtype(np.int32), boxes.shape
        results = (counter, shape[:1]), (boxes.dtype, shape), (counter, shape[:2])
        fields = self.id_index, self.score_index
        return boxes.trace.record(
            "selections.get_valid_counts", [boxes, threshold], fields, *results
        )


@to_frontends
def argwhere(x: Any) -> Any:
    """The coordinates of the elements that are not zero, one row for each."""
    return _argwhere(x)


@inline_cache.after_arrays(1)
def _argwhere(x: Any) -> Any:
    array: Any = operands.read_numbers("argwhere", "x", x)
    if type(x) is not np.ndarray or not x.ndim:
        return eager.apply(_ArgWhere(False), [array], [x])[0]
    return inline_cache.PreparedCall(
        _ArgWhere(False), [packing.contiguous(array)], (-1, x.ndim), NUMPY
    )


@to_frontends
def nonzero(x: Any) -> Any:
    """The coordinates of the elements that are not zero, one array for each dim."""
    array = operands.read_numbers("nonzero", "x", x)
    if not array.ndim:
        raise ArgumentError("nonzero: `x` is 0-d; expected at least one dim")
    return tuple(eager.apply(_ArgWhere(True), [array], [x]))


@to_frontends
def compress(mask: Any, x: Any, axis: int | None = None) -> Any:
    """The slices of `x` along `axis` where the 1-D `mask` is true. `axis=None` flattens `x`."""
    return _compress(mask, x, axis)


@inline_cache.after_arrays(2)
def _compress(mask: Any, x: Any, axis: Any) -> Any:
    op = "compress"
    keep, array = operands.read_numbers(op, "mask", mask), operands.read(x, f"{op}: `x`")
    if keep.ndim != 1:
        raise ArgumentError(f"{op}: `mask` has shape {keep.shape}; expected one dim")
    axis = options.axis_or_none(op, axis, array.ndim)
    if (trace := operands.trace_among(op, [keep, array])) is not None:
        return _Compress(axis)(trace.lift(keep), trace.lift(array))

    source: Any = packing.contiguous(array)  # type: ignore[arg-type]
    shape, at = (source.shape, axis) if axis is not None else ((source.size,), 0)
    flat = source.reshape(eager.around_axis(shape, at))
    inputs = [packing.contiguous(keep), flat]
    if type(x) is type(mask) is np.ndarray and x.size:  # or -1 could stand for any count
        return inline_cache.PreparedCall(
            _Compress(1), inputs, (*shape[:at], -1, *shape[at + 1 :]), NUMPY
        )
    kept = eager.run(_Compress(1), inputs)
    result = kept.reshape(*shape[:at], kept.shape[1], *shape[at + 1 :])
    return operands.library_among([x, mask]).wrap(result)


@to_frontends
def get_valid_counts(
    boxes: Any, score_threshold: Any = 0.0, id_index: int = 0, score_index: int = 1
) -> Any:
    """Keeps the boxes with `score > score_threshold` and, unless `id_index < 0`, `id >= 0`.

    For `(batch, n, k)` boxes, returns how many each batch keeps, those boxes moved to the front,
    and where they were. The last two are padded with -1.
    """
    op = "get_valid_counts"
    array, threshold = (
        operands.read_numbers(op, "boxes", boxes),
        operands.read_numbers(op, "score_threshold", score_threshold),
    )
    if array.ndim != 3:
        raise ArgumentError(f"{op}: `boxes` has shape {array.shape}; expected (batch, n, k)")
    if not (array.dtype.kind == "i" or dtypes.is_float(array.dtype)):
        raise ArgumentTypeError(
            f"{op}: the dtype of `boxes` is {array.dtype}; expected floats or signed integers"
        )
    if threshold.ndim or threshold.dtype.kind == "c":
        raise ArgumentTypeError(
            f"{op}: `score_threshold` is {score_threshold!r}; expected a real number"
        )
    fields = {
        "id_index": max(options.integer(op, "id_index", id_index), -1),
        "score_index": options.integer(op, "score_index", score_index),
    }
    width = np.iinfo(np.int64).max if isinstance(array.shape[2], Dim) else array.shape[2]
    for name, field in fields.items():
        if field >= width or (field < 0 and name == "score_index"):
            raise BoundsError(
                f"{op}: `{name}` is {field}; expected a field of `boxes`, of shape {array.shape}"
            )
    return tuple(eager.apply(_ValidCounts(**fields), [array, threshold], [boxes]))
