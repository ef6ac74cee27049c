"""A scatter whose rows come in sorted order, as those of a segment sum do, on many threads.

Each task takes a run of the updates, and owns the rows from its first up to the next task's first.
Only a sample has shown the order. So an update of another's row spoils the attempt, which is why
none is made in place.
"""

from __future__ import annotations

from typing import Any

from mlirops.emit import control, machine, tensors, types
from mlirops.emit.scalar import Scalar, boolean, constant, index, select
from mlirops.passes.cpu.indexing.scatter_loop import ExpandedScatter
from mlirops.passes.cpu.tuning import Tuning


def _looks_sorted(scatter: ExpandedScatter, tuning: Tuning) -> Scalar:
    """By pairs of neighbours, from the first to the last."""

    def sample(number: Scalar, _: Scalar, before: Scalar) -> list[Scalar]:
        at = number * (scatter.count - 2) // tuning.scatter_samples
        row, following = scatter.row_at(at), scatter.row_at(at + 1)
        return [number + 1, (before <= row) & (row <= following), following]

    def goes_on(number: Scalar, rises: Scalar, _: Scalar) -> Scalar:
        return rises & (number <= tuning.scatter_samples)

    rises: Scalar = control.repeat([0, boolean(True), 0], goes_on, sample)[1]
    return rises


def _edge(scatter: ExpandedScatter, task: Scalar, tasks: Scalar) -> Any:
    """A task's first update and its first row. Short rows go by lines, which no two may share."""
    rows_per_line = 1 << ((machine.CACHE_LINE - 1) // scatter.row_bytes).bit_length()

    def inside() -> list[Scalar]:
        row = scatter.row_at(guess := task * (scatter.count // tasks)).max(0) & -rows_per_line

        def halve(low: Scalar, high: Scalar) -> list[Scalar]:
            goes_before = scatter.row_at(middle := low + high >> 1) < row
            return [select(goes_before, middle + 1, low), select(goes_before, high, middle)]

        def is_inside(back: Scalar) -> Scalar:
            return control.both(back < guess, lambda: scatter.row_at(guess - back) >= row)

        [back] = control.repeat([1], is_inside, lambda back: [back * 4])  # it is usually near
        span = [(guess - back).max(0), guess]
        return [control.repeat(span, lambda low, high: low < high, halve)[0], row]

    ends = (
        (task.eq(0), lambda: [0, 0]),
        (task.eq(tasks), lambda: [scatter.count, scatter.table_rows]),
    )
    return control.first_of(ends, inside)


def _in_runs(scatter: ExpandedScatter, tasks: Scalar, tuning: Tuning) -> Scalar:
    flag = types.integer(32)
    spoiled = tensors.store(constant(0, flag), tensors.buffer([], flag))
    edges = tensors.buffer([tasks + 1, 2], types.index())

    def spoil() -> None:
        tensors.store(constant(1, flag), spoiled)

    def add_edge(task: Scalar, longest: Scalar, *earlier: Scalar) -> list[Scalar]:
        """Edges never go back, so that the tasks share nothing whatever the order is."""
        edge = [new.max(old) for new, old in zip(_edge(scatter, task, tasks), earlier)]
        for part, number in enumerate(edge):
            tensors.store(number, edges, task, part)
        return [longest.max(edge[0] - earlier[0]), *edge]

    def apply_run(task: Scalar) -> None:
        (first, end), (low, high) = (
            [tensors.load(edges, task + n, part) for n in (0, 1)] for part in (0, 1)
        )

        def if_own(row: Scalar, apply: control.Body) -> None:
            is_own = machine.likely((row - low).as_unsigned() < high - low)
            control.branch(is_own, apply, spoil)

        scatter.copy_data(low * scatter.width, (high - low) * scatter.width)
        scatter.apply_all((first, end - first), scatter.result, if_own, tuning, is_sorted=True)

    def apply_runs() -> Scalar:
        tensors.forall([tasks], [], apply_run, variant="in_order.runs")
        return tensors.load(spoiled).eq(0)

    longest, *_ = control.fold(0, tasks + 1, [index(0)] * 3, add_edge)
    return control.both(longest < scatter.count, apply_runs)


def attempt(scatter: ExpandedScatter, tuning: Tuning) -> Scalar:
    """Whether the scatter is done."""
    work = scatter.count * (scatter.row_bytes + tuning.miss_cost)
    tasks = (work // tuning.bytes_per_run).min(scatter.count // 2).min(tuning.max_runs)
    may_be_profitable = (tasks > 1) & (scatter.size > 0) & ~scatter.is_in_place()
    is_worth_it = control.both(may_be_profitable, lambda: _looks_sorted(scatter, tuning))
    return control.both(is_worth_it, lambda: _in_runs(scatter, tasks, tuning))
