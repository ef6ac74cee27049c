"""unique, from a sort, a comparison of neighbours, a scan, and gathers and scatters."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlirops.dialect.scan import Scan
from mlirops.emit import control, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value
from mlirops.ops.indexing import Indexing, ScatterPlan
from mlirops.ops.sorts import UniquePlan
from mlirops.ops.to_mlir import elements, indexing, selections, shapes, sorts
from mlirops.ops.to_mlir.emitted import Emitted
from mlirops.trace import element
from mlirops.trace.recorder import INDEX
from mlirops.trace.scalar_expr import ScalarExpr

_BY_INDEX = Indexing(batch_dims=0, index_rank=1, index_axis=0, bounds="clip")


def _reshaped(array: Emitted, *shape: Index) -> Emitted:
    return shapes.reshaped([array], shape)[0]


def _take(array: Emitted, indices: Emitted) -> Emitted:
    return indexing.gather([array, _reshaped(indices, 1, *indices.shape)], _BY_INDEX)[0]


def _put(indices: Emitted, values: Emitted) -> Emitted:
    """`result[indices] = values`, for a permutation, whose order of updates cannot matter."""
    inputs = [values, _reshaped(indices, 1, *indices.shape), values]
    return indexing.scatter(inputs, ScatterPlan(_BY_INDEX, "update", ordered=False))[0]


def _kept(mask: Emitted, array: Emitted) -> Emitted:
    return selections.compress([mask, array], 0)[0]


def _order_of(array: Emitted) -> Emitted:
    return sorts.sort([array], 0, with_order=True)[1]


def _lexical_order(rows: Emitted) -> Emitted:
    """A stable sort by each column, the last first."""
    count, columns = rows.shape

    def by_column(done: Scalar, value: Value) -> list[Value]:
        order = Emitted(value, INDEX, [count])
        column = Window([0, index(columns) - 1 - done], [count, 1]).of(rows.value)
        keys = shapes.flattened(Emitted(column, rows.dtype, [count, 1]))
        return [_take(order, _order_of(_take(keys, order))).value]

    needed = select(index(count) > 1, index(columns), 0)
    [order] = control.fold(0, needed, [shapes.positions([], count)[0].value], by_column)
    return Emitted(order, INDEX, [count])


def _run_starts(ordered: Emitted, equal_nan: bool) -> Emitted:
    """Whether each element, or each row, differs from the one before it."""
    a, b = (element.argument(ordered.dtype) for _ in range(2))
    unequal = a != b
    differs = ScalarExpr.between(
        [a, b], [unequal & ((a == a) | (b == b)) if equal_nan else unequal]
    )
    length, *width = ordered.shape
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
    return Emitted(tail.put(part, flags), np.dtype(bool), ordered.shape[:1])


def _run_lengths(is_first: Emitted) -> Emitted:
    """From each first element to the next, or to the end."""
    [starts] = selections.argwhere([is_first], split=True)
    [count], [length], word = starts.shape, is_first.shape, types.storage(INDEX)
    some = index(count).min(1)
    ends = structured.fill(index(length).to(word), tensors.empty([count], word))
    ends = Window([0], [count - some]).put(Window([some], [count - some]).of(starts.value), ends)
    init = tensors.empty([count], word)
    [lengths] = structured.elementwise(
        [ends, starts.value], [init], lambda end, start: [end - start]
    )
    return Emitted(lengths, INDEX, starts.shape)


def _run_numbers(is_first: Emitted) -> Emitted:
    """For each element, the number of its run."""
    given = element.argument(INDEX)
    [[counts]] = Scan.build(
        [elements.converted(is_first, INDEX).value],
        lambda so_far, following: [so_far[0] + following[0]],
        totals=False,
        axis=0,
        include_initial=False,
    )
    less_one = ScalarExpr.between([given], [given - 1])
    return elements.apply(less_one, [Emitted(counts, INDEX, is_first.shape)])[0]


def emit(inputs: Sequence[Emitted], plan: UniquePlan) -> list[Emitted]:
    [x], needs_first = inputs, plan.index or not plan.sorted
    if plan.axis is None:
        ordered, *order = sorts.sort([x], None, with_order=needs_first or plan.inverse)
    else:
        slices = shapes.moved(x, plan.axis, 0)
        rows = _reshaped(slices, slices.shape[0], tensors.static_product(slices.shape[1:]))
        rows = Emitted(rows.value, rows.dtype, rows.shape)  # once, and outside the loop
        order = [_lexical_order(rows)]
        ordered = _take(rows, *order)
    # NumPy never takes two slices with a NaN for equal.
    is_first = _run_starts(ordered, plan.equal_nan and plan.axis is None)

    found: dict[str, Emitted] = {"values": _kept(is_first, ordered)}
    if needs_first:
        found["index"] = _kept(is_first, order[0])
    if plan.counts:
        found["counts"] = _run_lengths(is_first)
    if plan.inverse:
        kinds = _run_numbers(is_first)
    if not plan.sorted:
        as_seen = _order_of(found["index"])
        found = {name: _take(array, as_seen) for name, array in found.items()}
        if plan.inverse:
            kinds = _take(_put(as_seen, *shapes.positions([], as_seen.shape[0])), kinds)

    count: Index = found["values"].shape[0]
    found = {name: Emitted(a.value, a.dtype, [count, *a.shape[1:]]) for name, a in found.items()}
    if plan.inverse:
        found["inverse"] = _put(order[0], kinds)
        if plan.axis is None:
            found["inverse"] = _reshaped(found["inverse"], *x.shape)
    if plan.axis is not None:
        kept = _reshaped(found["values"], count, *slices.shape[1:])
        found["values"] = shapes.moved(kept, 0, plan.axis)
    return [
        found["values"],
        *(found[name] for name in ("index", "inverse", "counts") if getattr(plan, name)),
    ]
