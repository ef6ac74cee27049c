"""The traces that a jitted function keeps, and the guards that say which calls each one fits."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence

from mlirops.api import attempts, inline_cache, pytrees
from mlirops.api.arguments import Arguments
from mlirops.api.hoisting import STAGED, Programs
from mlirops.api.inline_cache import MISS
from mlirops.api.program import Runnable, run_as
from mlirops.compiler.store import NEW, log
from mlirops.dtypes import Array
from mlirops.errors import ArgumentError, BoundsError, DivisionError, FloatError, RangeError
from mlirops.runtime import libraries
from mlirops.runtime.arrays import is_staged, target_for
from mlirops.runtime.libraries import Tracked
from mlirops.trace import recorder
from mlirops.trace.capture.watch import DETAILS, Detail
from mlirops.trace.graph import Graph

_MAX_KEPT = 256
_MAX_BYTES = 64 << 20  # of the arrays that the older specializations hold

# Captured values may avoid these, where an `except` does its work.
_OF_TRACERS = ArgumentError, DivisionError, FloatError, RangeError
_MAX_FLAT = 16
_FAILURES = *_OF_TRACERS, BoundsError


def _has_ones(inputs: list[Array]) -> bool:
    """Whether a dim is 1. Some calls take such an array only if they know, as `np.insert` does."""
    return any(1 in array.shape for array in inputs)


def _never(function: object, objects: object) -> None:
    return None


class Specialization:
    """A compiled trace, with its guard and the values that it was specialized on."""

    def __init__(
        self, traced: attempts.Recording, program: Runnable, constants: list[Array]
    ) -> None:
        self._program, self._library, self._treedef = program, traced.library, traced.treedef
        self._specialized, self._specialized_dims = traced.specialized, traced.specialized_dims
        self._size_guard, self._checks = traced.size_guard, traced.checks
        self._aliases, self._is_speculative = traced.aliases, traced.is_speculative
        self.path = traced.path
        self.owner: Callable[[], Specializations | None] = lambda: None
        self._is_particular = any([self._specialized, self._specialized_dims, self._aliases])
        self._has_hidden, self._is_on_host = traced.has_hidden, target_for(traced.inputs) == "cpu"
        self._removed, self.floats = traced.removed, traced.floats
        self.bytes = sum(array.nbytes for array in (*constants, *traced.shown))
        # Its copies of captured arrays go when one of these does.
        held = self._held = [(traced.guard or _never, constants)]
        self._sources = [
            weakref.ref(array, lambda _: held.__setitem__(0, (_never, [])))
            for array in traced.shown
        ]

    def _fits(self, values: list[object], inputs: list[Array]) -> bool:
        if self._aliases and attempts.aliases_among(values, inputs) != self._aliases:
            return False
        for (number, axis), size in self._specialized_dims.items():
            if inputs[number].shape[axis] != size:
                return False
        for number, raw in self._specialized.items():  # noqa: SIM110  (`all` is slower)
            if inputs[number].tobytes() != raw:
                return False
        return True

    @property
    def edits_arguments(self) -> bool:
        return bool(self._removed)

    def captured(
        self, function: Callable[..., object], objects: list[object]
    ) -> list[Array] | None:
        """The arrays that the function captures now, or None if the guard fails."""
        return self._held[0][0](function, objects)

    def try_call(
        self,
        function: Callable[..., object],
        values: list[object],
        inputs: list[Array],
        objects: list[object],
        arguments: Arguments | None = None,
    ) -> object:
        """The function's result, or `MISS` if a guard fails. Every warm call runs this."""
        guard, constants = self._held[0]
        if (hidden := guard(function, objects)) is None:
            return MISS
        if hidden:
            inputs = inputs + hidden
        if self._is_particular and not self._fits(values, inputs):
            return MISS
        if self._size_guard is not None and not self._size_guard(inputs):
            return MISS
        try:
            for number, check in self._checks:
                check(values[number], inputs[number])
            return self.run(inputs + constants if constants else inputs, arguments)
        except _FAILURES:
            if not self._recovers(inputs):
                raise
        return MISS

    def _recovers(self, inputs: list[Array]) -> bool:
        """Whether another trace may do better. If none does, tracing raises the error again."""
        may_do_better = self._has_hidden or self._is_speculative or _has_ones(inputs)
        if may_do_better and (owner := self.owner()) is not None:
            owner.demote(self)
        return may_do_better

    def inlined(self, given: tuple[object, ...]) -> inline_cache.Call:
        """`try_call` for the plain calls like `given`, where it takes no work on the result."""
        if self._library is not libraries.NUMPY or not self._is_on_host:
            return inline_cache.miss
        ranks = [len(each.shape) for each in self._program._signature.results]
        flat = (tuple, None, (pytrees.LEAF,) * len(ranks)) if ranks[1:] else pytrees.LEAF
        if self._treedef != flat or self._checks:
            return inline_cache.miss
        parts = inline_cache.Parts(
            self._held,
            self._fits if self._is_particular else None,
            self._size_guard,
            self._program._native,
            ranks,
            self._has_hidden or bool(self._held[0][1]),
            _FAILURES,
            self._recovers,
        )
        return inline_cache.for_calls_like(given, parts)

    def run(self, inputs: list[Array], arguments: Arguments | None) -> object:
        results = run_as(self._program, self._library, inputs)
        if self._treedef is pytrees.LEAF:
            return results
        results = pytrees.join(self._treedef, iter(results))
        if self._removed and arguments is not None:
            results, changed = results
            arguments.edit(dict(zip(self._removed, zip(changed, self._removed.values()))))
        return results


