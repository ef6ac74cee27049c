"""A traced program, and its twins for arguments that are transposed or sliced."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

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

_Call = Callable[..., object]
_Twin = tuple[Callable[..., Array | tuple[Array, ...]], list[list[int]]]


class TracedProgram(Runnable):
    def __init__(self, graph: Graph, target: str) -> None:
        super().__init__(program_of(graph, lambda: graph, target))
        self._graph = graph
        self._twins: dict[tuple[Layout | None, ...], _Twin] = {}
        self._latest: tuple[object, _Call | None] = None, None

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

    def _plan(self, arguments: Sequence[object]) -> _Call | None:
        """How to call a twin on arguments of these shapes and strides, if there is one."""
        views = [self._view(*each) for each in enumerate(arguments)]
        key = tuple(view and view.layout for view in views)
        if self._target != "cpu" or not any(key) or (twin := self._twin(key)) is None:
            return None
        (native, orders), windows = twin, [each for view in views if view for each in view.window]

        def call(*given: Array) -> object:
            parents = [view.parent(x) if view else x for view, x in zip(views, given)]
            if (results := native(*parents, *windows)) is NotImplemented:
                each = zip(views, parents, itertools.count())
                parents = [x if view else self._prepare(n, x) for view, x, n in each]
                results = native(*parents, *windows)
            if isinstance(results, tuple):
                return tuple(map(np.ndarray.transpose, results, orders))
            return results.transpose(orders[0])

        return call

    def _call_slowly(self, arguments: Sequence[object]) -> object:
        key = [(x.dtype, x.shape, x.strides) if type(x) is np.ndarray else None for x in arguments]
        known, call = self._latest
        if key != known:
            self._latest = key, (call := self._plan(arguments))
        return call(*arguments) if call else super()._call_slowly(arguments)
