"""From a Python function to a module."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from mlirops.errors import ArgumentTypeError
from mlirops.ops.emission import module_of
from mlirops.runtime import arrays, libraries
from mlirops.trace.capture import live
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Tensor

if TYPE_CHECKING:
    from mlir import ir


@arrays.refuses_deep("build: an argument")
def build(function: Callable[..., object], *arguments: Tensor) -> ir.Module:
    """Calls `function` on tracers for `arguments`, and returns its ops as an MLIR module."""
    if not callable(function):
        raise ArgumentTypeError(f"build: `function` is {function!r}; expected a function")
    for number, argument in enumerate(arguments):
        if not isinstance(argument, Tensor):
            got = type(argument).__name__
            raise ArgumentTypeError(f"build: argument {number} is a {got}; expected a mo.Tensor")
    with live.refusing_type_tests():
        graph = Trace(libraries.NUMPY).run(function, arguments)
    return module_of(graph)
