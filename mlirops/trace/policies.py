"""Which calls are traced although their arguments are known, as those of `np.zeros(3)` are.

A real array serves any code, but takes no traced value or index. So a function that fails under one
policy is traced again under the next.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

# A call on numbers that `jit` was given; one like `np.zeros(3)`; one like `np.array([1, 2])`.
Kind = Literal["number", "buffer", "table"]

_ORDER: list[tuple[Kind, ...]] = [
    ("number",),
    ("number", "buffer"),
    ("number", "buffer", "table"),
    (),
    ("buffer",),
]


class Policy:
    def __init__(self, *traced: Kind) -> None:
        self._traced = traced
        self.answers: dict[Kind, bool] = {}

    def traces(self, kind: Kind) -> bool:
        return self.answers.setdefault(kind, kind in self._traced)


def policies() -> Iterator[Policy]:
    """Each policy to try, but for those that would answer just as an earlier one did."""
    tried: list[Policy] = []
    for traced in _ORDER:
        if all(any((k in traced) != was for k, was in x.answers.items()) for x in tried):
            tried.append(Policy(*traced))
            yield tried[-1]
