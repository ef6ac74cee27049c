"""Reductions of traced arrays: the totals of scans that may take their terms in any order."""

from __future__ import annotations

import math

import numpy as np

from mlirops.ops import arranging, combiners, elementwise
from mlirops.ops.combiners import Column, Combiner
from mlirops.ops.scan_plan import plan_for
from mlirops.trace import element, options
from mlirops.trace.element import Element
from mlirops.trace.tracers import Traced

SKIP_NAN: dict[str, np.ufunc] = {"fmax": np.fmax, "fmin": np.fmin}


def _column(x: Traced) -> Column:
    dtype = options.number_dtype("scan", "the dtype of `x`", x.dtype)
    return Column(dtype, dtype, dtype)


def _totals(combiner: Combiner, inputs: list[Traced], axis: int) -> Traced:
    return plan_for("scan", combiner, False, False, False, False, True).scan(*inputs, axis=axis)[-1]


def reduce(combine: str, x: Traced, axis: int) -> Traced:
    """`combine` names a combiner, or one of `SKIP_NAN`. An empty axis gives its identity."""
    if combine in SKIP_NAN:
        combiner = combiners.traced(SKIP_NAN[combine], [_column(x)], [math.nan], False)
        combiner = combiner._replace(regroup="always")
    else:
        combiner = combiners.named(combine, [_column(x)])
    if combiner.regroup == "always":
        kind = "commutative" if combine in ("add", "mul", "xor") else "idempotent"
        is_logical = x.dtype.kind == "b" and combine != "xor"
        combiner = combiner._replace(reduction="logical" if is_logical else kind)
    return _totals(combiner, [x], axis)


def first_best(beats: np.ufunc, x: Traced, axis: int) -> Traced:
    """The position of the first element that no other `beats`, or of the first NaN."""

    def better(best: tuple[Element, ...], other: tuple[Element, ...]) -> tuple[Element, ...]:
        wins = (beats(other[0], best[0]) | (other[0] != other[0])) & (best[0] == best[0])
        return tuple(element.where(wins, new, old) for old, new in zip(best, other))

    x = x.astype(_column(x).carried)  # or the best keys would be stored, to be converted back
    positions = arranging.view(elementwise.iota(x.trace, x.shape[axis]), [axis], x.shape)
    columns = [_column(x), _column(positions)]
    worst = combiners.identity_of("max" if beats is np.greater else "min", columns[0].carried)
    combiner = combiners.traced(better, columns, [worst, 0], True)
    return _totals(
        combiner._replace(regroup="always", reduction="first_best"), [x, positions], axis
    )
