"""One compiled program for a whole function, for every size of its arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from mlirops import dtypes
from mlirops.api.arguments import Arguments, item_types, plain
from mlirops.api.inline_cache import MISS
from mlirops.api.specializations import Specializations
from mlirops.errors import ArgumentTypeError
from mlirops.numpy import float_errors
from mlirops.ops import dispatch
from mlirops.runtime import arrays, libraries
from mlirops.runtime.arrays import target_for
from mlirops.trace import operands, recorder
from mlirops.trace.capture.live_swaps import swapped
from mlirops.trace.tracers import Recorder, Tracer


@arrays.refuses_deep("jit: `function`")
def jit(function: Callable[..., object]) -> Callable[..., Any]:
    """Compiles `function` at its first call, and again only for new dtypes, ranks or options.

    Arrays, lists and numbers are run-time arguments, and so are the arrays that it captures. The
    outcome of an `if` is compiled in, and so are a dim of 1 that broadcasts and a number that is
    used as an option. These, and whatever else it reads, are checked at each call.
    """
    if not callable(function):
        raise ArgumentTypeError(f"jit: `function` is {function!r}; expected a function")
    if isinstance(function, MethodType):  # so that a deep copy of its object rebinds it
        return MethodType(jit(function.__func__), function.__self__)
    return _jit(function, getattr(function, "__name__", "jit"))


def _jit(function: Callable[..., object], name: str) -> Callable[..., Any]:
    specializations = Specializations()

    @functools.wraps(function)
    def compiled(*positional: object, **keywords: object) -> object:
        if dispatch.is_traced_by_torch():
            return dispatch.jitted_in_graph(compiled, function, name, positional, keywords)
        if (outer := recorder.current.get()) is not None:
            return _inlined(outer, function, Arguments(name, positional, keywords))
        if not keywords and (result := specializations.latest(function, positional)) is not MISS:
            return result
        if not keywords and (flat := specializations.flat.get(tuple(map(type, positional)))):
            return _call(function, name, specializations, flat, list(positional), None)
        key, values, inputs, objects = plain(
            (*positional, *keywords.values()) if keywords else positional
        )
        if keywords:
            key = key, *keywords
        if float_errors.settings(None) is not None and (kinds := float_errors.raising()):
            key = key, kinds
        for specialization in specializations.by_key.get(key, ()):
            if (result := specialization.try_call(function, values, inputs, objects)) is not MISS:
                if not keywords:
                    specializations.note_hit(specialization, positional)
                return result
        arguments = Arguments(name, positional, keywords)
        if (trace := operands.trace_among(name, arguments.values)) is not None:
            return _inlined(trace, function, arguments)
        if len(values) == len(arguments.values) and _are_same(objects, arguments.objects):
            for array in inputs:
                dtypes.of(array, f"{name}: an argument")
            result = specializations.trace(key, function, arguments, inputs)
            if not keywords and (kept := specializations.by_key.get(key)):
                specializations.note_hit(kept[0], positional)  # so that the second call is warm
            return result
        if not keywords and arguments.are_only_arrays():
            specializations.note_flat(positional, arguments.key)
        return call(function, name, specializations, arguments)

    return compiled


def _are_same(some: list[object], others: list[object]) -> bool:
    return list(map(id, some)) == list(map(id, others))


def _inlined(trace: Recorder, function: Callable[..., object], arguments: Arguments) -> object:
    """Traces the function into `trace`, for a call from another traced function."""
    values = [trace.lift(x) if getattr(x, "ndim", 0) else x for x in arguments.values]
    result, edits = arguments.passed_to(swapped(function), values, arguments.objects)
    arguments.edit(edits)
    return result


def call(
    function: Callable[..., object],
    name: str,
    specializations: Specializations,
    arguments: Arguments,
) -> object:
    """The slow path, for containers and for arrays that are not NumPy's."""
    return _call(function, name, specializations, arguments.key, arguments.values, arguments)


def _call(
    function: Callable[..., object],
    name: str,
    specializations: Specializations,
    structure: object,
    values: list[object],
    arguments: Arguments | None,
) -> object:
    """Without `arguments`, the `values` are the positional arguments, and there are no others."""
    what, objects = f"{name}: an argument", arguments.objects if arguments else []
    inputs = [arrays.as_input(value, what) for value in values]
    types = [
        (item_types(value) if type(value) is list else type(value), type(x), x.dtype, x.ndim)
        for x, value in zip(inputs, values)
    ]
    kinds = () if float_errors.settings(None) is None else float_errors.raising()
    key = Arguments, structure, (*types,), operands.library_among(values), target_for(inputs), kinds
    for specialization in specializations.by_key.get(key, ()):
        result = specialization.try_call(function, values, inputs, objects, arguments)
        if result is not MISS:
            return result
    return specializations.trace(
        key, function, arguments or Arguments(name, (*values,), {}), inputs
    )


@functools.cache
def of_op(op: Callable[..., object]) -> Callable[..., Any]:
    """The jitted form of an op, for arrays that a framework tracks."""
    return _jit(op, op.__name__)


def _unboxed(value: object, what: str) -> object:
    """Reads a container such as a Series as an array. `jit` would refuse it; an op need not."""
    kind = type(value)
    is_container = hasattr(kind, "__array__") and not issubclass(kind, np.generic | Tracer)
    is_read = is_container and libraries.library_of(value) is libraries.NUMPY
    return arrays.as_array(value, what) if is_read else value


def also_eager(name: str) -> Callable[[Callable[..., object]], Callable[..., Any]]:
    """Makes a function of traced arrays callable outside a trace too, through `jit`."""

    def decorate(function: Callable[..., object]) -> Callable[..., Any]:
        compiled = _jit(function, name)
        traced = arrays.refuses_deep(f"{name}: an argument")(function)

        @functools.wraps(function)
        def wrapper(*positional: object, **keywords: object) -> object:
            if dispatch.is_traced_by_torch():
                return compiled(*positional, **keywords)
            given = [_unboxed(each, f"{name}: an argument") for each in positional]
            return (compiled if recorder.current.get() is None else traced)(*given, **keywords)

        return wrapper

    return decorate
