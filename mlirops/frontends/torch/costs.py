"""A cost model: the nanoseconds that a program saves over PyTorch's kernels, from sizes alone.

The rates are rough, for float32 on two cores, as `python -m benchmarks.backend_costs` gives.
"""

from __future__ import annotations

import collections
import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import torch
from torch.fx import Node, map_arg
from torch.fx.experimental.symbolic_shapes import optimization_hint

from mlirops.frontends.torch.rules.context import value_of, values_of

Row = TypeVar("Row")
Size: TypeAlias = int | torch.SymInt
Term: TypeAlias = tuple[float, Sequence[Size]]  # what is saved on each element of a shape

CALL = 15_000.0  # of a program
_ARGUMENT = 4_000  # each input and output
_DISPATCH = 2_000  # of one of PyTorch's kernels
_OWN_DISPATCH = 100_000  # of an op of mlirops, through PyTorch's dispatcher
_TRACED = 25_000  # of AOTAutograd's wrappers around a graph

# The rest are for each element.
_TEMPORARY = 0.1  # that is not stored
_COPY = 0.3
_FRESH = 0.2  # of a result so large that PyTorch gets new pages for it, where we reuse old ones
_FRESH_FROM = 8 << 20  # bytes


def _table(rows: dict[str, Row]) -> dict[str, Row]:
    return {name: row for names, row in rows.items() for name in names.split()}


# What our kernel saves on each element of a node's largest tensor.
_SAVED = _table(
    {
        "sort logcumsumexp": 9,
        "topk": 0.2,
        "repeat_interleave": 2,
        "argmax argmin max min cummax cummin": 0.4,
        "cumsum cumprod reverse_scan bincount": 0.25,
        "sum amax amin": -0.03,
        "_softmax _log_softmax _softmax_backward_data _log_softmax_backward_data": -0.1,
    }
)
_SAVED_BY_SEARCH = 10  # on each key
# PyTorch's topk keeps a heap for a `k` up to this share of a row. Its other way is far slower.
_HEAP_SHARE, _SAVED_WITHOUT_HEAP = 1 / 64, 5
# What ours saves on each index along the first dims, and on each element that the indices name.
_SAVED_BY_GATHER = _table(
    {
        "index _unsafe_index": (0.5, 0.2),
        "index_select embedding": (0, -0.03),
        "gather": (0.8, -0.03),
    }
)
_SAVED_BY_SCATTER = _table(
    {
        "index_put _unsafe_index_put": (0.5, 0.05),
        "index_add embedding_dense_backward": (0.5, -0.1),
        "scatter scatter_add": (-0.3, 0.15),
        "scatter_reduce": (0, -0.3),
    }
)
_SAVED_BY_ADDING_A_ROW = 12  # PyTorch's index_add calls a kernel for each
_SAVED_ALONG_LATER_DIMS = -1.2  # on each place, whose other coordinates we must work out


def _name(node: Node) -> str:
    return str(getattr(node.target, "__name__", "")).partition(".")[0]


def _count(shape: Sequence[Size]) -> int:
    return math.prod(map(optimization_hint, shape))


def _largest(values: Iterable[object]) -> Sequence[Size]:
    return max((x.shape for x in values if isinstance(x, torch.Tensor)), key=_count, default=[0])


def _indexing_terms(node: Node, moved: Sequence[Size], rates: tuple[float, float]) -> list[Term]:
    """`moved` is the shape of what is gathered, or of the updates."""
    examples: Any = map_arg(node.args, value_of)
    name, (table, *given) = _name(node), examples
    dim = given.pop(0) % table.ndim if isinstance(given[0], int) else 0
    indices = given[0] if isinstance(given[0], list) else [*[None] * dim, given[0]]
    tensors = [x for x in indices if x is not None]
    unexpanded = ([n for n, step in zip(x.shape, x.stride()) if str(step) != "0"] for x in tensors)
    places = max(unexpanded, key=_count)
    if name.startswith(("gather", "scatter")):
        is_later = dim > 0 or sum(str(n) != "1" for n in places) > 1
    elif is_later := indices[0] is None:
        places = [*table.shape[: sum(x is None for x in indices)], *places]
    if is_later:
        is_transposed = name.endswith(("index_put", "index_add"))
        return [(_SAVED_ALONG_LATER_DIMS, places), (-2 * _COPY * is_transposed, table.shape)]
    adds_rows = name in ("index_add", "embedding_dense_backward") and table.ndim > 1
    return [(_SAVED_BY_ADDING_A_ROW if adds_rows else rates[0], places), (rates[1], moved)]


