"""Finding, reading and replacing ops that are already built."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import Any, TypeAlias

from mlir import ir

from mlirops.emit import search, types
from mlirops.emit.control import Given, unwrap
from mlirops.emit.scalar import Scalar, lanes_among
from mlirops.emit.types import Value

# What `to_attribute` takes.
Mark: TypeAlias = "int | str | ir.Attribute | Sequence[Mark]"
Root: TypeAlias = ir.Operation | ir.OpView | ir.Module

_ARITHMETIC = "arith.", "math.ctlz", "tensor.dim", "memref.dim", "llvm.intr.expect"


def walk(root: Root) -> list[ir.Operation]:
    """`root` and every op inside it, outer ops first."""
    # The callback runs no Python code, where the bindings would turn Ctrl-C into a RuntimeError.
    found: dict[ir.Operation, ir.WalkResult] = defaultdict(repeat(ir.WalkResult.ADVANCE).__next__)
    root.operation.walk(found.__getitem__, ir.WalkOrder.PRE_ORDER)
    return list(found)


def find(root: Root, *names: str) -> list[ir.Operation]:
    return search.by_name(root.operation, frozenset(names))


def marked(root: Any, mark: str) -> list[ir.Operation]:
    """The ops with the attribute mlirops.`mark`."""
    return search.by_attribute(root.operation, f"mlirops.{mark}")


def mark(op: ir.Operation, name: str, value: Mark = True) -> None:
    """Sets the attribute mlirops.`name`, for a later pass to act on."""
    op.attributes[f"mlirops.{name}"] = to_attribute(value)


def rarely(condition: Scalar) -> Scalar:
    """Marks a condition of the host that only unusual data meets, so its code can wait."""
    if (op := producer(condition.value)) is not None:
        mark(op, "rare")
    return condition


def marks_of(op: ir.Operation) -> dict[str, ir.Attribute]:
    names = (name for name in op.attributes if name.startswith("mlirops."))
    return {name.removeprefix("mlirops."): op.attributes[name] for name in names}


def plain(value: ir.Attribute) -> Any:
    """An attribute as a Python value: True for a unit, a list for an array."""
    if isinstance(value, ir.ArrayAttr):
        return [plain(item) for item in value]
    return True if isinstance(value, ir.UnitAttr) else getattr(value, "value", value)


def attribute(op: ir.Operation, name: str, default: Any = None) -> Any:
    return plain(op.attributes[name]) if name in op.attributes else default


def to_attribute(value: Mark) -> ir.Attribute:
    """The inverse of `plain`."""
    if isinstance(value, str):
        return ir.StringAttr.get(value)
    if isinstance(value, Sequence):
        return ir.ArrayAttr.get([to_attribute(item) for item in value])
    if value is True:
        return ir.UnitAttr.get()
    return ir.IntegerAttr.get(types.integer(64), value) if isinstance(value, int) else value


def body(op: ir.Operation | ir.OpView) -> ir.Block:
    return op.regions[0].blocks[0]


def ops_of(block: ir.Block) -> list[ir.Operation]:
    return [op.operation for op in block.operations]


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def producer(value: Value) -> ir.Operation | None:
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def produced_by(value: Value, *names: str) -> ir.Operation | None:
    op = producer(value)
    return op if op is not None and op.name in names else None


def is_speculatable(op: ir.Operation) -> bool:
    """Whether it is arithmetic on numbers and sizes that cannot trap, as a division can."""
    is_division = "div" in op.name or "rem" in op.name
    return op.name.startswith(_ARITHMETIC) and not is_division


def users(value: Value) -> list[ir.Operation]:
    return [use.owner.operation for use in value.uses]


def outer_values(op: ir.Operation, nested_only: bool = False) -> list[Value]:
    """What `op` and its regions use without defining it, in order of use."""
    ops = walk(op)
    blocks = [block for inner in ops for region in inner.regions for block in region.blocks]
    defined: set[Value] = {result for inner in ops for result in inner.results}
    defined.update(argument for block in blocks for argument in block.arguments)
    used = (value for inner in ops[nested_only:] for value in inner.operands)
    return list(dict.fromkeys(value for value in used if value not in defined))


def ancestors(op: ir.Operation) -> Iterator[ir.Operation]:
    parent = op.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def callee(call: ir.Operation, name: str = "callee") -> ir.Operation:
    module = next(op for op in ancestors(call) if op.name == "builtin.module")
    return ir.SymbolTable(module)[attribute(call, name)].operation


def update_signature(function: ir.Operation) -> None:
    """Gives a function the type that its arguments and its return now have."""
    block = body(function)
    taken, given = ([x.type for x in v] for v in (block.arguments, terminator(block).operands))
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(taken, given))


@contextmanager
def before(op: ir.Operation | ir.OpView) -> Iterator[None]:
    """Builds in front of `op`, with its location."""
    with ir.InsertionPoint(op), op.location:
        yield


def replace(op: ir.Operation, results: Iterable[Given]) -> None:
    for old, new in zip(op.results, unwrap(results), strict=True):
        old.replace_all_uses_with(new)
    op.erase()


def erase_unused(ops: Iterable[ir.Operation]) -> None:
    for op in dict.fromkeys(ops):  # after CSE, one may be listed twice
        if not any(users(result) for result in op.results):
            op.erase()


def move_here(block: ir.Block) -> None:
    """Moves all of `block` but its terminator to the end of the block being built."""
    for op in list(block.operations)[:-1]:
        ir.InsertionPoint.current.block.append(op)


def substitute(ops: Iterable[ir.Operation], mapping: Mapping[Value, Value]) -> None:
    for op in ops:
        for number, operand in enumerate(op.operands):
            if operand in mapping:
                op.operands[number] = mapping[operand]


def clone(op: ir.Operation, mapping: dict[Value, Value]) -> ir.Operation:
    """Copies `op` to the insertion point, with its operands through `mapping`, which grows."""
    copy = op.clone().operation
    substitute(walk(copy), mapping)
    mapping.update(zip(op.results, copy.results))
    return copy


def evaluate(
    block: ir.Block, wanted: Sequence[Value], given: Mapping[Value, Scalar]
) -> list[Scalar]:
    """Emits again the ops of `block` that lead from `given` to `wanted`.

    An op with a vector among its new operands is emitted on vectors.
    """
    needed, chosen = set(wanted) - set(given), []
    for op in reversed(ops_of(block)):
        if needed.intersection(op.results):
            chosen.append(op)
            needed.update(value for value in op.operands if value not in given)
    known = dict(given)

    def look_up(value: Value) -> Scalar:
        if value not in known:  # constants are copied, since the block may be in another function
            outer_constant = produced_by(value, "arith.constant")
            known[value] = Scalar(outer_constant.clone().result if outer_constant else value)
        return known[value]

    for op in reversed(chosen):
        operands = [look_up(value) for value in op.operands]
        lanes = lanes_among(operands)
        results = [ir.VectorType.get([lanes], r.type) if lanes else r.type for r in op.results]
        attributes = {name: op.attributes[name] for name in op.attributes}
        values = [operand.broadcast(lanes).value for operand in operands]
        copy = ir.Operation.create(op.name, results, values, attributes, loc=op.location)
        known.update(zip(op.results, map(Scalar, copy.results)))
    return [look_up(value) for value in wanted]


def inline(block: ir.Block, arguments: Sequence[Scalar]) -> list[Scalar]:
    """What a block of scalar ops yields for `arguments`, which may be vectors."""
    results = evaluate(
        block, list(terminator(block).operands), dict(zip(block.arguments, arguments))
    )
    lanes = lanes_among(arguments)
    return [result.broadcast(lanes) for result in results]


def inline_call(call: ir.Operation, function: ir.Operation) -> list[ir.Operation]:
    """Returns the copies. Upstream's inliner leaves a function that holds an op of our dialect."""
    *steps, exit_ = ops_of(block := body(function))
    mapping = dict(zip(block.arguments, call.operands))
    with before(call):
        copies = [clone(step, mapping) for step in steps]
    replace(call, [mapping[value] for value in exit_.operands])
    return copies


def inline_calls(root: ir.Operation) -> None:
    """Inlines the calls inside `root`, which are of functions on scalars."""
    for call in find(root, "func.call"):
        with before(call):
            replace(call, inline(body(callee(call)), [Scalar(value) for value in call.operands]))
