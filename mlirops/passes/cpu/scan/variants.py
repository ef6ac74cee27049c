"""The forms of a scan that its shape chooses between at run time."""

from __future__ import annotations

import functools
import operator
from typing import Any

from mlir import ir

from mlirops.dialect import scan_overflow
from mlirops.emit import control, machine, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, boolean, constant, index, select
from mlirops.emit.types import Value
from mlirops.passes.common import recipes as common
from mlirops.passes.common import scan_ranges
from mlirops.passes.common.extremes import Extremes
from mlirops.passes.cpu.scan import bands, slabs
from mlirops.passes.cpu.scan.look_back import Chain, chunk_elements
from mlirops.passes.cpu.tuning import Tuning
from mlirops.passes.match.scan import ExpandedScan
from mlirops.passes.match.scan_loop import ScanLoop


def _measured(plain: ExpandedScan, extremes: Extremes, ranges: scan_ranges.Ranges) -> ExpandedScan:
    """A copy whose variants track the extremes of its terms and prefixes. Erase it after use."""
    twin = ScanLoop(rewrite.clone(plain.op, {}))
    twin.reroute_terms(functools.partial(extremes.tracking, ranges.of_terms))
    twin.reroute_prefixes(functools.partial(extremes.tracking, ranges.of_prefixes))
    scan = ExpandedScan(twin.op)
    scan.used, scan.has_totals = plain.used, plain.has_totals
    return scan


