"""Random cases of every family, to find the shapes on which a peer is faster."""

import math
from collections.abc import Callable

import numpy as np

from benchmarks import families
from benchmarks.problem import Case, Shape

COUNT = 240
_HUGE_EVERY = 31  # one case in so many has 10^7 to 10^8 elements, and the others 10^3 to 10^7


class _Draws:
    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def between(self, low: float, high: float) -> int:
        """Every order of magnitude is as likely as any other."""
        return round(math.exp(self._rng.uniform(math.log(low), math.log(max(low, high)))))

    def chance(self, share: float) -> bool:
        return bool(self._rng.random() < share)

    def below(self, count: int) -> int:
        return int(self._rng.integers(count))

    def one_of(self, *options: str) -> str:
        return options[self.below(len(options))]

    def shape(self, elements: int, most_dims: int = 3) -> Shape:
        dims = []
        for left in range(self.below(most_dims), 0, -1):
            dims.append(self.between(2, elements / 2**left))
            elements //= dims[-1]
        return tuple(map(int, self._rng.permutation([*dims, elements])))

    def dtype(self, *others: str) -> str:
        return self.one_of("float32", "float32", "float64", "int32", "int64", *others)

    def layout(self, case: Case, shape: Shape) -> Case:
        layouts = ["every other", "transposed"] if len(shape) > 1 else ["every other"]
        return case.laid_out(self.one_of(*layouts)) if self.chance(0.15) else case


def _scan(draw: _Draws, elements: int) -> Case:
    shape, op = draw.shape(elements), draw.one_of(*["cumsum"] * 5, "cummax", "cumprod")
    if op != "cumsum":
        dtype = draw.one_of("float32", "float64")
        return families.scan(shape, dtype, op=op, axis=draw.below(len(shape)))
    options = {"reverse": draw.chance(0.15), "exclusive": draw.chance(0.15)}
    case = families.scan(shape, draw.dtype("bool"), axis=draw.below(len(shape)), **options)
    return draw.layout(case, shape)


def _search(draw: _Draws, elements: int) -> Case:
    elements = min(elements, 10**7)  # beyond that a peer takes half a minute for one call
    if draw.chance(0.3):
        rows = draw.between(2, elements / 8)
        length, keys = elements // rows, draw.between(1, elements / rows)
        length, keys = (length, keys) if draw.chance(0.5) else (max(keys, 2), length)
        return families.search((rows, length), (rows, keys), draw.dtype())
    case = families.search(
        draw.between(4, 10**7), elements, draw.dtype(), sorted_keys=draw.chance(0.25)
    )
    return draw.layout(case, (elements,))


def _indexed(family: Callable[..., Case]) -> Callable[[_Draws, int], Case]:
    def make(draw: _Draws, elements: int) -> Case:
        width = (draw.between(2, min(512, elements / 8)),) if draw.chance(0.5) else ()
        indexed = draw.shape(draw.between(16, 10**7 / math.prod(width)), most_dims=2)
        count = min(elements // math.prod(width), 2 * 10**7)
        spread = draw.one_of("uniform", "uniform", "skewed", "sorted")
        return family((*indexed, *width), len(indexed), count, draw.dtype(), spread=spread)

    return make


def _collapse(draw: _Draws, elements: int) -> Case:
    shape = draw.shape(elements)
    summed = 1 + draw.below(2 ** len(shape) - 1)
    target = tuple(1 if summed >> axis & 1 else size for axis, size in enumerate(shape))
    return draw.layout(families.collapse(shape, target, draw.dtype()), shape)


def _selection(draw: _Draws, elements: int) -> Case:
    share = draw.between(1, 1000) / 1000
    if draw.chance(0.5):
        return families.compress(elements, share)
    return families.argwhere(draw.shape(min(elements, 3 * 10**7)), share)


def _sort(draw: _Draws, elements: int) -> Case:
    elements = min(elements, 10**7)
    if draw.chance(0.25):
        return families.unique(elements, draw.between(2, 2**31))
    if draw.chance(0.15):
        return families.unique_values(elements, draw.dtype())
    shape, dtype = draw.shape(elements, most_dims=2), draw.dtype()
    if draw.chance(0.5):
        return families.sort(shape, dtype)
    return families.argsort(shape, dtype, has_ties=draw.chance(0.5))


def _reduce(draw: _Draws, elements: int) -> Case:
    op = draw.one_of("max", "max", "argmax", "argmax", "any", "median")
    shape = draw.shape(min(elements, 10**7) if op == "median" else elements)
    dtype = {"any": "bool", "median": "float64"}.get(op) or draw.dtype()
    return draw.layout(families.reduce(op, shape, dtype, draw.below(len(shape))), shape)


def _top_k(draw: _Draws, elements: int) -> Case:
    shape = draw.shape(min(elements, 10**7), most_dims=2)
    return families.top_k(shape, draw.between(1, min(shape[-1], 1000)), draw.dtype())


def _recurrence(draw: _Draws, elements: int) -> Case:
    shape = draw.shape(elements := min(elements, 10**7))
    if draw.chance(0.4):
        return families.segmented(elements, draw.between(2, elements))
    return families.recurrence(
        shape, draw.one_of("float32", "float64"), axis=draw.below(len(shape))
    )


def _composite(draw: _Draws, elements: int) -> Case:
    elements, kind = min(elements, 10**7), draw.one_of("repeat", "bincount", "interp")
    if kind == "repeat":
        mean = draw.between(1, 1000)
        return families.repeat(elements // mean, mean, draw.dtype())
    if kind == "bincount":
        return families.bincount(elements, draw.between(2, elements), weighted=draw.chance(0.3))
    return families.interp(draw.between(2, 10**6), elements, sorted_keys=draw.chance(0.25))


_MAKERS = [
    *[_scan] * 3,
    *[_search, _collapse] * 2,
    *map(_indexed, [families.gather, families.scatter_add] * 2),
    _selection,
    _sort,
    _reduce,
    _top_k,
    _recurrence,
    _composite,
]


def cases(seed: int) -> list[Case]:
    draw = _Draws(seed)
    sizes = [(10**3, 10**7) if (n + 1) % _HUGE_EVERY else (10**7, 10**8) for n in range(COUNT)]
    return [_MAKERS[n % len(_MAKERS)](draw, draw.between(*size)) for n, size in enumerate(sizes)]
