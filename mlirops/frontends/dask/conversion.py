"""Dask has two array classes: one holds a task graph and the other, with query planning, an
expression. The ops work on the first, which exists in both modes, and convert at their edges.
"""

from __future__ import annotations

import dask.array as da
from dask.array.core import Array as GraphArray
from dask.core import flatten


def to_graph(x: da.Array) -> GraphArray:
    """`x` as the class that holds a graph. An expression is lowered, which may rename chunks."""
    name, *_ = next(flatten(x.__dask_keys__()))
    return GraphArray(x.__dask_graph__(), name, x.chunks, meta=x._meta)


def from_graph(x: GraphArray) -> da.Array:
    """As the class that `dask.array` exports."""
    if da.Array is GraphArray:
        return x
    from mlirops.frontends.dask.expression import GraphExpression  # older releases have none

    result: da.Array = da.Array(GraphExpression.of(x))  # type: ignore[call-arg]
    return result
