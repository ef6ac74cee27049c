"""From a Python function to a module."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlirops.api.capture import live
from mlirops.api.graph import Graph
from mlirops.api.recording import Trace
from mlirops.api.symbolic import Tensor
from mlirops.errors import ArgumentTypeError
from mlirops.runtime import arrays, libraries
from mlirops.runtime.locks import compiling, import_late
from mlirops.runtime.stacks import on_a_large_stack

if TYPE_CHECKING:
    from mlir import ir

# Any other module is the user's own IR, which may crash MLIR.
emitted: weakref.WeakSet[ir.Module] = weakref.WeakSet()


@arrays.refuses_deep("build: an argument")
def build(function: Callable[..., Any], *arguments: Tensor) -> ir.Module:
    """Calls `function` on stand-ins for `arguments`, and returns its ops as an MLIR module."""
    if not callable(function):
        raise ArgumentTypeError(f"build: `function` is {function!r}; expected a function")
    for number, argument in enumerate(arguments):
        if not isinstance(argument, Tensor):
            got = type(argument).__name__
            raise ArgumentTypeError(f"build: argument {number} is a {got}; expected a mo.Tensor")
    with live.refusing_type_tests():
        graph = Trace(libraries.NUMPY).run(function, arguments)
    return module_of(graph)


@on_a_large_stack
def module_of(graph: Graph) -> ir.Module:
    with compiling:
        module: ir.Module = import_late("mlirops.api.tracing.function").emit(graph)
    emitted.add(module)
    return module
