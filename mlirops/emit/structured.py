"""linalg ops, with a letter for each loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mlir import ir

from mlirops.emit import rewrite, tensors, types
from mlirops.emit.control import Body, unwrap, wrap
from mlirops.emit.scalar import Scalar, constant, select
from mlirops.emit.types import Value

# An array, and the loops that index its dims.
Access: TypeAlias = tuple[Value, Sequence[str]]


def _create(
    name: str, ins: Sequence[Value], outs: Sequence[Value], body: Body, **attributes: ir.Attribute
) -> ir.Operation:
    attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([len(ins), len(outs)])
    results = [out.type for out in outs if isinstance(out.type, ir.RankedTensorType)]
    op = ir.Operation.create(name, results, [*ins, *outs], attributes, regions=1).operation
    block = op.regions[0].blocks.append(*map(tensors.element_type, [*ins, *outs]))
    with ir.InsertionPoint(block):
        ir.Operation.create("linalg.yield", [], unwrap(body(*wrap(block.arguments))))
    return op


def generic(
    loops: Sequence[str],
    ins: Sequence[Access],
    outs: Sequence[Access],
    body: Body,
    in_order: Sequence[str] = "",
    **marks: rewrite.Mark,
) -> list[Value]:
    """A linalg.generic. Loops in `in_order` are reductions; `marks` become mlirops.* attributes."""

    def indexing(used: Sequence[str]) -> ir.Attribute:
        dims = [ir.AffineDimExpr.get(list(loops).index(loop)) for loop in used]
        return ir.AffineMapAttr.get(ir.AffineMap.get(len(loops), 0, dims))

    kinds = ["reduction" if loop in in_order else "parallel" for loop in loops]
    op = _create(
        "linalg.generic",
        [array for array, _ in ins],
        [array for array, _ in outs],
        body,
        indexing_maps=ir.ArrayAttr.get([indexing(used) for _, used in [*ins, *outs]]),
        iterator_types=ir.ArrayAttr.get(
            [ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds]
        ),
        **{f"mlirops.{name}": rewrite.to_attribute(value) for name, value in marks.items()},
    )
    return list(op.results)


def loops_of(array: Value) -> list[str]:
    return [f"d{axis}" for axis in range(tensors.rank(array))]


def elementwise(
    ins: Sequence[Value], outs: Sequence[Value], body: Body, **marks: rewrite.Mark
) -> list[Value]:
    """`outs = body(*ins)` at each position of arrays that have one shape."""
    loops = loops_of(outs[0])
    ins_at, outs_at = ([(array, loops) for array in arrays] for arrays in (ins, outs))
    return generic(loops, ins_at, outs_at, lambda *at: body(*at[: len(ins)]), "", **marks)


def reduce(
    ins: Sequence[Value], initial: Scalar, step: Callable[..., Scalar], **marks: rewrite.Mark
) -> Scalar:
    """Folds `step(so_far, *elements)` over arrays that have one shape."""
    loops = loops_of(ins[0])
    start = fill(initial, tensors.allocate([], initial.type))
    accesses = [(array, loops) for array in ins]
    [result] = generic(
        loops, accesses, [(start, "")], lambda *at: [step(at[-1], *at[:-1])], loops, **marks
    )
    return tensors.load(result)


def any_of(ins: Sequence[Value], holds: Callable[..., Scalar], **marks: rewrite.Mark) -> Scalar:
    flag = types.integer(32)
    nothing = constant(0, flag)
    step = lambda seen, *at: seen | holds(*at).to(flag)  # noqa: E731
    return reduce(ins, nothing, step, check=True, **marks).ne(0)


def first_where(ins: Sequence[Value], holds: Callable[..., Scalar]) -> Scalar:
    """The first position in 1-D arrays at which `holds`, or else the last position."""
    last = tensors.dim(ins[0], 0) - 1
    step = lambda seen, *at: seen.min(select(holds(*at), position(0), last))  # noqa: E731
    return reduce(ins, last, step, check=True)


def fill(value: Scalar, array: Value) -> Value:
    op = _create("linalg.fill", [value.value], [array], lambda given, _: [given])
    return op.results[0] if op.results else array


def copy(source: Value, target: Value) -> Value:
    op = _create("linalg.copy", [source], [target], lambda given, _: [given])
    return op.results[0] if op.results else target


def position(loop: int) -> Scalar:
    """The index along `loop`, inside a generic's body."""
    attributes: Any = {"dim": ir.IntegerAttr.get(types.integer(64), loop)}
    return Scalar(ir.Operation.create("linalg.index", [types.index()], [], attributes).result)


def operands(op: ir.Operation) -> tuple[list[Value], list[Value]]:
    """The ins and the outs of a linalg op."""
    count = ir.DenseI32ArrayAttr(op.attributes["operandSegmentSizes"])[0]
    return list(op.operands)[:count], list(op.operands)[count:]
