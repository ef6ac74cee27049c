"""What gather_nd and scatter_nd share: index tuples, their bounds, and the rows that they name.

`data` is seen as a table with one row for each position in its batch dims and its indexed dims.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from mlir import ir

from mlirops.dialect import fusion
from mlirops.dialect.op import Op
from mlirops.dialect.require import require
from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, boolean, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value

NO_ROW = -1
Size = TypeVar("Size")


class IndexedOp(Op):
    """Its first operands are `data` and `indices`."""

    @property
    def data(self) -> Value:
        return self.operation.operands[0]

    @property
    def indices(self) -> Value:
        return self.operation.operands[1]

    @property
    def indexed_dims(self) -> range:
        batch = self.get("batch_dims", 0)
        return range(batch, batch + self.get("index_rank"))

    def outer_dims(self, indices_shape: Sequence[Size]) -> list[Size]:
        """The dims of `indices` that hold no tuple."""
        return list(indices_shape[:-1] if self.get("index_axis") == -1 else indices_shape[1:])

    def addressed(self, shape_of: Callable[[Value], Sequence[Size]]) -> list[Size]:
        """The shape of all that the tuples name."""
        return [
            *self.outer_dims(shape_of(self.indices)),
            *shape_of(self.data)[self.indexed_dims.stop :],
        ]

    def verify_indices(self) -> None:
        data = self.check_tensor("'data'", self.data.type)
        indices = self.check_tensor("'indices'", self.indices.type)
        self.check(
            isinstance(indices.element_type, ir.IntegerType) and indices.rank,
            f"'indices' has type {indices}; expected integers, and a rank of at least 1",
        )
        axis, batch, depth = (self.get(n, 0) for n in ("index_axis", "batch_dims", "index_rank"))
        self.check(axis in (0, -1), f"'index_axis' is {axis}; expected 0 or -1")
        maximum = min(data.rank, indices.rank - 1)
        self.check(0 <= batch <= maximum, f"'batch_dims' is {batch}; expected 0 to {maximum}")
        maximum = data.rank - batch
        self.check(0 <= depth <= maximum, f"'index_rank' is {depth}; expected 0 to {maximum}")
        outer = data.shape[:batch] + self.outer_dims(indices.shape)[batch:]
        self.check_shape("'indices'", indices.shape, [*outer, depth] if axis else [depth, *outer])

    def index_reader(self) -> fusion.Elementwise:
        return fusion.producers(self.operation, [self.indices], fusion.on_real_numbers)

    def table_runs(self) -> list[int]:
        """The runs of dims that merge `data` into a table, which is 1-D for single elements."""
        leading, rank = self.indexed_dims.stop, tensors.rank(self.data)
        return [leading, rank - leading] if leading < rank else [leading]

    def outer_runs(self) -> list[int]:
        return [tensors.rank(self.indices) - 1, *self.table_runs()[1:]]

    def tuple_arguments(self, reader: fusion.Elementwise) -> list[control.Carried]:
        """Checks the dims of `indices`, and returns the arguments of `Tuples`."""
        op, axis, dims = self.short_name, self.get("index_axis", 0), self.indexed_dims
        length = tensors.dim(self.indices, axis)
        where = f"{op}: dim {axis} of `indices` is "
        require(length.eq(len(dims)), where, length, f"; expected {len(dims)}, the tuple's length")
        outer, sizes = (
            list(map(index, shape))
            for shape in (self.outer_dims(tensors.shape(self.indices)), tensors.shape(self.data))
        )
        for number, (got, expected) in enumerate(zip(outer, sizes[: dims.start])):
            where = f"{op}: batch dim {number} of `indices` is "
            require(got.eq(expected), where, got, "; expected ", expected, ", as in `data`")
        counts = [tensors.product(outer), tensors.product(outer[dims.start :])]
        return [*counts, *sizes[dims.start : dims.stop], *map(tensors.flatten, reader.arrays)]


class Tuples:
    """`count` index tuples, `per_batch` for each batch, into dims of `sizes`."""

    def __init__(
        self,
        op: IndexedOp,
        reader: fusion.Elementwise,
        count: Scalar,
        per_batch: Scalar,
        *rest: Any,
    ) -> None:
        sizes, sources = rest[: len(op.indexed_dims)], rest[len(op.indexed_dims) :]
        self._op, self._reader, self._per_batch, self._sizes = op, reader, per_batch, sizes
        self.count, self._unsigned = count, op.get("unsigned", False)
        self._bounds, self._interleaved = op.get("bounds", "raise"), op.get("index_axis") == -1
        step = len(sizes) if self._interleaved else 1
        self._columns = [
            Window([self._position(index(0), number)], [count], [step]).of(flat)
            for number in range(len(sizes))
            for flat in sources
        ]

    def _tuple(self, loaded: Sequence[Scalar]) -> list[Scalar]:
        """Computes an index tuple from one element of each of the columns."""
        count = len(self._reader.arrays)
        return [self._reader.apply(loaded[n : n + count])[0] for n in range(0, len(loaded), count)]

    def _position(self, tuple_number: Scalar, number: int) -> Scalar:
        if self._interleaved:
            return tuple_number * len(self._sizes) + number
        return self.count * number + tuple_number

    def _wrapped(self, given: Scalar, size: Scalar) -> Scalar:
        """Wraps a negative index. It is unsigned, so one before the start is too large as well."""
        at = index(given.as_unsigned(self._unsigned))
        if self._unsigned:
            return at.as_unsigned()
        from_end = at < 0
        rewrite.mark(from_end.value.owner.operation, "from_end")  # a variant may leave it out
        return select(from_end, at + size, at).as_unsigned()

    def is_outside(self, given: Sequence[Scalar]) -> Scalar:
        each = (self._wrapped(at, size) >= size for at, size in zip(given, self._sizes))
        return functools.reduce(operator.or_, each, boolean(False))

    def _any_outside(self, *loaded: Scalar) -> Scalar:
        return self.is_outside(self._tuple(loaded))

    def clipped(self, given: Sequence[Scalar]) -> list[Scalar]:
        """A tuple within dims that are not empty. It is the nearest only if the op clips."""
        wrapped = list(map(self._wrapped, given, self._sizes))
        if self._bounds == "clip" and not self._unsigned:
            wrapped = [at.as_unsigned(False).max(0) for at in wrapped]
        return [at.min(size - 1).as_unsigned(False) for at, size in zip(wrapped, self._sizes)]

    def require_in_bounds(self) -> None:
        if self._bounds == "raise" and self._sizes:
            with control.when(structured.any_of(self._columns, self._any_outside, reduce=True)):
                if not self._op.get("check_first"):
                    rewrite.mark(control.enclosing_op(), "may_wait")
                bad = structured.first_where(self._columns, self._any_outside)
                self.report(bad, self._tuple([tensors.load(x, bad) for x in self._columns]))
        self.require_rows_to_clip_to()

    def require_rows_to_clip_to(self) -> None:
        if self._bounds == "clip":
            for dim, size in zip(self._op.indexed_dims, self._sizes):
                empty = f": dim {dim} of `data` is 0, so no index can be clipped to it"
                require(size.ne(0) | self.count.eq(0), self._op.short_name, empty, error="index")

    def report(self, bad: Scalar, given: Sequence[Scalar]) -> None:
        """Raises for tuple number `bad`, if it is outside."""
        for number, (at, size) in enumerate(zip(given, self._sizes)):
            require(
                self._wrapped(at, size) < size,
                *(f"{self._op.short_name}: `indices` holds ", at.as_unsigned(self._unsigned)),
                *(" at flat position ", self._position(bad, number), ", which is out of bounds "),
                *(f"for dim {self._op.indexed_dims[number]} of `data`, of size ", size),
                error="index",
            )

    def rows(self) -> Value:
        """Each tuple's row, or NO_ROW: even checked indices might have changed since."""
        clips = self._bounds == "clip"

        def row_of(*loaded: Scalar) -> list[Scalar]:
            row = (
                structured.position(0) // self._per_batch
                if self._op.get("batch_dims")
                else index(0)
            )
            for at, size in zip(self._tuple(loaded), self._sizes):
                at = self._wrapped(at, size)
                if clips and not self._unsigned:
                    at = at.as_unsigned(False).max(0)
                row = row * size + (at.min(size - 1) if clips else at)
            return [row if clips else select(self._any_outside(*loaded), NO_ROW, row)]

        init = tensors.empty([self.count], types.index())
        # A plain row is cheap enough to work out one at a time.
        is_plain = not (clips or self._op.get("batch_dims") or self._reader.ops)
        kind = "plain" if is_plain else "computed"
        return structured.elementwise(self._columns, [init], row_of, rows=kind)[0]
