"""One trace's view of all that is outside the function, and the guard that says it still holds."""

from __future__ import annotations

import math
import operator
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mlirops.dtypes import Array
from mlirops.errors import Error
from mlirops.runtime import arrays, libraries
from mlirops.trace import refusals
from mlirops.trace.capture import leaks, swaps, trust
from mlirops.trace.capture.functions import Functions
from mlirops.trace.capture.guards import Guard, GuardWriter, Source
from mlirops.trace.capture.objects import Watched
from mlirops.trace.capture.proxies import Unwatchable
from mlirops.trace.tracers import Traced, Tracer

_SHORT = 64  # a list of at most so many items is copied, and a longer one is looked into
_FLOATS = float, np.float64, np.float32, np.float16
_PLAIN_ARRAYS = np.ndarray, np.memmap
_ARRAY_PROTOCOLS = "__array__", "__array_interface__", "__dlpack__"
VARIES = object()


class Detail(NamedTuple):
    """How much of a captured array the function may see, and the trace then depends on."""

    has_static_shape: bool
    max_bytes_shown: float


# From the most general trace to the one that lets Python see the most.
DETAILS = Detail(False, -1), Detail(True, -1), Detail(True, 4096), Detail(True, math.inf)


def _as_input(value: object) -> Array | None:
    try:
        return arrays.as_input(value, "a captured array")
    except Error:
        return None


