"""The ops that keep some elements, so that their sizes or their counts depend on the data."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.compiler import packing
from mlirops.errors import ArgumentError, ArgumentTypeError, BoundsError
from mlirops.frozen import Frozen
from mlirops.ops import eager
from mlirops.ops.entry import entry
from mlirops.runtime import meanings
from mlirops.trace import operands, options
from mlirops.trace.operands import concrete
from mlirops.trace.recorder import INDEX
from mlirops.trace.tracers import Dim, Shape, Traced


class _ArgWhere(Frozen):
    split: bool

    def __call__(self, x: Traced) -> list[Traced]:
        count = x.trace.next_dim(0)
        shapes: list[Shape] = [(count,)] * x.ndim if self.split else [(count, x.ndim)]
        results = [(INDEX, shape) for shape in shapes]
        return x.trace.record("selections.argwhere", [x], [self.split], *results)


class _Compress(Frozen):
    axis: int | None

    def __call__(self, mask: Traced, x: Traced) -> Traced:
        shape = list(x.shape if self.axis is not None else [0])
        shape[self.axis or 0] = x.trace.next_dim(self.axis or 0)
        return x.trace.record("selections.compress", [mask, x], [self.axis], (x.dtype, shape))[0]


class _ValidCounts(Frozen):
    id_index: int
    score_index: int

    def __call__(self, boxes: Traced, threshold: Traced) -> list[Traced]:
        counter, shape = np.dtype(np.int32), boxes.shape
        results = (counter, shape[:1]), (boxes.dtype, shape), (counter, shape[:2])
        fields = self.id_index, self.score_index
        return boxes.trace.record(
            "selections.get_valid_counts", [boxes, threshold], fields, *results
        )


@entry(1)
def argwhere(x: object) -> Any:
    """The coordinates of the elements that are not zero, one row for each."""
    array = operands.read_numbers("argwhere", "x", x)

    def prepare() -> eager.PreparedCall:
        flat = packing.contiguous(concrete(array))
        return eager.PreparedCall(_ArgWhere(False), [flat], (-1, flat.ndim), count_axis=0)

    return eager.apply("argwhere", lambda x: _ArgWhere(False)(x)[0], [array], [x], prepare)


@entry(1)
def nonzero(x: object) -> tuple[Any, ...]:
    """The coordinates of the elements that are not zero, one array for each dim."""
    array = operands.read_numbers("nonzero", "x", x)
    if not array.ndim:
        raise ArgumentError("nonzero: `x` is 0-d; expected at least one dim")
    return tuple(eager.apply_for_list(_ArgWhere(True), [array], [x]))


@entry(2)
def compress(mask: object, x: object, axis: int | None = None) -> Any:
    """The slices of `x` along `axis` where the 1-D `mask` is true. `axis=None` flattens `x`."""
    op = "compress"
    keep = operands.read_numbers(op, "mask", mask)
    array = operands.read(x, f"{op}: `x`")
    if keep.ndim != 1:
        raise ArgumentError(f"{op}: `mask` has shape {keep.shape}; expected one dim")
    axis = options.axis_or_none(op, axis, array.ndim)
    if array.ndim == 1:
        meanings.refuse_misaligned(op, x, mask)

    def prepare() -> eager.PreparedCall:
        flags, values = (packing.contiguous(concrete(each)) for each in (keep, array))
        shape, at = (values.shape, axis) if axis is not None else ((values.size,), 0)
        inputs = [flags, values.reshape(eager.around_axis(shape, at))]
        kept = *shape[:at], -1, *shape[at + 1 :]
        return eager.PreparedCall(_Compress(1), inputs, kept, count_axis=1)

    return eager.apply(op, _Compress(axis), [keep, array], [x, mask], prepare)


@entry(1)
def get_valid_counts(
    boxes: object, score_threshold: object = 0.0, id_index: int = 0, score_index: int = 1
) -> tuple[Any, ...]:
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
    return tuple(eager.apply_for_list(_ValidCounts(**fields), [array, threshold], [boxes]))
