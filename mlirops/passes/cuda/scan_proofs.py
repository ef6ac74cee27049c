"""The range checks of a GPU's scans, where a second run in order is far slower than the first.

So they also track positions. A NaN is no reason for doubt if a term has caused it, and a product
goes in order only until it has left its range for good.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir

from mlirops.dialect.scan import scales
from mlirops.emit import rewrite, types
from mlirops.emit.scalar import Index, Scalar, boolean, index, select
from mlirops.passes.common import scan_ranges
from mlirops.passes.common.extremes import Extreme, Gauge
from mlirops.passes.common.scan_ranges import STRAY_GAIN, Found, Ranges, min_normal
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
        self._nans = _nan_is_from_terms(scan, groups)
        floats = scan_ranges.of_floats(scan, seeds, skips_nan=bool(groups), skips_inf=True)
        self.ranges = floats + self._nans + scan_ranges.of_integers(scan, seeds)
        self._is_product = scan.regroup == "if_normal"
        if self._is_product:
            self._last = _where("live", "max", lambda state, _: _is_live(state[0]))
            self._sizes = scan_ranges.gauges_of_product(scan, skips_nan=True)
            self.ranges.of_prefixes.append(self._last)

    def has_settled(self, found: Found, state: Sequence[Scalar], start: Scalar) -> Scalar:
        """Whether the regrouped results from `start` on are right, given the true `state` there.

        That is so if both are 0 or both infinite, since no grouping changes a product's sign.
        In order, a product may never reach 0: the least subnormal times 0.6 is itself. That counts
        as 0 if nothing is large, since a regrouped 0 then stands for at most a few such steps.
        """
        if not self._is_product:
            return boolean(False)
        factor, high, low = scan_ranges.values(found, self._sizes)
        last, size = found[self._last.extreme], abs(state[0])
        is_past = (last < _EXACT_POSITIONS) & (last + 1 < start.to(last.type))
        is_stuck = (size < min_normal(size.type)) & (high <= STRAY_GAIN) & (factor <= STRAY_GAIN)
        agree = is_stuck | (size.eq(0) & high.is_finite()) | (size.eq(math.inf) & (low > 0))
        return is_past & agree & self._nans.are_safe(found, start)


def _is_live(product: Scalar) -> Scalar:
    return product.ne(0) & product.is_finite()


def _where(name: str, how: str, holds: Callable[[Sequence[Scalar], Scalar], Scalar]) -> Gauge:
    """The first ("min") or last ("max") position whose state `holds`."""
    extreme = Extreme(name, how, types.integer(32))
    return Gauge(extreme, 0, locate=lambda state, at: select(holds(state, at), at, extreme.start()))


class _Group(NamedTuple):
    """Parts of the state that are NaN from the same term on."""

    parts: list[int]
    terms: frozenset[int]  # the parts of a term that they read
    earlier: set[int]  # those of the state so far


def _nan_groups(scan: ScanLoop) -> list[_Group]:
    """Empty unless the combiner scales floats by plain arithmetic, which passes every NaN on."""
    block, count = rewrite.body(scan.combiner), len(scan.state)
    *steps, last = rewrite.ops_of(block)
    is_plain = all(op.name in (*_PASSES_NAN, "arith.constant") for op in steps)
    if not (is_plain and scan.regroup in ("if_finite", "if_normal") and scales(block)):
        return []
    reads: dict[ir.Value[ir.Type], set[int]] = {x: {n} for n, x in enumerate(block.arguments)}
    for op in steps:
        reads[op.result] = set().union(*(reads.get(each, ()) for each in op.operands))
    groups: dict[frozenset[int], _Group] = {}
    for part, result in enumerate(last.operands):
        if not {part, count + part} <= (read := reads.get(result, set())):
            return []
        terms = frozenset(n - count for n in read if n >= count)
        group = groups.setdefault(terms, _Group([], terms, set(range(count))))
        group.parts.append(part)
        group.earlier.intersection_update(read)
    return list(groups.values()) if len(groups) <= _MAX_NAN_GROUPS else []


def _nan_is_from_terms(scan: ScanLoop, groups: Sequence[_Group]) -> Ranges:
    """No result is NaN before a term makes it so. From there on all are, in any grouping."""

    def any_nan(which: Sequence[int], state: Sequence[Scalar], *_: Scalar) -> Scalar:
        return functools.reduce(operator.or_, (state[n].is_nan() for n in which))

    def spoils(group: _Group, term: Sequence[Scalar], at: Scalar) -> Scalar:
        """Without a seed, the first term is the first result."""
        combined = any_nan(sorted(group.terms), term)
        if scan.is_seeded:
            return combined
        alone = functools.reduce(operator.and_, (term[part].is_nan() for part in group.parts))
        return select(at.eq(0), alone, combined)

    causes, effects = [], []
    for number, group in enumerate(groups):
        causes.append(_where(f"nan_term{number}", "min", functools.partial(spoils, group)))
        effects.append(_where(f"nan{number}", "min", functools.partial(any_nan, group.parts)))

    def proof(number: int, found: Found, _: Scalar) -> Scalar:
        term, result = found[causes[number].extreme], found[effects[number].extreme]
        for other, cause in zip(groups, causes):
            if other is not groups[number] and groups[number].earlier.intersection(other.parts):
                term = term.min(found[cause.extreme] + 1)  # as a real part spoils the imaginary one
        return result.eq(_NOWHERE) | ((term <= result) & (term < _EXACT_POSITIONS))

    return Ranges(causes, effects, [functools.partial(proof, n) for n in range(len(groups))])
