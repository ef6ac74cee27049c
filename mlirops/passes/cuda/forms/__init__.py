"""Other expansions for the ops whose tiles, as the dialect has them, suit only a CPU."""

from __future__ import annotations

from mlir import ir

from mlirops.passes.common import expand as generic
from mlirops.passes.common import schedule
from mlirops.passes.cuda.forms import lookups, picks, scatter, selections, sort, sums

_FORMS = (sums.Sum, sort.WarpSort, *lookups.FORMS, *selections.FORMS)


def expand(module: ir.Module) -> None:
    """As mlirops-expand, with sums, scatters, sorts and selections cut for threads and warps."""
    # A schedule of format 1 has steps for the sort in every ordered scatter.
    form = picks.PickingScatter if schedule.wants_lean_variants(module) else scatter.Scatter
    generic.expand(module, (form, *_FORMS))
