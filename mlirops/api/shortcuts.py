"""A call whose shapes, dtypes and options were checked before goes straight to its program.

The checks take several microseconds, which is as long as a scan of 10^4 elements.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops.api import eager
from mlirops.runtime import libraries

_MOST_KNOWN = 1024
_EXACT = frozenset([type(None), bool, int, str])  # equal floats may differ, as 0.0 and -0.0 do


class Reshaped(NamedTuple):
    """The answer is the result of `emit`, in `shape`. Neither may depend on the arrays' values.

    `inputs` begins with the op's arrays, each of which may be reshaped, converted or broadcast.
    """

    emit: Callable[..., Any]
    inputs: Sequence[Any]
    shape: tuple[Any, ...]
    library: libraries.Library


def _key(arrays: Sequence[Any], options: Sequence[Any]) -> tuple[Any, ...] | None:
    key: list[Any] = [options, kinds := tuple(map(type, options))]
    for x in arrays:
        if type(x) is not np.ndarray:
            return None
        key += x.shape, x.strides, x.dtype
    return tuple(key) if _EXACT.issuperset(kinds) else None


def _shortcut(arrays: Sequence[Any], call: Reshaped) -> Callable[..., Any] | None:
    for x, flat in zip(arrays, call.inputs):
        if not x.flags.c_contiguous or (x.size, x.dtype) != (flat.size, flat.dtype):
            return None
    native = eager.program(call.emit, "cpu", *[(x.dtype, x.ndim) for x in call.inputs])
    shapes, shape = [x.shape for x in call.inputs[: len(arrays)]], call.shape
    constants, wrap = call.inputs[len(arrays) :], call.library.wrap

    def run(arrays: Sequence[Any]) -> Any:
        result = native(*map(np.ndarray.reshape, arrays, shapes), *constants)
        return None if result is NotImplemented else wrap(result.reshape(shape))

    return run


def after_arrays(count: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """For a function of `count` arrays and then options, which returns its answer or `Reshaped`."""

    def decorate(checked: Callable[..., Any]) -> Callable[..., Any]:
        known: dict[Any, Callable[..., Any] | None] = {}

        @functools.wraps(checked)
        def function(*given: Any) -> Any:
            key = _key(arrays := given[:count], given[count:])
            if (run := known.get(key)) is not None and (result := run(arrays)) is not None:
                return result
            call = checked(*given)
            if type(call) is not Reshaped:
                return call
            if len(known) > _MOST_KNOWN:
                known.clear()
            if key is not None:  # most shapes that come once never come again
                known[key] = _shortcut(arrays, call) if key in known else None
            return call.library.wrap(eager.run(call.emit, call.inputs).reshape(call.shape))

        return function

    return decorate
