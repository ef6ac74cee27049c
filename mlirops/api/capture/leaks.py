"""A stand-in must not outlive its trace, in a place where its value is expected."""

from __future__ import annotations

import sys
import types
from typing import Any, NamedTuple, NoReturn

from mlirops import limits
from mlirops.api import refusals
from mlirops.api.capture.proxies import behind, is_proxy
from mlirops.api.symbolic import StandIn
from mlirops.errors import ArgumentTypeError

Place = tuple[types.CodeType, int]


class Change(NamedTuple):
    """The function has stored `value` in what it calls `label`, outside itself."""

    label: str
    value: Any
    place: Place | None


def place_of_caller() -> Place:
    frame = sys._getframe()
    while frame.f_back and refusals.is_ours(frame):
        frame = frame.f_back
    return frame.f_code, frame.f_lineno


def holds_stand_in(value: Any, depth: int = limits.MAX_NESTING) -> bool:
    if is_proxy(value):
        watched = behind(value)
        value = () if watched.source else (watched.real, watched.assigned)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list) and depth:
        return any(holds_stand_in(item, depth - 1) for item in value)
    return isinstance(value, StandIn)


def refuse(where: str, place: Place | None) -> NoReturn:
    """The function has returned, so a frame that is made here puts its line in the traceback."""
    error = ArgumentTypeError(
        f"the function stores a traced value {where}, which a program cannot do; "
        "return the value, and store it outside the function"
    )
    if place is not None:
        code, line = place
        raising = compile("\n" * (line - 1) + "raise error", code.co_filename, "exec")
        exec(raising.replace(co_name=code.co_name), {"error": error})
    raise error


def release(view: Any) -> None:
    if is_proxy(view):
        vars(behind(view)).clear()
