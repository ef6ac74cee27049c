"""Python's rules for attributes and calls, applied to an object that is watched."""

from __future__ import annotations

import functools
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from mlirops.runtime import arrays
from mlirops.trace import operands, refusals
from mlirops.trace.capture import callees, containers, proxies, trust
from mlirops.trace.capture.guards import Source
from mlirops.trace.capture.proxies import Watcher, behind, is_proxy
from mlirops.trace.capture.trust import C_METHODS, MISSING, class_entry
from mlirops.trace.tracers import Traced, value_of

_METHODS = types.FunctionType, classmethod, staticmethod
_BOUND_IN_C = types.BuiltinMethodType, types.MethodWrapperType
_OF_CLASSES = "__instancecheck__", "__subclasscheck__", "__or__", "__ror__"
_WATCHED_IN_MODULES = types.ModuleType, *map(type, (np.r_, np.c_, np.mgrid, np.ogrid))
_CACHED = type(functools.cache(len))


def _found(value: object, name: str) -> Any:
    """An attribute, without the class's `__getattr__`."""
    try:
        return class_entry(type(value), "__getattribute__")(value, name)
    except AttributeError:
        return MISSING


def _is_cache(function: object) -> bool:
    name = function.__qualname__ if type(function) is types.FunctionType else None
    return type(function) is _CACHED or name == "singledispatch.<locals>.dispatch"


def _makes_generator(function: object) -> bool:
    """Whether it makes a random generator, which with a seed gives the same numbers each time."""
    module = sys.modules.get("numpy.random")
    return module is not None and (function is module.default_rng or function is module.RandomState)


def _runs_python(entry: object) -> bool:
    getter = class_entry(type(entry), "__get__")
    return isinstance(entry, property) or type(getter) is types.FunctionType


