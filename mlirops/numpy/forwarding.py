"""Wrappers that NumPy's protocols see through: `refusals.is_ours` skips this module's frames."""

from __future__ import annotations

from collections.abc import Callable, Sequence

_Function = Callable[..., object]
_Prepare = Callable[[Sequence[object]], Sequence[object]]


def prepared(function: _Function, prepare: _Prepare) -> _Function:
    return lambda *given, **named: function(*prepare(given), **named)
