"""`grad`: a function's gradient, as one more compiled function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mlirops import dtypes
from mlirops.api import pytrees
from mlirops.api.jit import jit
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.ops import arranging
from mlirops.runtime import arrays
from mlirops.trace import options
from mlirops.trace.capture.live_swaps import swapped
from mlirops.trace.tracers import Dim, Traced
from mlirops.transforms import building
from mlirops.transforms.reverse import Tape


@arrays.refuses_deep("grad: an argument")
def grad(f: Callable[..., object], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """A jitted function that gives the gradient of `f`, which returns one real number.

    The gradient is by positional argument `argnums`, or a tuple of those by several. An argument
    may be a tuple, a list or a dict of arrays, and its gradient is then nested in the same way.
    """
    if not callable(f):
        raise ArgumentTypeError(f"grad: `f` is {f!r}; expected a function")
    is_single = not isinstance(argnums, tuple | list)
    listed: Any = [argnums] if is_single else argnums
    numbers = tuple(options.integer("grad", "argnums", number) for number in listed)

    def gradient(*positional: object, **keywords: object) -> object:
        found = _gradients(f, numbers, list(positional), keywords)
        return found[0] if is_single else found

    gradient.__name__ = f"grad_{getattr(f, '__name__', 'f')}"
    return jit(gradient)


def _primal(number: int, value: object) -> Traced:
    is_array = isinstance(value, Traced | Dim | int | float | complex) or hasattr(value, "dtype")
    if not is_array or not building.is_inexact((x := arranging.lifted(value)).dtype):
        got = x.dtype if is_array else repr(value)
        raise ArgumentTypeError(f"grad: argument {number} holds {got}; expected floats")
    return x


def _real_number(value: object) -> Traced:
    if not isinstance(value, Traced | float) and not hasattr(value, "dtype"):
        raise ArgumentTypeError(f"grad: `f` returns {value!r}; expected one real number")
    if (result := arranging.lifted(value)).ndim or not dtypes.is_float(result.dtype):
        got = f"{result.dtype} of shape {result.shape}"
        raise ArgumentTypeError(f"grad: `f` returns {got}; expected one real number")
    return result


def _gradients(
    f: Callable[..., object],
    numbers: Sequence[int],
    positional: list[object],
    keywords: dict[str, object],
) -> tuple[object, ...]:
    count = len(positional)
    if not all(-count <= number < count for number in numbers):
        problem = f"grad: `argnums` is {numbers}, but the call has {count} positional arguments"
        raise ArgumentTypeError(problem)
    if len({number % count for number in numbers}) < len(numbers):
        raise ArgumentError(f"grad: `argnums` is {numbers}; expected each argument once")
    primals: list[Traced] = []
    treedefs = []
    for number in numbers:

        def take(leaf: object, number: int = number) -> bool:
            primals.extend([] if leaf is None else [_primal(number, leaf)])
            return leaf is not None

        treedefs.append(pytrees.split(positional[number], pytrees.is_result_nest, take))
    found: list[Traced] = []
    if primals:
        tape = Tape(primals)
        for x, primal in zip(tape.inputs, primals):  # Python cannot see its value, and so lose it
            x.weak, x.given_as, x.item_types = primal.weak, primal.given_as, primal.item_types
            x.memory.is_borrowed = bool(x.ndim)
        leaves = iter(tape.inputs)
        for number, treedef in zip(numbers, treedefs):
            positional[number] = pytrees.join(treedef, leaves)
        result = _real_number(swapped(f)(*positional, **keywords))
        for x, g in zip(primals, tape.pull_back([(result, building.full(result, 1))])):
            found.append(
                arranging.copy(building.full(x, 0) if g is None else building.conjugate(g))
            )
    leaves = iter(found)
    return tuple(pytrees.join(treedef, leaves) for treedef in treedefs)
