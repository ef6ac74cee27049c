"""Replacements for built-ins such as `type`, which would expose a tracer or proxy."""

from __future__ import annotations

import copy
import sys
import typing
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from mlirops.trace.capture.guards import Source
from mlirops.trace.capture.objects import real_of
from mlirops.trace.capture.proxies import Handler, Watcher, behind, is_proxy
from mlirops.trace.capture.trust import MISSING
from mlirops.trace.tracers import Tracer

watching: ContextVar[Watcher] = ContextVar("watch")


# The swaps that need no watch, by the id of what they replace. They need the ops: see `install`.
WITH_TRACERS: dict[int, object] = {}


def _classes(classes: object) -> Any:
    if type(classes) is tuple:
        return tuple(map(_classes, classes))
    return type if classes is _Type else real_of(classes)


def _isinstance(value: object, classes: object, /) -> bool:
    classes = _classes(classes)
    if is_proxy(value):
        return behind(value).is_instance(classes)
    if not isinstance(value, Tracer):
        return isinstance(value, classes)
    is_asked_for = type(value) in (classes, *typing.get_args(classes))
    return is_asked_for or issubclass(value.stands_for, classes)


def _issubclass(kind: object, classes: object, /) -> bool:
    return issubclass(_classes(kind), _classes(classes))


def _hasattr(value: object, name: str, /) -> bool:
    return hasattr(value.stands_for if isinstance(value, Tracer) else value, name)


def _getattr(value: object, name: str, default: object = MISSING, /) -> object:
    if is_proxy(value) and name == "__class__":
        return _Type(value)
    if default is MISSING:
        return getattr(value, name)
    if isinstance(value, Tracer):
        return getattr(value, name) if _hasattr(value, name) else default
    return getattr(value, name, default)


class _Type:
    def __new__(cls, value: object, /) -> Any:
        if is_proxy(value):
            return behind(value).type_view()
        kind = value.stands_for if isinstance(value, Tracer) else type(value)
        is_made_in_the_trace = "<locals>" in kind.__qualname__ and not isinstance(value, Tracer)
        return kind if is_made_in_the_trace else watching.get().view_of_class(kind)


class _Super:
    _parts: tuple[Handler, type]

    def __new__(cls, kind: Any = None, instance: object = None, /) -> Any:
        if kind is None:
            frame = sys._getframe(1)
            names = frame.f_locals
            kind, instance = names["__class__"], names[frame.f_code.co_varnames[0]]
        if not is_proxy(instance):
            return watching.get().give_up() if is_proxy(kind) else super(kind, instance)
        made = object.__new__(cls)
        made._parts = behind(instance), real_of(kind)
        return made

    def __getattribute__(self, name: str) -> object:
        watched, kind = object.__getattribute__(self, "_parts")
        if kind not in type(watched.real).__mro__:  # as in a class method
            watched.watch.give_up()
        return watched.bound(name, kind)


def _copying(function: Any) -> Callable[..., object]:
    """Wraps `copy` or `deepcopy`. Watched, they would call ndarray's method on a tracer."""

    def copied(value: object, *memo: object) -> object:
        if isinstance(value, Tracer):
            return function(value)
        watch = watching.get()
        return watch.copy_of(function, Source(watch.guards.constant(function), ""))(value, *memo)

    return copied


BY_ID: dict[int, object] = {
    id(copy.copy): _copying(copy.copy),
    id(copy.deepcopy): _copying(copy.deepcopy),
    id(isinstance): _isinstance,
    id(issubclass): _issubclass,
    id(hasattr): _hasattr,
    id(getattr): _getattr,
    id(type): _Type,
    id(super): _Super,
}


def install(swaps: dict[int, object]) -> None:
    WITH_TRACERS.update(swaps)
    BY_ID.update(swaps)
