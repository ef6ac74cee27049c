"""The maximum and minimum of the values that pass through an op's loops, however those are tiled.

Upstream vectorizes only pure ops. So until the kernels exist, a value passes through a probe: an
`arith.select` that always picks it, and whose other choice is what to measure. Then each kernel
keeps its extremes in registers, and merges them into the host's buffer when it ends.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir
from mlir.dialects import builtin, func, memref, vector

from mlirops.emit import control, native, rewrite, tensors, types, vectors
from mlirops.emit.scalar import Scalar, boolean, constant, select
from mlirops.emit.types import Value


class Extreme(NamedTuple):
    """Of integers as wide as `element`, or for "fmax" of floats, from 0 and without NaN."""

    name: str
    how: str  # "max", "min", "umax" or "fmax"
    element: ir.Type

    def start(self, lanes: int | None = None) -> Scalar:
        if self.how == "fmax":
            return constant(0, self.element).broadcast(lanes)
        half = 1 << types.bits(self.element) - 1
        neutral = {"max": 1 - half, "min": half - 1, "umax": 0}[self.how]
        return constant(neutral, types.integer(types.bits(self.element))).broadcast(lanes)

    def merge(self, a: Scalar, b: Scalar) -> Scalar:
        if self.how == "fmax":
            return select(b > a, b, a)
        a = a.as_unsigned(self.how == "umax")
        return a.min(b) if self.how == "min" else a.max(b)

    def rank(self, value: Scalar) -> Scalar:
        """An i64 that is the larger, the more extreme `value` is. Twice, it gives the bits."""
        wide = _bits(value).as_unsigned(self.how == "umax").to(types.integer(64))
        return -wide if self.how == "min" else wide


class Gauge(NamedTuple):
    """What goes into an extreme: number `part` of a state, or a measure that is as wide.

    On a GPU it may instead `locate` states, for which it also gets their positions.
    """

    extreme: Extreme
    part: int
    measure: Callable[[Sequence[Scalar]], Scalar] | None = None
    locate: Callable[[Sequence[Scalar], Scalar], Scalar] | None = None

    def of(self, state: Sequence[Scalar], position: Scalar) -> Scalar:
        if self.locate:
            return self.locate(state, position)
        return self.measure(state) if self.measure else state[self.part]


class Extremes:
    """One buffer for a function."""

    def __init__(self, extremes: Sequence[Extreme]) -> None:
        self._extremes = list(extremes)
        self._ranks = tensors.buffer([len(extremes)], types.integer(64))
        rewrite.mark(self._ranks.owner.operation, "extremes")
        self._never = {}
        for number, extreme in enumerate(extremes):
            tensors.store(extreme.rank(extreme.start()), self._ranks, number)
            # No folding sees through a cast, and no two of these are alike.
            opaque = builtin.UnrealizedConversionCastOp([types.integer(1)], [self._ranks])
            rewrite.mark(opaque.operation, "never", number)
            self._never[extreme] = Scalar(opaque.results[0])

    def tracking(self, gauges: Sequence[Gauge], state: Sequence[Scalar]) -> list[Scalar]:
        """Returns `state` through probes, which measure it wherever it is computed."""
        passed = list(state)
        for extreme, part, measure, _ in gauges:
            other = measure(state).bitcast(extreme.element) if measure else state[part].like(0)
            passed[part] = select(self._never[extreme], other, passed[part])
            mark = self._extremes.index(extreme), extreme.how, "other" if measure else "own"
            rewrite.mark(passed[part].value.owner.operation, "extreme", mark)
        return passed

    def read(self) -> dict[Extreme, Scalar]:
        ranks = (tensors.load(self._ranks, number) for number in range(len(self._extremes)))
        return {extreme: extreme.rank(rank) for extreme, rank in zip(self._extremes, ranks)}


def track_extremes(module: ir.Module) -> None:
    """Replaces each select marked `mlirops.extreme` by a running extreme in a register."""
    for alloc in rewrite.marked(module, "extremes"):
        host = next(op for op in rewrite.ancestors(alloc) if op.name == "func.func")
        for scope, probes in _scopes(host, alloc.result).items():
            _track(probes, ir.InsertionPoint(scope), ir.InsertionPoint.after(scope), alloc.result)
        for call in rewrite.find(host, "func.call"):
            kernel = rewrite.callee(call)
            if probes := rewrite.marked(kernel, "extreme"):
                body, ranks = rewrite.body(kernel), _pass_along(call, alloc.result)
                end = ir.InsertionPoint(rewrite.terminator(body))
                _track(probes, ir.InsertionPoint.at_block_begin(body), end, ranks)
                _pad_with_zeros(kernel)
        _pad_with_zeros(host)  # which hands its padding to the kernels
        for opaque in rewrite.marked(host, "never"):
            with rewrite.before(opaque):
                rewrite.replace(opaque, [boolean(False)])


def _scopes(host: ir.Operation, ranks: Value) -> dict[ir.Operation, list[ir.Operation]]:
    """The probes in the host's own code, by the largest op around them that reads no extreme."""
    reading = {op for user in rewrite.users(ranks) for op in rewrite.ancestors(user)}
    scopes = defaultdict(list)
    for probe in rewrite.marked(host, "extreme"):
        scope = next(op for op in (probe, *rewrite.ancestors(probe)) if op.parent in reading)
        scopes[scope].append(probe)
    return scopes


