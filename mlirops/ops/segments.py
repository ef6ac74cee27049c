"""Segmented scans: any combiner, with one more part in its state that says where it restarts."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from mlirops.errors import ArgumentError, overflow_message
from mlirops.frozen import Frozen
from mlirops.ops import arranging, broadcasts, eager
from mlirops.ops.combiners import Combiner
from mlirops.ops.scan_plan import ScanPlan
from mlirops.runtime import meanings
from mlirops.trace import element, operands, options
from mlirops.trace.element import BOOL, Element, replay, where
from mlirops.trace.operands import Operand
from mlirops.trace.scalar_expr import ScalarExpr
from mlirops.trace.tracers import Traced


def _widened(op: str, combiner: Combiner) -> Combiner:
    """A checked sum or product in a wider state, which it tests as it writes each result.

    mlirops.scan can check only a combiner that is nothing but the sum or the product.
    """
    if (checked := combiner.checked) is None:
        return combiner
    wide, narrow = checked.widened(), combiner.write.arguments
    state = list(map(element.argument, wide.write.arguments))
    narrowed = [x.astype(dtype) for x, dtype in zip(state, narrow)]
    misfits = [x.astype(y.dtype) != y for x, y in zip(narrowed, state) if x is not y]
    written = [*replay(combiner.write, narrowed), functools.reduce(np.logical_or, misfits)]
    identity = zip(combiner.identity or (), narrow, state)
    shown = " or ".join(dict.fromkeys(str(x.dtype) for x, y in zip(narrowed, state) if x is not y))
    return wide._replace(
        write=ScalarExpr.between(state, written),
        identity=tuple(np.frombuffer(n, old).astype(x.dtype).tobytes() for n, old, x in identity),
        overflow=overflow_message(op, "sum" if checked.name == "add" else "product", shown),
    )


def _restarting(combiner: Combiner, exclusive: bool, seeded: bool) -> Combiner:
    """Takes one more input, a flag. An element whose flag is set discards all that came before.

    An inclusive scan flags the first element of each segment. An exclusive one flags the last,
    which no result needs, and reads it as the identity: so that is the next element's result.
    """
    held, identity = combiner.write.arguments, combiner.identity
    # Such an identity would change the next element, as 0.0 does -0.0. A second flag skips it.
    skips = exclusive and not seeded and identity != combiner.neutral
    # As wide as the rest of the state, a flag takes the same shuffles, and as -1 it is a mask.
    word, count = np.dtype(f"i{max(dtype.itemsize for dtype in held)}"), 1 + skips

    given, flag = list(map(element.argument, combiner.read.arguments)), element.argument(BOOL)
    terms = replay(combiner.read, given)
    if exclusive:
        starts = (Element("constant", dtype, literal=n) for dtype, n in zip(held, identity or ()))
        terms = [where(flag, start, term) for start, term in zip(starts, terms)]

    left, right = (list(map(element.argument, held)) for _ in range(2))
    left_flags, right_flags = ([element.argument(word) for _ in range(count)] for _ in range(2))
    restarts = right_flags[0] | left_flags[1] if skips else right_flags[0]
    both = replay(combiner.combine, left + right)
    combined = [where(restarts < 0, *pair) for pair in zip(right, both)]
    combined += [left_flags[0] | right_flags[0], *right_flags[1:]]
    return Combiner(
        ScalarExpr.between([*given, flag], [*terms, *[-flag.astype(word)] * count]),
        ScalarExpr.between([*left, *left_flags, *right, *right_flags], combined),
        ScalarExpr.between(left + left_flags, replay(combiner.write, left)),
        identity and (*identity, *[bytes(word.itemsize)] * count),
        combiner.regrouping(),
        None if skips else combiner.neutral and (*combiner.neutral, bytes(word.itemsize)),
        overflow=combiner.overflow,
    )


def flags(ids: Traced, axis: int, looks_ahead: bool) -> Traced:
    """Where `ids` differs from the element before it, or after it. False where there is none."""
    before = (slice(None),) * axis
    changes = ids[(*before, slice(1, None))] != ids[(*before, slice(-1))]
    edge = *ids.shape[:axis], arranging.min_size(ids.shape[axis], 1), *ids.shape[axis + 1 :]
    parts = [arranging.view(ids.trace.lift(False), [], edge), changes]
    return arranging.concatenate(parts[::-1] if looks_ahead else parts, axis)


class _Segmented(Frozen):
    plan: ScanPlan

    def __call__(self, *inputs: Traced, axis: int = 1) -> list[Traced]:
        """The last input is the ids, which broadcast along the other axes."""
        *arrays, ids = inputs
        restarts = flags(ids, axis, self.plan.exclusive != self.plan.reverse)
        restarts = arranging.broadcast(restarts, arrays[0].shape, self.plan.op)
        return self.plan.scan(*arrays, restarts, axis=axis)

    def only(self, *inputs: Traced) -> Traced:
        return self(*inputs)[0]


@functools.lru_cache(eager.CACHED_PROGRAMS)
def _segmented(plan: ScanPlan) -> _Segmented:
    combiner = _restarting(_widened(plan.op, plan.combiner), plan.exclusive, plan.seeded)
    return _Segmented(replace(plan, combiner=combiner))


def scan(
    plan: ScanPlan,
    inputs: list[Operand],
    segments: object,
    axis: object,
    given: list[object],
    out: object = None,
    has_one_result: bool = False,
) -> list[Any]:
    """`plan.apply`, starting again wherever `segments` changes.

    With `has_one_result` it is an op's last step, as `plan.apply_to_one` is.
    """
    op, x, work = plan.op, inputs[0], _segmented(plan)
    if plan.include_initial:
        raise ArgumentError(f"{op}: `segments` and `include_initial` are both set; expected one")
    ids, along = (
        operands.read(segments, f"{op}: `segments`"),
        options.axis_or_none(op, axis, x.ndim),
    )
    shape, at = (x.shape, along) if along is not None else ((x.size,), 0)
    expected = x.shape if ids.ndim == x.ndim else shape[at : at + 1]
    if not operands.may_agree(ids.shape, expected):
        raise ArgumentError(
            f"{op}: `segments` has shape {ids.shape}; expected {x.shape}, like `x`, "
            f"or {shape[at : at + 1]}, along the axis"
        )
    if ids.ndim == x.ndim:
        meanings.refuse_misaligned(op, given[0], segments)
    lined_up = shape if ids.ndim == x.ndim else (1,) * at + expected + (1,) * len(shape[at + 1 :])

    if (trace := operands.trace_among(op, [*inputs, ids], out)) is not None:
        arranging.require_same_shape(op, "segments", ids.shape, expected)
        arrays = [trace.lift(each) for each in inputs]
        arrays = list(map(arranging.ravel, arrays)) if along is None else arrays
        return work(*arrays, arranging.reshaped(trace.lift(ids), lined_up), axis=at)

    concrete = [operands.concrete(each) for each in (*inputs, ids)]
    full = concrete[0].shape if along is not None else (concrete[0].size,)
    shapes = [*[full] * len(inputs), tuple(map(int, lined_up))]
    emit, flat = broadcasts.around_axis(work.only if has_one_result else work, concrete, shapes, at)
    if has_one_result:
        call = eager.PreparedCall(emit, flat, full, made_as=flat[0].shape)
        return [eager.apply(op, emit, flat, [*given, segments], lambda: call, out)]
    wrap, total = operands.library_among([*given, segments]).wrap, full[:at] + full[at + 1 :]
    results = enumerate(eager.run_for_list(emit, flat))
    return [wrap(each.reshape(full if n < len(inputs) else total)) for n, each in results]
