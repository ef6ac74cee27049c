"""A search's plan as mlirops.searchsorted."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirops import dtypes
from mlirops.dialect.searchsorted import OPERANDS, SearchSorted
from mlirops.emit import types
from mlirops.ops.searches import SearchPlan
from mlirops.ops.to_mlir import elements, sorts
from mlirops.ops.to_mlir.emitted import Emitted
from mlirops.trace import element, times
from mlirops.trace.scalar_expr import ScalarExpr


def _among_bytes(keys: Emitted, side: str) -> Emitted:
    """Keys that fall among a bool table's bytes as `keys` do among its values.

    A search reads few elements of its table, so converting that would cost far more.
    """
    key = element.argument(keys.dtype)
    before_false, before_true = (key <= 0, key <= 1) if side == "left" else (key < 0, key < 1)
    below, between, above = map(np.float32, (-1, 0.5, 256))
    moved = element.where(before_false, below, element.where(before_true, between, above))
    return elements.apply(ScalarExpr.between([key], [moved]), [keys])[0]


def emit(given: Sequence[Emitted], plan: SearchPlan) -> list[Emitted]:
    inputs, scales = list(given), None
    if dtypes.is_time(given[0].dtype):
        compared = times.comparable(given[0].dtype, given[1].dtype)
        scales = times.scales(*compared)
        for number, (array, dtype) in enumerate(zip(given, compared)):
            if array.dtype != dtype:
                [inputs[number]] = elements.apply(times.to_days(array.dtype), [array])
    inputs[1] = sorts.comparable(inputs[1])
    if plan.monotonic:  # its check reads the whole table anyway
        inputs[0] = sorts.comparable(inputs[0])
    elif given[0].dtype.kind == "b":
        inputs[1] = _among_bytes(inputs[1], plan.side)
    unsigned = [name for name, array in zip(OPERANDS, inputs) if array.dtype.kind in "bu"]
    positions = SearchSorted.build(
        [array.value for array in inputs],
        types.storage(plan.dtype),
        side=plan.side,
        unsigned=unsigned or None,
        time_scales=scales,
        monotonic=plan.monotonic,
    )
    return [Emitted(positions, plan.dtype, given[1].shape)]
