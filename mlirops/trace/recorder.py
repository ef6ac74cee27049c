"""Calls a function on tracers for its arguments, and records what it does with them."""

from __future__ import annotations

import re
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from mlirops import abi, dtypes, limits
from mlirops.compiler import packing
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.runtime import arrays, libraries
from mlirops.trace import graph, refusals
from mlirops.trace.graph import Graph, Size, SizeRule, Step
from mlirops.trace.policies import Policy
from mlirops.trace.tracers import Dim, Tensor, Traced, check_extent

INDEX = np.dtype(np.int64)

_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "floor_divide": 1}
_LIBRARY_CODE = "mlirops.", "numpy.", "contextlib"

current: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def paused() -> Iterator[None]:
    """Around work on real arrays in the middle of a trace."""
    outer = current.set(None)
    try:
        yield
    finally:
        current.reset(outer)


class Trace:
    """The function that is being recorded. It holds for all sizes and values."""

    def __init__(self, library: libraries.Library) -> None:
        self.library = library
        self.policy = Policy()
        self.array_type: type = np.ndarray  # of the results of steps, if they were computed now
        # Makes an argument of an array that a framework tracks, which no constant can stand for.
        self.adopt: Callable[[object], Traced | None] = lambda _: None
        self.steps: list[Step] = []
        self.rules: list[SizeRule] = []
        # Where the user has made text of a tracer, by whether that was of a single number.
        self.texts: dict[bool, refusals.Location] = {}
        self.tracers: weakref.WeakValueDictionary[int, Traced] = weakref.WeakValueDictionary()
        self._dims: dict[SizeRule | str, Dim] = {}
        self._exact: set[Size] = set()
        self.types: list[tuple[DType, tuple[int | Size, ...]]] = []  # of the arrays, by number
        self.optional_steps: set[int] = set()  # those to leave out if no result needs them
        self._declared: Sequence[Tensor] = ()
        self._positions: dict[int, int] = {}  # of the arguments, by the numbers of their arrays

    @property
    def is_open(self) -> bool:
        return current.get() is self

    def check_open(self) -> None:
        if not self.is_open:
            raise ArgumentTypeError(
                "a traced array is used outside the function that it was given to"
            )

    def _check_room(self) -> None:
        self.check_open()
        if max(len(self.steps), len(self.rules)) >= limits.MAX_TRACED_STEPS:
            problem = (
                f"the function takes more than {limits.MAX_TRACED_STEPS} steps on traced values. "
                "A Python loop is unrolled: compile its body, and loop outside"
            )
            raise refusals.refusal(ArgumentError(problem))

    def _dim(self, rule: SizeRule) -> Dim:
        self._check_room()
        if rule not in self._dims:
            self._dims[rule] = Dim(self, Size(len(self.rules)))
            self.rules.append(rule)
        return self._dims[rule]

    def next_dim(self, axis: int) -> Dim:
        """A dim of the next array, whose size only that array tells."""
        return self._dim(SizeRule("dim", len(self.types), axis))

    def dim_from(self, number: Traced) -> Dim:
        if number.as_size is not None:
            return number.as_size
        if number.dtype == np.uint64:  # it must not wrap round to a negative size
            capped: Any = number
            number = np.minimum(capped, np.iinfo(INDEX).max)
        return self._dim(SizeRule("value", self.lift(number).number, 0))

    def calculate(self, name: str, left: int | Dim, right: int | Dim) -> int | Dim:
        """Applies one of `graph.ARITHMETIC` to two sizes, folding what is known now."""
        if isinstance(left, int) and isinstance(right, int):
            return graph.ARITHMETIC[name](left, right)
        if isinstance(left, int) and name in ("add", "multiply"):
            left, right = right, left
        if isinstance(right, int) and right == _NEUTRAL.get(name):
            return left.as_int if isinstance(left, Dim) else left
        return self._dim(SizeRule(name, *self._encoded((left, right))))

    # A `CallTrace` has a call to look at, and so can answer these.

    def assume_positive(self, size: Dim) -> bool | None:
        """Whether `size` is above 0, which the trace then depends on. None if it is not known."""
        return None

    def stretches(self, size: Dim, other: int | Dim) -> bool:
        """Whether `size` is 1 and broadcasts against `other`. If not, the two must be equal."""
        return False

    def decide(self, condition: Dim, number: Traced | None) -> bool:
        """The outcome of an `if` on a size of 1 or 0. `number` is the same, if Python knows it."""
        raise ArgumentTypeError(
            "a condition has no value until the program runs; use mo.jit, or write np.where for "
            "`if`, np.maximum for `max`, and & and | for `and` and `or`"
        )

    def value_up_to(self, size: Dim, limit: int) -> int | None:
        """The value of `size` if it is at most `limit`. The trace then depends on it."""
        return None

    def truth_for_is(self, condition: Traced) -> object:
        """Python's bool in place of a tracer for one, if the trace can tell it."""
        return condition

    def for_message(self, tracer: Traced | Dim) -> object:
        """The tracer's value if the user's code is making an exception of it, and else None."""
        return None

    def _new_array(self, dtype: DType, shape: Sequence[int | Dim]) -> Traced:
        self.types.append((dtype, self._encoded(shape)))
        return Traced(self, len(self.types) - 1, dtype, shape)

    def dim_of(self, size: Size) -> Dim:
        return self._dim(self.rules[size.number])

    def argument(self, declared: Tensor) -> Traced:
        def dim(axis: int, size: int | str | None) -> int | Dim:
            if not isinstance(size, str):
                return self.next_dim(axis) if size is None else size
            named = self._dims.setdefault(size, self.next_dim(axis))
            named.name = size
            return named

        array = self._new_array(declared.dtype, [dim(*each) for each in enumerate(declared.shape)])
        array.memory.is_borrowed = True
        self._positions[array.number] = len(self._positions)
        return array

    def hidden_argument(self, declared: Tensor) -> Traced:
        """One more argument, for an array that the function turns out to read."""
        array = self.argument(declared)
        result = array.dtype, self._encoded(array.shape)
        options = declared.dtype, declared.shape
        self.steps.append(Step(graph.HIDDEN_ARGUMENT, (), options, (result,), "", 0))
        return array

    def _encoded(self, option: object) -> Any:
        """`option` with each `Dim` replaced by its `Size`, so that it can be part of a key."""
        if isinstance(option, Dim):
            option.trace.check_open()
            return option.size
        if type(option) is tuple or type(option) is list:
            return tuple(map(self._encoded, option))
        return option

    def record(
        self,
        emitter: str,
        inputs: Sequence[Traced],
        options: Sequence[object],
        *results: tuple[DType, Sequence[int | Dim]],
    ) -> list[Traced]:
        """Adds a step, located at the user's call, and returns tracers for its results."""
        self._check_room()
        for _, shape in results:
            check_extent("a result's shape", tuple(shape))
        frame = sys._getframe()
        while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_LIBRARY_CODE):
            frame = frame.f_back
        numbers = tuple(self.lift(each).number for each in inputs)
        described = self._encoded(options), self._encoded(results)
        file = frame.f_code.co_filename.encode(errors="replace").decode()
        self.steps.append(Step(emitter, numbers, *described, file, frame.f_lineno))
        return [self._new_array(*result) for result in results]

    def _require_exact(self, size: Size) -> None:
        """Makes the program raise if a product behind `size` overflows int64.

        Python's ints would grow instead, as n * n * n does from 2**21.
        """
        unchecked = graph.needed_for(size, self.rules, self._exact)
        self._exact.update(unchecked)
        problem = ("np.multiply: the result for dims does not fit in int64; make one a float",)
        for name, *factors in [self.rules[each.number] for each in unchecked]:
            if name == "multiply":
                a, b = (Dim(self, n) if isinstance(n, Size) else n for n in factors)
                magnitude = self.calculate("maximum", b, -b)
                limit = np.iinfo(INDEX).max // self.calculate("maximum", magnitude, 1)
                self.record("shapes.require_between", [], [a, -limit, limit, problem, "overflow"])

    def lift(self, value: object) -> Traced:
        """A dim becomes a number of the program, and a concrete array a constant."""
        self.check_open()
        if isinstance(value, Traced):
            value.trace.check_open()
            return value
        if isinstance(value, Dim):
            self._require_exact(self._encoded(value))
            [number] = self.record("shapes.number", [], [value], (INDEX, ()))
            number.weak = value.weak
            return number
        if (adopted := self.adopt(value)) is not None:
            return adopted
        array = packing.contiguous(arrays.on_host(arrays.as_plain_array(value, "a constant")))
        dtype = dtypes.of(array, "a constant")
        options = array.tobytes(), dtype, array.shape
        [constant] = self.record("shapes.constant", [], options, (dtype, array.shape))
        constant.memory.is_borrowed = True
        return constant

    def _flatten(self, returned: object, results: list[Traced]) -> object:
        """Appends the arrays in `returned` to `results`, and gives their numbers in its nesting."""
        if isinstance(returned, tuple | list):
            return [self._flatten(item, results) for item in returned]
        if not hasattr(returned, "__array__") and not isinstance(returned, int | float | complex):
            raise ArgumentTypeError(
                f"the function returns {returned!r}; expected arrays or a tuple"
            )
        results.append(self.lift(returned).keeping_order())
        return len(results) - 1

    def run(self, function: Callable[..., object], arguments: Sequence[Tensor]) -> Graph:
        name = re.sub(r"[^\w]", "", str(getattr(function, "__name__", "")), flags=re.ASCII)
        results: list[Traced] = []
        self._declared = arguments
        outer = current.set(self)
        try:
            with refusals.never_swallowed():
                value = function(*map(self.argument, arguments))
            arrays.refuse_deep(value, "what the function returns")
            nesting = self._flatten(value, results)
            return self.graph_of(name or "main", results, nesting)
        finally:
            current.reset(outer)
            self._dims.clear()  # they refer back to this

    def graph_of(self, name: str, results: Sequence[Traced], nesting: object) -> Graph:
        """The steps so far, as a function that returns `results`."""
        taken = tuple(abi.ArrayType(each.dtype, each.shape) for each in self._declared)
        given = tuple(
            abi.ArrayType(x.dtype, tuple(d.name if isinstance(d, Dim) else d for d in x.shape))
            for x in results
        )
        signature = abi.Signature(name, taken, given, nesting)
        returned = tuple(result.number for result in results)
        whole = Graph(signature, tuple(self.rules), tuple(self.steps), returned)
        if not self.optional_steps:
            return whole
        from mlirops.trace.pruning import pruned

        return pruned(whole, self.optional_steps)
