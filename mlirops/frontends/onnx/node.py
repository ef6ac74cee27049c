"""What a converter knows of its node, and how it reads the inputs that are sizes or axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mlirops.errors import ArgumentError
from mlirops.frontends.onnx import sizes, values
from mlirops.frontends.onnx.sizes import Size
from mlirops.ops import arranging
from mlirops.trace import options
from mlirops.trace.tracers import Traced

# It takes the node, its inputs in order, and its attributes by name. So where an opset turned an
# attribute into an input, both forms arrive in one parameter.
Converter: TypeAlias = Callable[..., Any]
# Integers that are an attribute in one opset, and an input in another.
Sizes: TypeAlias = values.Value | Sequence[int] | int

_MAX_SIZES = 1024


@dataclass(frozen=True)
class Node:
    """The node being converted.

    `rank` is what the model declares for the first output. An unused output's name is "".
    """

    label: str
    outputs: Sequence[str]
    rank: int | None
    dynamic_ones: bool

    def require(self, value: Size, lowest: Size, highest: Size, *message: object) -> None:
        """Checks `lowest <= value <= highest`: now if they are static, and else at run time."""
        # The walk of the graph already names the node in an error that is raised now.
        label = "" if sizes.are_static(value, lowest, highest) else f"{self.label}: "
        arranging.require_between(value, lowest, highest, label, *message)

    def sizes(self, name: str, value: Sizes, count: int | None = None) -> list[Size]:
        """The integers in an attribute or an input. `count` stands in for a dynamic length."""
        if not isinstance(value, Traced):
            return list(np.ravel(value).tolist())
        length = value.size if count is None or sizes.are_static(value.size) else count
        if not sizes.are_static(length):
            raise ArgumentError(f"`{name}` has shape {value.shape}; expected a static length")
        self.require(length, 0, _MAX_SIZES, f"`{name}` has {length} elements; expected a few")
        problem = f"`{name}` has ", value.size, f" elements; expected {length}"
        self.require(value.size, length, length, *problem)
        flat = arranging.reshaped(value, (length,))
        return [options.size(self.label, name, flat[each]) for each in range(length)]

    def size(self, name: str, value: Sizes) -> Size:
        found = self.sizes(name, value, 1)
        self.require(len(found), 1, 1, f"`{name}` has {len(found)} elements; expected 1")
        return found[0]

    def axis(self, axis: int, rank: int) -> int:
        return int(self.dynamic_axis(axis, rank))

    def dynamic_axis(self, axis: Size, rank: int) -> Size:
        """`axis`, checked and counted from the start."""
        problem = "an axis is ", axis, f"; expected {-rank} to {rank - 1}"
        self.require(axis, -rank, rank - 1, *problem)
        return 0 if rank == 1 else sizes.from_start(axis, rank)

    def axes(self, value: Sizes, rank: int, count: int | None = None) -> list[Size]:
        axes = [self.dynamic_axis(axis, rank) for axis in self.sizes("axes", value, count)]
        for number, axis in enumerate(axes):
            repeats = sum(sizes.is_equal(axis, other) for other in axes[:number])
            self.require(repeats, 0, 0, "`axes` repeats axis ", axis, "; expected each once")
        return axes

    def dims_dropped(self, data: values.Value) -> int | None:
        """How many fewer dims than `data` the output has, if the model declares its rank."""
        return None if self.rank is None else int(data.ndim - self.rank)


def marks_of(axes: Sequence[Size], rank: int) -> list[Size]:
    """A flag for each dim, which is 1 for those in `axes`."""
    return [sum(sizes.is_equal(axis, each) for axis in axes) for each in range(rank)]
