"""Brings a stored schedule of format 1 up to date with the CPU's variants."""

from __future__ import annotations

import re

from mlir import ir

from mlirops.emit import rewrite
from mlirops.passes.common import schedule, schedule_checks
from mlirops.passes.cpu import tuning
from mlirops.passes.cpu.default_schedule import RECIPES

# Each variant of format 1 that is gone, and those that do its work.
_REPLACED = {
    "gather_points": ["gather_elements"],
    "with_rows": ["gather_rows"],
    "blocks": ["sum_columns", "sum_rows", "sum_blocks", "sum_short_rows"],
    "blocks.slabs": ["sum_slabs"],
    "few_terms": ["sum_few_terms"],
    "runs": ["quicksort", "samplesort"],
}
# Those that have taken over some of the shapes of a variant that stays.
_ADDED = ["bands"]
# The rest of the radix sort of format 1. Other ops may still have these, or the same names.
_OF_RADIX_SORT = re.compile(r"tiles|partial_results|serial_rows|scan(_\d+)?")


def migrate(module: ir.Module) -> None:
    """Drops the steps for variants that are gone. Their successors get the default recipes."""
    given = schedule.find(module)
    if given is None or schedule.format_of(given) != 1:
        return
    given.detach_from_parent()
    has_sort = "quicksort" in schedule_checks.names_in(module, "mlirops.variant")
    for kind in ("mlirops.variant", "sym_name"):
        present = schedule_checks.names_in(module, kind)
        for match in reversed(rewrite.find(given, "transform.structured.match")):
            wanted = rewrite.attribute(match, "op_attrs", ())
            name = str(rewrite.plain(wanted[kind])) if kind in wanted else ""
            is_lost = has_sort and name not in present and _OF_RADIX_SORT.fullmatch(name)
            if is_lost or (kind == "mlirops.variant" and name in _REPLACED):
                _erase_with_users(match)
    successors = {name: RECIPES[name] for names in [*_REPLACED.values(), _ADDED] for name in names}
    schedule.attach(module, successors, tuning.host())
    schedule.apply(module)
    module.body.append(given)


def _erase_with_users(op: ir.Operation) -> None:
    for result in op.results:
        while users := rewrite.users(result):
            _erase_with_users(users[0])
    op.erase()
