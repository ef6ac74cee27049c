"""Gives each expanded op its variants, under branches on its shape, for the schedule to tile."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import rewrite
from mlirops.passes import schedule, tuning
from mlirops.passes.variants import gather, reduce, scan, scatter, search, sort

_BY_MARK = {
    "sort": sort.specialize,  # first, since it emits scans and reductions
    "scan": scan.specialize,
    "search": search.specialize,
    "gather": gather.specialize,
    "scatter": scatter.specialize,
    "reduce": reduce.specialize,
}


def specialize(module: ir.Module) -> None:
    """Makes the variants that shapes choose between, unless the schedule has no use for them."""
    given = schedule.find(module)
    if given is not None and schedule.WANTS_VARIANTS not in given.attributes:
        return
    for mark, make_variants in _BY_MARK.items():
        for op in rewrite.marked(module, mark):
            if "mlirops.variant" not in op.attributes:
                with rewrite.before(op):
                    make_variants(op, tuning.host())