def _pass_along(call: ir.Operation, buffer: Value) -> Value:
    """Gives a kernel one more argument."""
    kernel = rewrite.callee(call)
    body = rewrite.body(kernel)
    with rewrite.before(call):
        argument = body.add_argument(buffer.type, call.location)
        rewrite.update_signature(kernel)
        func.CallOp([], rewrite.attribute(call, "callee"), [*call.operands, buffer])
    call.erase()
    return argument


def _track(
    probes: list[ir.Operation], start: ir.InsertionPoint, end: ir.InsertionPoint, ranks: Value
) -> None:
    function = next(op for op in rewrite.ancestors(probes[0]) if op.name == "func.func")
    slots: dict[tuple[int, Extreme, int | None], Value] = {}
    for probe in probes:
        number, how, which = rewrite.attribute(probe, "mlirops.extreme")
        with rewrite.before(probe):
            extreme = Extreme("", how, types.element_of(probe.result.type))
            value = Scalar(probe.operands[1 if which == "other" else 2])
            key, value = (number, extreme, value.lanes), _as_held(extreme, value)
            if key not in slots:
                with ir.InsertionPoint.at_block_begin(rewrite.body(function)):
                    slots[key] = memref.alloca(ir.MemRefType.get([], value.type), [], [])
            tensors.store(extreme.merge(tensors.load(slots[key]), value), slots[key])
        rewrite.replace(probe, [probe.operands[2]])
    for (number, extreme, lanes), slot in slots.items():
        with start, function.location:
            tensors.store(_as_held(extreme, extreme.start(lanes)), slot)
        with end, function.location:
            cell = native.Cell(native.buffer_address(ranks))[number]
            rank = _rank(extreme, tensors.load(slot))
            with control.when(rank > cell.get(atomic=True)):
                cell.update("max", rank)


def _bits(value: Scalar) -> Scalar:
    return value.bitcast(types.integer(value.bits)) if value.is_float else value


def _as_held(extreme: Extreme, value: Scalar) -> Scalar:
    return value if extreme.how == "fmax" else _upper_half(_bits(value))


def _upper_half(value: Scalar) -> Scalar:
    """Of 64 bits, whose maximum AVX2 lacks. In a vector the lower halves stay, and are ignored."""
    half = types.integer(32)
    if value.bits < 64:
        return value
    if value.lanes is None:
        return (value >> 32).to(half)
    return Scalar(vector.bitcast(ir.VectorType.get([2 * value.lanes], half), value.value))


def _rank(extreme: Extreme, held: Scalar) -> Scalar:
    held, is_wide = _upper_half(_bits(held)), types.bits(extreme.element) == 64
    if held.lanes and is_wide:
        held = vectors.shuffle(held, range(1, held.lanes, 2))
    if held.lanes:
        kind = {"min": "MINSI", "umax": "MAXUI"}.get(extreme.how, "MAXSI")
        element = types.element_of(held.type)
        held = Scalar(vector.reduction(element, vector.CombiningKind[kind], held.value))
    return extreme.rank(held) << 32 * is_wide


def _pad_with_zeros(function: ir.Operation) -> None:
    """Replaces poison by 0, since the lanes that a mask turns off are measured too."""
    for poison in rewrite.find(function, "ub.poison"):
        with rewrite.before(poison):
            rewrite.replace(poison, [constant(0, poison.result.type)])
