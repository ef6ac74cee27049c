"""Containers taken apart into a treedef and leaves, and put together again."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mlirops.trace.capture import trust

LEAF = None  # in a treedef
_DICTS = dict, collections.OrderedDict


def is_flag(value: Any) -> bool:
    """One that stays in the treedef."""
    return value is None or type(value) in (bool, str)


def is_argument_nest(value: Any) -> bool:
    """A list that begins with a number, however deep, is one array."""
    if type(value) in _DICTS:  # a treedef would keep any other key alive
        return all(type(key) is str or trust.is_constant(key) for key in value)
    if type(value) is not list:
        return issubclass(type(value), tuple)
    while isinstance(value, list | tuple) and value and value[0] is not value:
        value = value[0]
    is_number = isinstance(value, int | float | complex | range) or getattr(value, "ndim", 1) == 0
    return not is_number and not isinstance(value, list | tuple)


def is_result_nest(value: Any) -> bool:
    kind = type(value)
    return kind in _DICTS or issubclass(kind, tuple | list) or dataclasses.is_dataclass(kind)


def _fields(value: Any) -> dict[str, Any]:
    declared = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return declared | getattr(value, "__dict__", {})


def split(
    value: Any,
    is_nest: Callable[[Any], bool],
    take: Callable[[Any], bool],
    opened: Callable[[Any], Any] | None = None,
) -> Any:
    """A treedef of `value`, which holds all but the leaves that are taken."""
    if opened is not None:
        value = opened(value)
    if not is_nest(value):
        return LEAF if take(value) else (object, type(value), value)
    items: Iterable[Any]
    if isinstance(value, tuple | list):
        names, items = None, value
    else:
        named = value if type(value) in _DICTS else _fields(value)
        names, items = tuple(named), named.values()
    return type(value), names, tuple([split(item, is_nest, take, opened) for item in items])


def join(treedef: Any, leaves: Iterator[Any], made: Callable[[Any], Any] | None = None) -> Any:
    """`made` sees each container, the inner ones first, and may give another in its place."""
    if treedef is LEAF:
        return next(leaves)
    kind, names, content = treedef
    if kind is object:
        return content
    items = [join(item, leaves, made) for item in content]
    if names is None:
        nest = getattr(kind, "_make", kind)(items)
    elif kind in _DICTS:
        nest = kind(zip(names, items))
    else:
        nest = object.__new__(kind)
        for name, item in zip(names, items):
            object.__setattr__(nest, name, item)
    return nest if made is None else made(nest)
