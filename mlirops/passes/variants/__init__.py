"""Gives each expanded op its variants, under branches on its shape, for the schedule to tile."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mlir import ir

from mlirops.emit import rewrite
from mlirops.passes import expand, schedule, tuning
from mlirops.passes.variants import (
    gather,
    maps,
    reduce,
    scan,
    scatter,
    search,
    selections,
    sort,
    sum_passes,
    sums,
)

_FORMS = sum_passes.BlockedSum, sort.TiledSort, *selections.FORMS
_BY_MARK = {
    "scan": scan.specialize,
    "search": search.specialize,
    "gather": gather.specialize,
    "scatter": scatter.specialize,
    "short_sums": sums.specialize,
    "reduce": reduce.specialize,
    "map": maps.specialize,
}


def specialize(module: ir.Module) -> None:
    """Makes the variants that shapes choose between, unless the schedule has no use for them."""
    if schedule.wants_tiled_forms(module):
        expand.expand_again(module, _FORMS)
    make_variants(module, _BY_MARK, tuning.host())


def make_variants(module: ir.Module, by_mark: Mapping[str, Any], numbers: Any) -> None:
    if not schedule.wants_variants(module):
        return
    for mark, make in by_mark.items():
        for op in rewrite.marked(module, mark):
            if "mlirops.variant" not in op.attributes:
                with rewrite.before(op):
                    make(op, numbers)
