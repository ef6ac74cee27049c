"""From a Python function to a module."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from mlirops.errors import ArgumentTypeError
from mlirops.ops.emission import module_of
from mlirops.runtime import arrays, libraries
from mlirops.trace import refusals
from mlirops.trace.capture import live
from mlirops.trace.capture.live_swaps import swapped
from mlirops.trace.graph import Graph
from mlirops.trace.policies import policies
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
    return module_of(_graph_of(function, arguments))


def _graph_of(function: Callable[..., object], arguments: Sequence[Tensor]) -> Graph:
    failures: list[Exception] = []
    for policy in policies():
        trace = Trace(libraries.NUMPY)
        trace.policy = policy
        try:
            with live.refusing_blind_tests(everywhere=True):
                return trace.run(swapped(function), arguments)
        except ArgumentTypeError as error:
            failures.append(error)
    raise max(failures, key=refusals.progress)
