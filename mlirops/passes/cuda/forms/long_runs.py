"""Many ordered updates of one narrow row. A warp loads them ahead, and shuffles feed the fold."""

from __future__ import annotations

from collections.abc import Callable

from mlirops.dialect.indexing import NO_ROW
from mlirops.emit import control, gpu, tensors
from mlirops.emit.gpu import WARP
from mlirops.emit.scalar import Index, Scalar, call_math, index, select
from mlirops.emit.types import Value

_LOADS = 4


def has_row(targets: Value, at: Scalar, row: Scalar) -> Scalar:
    is_inside = at.as_unsigned() < tensors.dim(targets, 1)
    return control.both(is_inside, lambda: tensors.load(targets, 0, at).eq(row))


def is_long(targets: Value, first: Scalar, row: Scalar) -> Scalar:
    """At most one such run begins among a warp's positions."""
    return has_row(targets, first + WARP, row)


def fold_by_warps(
    targets: Value,
    order: Value,
    change: Callable[[Scalar], Scalar],
    combine: Callable[[Scalar, Scalar], Scalar],
    result: Value,
    width: Scalar,
) -> None:
    """`targets` are the sorted rows, and `order` the numbers of their updates."""
    count = tensors.dim(targets, 1)
    with gpu.each("warp", "long_runs", count // WARP, width) as (stretch, column):
        row = tensors.load(targets, 0, at := stretch * WARP + gpu.lane())
        begins = gpu.ballot(
            row.ne(NO_ROW) & ~has_row(targets, at - 1, row) & is_long(targets, at, row)
        )
        with control.when(begins.ne(0)):
            lane = index(call_math("cttz", begins))
            row = tensors.load(targets, 0, first := stretch * WARP + lane)
            old = tensors.load(result, target := row * width + column)
            run = first, _end_of_run(targets, first, row)
            new = _fold(order, run, lambda n: change(n * width + column), combine, old)
            with control.when(gpu.lane().eq(0)):
                tensors.store(new, result, target)


def _end_of_run(targets: Value, first: Scalar, row: Scalar) -> Scalar:
    def halve(inside: Scalar, past: Scalar) -> list[Scalar]:
        is_in = tensors.load(targets, 0, middle := inside + past >> 1).eq(row)
        return [select(is_in, middle, inside), select(is_in, past, middle)]

    ends = [first, tensors.dim(targets, 1)]
    return index(control.repeat(ends, lambda inside, past: inside + 1 < past, halve)[1])


def _fold(
    order: Value,
    run: tuple[Scalar, Scalar],
    change: Callable[[Scalar], Scalar],
    combine: Callable[[Scalar, Scalar], Scalar],
    total: Scalar,
) -> Scalar:
    """The updates are loaded one tile ahead of the fold, and their numbers two."""
    (first, end), tile = run, _LOADS * WARP

    def numbers(start: Scalar) -> list[Scalar]:
        places = (start + gpu.lane() + offset for offset in range(0, tile, WARP))
        return [index(tensors.load(order, 0, at.min(end - 1))) for at in places]

    def take(so_far: Scalar, held: Scalar, lanes: Index) -> Scalar:
        step = lambda lane, old: [combine(old, gpu.from_lane(held, lane))]  # noqa: E731
        folded: Scalar = control.fold(0, lanes, [so_far], step)[0]
        return folded

    def whole_tile(start: Scalar, so_far: Scalar, *held: Scalar) -> list[Scalar]:
        ahead = [*map(change, held[_LOADS:]), *numbers(start + 2 * tile)]
        for values in held[:_LOADS]:
            so_far = take(so_far, values, WARP)
        return [so_far, *ahead]

    rest = end - first & tile - 1
    start = [total, *map(change, numbers(first)), *numbers(first + tile)]
    total, *held = control.fold(first, end - rest, start, whole_tile, step=tile)
    for number, values in enumerate(held[:_LOADS]):
        total = take(total, values, (rest - number * WARP).min(WARP))
    return total
