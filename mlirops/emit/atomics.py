"""Atomic accesses to a GPU's memory. They are relaxed, so they order no other access.

Upstream's memref.atomic_rmw would fence the whole system each time.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir
from mlir.dialects import llvm

from mlirops.emit import control, native, types
from mlirops.emit.scalar import Index, Scalar, boolean, index
from mlirops.emit.types import Value

_RELAXED = llvm.AtomicOrdering.monotonic
_SCOPE = "device"
_GLOBAL_MEMORY = 1

# The extremes of integers, by their arith op. Each is one atomic instruction.
_INSTRUCTIONS = {
    "maxsi": llvm.AtomicBinOp.max,
    "minsi": llvm.AtomicBinOp.min,
    "maxui": llvm.AtomicBinOp.umax,
    "minui": llvm.AtomicBinOp.umin,
}

# The hardware's float32 addition flushes subnormals. From this size of a term on, a subnormal sum
# is too small to count beside it, and cancellation leaves 0 or a normal number.
_UNAFFECTED_BY_FLUSHING = 2.0**-100


def fence() -> None:
    """Orders this thread's accesses, and those that it has seen through a barrier."""
    llvm.fence(llvm.AtomicOrdering.acq_rel, syncscope=_SCOPE)


class Atomic:
    """An element of 32 or 64 bits."""

    def __init__(self, buffer: Value, *at: Index) -> None:
        self._type = types.element_of(buffer.type)
        self._raw = types.integer(types.bits(self._type))
        address = native.element_address(buffer, control.unwrap(map(index, at)))
        self._pointer = llvm.inttoptr(llvm.PointerType.get(_GLOBAL_MEMORY), address.value)
        self._how = {"syncscope": _SCOPE, "alignment": types.byte_size(self._type)}

    def _bits_of(self, value: Scalar) -> Scalar:
        return value.to(self._raw) if value.type == types.index() else value.bitcast(self._raw)

    def _value_of(self, raw: Scalar) -> Scalar:
        return index(raw) if self._type == types.index() else raw.bitcast(self._type)

    def get(self) -> Scalar:
        loaded = llvm.load(self._raw, self._pointer, ordering=_RELAXED, **self._how)
        return self._value_of(Scalar(loaded))

    def set(self, value: Scalar) -> None:
        llvm.store(self._bits_of(value).value, self._pointer, ordering=_RELAXED, **self._how)

    def replace(self, expected: Scalar, value: Scalar) -> tuple[Scalar, Scalar]:
        """Compares bits, and swaps. Returns what was there, and whether it swapped."""
        old, new = (self._bits_of(each).value for each in (expected, value))
        outcome = llvm.cmpxchg(self._pointer, old, new, _RELAXED, _RELAXED, **self._how)
        found, swapped = (
            Scalar(llvm.extractvalue(type_, outcome, [number]), unsigned=True)
            for number, type_ in enumerate([self._raw, types.integer(1)])
        )
        return self._value_of(found), swapped

    def update(self, change: Callable[[Scalar], Scalar]) -> None:
        """Applies `change` atomically. If it changes nothing, nothing is written."""

        def attempt(old: Scalar, done: Scalar) -> list[Scalar]:
            new = change(old)
            is_same = self._bits_of(new).eq(self._bits_of(old))
            outcome: list[Scalar] = control.branch(
                is_same, lambda: [old, is_same], lambda: self.replace(old, new)
            )
            return outcome

        control.repeat([self.get(), boolean(False)], lambda _, done: ~done, attempt)

    def unsigned_max(self, value: Scalar) -> None:
        self._apply("maxui", value)

    def combine(self, step: str, value: Scalar, combiner: Callable[[Scalar], Scalar]) -> None:
        """Takes in `value` by the arith op `step` if the hardware has it, or else by `combiner`."""
        if step in ("addi", "addf"):
            self.add(value)
        elif step in _INSTRUCTIONS:
            self._apply(step, value)
        else:
            self.update(combiner)

    def _apply(self, step: str, value: Scalar) -> None:
        bits = self._bits_of(value).value
        llvm.atomicrmw(_INSTRUCTIONS[step], self._pointer, bits, _RELAXED, **self._how)

    def fetch_add(self, term: Scalar) -> Scalar:
        how = llvm.AtomicBinOp.fadd if term.is_float else llvm.AtomicBinOp.add
        return Scalar(llvm.atomicrmw(how, self._pointer, term.value, _RELAXED, **self._how))

    def add(self, term: Scalar) -> None:
        if not isinstance(term.type, ir.F32Type):
            self.fetch_add(term)
            return
        is_tiny = abs(term) < _UNAFFECTED_BY_FLUSHING
        with control.when(is_tiny):
            self.update(lambda old: old + term)
        with control.when(~is_tiny):
            self.fetch_add(term)
