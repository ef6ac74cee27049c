"""The gradients of elementwise work, of sums, and of the steps that only move elements."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from mlirops.numpy import arguments, subscripts
from mlirops.ops import arranging, elementwise
from mlirops.ops.sums import SumPlan
from mlirops.trace import element
from mlirops.trace.operands import is_one
from mlirops.trace.tracers import Dim, Shape, Traced
from mlirops.transforms import building
from mlirops.transforms.gradients import elements
from mlirops.transforms.gradients.registry import RULES, Cotangents, gradient_of
from mlirops.transforms.replay import Equation

_Windows = Sequence[tuple[int | Dim, int | Dim, int]]


def summed_to(g: Traced, shape: Shape) -> Traced:
    """The gradient of a broadcast from `shape`, which may have more dims of 1 in front."""
    padded = ((1,) * g.ndim + shape)[len(shape) :]
    target = tuple(1 if is_one(own) else full for own, full in zip(padded, g.shape))
    if not building.is_same_shape(target, g.shape):
        g = SumPlan(g.dtype, is_seeded=True).collapse(g, target)
    if g.ndim == len(shape):
        return g
    kept = target[max(g.ndim - len(shape), 0) :]
    return arranging.reshaped(g, (1,) * (len(shape) - len(kept)) + kept)


def _of_map(equation: Equation, given: Cotangents, wanted: Sequence[bool]) -> Cotangents:
    (_, expr, shape), [g], [y] = equation.options, given, equation.results
    assert g is not None
    names = list(map(element.argument, expr.arguments))
    [result], seed, known = element.replay(expr, names), *map(element.argument, [y.dtype] * 2)
    targets = list(itertools.compress(names, wanted))
    integers = [x for x in names if not building.is_inexact(x.dtype)]
    found = elements.pull_back([(result, seed)], targets, result=(result, known), others=integers)
    bindings, parts = [*zip(names, equation.inputs), (seed, g), (known, y)], iter(found)
    return [
        summed_to(building.evaluate(part, bindings, shape), x.shape)
        if is_wanted and (part := next(parts)) is not None
        else None
        for x, is_wanted in zip(equation.inputs, wanted)
    ]


RULES["elements.broadcast"] = _of_map


@gradient_of("sums.emit")
def _of_sum(equation: Equation, g: Traced, _: Sequence[bool]) -> Cotangents:
    [x] = equation.inputs
    for axis, (size, full) in enumerate(zip(g.shape, x.shape[x.ndim - g.ndim :])):
        if isinstance(size, Dim) and size is not full:  # only the program knows whether it is 1
            g = subscripts.gather_along(g, [elementwise.iota(g.trace, full)], axis, "clip")
    return [g]


@gradient_of("shapes.view")
def _of_view(equation: Equation, g: Traced, _: Sequence[bool]) -> Cotangents:
    [x], (_, axes, shape) = equation.inputs, equation.options
    own = dict(zip(axes, x.shape))
    g = summed_to(g, tuple(own.get(axis, 1) for axis in range(len(shape))))
    g = building.reshaped(g, tuple(g.shape[axis] for axis in sorted(axes)))
    order = list(map(axes.index, sorted(axes)))
    return [g if order == sorted(order) else building.viewed(g, order, x.shape)]


@gradient_of("shapes.reshaped")
def _of_reshape(equation: Equation, g: Traced, _: Sequence[bool]) -> Cotangents:
    return [building.reshaped(g, equation.inputs[0].shape)]


def _with_slice(x: Traced, part: Traced, windows: _Windows) -> Traced:
    return x.trace.record("shapes.with_slice", [x, part], [windows], (x.dtype, x.shape))[0]


@gradient_of("shapes.sliced")
def _of_slice(equation: Equation, g: Traced, _: Sequence[bool]) -> Cotangents:
    [x], [windows] = equation.inputs, equation.options
    rising = list(windows)
    flipped = [axis for axis, (_, _, step) in enumerate(windows) if step < 0]
    for axis in flipped:
        start, count, step = windows[axis]
        lowest = arranging.max_size(start + (count - 1) * step, 0)
        rising[axis] = arranging.min_size(lowest, x.shape[axis]), count, -step
    g = subscripts.flip(g, flipped) if flipped else g
    if building.is_same_shape(g.shape, x.shape):
        return [g]
    return [_with_slice(building.full(x, 0), g, rising)]


@gradient_of("shapes.with_slice")
def _of_with_slice(equation: Equation, g: Traced, _: Sequence[bool]) -> Cotangents:
    [windows] = equation.options
    shape = tuple(count for _, count, _ in windows)
    if any(isinstance(count, int) and not count for count in shape):
        return [g]
    [part] = g.trace.record("shapes.sliced", [g], [windows], (g.dtype, shape))
    return [_with_slice(g, building.full(part, 0), windows), part]


@gradient_of("shapes.concatenated")
def _of_concatenation(equation: Equation, g: Traced, wanted: Sequence[bool]) -> Cotangents:
    axis = equation.options[0]
    lengths = [x.shape[axis] for x in equation.inputs]
    starts = itertools.accumulate(lengths, initial=0)
    return [
        arguments.sliced(g, axis, start, length) if is_wanted else None
        for start, length, is_wanted in zip(starts, lengths, wanted)
    ]
