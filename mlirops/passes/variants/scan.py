"""The forms of a scan that its shape chooses between at run time."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, boolean
from mlirops.emit.types import Value
from mlirops.passes.scan_loop import ScanLoop
from mlirops.passes.tuning import Tuning
from mlirops.passes.variants.scan_chain import Chain, chunk_elements


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    scan, regroup = ScanLoop(op), rewrite.attribute(op, "mlirops.regroup")
    fills = [rewrite.produced_by(carry, "linalg.fill") for carry in scan.carries]
    used = [number for number, result in enumerate(op.results) if rewrite.users(result)]
    used = sorted({*range(len(scan.targets)), *used})
    if not used or not all(fills):
        return
    outer, length, *inner = (
        tensors.dim(scan.sources[0], n) for n in range(tensors.rank(scan.sources[0]))
    )

    def copy(variant: str, targets: list[Value]) -> list[Value]:
        mapping = dict(zip(scan.targets, targets))
        for fill in filter(None, fills):
            rewrite.clone(fill, mapping)
        twin = rewrite.clone(op, mapping)
        twin.attributes["mlirops.variant"] = rewrite.to_attribute(variant)
        if variant != "rows":  # only the shuffles need to see where the combiner is
            rewrite.inline_calls(twin)
        return [twin.results[number] for number in used]

    def chain() -> list[Value]:
        seeds = [Scalar(fill.operands[0]) for fill in filter(None, fills)]
        results = Chain(scan, seeds, tuning).emit(totals=len(used) > len(scan.targets))
        return [results[number] for number in used]

    def in_order(targets: list[Value]) -> Any:
        if not inner:
            return copy("serial_rows", targets)
        is_narrow = inner[0] < tuning.lanes(scan.state)
        return control.branch(
            is_narrow, lambda: copy("narrow_columns", targets), lambda: copy("columns", targets)
        )

    def untouched() -> list[Value]:
        """Loops over the other dims of an empty array could take for ever."""
        starts = (rewrite.clone(fill, {}).result for fill in filter(None, fills))
        results = [*scan.targets, *starts]
        return [results[number] for number in used]

    width = tensors.product(inner)
    cases: list[tuple[Scalar, control.Body]] = [((outer * length * width).eq(0), untouched)]
    if regroup != "never":
        is_long = (
            (length * width > tuning.chain_from_chunks * chunk_elements(scan, tuning))
            & (outer < tuning.chain_below_rows)
            & (width <= tuning.chain_up_to_columns)
        )
        cases.append((is_long, chain))
    if regroup != "never" and not inner:
        cases.append((length >= tuning.lanes(scan.state), lambda: copy("rows", scan.targets)))
    results = control.first_of(cases, lambda: in_order(scan.targets))
    if regroup == "if_finite":
        regrouped = results
        results = control.branch(
            _any_not_finite(regrouped),
            lambda: in_order(regrouped[: len(scan.targets)]),
            lambda: regrouped,
        )
    for number, result in zip(used, results):
        op.results[number].replace_all_uses_with(result)
    rewrite.erase_unused([op, *filter(None, fills)])


def _any_not_finite(arrays: list[Value]) -> Scalar:
    def not_finite(element: Scalar) -> Scalar:
        return ~(abs(element.to(types.real(max(32, element.bits)))) < math.inf)

    floats = [array for array in arrays if types.is_float(array.type)]
    found = (structured.any_of([array], not_finite) for array in floats)
    return functools.reduce(operator.or_, found, boolean(False))
