"""The trace of one call of `jit`, which may depend on that call's sizes and values.

Each such outcome is checked on later calls. A guard checks it if the arguments' shapes and ints
tell it, and otherwise the program does. To learn a value now, the steps so far are run.
"""

from __future__ import annotations

import collections
import itertools
import linecache
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from mlirops import dtypes, limits
from mlirops.dtypes import Array, DType
from mlirops.errors import RUN_TIME_ERRORS, ArgumentTypeError, Error
from mlirops.runtime import arrays, libraries
from mlirops.trace import bytecode, graph, refusals
from mlirops.trace.graph import Graph, Size, SizeRule
from mlirops.trace.operands import is_one
from mlirops.trace.recorder import INDEX, Trace
from mlirops.trace.tracers import LOOP_ADVICE, Dim, Traced

# The outcomes of a function's own conditions in one call, in order.
Path: TypeAlias = tuple[tuple[refusals.Location, bool], ...]
# Runs a graph on a call's inputs.
Evaluate: TypeAlias = Callable[[Graph, list[Array]], Sequence[Array]]

_LARGEST = int(np.iinfo(INDEX).max)
_BOUNDS = {True: (1, _LARGEST), False: (-_LARGEST - 1, 0)}  # of a size, by whether it is positive
_SIZES_PER_RUN = 32
OTHER_SIZES = ("the call was recorded for sizes that take another way through the function",)
_OTHER_OUTCOME = "a condition lies so near its limit that rounding gives it both outcomes"
_REQUIRE = "shapes.require_between"
_NEVER_FAIL = "constant defined number positions reshaped sliced".split()


def _can_fail(emitter: str, inputs: Sequence[Traced], options: Sequence[Any]) -> bool:
    """Whether the program may check something for this step."""
    if emitter == "elements.broadcast":
        pairs = [pair for x in inputs for pair in zip(x.shape[::-1], options[-1][::-1])]
    elif emitter == "shapes.view":
        pairs = [(size, options[-1][axis]) for size, axis in zip(inputs[0].shape, options[1])]
    else:
        return emitter.removeprefix("shapes.") not in _NEVER_FAIL
    return not all(size is full or is_one(size) for size, full in pairs)


def _refuse_gradient(inputs: Sequence[Traced], results: Sequence[DType]) -> None:
    """Raises for a step from floats to floats, whose gradient would not be stopped."""
    sides = [x.dtype for x in inputs], results
    if all(any(dtypes.is_float(x) or x.kind == "c" for x in side) for side in sides):
        raise ArgumentTypeError(
            "torch.no_grad() cannot stop a gradient inside a jitted function; put it around the "
            "call, or pass x.detach() as another argument"
        )


