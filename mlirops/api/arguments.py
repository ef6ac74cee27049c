"""The arguments of a call of a jitted function."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mlirops.api import pytrees
from mlirops.dtypes import Array
from mlirops.runtime import arrays
from mlirops.trace.tracers import ItemTypes

NUMBERS = int, float, complex
_INT64 = range(-(1 << 63), 1 << 63)
_MAX_MIXED = 32
_NUMPY_NUMBERS = {np.dtype(code).type for code in "?bhilqBHILQefdFD"}

# For each dict and list among the arguments, by its number: the items that the function has set,
# and the keys that it has removed.
Edits = dict[int, tuple[dict[object, object], tuple[object, ...]]]


def _is_value(value: object) -> bool:
    """Whether `value` is a run-time argument of the program: an array, a list or a number."""
    kind = type(value)
    if kind in (list, *NUMBERS):
        return kind is not int or value in _INT64
    # A sparse array has neither protocol. It counts, so that it is refused as one.
    is_array = hasattr(kind, "__array__") or hasattr(kind, "__dlpack__") or hasattr(kind, "nnz")
    is_array = is_array or hasattr(kind, "__dask_graph__")  # nor has an array expression of Dask's
    return is_array and not issubclass(kind, str)


def item_types(value: object) -> ItemTypes:
    """Of a list that has been read as an array. A short one's mixed types are each in the key."""
    levels: list[type] = []
    items: list[Any] = [value]
    while items and isinstance(items[0], list | tuple | range) and items[0]:
        items = list(itertools.chain.from_iterable(items))
        levels.append(type(items[0]))
    if len(set(map(type, items))) == 1:
        return ItemTypes(tuple(levels))
    each = _types_in(value, len(levels)) if len(items) <= _MAX_MIXED else None
    return ItemTypes(tuple(levels), True, each)


def _types_in(value: Any, depth: int) -> Any:
    return tuple(_types_in(item, depth - 1) for item in value) if depth else type(value)


def _items(nest: Any) -> dict[object, object]:
    return dict(enumerate(nest) if type(nest) is list else nest)


class Arguments:
    """Split into `values` for the program, `objects` to watch, and a treedef of the rest."""

    def __init__(
        self, name: str, positional: tuple[object, ...], keywords: dict[str, object]
    ) -> None:
        self.values: list[object] = []
        self.objects: list[object] = []
        self._are_values: list[bool] = []
        self._given = positional, keywords
        try:
            self._treedef = pytrees.split(self._given, pytrees.is_argument_nest, self._take)
        except RecursionError:
            arrays.refuse_deep(self._given, f"{name}: an argument")
            raise
        self.key = self._treedef, tuple(self._are_values)

    def _take(self, value: object) -> bool:
        if pytrees.is_flag(value):
            return False
        self._are_values.append(is_value := _is_value(value))
        (self.values if is_value else self.objects).append(value)
        return True

    def are_only_arrays(self) -> bool:
        """Whether the positional arguments are the values, as their types alone tell."""
        kinds = list(map(type, self._given[0]))
        return kinds == list(map(type, self.values)) and not {list, int}.intersection(kinds)

    def passed_to(
        self,
        function: Callable[..., object],
        values: Iterable[object],
        objects: Iterable[object],
        own: Callable[[object], object] = lambda nest: nest,
    ) -> tuple[object, Edits]:
        """Calls `function` on new containers of these leaves. `own` may replace a tuple."""
        sources, copies = (iter(objects), iter(values)), []

        def made(nest: object) -> object:
            if isinstance(nest, tuple):
                return own(nest)
            copies.append((nest, _items(nest)))
            return nest

        leaves = (next(sources[is_value]) for is_value in self._are_values)
        positional, keywords = pytrees.join(self._treedef, leaves, made)
        result = function(*positional, **keywords)
        edits: Edits = {}
        for number, (nest, before) in enumerate(copies):
            after = _items(nest)
            changed = {k: item for k, item in after.items() if before.get(k, before) is not item}
            removed = tuple(key for key in reversed(before) if key not in after)
            if changed or removed:
                edits[number] = changed, removed
        return result, edits

    def edit(self, edits: Edits) -> None:
        """Does to the caller's containers what the function has done to its copies."""
        containers = list(_editable_in(self._given))
        for number, (changed, removed) in edits.items():
            nest = containers[number]
            for key in removed:
                del nest[key]
            for key, item in changed.items():
                if type(nest) is list and key == len(nest):
                    nest.append(item)
                nest[key] = item


def _editable_in(value: Any) -> Iterable[Any]:
    """The dicts and lists in `value`, in the order in which `pytrees.join` makes them."""
    if pytrees.is_argument_nest(value):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _editable_in(item)
        if not isinstance(value, tuple):
            yield value


def plain(given: Iterable[Any]) -> tuple[object, list[object], list[Array], list[object]]:
    """The fast path of `Arguments`, for a call without containers: key, values, inputs, objects.

    An array of another library counts as an object here, so its key is never one that was stored.
    """
    key: list[object] = []
    values, inputs, objects = [], [], []
    for value in given:
        kind = type(value)
        if kind is np.ndarray:
            key.append((value.dtype, value.ndim))
            inputs.append(value)
        elif kind is float or (kind is int and value in _INT64) or kind in _NUMPY_NUMBERS:
            key.append(kind)
            inputs.append(np.array(value))
        elif kind is np.timedelta64 or kind is np.datetime64:
            key.append((kind, value.dtype))
            inputs.append(np.array(value))
        elif value is None or kind is bool or kind is str:
            key.append(value)
            continue
        else:
            key.append(id(kind))  # a guard checks the type, which may die and leave its id
            objects.append(value)
            continue
        values.append(value)
    return tuple(key), values, inputs, objects
