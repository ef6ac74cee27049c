"""Range ops: tuned code that the transform dialect can tile like any other linalg op.

A range op is a 1-D `linalg.generic` whose body computes `size` results from its index on. Its
operand `size` is 1, so it means what any generic does. Once the schedule has tiled it, each tile
becomes one run of the body, with the size of that tile.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.context import run_upstream
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.types import Value


def compute(target: Value, body: Callable[[Scalar, Scalar, Value], Value], variant: str) -> Value:
    """`body(start, size, part)` returns `part` with that range of the 1-D `target` in it."""

    def one(size: Scalar, _: Scalar) -> list[Scalar]:
        part = tensors.allocate([size], tensors.element_type(target))
        rewrite.mark(part.owner.operation, "part")
        return [tensors.load(body(structured.position(0), size, part), 0)]

    ins, outs = [(index(1).value, "")], [(target, "i")]
    return structured.generic("i", ins, outs, one, range=True, variant=variant)[0]


def run(count: Scalar, body: Callable[[Scalar, Scalar], None], variant: str) -> None:
    """For a `body(start, size)` that writes to buffers. No two ranges may write the same index."""

    def one(size: Scalar, _: Scalar) -> list[Scalar]:
        body(structured.position(0), size)
        return []

    ins = [(index(1).value, ""), (tensors.empty([count], types.integer(8)), "i")]
    structured.generic("i", ins, [], one, range=True, variant=variant)


def expand(module: ir.Module) -> None:
    """Replaces each range op, or each tile of one, by its body."""
    functions = {}
    for op in rewrite.marked(module, "range"):
        functions[next(each for each in rewrite.ancestors(op) if each.name == "func.func")] = True
        with rewrite.before(op):
            _expand(op)
    for function in functions:
        run_upstream(function, "canonicalize")


def _expand(op: ir.Operation) -> None:
    block, tile = rewrite.body(op), op.operands[1]
    block.arguments[0].replace_all_uses_with(tensors.dim(tile, 0).value)
    [first] = control.unwrap([0])  # tiling has added the tile's offset to the index
    *steps, last = rewrite.ops_of(block)
    results = [element.owner.operands[0] for element in last.operands]
    for step in steps:
        if step.name == "linalg.index":
            rewrite.replace(step, [first])
        elif "mlirops.part" in step.attributes:
            rewrite.replace(step, [tensors.forget_sizes(tile)])
        else:
            step.move_before(op)
    shapes = map(tensors.static_shape, op.results)
    rewrite.replace(op, list(map(tensors.cast, results, shapes)))
