"""Folds on a GPU. Neighbouring threads take neighbouring terms or results, so loads coalesce."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from mlirops.emit import control, gpu, tensors, types
from mlirops.emit.scalar import Scalar, index, select
from mlirops.emit.types import Value
from mlirops.passes.cuda.tuning import Tuning
from mlirops.passes.match.fold import Fold, State

_ALIGNED_PARTS = 8  # so that threads which share a result step by whole sectors

# Takes one more term, or partial state, into the state of a result: (state, result, number).
Take = Callable[[State, Scalar, Scalar], State]


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    """With few results, threads or warps share each, and further kernels merge their states."""
    fold = Fold(op)
    results, count, length = fold.result_buffers(), fold.count(fold.kept), fold.count(fold.reduced)
    is_along_terms = not fold.kept or fold.cost_along(fold.reduced[-1]) < min(
        map(fold.cost_along, fold.kept)
    )
    last_dim = fold.count(fold.kept[-1:])

    def take_term(state: State, result: Scalar, number: Scalar) -> State:
        at = fold.unravel(result, fold.kept) | fold.unravel(number, fold.reduced)
        return fold.step(state, fold.terms(at), number)

    def from_partials(partials: Sequence[Value]) -> Take:
        return lambda state, result, number: fold.merge(
            state, [tensors.load(each, number * count + result) for each in partials]
        )

    def level(take: Take, length: Scalar, parts: Scalar, unit: str = "thread") -> Take:
        """Leaves `parts` states for each result, or if that is 1 the result."""
        team, is_last = gpu.TEAMS[unit], parts.eq(1)
        partials = [tensors.buffer([select(is_last, 0, parts * count)], x) for x in fold.state]
        # The results that are neighbours in memory go to neighbouring threads, and then the parts.
        inner = count if take is not take_term else index(1) if is_along_terms else last_dim
        with gpu.each(unit, "fold", count // inner.max(1), parts, inner) as (outer, part, column):
            result = outer * inner + column
            lane = gpu.lane() if team > 1 else index(0)
            further = lambda number, *state: take(list(state), result, number)  # noqa: E731
            state = control.fold(part * team + lane, length, fold.start(), further, parts * team)
            for bit in range(team.bit_length() - 1):
                state = fold.merge(state, [gpu.from_lane(x, lane ^ 1 << bit) for x in state])
            with control.when(lane.eq(0) & is_last):
                for value, out in zip(fold.finish(state), results):
                    tensors.store(value, out, result)
            with control.when(lane.eq(0) & ~is_last):
                for value, out in zip(state, partials):
                    tensors.store(value, out, part * count + result)
        return from_partials(partials)

    def by(unit: str, terms: int) -> None:
        wanted = tuning.fold_threads // gpu.TEAMS[unit] // count.max(1)
        parts = (length // terms).min(wanted).max(1)
        parts = select(parts > _ALIGNED_PARTS, parts & -_ALIGNED_PARTS, parts)
        merge = level(take_term, length, parts, unit)
        with control.when(parts > 1):
            fewer = parts.ceil_div(tuning.fold_merges_per_thread)
            merge = level(merge, parts, fewer)
            with control.when(fewer > 1):
                level(merge, fewer, index(1))

    cases = []
    if is_along_terms and not any(map(types.is_complex, fold.state)):
        is_long = length >= tuning.fold_warp_from_terms
        cases.append((is_long, lambda: by("warp", tuning.fold_terms_per_warp)))
    control.first_of(cases, lambda: by("thread", tuning.fold_terms_per_thread))
    fold.replace(results)
