"""Gives each expanded op its variants, under branches on its shape, for the schedule to tile."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import rewrite
from mlirops.passes import (
    gather_variants,
    reduce_variants,
    scan_variants,
    scatter_variants,
    schedule,
    search_variants,
    sort_variants,
    tuning,
)

_BY_MARK = {
    "scan": scan_variants.specialize,
    "search": search_variants.specialize,
    "gather": gather_variants.specialize,
    "scatter": scatter_variants.specialize,
    "sort": sort_variants.specialize,
    "reduce": reduce_variants.specialize,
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
