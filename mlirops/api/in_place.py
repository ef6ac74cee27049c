"""A traced program, and its twins for arguments that are transposed or sliced."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from mlirops import abi
from mlirops.api.program import Runnable
from mlirops.compiler import strides
from mlirops.compiler.strides import Layout
from mlirops.dtypes import Array
from mlirops.ops.emission import program_of
from mlirops.runtime.arrays import inverse
from mlirops.trace import layouts
from mlirops.trace.graph import Graph

# Past this many mixes of layouts, a copy is the better buy than another compilation.
_MAX_TWINS = 16

_Twin = tuple[Callable[..., Array | tuple[Array, ...]], list[list[int]]]


class TracedProgram(Runnable):
    def __init__(self, graph: Graph, target: str) -> None:
        super().__init__(program_of(graph, lambda: graph, target))
        self._graph = graph
        self._twins: dict[tuple[Layout | None, ...], _Twin] = {}

    @functools.cached_property
    def _read_whole(self) -> set[int]:
        return layouts.read_whole(self._graph)

    def _view(self, number: int, argument: object) -> strides.View | None:
        """A slice that the program would have to copy is copied sooner before the call."""
        view = strides.view_of(argument)
        return None if view and view.window and number in self._read_whole else view

    def _twin(self, key: tuple[Layout | None, ...]) -> _Twin | None:
        if key not in self._twins and len(self._twins) < _MAX_TWINS:
            graph, orders = layouts.in_memory_order(layouts.of_parents(self._graph, key))
            if len(graph.signature.arguments) + len(orders) <= abi.MAX_ARRAYS:
                native = program_of(graph, lambda: graph, "cpu").bind()
                self._twins[key] = native, list(map(inverse, orders))
        return self._twins.get(key)

    def _call_slowly(self, arguments: Sequence[object]) -> object:
        views = [self._view(*each) for each in enumerate(arguments)]
        key = tuple(view and view.layout for view in views)
        if self._target != "cpu" or not any(key) or (twin := self._twin(key)) is None:
            return super()._call_slowly(arguments)
        given = [
            view.parent(self._checked(*each)) if view else self._prepare(*each)
            for view, each in zip(views, enumerate(arguments))
        ]
        native, orders = twin
        results = native(*given, *(each for view in views if view for each in view.window))
        flat = results if isinstance(results, tuple) else (results,)
        return tuple(result.transpose(order) for result, order in zip(flat, orders))
