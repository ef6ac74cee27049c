"""Rows that are narrower than a vector, without masks, which some CPUs are slow at."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import control, native, rewrite, tensors, types, vectors
from mlirops.emit.context import error_at
from mlirops.emit.scalar import Scalar, select


def overrun_rows(module: ir.Module) -> None:
    """In loops marked `mlirops.overrun`, moves whole vectors for as long as later rows have room.

    A store then spoils the start of the following rows, which the next iterations put right.
    """
    for loop in rewrite.marked(module, "overrun"):
        if loop.name != "scf.for" or loop.operands[0].type != types.index():
            raise error_at(loop, "cannot overrun its rows: expected an scf.for over an index")
        with rewrite.before(loop):
            middle = Scalar(loop.operands[1])
            for transfer in _masked_rows(loop):
                middle = middle.min(_end_of_room(loop, transfer))
            early = rewrite.clone(loop, {})
        early.operands[1] = loop.operands[0] = middle.value
        for number, carried in enumerate(early.results, 3):
            loop.operands[number] = carried
        for transfer in _masked_rows(early):
            _unmask(transfer)


def _masked_rows(loop: ir.Operation) -> list[ir.Operation]:
    """The stride-1 transfers in the loop's own body that have one mask for all iterations."""
    transfers = rewrite.find(loop, "vector.transfer_read", "vector.transfer_write")
    outer = rewrite.outer_values(loop)
    steady = (op for op in transfers if op.parent == loop and op.operands[-1] in outer)
    rows = (op for op in steady if vectors.first_lanes_of(op) is not None)
    return [op for op in rows if tensors.last_stride(vectors.array_of(op)) == 1]


def _lanes(transfer: ir.Operation) -> int:
    return int(ir.VectorType(transfer.operands[-1].type).shape[0])


def _end_of_room(loop: ir.Operation, transfer: ir.Operation) -> Scalar:
    """The first iteration that needs its mask. Only rows that lie end to end have room."""
    block, (start, stop, step) = rewrite.body(loop), map(Scalar, list(loop.operands)[:3])

    def address(iteration: Scalar) -> Scalar:
        operands, given = vectors.array_and_indices(transfer), {block.arguments[0]: iteration}
        buffer, *at = control.unwrap(rewrite.evaluate(block, operands, given))
        return native.element_address(buffer, at)

    width = vectors.first_lanes_of(transfer)
    assert width is not None
    row_bytes = width * types.byte_size(tensors.element_type(vectors.array_of(transfer)))
    adjoin = (address(start + step) - address(start)).eq(native.word(row_bytes)) & (width > 0)
    iterations = (stop - start).max(0).ceil_div(step) - (_lanes(transfer) - 1) // width.max(1)
    return start + select(adjoin, iterations.max(0), 0) * step


def _unmask(transfer: ir.Operation) -> None:
    (buffer, *at), lanes = vectors.array_and_indices(transfer), _lanes(transfer)
    with rewrite.before(transfer):
        whole = ir.MemRefType.get([lanes], tensors.element_type(buffer))
        view = native.buffer_at(native.element_address(buffer, at), whole, [lanes])
        if transfer.results:
            rewrite.replace(transfer, [vectors.load(view, [0], lanes)])
        else:
            vectors.store(Scalar(transfer.operands[0]), view, [0])
            transfer.erase()
