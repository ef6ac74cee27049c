"""Swaps for a name that is read only to be called. `int` or `np.sum` is also a dtype or a key."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType

from mlirops.trace import bytecode

# What to give for an object and its use. It needs the ops, so `api` installs it.
_find: Callable[[object, bytecode.Use], object]


def install(find: Callable[[object, bytecode.Use], object]) -> None:
    global _find
    _find = find


def as_read_by(reader: FrameType, value: object) -> object:
    """`value`, or its swap, for the name or the attribute that `reader` is reading."""
    return _find(value, bytecode.use_in(reader)) if callable(value) else value
