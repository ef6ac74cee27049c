"""gather_nd and scatter_nd: their arguments, and the shapes that an eager call gives them."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from mlirops import abi
from mlirops.compiler import packing
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError
from mlirops.frozen import Frozen
from mlirops.ops import arranging, broadcasts, combiners, eager, index_tuples
from mlirops.ops.entry import entry
from mlirops.trace import element, operands, options
from mlirops.trace.operands import Operand, concrete
from mlirops.trace.scalar_expr import ScalarExpr
from mlirops.trace.tracers import Dim, Shape, Traced, check_extent

_Size = TypeVar("_Size", covariant=True)

_MODES: dict[str, element.Rule] = {
    "update": lambda _, new: new,
    **{name: combiners.UFUNCS[name] for name in ("add", "mul", "min", "max")},
}


class Shaped(Protocol[_Size]):
    """An array that is concrete, traced or being emitted."""

    @property
    def shape(self) -> tuple[_Size, ...]: ...


class Indexing(NamedTuple):
    """How tuples address `data`. The fields are attributes of both ops."""

    batch_dims: int
    index_rank: int
    index_axis: int
    bounds: str
    check_first: bool = False  # for an `out`, which a bad index must leave as it was

    def outer_shape(self, indices: Shaped[_Size]) -> tuple[int | _Size, ...]:
        """The shape of `indices` without the dim that holds a tuple."""
        return tuple(indices.shape[:-1] if self.index_axis else indices.shape[1:])

    def addressed(self, data: Shaped[_Size], indices: Shaped[_Size]) -> tuple[int | _Size, ...]:
        """The shape of all that the tuples name."""
        return (*self.outer_shape(indices), *data.shape[self.batch_dims + self.index_rank :])

    def flattened(self, data: Array, indices: Array) -> list[Array]:
        """Reshapes both for an eager call: one dim for the tuples, at most one for a slice."""
        leading = self.batch_dims + self.index_rank
        width = math.prod(data.shape[leading:])
        table = (*data.shape[:leading], width) if width != 1 else data.shape[:leading]
        return [packing.contiguous(data).reshape(table), self.listed(indices)]

    def listed(self, indices: Array) -> Array:
        outer = self.outer_shape(indices)
        listed = (*outer[: self.batch_dims], math.prod(outer[self.batch_dims :]))
        tuples = (*listed, self.index_rank) if self.index_axis else (self.index_rank, *listed)
        return packing.contiguous(indices).reshape(tuples)


class GatherPlan(Frozen):
    indexing: Indexing

    def __call__(self, data: Traced, indices: Traced, *fill: Traced) -> Traced:
        shape = self.indexing.addressed(data, indices)
        check_extent("gather_nd: the result's shape", shape)
        inputs = [data, indices, *fill]
        return data.trace.record("indexing.gather", inputs, [self.indexing], (data.dtype, shape))[0]


class ScatterPlan(Frozen):
    indexing: Indexing
    mode: str  # one of `scatter_nd`'s, or the name of a ufunc
    ordered: bool
    rounded_to: DType | None = None  # a narrower dtype, to which each combined value is rounded

    def __call__(self, data: Traced, indices: Traced, updates: Traced) -> Traced:
        scatter_exprs(self.mode, data.dtype, updates.dtype)  # it refuses some dtypes
        shape = self.indexing.addressed(data, indices)
        check_extent("scatter_nd: the shape that `indices` names", shape)
        inputs = [data, indices, arranging.stretched(updates, shape)]
        return data.trace.record("indexing.scatter", inputs, [self], (data.dtype, data.shape))[0]


@functools.cache
def scatter_exprs(
    mode: str, data: DType, updates: DType, rounded_to: DType | None = None
) -> tuple[ScalarExpr, ScalarExpr]:
    """The conversion of an update, and how it is combined."""
    given, old, new = map(element.argument, (updates, data, data))
    with operands.blamed_on("scatter_nd"):
        converted, combined = given.astype(data), (_MODES.get(mode) or getattr(np, mode))(old, new)
    if rounded_to is not None:
        combined = combined.astype(rounded_to).astype(data)
    return ScalarExpr.between([given], [converted]), ScalarExpr.between([old, new], [combined])


def _gather_depth(given: int | Dim, axis: int, index_rank: int | None) -> int:
    """The length of a tuple. `given` is dim `axis` of the indices."""
    if index_rank is None:
        if isinstance(given := _specialized(given), Dim):
            raise ArgumentError(
                f"gather_nd: dim {axis} of `indices` is dynamic; expected `index_rank` to give it"
            )
        return given
    if not isinstance(given, Dim) and given != index_rank:
        raise ArgumentError(
            f"gather_nd: `index_rank` is {index_rank}; expected {given}, dim {axis} of `indices`"
        )
    return index_rank


def _scatter_depth(data: Operand, indices: Operand, axis: int, updates: Operand) -> int:
    """The length of a tuple."""
    if not isinstance(given := _specialized(indices.shape[axis]), Dim):
        return given
    if not 0 <= (implied := data.ndim + indices.ndim - 1 - updates.ndim) <= data.ndim:
        raise ArgumentError(
            f"scatter_nd: dim {axis} of `indices` is dynamic; expected `updates` to have all of "
            "its dims, so that the tuple's length follows from the ranks"
        )
    return implied


def _specialized(size: int | Dim) -> int | Dim:
    """Specializes on `size` if it is a dim of an argument of `jit`."""
    return size.specialize() if isinstance(size, Dim) and size.specialize is not None else size


def _indexing(
    op: str, data: Operand, indices: Operand, axis: int, bounds: str, depth: int, batch: int = 0
) -> Indexing:
    limit = min(data.ndim, indices.ndim - 1)
    if not 0 <= batch <= limit:
        raise ArgumentError(f"{op}: `batch_dims` is {batch}; expected 0 to {limit}")
    if not 0 <= depth <= data.ndim - batch:
        raise ArgumentError(
            f"{op}: an index tuple has length {depth} (`indices` has shape {indices.shape}); "
            f"expected at most {data.ndim - batch}, as `data` has shape {data.shape}"
        )
    if (rank := indices.ndim - 1 + data.ndim - batch - depth) > abi.MAX_RANK:
        raise ArgumentError(
            f"{op}: `indices` names an array of {rank} dims; expected at most {abi.MAX_RANK}"
        )
    indexing = Indexing(batch, depth, axis, bounds)
    if not operands.may_agree(batches := indexing.outer_shape(indices)[:batch], data.shape[:batch]):
        raise ArgumentError(
            f"{op}: the batch dims of `indices` are {batches}; "
            f"expected {data.shape[:batch]}, as in `data`"
        )
    return indexing


@entry(2)
def gather_nd(
    data: object,
    indices: object,
    batch_dims: int = 0,
    index_rank: int | None = None,
    *,
    index_axis: int = 0,
    bounds: str = "raise",
    fill_value: object = 0,
    out: object = None,
) -> Any:
    """`data[tuple(indices)]`, for each of the first `batch_dims` dims apart.

    The index tuple lies along `index_axis`, 0 or -1. `index_rank` is its length, needed only where
    that dim is dynamic. An index outside its dim raises, or `bounds` is "clip" or "fill".
    """
    op = "gather_nd"
    bounds = options.choice(op, "bounds", bounds, ("raise", "clip", "fill"))
    table = operands.read(data, f"{op}: `data`")
    tuples, axis = index_tuples.read(op, indices, index_axis)
    length = None if index_rank is None else options.integer(op, "index_rank", index_rank)
    batch = options.integer(op, "batch_dims", batch_dims)
    depth = _gather_depth(tuples.shape[axis], axis, length)
    indexing = _indexing(op, table, tuples, axis, bounds, depth, batch)
    fill = (
        [options.number_as(op, "fill_value", fill_value, table.dtype)] if bounds == "fill" else []
    )
    plan = GatherPlan(indexing._replace(check_first=bounds == "raise" and out is not None))

    def prepare() -> eager.PreparedCall:
        given = concrete(table), concrete(tuples)
        shape = indexing.addressed(*given)
        view = eager.view_for_part(given[0], math.prod(shape), given[1], out)
        flat = [given[0], indexing.listed(given[1])] if view else indexing.flattened(*given)
        operands.require_dtype_of_out(op, out, flat[0].dtype)
        call = eager.PreparedCall(plan, [*flat, *fill], shape, made_as=indexing.addressed(*flat))
        return call.reading_in_place(view) if view else call

    return eager.apply(op, plan, [table, tuples, *fill], [data, indices], prepare, out)


def _check_broadcast(updates: Operand, shape: Shape) -> None:
    padded = [1] * (updates.ndim - len(shape)) + list(shape)
    aligned = zip(reversed(updates.shape), reversed(padded))
    if not all(
        operands.is_one(size) or operands.may_agree([size], [full]) for size, full in aligned
    ):
        raise ArgumentError(
            f"scatter_nd: `updates` has shape {updates.shape}; expected it to broadcast to {shape}"
        )


@entry(3)
def scatter_nd(
    data: object,
    indices: object,
    updates: object,
    mode: str = "update",
    *,
    index_axis: int = 0,
    bounds: str = "raise",
    ordered: bool = True,
    out: object = None,
) -> Any:
    """A copy of `data` with `updates` applied at `indices`, in order. `out=data` works in place.

    `mode` is "update", "add", "mul", "min" or "max". The index tuple lies along `index_axis`, 0 or
    -1. An index outside its dim raises and changes nothing, or `bounds` is "clip" or "drop".
    """
    op = "scatter_nd"
    mode = options.choice(op, "mode", mode, tuple(_MODES))
    bounds = options.choice(op, "bounds", bounds, ("raise", "clip", "drop"))
    table = operands.read(data, f"{op}: `data`")
    tuples, axis = index_tuples.read(op, indices, index_axis)
    changes = operands.read(updates, f"{op}: `updates`")
    for name, array in (("data", table), ("updates", changes)):
        options.number_dtype(op, f"the dtype of `{name}`", array.dtype)
    if isinstance(changes, Traced):
        changes.checks.append(
            functools.partial(operands.refuse_overflow, op, "updates", dtype=table.dtype)
        )
    else:
        operands.refuse_overflow(op, "updates", updates, changes, table.dtype)
    depth = _scatter_depth(table, tuples, axis, changes)
    indexing = _indexing(op, table, tuples, axis, bounds, depth)
    _check_broadcast(changes, indexing.addressed(table, tuples))
    indexing = indexing._replace(check_first=bounds == "raise" and out is not None)
    plan = ScatterPlan(indexing, mode, options.flag(op, "ordered", ordered))

    def prepare() -> eager.PreparedCall:
        given = concrete(table), concrete(tuples)
        flat = indexing.flattened(*given)
        shapes = indexing.addressed(*given), indexing.addressed(*flat)
        flat.append(_flat_updates(concrete(changes), *shapes))
        operands.require_dtype_of_out(op, out, flat[0].dtype)
        return eager.PreparedCall(
            plan, flat, given[0].shape, made_as=flat[0].shape, may_overwrite_first=True
        )

    return eager.apply(op, plan, [table, tuples, changes], [data, indices, updates], prepare, out)


def _flat_updates(updates: Array, shape: tuple[int, ...], flat: tuple[int, ...]) -> Array:
    """`updates` broadcast to `shape`, as `flat`. A single number is left to the program."""
    if updates.size == 1:
        return packing.contiguous(updates).reshape(())
    fitted = updates.reshape(updates.shape[max(updates.ndim - len(shape), 0) :])
    return broadcasts.broadcast(fitted, shape).reshape(flat)
