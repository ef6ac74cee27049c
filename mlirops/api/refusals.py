"""What a stand-in refuses, NumPy's array would have done. So no `except` may hide a refusal."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TypeVar

from mlirops import errors

_Error = TypeVar("_Error", bound=Exception)

# NumPy's C code puts errors of its own in place of what these raise.
_CONVERSIONS = "__array__", "__bool__", "__complex__", "__float__", "__index__", "_refuse"


def is_ours(frame: FrameType | None) -> bool:
    """Whether it runs the code of mlirops. `abc` only passes a type test on."""
    while frame is not None and frame.f_globals.get("__name__") == "abc":
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).startswith("mlirops.")


def refusal(error: _Error) -> _Error:
    """Counts `error` as one. Every `ArgumentTypeError` is counted already."""
    if (noted := errors.refusals.get()) is not None:
        noted.append(error)
    return error


def _has_left_us(error: Exception) -> bool:
    if error.__traceback__ is None:
        return False
    reached = error.__traceback__.tb_frame
    return not is_ours(reached.f_back if reached.f_code.co_name in _CONVERSIONS else reached)


@contextmanager
def never_swallowed() -> Iterator[None]:
    """Around a call of the user's code: raises again a refusal that the code has caught."""
    outer = errors.refusals.get()
    noted = [] if outer is None else outer
    first, token = len(noted), errors.refusals.set(noted)
    try:
        yield
        for error in filter(_has_left_us, noted[first:]):
            raise error
    finally:
        errors.refusals.reset(token)
        if outer is None:
            noted.clear()  # their frames hold stand-ins
