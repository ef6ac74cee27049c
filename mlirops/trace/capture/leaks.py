"""Finds tracers that a function has stored outside itself, where they would outlive the trace."""

from __future__ import annotations

from typing import NamedTuple, NoReturn

from mlirops import limits
from mlirops.trace import refusals
from mlirops.trace.capture.proxies import behind, is_proxy
from mlirops.trace.refusals import Location
from mlirops.trace.tracers import Tracer


class Change(NamedTuple):
    """The function has stored `value` in what it calls `label`, outside itself."""

    label: str
    value: object
    location: Location | None


def holds_tracer(value: object, depth: int = limits.MAX_NESTING) -> bool:
    if is_proxy(value):
        watched = behind(value)
        value = () if watched.source else (watched.real, watched.assigned)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list) and depth:
        return any(holds_tracer(item, depth - 1) for item in value)
    return isinstance(value, Tracer)


def refuse(where: str, location: Location | None) -> NoReturn:
    refusals.raise_at(
        location,
        f"the function stores a traced value {where}, which a program cannot do; "
        "return the value, and store it outside the function",
    )


def release(view: object) -> None:
    """Empties a proxy, so that it holds none of the user's objects."""
    if is_proxy(view):
        vars(behind(view)).clear()
