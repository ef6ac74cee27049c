"""A reduction by or, min or max, as a partial result for each tile, and a reduction of those."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import rewrite, structured, tensors
from mlirops.emit.scalar import Scalar
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.passes.cpu.tuning import Tuning


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    sources, [start] = structured.operands(op)
    block, initial = rewrite.body(op), Scalar(start.owner.operands[0])
    [yielded] = rewrite.terminator(block).operands
    so_far = block.arguments[len(sources)]
    [measured] = (value for value in yielded.owner.operands if value != so_far)
    length = tensors.dim(sources[0], 0)

    def reduce_tile(number: Scalar, partials: Value) -> list[tensors.Part]:
        first, size = tensors.tile_of(number, tuning.elements_per_task, length)
        tiles = [Window([first], [size]).of(source) for source in sources]
        partial = structured.reduce(
            tiles, initial, lambda seen, *at: rewrite.inline(block, [*at, seen])[0]
        )
        window = Window([number], [1])
        return [(tensors.store(partial, window.of(partials), 0), window)]

    def combine(partial: Scalar, seen: Scalar) -> list[Scalar]:
        return rewrite.evaluate(block, [yielded], {so_far: seen, measured: partial})

    tiles = length.ceil_div(tuning.elements_per_task)
    init = tensors.allocate([tiles], initial.type)
    [partials] = tensors.forall([tiles], [init], reduce_tile, variant="partial_results")
    rewrite.replace(op, structured.generic("t", [(partials, "t")], [(start, "")], combine, "t"))
