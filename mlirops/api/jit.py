"""One compiled program for a whole function, for every size of its arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.api import handover, operands
from mlirops.api.building import module_of
from mlirops.api.program import cached, run_as, target_for
from mlirops.api.recording import Trace, current
from mlirops.api.symbolic import Dim, Tensor, Traced
from mlirops.dtypes import Array
from mlirops.errors import ArgumentTypeError
from mlirops.runtime import arrays

_NUMBERS = int, float, complex
_INT64 = range(-(1 << 63), 1 << 63)
_NUMPY_NUMBERS = {np.dtype(code).type for code in "?bhilqBHILQefdFD"}
_ARRAY = None  # stands for an array in an outline


def _is_array(value: Any) -> bool:
    is_array = hasattr(type(value), "__array__") or hasattr(type(value), "__dlpack__")
    return is_array and not isinstance(value, str)


def _is_run_time_number(value: Any) -> bool:
    return value in _INT64 if type(value) is int else type(value) in _NUMBERS


def _is_nest(value: Any) -> bool:
    """A list is one array, unless it begins with an array or a dict."""
    if type(value) is not list:
        return isinstance(value, tuple) or type(value) is dict
    while isinstance(value, list | tuple) and value and value[0] is not value:
        value = value[0]
    return type(value) is dict or getattr(value, "ndim", 0) > 0


def _split(value: Any, is_nest: Callable[[Any], bool], take: Callable[[Any], bool]) -> Any:
    """An outline of `value`, which holds all but the leaves that are taken."""
    if not is_nest(value):
        return _ARRAY if take(value) else (object, type(value), value)
    names, items = (tuple(value), value.values()) if type(value) is dict else (None, value)
    return type(value), names, tuple(_split(item, is_nest, take) for item in items)


def _join(outline: Any, leaves: Iterator[Any]) -> Any:
    if outline is _ARRAY:
        return next(leaves)
    kind, names, content = outline
    if kind is object:
        return content
    items = [_join(item, leaves) for item in content]
    return dict(zip(names, items)) if kind is dict else getattr(kind, "_make", kind)(items)


class _Arguments:
    """A call's arguments, split into arrays and an outline that holds all the rest."""

    def __init__(self, name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self._name = name
        self.values: list[Any] = []
        try:
            self.outline = _split((positional, keywords), _is_nest, self._take)
        except RecursionError:
            arrays.refuse_deep((positional, keywords), f"{name}: an argument")
            raise

    def _take(self, value: Any) -> bool:
        if _is_array(value) or type(value) is list or _is_run_time_number(value):
            self.values.append(value)
            return True
        try:
            hash(value)
        except (TypeError, ValueError):
            got = type(value).__name__
            raise ArgumentTypeError(
                f"{self._name}: an argument of type {got} is not hashable; expected an array, a "
                "number, a hashable option, or a tuple or dict of those"
            ) from None
        return False

    def passed_to(self, function: Callable[..., Any], values: Iterable[Any]) -> Any:
        positional, keywords = _join(self.outline, iter(values))
        return function(*positional, **keywords)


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
            results = self._flattened(arguments.passed_to(function, stand_ins))
            self._checks = [(n, check) for n, each in enumerate(stand_ins) for check in each.checks]
            return results[0] if self._outline is _ARRAY else results

        types = [Tensor([1 if n == 1 else None for n in x.shape], x.dtype) for x in inputs]
        self._library = operands.library_among(arguments.values)
        trace, target = Trace(self._library, inputs), target_for(inputs)
        recorded = trace.run(call, types)
        self._assumed = trace.assumed_positive
        self._program = cached(recorded, lambda: module_of(recorded), target)

    def _flattened(self, returned: Any) -> list[Any]:
        arrays.refuse_deep(returned, "what the function returns")
        results = []

        def take(value: Any) -> bool:
            if value is not None:
                results.append(value)
            return value is not None

        self._outline = _split(returned, lambda x: isinstance(x, tuple | list) or _is_nest(x), take)
        return results

    def serves(self, values: list[Any], inputs: list[Array]) -> bool:
        """Plain loops, since every call pays for this."""
        for (number, axis), size in self._pinned_dims.items():
            if inputs[number].shape[axis] != size:
                return False
        for number, shown in self._pinned.items():
            if repr(values[number]) != shown:
                return False
        assumed = self._assumed
        return not assumed or all((rule(inputs) > 0) == was for rule, was in assumed)

    def __call__(self, values: list[Any], inputs: list[Array]) -> Any:
        for number, check in self._checks:
            check(values[number], inputs[number])
        results = run_as(self._program, self._library, inputs)
        return results if self._outline is _ARRAY else _join(self._outline, iter(results))


def _plain(given: Iterable[Any]) -> tuple[Any, list[Any], list[Array]] | None:
    """A cheap key, the values and the inputs of a call with NumPy's arrays, numbers and flags."""
    key: list[Any] = []
    values, inputs = [], []
    for value in given:
        kind = type(value)
        if kind is np.ndarray:
            shape = value.shape
            key.append((value.dtype, tuple([n == 1 for n in shape]) if 1 in shape else len(shape)))
            inputs.append(value)
        elif kind is float or (kind is int and value in _INT64) or kind in _NUMPY_NUMBERS:
            key.append(kind)
            inputs.append(np.array(value))
        elif value is None or kind is bool or kind is str:
            key.append(value)
            continue
        else:
            return None
        values.append(value)
    return tuple(key), values, inputs


@arrays.refuses_deep("jit: `function`")
def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles `function` at its first call, and again only for new dtypes, ranks or options.

    Arrays, lists and numbers are run-time arguments. A dim of 1 is compiled in, and so is a number
    that the function branches on or uses as an option. Any other argument must be hashable.
    """
    if not callable(function):
        raise ArgumentTypeError(f"jit: `function` is {function!r}; expected a function")
    return _jit(function, getattr(function, "__name__", "jit"))


def _jit(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    what = f"{name}: an argument"
    variants: dict[Any, list[_Variant]] = {}
    by_plain_key: dict[Any, list[_Variant]] = {}

    @functools.wraps(function)
    def compiled(*positional: Any, **keywords: Any) -> Any:
        if handover.is_traced_by_torch():
            return handover.between_graphs(compiled, positional, keywords)
        outer = current.get()  # a function that is being traced takes this one in
        if plain := outer is None and _plain((*positional, *keywords.values())):
            for each in by_plain_key.get((plain[0], *keywords), ()):
                if each.serves(plain[1], plain[2]):
                    return each(plain[1], plain[2])
        arguments = _Arguments(name, positional, keywords)
        values = arguments.values
        if (trace := operands.trace_among(name, values) or outer) is not None:
            as_traced = (trace.lift(x) if getattr(x, "ndim", 0) else x for x in values)
            return arguments.passed_to(function, as_traced)
        inputs = [arrays.as_array(value, what) for value in values]
        library = operands.library_among(values)
        types = tuple(
            (dtypes.of(x, what), type(value) in _NUMBERS, *[n == 1 for n in x.shape])
            for x, value in zip(inputs, values)
        )
        known = variants.setdefault((arguments.outline, types, library, target_for(inputs)), [])
        if plain:
            by_plain_key[(plain[0], *keywords)] = known
        variant = next((each for each in known if each.serves(values, inputs)), None)
        if variant is None:
            known.append(variant := _Variant(function, arguments, inputs))
        return variant(values, inputs)

    return compiled


def also_eager(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """For a function that is written for traced arrays, and may be given none."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        compiled = _jit(function, name)
        traced = arrays.refuses_deep(f"{name}: an argument")(function)

        @functools.wraps(function)
        def either(*positional: Any, **keywords: Any) -> Any:
            return (compiled if current.get() is None else traced)(*positional, **keywords)

        return either

    return decorate
