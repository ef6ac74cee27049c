"""What the forms of a gather and a scatter share: the rows that their tuples name, tile by tile."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlir import ir

from mlirops.dialect.indexing import NO_ROW
from mlirops.emit import control, machine, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, boolean, constant, index, select
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.gather import tile_of_rows


def plain_rank(rows: Value) -> int:
    """The length of the tuples, if their rows take no more than bounds and strides; else 0."""
    op = rows.owner.operation
    is_plain = rewrite.attribute(op, "mlirops.rows") == "plain"
    return len(structured.operands(op)[0]) if is_plain else 0


def for_each_point(
    rows: Value, table: Value, span: tuple[Scalar, Scalar], use: control.Body, tuning: Tuning
) -> None:
    """Emits `use(number, row)` for each tuple in order, of a `span` of at most `rows_per_tile`."""
    start, size = span
    op, rank, done = rows.owner.operation, plain_rank(rows), index(0)
    if 1 <= rank <= tuning.straight_up_to_rank:
        # Cache misses overlap best with little between them, and a longer tuple takes more.
        is_profitable = (tensors.byte_count(table) <= tuning.l2_bytes) | (rank == 1)
        done = _straight_from_tuples(op, start, select(is_profitable, size, 0), use, tuning)
    left = (size - done).min(tuning.rows_per_tile)  # a visible bound puts the tile on the stack
    tile = tile_of_rows(rows, start + done, left)
    with control.loop(0, left) as number:
        rewrite.mark(control.enclosing_op(), "unrolled")
        use(done + number, tensors.load(tile, number))


def _straight_from_tuples(
    rows: ir.Operation, start: Scalar, size: Scalar, use: control.Body, tuning: Tuning
) -> Scalar:
    """Goes on until an index is negative or too large. Returns how many tuples are done.

    No index is counted from the end here, so a negative one is out of bounds too.
    """
    columns, block = structured.operands(rows)[0], rewrite.body(rows)

    def take(number: Scalar, count: int) -> Any:
        if not count:
            return [number, boolean(True)]
        given = {test.result: boolean(False) for test in rewrite.marked(rows, "from_end")}
        given |= {a: tensors.load(x, start + number) for a, x in zip(block.arguments, columns)}
        [row] = rewrite.evaluate(block, list(rewrite.terminator(block).operands), given)

        def go_on() -> Any:
            use(number, row)
            return take(number + 1, count - 1)

        is_found = machine.likely(row.ne(NO_ROW))
        return control.branch(is_found, go_on, lambda: [number, boolean(False)])

    unroll = tuning.points_per_iteration
    more = lambda number, fits: fits & (number <= size - unroll)  # noqa: E731
    done: Scalar = control.repeat([0, boolean(True)], more, lambda n, _: take(n, unroll))[0]
    return done


def row_prefetcher(flat: Value, width: Scalar, tuning: Tuning) -> Callable[[Scalar], None]:
    """What asks for the start of a row of `flat`, unless all of that stays in cache."""
    size = (width * types.byte_size(tensors.element_type(flat))).min(tuning.row_bytes_ahead)
    size = select(tensors.byte_count(flat) > tuning.l2_bytes, size, 0)
    return lambda row: machine.prefetch_range(flat, row * width, size)


class LateCheck:
    """Takes the place of the pass that checks all tuples first, where the op allows.

    The kernels, which read the tuples anyway, raise a flag when they meet NO_ROW.
    """

    def __init__(self, op: ir.Operation) -> None:
        self._report = next(iter(rewrite.marked(op.parent, "may_wait")), None)
        if self._report is not None:
            self._flag = tensors.buffer([], types.integer(32))
            tensors.store(constant(0, types.integer(32)), self._flag)

    def tasks(self, count: Scalar, work: Scalar) -> Scalar:
        """How many tuples to visit: none if there is no `work`, unless they must be checked."""
        return count * (work.min(1) if self._report is None else index(1))

    def record_miss(self) -> None:
        if self._report is not None:
            tensors.store(constant(1, types.integer(32)), self._flag)

    def unless_missing(self, row: Scalar, work: Callable[[], None]) -> None:
        control.branch(machine.likely(row.ne(NO_ROW)), work, self.record_miss)

    def finish(self) -> None:
        if self._report is None:
            return
        flagged = tensors.load(self._flag).ne(0)
        self._report.operands[0] = flagged.value
        self._report.move_after(flagged.value.owner)
        [early] = rewrite.marked(self._report.parent, "reduce")
        del early.attributes["mlirops.reduce"]  # it is dead now, and needs no variants
