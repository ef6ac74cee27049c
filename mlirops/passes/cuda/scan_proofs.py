"""The range checks of a GPU's scans, where a second run in order is far slower than the first.

So they also track positions. A NaN is no reason for doubt if a term has caused it, and a product
goes in order only until it has reached 0 or infinity for good.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence

from mlir import ir

from mlirops.dialect.scan import scales
from mlirops.emit import rewrite, types
from mlirops.emit.scalar import Index, Scalar, boolean, index, select
from mlirops.passes.common import scan_ranges
from mlirops.passes.common.extremes import Extreme, Gauge
from mlirops.passes.common.scan_ranges import Found, Ranges
from mlirops.passes.match.scan_loop import ScanLoop

# Positions have 32 bits, which take fewer registers. From here on they are only lower bounds.
_EXACT_POSITIONS = (1 << 31) - (1 << 20)
_NOWHERE = (1 << 31) - 1
_PASSES_NAN = "arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.negf", "math.fma"
_MAX_NAN_GROUPS = 3  # as in a complex recurrence; each takes two registers


def position(start: Index) -> Scalar:
    """What a gauge gets as the position. A tile's offsets may be added to it."""
    return index(start).min(_EXACT_POSITIONS).to(types.integer(32))


class Proofs:
    def __init__(self, scan: ScanLoop, seeds: Sequence[Scalar]) -> None:
        groups = _nan_groups(scan)
        self._nans = sum((_nan_is_from_terms(scan, *each) for each in groups.items()), Ranges())
        floats = scan_ranges.of_floats(scan, seeds, skips_nan=bool(groups))
        self.ranges = floats + self._nans + scan_ranges.of_integers(scan, seeds)
        self._is_product = scan.regroup == "if_normal"
        if self._is_product:
            self._last = _where("live", "max", lambda state, _: _is_live(state[0]))
            self._ends = scan_ranges.ends_of_product(scan, skips_nan=True)
            self.ranges.of_prefixes.append(self._last)

    def has_settled(self, found: Found, state: Sequence[Scalar], start: Scalar) -> Scalar:
        """Whether the regrouped results from `start` on are right, given the true `state` there.

        That is so if both are 0 or both infinite, since no grouping changes a product's sign.
        """
        if not self._is_product:
            return boolean(False)
        last, (high, low) = found[self._last.extreme], scan_ranges.values(found, self._ends)
        is_past = (last < _EXACT_POSITIONS) & (last + 1 < start.to(last.type))
        agree = select(state[0].eq(0), high.is_finite(), (low > 0) & abs(state[0]).eq(math.inf))
        return is_past & agree & self._nans.are_safe(found, start)


def _is_live(product: Scalar) -> Scalar:
    return product.ne(0) & product.is_finite()


def _where(name: str, how: str, holds: Callable[[Sequence[Scalar], Scalar], Scalar]) -> Gauge:
    """The first ("min") or last ("max") position whose state `holds`."""
    extreme = Extreme(name, how, types.integer(32))
    return Gauge(extreme, 0, locate=lambda state, at: select(holds(state, at), at, extreme.start()))


def _nan_groups(scan: ScanLoop) -> dict[frozenset[int], list[int]]:
    """The parts of the state, by the parts of a term that make them NaN from there on.

    It is empty unless the combiner scales floats by plain arithmetic, which passes every NaN on.
    """
    block, count = rewrite.body(scan.combiner), len(scan.state)
    *steps, last = rewrite.ops_of(block)
    is_plain = all(op.name in (*_PASSES_NAN, "arith.constant") for op in steps)
    if not (is_plain and scan.regroup in ("if_finite", "if_normal") and scales(block)):
        return {}
    reads: dict[ir.Value[ir.Type], set[int]] = {x: {n} for n, x in enumerate(block.arguments)}
    for op in steps:
        reads[op.result] = set().union(*(reads.get(each, ()) for each in op.operands))
    groups: dict[frozenset[int], list[int]] = {}
    for part, result in enumerate(last.operands):
        if not {part, count + part} <= reads.get(result, set()):
            return {}
        groups.setdefault(frozenset(n - count for n in reads[result] if n >= count), []).append(
            part
        )
    return groups if len(groups) <= _MAX_NAN_GROUPS else {}


def _nan_is_from_terms(scan: ScanLoop, sources: frozenset[int], parts: list[int]) -> Ranges:
    """No result is NaN before a term is. After that term all are, in any grouping."""

    def any_nan(state: Sequence[Scalar], which: Sequence[int]) -> Scalar:
        return functools.reduce(operator.or_, (state[n].ne(state[n]) for n in which))

    def spoils(term: Sequence[Scalar], at: Scalar) -> Scalar:
        """Without a seed, the first term is the first result."""
        combined = any_nan(term, sorted(sources))
        if scan.is_seeded:
            return combined
        alone = functools.reduce(operator.and_, (any_nan(term, [part]) for part in parts))
        return select(at.eq(0), alone, combined)

    cause = _where(f"nan_term{parts[0]}", "min", spoils)
    effect = _where(f"nan{parts[0]}", "min", lambda state, _: any_nan(state, parts))

    def proof(found: Found, _: Scalar) -> Scalar:
        term, result = found[cause.extreme], found[effect.extreme]
        return result.eq(_NOWHERE) | ((term <= result) & (term < _EXACT_POSITIONS))

    return Ranges([cause], [effect], [proof])
