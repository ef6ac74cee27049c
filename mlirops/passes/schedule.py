"""The schedule: a transform-dialect module that travels inside the program until it is applied."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import builtin
from mlir.dialects.transform import interpreter

from mlirops.dialect import signature
from mlirops.emit import rewrite, transforms
from mlirops.emit.context import error_at, upstream_errors
from mlirops.errors import CompileError, Diagnostic
from mlirops.passes import tuning
from mlirops.passes.recipes import RECIPES

WANTS_VARIANTS = "mlirops.variants"
_IS_SCHEDULE = "transform.with_named_sequence"
_MAIN = "__transform_main"


def find(module: ir.Module) -> ir.Operation | None:
    inner = (op.operation for op in module.body.operations)
    return next((op for op in inner if _IS_SCHEDULE in op.attributes), None)


def _new_schedule(module: ir.Module) -> ir.Operation:
    with ir.InsertionPoint(module.body):
        schedule: ir.Operation = builtin.ModuleOp().operation
    schedule.attributes[_IS_SCHEDULE] = ir.UnitAttr.get()
    return schedule


def embed(module: ir.Module, schedule: ir.Module) -> None:
    """Puts a user's schedule in place of the default one."""
    if (old := find(module)) is not None:
        old.erase()
    if not len(schedule.body.operations):
        _new_schedule(module)
    elif _IS_SCHEDULE in schedule.operation.attributes:
        with ir.InsertionPoint(module.body):
            schedule.operation.clone()
    else:
        raise error_at(schedule.operation, f"is not a schedule: it lacks '{_IS_SCHEDULE}'")


def attach_default(module: ir.Module) -> None:
    """Adds a schedule for the program's variants, unless it has one."""
    if find(module) is not None:
        return
    schedule = _new_schedule(module)
    schedule.attributes[WANTS_VARIANTS] = ir.UnitAttr.get()
    with ir.InsertionPoint(rewrite.body(schedule)):
        names = [_schedule_function(function) for function in signature.functions(module)]
        with transforms.sequence(_MAIN) as root:
            for name in filter(None, names):
                transforms.include(name, transforms.match(root, "sym_name", name))


def _schedule_function(function: ir.Operation) -> str | None:
    """Emits a sequence of the function's own name, if it has variants."""
    marked = rewrite.marked(function, "variant")
    variants = {str(rewrite.attribute(op, "mlirops.variant")): op for op in marked}
    variants = {name: op for name, op in variants.items() if name in RECIPES}
    if not variants:
        return None
    name: str = rewrite.attribute(function, "sym_name")
    with transforms.sequence(name) as root:
        for variant, op in variants.items():
            with transforms.each(transforms.match(root, "mlirops.variant", variant)) as target:
                RECIPES[variant](target, op, tuning.host())
        transforms.simplify(root)
    return name


def apply(module: ir.Module) -> None:
    """Runs the program's schedule on it, and takes the schedule out."""
    schedule = find(module)
    if schedule is None:
        return
    schedule.detach_from_parent()
    if not len(rewrite.body(schedule).operations):
        return
    symbols = ir.SymbolTable(schedule)
    if _MAIN not in symbols:
        raise error_at(schedule, f"is a schedule, but has no sequence @{_MAIN}")
    try:
        with upstream_errors():
            interpreter.apply_named_sequence(module, symbols[_MAIN], schedule)
            module.operation.verify()
    except CompileError:
        raise
    except ValueError as error:
        raise CompileError([Diagnostic("schedule", 0, 0, str(error).strip())]) from None
