"""Traced forms of the built-ins and the NumPy functions that never ask a tracer."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from types import GeneratorType
from typing import Any, cast

import numpy as np

from mlirops.numpy import (
    arguments,
    arithmetic,
    calls,
    lists,
    numbers,
    protocols,
)
from mlirops.runtime import arrays
from mlirops.trace import operands, recorder
from mlirops.trace.policies import Kind
from mlirops.trace.tracers import Dim, Traced, value_of

_Function = Callable[..., object]


def _tracers_in(values: Iterable[object]) -> Iterator[Traced | Dim]:
    for value in values:
        if isinstance(value, Traced | Dim):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tracers_in(value)
        elif type(value) is slice:
            yield from _tracers_in((value.start, value.stop, value.step))


@arrays.refuses_deep("an argument")
def is_traced(values: Iterable[object], kind: Kind | None) -> bool:
    """Whether a call on `values` is traced. `kind` is that of the call if they hold no tracer."""
    tracers, trace = list(_tracers_in(values)), recorder.current.get()
    if not all(map(operands.is_number, tracers)):
        return True
    kind = "number" if tracers else kind
    return trace is not None and kind is not None and trace.policy.traces(kind)


def _known(value: object) -> object:
    if type(value) is slice:
        return slice(*map(value_of, (value.start, value.stop, value.step)))
    return tuple(map(_known, value)) if type(value) is tuple else value_of(value)


def _swap(name: str, kind: Kind | None = None) -> _Function:
    real = getattr(np, name)

    def call(*given: object, **named: object) -> object:
        if is_traced((*given, *named.values()), kind):
            return calls.call(f"np.{name}", protocols.implementation(name), *given, **named)
        return real(*map(_known, given), **{key: _known(x) for key, x in named.items()})

    call.__name__ = real.__name__
    return call


def _with_nested_tracers(real: _Function) -> _Function:
    """NumPy does not look for tracers in a list, as in `np.median([a, b], 0)`, nor in a shape."""

    @functools.wraps(real)
    def call(*given: object, **named: object) -> object:
        # For these, NumPy would loop over a traced first argument to find the tracers in it.
        takes_arrays = real in (np.lexsort, np.column_stack, np.ravel_multi_index)
        is_found = not given or (isinstance(given[0], Traced) and not takes_arrays)
        if is_found or not is_traced((*given, *named.values()), None):
            return real(*given, **named)
        first = given[0] if takes_arrays else arguments.array(given[0])
        return protocols.function(real, (), (first, *given[1:]), named)

    return call


class _Indexed:
    """`np.r_` and its kin, which are called with brackets."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getitem__(self, key: Any) -> object:
        if is_traced([key], "table"):
            return protocols.implementation(self._name)(key)
        return getattr(np, self._name)[_known(key)]


def _len(value: Any, /) -> int | Dim:
    return value.length() if isinstance(value, Traced) else len(value)


def _is_vector(value: object) -> bool:
    is_flat = isinstance(value, Traced) and value.ndim == 1
    return is_flat and (cast(Traced, value).stands_for is np.ndarray or lists.is_list(value))


def _test(real: _Function, numpy: _Function) -> _Function:
    return lambda items, /: bool(numpy(items)) if _is_vector(items) else real(items)


def _sum(items: Any, /, start: Any = 0) -> object:
    if lists.is_sequence(start) and any(map(lists.is_list, [start, *(items := list(items))])):
        lists.refuse("sum")
    if not _is_vector(items):
        return sum(items, start)
    if items.size == 0:  # its type differs then
        return start
    if lists.is_list(items) and lists.are_pythons(items):
        total = numbers.total(items)
        return (
            numbers.checked(np.add, [start, total])
            if numbers.is_python_number(start)
            else start + total
        )
    return start + items.sum(dtype=arithmetic.result_type(items, start))


def _extreme(real: _Function, ufunc: np.ufunc) -> _Function:
    def choose(*given: Any, **named: object) -> object:
        if len(given) == 1 and type(given[0]) is GeneratorType and not named:
            given = (list(given[0]),)
        items: Any = given[0] if len(given) == 1 else given
        if not named and _is_vector(items):
            best = (np.fmin if ufunc is np.minimum else np.fmax).reduce(items)
            best = arithmetic.where(items[0] != items[0], items[0], best)  # a first NaN stays
            return lists.number_of(items, best)
        if not named and type(items) in (list, tuple) and is_traced(items, None):
            return functools.reduce(functools.partial(numbers.extreme, ufunc), items)
        return real(*given, **named)

    return choose


_NEW_ARRAYS: dict[Kind, str] = {
    "buffer": "zeros ones empty full zeros_like ones_like empty_like full_like",
    "table": "arange linspace logspace array asarray asanyarray ascontiguousarray "
    "atleast_1d atleast_2d eye identity tri indices tril_indices triu_indices",
}

_COMPOSITIONS = """average trapezoid ptp dot linalg.norm nansum nanmean nanmin nanmax nanmedian
median quantile percentile partition argpartition lexsort histogram isin pad tile insert
column_stack unravel_index ravel_multi_index lib.stride_tricks.sliding_window_view""".split()

SWAPS: dict[int, object] = {
    id(len): _len,
    id(min): _extreme(min, np.minimum),
    id(max): _extreme(max, np.maximum),
    id(sum): _sum,
    id(any): _test(any, np.any),
    id(all): _test(all, np.all),
    **{id(getattr(np, name)): _Indexed(name) for name in ("r_", "c_", "mgrid", "ogrid")},
    **{id(f): _with_nested_tracers(f) for f in operator.attrgetter(*_COMPOSITIONS)(np)},
    id(np.repeat): _swap("repeat"),  # it does not ask its counts
    **{
        id(getattr(np, name)): _swap(name, kind)
        for kind, names in _NEW_ARRAYS.items()
        for name in names.split()
    },
}
