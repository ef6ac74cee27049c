"""The scans that users call: their arguments and their dtype rules."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.ops import combiners, eager
from mlirops.ops import segments as segmented
from mlirops.ops.combiners import Column
from mlirops.ops.entry import entry
from mlirops.ops.scan_plan import ScanPlan, plan_for
from mlirops.runtime import arrays, libraries, meanings
from mlirops.trace import operands, options
from mlirops.trace.operands import Operand
from mlirops.trace.options import flag
from mlirops.trace.tracers import Traced

Combine = str | Callable[[Any, Any], Any]


def _cumulative(op: str, combine: str, summary: str) -> Callable[..., Any]:
    def function(
        x: object,
        axis: int | None = None,
        dtype: object = None,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        include_initial: bool = False,
        segments: object = None,
        out: object = None,
    ) -> Any:
        if type(x) is type(segments) is np.ndarray and out is None:
            return segmented_entry(x, segments, axis, dtype, exclusive, reverse, include_initial)
        return apply(x, segments, axis, dtype, exclusive, reverse, include_initial, out)

    def apply(
        x: object,
        segments: object,
        axis: object,
        dtype: object,
        exclusive: object,
        reverse: object,
        include_initial: object,
        out: object = None,
    ) -> Any:
        array = operands.read(x, what_x)
        target = None if out is None or isinstance(x, Traced) else arrays.writable(out, what_out)
        plan = _cumulative_plan(
            op,
            combine,
            operands.library_among([x, out, segments]),
            array.dtype,
            None if dtype is None else dtypes.resolve(dtype, f"{op}: `dtype`"),
            None if target is None else target.dtype,
            flag(op, "exclusive", exclusive),
            flag(op, "reverse", reverse),
            flag(op, "include_initial", include_initial),
        )
        if segments is not None:
            return segmented.scan(plan, [array], segments, axis, [x], out, True)[0]
        return plan.apply_to_one(array, axis, x, out)

    segmented_entry = entry(2)(apply)  # an inline cache takes its arrays by position
    what_x, what_out = f"{op}: `x`", f"{op}: `out`"
    function.__name__ = function.__qualname__ = apply.__name__ = op
    function.__doc__ = f"""{summary} along `axis`, or over all elements if that is None.

    `x` is converted to `dtype` first. `exclusive` leaves each element out of its own result,
    `reverse` starts from the end, and `include_initial` adds the identity as one more result.
    With `segments`, it starts again wherever that array changes along the axis.
    Without `dtype` or `out`, a sum or product that overflows 32 bits or fewer raises OverflowError.
    """
    return entry(1, any_length=True)(function)


cumsum = _cumulative("cumsum", "add", "Running sums")
cumprod = _cumulative("cumprod", "mul", "Running products")
cummax = _cumulative("cummax", "max", "Running maxima, which keep a NaN,")
cummin = _cumulative("cummin", "min", "Running minima, which keep a NaN,")
logcumsumexp = _cumulative("logcumsumexp", "logaddexp", "log(cumsum(exp(x))) without overflow,")


@functools.lru_cache(eager.CACHED_PROGRAMS)
def _cumulative_plan(
    op: str,
    combine: str,
    library: libraries.Library,
    given: DType,
    wanted: DType | None,
    stored: DType | None,
    exclusive: bool,
    reverse: bool,
    include_initial: bool,
) -> ScanPlan:
    if exclusive and include_initial:
        raise ArgumentError(f"{op}: `exclusive` and `include_initial` are both set; expected one")
    given = options.number_dtype(op, "the dtype of `x`", given)
    if wanted is not None:
        converted = options.number_dtype(op, "`dtype`", wanted)
    elif combine == "logaddexp":
        converted = np.dtype(np.float64) if given.kind in "biu" else given
    else:
        converted = library.promote(given) if combine in ("add", "mul") else given
    may_wrap = wanted is not None or stored is not None
    stored = converted if stored is None else options.number_dtype(op, "the dtype of `out`", stored)
    holds_input = np.can_cast(given, stored) and stored.kind != "b"
    if wanted is None and holds_input and (combine != "logaddexp" or dtypes.is_float(stored)):
        converted = stored  # as in NumPy, a wider `out` widens the arithmetic
    if not dtypes.can_assign(converted, stored):
        raise ArgumentTypeError(f"{op}: the dtype of `out` is {stored}; expected {converted}")
    with operands.blamed_on(op):
        combiner = combiners.named(combine, [Column(given, converted, stored, may_wrap)])
    return plan_for(op, combiner, exclusive, reverse, include_initial)


@entry(1, any_length=True)
def exclusive_scan(
    x: object,
    axis: int | None = -1,
    return_reduction: bool = False,
    dtype: object = None,
    binop: Combine = "add",
    identity: object = None,
) -> Any:
    """`scan(binop, x, exclusive=True)`: each result combines the elements before it."""
    return _scan("exclusive_scan", binop, x, axis, identity, True, False, return_reduction, dtype)


@entry(0)
def scan(
    combine: Combine,
    x: object,
    axis: int | None = -1,
    *,
    identity: object = None,
    exclusive: bool = False,
    reverse: bool = False,
    return_reduction: bool = False,
    dtype: object = None,
    segments: object = None,
) -> Any:
    """Every prefix of `x` along `axis`, and with `return_reduction` also the totals.

    `combine` is "add", "mul", "max", "min", "and", "or", "xor", or a function
    `combine(so_far, next)` of operators, NumPy ufuncs and `np.where`. One that is not associative
    runs in order. `x` may be a tuple of arrays of one shape. A function needs `identity` for
    `exclusive`, or for the total of an empty axis. Without `dtype`, "add" and "mul" raise
    OverflowError where a result overflows 32 bits or fewer. With `segments`, it starts again
    wherever that array changes along the axis, and the totals are those of the last segment.
    """
    how = identity, exclusive, reverse, return_reduction, dtype, segments
    return _scan("scan", combine, x, axis, *how)


def _scan(
    op: str,
    combine: object,
    x: object,
    axis: object,
    identity: object,
    exclusive: object,
    reverse: object,
    totals: object,
    dtype: object,
    segments: object = None,
) -> Any:
    exclusive, reverse = flag(op, "exclusive", exclusive), flag(op, "reverse", reverse)
    totals = flag(op, "return_reduction", totals)
    members = x if isinstance(x, tuple) else ()
    on_tuples = not all(map(operands.is_number, members))
    given = list(members) if on_tuples else [x]
    inputs = [operands.read(each, f"{op}: `x`") for each in given]
    for other in given[1:]:
        meanings.refuse_misaligned(op, given[0], other)
    for other in inputs[1:]:
        if not operands.may_agree(other.shape, inputs[0].shape):
            shapes = f"{inputs[0].shape} and {other.shape}"
            raise ArgumentError(f"{op}: `x` has arrays of shapes {shapes}; expected one shape")

    if not on_tuples and inputs[0].dtype.kind in "iu":  # NumPy's names for "add" and "mul"
        combine = "add" if combine is np.add else "mul" if combine is np.multiply else combine
    library, count = operands.library_among([*given, segments]), len(inputs)
    columns = [
        _column(
            op, array, wanted, library if isinstance(combine, str) and combine == "add" else None
        )
        for array, wanted in zip(inputs, _one_each(op, "dtype", dtype, count))
    ]
    seeds = None
    if identity is not None:
        each = zip(_one_each(op, "identity", identity, count), columns)
        seeds = [options.number_as(op, "identity", n, c.converted).item() for n, c in each]
    with operands.blamed_on(op):
        if isinstance(combine, str) and combine in combiners.NAMES:
            combiner = combiners.named(combine, columns, seeds)
        elif callable(combine):
            combiner = combiners.traced(combine, columns, seeds, on_tuples)
        else:
            error = ArgumentError if isinstance(combine, str) else ArgumentTypeError
            raise error(f"the combiner is {combine!r}; expected a function or {combiners.NAMES}")
    if exclusive and combiner.identity is None:
        raise ArgumentError(f"{op}: `identity` is None; an exclusive scan needs it as first result")

    seeded = exclusive and seeds is not None
    plan = plan_for(op, combiner, exclusive, reverse, False, seeded, totals)
    if segments is not None:
        results = segmented.scan(plan, inputs, segments, axis, given)
    elif on_tuples or totals:
        results = plan.apply(inputs, axis, given)
    else:
        return plan.apply_to_one(inputs[0], axis, x)
    groups = [tuple(results[:count]), tuple(results[count:])] if on_tuples else results
    return tuple(groups) if totals else groups[0]


def _column(op: str, array: Operand, wanted: object, summing: libraries.Library | None) -> Column:
    given = converted = options.number_dtype(op, "the dtype of `x`", array.dtype)
    if wanted is not None:
        converted = options.number_dtype(op, "`dtype`", wanted)
    elif summing and given.kind == "b":
        converted = summing.promote(given)
    return Column(given, converted, converted, may_wrap=wanted is not None)


def _one_each(op: str, name: str, value: object, count: int) -> Sequence[object]:
    if not isinstance(value, tuple | list):
        return [value] * count
    if len(value) != count:
        raise ArgumentError(f"{op}: `{name}` has {len(value)} entries; expected {count}, like `x`")
    return value
