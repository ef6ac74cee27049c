"""A finished task graph as a leaf of Dask's array expressions."""

from __future__ import annotations

from dask.array._array_expr._io import FromGraph
from dask.array.core import Array as GraphArray
from dask.array.core import finalize
from dask.core import flatten


class GraphExpression(FromGraph):
    @classmethod
    def of(cls, x: GraphArray) -> GraphExpression:
        """Wraps `x` and keeps its token, or Dask would hash the whole graph with its data."""
        keys, (stage, _, token) = list(flatten(x.__dask_keys__())), x.name.rpartition("-")
        return cls(x.dask, x._meta, x.chunks, keys, f"{stage}-array", _determ_token=token)

    def finalize_compute(self) -> FromGraph:
        """Joins the chunks in one task. Dask would rechunk, which fails on unknown sizes."""
        key = (f"joined-{self._name}", *[0] * self.ndim)
        graph = self._layer() | {key: (finalize, self.__dask_keys__())}  # type: ignore[no-untyped-call]
        whole = tuple((size,) for size in self.shape)
        return FromGraph(graph, self._meta, whole, [key], "finalize", _determ_token=self._name)
