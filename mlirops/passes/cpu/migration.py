"""Brings a stored schedule of format 1 up to date with the CPU's variants."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import rewrite
from mlirops.passes.common import schedule
from mlirops.passes.cpu import tuning
from mlirops.passes.cpu.default_schedule import RECIPES

# Each variant of format 1 that is gone, and those that do its work.
_REPLACED = {
    "gather_points": ["gather_elements"],
    "with_rows": ["gather_rows"],
    "blocks": ["sum_columns", "sum_rows", "sum_blocks", "sum_short_rows"],
    "blocks.slabs": ["sum_slabs"],
    "few_terms": ["sum_few_terms"],
}
# Those that have taken over some of the shapes of a variant that stays.
_ADDED = ["bands"]


def migrate(module: ir.Module) -> None:
    """Drops the steps for variants that are gone. Their successors get the default recipes."""
    given = schedule.find(module)
    if given is None or schedule.format_of(given) != 1:
        return
    for match in reversed(rewrite.find(given, "transform.structured.match")):
        wanted = rewrite.attribute(match, "op_attrs", ())
        if "mlirops.variant" in wanted and rewrite.plain(wanted["mlirops.variant"]) in _REPLACED:
            _erase_with_users(match)
    given.detach_from_parent()
    successors = {name: RECIPES[name] for names in [*_REPLACED.values(), _ADDED] for name in names}
    schedule.attach(module, successors, tuning.host())
    schedule.apply(module)
    module.body.append(given)


def _erase_with_users(op: ir.Operation) -> None:
    for result in op.results:
        while users := rewrite.users(result):
            _erase_with_users(users[0])
    op.erase()