def _suits_strips(scan: ExpandedScan, width: Scalar, tuning: Tuning) -> Scalar:
    """Whether strips stay in cache. Rows a multiple of a large power of two apart would clash."""
    suits = width >= tuning.strips_from_vectors * tuning.lanes(scan.state)
    for array in [*scan.sources, *scan.targets]:
        row_bytes = width * types.byte_size(tensors.element_type(array))
        suits &= (row_bytes + machine.CACHE_LINE // 2) % tuning.clashing_bytes >= machine.CACHE_LINE
        suits &= tensors.byte_count(array) <= tuning.llc_bytes // 2
    return suits


def _leaves_its_range(scan: ExpandedScan, steps: Scalar) -> Scalar:
    """Whether a product's first steps already show that it would have to run again in order."""
    one = constant(1, scan.state[0])

    def is_normal(product: Scalar) -> Scalar:
        return product.is_finite() & (product >= scan_ranges.min_normal(one.type))

    def step(at: Scalar, product: Scalar, grows: Scalar) -> list[Scalar]:
        factor = abs(scan.read([tensors.load(source, 0, at) for source in scan.sources])[0])
        return [at + 1, product * factor, grows | (factor > 1)]

    goes_on = lambda at, product, _: (at < steps) & is_normal(product)  # noqa: E731
    _, product, grows = control.repeat([0, one, boolean(False)], goes_on, step)
    return rewrite.rarely(~is_normal(product) & grows)


def _by_shape(
    scan: ExpandedScan, regrouped: ExpandedScan, may_regroup: Scalar, tuning: Tuning
) -> list[Any]:
    """Whether the variant that the shape picks has regrouped, and its results.

    The variants that regroup are made of `regrouped`, and the others of `scan`.
    """
    outer, length, *inner = scan.sizes()

    def chain() -> list[Value]:
        results = Chain(regrouped, scan.seeds(), tuning).emit(scan.has_totals)
        return [results[number] for number in scan.used]

    def in_order() -> Any:
        if not inner:
            many = (outer >= tuning.band_rows) & (length >= tuning.band_from_length)
            banded = (many, functools.partial(scan.copy, "bands", keeps_call=True))
            serial = functools.partial(scan.copy, "serial_rows")
            return control.first_of([banded] if bands.can_scan(scan, tuning) else [], serial)
        forms = {"narrow_columns": inner[0] <= tuning.lanes(scan.state)}
        if not common.has_complex(scan.op):
            forms["strips"] = _suits_strips(scan, inner[0], tuning)
        copies = [(holds, functools.partial(scan.copy, name)) for name, holds in forms.items()]
        return control.first_of(copies, lambda: scan.copy("columns"))

    width, cases = tensors.product(inner), []
    is_product = scan.regroup == "if_normal"  # which keeps its order wherever that is as fast
    if scan.regroup != "never":
        # Wide columns are scanned at full speed in order, until memory holds one thread back.
        is_wide = width >= tuning.lanes(scan.state)
        chunks = select(is_wide, tuning.wide_chain_from_chunks, index(tuning.chain_from_chunks))
        is_long = (
            (length * width > chunks * chunk_elements(scan, tuning))
            & (outer < (tuning.band_rows if is_product else tuning.chain_below_rows))
            & (width <= tuning.chain_up_to_columns)
        )
        if is_product:
            trials = select(is_long & (outer > 0), length // tuning.factors_per_trial, 0)
            is_long &= ~_leaves_its_range(scan, trials)
        cases.append((may_regroup & is_long, chain))
    if scan.regroup != "never" and not inner and not is_product:
        fills_vector = length >= tuning.lanes(scan.state)
        cases.append((may_regroup & fills_vector, lambda: regrouped.copy("rows", keeps_call=True)))
    regroups = functools.reduce(operator.or_, (holds for holds, _ in cases), boolean(False))
    if slabs.can_scan(scan, tuning) and not scan.has_totals:
        by_slabs = functools.partial(slabs.emit, scan, scan.seeds(), tuning)
        cases.append((slabs.is_profitable(scan, length, width, tuning), by_slabs))
    return [regroups, *control.first_of([scan.if_empty(), *cases], in_order)]


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    scan = ExpandedScan(op)
    if not scan.has_variants:
        return
    # Only stored prefixes show a product's range, and columns are as fast in order.
    if scan.regroup == "if_normal" and (scan.has_totals or tensors.rank(scan.sources[0]) > 2):
        scan.regroup = "never"
        rewrite.mark(op, "regroup", scan.regroup)
    if scan.regroup in ("always", "never") and not scan.checks:
        scan.replace(_by_shape(scan, scan, boolean(True), tuning)[1:])
        return
    floats, integers = (
        scan_ranges.of_floats(scan, scan.seeds()),
        scan_ranges.of_integers(scan, scan.seeds()),
    )
    watched, length = floats + integers, scan.sizes()[1]
    extremes = Extremes(watched.extremes)
    regrouped = _measured(scan, extremes, watched)
    in_order = _measured(scan, extremes, integers)

    def run(may_regroup: Scalar, targets: list[Value]) -> list[Any]:
        forms = in_order.into(targets), regrouped.into(targets)
        has_regrouped, *results = _by_shape(*forms, may_regroup, tuning)
        if scan.exclusive and scan.has_totals and watched.of_prefixes:  # no step writes them
            totals = results[len(targets) :]
            track = lambda *at: extremes.tracking(watched.of_prefixes, at)  # noqa: E731
            loops = structured.loops_of(totals[0])
            results[len(targets) :] = structured.generic(
                loops, [], [(t, loops) for t in totals], track
            )
        return [has_regrouped, *results]

    def attempt(iteration: Scalar, is_due: Scalar, *earlier: Value) -> Any:
        """Scans again, in order, if regrouping was unsafe. A branch would cost a copy."""

        def again() -> list[control.Carried]:
            has_regrouped, *results = run(iteration.eq(0), list(earlier[: len(scan.targets)]))
            is_unsafe = has_regrouped & ~floats.are_safe(extremes.read(), length)
            return [rewrite.rarely(is_unsafe), *results]

        return control.branch(is_due, again, lambda: [is_due, *earlier])

    if floats.extremes:
        _, *results = control.fold(0, 2, [boolean(True), *scan.untouched()], attempt)
    else:
        _, *results = run(boolean(True), scan.targets)
    if scan.checks:
        scan_overflow.check_only_if(op, rewrite.rarely(~integers.are_safe(extremes.read(), length)))
    rewrite.erase_unused([regrouped.op, in_order.op])
    scan.replace(results)
