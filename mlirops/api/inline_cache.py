"""A warm call of one specialization as straight Python, which builds no key and no lists.

On small arrays the general path takes twice as long as the program does.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from mlirops.api.arguments import plain
from mlirops.dtypes import Array
from mlirops.numpy import float_errors
from mlirops.trace.capture.guards import Guard

MISS = NotImplemented  # which is also what a program gives for an array that it must have converted

# It takes the function and the positional arguments, and gives the result or `MISS`.
Call = Callable[[object, tuple[object, ...]], object]


class Parts(NamedTuple):
    """Of a specialization whose result is a NumPy array, or a tuple of at least two."""

    held: list[tuple[Guard, list[Array]]]  # the guard and the constants, while they are valid
    fits: Callable[[list[object], list[Array]], bool] | None
    size_guard: Callable[[Sequence[Array]], bool] | None
    native: Callable[..., Any]
    ranks: Sequence[int]
    has_more_inputs: bool
    failures: tuple[type[Exception], ...]
    recovers: Callable[[list[Array]], bool]


def miss(function: object, given: tuple[object, ...]) -> object:
    return MISS


@functools.lru_cache(64)
def _compiled(text: str) -> CodeType:
    return compile(text, "<inline cache>", "exec")


def for_calls_like(given: tuple[Any, ...], parts: Parts) -> Call:
    """Accepts the calls that have the same `plain` key as `given`."""
    names: dict[str, Any] = parts._asdict()
    names |= {"MISS": MISS, "array": np.array, "kinds": float_errors.raising()}
    names |= {"settings": float_errors.settings, "raising": float_errors.raising}
    tests = ["raising() == kinds" if names["kinds"] else "(not settings(None) or not raising())"]
    values, inputs, objects = [], [], []
    for number, value in enumerate(given):
        name, (_, is_value, _, is_object) = f"a{number}", plain([value])
        if is_object:
            objects.append(name)  # the guard checks its type, and keeps no class alive
            continue
        if type(value) is np.ndarray and not (parts.fits or parts.size_guard):
            inputs.append(name)  # the program checks its type, dtype and rank
            continue
        names[f"t{number}"] = type(value)
        tests.append(f"type({name}) is t{number}")
        if not is_value:
            names[f"c{number}"] = value
            tests.append(f"{name} == c{number}")
        else:
            values.append(name)
            inputs.append(name if type(value) is np.ndarray else f"array({name})")
        if type(value) in (np.ndarray, np.datetime64, np.timedelta64):
            names[f"d{number}"] = value.dtype
            tests.append(f"{name}.dtype == d{number} and {name}.ndim == {value.ndim}")
        elif type(value) is int:
            tests.append(f"{-(1 << 63)} <= {name} < {1 << 63}")

    def listed(items: Sequence[str]) -> str:
        return "".join(f"{item}, " for item in items)

    variables = [f"a{n}" for n in range(len(given))]
    arrays = [each if each in variables else f"i{n}" for n, each in enumerate(inputs)]
    passed = ", ".join(arrays + ["*hidden"] * parts.has_more_inputs)
    results = [f"result[{n}]" if parts.ranks[1:] else "result" for n in range(len(parts.ranks))]
    wrapped = ", ".join(x if rank else f"{x}[()]" for x, rank in zip(results, parts.ranks))
    lines = [
        f"if len(given) != {len(given)}: return MISS",
        f"[{listed(variables)}] = given",
        f"if not ({' and '.join(tests)}): return MISS",
        "guard, constants = held[0]",
        f"if (hidden := guard(function, ({listed(objects)}))) is None: return MISS",
        *(f"i{n} = {each}" for n, each in enumerate(inputs) if each not in variables),
        f"if not fits([{listed(values)}], [{passed}]): return MISS" * (parts.fits is not None),
        f"if not size_guard([{passed}]): return MISS" * (parts.size_guard is not None),
        f"try: result = native({passed}{', *constants' * parts.has_more_inputs})",
        "except failures:",
        f"    if recovers([{passed}]): return MISS",
        "    raise",
        "return result" if all(parts.ranks) else f"return MISS if result is MISS else ({wrapped})",
    ]
    exec(_compiled("\n    ".join(["def call(function, given):", *lines])), names)
    call: Call = names.pop("call")
    return call
