"""What a function's bytecode says about its names and its conditions."""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Literal

Use = Literal["call", "attribute", "value"]

_LOADS = "LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"
_ATTRIBUTES = "LOAD_ATTR", "LOAD_METHOD"
_TAKEN = "JUMP_FORWARD", "FOR_ITER"  # the second leaves a comprehension that is inlined
_KEEP_CALLEE = "PRECALL", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "POP_JUMP", "POP_TOP", "JUMP_IF"
_ENDS = "RAISE", "RERAISE", "RETURN", "STORE", "POP", "JUMP", "FOR_ITER", "YIELD"
# In Python 3.11 and 3.12 a call also pops a NULL that lies under the callee.
_UNDER_CALLEE = int((3, 11) <= sys.version_info < (3, 13))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from codes_in(inner)


def instructions(code: CodeType) -> Iterator[tuple[dis.Instruction, int]]:
    """Each with its line."""
    starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        yield instruction, line


def _use(load: dis.Instruction, following: list[dis.Instruction]) -> Use:
    """Follows the depth of the stack up to the instruction that takes what `load` has pushed."""
    after = next(each for each in following if each.opname != "EXTENDED_ARG")
    if after.opname in _ATTRIBUTES:
        return "attribute"
    pushed = dis.stack_effect(load.opcode, load.arg) + (load.opname in _ATTRIBUTES)
    above = 0 if _UNDER_CALLEE else pushed - 1
    resumes_at = 0
    for each in following:
        if each.offset < resumes_at:
            continue
        if jumps := each.opname in _TAKEN:
            resumes_at = each.argval
        above += dis.stack_effect(each.opcode, each.arg, jump=jumps)
        if above < 0 or (above == 0 and not each.opname.startswith(_KEEP_CALLEE)):
            is_call = each.opname.startswith("CALL") and "INTRINSIC" not in each.opname
            return "call" if is_call and above == -_UNDER_CALLEE else "value"
    return "value"


@functools.lru_cache(1024)
def uses(code: CodeType, loads: tuple[str, ...] = _LOADS) -> dict[int, tuple[str, Use]]:
    """The name and the use of each global or cell that `code` reads, by the read's offset."""
    listed = list(dis.get_instructions(code))
    return {
        each.offset: (each.argval, _use(each, listed[number + 1 :]))
        for number, each in enumerate(listed)
        if each.opname in loads
    }


def use_in(frame: FrameType) -> Use:
    """The use of the name or the attribute that `frame` is reading now."""
    return uses(frame.f_code, _LOADS + _ATTRIBUTES).get(frame.f_lasti, ("", "value"))[1]


def _raises_from(code: CodeType, offset: int) -> bool:
    """Whether the code goes from there to a `raise`, within one statement and with no branch."""
    for each in dis.get_instructions(code):
        if each.offset >= offset and each.opname.startswith(_ENDS):
            return each.opname == "RAISE_VARARGS"
    return False


def is_raising(frame: FrameType) -> bool:
    """Whether `frame` is making an exception to raise."""
    return _raises_from(frame.f_code, frame.f_lasti)


def outcome_that_goes_on(frame: FrameType) -> bool | None:
    """For the test of an `assert` or an `if ...: raise`, the outcome that does not raise."""
    return _outcome_that_goes_on(frame.f_code, frame.f_lasti)


@functools.lru_cache(1024)
def _outcome_that_goes_on(code: CodeType, offset: int) -> bool | None:
    following = (x for x in dis.get_instructions(code) if x.offset >= offset)
    jump = next(x for x in following if x.opname not in ("TO_BOOL", "COMPARE_OP", "EXTENDED_ARG"))
    if not (jump.opname.startswith("POP_JUMP") and jump.opname.endswith(("TRUE", "FALSE"))):
        return None
    jumps_on = jump.opname.endswith("TRUE")
    if _raises_from(code, jump.offset + 1):
        return jumps_on
    return not jumps_on if _raises_from(code, jump.argval) else None


@functools.lru_cache(1024)
def has_is_true(code: CodeType) -> bool:
    """Whether it has an `is True`, an `is False`, or a `case` for one of them."""
    return any(
        second.opname == "IS_OP" and first.opname == "LOAD_CONST" and type(first.argval) is bool
        for first, second in itertools.pairwise(dis.get_instructions(code))
    )


def _handlers_at(code: CodeType, offset: int) -> Iterator[list[str]]:
    """For each `try` and `with` around an instruction, the names of its handler's first two."""
    if getattr(code, "co_exceptiontable", None) == b"":  # most have none, and listing is slow
        return
    listed = list(dis.get_instructions(code))
    names = {x.offset: [y.opname for y in listed[n : n + 2]] for n, x in enumerate(listed)}
    for each in listed:  # Python 3.10 has no table
        if each.opname in ("SETUP_FINALLY", "SETUP_WITH") and each.offset < offset < each.argval:
            yield names[each.argval]
    table = getattr(dis.Bytecode(code), "exception_entries", ())
    while entry := next((x for x in table if x.start <= offset < x.end), None):
        if names[offset := entry.target][0] == "PUSH_EXC_INFO":  # the others only clean up
            yield names[offset]


@functools.lru_cache(1024)
def handlers_at(code: CodeType, offset: int) -> frozenset[str]:
    """Which of "try" and "with" are around an instruction."""
    return frozenset(
        "with" if "WITH_EXCEPT_START" in x else "try" for x in _handlers_at(code, offset)
    )


def _running(frame: FrameType) -> dis.Instruction:
    return [x for x in dis.get_instructions(frame.f_code) if x.offset <= frame.f_lasti][-1]


def instruction_at(frame: FrameType) -> str:
    """The name of the instruction that `frame` is running. A read of `a[i]` is BINARY_SUBSCR."""
    running = _running(frame)
    return "BINARY_SUBSCR" if running.argrepr == "[]" else running.opname


def unpacked_count(frame: FrameType) -> int | None:
    """The number of targets, if `frame` is running an assignment such as `a, b = x`."""
    running = _running(frame)
    return running.arg if running.opname == "UNPACK_SEQUENCE" else None
