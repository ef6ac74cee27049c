"""sort, partition and lexsort, all by the stable sort."""

from __future__ import annotations

from collections.abc import Callable

from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.numpy import arguments, dates, subscripts
from mlirops.ops import arranging, sorts
from mlirops.trace import operands, options
from mlirops.trace.tracers import Traced


def sort(a: Traced, axis: int | None = -1) -> Traced:
    return dates.from_key(sorts.sort(dates.sort_key(a), axis), a.dtype)


def argsort(a: Traced, axis: int | None = -1) -> Traced:
    return arguments.array(sorts.argsort(dates.sort_key(a), axis))


def _partition(op: str, order: Callable[[Traced, int], Traced]) -> Callable[..., Traced]:
    """A sorted array is partitioned at every index, so `kth` is only checked."""

    def function(
        a: Traced, kth: object, axis: int | None = -1, kind: str = "introselect"
    ) -> Traced:
        options.choice(op, "kind", kind, ("introselect",))
        values, at = arguments.axis_or_flat(op, a, axis)
        given = arguments.array(subscripts.typed(kth))
        if given.ndim > 1 or given.dtype.kind == "b":
            raise ArgumentError(f"{op}: `kth` is {kth!r}; expected an integer or a vector of them")
        indices, length = arguments.integers(op, "kth", given), values.shape[at]
        is_within = ((indices >= -length) & (indices < length)) | (values.size == 0)
        arguments.require_all(is_within, f"{op}: `kth` is out of bounds for a dim of size ", length)
        return order(values, at)

    return function


def lexsort(keys: object, axis: int = -1) -> Traced:
    """Sorts by each key in turn. The sort is stable, so the last key matters most."""
    op, columns = (
        "np.lexsort",
        list(map(arguments.array, arguments.items("np.lexsort", "keys", keys))),
    )
    if not columns or not arguments.is_sequence(keys):
        raise ArgumentTypeError(f"{op}: `keys` is {keys!r}; expected at least one key")
    first, *others = columns
    for key in others:
        if not operands.may_agree(key.shape, first.shape):
            raise ArgumentError(
                f"{op}: keys have shapes {first.shape} and {key.shape}; expected one"
            )
        arranging.require_same_shape(op, "keys", key.shape, first.shape)
    if not first.ndim:
        return arguments.array(0)
    order = argsort(first, options.axis_of(op, axis, first.ndim))
    for key in others:
        moves = argsort(subscripts.take_along_axis(key, order, axis), axis)
        order = subscripts.take_along_axis(order, moves, axis)
    return order


FUNCTIONS: dict[str, Callable[..., object]] = {
    "partition": _partition("np.partition", sort),
    "argpartition": _partition("np.argpartition", argsort),
    "lexsort": lexsort,
}
