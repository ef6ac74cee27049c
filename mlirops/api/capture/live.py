"""A function that runs as it is, unwatched. Its built-ins are Python's own."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from mlirops.api.capture import trust
from mlirops.api.capture.functions import instructions
from mlirops.api.symbolic import StandIn
from mlirops.errors import ArgumentTypeError

_TESTS = "type", "hasattr", "getattr"


@functools.lru_cache(1024)
def _type_tests(code: CodeType) -> dict[int, list[tuple[str, str, Any]]]:
    """By line: each of `_TESTS` on a variable, with that variable and any attribute's name."""
    found: dict[int, list[tuple[str, str, Any]]] = {}
    if set(_TESTS).isdisjoint(code.co_names):
        return found
    listed = [each for each in instructions(code) if each[0].opname != "PRECALL"]
    for (test, line), (first, _), (second, _), (after, _) in zip(*(listed[n:] for n in range(4))):
        if test.opname != "LOAD_GLOBAL" or not first.opname.startswith(("LOAD_FAST", "LOAD_DEREF")):
            continue
        is_type = second.opname.startswith("CALL") and after.argval != "__name__"
        if test.argval in _TESTS and (is_type or second.opname == "LOAD_CONST"):
            name = None if is_type else second.argval
            found.setdefault(line, []).append((test.argval, first.argval, name))
    return found


def _on_line(frame: FrameType, event: str, _: Any) -> Any:
    tests = _type_tests(frame.f_code).get(frame.f_lineno, ()) if event == "line" else ()
    for test, variable, name in tests:
        if not isinstance(value := frame.f_locals.get(variable), StandIn):
            continue
        if name is None or hasattr(value, name) != hasattr(value.stands_for, name):
            raise ArgumentTypeError(
                f"{test}() cannot see what {value!r} stands for here; write isinstance"
            )
    return _on_line


def _on_call(frame: FrameType, *_: Any) -> Any:
    if _type_tests(frame.f_code) and not trust.is_pure_module(frame.f_globals.get("__name__")):
        return _on_line
    return None


@contextmanager
def refusing_type_tests() -> Iterator[None]:
    """`isinstance` asks a stand-in for its class, but `type` and `hasattr` would go wrong."""
    if sys.gettrace() is not None:  # a debugger's
        yield
        return
    sys.settrace(_on_call)
    try:
        yield
    finally:
        sys.settrace(None)
