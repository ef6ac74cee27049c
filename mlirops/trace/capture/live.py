"""A function that runs unwatched, with Python's own `type` and `hasattr`."""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from mlirops.errors import ArgumentTypeError
from mlirops.trace.bytecode import instructions
from mlirops.trace.capture import trust
from mlirops.trace.tracers import Tracer

_TESTS = "type", "hasattr", "getattr", "memoryview"
_COMPARISONS = "IS_OP", "COMPARE_OP", "CONTAINS_OP"


def _global(frame: FrameType, name: str) -> object:
    try:
        return frame.f_globals[name] if name in frame.f_globals else frame.f_builtins[name]
    except KeyError:
        return None


class _Test(NamedTuple):
    """One of `_TESTS` on a variable, and the instructions that follow."""

    name: str
    variable: str
    rest: list[dis.Instruction]

    def goes_wrong(self, value: Tracer, frame: FrameType) -> bool:
        """Whether the test may give another answer for `value` than for what it stands for."""
        first, *others = self.rest
        if self.name == "memoryview":  # Python's own TypeError would be no refusal
            return value.stands_for is np.ndarray
        if self.name != "type":
            asked = first.argval if first.opname == "LOAD_CONST" else ""
            return hasattr(value, asked) != hasattr(value.stands_for, asked)
        if not first.opname.startswith("CALL") or others[0].argval == "__name__":
            return False
        compared: list[object] = []
        for each in others:
            if each.opname == "LOAD_GLOBAL":
                compared.append(_global(frame, each.argval))
            elif each.opname == "LOAD_ATTR" and compared:
                compared.append(getattr(compared.pop(), each.argval, None))
            elif not each.opname.startswith("BUILD_"):
                break
        are_types = each.opname in _COMPARISONS and all(isinstance(x, type) for x in compared)
        return not are_types or value.stands_for in compared


@functools.lru_cache(1024)
def _type_tests(code: CodeType) -> dict[int, list[_Test]]:
    """The type tests in `code`, by line."""
    found: dict[int, list[_Test]] = {}
    if set(_TESTS).isdisjoint(code.co_names):
        return found
    listed = [each for each in instructions(code) if each[0].opname != "PRECALL"]
    for number, ((test, line), (argument, _)) in enumerate(itertools.pairwise(listed)):
        is_variable = argument.opname.startswith(("LOAD_FAST", "LOAD_DEREF"))
        if test.opname == "LOAD_GLOBAL" and test.argval in _TESTS and is_variable:
            rest = [each for each, _ in listed[number + 2 :]]
            found.setdefault(line, []).append(_Test(test.argval, argument.argval, rest))
    return found


def _on_line(frame: FrameType, event: str, _: object) -> Any:
    for test in _type_tests(frame.f_code).get(frame.f_lineno, ()) if event == "line" else ():
        value = frame.f_locals.get(test.variable)
        if isinstance(value, Tracer) and test.goes_wrong(value, frame):
            raise ArgumentTypeError(
                f"{test.name}() cannot see what {value!r} stands for here; write isinstance"
            )
    return _on_line


def _on_call(frame: FrameType, *_: object) -> Any:
    if not _type_tests(frame.f_code) or trust.is_pure_module(
        name := frame.f_globals.get("__name__")
    ):
        return None
    return None if str(name).partition(".")[0] in sys.stdlib_module_names else _on_line


@contextmanager
def refusing_type_tests() -> Iterator[None]:
    """Raises where the code applies `type` or `hasattr` to a tracer and would be misled.

    `isinstance` asks an object for its class, so it works. These do not, so a trace function looks
    for them in the bytecode.
    """
    if sys.gettrace() is not None:  # a debugger's
        yield
        return
    sys.settrace(_on_call)
    try:
        yield
    finally:
        sys.settrace(None)
