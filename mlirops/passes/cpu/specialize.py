"""Gives each expanded op its variants, under branches on its shape, for the schedule to tile."""

from __future__ import annotations

from mlir import ir

from mlirops.emit.context import run_upstream
from mlirops.passes.common import duplicates, expand, prune, schedule
from mlirops.passes.cpu import folds, maps, migration, reduce, repeat, tuning
from mlirops.passes.cpu.indexing import gather, scatter
from mlirops.passes.cpu.scan import variants as scan
from mlirops.passes.cpu.search import interp
from mlirops.passes.cpu.search import variants as search
from mlirops.passes.cpu.selection import variants as selections
from mlirops.passes.cpu.sort import variants as sort
from mlirops.passes.cpu.sums import short_rows
from mlirops.passes.cpu.sums import variants as sums

_FORMS = sums.Sum, sort.TiledSort, repeat.TiledRepeat, interp.TiledInterp, *selections.FORMS
_BY_MARK = {
    "scan": scan.specialize,
    "search": search.specialize,
    "gather": gather.specialize,
    "scatter": scatter.specialize,
    "fold": folds.specialize,
    "short_sums": short_rows.specialize,
    "reduce": reduce.specialize,
    "map": maps.specialize,
}


def specialize(module: ir.Module) -> None:
    """Makes the variants that shapes choose between, unless the schedule has no use for them."""
    is_lean = schedule.wants_lean_variants(module)
    if schedule.wants_tiled_forms(module):
        expand.expand_again(module, _FORMS, shares=is_lean)
    if is_lean:
        duplicates.merge(module)
    schedule.make_variants(module, _BY_MARK, tuning.host())
    if is_lean:
        prune.prune(module)
        run_upstream(module.operation, "canonicalize,symbol-dce")
    migration.migrate(module)
