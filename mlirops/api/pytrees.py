"""Containers taken apart into a treedef and leaves, and put together again."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Final, TypeAlias

from mlirops.trace.capture import trust

# `LEAF`, `(object, type, value)` for a static leaf, or `(type, keys or None, children)`.
Treedef: TypeAlias = tuple[Any, Any, Any] | None

LEAF: Final = None
_DICTS = dict, collections.OrderedDict


def is_flag(value: object) -> bool:
    """Whether `value` is static: it stays in the treedef, and so in the key."""
    return value is None or type(value) in (bool, str)


def is_argument_nest(value: Any) -> bool:
    """Whether it is a container of arguments. A list that begins with a number is one array."""
    if type(value) in _DICTS:  # a treedef would keep any other key alive
        return all(type(key) is str or trust.is_constant(key) for key in value)
    if type(value) is not list:
        return issubclass(type(value), tuple)
    while isinstance(value, list | tuple) and value and value[0] is not value:
        value = value[0]
    is_number = isinstance(value, int | float | complex | range) or getattr(value, "ndim", 1) == 0
    return not is_number and not isinstance(value, list | tuple)


def is_result_nest(value: object) -> bool:
    kind = type(value)
    return kind in _DICTS or issubclass(kind, tuple | list) or dataclasses.is_dataclass(kind)


def _fields(value: Any) -> dict[str, object]:
    declared = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return declared | getattr(value, "__dict__", {})


def split(
    value: Any,
    is_nest: Callable[[object], bool],
    take: Callable[[object], bool],
    opened: Callable[[object], object] | None = None,
) -> Treedef:
    """The treedef of `value`. Each leaf goes to `take`, and stays in the treedef if it declines."""
    if opened is not None:
        value = opened(value)
    if not is_nest(value):
        return LEAF if take(value) else (object, type(value), value)
    items: Iterable[object]
    if isinstance(value, tuple | list):
        names, items = None, value
    else:
        named = value if type(value) in _DICTS else _fields(value)
        names, items = tuple(named), named.values()
    return type(value), names, tuple([split(item, is_nest, take, opened) for item in items])


def join(
    treedef: Treedef, leaves: Iterator[object], made: Callable[[object], object] | None = None
) -> Any:
    """The inverse of `split`. `made` sees each container, inner ones first, and may replace it."""
    if treedef is LEAF:
        return next(leaves)
    kind, names, content = treedef
    if kind is object:
        return content
    items = [join(item, leaves, made) for item in content]
    if names is None:
        nest = kind._make(items) if hasattr(kind, "_make") else kind(items)
    elif kind in _DICTS:
        nest = kind(zip(names, items))
    else:
        nest = object.__new__(kind)
        for name, item in zip(names, items):
            object.__setattr__(nest, name, item)
    return nest if made is None else made(nest)
