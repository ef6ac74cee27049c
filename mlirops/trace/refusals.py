"""Errors for what a tracer cannot do. A real array could, so no `except` may hide them."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import NoReturn, TypeVar

from mlirops import errors
from mlirops.trace import bytecode

Location = tuple[CodeType, int]
_Error = TypeVar("_Error", bound=Exception)

# NumPy's C code puts errors of its own in place of what these raise.
_CONVERSIONS = "__array__", "__bool__", "__complex__", "__float__", "__index__", "_refuse"

_FORWARDERS = "abc", "mlirops.numpy.forwarding"

_ADVICE = {
    **dict.fromkeys(
        ["STORE_SUBSCR", "STORE_SLICE"],
        "a list or NumPy's own array takes no traced index or value, so make the array with "
        "mo.zeros or mo.full",
    ),
    **dict.fromkeys(
        ["BINARY_SUBSCR", "BINARY_SLICE"],
        "write mo.take(table, x) for table[x], and mo.take(table, mo.arange(n)) for table[:n]",
    ),
}


def is_ours(frame: FrameType | None) -> bool:
    """Whether it runs the code of mlirops, or only passes on a call from there."""
    while frame is not None and frame.f_globals.get("__name__") in _FORWARDERS:
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).startswith("mlirops.")


def user_frame() -> FrameType:
    frame = sys._getframe()
    while frame.f_back and (is_ours(frame) or frame.f_globals.get("__name__") in _FORWARDERS):
        frame = frame.f_back
    return frame


def user_location() -> Location:
    frame = user_frame()
    return frame.f_code, frame.f_lineno


def advice(otherwise: str) -> str:
    """What to write where Python or NumPy asks a tracer for its value."""
    return _ADVICE.get(bytecode.instruction_at(user_frame()), otherwise)


def progress(error: Exception) -> list[int]:
    """How far the user's code had come: its line numbers in the traceback, outermost first."""
    frames = traceback.walk_tb(error.__traceback__)
    locations = [(x.f_code.co_filename, line) for x, line in frames if _is_users(x)]
    return [line for file, line in locations if file == locations[0][0]]


def _is_users(frame: FrameType) -> bool:
    return not is_ours(frame) and frame.f_globals.get("__name__") not in (
        "contextlib",
        *_FORWARDERS,
    )


def raise_at(location: Location | None, problem: str) -> NoReturn:
    """Raises with `location` in the traceback, by a made-up frame: the function has returned."""
    error = errors.ArgumentTypeError(problem)
    if location is not None:
        code, line = location
        raising = compile("\n" * (line - 1) + "raise error", code.co_filename, "exec")
        exec(raising.replace(co_name=code.co_name), {"error": error})
    raise error


def refusal(error: _Error) -> _Error:
    """Marks `error` as a refusal, and returns it. Every `ArgumentTypeError` is one already."""
    if (note := errors.on_refusal.get()) is not None:
        note(error)
    return error


def _is_converting() -> bool:
    """Whether the user's code has come into ours by one of `_CONVERSIONS`."""
    frame = sys._getframe()
    while frame.f_back is not None and is_ours(frame.f_back):
        frame = frame.f_back
    return frame.f_code.co_name in _CONVERSIONS


@contextmanager
def never_swallowed() -> Iterator[None]:
    """Around a call of the user's code: raises again a refusal that the code has caught."""
    outer, noted = errors.on_refusal.get(), []

    def note(error: Exception) -> None:
        noted.append((error, _is_converting()))
        if outer is not None:
            outer(error)

    token = errors.on_refusal.set(note)
    try:
        try:
            yield
        except Exception as later:
            # NumPy words a failed `real[0] = traced` as its own error, which has no advice.
            if isinstance(cause := later.__cause__, errors.ArgumentTypeError):
                raise cause.with_traceback(later.__traceback__) from None
            raise
        for error, is_conversion in noted:
            if is_conversion or (error.__traceback__ and not is_ours(error.__traceback__.tb_frame)):
                raise error
    finally:
        errors.on_refusal.reset(token)
        noted.clear()  # their frames hold tracers
