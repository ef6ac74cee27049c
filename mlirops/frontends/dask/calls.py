"""Abstract evaluation: the op runs on tracers, so it checks the call and gives the result types."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import Array as GraphArray
from dask.base import tokenize

from mlirops import dtypes
from mlirops.errors import ArgumentTypeError
from mlirops.frontends.dask.chunks import is_known
from mlirops.frontends.dask.conversion import from_graph, to_graph
from mlirops.ops import index_tuples
from mlirops.runtime import arrays, libraries
from mlirops.trace.recorder import Trace
from mlirops.trace.tracers import Tensor, Traced


def _is_lazy(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_lazy, value))
    return arrays.is_lazy(value)


def _is_option(name: str, value: object) -> bool:
    """Whether an argument that could be a Dask array goes to the op as it is."""
    if name == "like":  # only its shape is wanted
        return not _is_lazy(value)
    if name in ("a", "b", "initial") and type(value) in (int, float, complex):
        return True  # as an array, it would widen the dtype
    return value is None and name in ("sorter", "segments", "initial")


def _lazy(value: object, what: str) -> da.Array:
    """An array that is in memory becomes one chunk."""
    if isinstance(value, Traced):
        raise ArgumentTypeError(
            f"{what} is traced, beside a Dask array; a compiled function has no Dask form"
        )
    if not arrays.is_lazy(value):
        value = da.from_array(arrays.on_host(arrays.as_array(value, what)), chunks=-1)
    if not isinstance(value, da.Array | GraphArray):
        got = f"{type(value).__module__}.{type(value).__name__}"
        raise ArgumentTypeError(
            f"{what} is a {got}, which has no Dask form; expected a Dask array. If its values "
            "alone are meant, pass the one that it holds, as x.data or x.to_dask_array()"
        )
    if type(value._meta) is not np.ndarray:
        got = type(value._meta).__name__
        raise ArgumentTypeError(f"{what} has chunks of type {got}; expected plain NumPy arrays")
    dtypes.resolve(value.dtype, f"{what}'s dtype")
    return to_graph(value)


class Call:
    """`arrays` has the Dask arrays by argument: one each, or the members of a tuple."""

    def __init__(
        self,
        op: Callable[..., object],
        given: Sequence[object],
        named: dict[str, object],
        names: Sequence[str],
    ) -> None:
        self.op, self.function = op.__name__, op
        bound = inspect.signature(op).bind(*given, **named)
        bound.apply_defaults()
        self.options = dict(bound.arguments)
        if self.options.pop("out", None) is not None:
            raise ArgumentTypeError(f"{self.op}: `out` has no Dask form; use dask.array.store")
        values = {name: self.options.pop(name) for name in names}
        for name in [name for name, value in values.items() if _is_option(name, value)]:
            self.options[name] = values.pop(name)
        for name in filter(lambda name: _is_lazy(self.options[name]), self.options):
            raise ArgumentTypeError(
                f"{self.op}: `{name}` is a Dask collection; expected a value that is computed"
            )
        self.tuples = {name for name, value in values.items() if self._is_tuple(name, value)}
        self.arrays = {name: self._read(name, value) for name, value in values.items()}

        self.inputs = [x for members in self.arrays.values() for x in members]
        types = [
            Tensor([n if is_known(n) else None for n in x.shape], x.dtype) for x in self.inputs
        ]
        recorded = Trace(libraries.NUMPY).run(self._evaluate, types)
        self.steps, self._nesting = recorded.steps, recorded.signature.nesting
        self.dtypes = [result.dtype for result in recorded.signature.results]
        # A combiner is known by its recording, since a function's name or code says too little.
        meaning = repr([(step.emitter, step.options) for step in recorded.steps])
        self.token = tokenize(meaning, [(x.name, x.chunks) for x in self.inputs])

    def _is_tuple(self, name: str, value: object) -> bool:
        if name == "indices":
            return isinstance(value, list | tuple) and _is_lazy(value)
        return name == "x" and self.op in ("scan", "exclusive_scan") and isinstance(value, tuple)

    def _read(self, name: str, value: Any) -> list[da.Array]:
        if name == "indices" and not _is_lazy(value):
            value, _ = index_tuples.read(self.op, value, self.options["index_axis"])
        members = value if name in self.tuples else [value]
        return [_lazy(each, f"{self.op}: `{name}`") for each in members]

    def _evaluate(self, *tracers: Traced) -> object:
        waiting = iter(tracers)
        groups = {name: tuple(next(waiting) for _ in xs) for name, xs in self.arrays.items()}
        given = {name: xs if name in self.tuples else xs[0] for name, xs in groups.items()}
        return self.function(**given, **self.options)

    def nested(self, results: Sequence[da.Array], nesting: Any = None) -> object:
        """The results in the tuples that the op returns."""
        nesting = self._nesting if nesting is None else nesting
        if isinstance(nesting, list):
            return tuple(self.nested(results, item) for item in nesting)
        return from_graph(results[nesting])
