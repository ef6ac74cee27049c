"""The ops on Dask arrays: a call becomes a graph of tasks that run compiled kernels on chunks."""

from __future__ import annotations

from collections.abc import Callable

import dask.array as da

from mlirops.errors import ArgumentTypeError
from mlirops.frontends.dask import gathers, scans, searches, selections, sums
from mlirops.frontends.dask.calls import Call

# For each op: what builds its graph, and its arguments that are arrays.
_FORMS: dict[str, tuple[Callable[[Call], list[da.Array]], tuple[str, ...]]] = {
    **dict.fromkeys(
        "cumsum cumprod cummax cummin logcumsumexp scan".split(), (scans.scan, ("x", "segments"))
    ),
    "exclusive_scan": (scans.scan, ("x",)),
    "linear_recurrence": (scans.recurrence, ("a", "b", "initial")),
    "searchsorted": (searches.search, ("seq", "values", "sorter")),
    "bucketize": (searches.search, ("boundaries", "values")),
    "digitize": (searches.search, ("bins", "x")),
    "collapse_sum": (sums.collapse, ("x",)),
    "collapse_sum_like": (sums.collapse, ("x", "like")),
    "gather_nd": (gathers.gather, ("data", "indices")),
    "argwhere": (selections.argwhere, ("x",)),
    "nonzero": (selections.argwhere, ("x",)),
}


def call(op: Callable[..., object], given: tuple[object, ...], named: dict[str, object]) -> object:
    if op.__name__ not in _FORMS:
        raise ArgumentTypeError(
            f"{op.__name__}: an argument is a Dask collection, and this op has no Dask form; "
            "compute it first if it fits in memory, or use map_blocks to work on each chunk"
        )
    build, arrays = _FORMS[op.__name__]
    checked = Call(op, given, named, arrays)
    return checked.nested(build(checked))
