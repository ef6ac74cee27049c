"""unique, from a sort, a comparison of neighbours, a scan, and gathers and scatters."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirops.api import element, indexing, scans, selections
from mlirops.api.sorts import UniquePlan
from mlirops.api.symbolic import Dim, Traced
from mlirops.api.tape import Tape
from mlirops.api.tracing import elements, shapes, sorts
from mlirops.api.tracing.function import sizes
from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value


def _take(array: Traced, places: Traced) -> Any:
    tuples = shapes.reshaped(places, [1, *places.shape])
    return indexing.gather_nd(array, tuples, bounds="clip")


def _put(places: Traced, values: Traced) -> Any:
    """`result[places] = values`, for a permutation."""
    return indexing.scatter_nd(
        values, shapes.reshaped(places, [1, *places.shape]), values, bounds="clip"
    )


def _lexical_order(rows: Traced) -> Traced:
    """A stable sort by each column, the last first."""
    trace, (count, width) = rows.trace, rows.shape
    length, columns = sizes([count, width])

    def by_column(done: Scalar, value: Value) -> list[Value]:
        order = Traced(trace, value, shapes.INDEX, [count])
        column = Window([0, index(columns) - 1 - done], [length, 1]).of(rows.value)
        keys = shapes.flattened(Traced(trace, column, rows.dtype, [count, 1]))
        order = _take(order, sorts.sort(_take(keys, order), 0, with_order=True)[1])
        return [structured.copy(order.value, value)]  # so that no iteration leaves a buffer behind

    needed = select(index(length) > 1, index(columns), 0)
    [order] = control.fold(0, needed, [shapes.positions(trace, count).value], by_column)
    return Traced(trace, order, shapes.INDEX, [count])


def _first_of_its_kind(ordered: Traced, equal_nan: bool) -> Traced:
    """Whether each element, or each row, differs from the one before it."""
    a, b = (element.argument(ordered.dtype) for _ in range(2))
    unequal: Any = a != b
    differs = Tape.between([a, b], [unequal & ((a == a) | (b == b)) if equal_nan else unequal])
    length, *width = sizes(ordered.shape)
    head, byte = index(length).min(1), types.integer(8)
    pairs = [
        Window([at, *[0] * len(width)], [length - head, *width]).of(ordered.value)
        for at in (0, head)
    ]
    flags, tail = tensors.empty([length], byte), Window([head], [length - head])
    flags = Window([0], [head]).put(
        structured.fill(constant(1, byte), Window([0], [head]).of(flags)), flags
    )
    if width:
        start = structured.fill(constant(0, byte), tail.of(flags))
        step = lambda x, y, seen: [seen | elements.play(differs, [x, y])[0]]  # noqa: E731
        [part] = structured.generic(
            "rc", [(each, "rc") for each in pairs], [(start, "r")], step, "c"
        )
    else:
        [part] = structured.elementwise(
            pairs, [tail.of(flags)], lambda *at: elements.play(differs, at)
        )
    return Traced(ordered.trace, tail.put(part, flags), np.dtype(bool), ordered.shape[:1])


def _run_lengths(is_first: Traced) -> Traced:
    """From each first element to the next, or to the end."""
    [starts] = selections.nonzero(is_first)
    [count], [length], word = (
        sizes(starts.shape),
        sizes(is_first.shape),
        types.storage(shapes.INDEX),
    )
    some = index(count).min(1)
    ends = structured.fill(index(length).to(word), tensors.empty([count], word))
    ends = Window([0], [count - some]).put(Window([some], [count - some]).of(starts.value), ends)
    blank = tensors.empty([count], word)
    [lengths] = structured.elementwise(
        [ends, starts.value], [blank], lambda end, start: [end - start]
    )
    return Traced(starts.trace, lengths, shapes.INDEX, starts.shape)


def _less_one(array: Traced) -> Traced:
    given: Any = element.argument(array.dtype)
    return elements.apply(Tape.between([given], [given - 1]), [array])[0]


def emit(plan: UniquePlan, x: Traced) -> list[Traced]:
    trace, needs_first = x.trace, plan.index or not plan.sorted
    with trace.at_caller():
        if plan.axis is None:
            ordered, *order = sorts.sort(x, None, with_order=needs_first or plan.inverse)
        else:
            slices = shapes.moved(x, plan.axis, 0)
            rows = shapes.reshaped(
                slices, [slices.shape[0], shapes.product(trace, slices.shape[1:])]
            )
            order = [_lexical_order(rows)]
            ordered = _take(rows, *order)
        # NumPy never takes two slices with a NaN for equal.
        is_first = _first_of_its_kind(ordered, plan.equal_nan and plan.axis is None)

        found: dict[str, Traced] = {"values": selections.compress(is_first, ordered, 0)}
        if needs_first:
            found["index"] = selections.compress(is_first, order[0])
        if plan.counts:
            found["counts"] = _run_lengths(is_first)
        if plan.inverse:
            kinds = _less_one(scans.cumsum(is_first, dtype=shapes.INDEX))
        if not plan.sorted:
            as_seen = sorts.sort(found["index"], 0, with_order=True)[1]
            found = {name: _take(array, as_seen) for name, array in found.items()}
            if plan.inverse:
                kinds = _take(_put(as_seen, shapes.positions(trace, as_seen.shape[0])), kinds)

        count: int | Dim = found["values"].shape[0]
        found = {
            name: Traced(trace, a.value, a.dtype, [count, *a.shape[1:]])
            for name, a in found.items()
        }
        if plan.inverse:
            found["inverse"] = _put(order[0], kinds)
            if plan.axis is None:
                found["inverse"] = shapes.reshaped(found["inverse"], x.shape)
        if plan.axis is not None:
            kept = shapes.reshaped(found["values"], [count, *slices.shape[1:]])
            found["values"] = shapes.moved(kept, 0, plan.axis)
    return [
        found["values"],
        *(found[name] for name in ("index", "inverse", "counts") if getattr(plan, name)),
    ]
