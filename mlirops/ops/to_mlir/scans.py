"""A scan's plan as mlirops.scan, between the elementwise ops that read and write its state."""

from __future__ import annotations

from collections.abc import Sequence

from mlirops.dialect.scan import Scan
from mlirops.emit import scalar, types
from mlirops.ops.scan_plan import ScanPlan
from mlirops.ops.to_mlir import elements, shapes
from mlirops.ops.to_mlir.emitted import Emitted, as_they_lie
from mlirops.runtime.arrays import inverse


def emit(inputs: Sequence[Emitted], plan: ScanPlan, axis: int | None) -> list[Emitted]:
    combiner = plan.combiner
    inputs = [x.matched(plan.op, inputs[0].shape, "an array of `x`") for x in inputs]
    if axis is None:
        inputs, axis = list(map(shapes.flattened, inputs)), 0
    inputs, order = as_they_lie(inputs)
    backs = inverse(order), inverse([each for each in order if each != axis])
    axis = order.index(axis)
    state = elements.apply(combiner.read, inputs)
    shows_identity = plan.exclusive or plan.include_initial or plan.totals or plan.seeded
    start, identity = combiner.identity if shows_identity else combiner.neutral, None
    if start:
        identity = [
            scalar.number_attribute(elements.number(literal, s.dtype), types.storage(s.dtype))
            for literal, s in zip(start, state)
        ]
    groups = Scan.build(
        [array.value for array in state],
        lambda so_far, following: elements.play(combiner.combine, [*so_far, *following]),
        plan.totals,
        axis=axis,
        exclusive=plan.exclusive,
        reverse=plan.reverse,
        include_initial=plan.include_initial,
        identity=identity,
        seeded=plan.seeded or (start is not None and start == combiner.neutral),
        regroup=combiner.regroup or combiner.regrouping(),
        reduction=combiner.reduction if plan.totals and not plan.reverse else None,
        overflow=combiner.checked and combiner.checked.overflow,
        called=combiner.checked and plan.op,
    )
    before, length, after = (s := inputs[0].shape)[:axis], s[axis], s[axis + 1 :]
    if plan.include_initial:
        length += 1
    results = []
    for values, shape, back in zip(groups, [(*before, length, *after), before + after], backs):
        arrays = [Emitted(value, s.dtype, shape) for value, s in zip(values, state)]
        results += [each.transposed(back) for each in elements.apply(combiner.write, arrays)]
    return results
