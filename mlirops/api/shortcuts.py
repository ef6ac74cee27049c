"""A call whose shapes, dtypes and options were checked before goes straight to its program.

The checks take several microseconds, which is as long as a scan of 10^4 elements.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops.api import eager
from mlirops.runtime import libraries
from mlirops.runtime.arrays import inverse

_MOST_KNOWN = 1024
_EXACT = frozenset([type(None), bool, int, str])  # equal floats may differ, as 0.0 and -0.0 do


class Reshaped(NamedTuple):
    """The answer is the result of `emit`, in `shape`. Neither may depend on the arrays' values.

    `inputs` begins with the op's arrays, each of which may be reshaped, converted or broadcast.
    With an `order` of axes, the only array went in transposed by it, and the result comes out so.
    """

    emit: Callable[..., Any]
    inputs: Sequence[Any]
    shape: tuple[Any, ...]
    library: libraries.Library
    order: Sequence[int] | None = None

    def finisher(self) -> Callable[[Any], Any]:
        """What turns the program's result into the answer. It holds on to no array."""
        if (order := self.order) is None:
            return operator.methodcaller("reshape", self.shape)
        shape, back = self.shape, inverse(order)
        padded = (1,) * (len(order) - len(shape)) + shape
        laid_out = [padded[axis] for axis in order]
        return lambda result: result.reshape(laid_out).transpose(back).reshape(shape)


def _key(arrays: Sequence[Any], options: Sequence[Any]) -> tuple[Any, ...] | None:
    key: list[Any] = [options, kinds := tuple(map(type, options))]
    for x in arrays:
        if type(x) is not np.ndarray:
            return None
        key += x.shape, x.strides, x.dtype
    return tuple(key) if _EXACT.issuperset(kinds) else None


def _shortcut(arrays: Sequence[Any], call: Reshaped) -> Callable[..., Any] | None:
    order = call.order
    for x, flat in zip(arrays, call.inputs):
        lies_so = (x if order is None else x.transpose(order)).flags.c_contiguous
        if not lies_so or (x.size, x.dtype) != (flat.size, flat.dtype):
            return None
    native = eager.program(call.emit, "cpu", *[(x.dtype, x.ndim) for x in call.inputs])
    shapes, finish = [x.shape for x in call.inputs[: len(arrays)]], call.finisher()
    constants, wrap = call.inputs[len(arrays) :], call.library.wrap
    keep_their_shapes = order is None and shapes == [x.shape for x in arrays]

    def run(arrays: Any) -> Any:
        if order is not None:
            arrays = [arrays[0].transpose(order)]
        if not keep_their_shapes:
            arrays = map(np.ndarray.reshape, arrays, shapes)
        result = native(*arrays, *constants)
        return None if result is NotImplemented else wrap(finish(result))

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
            return call.library.wrap(call.finisher()(eager.run(call.emit, call.inputs)))

        return function

    return decorate
