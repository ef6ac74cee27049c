"""The gradient of a scan, whatever its options. Each form comes down to an inclusive scan."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from mlirops.ops import arranging, combiners, scans
from mlirops.ops.scan_plan import ScanPlan
from mlirops.ops.sums import SumPlan
from mlirops.trace import element
from mlirops.trace.element import where
from mlirops.trace.recorder import INDEX
from mlirops.trace.scalar_expr import ScalarExpr
from mlirops.trace.tracers import Traced
from mlirops.transforms import building
from mlirops.transforms.building import mapped
from mlirops.transforms.gradients import elements, products
from mlirops.transforms.gradients.combiners import Adjoint, Parts
from mlirops.transforms.gradients.recurrences import Path
from mlirops.transforms.gradients.registry import RULES, Cotangents
from mlirops.transforms.replay import Equation


def _applied(expr: ScalarExpr, arrays: Sequence[Traced]) -> list[Traced]:
    names = list(map(element.argument, expr.arguments))
    results = element.replay(expr, names)
    return [building.evaluate(x, zip(names, arrays), arrays[0].shape) for x in results]


def _pulled(expr: ScalarExpr, arrays: Sequence[Traced], given: Parts) -> dict[int, Traced]:
    """The cotangents of the arguments of `expr`, which are `arrays`."""
    names = list(map(element.argument, expr.arguments))
    results = element.replay(expr, names)
    seeds = {number: element.argument(g.dtype) for number, g in given.items()}
    found = elements.pull_back([(results[number], seed) for number, seed in seeds.items()], names)
    bindings = [*zip(names, arrays), *zip(seeds.values(), given.values())]
    return {
        number: building.evaluate(each, bindings, arrays[0].shape)
        for number, each in enumerate(found)
        if each is not None
    }


def _is_partwise(combine: ScalarExpr, ufunc: np.ufunc) -> bool:
    """Whether each float of the state is `ufunc` of its own two operands, in either order."""
    names, count = list(map(element.argument, combine.arguments)), len(combine.results)
    for result, *own in zip(element.replay(combine, names), names, names[count:]):
        if building.is_inexact(result.dtype):
            operands = elements.operands_of(ufunc, result) or []
            if {x.serial for x in operands} != {x.serial for x in own}:
                return False
    return True


class _Scan:
    def __init__(self, equation: Equation) -> None:
        self.plan: ScanPlan = equation.options[0]
        self.combiner, axis = self.plan.combiner, equation.options[1]
        self.path = Path(axis or 0, self.plan.reverse)
        inputs = [building.spread(x, equation.inputs[0].shape) for x in equation.inputs]
        self.inputs = list(map(arranging.ravel, inputs)) if axis is None else inputs
        self.results, self.length = equation.results, self.path.length(self.inputs[0])
        # An exclusive scan's last element is in no result, so not even a NaN there may count.
        self.drops_last = self.plan.exclusive and not self.plan.totals
        self.used = list(map(self.path.back.rest, self.inputs)) if self.drops_last else self.inputs

    @functools.cached_property
    def states(self) -> list[list[Traced]]:
        """The scanned states, and any totals. Those that are no results take a second scan."""
        names, write = (
            list(map(element.argument, self.combiner.write.arguments)),
            self.combiner.write,
        )
        bare = self.combiner._replace(
            write=ScalarExpr.between(names, names), overflow=None, reduction=None
        )
        arrays = dataclasses.replace(self.plan, combiner=bare).scan(
            *self.inputs, axis=self.path.axis
        )
        groups = [arrays[: len(names)], arrays[len(names) :]][: 1 + self.plan.totals]
        numbers = {name.serial: number for number, name in enumerate(names)}
        for first, group in zip((0, len(write.results)), groups):
            for written, y in zip(element.replay(write, names), self.results[first:]):
                for k, part in enumerate(written.parts):
                    if part.serial in numbers:
                        group[numbers[part.serial]] = mapped(lambda y, k=k: y.parts[k], y)
        return groups

    def inclusive(self, x: Traced) -> Traced:
        """Lines an array in the shape of a result up with the elements that are used."""
        path = self.path
        if self.plan.include_initial:
            return path.window(x, 1, self.length)
        if not self.plan.exclusive:
            return x
        return path.rest(x) if self.drops_last else path.back.padded(path.rest(x), self.length)

    def along(self, total: Traced) -> Traced:
        shape = self.inputs[0].shape
        return building.viewed(total, [n for n in range(len(shape)) if n != self.path.axis], shape)

    def of_sums(self, scanned: Parts, totals: Parts) -> Parts:
        found = {}
        for j, g in scanned.items():
            g = self.inclusive(g) if self.plan.include_initial else g
            how = {"exclusive": self.plan.exclusive, "reverse": not self.path.reverse}
            found[j] = scans.cumsum(g, self.path.axis, **how)
        for j, g in totals.items():
            found[j] = mapped(np.add, found[j], self.along(g)) if j in found else self.along(g)
        return found

    def of_states(self, scanned: Parts, totals: Parts) -> Parts:
        """The cotangents of the inclusive states. A total's goes to the last."""
        found = {j: self.inclusive(g) for j, g in scanned.items()}
        for j, g in totals.items():
            at = building.positions(g, self.path.axis, self.inputs[0].shape)
            last = g.trace.lift(0 if self.path.reverse else self.length - 1)
            g = mapped(lambda at, last, g: where(at == last, g, 0), at, last, self.along(g))
            found[j] = mapped(np.add, found[j], g) if j in found else g
        return found

    def of_product(self, j: int, x: Traced, g: Traced) -> Traced:
        path, length = self.path, self.path.length(x)
        if not self.plan.seeded:
            is_narrow = all(x.dtype.itemsize <= 4 for x in self.inputs)  # it has a faster rule
            return products.of_cumprod(
                path, building.cast(x, np.dtype("f4")) if is_narrow else x, g
            )
        seed = np.frombuffer((self.combiner.identity or ())[j], x.dtype)[0]
        found = products.of_cumprod(
            path, path.padded(x, length + 1, seed), path.padded(g, length + 1)
        )
        return path.window(found, 1, length)

    def of_terms(self, given: Parts) -> Parts:
        path, terms = self.path, _applied(self.combiner.read, self.used)
        if _is_partwise(self.combiner.combine, np.multiply):
            return {j: self.of_product(j, terms[j], g) for j, g in given.items()}
        count = path.length(terms[0]) - path.one(terms[0])
        is_late = self.plan.exclusive or self.plan.include_initial
        earlier = [path.window(x, path.one(x) if is_late else 0, count) for x in self.states[0]]
        return Adjoint(self.plan, path, terms, earlier).of_terms(given)

    def is_extreme(self) -> bool:
        kinds = np.maximum, np.minimum, np.fmax, np.fmin
        is_reduction = self.combiner.reduction is not None
        return is_reduction and any(_is_partwise(self.combiner.combine, x) for x in kinds)

    def of_extremes(self, totals: Parts) -> Parts:
        """Of a reduction such as `np.max`. Equal elements share evenly, as in JAX."""
        terms, found = _applied(self.combiner.read, self.inputs), {}
        for j, g in totals.items():
            best = self.along(self.states[1][j])
            wins = mapped(lambda x, y: (x == y) | (np.isnan(x) & np.isnan(y)), terms[j], best)
            count = SumPlan(INDEX).collapse(wins, building.resized(wins.shape, self.path.axis, 1))
            share = mapped(
                lambda n, g: g / n.astype(g.dtype), count, building.reshaped(g, count.shape)
            )
            found[j] = mapped(lambda wins, share: where(wins, share, 0), wins, share)
        return found

    def is_log_sum(self) -> bool:
        dtype = self.combiner.write.arguments[0]
        if dtype.kind != "f" or self.plan.totals or self.plan.seeded:
            return False
        own = combiners.named("logaddexp", [combiners.Column(dtype, dtype, dtype)])
        return (self.combiner.combine, self.combiner.identity) == (own.combine, own.identity)

    def of_log_sum(self, g: Traced) -> Parts:
        x, y = _applied(self.combiner.read, self.used)[0], self.inclusive(self.results[0])
        if y.dtype != x.dtype:  # it has been rounded
            y = scans.logcumsumexp(x, self.path.axis, reverse=self.path.reverse)
        return {0: products.of_logcumsumexp(self.path, x, y, self.inclusive(g))}

    def of_inputs(self, given: Cotangents) -> Parts:
        read, write = self.combiner.read, self.combiner.write
        if given[0] is not None and self.is_log_sum():
            found = self.of_log_sum(given[0])
        else:
            groups: list[Parts] = [{}, {}]
            for n, states in enumerate(self.states):
                own = given[n * len(write.results) :][: len(write.results)]
                groups[n] = _pulled(
                    write, states, {k: g for k, g in enumerate(own) if g is not None}
                )
            if _is_partwise(self.combiner.combine, np.add):
                return _pulled(read, self.inputs, self.of_sums(*groups))
            if not groups[0] and self.is_extreme():
                return _pulled(read, self.inputs, self.of_extremes(groups[1]))
            found = self.of_terms(self.of_states(*groups))
        found = _pulled(read, self.used, found)
        if not self.drops_last:
            return found
        return {number: self.path.back.padded(g, self.length) for number, g in found.items()}


def _of_scan(equation: Equation, given: Cotangents, wanted: Sequence[bool]) -> Cotangents:
    found = _Scan(equation).of_inputs(given) if any(wanted) else {}
    return [
        building.reshaped(found[number], equation.inputs[0].shape) if number in found else None
        for number in range(len(wanted))
    ]


RULES["scans.emit"] = _of_scan
