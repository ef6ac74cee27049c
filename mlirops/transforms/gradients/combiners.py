"""The gradient of a scan with any combiner: a linear recurrence from the other end.

With `s[t] = combine(s[t - 1], x[t])`, the cotangent of the states is
`c[t] = g[t] + J[t + 1].T @ c[t + 1]`, where J is the Jacobian by the earlier state. Most Jacobians
are sparse, so only the parts of the state that feed each other share a recurrence.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from mlirops.ops.scan_plan import ScanPlan
from mlirops.trace import element
from mlirops.trace.element import Element
from mlirops.trace.tracers import Traced
from mlirops.transforms import building
from mlirops.transforms.gradients import elements, recurrences
from mlirops.transforms.gradients.recurrences import Path

Parts = Mapping[int, Traced]  # by their numbers in the state; one that is missing is 0


class Adjoint:
    """For an inclusive scan of `terms`. `earlier` are its states but for the last."""

    def __init__(
        self, plan: ScanPlan, path: Path, terms: Sequence[Traced], earlier: Sequence[Traced]
    ) -> None:
        self._plan, self._path, self._terms, self._earlier = plan, path, terms, earlier
        self._left, self._right, self._seeds = (
            [element.argument(x.dtype) for x in terms] for _ in range(3)
        )
        self._results = element.replay(plan.combiner.combine, self._left + self._right)
        self._length = path.length(terms[0])
        # Where the combiner drops a state, not even a NaN may pass, as between two segments.
        selects = any(step.name == "select" for step in plan.combiner.combine.steps)
        self._times = recurrences.absorbing if selects else operator.mul
        self._jacobian = {
            i: self._partials([(result, element.constant(1, result.dtype))], self._left)
            for i, result in enumerate(self._results)
            if building.is_inexact(result.dtype)
        }

    def _partials(
        self, seeds: Iterable[tuple[Element, Element]], side: Sequence[Element]
    ) -> dict[int, Element]:
        found = elements.pull_back(seeds, side, later=self._right)
        return {number: each for number, each in enumerate(found) if each is not None}

    def _pulled(self, known: Parts, side: Sequence[Element]) -> dict[int, Element]:
        return self._partials([(self._results[i], self._seeds[i]) for i in known], side)

    def _reads_earlier(self, value: Element) -> bool:
        return not {x.serial for x in self._left}.isdisjoint(
            x.serial for x in building.nodes_behind([value])
        )

    def _bindings(self, known: Parts) -> list[tuple[Element, Traced]]:
        return [*zip(self._right, self._terms), *((self._seeds[i], x) for i, x in known.items())]

    def _everywhere(self, value: Element, known: Parts) -> Traced:
        return building.evaluate(value, self._bindings(known), self._terms[0].shape)

    def _after_the_first(self, value: Element, known: Parts) -> Traced:
        bindings = [(name, self._path.rest(x)) for name, x in self._bindings(known)]
        bindings += zip(self._left, self._earlier)
        return building.evaluate(value, bindings, bindings[0][1].shape)

    def _of_next(self, value: Element | None, known: Parts, like: Traced) -> Traced:
        """At each step, `value` as the next step has it."""
        if value is None:
            return building.full(like, 0)
        rest = building.cast(self._after_the_first(value, known), like.dtype)
        return self._path.back.padded(rest, self._length)

    def _groups(self, given: Parts) -> Iterator[list[int]]:
        """The strongly connected parts that `given` reaches. Each follows those that feed it."""
        reaches = {i: {i, *row} for i, row in self._jacobian.items()}
        for via in reaches:  # Warshall's algorithm
            for reached in reaches.values():
                reached |= reaches[via] if via in reached else set()
        live = sorted({j for i in given for j in reaches[i]}, key=lambda j: (-len(reaches[j]), j))
        for j in live:
            if j == (group := [i for i in live if reaches[i] == reaches[j]])[0]:
                yield group

    def _solve(self, group: list[int], terms: list[Traced]) -> list[Traced]:
        back, gain = self._path.back, self._jacobian[group[0]].get(group[0])
        if len(group) == 1 and gain is None:
            return terms
        if len(group) == 1 and gain is not None and not self._reads_earlier(gain):
            return [recurrences.passed_on(back, self._everywhere(gain, {}), terms[0], self._times)]
        dtype = np.result_type(*(x.dtype for x in terms))
        terms = [building.cast(x, dtype) for x in terms]
        rows = [
            [self._of_next(self._jacobian[i].get(j), {}, terms[0]) for i in group] for j in group
        ]
        return recurrences.solve(back, rows, terms, self._times)

    def _of_states(self, given: Parts) -> Parts:
        known: dict[int, Traced] = {}
        for group in self._groups(given):
            fed, terms = self._pulled(known, self._left), []
            for j in group:
                term = self._of_next(fed.get(j), known, self._terms[j])
                if j in given:
                    term = building.mapped(np.add, given[j], term) if j in fed else given[j]
                terms.append(term)
            for j, solved in zip(group, self._solve(group, terms)):
                known[j] = building.cast(solved, self._terms[j].dtype)
        return known

    def _at_first(self, j: int, value: Element | None, known: Parts) -> Traced:
        """The first term follows the identity in a seeded scan, and else is the first state."""
        path, like = self._path, self._terms[j]
        if not self._plan.seeded or value is None:
            is_state = j in known and not self._plan.seeded
            return path.first(known[j] if is_state else building.full(like, 0))
        bindings = [(name, path.first(x)) for name, x in self._bindings(known)]
        for name, literal in zip(self._left, self._plan.combiner.identity or ()):
            bindings.append((name, like.trace.lift(np.frombuffer(literal, name.dtype)[0])))
        return building.evaluate(value, bindings, bindings[0][1].shape)

    def of_terms(self, given: Parts) -> Parts:
        """The cotangents of the terms, from those that the states have from outside the scan."""
        known, found = self._of_states(given), {}
        values = self._pulled(known, self._right)
        for j in sorted({*values, *known}):
            value = values.get(j)
            is_uniform = self._plan.seeded or value is self._seeds[j]
            if value is not None and is_uniform and not self._reads_earlier(value):
                found[j] = self._everywhere(value, known)
                continue
            zero = element.constant(0, self._terms[j].dtype)
            rest = self._after_the_first(zero if value is None else value, known)
            found[j] = self._path.joined(self._at_first(j, value, known), rest, self._length)
        return found
