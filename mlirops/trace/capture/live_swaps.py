"""The swaps of `len`, `np.zeros` and their like, for a function that is not watched.

Its effects are real, and it might store a replacement outside. So a name is swapped only where it
is called, or where a module's attribute is read.
"""

from __future__ import annotations

import builtins
import dis
import functools
import sys
from collections.abc import Callable
from types import CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from mlirops.trace import bytecode
from mlirops.trace.capture import callees, live, swaps, trust
from mlirops.trace.capture.proxies import Names
from mlirops.trace.tracers import Tracer


def _type(*given: Any) -> type:
    is_tracer = len(given) == 1 and isinstance(given[0], Tracer)
    kind: type = given[0].stands_for if is_tracer else type(*given)
    return kind


_TESTS = {id(type): _type, **{id(each): swaps.BY_ID[id(each)] for each in (hasattr, getattr)}}


class _Module:
    def __init__(self, real: ModuleType) -> None:
        self._real = real

    def __getattribute__(self, name: str) -> object:
        value = _callee(getattr(object.__getattribute__(self, "_real"), name))
        return callees.as_read_by(sys._getframe(1), value)


def _callee(value: Any) -> Any:
    return swaps.WITH_TRACERS.get(id(value)) or _TESTS.get(id(value)) or swapped(value)


def _for_use(value: object, use: bytecode.Use) -> object:
    if use == "attribute" and type(value) is ModuleType:
        return _Module(value)
    return _callee(value) if use == "call" or not callable(value) else value


def _global(real: dict[str, object], name: str, reader: FrameType) -> object:
    value = real[name] if name in real else vars(builtins)[name]
    return callees.as_read_by(reader, _for_use(value, bytecode.use_in(reader)))


@functools.lru_cache(1024)
def _cell_uses(code: CodeType) -> dict[str, set[bytecode.Use]] | None:
    """The uses of each free variable. None if the code needs its real globals."""
    found: dict[str, set[bytecode.Use]] = {name: set() for name in code.co_freevars}
    for inner in bytecode.codes_in(code):
        for name, use in bytecode.uses(inner).values():
            found.get(name, set()).add(use)
        for each in dis.get_instructions(inner):
            if each.opname in ("STORE_GLOBAL", "DELETE_GLOBAL") or each.argval == "globals":
                return None
            if each.opname in ("STORE_DEREF", "DELETE_DEREF"):
                found.get(each.argval, set()).add("value")
    return found


def _cell(cell: CellType, uses: set[bytecode.Use]) -> CellType:
    content = trust.content_of(cell)
    if uses == {"attribute"} and type(content) is ModuleType:
        return CellType(_Module(content))
    if uses == {"call"} and (type(content) is FunctionType or id(content) in swaps.WITH_TRACERS):
        return CellType(lambda *given, **named: _callee(cell.cell_contents)(*given, **named))
    return cell


def _is_users(function: FunctionType) -> bool:
    """Whether it is neither a library's function nor a copy already."""
    module = str(function.__globals__.get("__name__"))
    is_library = trust.is_pure_module(module) or module.partition(".")[0] in sys.stdlib_module_names
    is_library = is_library or "-packages" in function.__code__.co_filename
    return not is_library and type(function.__globals__.get("__builtins__")) is not Names


def swapped(function: Callable[..., object]) -> Callable[..., object]:
    """A copy of a plain Python function, which reads its names through the swaps."""
    if type(function) is MethodType and type(function.__func__) is FunctionType:
        return MethodType(swapped(function.__func__), function.__self__)
    if type(function) is not FunctionType or not _is_users(function):
        return function
    real, code = function.__globals__, function.__code__
    live.expect(code)
    if (uses := _cell_uses(code)) is None:
        return function
    names = Names(functools.partial(_global, real))
    names["__import__"] = lambda name, _=None, *others: __import__(name, real, *others)
    cells = tuple(map(_cell, function.__closure__ or (), uses.values()))
    own = {"__builtins__": names, "__name__": real.get("__name__")}
    copy = FunctionType(code, own, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__, copy.__dict__ = function.__kwdefaults__, function.__dict__
    return copy
