"""Loops, branches and functions. They take care of insertion points, yields and carried values.

Numbers travel as `Scalar`; tensors and buffers as plain `Value`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from mlir import ir
from mlir.dialects import func, scf

from mlirops.emit.scalar import Index, Scalar, index
from mlirops.emit.types import Value

# Emits ops, and returns the values that they yield: a sequence, or None for no values.
Body: TypeAlias = Callable[..., Any]
Carried: TypeAlias = "Scalar | Value"
Given: TypeAlias = "Carried | int"  # an int becomes an index constant


def unwrap(items: Iterable[Given]) -> list[Value]:
    emitted = [index(item) if isinstance(item, int) else item for item in items]
    return [item.value if isinstance(item, Scalar) else item for item in emitted]


def wrap(values: Iterable[Value]) -> list[Any]:
    whole = ir.RankedTensorType, ir.MemRefType
    return [value if isinstance(value.type, whole) else Scalar(value) for value in values]


@contextmanager
def loop(start: Index, stop: Index, step: Index = 1) -> Iterator[Scalar]:
    op = scf.ForOp(*unwrap(map(index, (start, stop, step))))
    with ir.InsertionPoint(op.body):
        yield Scalar(op.induction_variable)
        scf.YieldOp([])


def fold(start: Index, stop: Index, initial: Sequence[Given], body: Body, step: Index = 1) -> Any:
    """`for i in range(start, stop, step): carried = body(i, *carried)`"""
    lower, upper, stride = unwrap(map(index, (start, stop, step)))
    op = scf.ForOp(lower, upper, stride, unwrap(initial))
    with ir.InsertionPoint(op.body):
        scf.YieldOp(unwrap(body(*wrap(op.body.arguments))))
    return wrap(op.results)


def repeat(initial: Sequence[Given], goes_on: Callable[..., Scalar], body: Body) -> Any:
    """`while goes_on(*carried): carried = body(*carried)`"""
    values = unwrap(initial)
    carried = [value.type for value in values]
    op = scf.WhileOp(carried, values)
    with ir.InsertionPoint(before := op.before.blocks.append(*carried)):
        scf.ConditionOp(goes_on(*wrap(before.arguments)).value, list(before.arguments))
    with ir.InsertionPoint(after := op.after.blocks.append(*carried)):
        scf.YieldOp(unwrap(body(*wrap(after.arguments)) or []))
    return wrap(op.results)


@contextmanager
def when(condition: Scalar) -> Iterator[None]:
    with ir.InsertionPoint(scf.IfOp(condition.value).then_block):
        yield
        scf.YieldOp([])


def branch(condition: Scalar, then: Body, otherwise: Body) -> Any:
    """`then() if condition else otherwise()`"""
    # The result types are known only once an arm is built, so it is built in a draft.
    draft = scf.IfOp(condition.value)
    with ir.InsertionPoint(draft.then_block):
        results = unwrap(then() or [])
    op = scf.IfOp(condition.value, [value.type for value in results], has_else=True)
    for inner in list(draft.then_block.operations):
        op.then_block.append(inner)
    draft.erase()
    with ir.InsertionPoint(op.then_block):
        scf.YieldOp(results)
    with ir.InsertionPoint(op.else_block):
        scf.YieldOp(unwrap(otherwise() or []))
    return wrap(op.results)


def both(condition: Scalar, further: Callable[[], Scalar]) -> Scalar:
    """`condition and further()`"""
    result: Scalar = branch(condition, lambda: [further()], lambda: [condition])[0]
    return result.as_unsigned()


def first_of(cases: Sequence[tuple[Scalar, Body]], otherwise: Body) -> Any:
    """An if-elif-else chain."""
    if not cases:
        return list(otherwise() or [])
    return branch(*cases[0], lambda: first_of(cases[1:], otherwise))


def enclosing_op() -> ir.Operation:
    return ir.InsertionPoint.current.block.owner.operation


def enclosing_module() -> ir.Operation:
    op = enclosing_op()
    while op.name != "builtin.module":
        assert op.parent is not None
        op = op.parent
    return op


def function(
    name: str, arguments: Sequence[ir.Type], body: Body, public: bool = False
) -> func.FuncOp:
    """Adds a function to the module being built, with a number after `name` if that is taken."""
    module = enclosing_module()
    taken = ir.SymbolTable(module)
    unique, count = name, 0
    while unique in taken:
        count += 1
        unique = f"{name}_{count}"
    with ir.InsertionPoint(module.regions[0].blocks[0]):
        op = func.FuncOp(unique, (list(arguments), []), visibility=None if public else "private")
    with ir.InsertionPoint(entry := op.add_entry_block()):
        results = unwrap(body(*wrap(entry.arguments)) or [])
        func.ReturnOp(results)
    signature = ir.FunctionType.get(list(arguments), [value.type for value in results])
    op.attributes["function_type"] = ir.TypeAttr.get(signature)
    return op


def call(callee: func.FuncOp, *arguments: Given) -> Any:
    return wrap(func.CallOp(callee, unwrap(arguments)).results)
