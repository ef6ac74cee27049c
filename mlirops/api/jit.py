"""One compiled program for a whole function, for every size of its arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.api import graph, operands
from mlirops.api.building import module_of
from mlirops.api.program import cached, run_as, target_for
from mlirops.api.recording import Trace, current
from mlirops.api.symbolic import Dim, Tensor, Traced
from mlirops.dtypes import Array
from mlirops.errors import ArgumentTypeError
from mlirops.runtime import arrays

_NUMBERS = int, float, complex
_ARRAY = object()  # stands for an array in the outline of a call's arguments


class _Arguments:
    """A call's arguments, split into arrays and an outline that holds all the rest."""

    def __init__(self, name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self._name = name
        self.values: list[Any] = []
        self.outline = self._split((positional, keywords))

    def _split(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple, type(value), tuple(map(self._split, value))
        if type(value) is dict:
            return dict, tuple(value), tuple(map(self._split, value.values()))
        is_array = hasattr(type(value), "__array__") or hasattr(type(value), "__dlpack__")
        if is_array or type(value) in (*_NUMBERS, list):
            self.values.append(value)
            return _ARRAY
        try:
            hash(value)
        except TypeError:
            got = type(value).__name__
            raise ArgumentTypeError(
                f"{self._name}: an argument is a {got}; expected an array or a hashable option"
            ) from None
        return object, type(value), value

    @classmethod
    def join(cls, outline: Any, values: Iterator[Any]) -> Any:
        if outline is _ARRAY:
            return next(values)
        kind, detail, content = outline
        if kind is object:
            return content
        items = [cls.join(item, values) for item in content]
        return dict(zip(detail, items)) if kind is dict else getattr(detail, "_make", tuple)(items)


class _Variant:
    """A program, and the values of those number arguments that it was traced for."""

    def __init__(self, function: Any, arguments: _Arguments, inputs: list[Array]) -> None:
        self._pinned: dict[int, str] = {}
        self._pinned_dims: dict[tuple[int, int], int] = {}
        self._checks: list[tuple[int, Callable[[Any, Array], None]]] = []

        def pin(number: int) -> Any:
            self._pinned[number] = repr(arguments.values[number])
            return arguments.values[number]

        def pin_dim(number: int, axis: int) -> int:
            return self._pinned_dims.setdefault((number, axis), inputs[number].shape[axis])

        @functools.wraps(function)
        def call(*stand_ins: Traced) -> Any:
            for number, value in enumerate(arguments.values):
                if isinstance(value, (*_NUMBERS, np.generic)):
                    stand_ins[number].pin = functools.partial(pin, number)
                if type(value) in _NUMBERS:
                    stand_ins[number].weak = type(value)
                for axis, dim in enumerate(stand_ins[number].shape):
                    if isinstance(dim, Dim):
                        dim.pin = functools.partial(pin_dim, number, axis)
            positional, keywords = arguments.join(arguments.outline, iter(stand_ins))
            returned = function(*positional, **keywords)
            self._checks = [(n, check) for n, each in enumerate(stand_ins) for check in each.checks]
            return returned

        types = [Tensor([1 if n == 1 else None for n in x.shape], x.dtype) for x in inputs]
        trace = Trace(operands.library_among(arguments.values), inputs)
        recorded = trace.run(call, types)
        self._rules, self._assumed = recorded.sizes, trace.assumed_positive
        self.program = cached(recorded, lambda: module_of(recorded), target_for(inputs))

    def serves(self, values: list[Any], inputs: list[Array]) -> bool:
        dims = self._pinned_dims.items()
        return (
            all(inputs[number].shape[axis] == size for (number, axis), size in dims)
            and all(repr(values[number]) == shown for number, shown in self._pinned.items())
            and all(
                ((graph.evaluate(size, self._rules, inputs) or 0) > 0) == was_positive
                for size, was_positive in self._assumed.items()
            )
        )

    def check(self, values: list[Any], inputs: list[Array]) -> None:
        for number, check in self._checks:
            check(values[number], inputs[number])


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles `function` at its first call, and again only for new dtypes, ranks or options.

    Arrays, lists and numbers are run-time arguments. A dim of 1 is compiled in, and so is a number
    that the function branches on or uses as an option. Any other argument must be hashable.
    """
    if not callable(function):
        raise ArgumentTypeError(f"jit: `function` is {function!r}; expected a function")
    name = getattr(function, "__name__", "jit")
    what = f"{name}: an argument"
    variants: dict[Any, list[_Variant]] = {}

    @functools.wraps(function)
    def compiled(*positional: Any, **keywords: Any) -> Any:
        arguments = _Arguments(name, positional, keywords)
        values = arguments.values
        if operands.trace_among(name, values) is not None:
            return function(*positional, **keywords)
        inputs = [arrays.as_array(value, what) for value in values]
        library = operands.library_among(values)
        types = tuple(
            (dtypes.of(x, what), type(value) in _NUMBERS, *[n == 1 for n in x.shape])
            for x, value in zip(inputs, values)
        )
        known = variants.setdefault((arguments.outline, types, library, target_for(inputs)), [])
        variant = next((each for each in known if each.serves(values, inputs)), None)
        if variant is None:
            known.append(variant := _Variant(function, arguments, inputs))
        variant.check(values, inputs)
        return run_as(variant.program, library, inputs)

    return compiled


def also_eager(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that is written for traced arrays, and may be given none."""
    compiled = jit(function)

    @functools.wraps(function)
    def either(*positional: Any, **keywords: Any) -> Any:
        return (compiled if current.get() is None else function)(*positional, **keywords)

    return either
