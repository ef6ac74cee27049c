"""Proxies, which forward all that is done with a captured object to its watcher."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType, FunctionType
from typing import Any, NoReturn, Protocol

from mlirops.trace.capture import trust
from mlirops.trace.capture.guards import GuardWriter, Source

_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor".split()
_OTHERS = """call get set len iter next reversed contains getitem setitem delitem bool hash repr str
format eq ne lt le gt ge neg pos abs invert int float complex index round floor ceil trunc
enter exit fspath bytes instancecheck subclasscheck array dlpack"""
_SPECIAL = [
    *(f"__{form}{name}__" for name in _OPERATORS for form in ("", "r", "i")),
    *(f"__{name}__" for name in _OTHERS.split()),
]


class Unwatchable(BaseException):
    """Aborts a watched trace before it does something that no guard could check."""


class Watcher(Protocol):
    """One trace's view of the outside. `watch.Watch` describes the members."""

    guards: GuardWriter

    def give_up(self) -> NoReturn: ...
    def note_change(self, label: str, value: object) -> None: ...
    def is_known(self, value: object, source: Source) -> bool: ...
    def view(self, value: object, source: Source) -> Any: ...
    def view_of_class(self, kind: type) -> object: ...
    def views_of_items(self, items: Sequence[object], source: Source) -> list[object]: ...
    def copy_of(self, function: FunctionType, source: Source) -> Callable[..., object]: ...
    def own(self, value: object, kind: Source | None = None) -> object: ...


class Handler(Protocol):
    """What stands behind a proxy. `objects.Watched` describes the members."""

    watch: Watcher
    real: Any
    source: Source | None
    assigned: dict[str, object]

    def touched(self) -> object: ...
    def type_view(self) -> Any: ...
    def is_instance(self, classes: Any) -> bool: ...
    def attribute(self, name: str) -> object: ...
    def special(self, name: str, /, *given: object, **named: object) -> object: ...
    def opened(self) -> object: ...


class Names(dict[str, object]):
    """The built-ins of a function's copy. It has no globals, so all its names are missing here."""

    def __init__(self, find: Callable[[str, FrameType], object]) -> None:
        self._find = find

    def __missing__(self, name: str) -> object:
        return self._find(name, sys._getframe(1))


class Proxy:
    """Replaces a captured object. Assignments go to its own `__dict__`, not to the object."""

    __slots__ = "__dict__", "__weakref__", "_watched"

    def __getattribute__(self, name: str) -> object:
        watched = behind(self)
        if name == "__class__" and type(sys._getframe(1).f_builtins) is not Names:
            return type(watched.touched())  # for the `isinstance` of code that is not watched
        return watched.attribute(name)

    def __setattr__(self, name: str, value: object) -> None:
        behind(self).special("__setattr__", name, value)

    def __delattr__(self, name: str) -> None:
        behind(self).special("__delattr__", name)


def is_proxy(value: object) -> bool:
    return issubclass(type(value), Proxy)


def behind(proxy: object) -> Handler:
    watched: Handler = object.__getattribute__(proxy, "_watched")
    return watched


def _forwarding(name: str) -> Callable[..., object]:
    return lambda self, /, *given, **named: behind(self).special(name, *given, **named)


@functools.lru_cache(256)
def _class_with(names: tuple[str, ...], protocols: tuple[Any, ...]) -> type[Proxy]:
    kind = type("Proxy", (Proxy,), {"__slots__": (), **{name: _forwarding(name) for name in names}})
    for protocol in protocols:  # `match` goes by these
        protocol.register(kind)
    return kind


def proxy_for(watched: Handler) -> Any:
    """A proxy whose class has just the object's special methods, as Python looks them up there."""
    kind = type(watched.real)
    present = {name for base in kind.__mro__ for name in vars(base).keys() & _SPECIAL}
    names = tuple(sorted(name for name in present if trust.class_entry(kind, name) is not None))
    protocols = tuple(each for each in (Mapping, Sequence) if issubclass(kind, each))
    proxy = object.__new__(_class_with(names, protocols))
    object.__setattr__(proxy, "_watched", watched)
    return proxy
