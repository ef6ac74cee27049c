"""The trace of one call of `jit`, which may depend on that call's sizes and values.

Each such outcome is checked on later calls. A guard checks it if the arguments' shapes and ints
tell it, and otherwise the program does. To learn a value now, the steps so far are run.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

import numpy as np

from mlirops import limits
from mlirops.dtypes import Array
from mlirops.errors import ArgumentTypeError, Error
from mlirops.runtime import libraries
from mlirops.trace import bytecode, graph, refusals
from mlirops.trace.graph import Graph, Size
from mlirops.trace.recorder import INDEX, Trace
from mlirops.trace.tracers import LOOP_ADVICE, Dim, Traced

# The outcomes of a function's own conditions in one call, in order.
Path: TypeAlias = tuple[tuple[refusals.Location, bool], ...]
# Runs a graph on a call's inputs.
Evaluate: TypeAlias = Callable[[Graph, list[Array]], Sequence[Array]]

_LARGEST = int(np.iinfo(INDEX).max)
_SIZES_PER_RUN = 32
_OTHER_OUTCOME = "a condition lies so near its limit that rounding gives it both outcomes"


class CallTrace(Trace):
    """`inputs` are the call's arrays, and `paths` those that the function has taken before.

    Unless it `is_exact`, it avoids running steps by guessing: that an `assert` holds, and that
    a size which depends on the data does not broadcast. The program checks each guess.
    """

    def __init__(
        self,
        library: libraries.Library,
        inputs: list[Array],
        evaluate: Evaluate,
        paths: Collection[Path],
        is_exact: bool,
    ) -> None:
        super().__init__(library)
        self._inputs, self._evaluate, self._paths, self.is_exact = inputs, evaluate, paths, is_exact
        self.path: Path = ()
        self.specialized: dict[int, bytes] = {}  # the numbers that are compiled in, by position
        self.is_speculative = False  # whether the program may fail where another trace would not
        self.has_values = False  # whether Python has seen values that nothing checks
        self._runs = itertools.count(1)
        self._assumed: dict[Size, bool] = {}
        self._values: dict[Size, int] = {}
        self._computed: set[Size] = set()  # the known sizes that no guard could work out
        self._decisions: collections.Counter[refusals.Location] = collections.Counter()

    def size_guard(self) -> graph.Predicate | None:
        guarded = {size: was for size, was in self._assumed.items() if size not in self._computed}
        return graph.predicate(guarded, self.rules, self._positions) if guarded else None

    def _run(self, results: Sequence[Traced]) -> Sequence[Array]:
        if (runs := next(self._runs)) > limits.MAX_RUNS_WHILE_TRACING:
            raise ArgumentTypeError(f"the function needs {runs} values in Python; {LOOP_ADVICE}")
        recorded = self.graph_of("prefix", results, list(range(len(results))))
        try:
            return self._evaluate(recorded, self._inputs)
        except Error as error:  # it comes from an earlier line, so no `except` here is for it
            raise refusals.refusal(error) from None

    def _given(self, size: Size) -> int | None:
        """A dim or an int among the arguments."""
        name, array, axis = self.rules[size.number]
        if not isinstance(array, int) or array not in self._positions:
            return None
        given = self._inputs[self._positions[array]]
        if name == "dim" and isinstance(axis, int):
            return int(given.shape[axis])
        return int(given) if type(given) is np.ndarray else None

    def _compute(self, sizes: list[Size]) -> None:
        """Runs the steps so far for `sizes`, and for other dims, which may save the next run."""
        dims = (Size(n) for n, rule in enumerate(self.rules) if rule.name == "dim")
        others = [x for x in dims if x not in self._values and self._given(x) is None]
        sizes = list(dict.fromkeys(sizes + others[-_SIZES_PER_RUN:]))
        before = len(self.steps), self._arrays
        numbers = [self.record("shapes.number", [], [size], (INDEX, ()))[0] for size in sizes]
        self._values.update(zip(sizes, map(int, self._run(numbers))))
        self._computed.update(sizes)
        del self.steps[before[0] :]
        self._arrays = before[1]

    def _value(self, size: int | Dim, may_run: bool) -> int | None:
        if not isinstance(size, Dim):
            return size
        needed, unknown = graph.needed_for(size.size, self.rules, self._values), []
        for each in needed:
            if self.rules[each.number].name in graph.ARITHMETIC:
                continue
            if (given := self._given(each)) is None:
                unknown.append(each)
            else:
                self._values[each] = given
        if unknown and not may_run:
            self.is_speculative = True
            return None
        if unknown:
            self._compute(unknown)
        for each in (each for each in needed if each not in self._values):
            name, *operands = self.rules[each.number]
            left, right = (self._values[x] if isinstance(x, Size) else x for x in operands)
            self._values[each] = graph.ARITHMETIC[name](left, right)
            if not self._computed.isdisjoint(operands):
                self._computed.add(each)
        return self._values[size.size]

    def _assume(self, size: Dim, is_positive: bool) -> bool:
        if size.size not in self._assumed:
            self._assumed[size.size] = is_positive
            if size.size not in self._values:
                self._computed.add(size.size)
            if size.size in self._computed:
                between = (1, _LARGEST) if is_positive else (-_LARGEST - 1, 0)
                self.record(
                    "shapes.require_between", [], [size, *between, [_OTHER_OUTCOME], "value"]
                )
                self.is_speculative = True
        return is_positive

    def assume_positive(self, size: Dim) -> bool | None:
        value = self._value(size, self.is_exact)
        return None if value is None else self._assume(size, value > 0)

    def stretches(self, size: Dim, other: int | Dim) -> bool:
        is_one = self._dim(graph.SizeRule("equal", size.size, 1))
        if self._assumed.get(is_one.size):
            return True
        if self._value(is_one, self.is_exact) and self._value(other, self.is_exact) != 1:
            return self._assume(is_one, True)
        self.is_speculative = True  # a later call may broadcast here
        return False

    def decide(self, condition: Dim, number: Traced | None) -> bool:
        if condition.size in self._assumed:
            return self._assumed[condition.size]
        value, frame = self._value(condition, False), refusals.user_frame()
        location, passing = (frame.f_code, frame.f_lineno), bytecode.outcome_that_goes_on(frame)
        self._decisions[location] += passing is None
        if number is not None:
            if self._decisions[location] > limits.MAX_CONDITIONS_ON_SIZES:
                return bool(number.concrete())  # a loop over it, as a `range` would be
            return self._assume(condition, self._peek(number) if value is None else value > 0)
        if value is None and passing is not None and not self.is_exact:
            return self._assume(condition, passing)
        limit = limits.MAX_CONDITIONS_ON_VALUES if value is None else limits.MAX_CONDITIONS_ON_SIZES
        if self._decisions[location] > limit:
            raise ArgumentTypeError(
                f"this line tests more than {limit} traced values in one call; {LOOP_ADVICE}"
            )
        outcome = bool(self._value(condition, True))
        if passing is None:
            self._extend_path(location, outcome)
        return self._assume(condition, outcome)

    def _peek(self, number: Traced) -> bool:
        """The truth of a number that Python can work out, without compiling it in."""
        before = dict(self.specialized)
        truth = bool(number.concrete())
        for position in self.specialized.keys() - before.keys():
            del self.specialized[position]
        return truth

    def _extend_path(self, location: refusals.Location, outcome: bool) -> None:
        self.path += ((location, outcome),)
        is_full = len(self._paths) >= limits.MAX_PATHS
        if is_full and all(path[: len(self.path)] != self.path for path in self._paths):
            raise ArgumentTypeError(
                f"the function's conditions have had more than {limits.MAX_PATHS} outcomes, and "
                f"each takes a program; write np.where for `if`, and {LOOP_ADVICE}"
            )

    def for_message(self, tracer: Traced | Dim) -> object:
        if not self.is_open or not bytecode.is_raising(refusals.user_frame()):
            return None
        return self.value_of(tracer)

    def value_of(self, tracer: object) -> object:
        """What the function would have in place of a tracer, or of a tuple that holds some."""
        if type(tracer) is tuple:
            return tuple(map(self.value_of, tracer))
        if not isinstance(tracer, Traced | Dim):
            return tracer
        self.has_values = True
        if isinstance(tracer, Dim):
            return tracer.stands_for(self._value(tracer, True))
        value = np.asarray(self._run([tracer])[0])
        return value.item() if tracer.weak else value[()] if tracer.is_scalar else value
