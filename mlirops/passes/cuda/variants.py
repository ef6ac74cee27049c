"""The forms of scans, searches, gathers and reductions that shapes choose between on a GPU."""

from __future__ import annotations

import functools

from mlir import ir

from mlirops.dialect import scan_overflow
from mlirops.emit import control, gpu, rewrite, structured, tensors
from mlirops.emit.atomics import Atomic
from mlirops.emit.scalar import Scalar, boolean
from mlirops.emit.types import Value
from mlirops.passes.common import maps, schedule
from mlirops.passes.cuda import folds, searches
from mlirops.passes.cuda.scans import IN_ORDER_IN_WARPS
from mlirops.passes.cuda.tuning import TUNING, Tuning
from mlirops.passes.match.gather import ExpandedGather, tile_of_rows
from mlirops.passes.match.scan import ExpandedScan
from mlirops.passes.match.scan_loop import ScanLoop


def _scan(op: ir.Operation, tuning: Tuning, knows_ordered: bool = True) -> None:
    scan = ExpandedScan(op)
    if not scan.has_variants:
        return
    outer, length, *inner = scan.sizes()
    cases = [scan.if_empty()]
    # With carries of its own, each fill stays where mlirops-gpu-scans looks for the seed.
    carries = [tensors.allocate([outer, *inner], element) for element in scan.state]
    if scan.has_totals:
        for fill, carry in zip(scan.fills, carries):
            fill.operands[1] = carry

    def cooperative(variant: str) -> list[Value]:
        results = scan.copy(variant, keeps_call=True)
        for filled, carry in zip(ScanLoop(results[0].owner.operation).carries, carries):
            filled.owner.operands[1] = carry
        return results

    def by_threads() -> list[Value]:
        if not scan.checks:
            return scan.copy("thread_scan")
        steps = scan.used_steps(length, scan.has_totals)
        results = scan.copy("thread_scan", keeps_call=True)
        twin = ScanLoop(results[0].owner.operation)
        twin.check_each_step(steps)
        rewrite.inline_calls(twin.op)
        return results

    shares = length > (tuning.thread_up_to_height if inner else tuning.thread_up_to_length)
    if inner:
        shares &= outer * inner[0] < tuning.thread_from_columns
    if scan.checks:  # each kernel checks for itself
        scan_overflow.check_only_if(op, boolean(False))
    suits_warps = length <= tuning.warp_up_to_length
    if not inner:
        suits_warps |= outer >= tuning.warp_from_rows
    if scan.regroup not in IN_ORDER_IN_WARPS:
        if not inner:
            cases.append((shares & suits_warps, lambda: cooperative("warp_scan")))
        cases.append((shares, lambda: cooperative("chain_scan")))
    elif knows_ordered and not scan.checks:
        if scan.regroup == "if_normal":
            cases.append((shares & ~suits_warps, lambda: cooperative("chain_scan")))
        if inner:
            shares &= inner[0] < tuning.ordered_thread_from_width
        cases.append((shares, lambda: cooperative("warp_scan")))
    scan.replace(control.first_of(cases, by_threads))


def _gather(op: ir.Operation, tuning: Tuning) -> None:
    """A thread takes an element, or as much of a row as one access moves."""
    if tensors.rank(op.result) == 1:
        rewrite.mark(op, "variant", "gather_points")
        return
    expanded = ExpandedGather(op)
    lanes = gpu.lanes_for([tensors.element_type(op.result)])

    def copy_part(number: Scalar, part: Scalar) -> None:
        row = tensors.load(tile_of_rows(expanded.rows, number, 1), 0)
        expanded.part_of_row(number, row, tensors.tile_of(part, lanes, expanded.width), list)

    parts = expanded.width.ceil_div(lanes)
    tensors.forall([expanded.count, parts], [], copy_part, variant="with_rows")
    rewrite.replace(op, [tensors.as_tensor(expanded.result)])


def _check(op: ir.Operation, tuning: Tuning) -> None:
    """A reduction that most elements do not change: only those that do make an atomic update."""
    sources, [start] = structured.operands(op)
    block, initial = rewrite.body(op), Scalar(start.owner.operands[0])
    result = structured.fill(initial, tensors.buffer([], initial.type))
    with gpu.each("thread", "check", tensors.dim(sources[0], 0)) as (position,):
        given = {inner.result: position for inner in rewrite.find(op, "linalg.index")}
        given.update(zip(block.arguments, (tensors.load(source, position) for source in sources)))

        def step(so_far: Scalar) -> Scalar:
            known = given | {block.arguments[len(sources)]: so_far}
            return rewrite.evaluate(block, list(rewrite.terminator(block).operands), known)[0]

        with control.when(step(initial).ne(initial)):
            Atomic(result).update(step)
    rewrite.replace(op, [tensors.as_tensor(result)])


_BY_MARK = {
    "scan": _scan,
    "search": searches.specialize,
    "gather": _gather,
    "fold": folds.specialize,
    "short_sums": lambda op, _: rewrite.mark(op, "variant", "short_sums"),
    "check": _check,
    "map": maps.merge_loops,
}


def specialize(module: ir.Module) -> None:
    """Makes the variants that shapes choose between on a GPU."""
    # A schedule of format 1 has no step for a warp that scans in order.
    scan = functools.partial(_scan, knows_ordered=schedule.wants_lean_variants(module))
    schedule.make_variants(module, _BY_MARK | {"scan": scan}, TUNING)
