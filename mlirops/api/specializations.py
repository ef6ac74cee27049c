"""The traces that a jitted function keeps, and the calls that each of them serves."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from typing import Any

from mlirops.api import attempts, pytrees
from mlirops.api.arguments import Arguments
from mlirops.api.hoisting import Programs
from mlirops.api.program import Program, run_as
from mlirops.dtypes import Array
from mlirops.errors import ArgumentError, DivisionError, RangeError
from mlirops.runtime.arrays import target_for
from mlirops.trace.capture.watch import DETAILS

MISS = NotImplemented
_MOST_KEPT = 256
_MOST_BYTES = 64 << 20  # of the arrays that the older specializations hold

# Captured values may avoid these: a size of 1 then broadcasts, and an `except` does its work.
_OF_TRACERS = ArgumentError, DivisionError, RangeError


def _never(function: Any, objects: Any) -> None:
    return None


class Specialization:
    def __init__(
        self, traced: attempts.Recording, program: Program, constants: list[Array]
    ) -> None:
        self._program, self._library, self._treedef = program, traced.library, traced.treedef
        self._specialized, self._specialized_dims = traced.specialized, traced.specialized_dims
        self._assumed, self._checks = traced.assumed_positive, traced.checks
        self._aliases = traced.aliases
        self._is_particular = any(
            [self._specialized, self._specialized_dims, self._assumed, self._aliases]
        )
        self._removed, self.floats = traced.removed, traced.floats
        self.bytes = sum(array.nbytes for array in (*constants, *traced.shown))
        # Its copies of captured arrays go when one of these does.
        held = self._held = [(traced.guard or _never, constants)]
        self._sources = [
            weakref.ref(array, lambda _: held.__setitem__(0, (_never, [])))
            for array in traced.shown
        ]

    def _fits(self, values: list[Any], inputs: list[Array]) -> bool:
        if self._aliases and attempts.aliases_among(values, inputs) != self._aliases:
            return False
        for (number, axis), size in self._specialized_dims.items():
            if inputs[number].shape[axis] != size:
                return False
        for number, raw in self._specialized.items():
            if inputs[number].tobytes() != raw:
                return False
        assumed = self._assumed
        return not assumed or all((rule(inputs) > 0) == was for rule, was in assumed)

    def try_call(
        self,
        function: Any,
        values: list[Any],
        inputs: list[Array],
        objects: list[Any],
        arguments: Arguments | None = None,
    ) -> Any:
        """The function's result, or `MISS`. It is plain code, since every call pays for it."""
        guard, constants = self._held[0]
        if (hidden := guard(function, objects)) is None:
            return MISS
        if hidden:
            inputs = inputs + hidden
        if self._is_particular and not self._fits(values, inputs):
            return MISS
        try:
            return self.run(values, inputs + constants if constants else inputs, arguments)
        except _OF_TRACERS:
            if hidden:
                return MISS  # tracing finds out whether the values would have done better
            raise

    def run(self, values: list[Any], inputs: list[Array], arguments: Arguments | None) -> Any:
        for number, check in self._checks:
            check(values[number], inputs[number])
        results = run_as(self._program, self._library, inputs)
        if self._treedef is pytrees.LEAF:
            return results
        results = pytrees.join(self._treedef, iter(results))
        if self._removed and arguments is not None:
            results, changed = results
            arguments.edit(dict(zip(self._removed, zip(changed, self._removed.values()))))
        return results


class Specializations:
    """By the types of the arguments, the newest first. Readers take no lock."""

    def __init__(self) -> None:
        self.by_key: dict[Any, tuple[Specialization, ...]] = {}
        self._order: list[tuple[Any, Specialization]] = []
        self._programs = Programs()

    def __reduce__(self) -> tuple[Any, ...]:
        """cloudpickle takes a jitted function apart, and its traces stay behind."""
        return Specializations, ()

    def trace(
        self, key: Any, function: Callable[..., Any], arguments: Arguments, inputs: list[Array]
    ) -> Any:
        """Serves a call that no specialization does."""
        floats: Mapping[str, Any] = next((x.floats for x in self.by_key.get(key, ())), {})
        traced = attempts.record(function, arguments, inputs, floats)
        try:
            return self._run(key, traced, arguments)
        except _OF_TRACERS:
            if not traced.has_hidden:
                raise
        return self._run(
            key, attempts.record(function, arguments, inputs, {}, DETAILS[-1:]), arguments
        )

    def _run(self, key: Any, traced: attempts.Recording, arguments: Arguments) -> Any:
        arrays_vary = traced.guard is None or bool(traced.shown)
        program, constants = self._programs.find(
            traced.graph, target_for(traced.inputs), arrays_vary
        )
        specialization = Specialization(traced, program, constants)
        result = specialization.run(arguments.values, traced.inputs + constants, arguments)
        if traced.guard is not None:
            self._keep(key, specialization)
        return result

    def _keep(self, key: Any, specialization: Specialization) -> None:
        """Of two threads, one may lose its specialization, and only traces again."""
        order, held = [(key, specialization)], 0
        for each in self._order[: _MOST_KEPT - 1]:
            if held + each[1].bytes <= _MOST_BYTES:
                held += each[1].bytes
                order.append(each)
        by_key: dict[Any, tuple[Specialization, ...]] = {}
        for each_key, kept in order:
            by_key[each_key] = *by_key.get(each_key, ()), kept
        self._order, self.by_key = order, by_key
