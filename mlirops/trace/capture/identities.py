"""`is` and `match`, which see a tracer and not the value that it stands for.

A tracer is no other object, and that is the right answer wherever the two values differ. A trace
function cannot read Python's stack, so an operand that is not a name may be any live tracer.
"""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType, FrameType, ModuleType
from typing import Any, TypeAlias

import numpy as np

from mlirops.errors import ArgumentTypeError
from mlirops.trace import recorder
from mlirops.trace.capture.objects import real_of
from mlirops.trace.tracers import Dim, Traced

# The instructions that compute it, as names and arguments. Empty if there is a branch among them.
_Operand: TypeAlias = tuple[tuple[str, Any], ...]

_UNKNOWN, _SIZE = object(), object()
_CONSTANTS = "LOAD_CONST", "LOAD_SMALL_INT"
_OF_SIZES = "len", "shape", "size"
_BOOLS = bool, np.bool
_NUMBERS = int, float, complex, np.number, np.bool


def _operands(before: list[dis.Instruction], count: int) -> list[_Operand]:
    """The last `count` values on the stack after `before`, the topmost first."""
    found: list[_Operand] = []
    parts: list[tuple[str, Any]] = []
    depth = 0
    for each in reversed(before):
        if type(each.argval) is tuple and "FAST" in each.opname:  # two instructions in one
            first = "STORE_FAST" if each.opname.startswith("STORE") else "LOAD_FAST"
            second = "STORE_FAST" if each.opname.endswith("STORE_FAST") else "LOAD_FAST"
            steps = [
                (name, variable, 1 if name == "LOAD_FAST" else -1)
                for name, variable in zip((second, first), each.argval[::-1])
            ]
        else:
            effect = dis.stack_effect(each.opcode, each.arg, jump=False)
            steps = [(each.opname, each.argval, effect)] * (each.opname != "EXTENDED_ARG")
        for name, argument, effect in steps:
            parts.insert(0, (name, argument))
            if (depth := depth + effect) >= 1:
                found.append(tuple(parts))
                parts, depth = [], 0
        if len(found) >= count or each.is_jump_target:
            break
    return [*found, *[()] * count][:count]


def _is_no_number(operand: _Operand) -> bool:
    """Whether it is a constant such as None, or a call of `type`."""
    if len(operand) == 1 and operand[0][0] in _CONSTANTS:
        return not isinstance(operand[0][1], _NUMBERS)
    return operand[:1] == (("LOAD_GLOBAL", "type"),) and operand[-1][0].startswith("CALL")


@functools.lru_cache(1024)
def tests_in(code: CodeType) -> dict[int, list[_Operand]]:
    """By offset: both operands of each `is` that may test a number, and a `match`'s subject."""
    counts = {dis.opmap["IS_OP"]: 2, dis.opmap["MATCH_SEQUENCE"]: 1}
    if counts.keys().isdisjoint(code.co_code[::2]):
        return {}
    listed = list(dis.get_instructions(code))
    found = {
        each.offset: _operands([] if each.is_jump_target else listed[:number], counts[each.opcode])
        for number, each in enumerate(listed)
        if each.opcode in counts
    }
    return {offset: x for offset, x in found.items() if not any(map(_is_no_number, x))}


def global_in(frame: FrameType, name: str) -> object:
    try:
        return frame.f_globals[name] if name in frame.f_globals else frame.f_builtins[name]
    except KeyError:
        return None


def _value_of(operand: _Operand, frame: FrameType) -> object:
    """Reads a constant, a variable or a module's attribute. Anything else may have effects."""
    (load, name), *attributes = operand or [("", "")]
    value: object = _UNKNOWN
    if load in _CONSTANTS:
        value = name
    elif load.startswith(("LOAD_FAST", "LOAD_DEREF")):
        value = frame.f_locals.get(name)
    elif load == "LOAD_GLOBAL":
        value = global_in(frame, name)
    for step, name in attributes:
        is_read = step == "LOAD_ATTR" and isinstance(module := real_of(value), ModuleType)
        value = getattr(module, name, None) if is_read else _UNKNOWN
    if value is not _UNKNOWN or any(step == "COMPARE_OP" for step, _ in operand):
        return value
    return _SIZE if any(name in _OF_SIZES for _, name in operand) else value


def _type_of(value: object) -> type:
    if isinstance(value, Traced | Dim):
        return value.stands_for
    return int if value is _SIZE else type(value)


def _may_be_one(a: Any, b: Any) -> bool:
    """Whether two objects would be one without `jit`. The trace then depends on their equality."""
    if a is b or _type_of(a) is not _type_of(b) or not issubclass(_type_of(a), _NUMBERS):
        return False
    if not (isinstance(a, Traced | Dim) or isinstance(b, Traced | Dim)):
        return _SIZE in (a, b)
    return a is _SIZE or b is _SIZE or bool((a == b) | ((a != a) & (b != b)))


def _is_misled(values: list[object], live: list[Traced]) -> bool:
    a, b = values
    if a is _UNKNOWN and b is _UNKNOWN:
        return any(issubclass(each.stands_for, _BOOLS) for each in live)
    if a is b:
        return a is _SIZE
    anything = [*live, True, False, np.True_, np.False_]
    sides = (anything if x is _UNKNOWN else [x, *anything] if x is _SIZE else [x] for x in values)
    return any(itertools.starmap(_may_be_one, itertools.product(*sides)))


def check(frame: FrameType) -> None:
    """Raises if the instruction that `frame` is about to run may go wrong for a tracer."""
    operands, trace = tests_in(frame.f_code).get(frame.f_lasti), recorder.current.get()
    if operands is None or trace is None:
        return
    values = [_value_of(each, frame) for each in operands]
    live = [each for each in trace.tracers.values() if each.is_scalar or each.given_as]
    if len(values) == 2 and _is_misled(values, live):
        raise ArgumentTypeError(
            "`is` and `case True` cannot see the number that a traced value stands for; "
            "write ==, np.isnan(x) for NaN, or bool(x) is True"
        )
    subjects = live if values[0] is _UNKNOWN else values
    if len(values) == 1 and any(
        isinstance(each, Traced) and each.given_as in (list, tuple, range) for each in subjects
    ):
        raise ArgumentTypeError(
            "`match` cannot see the items of a list of numbers, which is traced as an array; "
            "pass a tuple"
        )
