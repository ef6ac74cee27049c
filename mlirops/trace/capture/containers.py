"""The methods of a watched dict, list or set. A single look-up is guarded by itself."""

from __future__ import annotations

import collections
import types
from collections.abc import Callable
from typing import Any

from mlirops.trace.capture import trust
from mlirops.trace.capture.guards import Source
from mlirops.trace.capture.proxies import Handler, behind, is_proxy

_MAPPINGS = dict, collections.OrderedDict, collections.defaultdict, types.MappingProxyType
_SEQUENCES = list, tuple, collections.deque
KINDS = *_MAPPINGS, *_SEQUENCES, set, frozenset

_READS = frozenset(
    """keys values items get copy index count union intersection difference issubset issuperset
    isdisjoint __getitem__ __contains__ __len__ __iter__ __reversed__ __eq__ __ne__ __lt__ __le__
    __gt__ __ge__ __hash__ __add__ __mul__ __rmul__ __or__ __ror__ __and__ __rand__ __sub__ __rsub__
    """.split()
)


def copy_of(watched: Handler) -> object:
    """A built-in container of the views of all items."""
    real, source, watch = watched.real, watched.source, watched.watch
    kind: Any = next(each for each in reversed(KINDS) if isinstance(real, each))
    if source is None:
        return tuple(tuple.__iter__(real))

    def listed(method: str) -> list[object]:
        items = getattr(kind, method)
        read = watch.guards.read(f"[*{watch.guards.call(items, source.code)}]", source.label)
        return watch.views_of_items([*items(real)], read)

    if kind not in _MAPPINGS:
        return kind(listed("__iter__"))
    pairs = zip(listed("keys"), listed("values"))
    return collections.OrderedDict(pairs) if kind is collections.OrderedDict else dict(pairs)


def _look_up(watched: Handler, source: Source, name: str, key: Any, *default: object) -> object:
    """One `[]`, `get` or `in`, guarded by itself, so that other items may change freely."""
    real, watch, guards = watched.real, watched.watch, watched.watch.guards
    if is_proxy(key):
        key, spelled = behind(key).real, behind(key).source.code  # type: ignore[union-attr]
    else:
        spelled = guards.constant(key)
    if isinstance(real, _MAPPINGS):
        guards.require(f"{spelled} {'in' if key in real else 'not in'} {source.code}")
        if name == "__contains__":
            return key in real
        if key not in real and name == "get":
            return default[0] if default else None
        if key not in real:
            raise watch.give_up() if hasattr(real, "__missing__") else KeyError(key)
    label = f"{source.label}[{key!r}]" if trust.is_constant(key) else f"{source.label}[...]"
    return watch.view(real[key], guards.read(f"{source.code}[{spelled}]", label))


def _is_single(real: Any, name: str, key: Any) -> bool:
    """Whether it is a look-up that the guard can repeat in plain Python."""
    if trust.has_own_code(type(real)):
        return False
    if not isinstance(real, _MAPPINGS):
        return name == "__getitem__" and type(key) is int and -len(real) <= key < len(real)
    is_key = behind(key).source is not None if is_proxy(key) else trust.is_constant(key)
    return is_key and name in ("__getitem__", "get", "__contains__")


def call(
    watched: Handler,
    method: Callable[..., object],
    given: tuple[object, ...],
    named: dict[str, object],
) -> object:
    """Calls a container's C method. One that may change it ends the watched trace."""
    real, source, watch, name = watched.real, watched.source, watched.watch, method.__name__
    if name not in _READS:
        watch.note_change(source.label if source else "", given)
        watch.give_up()
    if source is not None and name == "__len__":
        watch.guards.require(f"{watch.guards.call(method, source.code)} == {method(real)}")
        return method(real)
    if source is not None and given and not named and _is_single(real, name, given[0]):
        return _look_up(watched, source, name, *given)
    if name in ("__getitem__", "copy") and hasattr(real, "__missing__"):
        watch.give_up()
    others = (behind(each) if is_proxy(each) else None for each in given)
    given = tuple(
        copy_of(other) if other and isinstance(other.real, KINDS) else each
        for each, other in zip(given, others)
    )
    return getattr(copy_of(watched), name)(*given, **named)
