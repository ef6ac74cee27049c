"""Reverse mode on scalar expressions: elementwise steps and combiners."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentTypeError
from mlirops.trace import element
from mlirops.trace.element import Element, where
from mlirops.transforms.building import is_inexact, nodes_behind

_LN2, _LN10 = math.log(2), math.log(10)


class _Term(NamedTuple):
    """A cotangent that counts only where `mask` holds, so a branch not taken cannot give NaN."""

    value: Element
    mask: Element | None = None

    def within(self, mask: Element | None) -> _Term:
        if mask is None or self.mask is None:
            return _Term(self.value, self.mask if mask is None else mask)
        return _Term(self.value, self.mask & mask)

    @property
    def masked(self) -> Element:
        return self.value if self.mask is None else where(self.mask, self.value, 0)

    def plus(self, other: _Term) -> _Term:
        if self.mask is other.mask:
            return _Term(self.value + other.value, self.mask)
        either = None if self.mask is None or other.mask is None else self.mask | other.mask
        return _Term(self.masked + other.masked, either)


def is_one(x: Element) -> bool:
    return x.name == "constant" and x.literal == np.ones((), x.dtype).tobytes()


def _times(g: Element, factor: Element) -> Element:
    return factor if is_one(g) else g * factor


def _of_power(g: Any, y: Any, a: Any, b: Any) -> list[Element | _Term]:
    by_base = _Term(g * b * Element("powf", a.dtype, a, b - 1), (a != 0) | (b != 0))
    return [by_base, _Term(g * y * np.log(a), a != 0)]


def _of_extreme(g: Any, takes_a: Element, a: Any, b: Any) -> list[Element | _Term]:
    """Equal operands share evenly, as in JAX and PyTorch."""
    share = where(a == b, g / 2, g)
    return [_Term(share, takes_a), _Term(share, ~takes_a | (a == b))]


def _of_logaddexp(g: Any, y: Any, a: Any, b: Any) -> list[Element]:
    at_infinity = where(a == b, g / 2, g)
    return [where(np.isinf(x) & (x == y), at_infinity, g * np.exp(x - y)) for x in (a, b)]


def _gap(a: Element, b: Element) -> Element:
    """The distance as logcumsumexp finds it. There `a` leads at a tie, which is no kink."""
    return where(a == b, 0, abs(a - b))


# Each takes the cotangent, the result and the operands, and gives the operands' cotangents.
_Partials = Callable[..., Sequence[Any]]

_PRIMITIVES: dict[str, _Partials] = {
    **dict.fromkeys(["floor", "ceil", "trunc", "roundeven"], lambda g, y, a: []),
    "add": lambda g, y, a, b: [g, g],
    "sub": lambda g, y, a, b: [g, -g],
    "mul": lambda g, y, a, b: [_times(g, b), _times(g, a)],
    "div": lambda g, y, a, b: [g / b, -g * (y / b)],
    "rem": lambda g, y, a, b: [g, -g * np.rint((a - y) / b)],
    "neg": lambda g, y, a: [-g],
    "abs": lambda g, y, a: [g * np.sign(a)],
    "copysign": lambda g, y, a, b: [where(np.signbit(a) == np.signbit(b), g, -g)],
    "select": lambda g, y, test, a, b: [None, _Term(g, test), _Term(g, ~test)],
    "cast": lambda g, y, a: [g.astype(dtypes.accumulator(a.dtype))] if is_inexact(a.dtype) else [],
    "powf": _of_power,
    "sqrt": lambda g, y, a: [g / (2 * y)],
    "exp": lambda g, y, a: [g * y],
    "exp2": lambda g, y, a: [g * y * _LN2],
    "expm1": lambda g, y, a: [g * np.exp(a)],
    "log": lambda g, y, a: [g / a],
    "log2": lambda g, y, a: [g / (a * _LN2)],
    "log10": lambda g, y, a: [g / (a * _LN10)],
    "log1p": lambda g, y, a: [g / (1 + a)],
    "sin": lambda g, y, a: [g * np.cos(a)],
    "cos": lambda g, y, a: [-g * np.sin(a)],
    "tan": lambda g, y, a: [g * (1 + y * y)],
    "sinh": lambda g, y, a: [g * np.cosh(a)],
    "cosh": lambda g, y, a: [g * np.sinh(a)],
    "tanh": lambda g, y, a: [g * ((1 - y) * (1 + y))],
    "asin": lambda g, y, a: [g / np.sqrt((1 - a) * (1 + a))],
    "acos": lambda g, y, a: [-g / np.sqrt((1 - a) * (1 + a))],
    "atan": lambda g, y, a: [g / (1 + a * a)],
    "atan2": lambda g, y, a, b: [
        _Term(g * (x / (r := np.hypot(a, b))) / r, r != 0) for x in (b, -a)
    ],
}

# Functions that are recorded as several steps. The gradient of those steps would be wrong at a tie.
_EXTREMES = np.maximum, np.minimum, np.fmax, np.fmin
_COMPOSITES: dict[Callable[..., Any], _Partials] = {
    np.logaddexp: _of_logaddexp,
    np.hypot: lambda g, y, a, b: [_Term(g * (x / y), y != 0) for x in (a, b)],
    _gap: lambda g, y, a, b: [where(a >= b, g, -g), where(a >= b, -g, g)],
}


@functools.cache
def _pattern(function: Callable[..., Any], dtype: DType) -> tuple[Element, list[Element]]:
    operands = [element.argument(dtype) for _ in range(2)]
    return function(*operands), operands


def operands_of(function: Callable[..., Any], node: Element) -> list[Element] | None:
    """`a` and `b`, if the steps of `node` are just those that `function(a, b)` records."""
    root, operands = _pattern(function, node.dtype)
    bound: dict[int, Element] = {}

    def matches(pattern: Element, node: Element) -> bool:
        if pattern.serial in bound:
            return bound[pattern.serial] is node
        bound[pattern.serial] = node
        if pattern.name == "argument":
            return pattern.dtype == node.dtype
        is_alike = (pattern.name, pattern.dtype, pattern.literal) == (
            node.name,
            node.dtype,
            node.literal,
        )
        return is_alike and all(map(matches, pattern.operands, node.operands))

    return [bound[each.serial] for each in operands] if matches(root, node) else None


def _partials(
    node: Element, g: Element, y: Element, later: set[int]
) -> Iterable[tuple[Element, Element | _Term | None]]:
    """Pairs of an operand of the real `node` and its share of the cotangent `g`."""
    if node.name == "select" and node.dtype.itemsize > 2:
        for function, partials in _COMPOSITES.items():
            if operands := operands_of(function, node):
                return zip(operands, partials(g, y, *operands))
        for function in _EXTREMES:
            if not (operands := operands_of(function, node)):
                continue
            old, new = sorted(operands, key=lambda x: x.serial in later)
            if old.name == "argument" and old.serial not in later and new.serial in later:
                leads = (new == y) | (np.isnan(new) & np.isnan(y))  # as in PyTorch's cummax
                return (old, _Term(g, ~leads)), (new, _Term(g, leads))
            return zip(operands, _of_extreme(g, node.operands[0], *operands))
    if node.name not in _PRIMITIVES:
        what = "a float that is made of bits" if node.name == "bitcast" else node.name
        raise ArgumentTypeError(f"{what} has no gradient")
    return zip(node.operands, _PRIMITIVES[node.name](g, y, *node.operands))


def pull_back(
    seeds: Iterable[tuple[Element, Element]],
    targets: Sequence[Element],
    *,
    result: tuple[Element, Element] | None = None,
    later: Sequence[Element] = (),
    others: Sequence[Element] = (),
) -> list[Element | None]:
    """The cotangents of `targets`, from pairs of a result and its cotangent. None stands for 0.

    `result` pairs a node with an argument that holds its value. Of a combiner's `later` state and
    its earlier one, the later wins a tie. `others` vary too, but are integers.
    """
    pairs = list(seeds)
    nodes = nodes_behind(node for node, _ in pairs)
    varies, wins = {x.serial for x in (*targets, *others)}, {x.serial for x in later}
    for node in nodes:
        if any(x.serial in varies for x in node.operands):
            varies.add(node.serial)
    terms: dict[tuple[int, int], _Term] = {}  # by the node and its part

    def add(node: Element, part: int, term: _Term | None) -> None:
        if term is not None and node.serial in varies and is_inexact(node.dtype):
            earlier = terms.get(key := (node.serial, part))
            terms[key] = term if earlier is None else earlier.plus(term)

    for node, seed in pairs:
        for part, each in enumerate(seed.parts):
            add(node, part, _Term(each.astype(dtypes.accumulator(each.dtype))))
    for node in reversed(nodes):
        term = terms.get((node.serial, 0))
        if node.name == "complex":
            for part, operand in enumerate(node.operands):
                add(operand, 0, terms.get((node.serial, part)))
        elif node.name in ("real", "imag"):
            add(node.operands[0], node.name == "imag", term)
        elif term is not None and node.operands:
            y = result[1] if result and result[0] is node else node
            for operand, share in _partials(node, term.value, y, wins):
                if share is not None:
                    share = share if isinstance(share, _Term) else _Term(share)
                    add(operand, 0, share.within(term.mask))

    def total(x: Element) -> Element | None:
        parts = [terms.get((x.serial, part)) for part in range(1 + (x.dtype.kind == "c"))]
        if not any(parts):
            return None
        zero = element.constant(0, x.real.dtype)
        return element.join([zero if each is None else each.masked for each in parts])

    return list(map(total, targets))
