"""Other expansions for the ops whose tiles, as the dialect has them, suit only a CPU."""

from __future__ import annotations

from mlir import ir

from mlirops.passes.common import expand as generic
from mlirops.passes.cuda.forms import lookups, scatter, selections, sort, sums

_FORMS = (sums.Sum, scatter.Scatter, sort.WarpSort, *lookups.FORMS, *selections.FORMS)


def expand(module: ir.Module) -> None:
    """As mlirops-expand, with sums, scatters, sorts and selections cut for threads and warps."""
    generic.expand(module, _FORMS)
