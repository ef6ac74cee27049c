"""An op's inline cache for arrays on a GPU, which spares a warm call the op's checks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from mlirops.errors import Error
from mlirops.ops import eager
from mlirops.ops.eager import PreparedCall
from mlirops.runtime import arrays, libraries
from mlirops.runtime.cuda.arrays import DeviceArray

MISS = NotImplemented

_MAX_KNOWN = 1024

# It takes the op's arrays, and gives the result or `MISS`.
Run = Callable[[Sequence[Any]], object]


class GpuCalls:
    """By the types and shapes of the first `count` arguments, and the values of the others.

    Those must be of `exact` types. `inputs` is as in `entry`.
    """

    def __init__(self, count: int, inputs: Sequence[int] | None, exact: Collection[type]) -> None:
        self._count, self._exact = count, frozenset(exact)
        self._inputs = range(count) if inputs is None else inputs
        self._kinds: set[type] = set()  # of arrays that have been on a GPU
        self.known: dict[Hashable, Run | None] = {}

    def _key(self, given: Sequence[Any]) -> Hashable:
        kinds, count = tuple(map(type, given)), self._count
        if not (self._kinds.issuperset(kinds[:count]) and self._exact.issuperset(kinds[count:])):
            return None
        described = [(getattr(x, "shape", None), getattr(x, "dtype", None)) for x in given[:count]]
        try:
            hash(key := (kinds, *described, *given[count:]))
        except TypeError:
            return None
        return key

    def run(self, given: Sequence[Any]) -> object:
        """`given` has the keywords and the items of tuples spelled out."""
        run = self.known.get(self._key(given))
        return MISS if run is None else run(given)

    def note(self, given: Sequence[Any], call: PreparedCall) -> None:
        """Takes in a call that has run on a GPU. Most shapes that come once never come again."""
        own = given[: self._count]
        if len(own) < self._count or libraries.NUMPY in map(libraries.library_of, own):
            return
        self._kinds.update(map(type, own))
        if (key := self._key(given)) is None:
            return
        if len(self.known) > _MAX_KNOWN:
            self.known.clear()
        if key not in self.known:
            self.known[key] = None
        elif self.known.get(key) is None:
            self.known[key] = self._entry(own, call) or _miss

    def _entry(self, own: Sequence[Any], call: PreparedCall) -> Run | None:
        """None unless the program got the arrays' own memory, with no copy or conversion."""
        if (views := _on_gpu(own)) is None or call.order is not None:
            return None
        inputs, constants = self._inputs, call.inputs[len(self._inputs) :]
        pairs: list[tuple[DeviceArray, Any]] = [(views[n], x) for n, x in zip(inputs, call.inputs)]
        if any(map(arrays.is_on_gpu, constants)) or not all(_is_same(*pair) for pair in pairs):
            return None
        native = eager.program(call.emit, "cuda", *[(x.dtype, x.ndim) for x in call.inputs])
        described, count = [(x.shape, x.dtype) for x in views], self._count
        shapes = [(n, x.shape) for n, (_, x) in zip(inputs, pairs)]
        finish, library = call.finisher(), call.library

        def run(given: Sequence[Any]) -> object:
            views = _on_gpu(given[:count]) if libraries.library_of(given[0]) is library else None
            if views is None or [(x.shape, x.dtype) for x in views] != described:
                return MISS
            result = native(*[views[n].reshape(shape) for n, shape in shapes], *constants)
            return library.wrap(finish(result))

        return run


def _miss(given: Sequence[object]) -> object:
    return MISS


def _is_same(view: DeviceArray, got: object) -> bool:
    if not isinstance(got, DeviceArray):
        return False
    return (view.address, view.size, view.dtype) == (got.address, got.size, got.dtype)


def _on_gpu(given: Sequence[Any]) -> list[DeviceArray] | None:
    """None if one is elsewhere, is tracked by its framework, or is for the op itself to refuse."""
    views = []
    for value in given:
        view: object = value
        if type(value) is not DeviceArray:
            if libraries.library_of(value).is_tracked(value):
                return None
            try:
                view = arrays.as_array(value, "an argument")
            except Error:
                return None
        if not isinstance(view, DeviceArray):
            return None
        views.append(view)
    return views
