"""A cost model: the nanoseconds that a program saves over PyTorch's kernels, from sizes alone."""

from __future__ import annotations

import collections
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import optimization_hint

from mlirops.frontends.torch.rules.context import value_of, values_of

Size: TypeAlias = int | torch.SymInt
Term: TypeAlias = tuple[float, Sequence[Size]]  # what is saved on each element of a shape

CALL = 20_000.0  # of a program, with the caches as a model leaves them
_ARGUMENT = 1_500  # each input and output
_DISPATCH = 2_000  # of one of PyTorch's kernels
_OWN_DISPATCH = 100_000  # of an op of mlirops, through PyTorch's dispatcher
_TEMPORARY = 0.2  # for each element that is not stored
_COPY = 0.3  # for each element that is copied

# What our kernel saves on each element of a node's largest tensor. Any other saves nothing.
_SAVED = {
    name: saved
    for names, saved in {
        "sort": 20,
        "logcumsumexp searchsorted bucketize": 10,
        "cummax cummin repeat_interleave": 2,
        "topk argmax argmin": 1,
        "cumsum cumprod reverse_scan max min bincount gather": 0.5,
        "scatter scatter_add scatter_reduce index_put _unsafe_index_put index _unsafe_index": 0.3,
        "index_add embedding_dense_backward": 0.2,
        "index_select embedding sum amax amin": 0.02,
        "_softmax _log_softmax _softmax_backward_data _log_softmax_backward_data": -0.3,
    }.items()
    for name in names.split()
}
# The work of these does not go with their first tensor. They read a part of it, or copy it.
_INDEXING = set(
    """gather index _unsafe_index index_select embedding scatter scatter_add scatter_reduce index_put
    _unsafe_index_put index_add""".split()
)


def _name(node: Node) -> str:
    return str(getattr(node.target, "__name__", "")).partition(".")[0]


def _largest(values: Iterable[object]) -> Sequence[Size]:
    shapes = (x.shape for x in values if isinstance(x, torch.Tensor))
    return max(shapes, key=lambda shape: math.prod(map(optimization_hint, shape)), default=[0])


def _terms(node: Node, is_output: bool) -> list[Term]:
    name, results = _name(node), values_of(node)
    if node.target is operator.getitem:
        return []
    if getattr(node.target, "namespace", "") == "mlirops":
        return [(_OWN_DISPATCH, [])]
    if name not in _SAVED:
        return [(_DISPATCH, []), (0 if is_output else _TEMPORARY, _largest(results))]
    inputs = list(map(value_of, node.all_input_nodes))
    if name in ("searchsorted", "bucketize"):
        tensors = results
    elif name in _INDEXING:
        is_update = "scatter" in name or name.endswith(("_put", "_add"))
        tensors = inputs[1:] if is_update else results + inputs[1:]
    else:
        tensors = results + inputs
    return [(_DISPATCH, []), (_SAVED[name], _largest(tensors))]


def is_too_small(name: str, x: torch.Tensor) -> bool:
    """Whether the op `name` alone is sure not to gain on `x`."""
    return isinstance(count := x.numel(), int) and _SAVED[name] * count < CALL


def of_tracing(nodes: int, changed: Iterable[object]) -> float:
    """What it costs to run a graph as AOTAutograd has traced it, and not as it was written.

    Each input that the graph has `changed` in place is then copied, and copied back.
    """
    sizes = (optimization_hint(x.numel()) for x in changed if isinstance(x, torch.Tensor))
    return CALL + nodes * _DISPATCH / 2 + 2 * _COPY * sum(sizes)


def _sizes(value: object) -> Sequence[Size]:
    if isinstance(value, torch.Tensor):
        return value.shape
    return [value] if isinstance(value, Size) else []


class Gain:
    """What one program for `nodes` saves, as a polynomial in the dynamic sizes of its inputs.

    A dynamic size that no input has, such as `n - 1` or one that depends on the data, is taken to
    grow with the largest that one has.
    """

    def __init__(
        self,
        inputs: Sequence[Node],
        nodes: Sequence[Node],
        outputs: Sequence[Node],
        copied: Iterable[torch.Tensor],
    ) -> None:
        terms = [term for node in nodes for term in _terms(node, node in outputs)]
        terms += [(-_COPY, x.shape) for x in copied]
        terms.append((-CALL - _ARGUMENT * (len(inputs) + len(outputs)), []))
        sizes = [n for node in inputs for n in _sizes(value_of(node))]
        hints = [max(optimization_hint(n), 1) for n in sizes]
        places = {str(n): at for at, n in enumerate(sizes) if not isinstance(n, int)}
        largest = max(places.values(), key=hints.__getitem__, default=None)
        self._polynomial = collections.defaultdict[tuple[int, ...], float](float)
        for rate, shape in terms:
            found = (places.get(str(n), largest) for n in shape if not isinstance(n, int))
            powers = tuple(sorted(at for at in found if at is not None))
            count = math.prod(map(optimization_hint, shape))
            self._polynomial[powers] += rate * count / math.prod(hints[at] for at in powers)
        self.is_static = not any(self._polynomial)

    @property
    def most(self) -> float:
        """For any sizes."""
        grows = any(rate > 0 for powers, rate in self._polynomial.items() if powers)
        return math.inf if grows else sum(self._polynomial.values())

    def is_positive(self, *given: object) -> bool:
        """Whether a call with these inputs gains."""
        sizes: list[Any] = [n for each in given for n in _sizes(each)]
        terms = self._polynomial.items()
        return bool(sum(rate * math.prod(sizes[at] for at in powers) for powers, rate in terms) > 0)
