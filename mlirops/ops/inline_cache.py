"""A call whose shapes, dtypes and options were checked before goes straight to its program.

The checks take several microseconds, which is as long as a scan of 10^4 elements.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops.compiler import packing
from mlirops.ops import eager
from mlirops.runtime import calling, libraries, support_library
from mlirops.runtime.arrays import inverse, target_for

_MOST_KNOWN = 1024
_EXACT = frozenset([type(None), bool, int, str])  # equal floats may differ, as 0.0 and -0.0 do


class PreparedCall(NamedTuple):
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


def _shortcut(arrays: Sequence[Any], call: PreparedCall, answer: Any) -> Callable[..., Any] | None:
    """None if an array was converted or broadcast."""
    if any((x.size, x.dtype) != (flat.size, flat.dtype) for x, flat in zip(arrays, call.inputs)):
        return None
    run, order = _on_contiguous(len(arrays), call, answer), call.order

    def laid_out(x: Any) -> Any:
        return x if order is None else x.transpose(order)

    if all(x.flags.c_contiguous and x.flags.aligned for x in map(laid_out, arrays)):
        return run
    return lambda *arrays: run(*[packing.contiguous(laid_out(x)) for x in arrays])


def _on_contiguous(count: int, call: PreparedCall, answer: Any) -> Callable[..., Any]:
    native = eager.program(call.emit, "cpu", *[(x.dtype, x.ndim) for x in call.inputs])
    shapes, constants = [x.shape for x in call.inputs[:count]], call.inputs[count:]
    is_fixed = bool(call.shape) and -1 not in call.shape
    run = calling.with_views(native, shapes, answer if is_fixed else None)
    if is_fixed:
        return (lambda *arrays: run(*arrays, *constants)) if constants else run
    finish, wrap = call.finisher(), call.library.wrap
    return lambda *arrays: wrap(finish(run(*arrays, *constants)))


@functools.cache
def _fingerprint(count: int) -> Callable[..., Any]:
    address = support_library.bridge().address_of("fingerprint")
    return calling.built_in(address, (count, np.ndarray, _EXACT, None))


def after_arrays(count: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """For a function of `count` arrays and then options, which returns its answer or `Reshaped`."""

    def decorate(checked: Callable[..., Any]) -> Callable[..., Any]:
        known: dict[Any, Callable[..., Any] | None] = {}
        fingerprint: Callable[..., Any] = lambda *_: None  # noqa: E731

        @functools.wraps(checked)
        def function(*given: Any) -> Any:
            nonlocal fingerprint
            if (run := known.get(key := fingerprint(*given))) is not None:
                return run(*given[:count])
            call = checked(*given)
            if type(call) is not PreparedCall:
                return call
            answer = call.library.wrap(call.finisher()(eager.run(call.emit, call.inputs)))
            if len(known) > _MOST_KNOWN:
                known.clear()
            if key is not None:  # most shapes that come once never come again
                known[key] = _shortcut(given[:count], call, answer) if key in known else None
            elif target_for(call.inputs) == "cpu":  # only now is the runtime sure to be loaded
                fingerprint = _fingerprint(count)
            return answer

        return function

    return decorate