class CallTrace(Trace):
    """`inputs` are the call's arrays, and `paths` those that the function has taken before.

    Unless it `is_exact`, it avoids running steps by guessing: that an `assert` holds, that
    nothing raises in a `try`, and that a size which depends on the data does not broadcast. The
    program checks each guess.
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
        self.can_repeat = True  # whether the function may run again, if a guess is wrong
        self._runs = itertools.count(1)
        self._assumed: dict[Size, bool] = {}
        self._values: dict[Size, int] = {}
        self._computed: set[Size] = set()  # the known sizes that no guard could work out
        self._decisions: collections.Counter[refusals.Location] = collections.Counter()

    def _guarded(self) -> dict[Size, bool]:
        return {size: was for size, was in self._assumed.items() if size not in self._computed}

    def check_first(self, pinned: Mapping[Size, int]) -> None:
        """Has the program begin by checking what a guard would, for a caller without guards."""
        bounds = {size: _BOUNDS[was] for size, was in self._guarded().items()}
        bounds |= {size: (value, value) for size, value in pinned.items()}
        self.steps[:0] = [
            graph.Step(_REQUIRE, (), (size, *ends, OTHER_SIZES, "value"), (), "", 0)
            for size, ends in bounds.items()
        ]
        self.optional_steps = {number + len(bounds) for number in self.optional_steps}

    def size_guard(self) -> graph.Predicate | None:
        guarded = self._guarded()
        return graph.predicate(guarded, self.rules, self._positions) if guarded else None

    def _count_run(self) -> None:
        if (runs := next(self._runs)) > limits.MAX_RUNS_WHILE_TRACING:
            advice = "keep only what may raise in a `try`" if self._may_be_caught() else LOOP_ADVICE
            raise ArgumentTypeError(f"the function needs {runs} values in Python; {advice}")

    def _run(self, results: Sequence[Traced]) -> Sequence[Array]:
        self._count_run()
        recorded = self.graph_of("prefix", results, list(range(len(results))))
        try:
            return self._evaluate(recorded, self._inputs)
        except Error as error:  # it comes from an earlier line, so no `except` here is for it
            raise refusals.refusal(error) from None

    def _may_be_caught(self) -> bool:
        """Whether the function has a `try` or a `with` around the step that it takes now."""
        frame = sys._getframe()
        while frame.f_back is not None and frame.f_code is not Trace.run.__code__:
            if not refusals.is_ours(frame):
                kinds = bytecode.handlers_at(frame.f_code, frame.f_lasti)
                # A `with` rarely swallows, and a function that runs once pays at every call.
                swallows = self.can_repeat or "suppress" in frame.f_code.co_names
                if "try" in kinds or ("with" in kinds and swallows):
                    return True
            frame = frame.f_back
        return False

    def record(
        self,
        emitter: str,
        inputs: Sequence[Traced],
        options: Sequence[Any],
        *results: tuple[DType, Sequence[int | Dim]],
    ) -> list[Traced]:
        """Where the function may catch a step's error, an exact trace raises it now."""
        if any(getattr(x, "is_under_no_grad", False) for x in self._inputs):
            _refuse_gradient(inputs, [dtype for dtype, _ in results])
        if not (_can_fail(emitter, inputs, options) and self._may_be_caught()):
            return super().record(emitter, inputs, options, *results)
        self.is_speculative = True
        if self.is_exact and emitter == _REQUIRE:
            self._require_now(*options)
            return []
        made = super().record(emitter, inputs, options, *results)
        if self.is_exact:
            self._try_last_step()
        return made

    def _require_now(
        self,
        size: int | Dim,
        low: int | Dim,
        high: int | Dim,
        message: Sequence[object],
        error: str,
    ) -> None:
        """A check of sizes as a condition, so that a trace which has caught its error is kept."""
        tests = (self.calculate("less_equal", *pair) for pair in ((low, size), (size, high)))
        holds = self.calculate("minimum", *tests)
        if isinstance(holds, Dim):
            holds = self._assume(holds, bool(self._value(holds, True)))
        if not holds:
            parts = (self._value(x, True) if isinstance(x, Dim) else x for x in message)
            raise RUN_TIME_ERRORS[error]("".join(map(str, parts)))

    def _try_last_step(self) -> None:
        """Runs the steps. If the last one fails, it is taken back, and its error is raised."""
        self._count_run()
        try:
            self._evaluate(self.graph_of("prefix", [], []), self._inputs)
        except Error:
            del self.types[len(self.types) - len(self.steps.pop().results) :]
            for number, rule in enumerate(self.rules):
                if (
                    rule.name == "dim"
                    and isinstance(rule.left, int)
                    and rule.left >= len(self.types)
                ):
                    del self._dims[rule]
                    self.rules[number] = SizeRule("add", 0, 0)
            self._run([])  # an earlier step may be the one
            self.has_values = True
            raise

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
        before = len(self.steps), len(self.types)
        numbers = [self.record("shapes.number", [], [size], (INDEX, ()))[0] for size in sizes]
        self._values.update(zip(sizes, map(int, self._run(numbers))))
        self._computed.update(sizes)
        del self.steps[before[0] :], self.types[before[1] :]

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

    def _assume(self, size: Dim, is_positive: bool, problem: str = _OTHER_OUTCOME) -> bool:
        if size.size not in self._assumed:
            self._assumed[size.size] = is_positive
            if size.size not in self._values:
                self._computed.add(size.size)
            if size.size in self._computed:
                super().record(_REQUIRE, [], [size, *_BOUNDS[is_positive], [problem], "value"])
                self.is_speculative = True
        return is_positive

    def assume_positive(self, size: Dim) -> bool | None:
        value = self._value(size, self.is_exact)
        return None if value is None else self._assume(size, value > 0)

    def stretches(self, size: Dim, other: int | Dim) -> bool:
        equals_one = self._dim(SizeRule("equal", size.size, 1))
        if self._assumed.get(equals_one.size):
            return True
        if self._value(equals_one, self.is_exact) and self._value(other, self.is_exact) != 1:
            return self._assume(equals_one, True)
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
            return self._assume(condition, passing, self._failure_at(location))
        limit = limits.MAX_CONDITIONS_ON_VALUES if value is None else limits.MAX_CONDITIONS_ON_SIZES
        if self._decisions[location] > limit:
            raise ArgumentTypeError(
                f"this line tests more than {limit} traced values in one call; {LOOP_ADVICE}"
            )
        outcome = bool(self._value(condition, True))
        if passing is None:
            self._extend_path(location, outcome)
        return self._assume(condition, outcome)

    def _failure_at(self, location: refusals.Location) -> str:
        """The message of a failed `assert`, for a framework that runs it when Python is gone."""
        if not arrays.is_staged(self._inputs):
            return _OTHER_OUTCOME
        code, line = location
        text = linecache.getline(code.co_filename, line).strip()
        return f"{code.co_name} raises after the test in line {line}{text and ': '}{text}"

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

    def value_up_to(self, size: Dim, limit: int) -> int | None:
        if (value := self._value(size, True)) is None or value > limit:
            return None
        is_that = self._dim(SizeRule("equal", size.size, value))
        self._assume(is_that, bool(self._value(is_that, True)))
        return value

    def truth_for_is(self, condition: Traced) -> object:
        del self.tracers[id(condition)]  # the function never gets it
        return bool(condition)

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
