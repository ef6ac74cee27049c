"""A trace function that refuses the tests which would see a tracer, and not its value.

Those are `is` and `match`, and `type` and `hasattr` in code that does not get the swaps.
"""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from mlirops.errors import ArgumentTypeError
from mlirops.trace.bytecode import codes_in, instructions
from mlirops.trace.capture import identities, trust
from mlirops.trace.capture.proxies import Names
from mlirops.trace.tracers import Tracer

_TESTS = "type", "hasattr", "getattr", "memoryview"
_COMPARISONS = "IS_OP", "COMPARE_OP", "CONTAINS_OP"

_is_refusing: ContextVar[bool] = ContextVar("refusing", default=False)


class _Test(NamedTuple):
    """One of `_TESTS` on a variable, and the instructions that follow."""

    name: str
    variable: str
    rest: list[dis.Instruction]

    def goes_wrong(self, value: Tracer, frame: FrameType) -> bool:
        """Whether the test may give another answer for `value` than for what it stands for."""
        first, *others = self.rest
        if self.name != "memoryview" and type(frame.f_builtins) is Names:
            return False  # it is swapped
        if self.name == "memoryview":  # Python's own TypeError would be no refusal
            return value.stands_for is np.ndarray
        if self.name != "type":
            asked = first.argval if first.opname == "LOAD_CONST" else ""
            return hasattr(value, asked) != hasattr(value.stands_for, asked)
        kinds = {value.stands_for}
        if not first.opname.startswith("CALL"):  # an expression, such as x.shape[0]
            kinds |= {bool, int, float}
            others = list(itertools.dropwhile(lambda x: not x.opname.startswith("CALL"), others))[
                1:
            ]
        if not others or others[0].argval == "__name__":
            return False
        compared: list[object] = []
        for each in others:
            if each.opname == "LOAD_GLOBAL":
                compared.append(identities.global_in(frame, each.argval))
            elif each.opname == "LOAD_ATTR" and compared:
                compared.append(getattr(compared.pop(), each.argval, None))
            elif not each.opname.startswith("BUILD_"):
                break
        are_types = each.opname in _COMPARISONS and all(isinstance(x, type) for x in compared)
        return not kinds.isdisjoint(compared) if are_types else first.opname.startswith("CALL")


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


def _on_step(frame: FrameType, event: str, _: object) -> Any:
    if event == "opcode":
        identities.check(frame)
    for test in _type_tests(frame.f_code).get(frame.f_lineno, ()) if event == "line" else ():
        value = frame.f_locals.get(test.variable)
        if isinstance(value, Tracer) and test.goes_wrong(value, frame):
            raise ArgumentTypeError(
                f"{test.name}() cannot see what {value!r} stands for here; write isinstance"
            )
    return _on_step


def _on_call(frame: FrameType, *_: object) -> Any:
    name = str(frame.f_globals.get("__name__"))
    if trust.is_pure_module(name) or name.partition(".")[0] in sys.stdlib_module_names:
        return None
    frame.f_trace = _on_step  # Python 3.13 asks for it before it gives the opcodes
    frame.f_trace_opcodes = bool(identities.tests_in(frame.f_code))
    return _on_step if frame.f_trace_opcodes or _type_tests(frame.f_code) else None


def _start() -> None:
    sys._getframe().f_trace_opcodes = True  # Python 3.12 gives none unless a frame has asked before
    sys.settrace(_on_call)


def expect(code: CodeType) -> None:
    """Starts the trace function if `code` needs it, even in place of a debugger's."""
    if _is_refusing.get() and any(map(identities.tests_in, codes_in(code))):
        _start()


@contextmanager
def refusing_blind_tests(everywhere: bool) -> Iterator[None]:
    """Around a call of the user's code. If not `everywhere`, only code that is `expect`ed has any.

    A trace function slows every call, so it runs only where it must.
    """
    before, token = sys.gettrace(), _is_refusing.set(True)
    if everywhere and before is None:
        _start()
    try:
        yield
    finally:
        _is_refusing.reset(token)
        if sys.gettrace() in (_on_call, None):  # an error in it unsets it
            sys.settrace(before)
