"""The schedule: a transform-dialect module that travels inside the program until it is applied."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from mlir import ir
from mlir.dialects import builtin

from mlirops.dialect import signature
from mlirops.dialect.signature import IS_SCHEDULE
from mlirops.emit import rewrite, transforms
from mlirops.emit.context import error_at, run_upstream, upstream_errors, warnings_as_errors
from mlirops.passes.common import ranges, schedule_checks
from mlirops.passes.common.recipes import Recipe, TuningT, has_complex

WANTS_VARIANTS = "mlirops.variants"
_EXPANDED = "linalg.generic", "scf.for"  # what an expansion marks as its op
_FORMAT = 2  # a schedule without the mark `format` has format 1


def find(module: ir.Module) -> ir.Operation | None:
    inner = (op.operation for op in module.body.operations)
    return next((op for op in inner if IS_SCHEDULE in op.attributes), None)


def wants_variants(module: ir.Module) -> bool:
    given = find(module)
    return given is None or WANTS_VARIANTS in given.attributes


def format_of(schedule: ir.Operation) -> int:
    version: int = rewrite.attribute(schedule, "mlirops.format", 1)
    if version not in range(1, _FORMAT + 1):
        problem = f"is a schedule of format {version}; expected at most {_FORMAT}"
        raise error_at(schedule, f"{problem}. It needs a later release of mlirops")
    return version


def wants_tiled_forms(module: ir.Module) -> bool:
    """Whether to tile sums, selections and sorts. In format 1 those forms were the expansions."""
    if (given := find(module)) is None:
        return True
    is_first_format = format_of(given) == 1
    return wants_variants(module) or (is_first_format and schedule_checks.has_steps(given))


def knows_folds(module: ir.Module) -> bool:
    """Format 1 has steps for the scans, sums and gathers that folds would replace."""
    given = find(module)
    return given is None or format_of(given) > 1 or not schedule_checks.has_steps(given)


def wants_lean_variants(module: ir.Module) -> bool:
    """Format 1 names the function of each op, and each variant, even if nothing can reach it."""
    given = find(module)
    return given is None or (wants_variants(module) and format_of(given) > 1)


def _new_schedule(module: ir.Module) -> ir.Operation:
    with ir.InsertionPoint(module.body):
        schedule: ir.Operation = builtin.ModuleOp(loc=ir.Location.unknown()).operation
    schedule.attributes[IS_SCHEDULE] = ir.UnitAttr.get()
    return schedule


def embed(module: ir.Module, schedule: ir.Module) -> None:
    """Puts a user's schedule in place of the default one."""
    if (old := find(module)) is not None:
        old.erase()
    if not len(schedule.body.operations):
        _new_schedule(module)
    elif IS_SCHEDULE in schedule.operation.attributes:
        with ir.InsertionPoint(module.body):
            schedule.operation.clone()
    else:
        raise error_at(schedule.operation, f"is not a schedule: it lacks '{IS_SCHEDULE}'")


def attach(module: ir.Module, recipes: Mapping[str, Recipe[TuningT]], tuning: TuningT) -> None:
    if find(module) is not None:
        return
    schedule = _new_schedule(module)
    schedule.attributes[WANTS_VARIANTS] = ir.UnitAttr.get()
    rewrite.mark(schedule, "format", _FORMAT)
    with ir.InsertionPoint(rewrite.body(schedule)):
        names = [_schedule_function(each, recipes, tuning) for each in signature.functions(module)]
        with transforms.sequence(schedule_checks.MAIN) as root:
            for name in filter(None, names):
                transforms.include(name, transforms.match(root, "sym_name", name))


def _schedule_function(
    function: ir.Operation, table: Mapping[str, Recipe[TuningT]], tuning: TuningT
) -> str | None:
    """Emits a sequence of the function's own name, if it has variants."""
    marked = rewrite.marked(function, "variant")
    # One op stands for all of its name. If any cannot be vectorized, it must be that one.
    marked += filter(has_complex, list(marked))
    variants = {str(rewrite.attribute(op, "mlirops.variant")): op for op in marked}
    # What follows a dot tells apart ops that share a recipe but differ in their operands.
    recipes = {name: recipe for name in variants if (recipe := table.get(name.partition(".")[0]))}
    if not recipes:
        return None
    name: str = rewrite.attribute(function, "sym_name")
    with transforms.sequence(name) as root:
        for variant, recipe in recipes.items():
            with transforms.each(transforms.match(root, "mlirops.variant", variant)) as target:
                recipe(target, variants[variant], tuning)
        transforms.simplify(root)
    return name


def apply(module: ir.Module) -> None:
    """Runs the program's schedule on it, and takes the schedule out."""
    if (schedule := find(module)) is not None:
        schedule.detach_from_parent()
        if len(rewrite.body(schedule).operations):
            _run(schedule, module)
    ranges.expand(module)


def _run(schedule: ir.Operation, module: ir.Module) -> None:
    if schedule.location == ir.Location.unknown():  # the default one, which needs no checks
        _interpret(schedule, module)
        return
    schedule_checks.verify(schedule, module)
    before = str(module)
    _interpret(schedule, module)
    if str(module) == before and schedule_checks.has_steps(schedule):
        raise error_at(schedule, "is a schedule that does not apply: it changes nothing")
    schedule_checks.verify_widths(module)
    schedule_checks.verify_carries(module)


def _interpret(schedule: ir.Operation, module: ir.Module) -> None:
    # Only as a pass does the interpreter give located errors, and a pass sees just one op.
    with ir.InsertionPoint(rewrite.body(schedule)):
        program = builtin.ModuleOp(loc=module.operation.location)
    program.attributes["transform.target_tag"] = rewrite.to_attribute("program")
    _move_ops(module.body, program.body)
    with warnings_as_errors():  # such as that threads would race along a scan's axis
        run_upstream(schedule, "transform-interpreter{debug-payload-root-tag=program}")
    _move_ops(rewrite.body(scheduled := rewrite.terminator(rewrite.body(schedule))), module.body)
    scheduled.erase()
    with upstream_errors():
        module.operation.verify()


def _move_ops(source: ir.Block, target: ir.Block) -> None:
    for op in list(source.operations):
        target.append(op)


def make_variants(
    module: ir.Module,
    by_mark: Mapping[str, Callable[[ir.Operation, TuningT], object]],
    tuning: TuningT,
) -> None:
    """Calls `by_mark[mark](op, tuning)` for each expanded op, if the schedule has a use for it."""
    if not wants_variants(module):
        return
    for function in signature.functions(module):
        present = {name for op in rewrite.find(function, *_EXPANDED) for name in op.attributes}
        for mark in (mark for mark in by_mark if f"mlirops.{mark}" in present):
            for op in rewrite.marked(function, mark):
                if "mlirops.variant" not in op.attributes:
                    with rewrite.before(op):
                        by_mark[mark](op, tuning)
