"""A traced call as a primitive of PyTorch or JAX, which differentiate, batch and compile it.

`jit` gets here when a framework tracks one of its arrays. The frontends ask a `Staged` for its
result's shapes and for its transforms, each of which is a `Staged` again.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.api.in_place import TracedProgram
from mlirops.api.program import Runnable, run_as
from mlirops.dtypes import Array
from mlirops.errors import RUN_TIME_ERRORS
from mlirops.ops import dispatch
from mlirops.runtime import arrays, libraries
from mlirops.runtime.libraries import Tracked
from mlirops.trace import graph as graphs
from mlirops.trace.graph import Graph, Size
from mlirops.trace.outcomes import OTHER_SIZES
from mlirops.transforms import batching, pullback
from mlirops.transforms.replay import decoded


class DataDependentError(Exception):
    """A size that is known only when the program has run."""


class Sizes:
    """The sizes of a graph for these operands, which are arrays or ints. Either may be symbolic."""

    def __init__(self, graph: Graph, operands: Sequence[Any]) -> None:
        self._graph, self._operands = graph, operands
        self._known: dict[Size, Any] = {}

    def of(self, size: Size, unknown: Callable[[], object] | None = None) -> Any:
        """`unknown` makes a symbol for a size that depends on the data."""
        for each in graphs.needed_for(size, self._graph.sizes, self._known):
            name, *operands = self._graph.sizes[each.number]
            left, right = decoded(tuple(operands), self._known.__getitem__)
            given = None if name in graphs.ARITHMETIC or left >= len(self._operands) else left
            found: Any
            if name in graphs.ARITHMETIC:
                found = graphs.ARITHMETIC[name](left, right)
                found = int(bool(found)) if name.endswith(("less", "greater", "equal")) else found
            elif given is not None and name == "dim":
                found = self._operands[given].shape[right]
            elif given is not None and not hasattr(self._operands[given], "shape"):
                found = self._operands[given]
            elif unknown is None:
                raise DataDependentError
            else:
                found = unknown()
            self._known[each] = found
        return self._known[size]

    def check(self, everything: bool) -> None:
        """Runs the checks that need no data; or only those of what the trace took from its call."""
        for step in self._graph.steps:
            if step.emitter == "shapes.require_between" and (
                everything or OTHER_SIZES in step.options
            ):
                try:
                    value, lowest, highest, message, error = decoded(step.options, self.of)
                except DataDependentError:
                    continue
                if not lowest <= value <= highest:
                    raise RUN_TIME_ERRORS[error]("".join(map(str, message)))

    def result_shapes(self, unknown: Callable[[], object] | None = None) -> list[tuple[Any, ...]]:
        shapes = [tuple(getattr(each, "shape", ())) for each in self._operands]
        shapes += [shape for step in self._graph.steps for _, shape in step.results]
        return [decoded(shapes[n], lambda x: self.of(x, unknown)) for n in self._graph.returned]


class Staged:
    """A graph with a flat list of results. It compiles nothing until it is run."""

    def __init__(self, graph: Graph) -> None:
        flat = graph.signature._replace(nesting=list(range(len(graph.returned))))
        self.graph, self.name = graph._replace(signature=flat), flat.name
        self._programs: dict[str, Runnable] = {}
        self.pullback, self.batched = (
            functools.cache(self._pullback),
            functools.cache(self._batched),
        )

    def __repr__(self) -> str:
        return self.name

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.graph).encode(errors="replace")).hexdigest()

    def run(self, library: libraries.Library, operands: Sequence[object]) -> tuple[Any, ...]:
        inputs = [arrays.as_array(each, f"{self.name}: an argument") for each in operands]
        if (target := arrays.target_for(inputs)) not in self._programs:
            self._programs[target] = TracedProgram(self.graph, target)
        results: tuple[Any, ...] = run_as(self._programs[target], library, inputs)
        return results

    def _pullback(
        self, wanted: tuple[bool, ...], given: tuple[bool, ...], as_jax: bool
    ) -> Backward:
        return Backward(pullback.pullback(self.graph, wanted, given, as_jax))

    def _batched(self, flags: tuple[bool, ...]) -> tuple[Staged, tuple[bool, ...]] | None:
        """With which of its results are batched. None if the examples must run one by one."""
        try:
            graph, are_batched = batching.batched(self.graph, flags)
        except batching.NoRuleError:
            return None
        return Staged(graph), are_batched


class Backward:
    """A call's backward pass. Its arguments and its results are numbered together."""

    def __init__(self, found: pullback.Pullback) -> None:
        self._found, self._function = found, Staged(found.graph)
        self.reads = found.reads if found.gives else ()

    def __call__(
        self,
        run: Callable[[Staged, Sequence[Any]], Sequence[Any]],
        saved: Mapping[int, object],
        shapes: Sequence[Sequence[object]],
        cotangents: Sequence[object],
    ) -> dict[int, Any]:
        """The gradients that are not 0, by argument. `saved` has what it `reads` of the call."""
        if not self._found.gives:
            return {}
        known = {**saved, **dict(enumerate(cotangents, len(shapes)))}
        every = [*shapes, *(getattr(each, "shape", ()) for each in cotangents)]
        sizes = [every[number][axis] for number, axis in self._found.measures]
        found = run(self._function, [*(known[number] for number in self.reads), *sizes])
        return dict(zip(self._found.gives, found))


class InFramework(Runnable):
    """What `jit` runs in place of a program: it hands the graph and the arrays to the framework."""

    def __init__(self, graph: Graph) -> None:
        self._signature, self._function = graph.signature, Staged(graph)
        self._native = self._call

    def _call(self, *inputs: Array | Tracked) -> tuple[object, ...]:
        name = next(each.frontend for each in inputs if isinstance(each, Tracked))
        return tuple(dispatch.frontend(name).run(self._function, list(map(_operand, inputs))))


def _operand(array: Array | Tracked) -> object:
    """A framework's array, an int that may be a size, or an array that the framework must take."""
    if isinstance(array, Tracked):
        return array.value
    is_int = type(array) is np.ndarray and not array.ndim and array.dtype == np.int64
    return int(array) if is_int else array


def _option(op: str, name: str, value: Any) -> object:
    """An op's option in a spelling that `jit` takes for a constant, and not for an array."""
    if name in ("shape", "identity", "dtype") and np.iterable(value) and type(value) is not str:
        return tuple(_option(op, name, each) for each in value)
    if name == "dtype" and value is not None:
        return dtypes.resolve(value, f"{op}: `dtype`")
    is_number = name in ("shape", "identity", "fill_value") and getattr(value, "ndim", 1) == 0
    return arrays.on_host(arrays.as_array(value, f"{op}: `{name}`"))[()] if is_number else value


_signature = functools.cache(inspect.signature)


def op_arguments(
    op: Callable[..., object], given: Sequence[object], named: Mapping[str, object]
) -> dict[str, object]:
    """The arguments of a call of an op, for `jit` of that op."""
    bound = _signature(op).bind(*given, **named).arguments
    return {name: _option(op.__name__, name, value) for name, value in bound.items()}
