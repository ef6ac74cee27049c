"""Arrays as sets: isin by a sort and a search, and the functions that are made of unique."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable

import numpy as np

from mlirops import dtypes
from mlirops.errors import ArgumentError
from mlirops.numpy import arguments, arithmetic, dates, ordering
from mlirops.ops import arranging, indexing, searches, sorts
from mlirops.trace import options
from mlirops.trace.tracers import Traced

_COMPARED = 8  # up to this many constant test elements are each compared, which needs no search


def isin(
    element: object,
    test_elements: object,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Traced:
    op, keys, table = "np.isin", arguments.array(element), arguments.array(test_elements).ravel()
    are_integers = keys.dtype.kind in "biu" and table.dtype.kind in "biu"
    if (
        kind is not None
        and options.choice(op, "kind", kind, ("sort", "table")) == "table"
        and not are_integers
    ):
        raise ArgumentError(f"{op}: `kind` is 'table', which is only for integers and bools")
    if isinstance(table.size, int) and 0 < table.size <= _COMPARED:
        found = functools.reduce(operator.or_, (keys == each for each in table))
    else:
        if not are_integers:  # those are compared exactly
            dtype = arithmetic.result_type(keys, table)
            options.require_order(f"{op}: the dtype", dtype)
            keys, table = keys.astype(dtype), table.astype(dtype)
        table = ordering.sort(table)
        at, fill = searches.searchsorted(table, keys), np.zeros((), table.dtype)
        nearest = indexing.gather_nd(table, at[None], bounds="fill", fill_value=fill)
        found = (nearest == keys) & (at < table.size)
    return arguments.array(~found if options.flag(op, "invert", invert) else found)


def unique(x: Traced, *flags: bool, equal_nan: bool = True) -> Traced | tuple[Traced, ...]:
    find = dates.unique if dtypes.is_time(x.dtype) else sorts.unique
    return find(x, *flags, equal_nan=equal_nan)


def _named(numpy: Callable[..., tuple[object, ...]], *flags: bool) -> Callable[[Traced], object]:
    """One of the array API's forms of unique. NumPy shows the type of its result only by a call."""
    result = type(numpy(np.zeros(0)))
    return lambda x, /: result(*unique(x, *flags, equal_nan=False))


def union1d(ar1: object, ar2: object) -> object:
    return unique(arranging.concatenate([ar1, ar2], None))


def setdiff1d(ar1: object, ar2: object, assume_unique: bool = False) -> Traced:
    values = arranging.ravel(
        arguments.array(ar1 if assume_unique else unique(arguments.array(ar1)))
    )
    return values[isin(values, ar2, invert=True)]


def intersect1d(ar1: object, ar2: object, assume_unique: bool = False) -> Traced:
    values = arguments.array(unique(arguments.array(ar1)))
    return arithmetic.astype(
        values[isin(values, ar2)], arithmetic.result_type(values, arguments.array(ar2))
    )


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{each.__name__: each for each in (isin, union1d, setdiff1d, intersect1d)},
    "unique_values": lambda x, /: unique(x, equal_nan=False),
    "unique_counts": _named(np.unique_counts, False, False, True),
    "unique_inverse": _named(np.unique_inverse, False, True),
    "unique_all": _named(np.unique_all, True, True, True),
}