def _kernel_terms(node: Node) -> list[Term]:
    """What our kernel saves over PyTorch's. Elementwise work has none of its own."""
    name, results, inputs = _name(node), values_of(node), list(map(value_of, node.all_input_nodes))
    if name in ("searchsorted", "bucketize"):
        return [(_SAVED_BY_SEARCH, _largest(results))]
    if name in _SAVED_BY_GATHER:
        return _indexing_terms(node, _largest(results), _SAVED_BY_GATHER[name])
    if name in _SAVED_BY_SCATTER:
        updates = _largest(inputs if name == "embedding_dense_backward" else inputs[1:] or inputs)
        return _indexing_terms(node, updates, _SAVED_BY_SCATTER[name])
    if name == "topk" and _count(results[0].shape) > _HEAP_SHARE * _count(inputs[0].shape):
        return [(_SAVED_WITHOUT_HEAP, inputs[0].shape)]
    return [(_SAVED[name], _largest(results + inputs))] if name in _SAVED else []


def _terms(node: Node, is_output: bool) -> list[Term]:
    if node.target is operator.getitem:
        return []
    if getattr(node.target, "namespace", "") == "mlirops":
        return [(_OWN_DISPATCH, [])]
    result, kernel = values_of(node)[0], _kernel_terms(node)
    is_fresh = _count(result.shape) * result.dtype.itemsize >= _FRESH_FROM
    memory = _FRESH * (is_fresh and _name(node) not in _SAVED) + (
        0 if kernel or is_output else _TEMPORARY
    )
    return [(_DISPATCH, []), (memory, result.shape), *kernel]


def is_too_small(name: str, x: torch.Tensor) -> bool:
    """Whether the op `name` alone is sure not to gain on `x`."""
    return isinstance(count := x.numel(), int) and _SAVED[name] * count < CALL


def of_tracing(nodes: int, changed: Iterable[object]) -> float:
    """What it costs to run a graph as AOTAutograd has traced it, and not as it was written.

    Each input that the graph has `changed` in place is then copied, and copied back.
    """
    sizes = (optimization_hint(x.numel()) for x in changed if isinstance(x, torch.Tensor))
    return CALL + _TRACED + nodes * _DISPATCH / 2 + 2 * _COPY * sum(sizes)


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
        self._named_hints = list(zip(map(str, sizes), hints))
        places = {str(n): at for at, n in enumerate(sizes) if not isinstance(n, int)}
        largest = max(places.values(), key=hints.__getitem__, default=None)
        self._polynomial = collections.defaultdict[tuple[int, ...], float](float)
        for rate, shape in terms:
            found = (places.get(str(n), largest) for n in shape if not isinstance(n, int))
            powers = tuple(sorted(at for at in found if at is not None))
            count = _count(shape)
            self._polynomial[powers] += rate * count / math.prod(hints[at] for at in powers)
        self.is_static = not any(powers and rate for powers, rate in self._polynomial.items())

    @property
    def most(self) -> float:
        """For any sizes."""
        grows = any(rate > 0 for powers, rate in self._polynomial.items() if powers)
        return math.inf if grows else sum(self._polynomial.values())

    def _for_sizes(self, sizes: Sequence[Any]) -> float:
        terms = self._polynomial.items()
        return float(sum(rate * math.prod(sizes[at] for at in powers) for powers, rate in terms))

    def is_positive(self, *given: object) -> bool:
        """Whether a call with these inputs gains."""
        return self._for_sizes([n for each in given for n in _sizes(each)]) > 0

    def for_symbols(self, values: Mapping[str, int], growth: float) -> float:
        """Where PyTorch's symbols have these values, and other sizes have grown by that factor."""
        return self._for_sizes([values.get(name, n * growth) for name, n in self._named_hints])


def test_for_graph(
    gains: Sequence[Gain], cost: float, inputs: Sequence[object]
) -> Callable[[Sequence[Any]], bool]:
    """Tells from the arguments of Dynamo's graph whether its programs gain more than `cost`.

    That graph takes each symbol as an argument. `inputs` are its example values.
    """
    symbols = {at: n for at, n in enumerate(inputs) if isinstance(n, torch.SymInt)}
    names, places = list(map(str, symbols.values())), list(symbols)
    hints = [max(optimization_hint(n), 1) for n in symbols.values()]

    @functools.lru_cache(1024)
    def pays(*values: int) -> bool:
        named, growth = (
            dict(zip(names, values)),
            max(map(operator.truediv, values, hints), default=1),
        )
        totals = itertools.accumulate(max(each.for_symbols(named, growth), 0) for each in gains)
        return any(total > cost for total in totals)

    return lambda given: pays(*[given[at] for at in places])
