"""A search's plan as mlirops.searchsorted."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops import dtypes
from mlirops.api import times
from mlirops.api.searches import SearchPlan
from mlirops.api.tracing import elements
from mlirops.api.tracing.emitted import Emitted
from mlirops.dialect.searchsorted import OPERANDS, SearchSorted
from mlirops.emit import types


def emit(given: Sequence[Emitted], plan: SearchPlan) -> list[Emitted]:
    inputs, scales = list(given), None
    if dtypes.is_time(given[0].dtype):
        compared = times.comparable(given[0].dtype, given[1].dtype)
        scales = times.scales(*compared)
        for number, (array, dtype) in enumerate(zip(given, compared)):
            if array.dtype != dtype:
                [inputs[number]] = elements.apply(times.to_days(array.dtype), [array])
    unsigned = [name for name, array in zip(OPERANDS, given) if array.dtype.kind in "bu"]
    positions = SearchSorted.build(
        [array.value for array in inputs],
        types.storage(plan.dtype),
        side=plan.side,
        unsigned=unsigned or None,
        time_scales=scales,
        monotonic=plan.monotonic,
    )
    return [Emitted(positions, plan.dtype, given[1].shape)]
