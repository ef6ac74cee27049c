"""sliding_window_view: a gather, which a reduction over the windows does without."""

from __future__ import annotations

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frozen import Frozen
from mlirops.numpy import arguments, arithmetic, creation, subscripts
from mlirops.ops import arranging, combiners, scans
from mlirops.trace import options
from mlirops.trace.tracers import Dim, Traced

_OP = "np.lib.stride_tricks.sliding_window_view"


class Windows(Frozen):
    """The origin of a view: its base, and the axis and the width of each window dim."""

    number: int  # of the view's values, which a change in place replaces
    base: Traced
    dims: list[tuple[int, int | Dim]]

    def reduced(self, combine: str, dtype: DType) -> Traced:
        """Reduces over all window dims, in a time that does not depend on their widths."""
        result = self.base.astype(dtype).astype(dtypes.accumulator(dtype))
        for axis, width in self.dims:
            result = _sliding(combine, result, axis, width)
        return arithmetic.astype(result, dtype)


def covered_by(a: Traced, axes: list[int]) -> Windows | None:
    """The origin of `a`, if it is a view whose window dims are `axes`."""
    if not isinstance(found := a.origin, Windows) or found.number != a.number:
        return None
    return found if axes == list(range(found.base.ndim, a.ndim)) else None


def _sliding(combine: str, x: Traced, axis: int, width: int | Dim) -> Traced:
    """The van Herk/Gil-Werman algorithm.

    In blocks as long as a window, each window is a suffix of one block and a prefix of the next.
    """
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    count, block = length - width + 1, arranging.max_size(width, 1)
    blocks = (count + 2 * block - 1) // block
    filler = creation.zeros_like(x, shape=(*before, blocks * block - length, *after))
    padded = arranging.concatenate([x, filler], axis)
    split = arranging.reshaped(padded, (*before, blocks, block, *after))
    # With the blocks side by side in memory, each step of a scan is a whole vector.
    columns = arranging.swapaxes(split, axis, axis + 1)
    columns = arranging.reshaped(arranging.ravel(columns), columns.shape)
    suffixes = scans.scan(combine, columns, axis, dtype=x.dtype, reverse=True)
    prefixes = scans.scan(combine, columns, axis, dtype=x.dtype, exclusive=True)
    parts = (
        arguments.sliced(each, axis + 1, start, blocks - 1)
        for start, each in enumerate([suffixes, prefixes])
    )
    joined = arranging.swapaxes(arithmetic.call(combiners.UFUNCS[combine], *parts), axis, axis + 1)
    flat = arranging.reshaped(joined, (*before, (blocks - 1) * block, *after))
    result = arguments.sliced(flat, axis, 0, count)
    if combine in ("add", "or", "and"):  # these have a value for an empty window
        result = arithmetic.where(width > 0, result, combine == "and")
    return arguments.array(result)


def sliding_window_view(
    x: Traced,
    window_shape: object,
    axis: object = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Traced:
    if writeable:
        raise ArgumentTypeError(
            f"{_OP}: a traced view cannot be writeable; assign to slices of `x`"
        )
    given = arguments.items(_OP, "window_shape", window_shape)
    widths = [arguments.count(_OP, "window_shape", each) for each in given]
    listed = arguments.items(_OP, "axis", range(x.ndim) if axis is None else axis)
    axes = [options.axis_of(_OP, each, x.ndim) for each in listed]
    if len(axes) != len(widths):
        raise ArgumentError(
            f"{_OP}: `window_shape` has {len(widths)} entries; expected one for each of "
            f"{len(axes)} axes"
        )
    view = base = arguments.array(x)
    for at, width in zip(axes, widths):
        length = view.shape[at]
        problem = f"{_OP}: a window has ", width, f" elements, but dim {at} only ", length
        arranging.require_between(width, 0, length, *problem)
        indices = creation.positions(length - width + 1)[:, None] + creation.positions(width)
        # A gather that cannot raise is dropped if nothing reads it.
        view = arranging.moveaxis(subscripts.gather_along(view, [indices], at, "fill"), at + 1, -1)
    view = arranging.copy(view).as_view_of(x)
    view.is_read_only = True
    view.origin = Windows(view.number, base, list(zip(axes, widths)))
    return view


FUNCTIONS = {"lib.stride_tricks.sliding_window_view": sliding_window_view}
