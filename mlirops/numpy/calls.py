"""Calls the traced form of one of NumPy's functions, with NumPy's arguments and `out`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import float_errors, writing
from mlirops.ops import arranging
from mlirops.trace.tracers import Traced

_Function = Callable[..., object]

_HINTS = "subok", "like", "overwrite_input"  # they change no result for an ndarray


def call(what: str, ours: _Function, /, *given: object, **named: object) -> object:
    """Calls `ours`, with an error that lists its parameters if the arguments do not fit them."""
    if (out := named.pop("out", None)) is not None:
        return _call_into(out[0] if type(out) is tuple else out, what, ours, given, named)
    try:
        inspect.signature(ours).bind(*given, **named)
    except TypeError as error:
        if (simpler := _without_defaults(what, ours, given, named)) is not None:
            return call(what, ours, *simpler[0], **simpler[1])
        raise ArgumentTypeError(
            f"{what}: {error}; on traced arrays it takes only {_parameters(ours)}"
        ) from None
    if kinds := float_errors.asked_by_user():
        with np.errstate(all="ignore"):
            result = ours(*given, **named)
            float_errors.check_call(what, kinds, ours, given, named, result)
    else:
        result = ours(*given, **named)
    return writing.unlinked(what.rpartition(".")[2], result, given)


def _without_defaults(
    what: str, ours: _Function, given: Sequence[object], named: dict[str, object]
) -> tuple[Sequence[object], dict[str, object]] | None:
    """The arguments as NumPy's signature reads them, less those that ask for nothing.

    Those that `ours` takes only by keyword get their names. None if that changes nothing.
    """
    owner, *path = what.split(".")
    try:
        real = functools.reduce(getattr, path, np if owner == "np" else np.ndarray)
        theirs = inspect.signature(cast(_Function, real)).parameters
    except (AttributeError, TypeError, ValueError):
        return None
    own = inspect.signature(ours).parameters
    count = sum(each.kind < each.VAR_POSITIONAL for each in own.values())
    names = [name for name, each in theirs.items() if each.kind < each.VAR_POSITIONAL]
    moved = dict(zip(names[count:], given[count:]))
    if len(given) > len(names) or moved.keys() & named.keys():
        return None

    def is_needed(name: str, value: object) -> bool:
        if name in own or name not in theirs:
            return True
        default = theirs[name].default
        return name not in _HINTS and not (
            value is default or (type(value) is str and value == default)
        )

    kept = {name: value for name, value in (moved | named).items() if is_needed(name, value)}
    if "correction" in kept and "ddof" not in kept:
        kept["ddof"] = kept.pop("correction")
    return None if not moved and kept.keys() == named.keys() else (given[:count], kept)


def _call_into(
    out: object, what: str, ours: _Function, given: Sequence[object], named: dict[str, object]
) -> Traced:
    """As in NumPy, a wider `out` widens a sum, and only `clip` broadcasts to it."""
    target, result = (
        writing.writable(what, out),
        arranging.lifted(call(what, ours, *given, **named)),
    )
    if result.dtype != target.dtype and np.can_cast(result.dtype, target.dtype):
        bound = inspect.signature(ours).bind(*given, **named)
        if "dtype" in bound.signature.parameters and bound.arguments.get("dtype") is None:
            bound.arguments["dtype"] = target.dtype
            result = arranging.lifted(ours(*bound.args, **bound.kwargs))
    if not what.endswith("clip"):
        if result.ndim != target.ndim:
            raise ArgumentError(f"{what}: `out` has shape {target.shape}; expected {result.shape}")
        arranging.require_same_shape(what, "out", target.shape, result.shape)
    return writing.store(what, target, result)


def _parameters(function: _Function) -> str:
    return f"({', '.join(inspect.signature(function).parameters)})"