class Watched:
    """An object behind its proxy. One that the function has made itself has no `source`."""

    def __init__(self, watch: Watcher, real: Any, source: Source | None, kind: Source) -> None:
        self.watch, self.real, self.source, self._kind = watch, real, source, kind
        self.is_opaque = False
        self.proxy = proxies.proxy_for(self)
        self.assigned: dict[str, object] = object.__getattribute__(self.proxy, "__dict__")

    def touched(self) -> object:
        """The real object. Gives up if it is an array that cannot be traced."""
        if self.is_opaque:
            self.watch.give_up()
        return self.real

    def type_view(self) -> Any:
        return self.watch.view(type(self.real), self._kind)

    def is_instance(self, classes: Any) -> bool:
        """`isinstance`, guarded for a protocol or an abstract class, whose answer can change."""
        answer, guards = isinstance(self.real, classes), self.watch.guards
        listed = classes if type(classes) is tuple else typing.get_args(classes) or [classes]
        if self.source is not None and any(type(each) is not type for each in listed):
            guards.require(
                f"isinstance({self.source.code}, {guards.constant(classes)}) is {answer}"
            )
        return answer

    def bound(self, name: str, after: type | None = None) -> Any:
        """What the object's class holds as `name`, as an attribute of the object."""
        guards, kind = self.watch.guards, type(self.real)
        entry = class_entry(kind, name, after)
        if type(entry) in C_METHODS:
            return functools.partial(self._in_c, entry)
        if after is None and type(entry) in (types.FunctionType, property):
            source = guards.attribute(self._kind, name)
        else:
            past = "None" if after is None else guards.weak(after)
            code = guards.call(class_entry, self._kind.code, guards.constant(name), past)
            source = guards.read(code, f"{self._kind.label}.{name}")
        if entry is MISSING:
            guards.require(f"{source.code} is {guards.constant(MISSING)}")
            raise AttributeError(f"{kind.__name__!r} object has no attribute {name!r}")
        seen = self.watch.view(entry, source)
        if type(entry) is types.FunctionType:
            return types.MethodType(seen, self.proxy)
        has_getter = hasattr(type(entry), "__get__")
        return type(seen).__get__(seen, self.proxy, self.type_view()) if has_getter else seen

    def attribute(self, name: str) -> object:
        kind = type(self.touched())
        if name == "__class__":
            return self.type_view()
        if type(class_entry(kind, "__getattribute__")) is types.FunctionType:
            self.watch.give_up()
        try:
            return self._attribute(name)
        except AttributeError:
            if type(class_entry(kind, "__getattr__")) is not types.FunctionType:
                raise
        return self.bound("__getattr__")(name)

    def _attribute(self, name: str) -> object:
        real, guards = self.real, self.watch.guards
        entry = class_entry(type(real), name)
        comes_first = hasattr(type(entry), "__set__")
        if _runs_python(entry) and comes_first:
            return self.bound(name)
        if name in self.assigned:
            return self.assigned[name]
        if self.source is None:
            if name == "__dict__":
                return self.assigned
            return getattr(real, name) if comes_first else self.bound(name)
        if isinstance(real, type):
            own = class_entry(real, name)
            if _runs_python(own) and not trust.is_constant(type(own)):
                self.watch.give_up()
        elif _runs_python(entry) and name not in getattr(real, "__dict__", ()):
            guards.require(f"{guards.constant(name)} not in {self.source.code}.__dict__")
            return self.bound(name)
        return self._stored(name, self.source, entry)

    def _stored(self, name: str, source: Source, entry: object) -> object:
        """An attribute that takes no code of the user's to find."""
        real, guards = self.real, self.watch.guards
        is_module = type(real) is types.ModuleType
        if (value := _found(real, name)) is MISSING:
            missing = guards.call(_found, source.code, guards.constant(name))
            guards.require(f"{missing} is {guards.constant(MISSING)}")
            raise AttributeError(f"{type(real).__name__!r} object has no attribute {name!r}")
        is_helper = not callable(value) and type(value) not in _WATCHED_IN_MODULES
        if is_helper and is_module and trust.is_pure_module(real.__name__):  # such as np.s_
            return value
        if type(entry) in C_METHODS and type(value) in _BOUND_IN_C and value.__self__ is real:
            return functools.partial(self._in_c, entry)
        seen = self.watch.view(value, guards.attribute(source, name))
        return callees.as_read_by(refusals.user_frame(), seen) if is_module else seen

    def special(self, name: str, /, *given: object, **named: object) -> object:
        if self.is_opaque and any(isinstance(each, Traced) for each in given):
            arrays.as_plain_array(self.real, "a constant")  # says why they cannot meet
        self.touched()
        return self.bound(name)(*given, **named)

    def _in_c(self, method: Any, /, *given: Any, **named: object) -> object:
        """Emulates the usual methods that are written in C, which cannot be watched."""
        name, owner = method.__name__, method.__objclass__
        if name == "__setattr__":
            self._assign(*given)
            return None
        if name == "__call__":
            return self._call(given, named)
        if name == "__get__" and owner in (*_METHODS, property):
            return self._applied(*given)
        if owner is object and name in _BY_IDENTITY:
            return _BY_IDENTITY[name](self.proxy, *given)
        if owner is object and name == "__init__":
            return None
        if owner is type and name in _OF_CLASSES:
            return method(self.real, *map(real_of, given))
        if owner in containers.KINDS:
            return containers.call(self, method, given, named)
        self.watch.give_up()

    def _assign(self, name: str, value: object) -> None:
        entry = class_entry(type(self.real), name)
        if isinstance(entry, property) and entry.fset is not None:
            getattr(self.type_view(), name).fset(self.proxy, value)
        elif hasattr(type(entry), "__set__") and type(entry) is not types.MemberDescriptorType:
            self.watch.give_up()
        else:
            if self.source is not None:
                self.watch.note_change(f"{self.source.label}.{name}", value)
            self.assigned[name] = value

    def _applied(self, instance: object, kind: object = None) -> object:
        """`__get__` of a function, a property, or a static or class method."""
        if isinstance(self.real, staticmethod):
            return self.proxy.__func__
        if isinstance(self.real, classmethod):
            return types.MethodType(self.proxy.__func__, kind)
        if instance is None:
            return self.proxy
        if isinstance(self.real, property):
            return self.proxy.fget(instance)
        return types.MethodType(self.proxy, instance)

    def _call(self, given: tuple[object, ...], named: dict[str, object]) -> object:
        real, proxy, source, watch = self.real, self.proxy, self.source, self.watch
        if source is None:
            watch.give_up()
        if _is_cache(real):
            asked = tuple(value_of(x) if operands.is_number(x) else x for x in given)
            if trust.is_constant((*asked, *named.values())):
                # A cache answers quickly, so the guard asks it again.
                constant, label = watch.guards.constant, f"{source.label}{asked}"
                answer = f"{source.code}(*{constant(asked)}, **{constant(named)})"
                return watch.view(real(*asked, **named), watch.guards.read(answer, label))
        if _makes_generator(real) and given and given[0] is not None and trust.is_constant(given):
            return real(*given, **named)
        if type(real) is types.FunctionType:
            return watch.copy_of(real, source)(*given, **named)
        if type(real) is types.MethodType:
            return proxy.__func__(proxy.__self__, *given, **named)
        if type(real) is staticmethod:
            return proxy.__func__(*given, **named)
        if isinstance(real, functools.partial):
            return proxy.func(*proxy.args, *given, **{**proxy.keywords, **named})
        if isinstance(real, type):
            return self._instance(source, given, named)
        watch.give_up()

    def _instance(
        self, source: Source, given: tuple[object, ...], named: dict[str, object]
    ) -> object:
        """Calls a class. The new object gets a proxy, so that its methods are watched too."""
        kind = self.real
        if issubclass(kind, tuple):
            return self.watch.own(self.proxy.__new__(kind, *given, **named), source)
        if kind.__new__ is not object.__new__ or hasattr(kind, "__del__"):
            self.watch.give_up()
        made = Watched(self.watch, object.__new__(kind), None, source)
        if kind.__init__ is object.__init__:
            kind(*given, **named)  # it may refuse the arguments
        made.bound("__init__")(*given, **named)
        return made.proxy

    def opened(self) -> object:
        """A real object in place of the proxy, for the function's result."""
        if self.source is not None:
            is_container = type(self.real) in containers.KINDS
            return containers.copy_of(self) if is_container else self.watch.give_up()
        for name, value in self.assigned.items():
            object.__setattr__(self.real, name, value)
        return self.real


def real_of(value: object) -> Any:
    """Unwraps proxies for a type test, which reads nothing that can change."""
    if type(value) is tuple:
        return tuple(map(real_of, value))
    return behind(value).real if is_proxy(value) else value


_BY_IDENTITY: dict[str, Callable[..., object]] = {
    "__eq__": lambda a, b: a is b or NotImplemented,
    "__ne__": lambda a, b: (
        NotImplemented if (equal := a.__eq__(b)) is NotImplemented else not equal
    ),
    "__hash__": id,
}