class Specializations:
    """A function's specializations by argument types, newest first. Readers take no lock."""

    def __init__(self) -> None:
        self.by_key: dict[object, tuple[Specialization, ...]] = {}
        self._order: list[tuple[object, Specialization]] = []
        self._programs = Programs()
        self.latest: inline_cache.Call = inline_cache.miss  # of the last one that served a call
        self._inlined: dict[Specialization, inline_cache.Call] = {}
        # The key of the `Arguments` that are only arrays of these types, some not NumPy's.
        self.flat: dict[tuple[type, ...], object] = {}

    def note_flat(self, given: tuple[object, ...], key: object) -> None:
        if len(self.flat) >= _MAX_FLAT:
            self.flat.clear()
        self.flat[(*map(type, given),)] = key

    def note_hit(self, specialization: Specialization, given: tuple[object, ...]) -> None:
        if (call := self._inlined.get(specialization)) is None:
            call = self._inlined[specialization] = specialization.inlined(given)
        self.latest = call

    def __reduce__(self) -> tuple[object, ...]:
        """cloudpickle takes a jitted function apart, and its traces stay behind."""
        return Specializations, ()

    def trace(
        self,
        key: object,
        function: Callable[..., object],
        arguments: Arguments,
        inputs: list[Array],
    ) -> object:
        """Traces, compiles and runs a call that no specialization fits."""
        others = self.by_key.get(key, ())
        why = "a guard failed: something that it reads or tests has changed" if others else NEW
        log.info("tracing %s: %s", getattr(function, "__name__", "a function"), why)
        floats = others[0].floats if others else {}
        history = attempts.History(floats, {each.path for each in others}, self._evaluate)
        call = attempts.Call(function, arguments, inputs, history)
        details: Sequence[Detail] = DETAILS
        is_exact = False
        while True:
            traced = attempts.record(call, details, is_exact)
            for number, check in traced.checks:
                check(arguments.values[number], inputs[number])
            try:
                return self._run(key, traced, arguments)
            except _FAILURES as error:
                if not traced.is_exact and (traced.is_speculative or _has_ones(traced.inputs)):
                    is_exact = True
                elif traced.has_hidden and isinstance(error, _OF_TRACERS) and details is DETAILS:
                    details = DETAILS[-1:]
                else:
                    raise

    def _evaluate(self, graph: Graph, inputs: list[Array]) -> Sequence[Array]:
        """Runs the first steps of a function that is being traced."""
        inputs = [x.values() if isinstance(x, Tracked) else x for x in inputs]
        with recorder.paused():
            program, constants = self._programs.find(graph, target_for(inputs), False)
            results: Sequence[Array] = run_as(program, libraries.NUMPY, inputs + constants)
        return results

    def _run(self, key: object, traced: attempts.Recording, arguments: Arguments) -> object:
        arrays_vary = traced.guard is None or bool(traced.shown)
        target = STAGED if is_staged(traced.inputs) else target_for(traced.inputs)
        program, constants = self._programs.find(traced.graph, target, arrays_vary)
        specialization = Specialization(traced, program, constants)
        result = specialization.run(traced.inputs + constants, arguments)
        if traced.guard is not None:
            self._keep(key, specialization)
        return result

    def _keep(self, key: object, specialization: Specialization) -> None:
        """Adds one, and evicts the oldest. A race may lose one, which only costs another trace."""
        order, held = [(key, specialization)], 0
        specialization.owner = weakref.ref(self)
        for each in self._order[: _MAX_KEPT - 1]:
            if held + each[1].bytes <= _MAX_BYTES:
                held += each[1].bytes
                order.append(each)
        self._arrange(order)

    def demote(self, specialization: Specialization) -> None:
        """Makes it the last to be tried, since its program may fail only after much work."""
        self._arrange(sorted(self._order, key=lambda each: each[1] is specialization))

    def _arrange(self, order: list[tuple[object, Specialization]]) -> None:
        by_key: dict[object, tuple[Specialization, ...]] = {}
        for each_key, kept in order:
            by_key[each_key] = *by_key.get(each_key, ()), kept
        self._order, self.by_key, self.latest = order, by_key, inline_cache.miss
        kept_now = {specialization for _, specialization in order}
        self._inlined = {x: call for x, call in self._inlined.copy().items() if x in kept_now}
