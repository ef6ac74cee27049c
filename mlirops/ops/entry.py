"""The one way into an op. It hands a call to a frontend, runs it, or finds it in an inline cache.

An op's checks take several microseconds, which is as long as a scan of 10^4 elements. So a call
whose shapes, dtypes and options were checked before goes straight to its program.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from mlirops.compiler import packing
from mlirops.dtypes import Array
from mlirops.ops import dispatch, eager, gpu_calls
from mlirops.ops.eager import PreparedCall
from mlirops.runtime import calling, support_library
from mlirops.runtime.arrays import refuse_deep, target_for

_MAX_KNOWN = 1024
# The options that can be in a key. Equal floats may differ, as 0.0 and -0.0 do.
_EXACT = frozenset(
    [type(None), bool, int, str, type, *(type(np.dtype(c)) for c in "?bhilBHILefdFD")]
)

Op = TypeVar("Op", bound=Callable[..., object])
Run = Callable[..., object]


def _for_these_shapes(arrays: Sequence[Array], call: PreparedCall, answer: Any) -> Run:
    """The inline cache's entry for arrays of these shapes and layouts."""
    run, order = _on_contiguous(len(arrays), call, answer), call.order

    def laid_out(x: Array) -> Array:
        return x if order is None else x.transpose(order)

    if (view := call.view) is not None:
        return lambda first, *others: run(view.corner(first), *map(packing.contiguous, others))
    if all(x.flags.c_contiguous for x in map(laid_out, arrays)):
        return run
    return lambda *arrays: run(*[packing.contiguous(laid_out(x)) for x in arrays])


def _on_contiguous(count: int, call: PreparedCall, answer: Any) -> Run:
    native = eager.program(call.emit, "cpu", *[(x.dtype, x.ndim) for x in call.inputs])
    shapes, constants = [x.shape for x in call.inputs[:count]], call.inputs[count:]
    is_fixed = bool(call.shape) and -1 not in call.shape
    run = calling.with_views(native, shapes, answer if is_fixed else None)
    if is_fixed:
        return (lambda *arrays: run(*arrays, *constants)) if constants else run
    finish, wrap = call.finisher(), call.library.wrap
    return lambda *arrays: wrap(finish(run(*arrays, *constants)))


@functools.cache
def _fingerprint(count: int, any_length: bool) -> Callable[..., Hashable]:
    """The native function that makes a call's key, or gives None for a call that can have none."""
    address = support_library.bridge().address_of("fingerprint")
    return calling.built_in(address, (count, np.ndarray, _EXACT, None, any_length))


def _for_any_length(call: PreparedCall) -> Run:
    """The inline cache's entry for vectors of any length, which go in as they are or as a row."""
    native = eager.program(call.emit, "cpu", *[(x.dtype, x.ndim) for x in call.inputs])
    return native if call.inputs[0].ndim == 1 else lambda x: native(x[None])[0]


def _no_key(*given: object) -> None:
    return None


def _spelled_out(given: tuple[object, ...], named: dict[str, object]) -> list[object]:
    """Flattens tuples and keywords for a key. `type`, which nobody passes, delimits them."""
    flat: list[object] = []
    for value in (*given, *named.values()):
        flat += [type, *value, type] if type(value) is tuple else [value]
    return [*flat, type, *named] if named else flat


def _with_options(
    count: int, given: tuple[object, ...], named: dict[str, object]
) -> Sequence[object]:
    """The first `count` arguments as they are, and then the others spelled out."""
    if not named and tuple not in map(type, given):
        return given
    return [*given[:count], *_spelled_out(given[count:], named)]


def entry(
    count: int, inputs: Sequence[int] | None = None, any_length: bool = False
) -> Callable[[Op], Op]:
    """Decorates an op whose first `count` arguments are arrays.

    If the op returns an `eager.PreparedCall`, that is run and cached. `inputs` says which of the
    arrays that call's inputs begin with, if not all in their order. With `any_length`, contiguous
    vectors of all lengths share one entry of the cache.
    """

    def decorate(op: Op) -> Op:
        known: dict[Hashable, Run | None] = {}
        fingerprint: Callable[..., Hashable] = _no_key
        on_gpu = gpu_calls.GpuCalls(count, inputs, _EXACT)

        @functools.wraps(op)
        def plain(*given: object, **named: object) -> object:
            call = op(*given, **named)
            return call.run() if type(call) is PreparedCall else call

        @functools.wraps(plain)
        def wrapper(*given: Any, **named: object) -> object:
            if "torch._dynamo" in sys.modules and dispatch.is_traced_by_torch():
                return dispatch.to_torch(plain, given, named)
            if on_gpu.known and len(given) >= count:
                spelled = _with_options(count, given, named)
                if (result := on_gpu.run(spelled)) is not gpu_calls.MISS:
                    return result
            if not named:
                key = fingerprint(*given)
            elif len(given) >= count:
                key = fingerprint(*given, *named.values(), type, *named)
            else:
                key = None
            if key is None and 0 < count <= len(given):
                key = fingerprint(*_spelled_out(given, named))
            if (run := known.get(key)) is not None:
                return run(*given[:count])
            try:
                if key is None and (frontend := dispatch.frontend_for(given, named)) is not None:
                    return frontend(plain, given, named)
                return checked(key, given, named)
            except RecursionError:
                for value in (*given, *named.values()):
                    refuse_deep(value, f"{op.__name__}: an argument")
                raise

        def checked(key: Hashable, given: tuple[Any, ...], named: dict[str, object]) -> object:
            nonlocal fingerprint
            if type(call := op(*given, **named)) is not PreparedCall:
                return call
            answer = call.run()
            if key is None:
                if count and target_for(call.inputs) == "cpu":  # only now is the runtime loaded
                    fingerprint = _fingerprint(count, any_length)
                elif 0 < count <= len(given):
                    on_gpu.note(_with_options(count, given, named), call)
                return answer
            if len(known) > _MAX_KNOWN:
                known.clear()
            arrays = given[:count] if inputs is None else [given[n] for n in inputs]
            pairs = list(zip(arrays, call.inputs))[call.view is not None :]
            is_as_given = all((x.size, x.dtype) == (y.size, y.dtype) for x, y in pairs)
            if key not in known or not is_as_given:  # most shapes that come once never come again
                known[key] = None
            elif any_length and all(x.ndim == 1 and x.flags.c_contiguous for x in arrays):
                known[key] = _taking(inputs, _for_any_length(call))
            else:
                known[key] = _taking(inputs, _for_these_shapes(arrays, call, answer))
            return answer

        return cast(Op, wrapper)

    return decorate


def _taking(inputs: Sequence[int] | None, run: Run) -> Run:
    return run if inputs is None else lambda *arrays: run(*[arrays[n] for n in inputs])
