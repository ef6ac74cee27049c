"""What a program's module may hold: only what can be checked, inlined and lowered."""

from __future__ import annotations

import graphlib

from mlir import ir

from mlirops.dialect import signature, size
from mlirops.dialect.require import Require
from mlirops.emit import rewrite, types
from mlirops.emit.context import error_at

# The dialects whose ops have been made safe to run; see docs/dialect.md.
_RUNNABLE = ("mlirops", "func", "arith", "math", "complex", "tensor", "linalg", "scf", "affine")
_ALSO_RUNNABLE = ("cf.assert", "vector.yield", "builtin.unrealized_conversion_cast")
# Ops of those dialects that have no run-time checks, or no lowering.
_NOT_RUNNABLE = {"func.constant", "func.call_indirect", "tensor.reshape", "tensor.gather"}
_NOT_RUNNABLE |= {"tensor.scatter", "linalg.pack", "linalg.unpack", "linalg.softmax"}

_HOST_CODE = {"builtin.module", "func.func", "scf.for", "scf.if", "scf.while"}


def verify(module: ir.Module) -> None:
    """Refuses what could not be called, or could take the process down."""
    if (last := rewrite.attribute(module.operation, "mlirops.after")) is not None:
        problem = f"has been through {last}; expected a program in the mlirops dialect"
        raise error_at(module.operation, problem)
    for name in module.operation.attributes:
        if name.startswith("mlirops."):
            raise error_at(module.operation, f"has '{name}', which no program's module may have")
    for op in rewrite.ops_of(module.body):
        if op.name != "func.func" and signature.IS_SCHEDULE not in op.attributes:
            raise error_at(op, "is outside a function; expected functions and a schedule module")
    for function in signature.public_functions(module):
        signature.read(function)
    callees_first = verify_calls(module)
    for function in signature.functions(module):
        if "\0" in rewrite.attribute(function, "sym_name"):
            raise error_at(function, "has a null byte in its name")
        for op in rewrite.walk(function):
            _verify_runnable(op)
    size.verify(callees_first)


def verify_calls(module: ir.Module) -> list[ir.Operation]:
    """Refuses calls that could not all be inlined. Lists each function after its callees."""
    calls: dict[str, list[str]] = {}
    for function in signature.functions(module):
        if not len(function.regions[0].blocks):
            raise error_at(function, "has no body; a program cannot call outside itself")
        called = [rewrite.attribute(call, "callee") for call in rewrite.find(function, "func.call")]
        calls[rewrite.attribute(function, "sym_name")] = called
    symbols = ir.SymbolTable(module.operation)
    try:
        return [
            symbols[name].operation for name in graphlib.TopologicalSorter(calls).static_order()
        ]
    except graphlib.CycleError as cycle:
        raise error_at(symbols[cycle.args[1][0]], "is recursive") from None


def _verify_runnable(op: ir.Operation) -> None:
    if op.name in _NOT_RUNNABLE:
        raise error_at(op, "is not supported in a program")
    if op.name.partition(".")[0] not in _RUNNABLE and op.name not in _ALSO_RUNNABLE:
        raise error_at(op, f"is not allowed in a program; expected ops of {', '.join(_RUNNABLE)}")
    if op.name.startswith("mlirops.") and op.name != Require.name:
        for parent in rewrite.ancestors(op):
            if parent.name not in _HOST_CODE:
                raise error_at(
                    op, f"is inside '{parent.name}'; expected scf.for, scf.if or scf.while"
                )
    if "roundingmode" in op.attributes:
        raise error_at(op, "has a rounding mode; a program always rounds to the nearest")
    for type_ in (value.type for value in [*op.operands, *op.results]):
        if isinstance(type_, ir.ComplexType) and types.default_dtype(type_) is None:
            raise error_at(op, f"uses {type_}; expected complex<f32> or complex<f64>")
        if not isinstance(type_, ir.ShapedType):
            continue
        element = types.element_of(type_)
        storable = element == types.index() or types.default_dtype(element) is not None
        if not (isinstance(type_, ir.RankedTensorType) and storable):
            raise error_at(op, f"uses {type_}; expected ranked tensors, with bools as i8")
        if op.name.startswith(("arith.", "math.")) and op.name != "arith.constant":
            raise error_at(op, "works on whole tensors; expected it inside a linalg.generic")
