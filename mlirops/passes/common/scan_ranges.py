"""What the extremes of a scan's terms and prefixes prove: that it has not left its number range.

An extreme costs one instruction for each vector, where a test of each step would cost several.
The proofs are one-sided: without one, integers are checked step by step, and floats are scanned
again in order.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mlir import ir

from mlirops.dialect.scan import adds, scales
from mlirops.dialect.scan_overflow import Check
from mlirops.emit import rewrite, types
from mlirops.emit.scalar import Scalar, boolean, constant, select
from mlirops.passes.common.extremes import Extreme, Gauge
from mlirops.passes.match import gains
from mlirops.passes.match.scan_loop import ScanLoop

Found = Mapping[Extreme, Scalar]

_PLAIN_SUM = "arith.addf", "arith.addi", "func.return"
_FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}
# A product of gains that were random may stray above 1, and that alone is no state worth keeping.
STRAY_GAIN = 2.0**8


@dataclass
class Ranges:
    of_terms: list[Gauge] = field(default_factory=list)
    of_prefixes: list[Gauge] = field(default_factory=list)
    # Each takes the extremes, as i64, and the length of the axis.
    proofs: list[Callable[[Found, Scalar], Scalar]] = field(default_factory=list)

    def __add__(self, other: Ranges) -> Ranges:
        return Ranges(*(a + b for a, b in zip(vars(self).values(), vars(other).values())))

    def __or__(self, other: Ranges) -> Ranges:
        def proof(found: Found, length: Scalar) -> Scalar:
            return self.are_safe(found, length) | other.are_safe(found, length)

        return replace(self + other, proofs=[proof])

    @property
    def extremes(self) -> list[Extreme]:
        return list(dict.fromkeys(gauge.extreme for gauge in self.of_terms + self.of_prefixes))

    def are_safe(self, found: Found, length: Scalar) -> Scalar:
        return _all(proof(found, length) for proof in self.proofs)


def _all(truths: Iterable[Scalar]) -> Scalar:
    return functools.reduce(operator.and_, truths, boolean(True))


def of_integers(scan: ScanLoop, seeds: Sequence[Scalar]) -> Ranges:
    return sum((_no_overflow(check, seeds[check.part]) for check in scan.checks), Ranges())


def _no_overflow(check: Check, seed: Scalar) -> Ranges:
    """The first prefix that wraps follows one that is right, and that one is among the extremes."""

    def gauges(name: str) -> list[Gauge]:
        ways = ["umax"] if check.unsigned else ["max", "min"]
        return [Gauge(Extreme(f"{name}{check.part}", way, seed.type), check.part) for way in ways]

    # A signed sum that wraps jumps by half the range or more, which the prefixes alone show.
    by_jump = not (check.unsigned or check.multiplies)
    terms, prefixes = [] if by_jump else gauges("term"), gauges("prefix")

    def proof(found: Found, _: Scalar) -> Scalar:
        ends, start = [found[gauge.extreme] for gauge in prefixes], check.widened(seed)
        if by_jump:
            return check.fits(ends[0].max(start) - ends[1].min(start))
        pairs = ((end, found[gauge.extreme]) for end in [*ends, start] for gauge in terms)
        return _all(check.fits(check.exact(*pair)) for pair in pairs)

    return Ranges(terms, prefixes, [proof])


def of_floats(
    scan: ScanLoop, seeds: Sequence[Scalar], skips_nan: bool = False, skips_inf: bool = False
) -> Ranges:
    """Whether regrouping has changed only the rounding.

    With `skips_nan` the proofs for products and recurrences leave NaN to the caller.
    `skips_inf` takes one more extreme, to clear a plain sum that has an infinite term.
    """
    parts = [part for part, element in enumerate(scan.state) if types.is_float(element)]
    if scan.regroup in ("always", "never") or not parts:
        return Ranges()
    if scan.regroup == "if_normal":
        return _no_product_lost(scan, seeds[0] if scan.is_seeded else seeds[0].like(1), skips_nan)
    combiner = rewrite.body(scan.combiner)
    ranges = _finite_terms(scan, parts) if scan.regroup == "if_finite_input" else Ranges()
    if scales(combiner):
        return ranges + _no_state_lost(scan, parts, skips_nan)
    is_sum = all(op.name in _PLAIN_SUM for op in rewrite.ops_of(combiner))
    if is_sum and all(types.bits(scan.state[part]) > 16 for part in parts):
        safe = _no_cancellation(scan, parts, seeds)
        return ranges + (safe | _no_sum_overflows(scan, parts, seeds) if skips_inf else safe)
    return ranges + _no_sum_overflows(scan, parts, seeds) if adds(combiner) else ranges


def _fraction_bits(element: ir.Type) -> int:
    return _FRACTION_BITS[str(element)]


def min_normal(element: ir.Type) -> float:
    exponent_bits = types.bits(element) - 1 - _fraction_bits(element)
    return float(2.0 ** (2 - 2 ** (exponent_bits - 1)))


def _size(value: Scalar) -> Scalar:
    """As integers, sizes keep their order, and NaN is the largest."""
    return value.bitcast(types.integer(value.bits)) & (1 << value.bits - 1) - 1


def _as_double(size: Scalar, element: ir.Type) -> Scalar:
    raw = size.max(0).to(types.integer(types.bits(element)))
    return raw.bitcast(element).to(types.real(64))


def _sizes(scan: ScanLoop, name: str, how: str, parts: Iterable[int]) -> list[Gauge]:
    def measure(part: int, state: Sequence[Scalar]) -> Scalar:
        return _size(state[part])

    return [
        Gauge(Extreme(name, how, scan.state[part]), part, functools.partial(measure, part))
        for part in parts
    ]


def _highs(scan: ScanLoop, name: str, parts: Iterable[int], skips_nan: bool) -> list[Gauge]:
    def measure(part: int, state: Sequence[Scalar]) -> Scalar:
        return abs(state[part])

    if not skips_nan:
        return _sizes(scan, name, "max", parts)
    return [
        Gauge(Extreme(name, "fmax", scan.state[part]), part, functools.partial(measure, part))
        for part in parts
    ]


def values(found: Found, gauges: Iterable[Gauge]) -> list[Scalar]:
    """The sizes that `gauges` have found, as f64."""
    return [
        _as_double(found[each], each.element) for each in dict.fromkeys(g.extreme for g in gauges)
    ]


def _finite_terms(scan: ScanLoop, parts: list[int]) -> Ranges:
    gauges = _sizes(scan, "term", "max", parts)
    return Ranges(gauges, [], [lambda found, _: _all(x.is_finite() for x in values(found, gauges))])


def _no_cancellation(scan: ScanLoop, parts: list[int], seeds: Sequence[Scalar]) -> Ranges:
    """Whether a sum overflows depends on its grouping only if it has large terms of both signs.

    So it is enough that all positive ones together are a rounding error beside the largest float.
    """
    gauges = [Gauge(Extreme("positive", "fmax", scan.state[part]), part) for part in parts]

    def proof(gauge: Gauge, found: Found, length: Scalar) -> Scalar:
        element, double = gauge.extreme.element, types.real(64)
        total = _as_double(found[gauge.extreme], element) * length.to(types.integer(64)).to(double)
        spacing = 2.0 ** (1 - _fraction_bits(element)) / min_normal(element)
        return (total < spacing) & ~(seeds[gauge.part].to(double) > spacing)

    return Ranges(gauges, [], [functools.partial(proof, gauge) for gauge in gauges])


def _no_sum_overflows(scan: ScanLoop, parts: list[int], seeds: Sequence[Scalar]) -> Ranges:
    """Infinite and NaN terms spoil the same sums in any grouping, so they do not count."""

    def measure(part: int, state: Sequence[Scalar]) -> Scalar:
        """One more in the exponent turns those negative."""
        return _size(state[part]) + (1 << _fraction_bits(scan.state[part]))

    gauges = [
        Gauge(Extreme("finite", "max", scan.state[part]), part, functools.partial(measure, part))
        for part in parts
    ]

    def proof(found: Found, length: Scalar) -> Scalar:
        count = (length * len(parts)).to(types.integer(64)).to(types.real(64))
        extremes = dict.fromkeys(gauge.extreme for gauge in gauges)
        starts = [seeds[part] for part in parts if scan.is_seeded]
        # Twice the largest term, times their number, is under half the largest float.
        return _all(
            _as_double(found[each], each.element) * count < 2 / min_normal(each.element)
            for each in extremes
        ) & _all(~x.is_finite() | (abs(x) < 1 / min_normal(x.type)) for x in starts)

    return Ranges(gauges, [], [proof])


def gauges_of_product(scan: ScanLoop, skips_nan: bool) -> list[Gauge]:
    """The size of its largest factor, and those of its largest and its least prefix."""

    def rounded_up(state: Sequence[Scalar]) -> Scalar:
        """An extreme of 64 bits keeps only the upper half."""
        return _size(state[0]) + (2**32 - 1) * (state[0].bits == 64)

    factor = Gauge(Extreme("factor", "max", scan.state[0]), 0, rounded_up)
    factors = _highs(scan, "factor", [0], skips_nan) if skips_nan else [factor]
    return [*factors, *_highs(scan, "high", [0], skips_nan), *_sizes(scan, "low", "min", [0])]


def _no_product_lost(scan: ScanLoop, seed: Scalar, skips_nan: bool) -> Ranges:
    """A partial product is the quotient of two prefixes, so it is normal if they are close enough.

    If no factor is above 1, it is at least its prefix, and what underflows never comes back.
    """
    factor, *ends = gauges_of_product(scan, skips_nan)
    tiny = 4 * min_normal(scan.state[0])

    def proof(found: Found, _: Scalar) -> Scalar:
        largest, high, low = values(found, [factor, *ends])
        start = abs(seed.to(types.real(64)))
        highs, lows = (high, start, start.like(1)), (low, start, start.like(1))
        are_normal = _all(a * tiny < b for a in highs for b in lows)
        return are_normal | _all(each <= 1 for each in (largest, high, start))

    return Ranges([factor], ends, [proof])


def _no_state_lost(scan: ScanLoop, parts: list[int], skips_nan: bool) -> Ranges:
    """All prefixes are finite, and no product of gains has underflowed with a state to carry.

    Such a product is off by up to the min subnormal, and a prefix by that times an earlier one.
    That is a rounding error unless the prefixes span the whole range from 1 to the min normal.
    Even then it stays below the min normal if they are small and no gain is above 1.
    """
    combiner = rewrite.body(scan.combiner)
    computed, found_gains = _gains_of(combiner)
    groups = {
        "gain": [part for part in parts if part in found_gains.parts],
        "state": [part for part in parts if part not in found_gains.parts],
    }
    highs = {name: _highs(scan, name, members, skips_nan) for name, members in groups.items()}
    every_high = [gauge for gauges in highs.values() for gauge in gauges]
    finite = Ranges(
        [], every_high, [lambda found, _: _all(x.is_finite() for x in values(found, every_high))]
    )
    if not found_gains:
        return finite
    lows = {name: _sizes(scan, name, "min", members) for name, members in groups.items()}
    carrier = (groups["state"] or parts)[0]
    element = scan.state[carrier]

    def squared_gain(terms: Sequence[Scalar]) -> Scalar:
        """The square of a complex gain's modulus, and of a bound on a matrix's norm."""
        given = dict(zip(list(combiner.arguments)[len(terms) :], terms))
        factors, divisors = (
            rewrite.evaluate(combiner, [computed[n] for n in each], given)
            for each in found_gains[:2]
        )
        sizes = [each.to(element) for each in factors + [x.like(1) / x for x in divisors]]
        total = functools.reduce(operator.add, (each * each for each in sizes))
        return total if skips_nan else total.bitcast(types.integer(total.bits))

    growth = Gauge(
        Extreme("growth", "fmax" if skips_nan else "max", element), carrier, squared_gain
    )
    tiny = max(min_normal(scan.state[part]) for part in parts)

    def proof(name: str, found: Found, _: Scalar) -> Scalar:
        own = [scan.state[part] for part in groups[name]]
        decays = values(found, [growth])[0] <= 1
        harmless = min(2.0 ** _fraction_bits(each) for each in own)
        regrown = constant(STRAY_GAIN if name == "gain" else 1, types.real(64))
        floor = select(decays, harmless, regrown) * min(map(min_normal, own))
        return _all(
            (high * tiny <= floor) | ~(low < high * tiny)
            for high in values(found, highs[name])
            for low in values(found, lows[name])
        )

    proofs = [functools.partial(proof, name) for name, members in groups.items() if members]
    return finite + Ranges([growth], [gauge for each in lows.values() for gauge in each], [*proofs])


def _gains_of(combiner: ir.Block) -> tuple[list[ir.Value[ir.Type]], gains.Gains]:
    """The combiner's values by number, and the gains among them."""
    *ops, last = rewrite.ops_of(combiner)
    numbers = {argument: number for number, argument in enumerate(combiner.arguments)}
    steps = []
    for op in ops:
        name = op.name.partition(".")[2].removesuffix("f" if op.name.startswith("arith.") else "")
        operands = tuple(numbers[each] for each in op.operands if each in numbers)
        for result in op.results:
            steps.append(gains.Step(name if types.is_float(result.type) else "", operands))
            numbers[result] = len(numbers)
    return list(numbers), gains.find(steps, [numbers[each] for each in last.operands])