class Watch:
    """Gives a function views of what it captures, and writes a guard for each read.

    `add_input(value, array, has_static_shape)` makes a hidden argument, and returns its tracer.
    `floats` are those that an earlier trace read, by label. One that has changed is hidden too.
    """

    def __init__(
        self,
        detail: Detail,
        add_input: Callable[[object, Array, bool], Traced],
        floats: Mapping[str, object],
    ) -> None:
        self._detail, self._add_input, self._earlier_floats = detail, add_input, floats
        self.guards = GuardWriter()
        self.functions = Functions(self)
        self.floats: dict[str, object] = {}
        self.hidden: list[str] = []
        self.shown: list[tuple[Array, Array, Source]] = []  # with the copy that the function saw
        self.has_given_up = False
        self.changes: dict[str, leaks.Change] = {}  # the last of each label
        self._known: dict[int, tuple[object, Source]] = {}
        self._views: dict[int, object] = {}
        self._of_type: dict[type, list[str]] = {}
        self._lists: list[tuple[str, list[object], list[object]]] = []

    def give_up(self) -> NoReturn:
        self.has_given_up = True  # in case a bare `except` catches it
        raise Unwatchable

    def note_change(self, label: str, value: object) -> None:
        self.changes[label] = leaks.Change(label, value, refusals.user_location())

    def is_known(self, value: object, source: Source) -> bool:
        """Whether the function has reached `value` before. If so, both ways must lead to one."""
        is_known = id(value) in self._known
        first = self._known.setdefault(id(value), (value, source))[1]
        if first.code != source.code:
            self.guards.require(f"{source.code} is {first.code}")
        return is_known

    def view(self, value: Any, source: Source) -> Any:
        """What the function gets in place of `value`."""
        kind = type(value)
        if kind in _FLOATS and self._varies(value, source.label):
            self.guards.require(f"type({source.code}) is {self.guards.constant(kind)}")
            self.hidden.append(self.guards.call(np.array, source.code))
            return self._add_input(value, np.array(value), False)
        is_short_tuple = kind is tuple and len(value) <= _SHORT and float in map(type, value)
        is_as_is = issubclass(kind, Tracer) or id(value) in swaps.BY_ID
        if is_as_is or (trust.is_constant(value) and not is_short_tuple):
            self.guards.require_constant(source.code, value)
            return swaps.BY_ID.get(id(value), value)
        if not self.is_known(value, source) or id(value) not in self._views:
            self._views[id(value)] = self._new_view(value, source)
        return self._views[id(value)]

    def view_of_class(self, kind: type) -> object:
        return self.view(kind, Source(self.guards.weak(kind), kind.__name__))

    def copy_of(self, function: types.FunctionType, source: Source) -> Callable[..., object]:
        return self.functions.copy_of(function, source)

    def own(self, value: object, kind: Source | None = None) -> object:
        """Wraps a named tuple of tracers in a proxy, if its class has methods to watch."""
        if not trust.has_own_code(type(value)):
            return value
        kind = kind or Source(self.guards.weak(type(value)), type(value).__name__)
        return Watched(self, value, None, kind).proxy

    def _varies(self, value: object, label: str) -> bool:
        """Whether this float differs from an earlier trace's, and so becomes a hidden argument."""
        earlier = self._earlier_floats.get(label, value)
        may_vary = self._detail.max_bytes_shown < 0
        varies = may_vary and earlier is not value and not trust.is_same(earlier, value)
        self.floats[label] = VARIES if varies else value
        return varies

    def _new_view(self, value: Any, source: Source) -> object:
        kind, guards = type(value), self.guards
        if issubclass(kind, type) or kind is types.ModuleType:
            is_fixed = kind is types.ModuleType and trust.is_pure_module(value.__name__)
            held = guards.constant(value) if is_fixed else guards.weak(value)
            guards.require(f"{source.code} is {held}")
            return Watched(self, value, source, Source(guards.weak(kind), source.label)).proxy
        guards.require(f"type({source.code}) is {guards.weak(kind)}")
        is_array = any(hasattr(kind, name) for name in _ARRAY_PROTOCOLS)
        if is_array and (array := self._array(value, source)) is not None:
            return array
        if kind is tuple or (kind is list and len(value) <= _SHORT):
            return self._sequence(value, source)
        if issubclass(kind, tuple) and hasattr(kind, "_make") and not trust.has_own_code(kind):
            return tuple.__new__(kind, self.views_of_items(value, source))
        if kind is not types.MethodType:
            self._of_type.setdefault(kind, []).append(source.code)
        watched = Watched(self, value, source, Source(guards.weak(kind), kind.__name__))
        watched.is_opaque = is_array
        return watched.proxy

    def _sequence(self, value: Sequence[object], source: Source) -> Sequence[object]:
        if type(value) is tuple:
            return tuple(self.views_of_items(value, source))
        copy = self._views[id(value)] = []  # it may hold itself
        copy += self.views_of_items(value, source)
        self._lists.append((source.label, copy, copy[:]))
        return copy

    def views_of_items(self, items: Sequence[object], source: Source) -> list[object]:
        guards, code = self.guards, source.code
        guards.require(f"len({code}) == {len(items)}")
        if len(items) > _SHORT and all(map(trust.is_constant, items)):
            pairs = f"{code}, {guards.constant(tuple(items))}"
            tests = (guards.constant(test) for test in (operator.is_, trust.is_same))
            guards.require(" or ".join(f"all(map({test}, {pairs}))" for test in tests))
            return list(items)
        return [
            self.view(item, guards.read(f"{code}[{number}]", f"{source.label}[{number}]"))
            for number, item in enumerate(items)
        ]

    def _array(self, value: Any, source: Source) -> object:
        """A tracer, or else the values, read-only. None for an array that can be neither."""
        guards, code, limit = self.guards, source.code, self._detail.max_bytes_shown
        is_numpy = type(value) in _PLAIN_ARRAYS
        if not is_numpy and libraries.library_of(value) is libraries.NUMPY:
            return None
        if (array := _as_input(value)) is None or array.size * array.dtype.itemsize <= limit:
            if not is_numpy or value.dtype.hasobject:
                return None
            shown = value.copy("K")  # np.add.at writes even to one that is read-only
            shown.flags.writeable = False
            self.shown.append((value, shown, source))
            return shown
        if type(value) is not np.ndarray:
            code = guards.read(guards.call(_as_input, code)).code
        guards.require(f"{code}.dtype == {guards.constant(array.dtype)}")
        if type(value) is not np.ndarray:
            guards.require(f"type({code}) is {guards.constant(type(array))}")
        if self._detail.has_static_shape:
            guards.require(f"{code}.shape == {array.shape}")
        else:
            guards.require(f"{code}.ndim == {array.ndim}")
        self.hidden.append(code)
        return self._add_input(value, array, self._detail.has_static_shape)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Around the function's call. Afterwards `changes` holds all that it has changed."""
        token = swaps.watching.set(self)
        try:
            yield
        finally:
            swaps.watching.reset(token)
            changed = [
                (label, copy)
                for label, copy, before in self._lists
                if len(copy) != len(before) or not all(map(operator.is_, copy, before))
            ]
            changed += [(x.label, []) for a, b, x in self.shown if a.tobytes() != b.tobytes()]
            for label, value in (*self.functions.changes(), *changed):
                location = self.functions.location_of(label.partition("[")[0].rpartition(".")[2])
                self.changes[label] = leaks.Change(label, value, location)

    def guard(self) -> Guard:
        guards = self.guards
        for alike in self._of_type.values():  # `is` could tell that they are not one object
            if len(alike) > 1:
                ids = ", ".join(f"id({code})" for code in alike)
                many = f"len({{{ids}}}) == {len(alike)}"
                guards.require(" is not ".join(alike) if len(alike) == 2 else many)
        for _, array, (code, _) in self.shown:
            layout = guards.constant((array.dtype, array.shape))
            guards.require(f"({code}.dtype, {code}.shape) == {layout}")
            guards.require(f"{code}.tobytes() == {guards.constant(array.tobytes())}")
        return guards.finish(self.hidden)

    def close(self) -> None:
        """Breaks the cycles among views, which would hold the user's objects until a collection."""
        for seen in self._views.values():
            leaks.release(seen)
        vars(self.functions).clear()
        vars(self).clear()
