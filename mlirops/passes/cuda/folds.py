"""Folds on a GPU. Neighbouring threads take neighbouring terms or results, so loads coalesce."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from mlirops.emit import control, gpu, tensors
from mlirops.emit.scalar import Scalar, index
from mlirops.emit.types import Value
from mlirops.passes.cuda.tuning import Tuning
from mlirops.passes.match.fold import Fold, State

# Takes one more term, or partial state, into the state of a result: (state, result, number).
Take = Callable[[State, Scalar, Scalar], State]


def specialize(op: ir.Operation, tuning: Tuning) -> None:
    """With few results, several threads share each, and two more kernels merge their states."""
    fold = Fold(op)
    results, count, length = fold.result_buffers(), fold.count(fold.kept), fold.count(fold.reduced)
    is_along_terms = not fold.kept or fold.cost_along(fold.reduced[-1]) < min(
        map(fold.cost_along, fold.kept)
    )

    def take_term(state: State, result: Scalar, number: Scalar) -> State:
        at = fold.unravel(result, fold.kept) | fold.unravel(number, fold.reduced)
        return fold.step(state, fold.terms(at), number)

    def from_partials(partials: Sequence[Value]) -> Take:
        return lambda state, result, number: fold.merge(
            state, [tensors.load(each, number * count + result) for each in partials]
        )

    def level(take: Take, length: Scalar, parts: Scalar | None = None) -> Take:
        """Leaves `parts` states for each result, or else the result."""
        shares = index(1) if parts is None else parts
        outs = (
            results if parts is None else [tensors.buffer([parts * count], x) for x in fold.state]
        )
        step = -1 if is_along_terms and take is take_term else 1
        with gpu.each("thread", "fold", *[shares, count][::step]) as indices:
            part, result = indices[::step]
            further = lambda number, *state: take(list(state), result, number)  # noqa: E731
            state = control.fold(part, length, fold.start(), further, shares)
            for value, out in zip(fold.finish(state) if parts is None else state, outs):
                tensors.store(value, out, part * count + result)
        return from_partials(outs)

    def shared() -> None:
        fewer = parts.ceil_div(tuning.fold_merges_per_thread)
        level(level(level(take_term, length, parts), parts, fewer), fewer)

    def alone() -> None:
        level(take_term, length)

    wanted = (tuning.fold_threads // count.max(1)).max(gpu.WARP if is_along_terms else 1)
    parts = (length // tuning.fold_terms_per_thread).min(wanted)
    control.branch(parts > 1, shared, alone)
    fold.replace(results)
