"""PyTorch's `associative_scan` as one scan of ours.

In the mode "pointwise" it is a node of Dynamo's graph. In "generic", the only one for a CPU, Dynamo
has unrolled it into a tree of slices and of copies of the combiner, which is rolled up again.
"""

from __future__ import annotations

import itertools
import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._functorch import predispatch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, GraphModule, Interpreter, Node, map_arg
from torch.fx.experimental.symbolic_shapes import optimization_hint

import mlirops as mo
from mlirops import dtypes
from mlirops.errors import ArgumentTypeError
from mlirops.frontends.torch import elements
from mlirops.runtime.libraries import TORCH
from mlirops.trace.element import Element
from mlirops.trace.recorder import Trace

_log = logging.getLogger(__package__)
_SLICE = torch.ops.aten.slice
_ARRANGING = _SLICE, torch.cat, torch.stack, torch.flatten, torch._C._nn.pad
_IN_PLACE = {
    getattr(operator, f"i{name}")
    for name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()
}


class _PromotionError(Exception):
    """A combiner would compute in another dtype than in PyTorch."""


def _is_float(x: object) -> bool:
    return dtypes.is_float(x.dtype) if isinstance(x, Element) else isinstance(x, float)


class _OnElements(Interpreter):
    """Runs the graph of a combiner on single elements."""

    def run_node(self, n: Node) -> Any:
        """Elements are promoted by NumPy's rules, which must give the dtype that PyTorch's gave."""
        made, example = super().run_node(n), _example(n)
        if isinstance(made, Element) and isinstance(example, torch.Tensor):
            both = made.dtype, dtypes.resolve(example.dtype, n.name)
            if len(set(map(dtypes.accumulator, both))) > 1:  # 16-bit floats are carried in float32
                raise _PromotionError
        given = self.fetch_args_kwargs_from_env(n)[0]
        has_integer = any(isinstance(x, Element) and x.dtype.kind in "iu" for x in given)
        if has_integer and any(map(_is_float, given)):  # a comparison's result hides its dtype
            raise _PromotionError
        return made

    def call_method(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if target in ("clone", "contiguous"):
            return args[0]
        if target == "where":
            args = args[1], args[0], *args[2:]
        if (function := getattr(torch, target, None)) is None:
            raise ArgumentTypeError(f"the method {target} is not supported in a combiner")
        return elements.call(function, args, kwargs)


def _scan_with(combine: GraphModule) -> Callable[..., tuple[Any, ...]]:
    def combiner(so_far: tuple[Element, ...], new: tuple[Element, ...]) -> tuple[Element, ...]:
        return tuple(_OnElements(combine).run(*so_far, *new))

    def associative_scan(*xs: object) -> tuple[Any, ...]:
        return tuple(mo.scan(combiner, xs, 0))

    return associative_scan


def _is_taken(combine: GraphModule | None, xs: Sequence[torch.Tensor]) -> bool:
    """Whether our scan gives what PyTorch's does. It logs why not."""
    if combine is None:
        reason = "its combiner captures a tensor or a dynamic number"
    elif any(node.target in _IN_PLACE for node in combine.graph.nodes):
        reason = "its combiner works in place"  # an element has no aliases that would change too
    elif len({x.dtype for x in xs} - {torch.bool}) > 1 or len({str(x.shape) for x in xs}) > 1:
        reason = "its tensors differ in dtype or in shape"
    else:
        try:
            Trace(TORCH).run(_scan_with(combine), [mo.Tensor([None], x.dtype) for x in xs])
            return True
        except _PromotionError:
            reason = "its combiner mixes dtypes"
        except (mo.Error, TypeError, AttributeError) as error:
            reason = "its combiner is not elementwise: " + str(error).partition("\n")[0]
    _log.info("left to PyTorch: associative_scan: %s", reason)
    return False


def pointwise_scan(
    combine: GraphModule, xs: Sequence[torch.Tensor], captured: Sequence[object]
) -> object:
    """Stands for PyTorch's operator."""
    if _is_taken(None if captured else combine, xs):
        return _scan_with(combine)(*xs)
    return torch.ops.higher_order.associative_scan(combine, xs, captured)


def _example(node: Node) -> Any:
    return node.meta.get("example_value")


def _calls(nodes: Sequence[Node], target: object) -> list[Node]:
    return [node for node in nodes if node.target is target]


def _combiner_of(batch: Sequence[Node]) -> GraphModule | None:
    """The function that these nodes call under vmap. None if it reads more than its arguments."""
    graph, ends = Graph(), _calls(batch, predispatch._remove_batch_dim)
    starts = _calls(batch, predispatch._add_batch_dim)
    copies = {node: graph.placeholder(f"x{number}") for number, node in enumerate(starts)}
    try:
        for node in batch:
            if node not in starts and node not in ends:
                given, named = map_arg((node.args, node.kwargs), copies.__getitem__)
                copies[node] = graph.create_node(node.op, node.target, given, named)
                copies[node].meta["example_value"] = _example(node)
        graph.output([copies[node.all_input_nodes[0]] for node in ends])
    except KeyError:
        return None
    return GraphModule({}, graph)


class _Tree:
    """Follows the nodes of an unrolled scan, to check that they compute every prefix.

    It runs them on labels in place of slices. A label numbers a leaf, and the range of its slices
    that have been combined. Padding has the label 0.
    """

    def __init__(self, leaves: Sequence[Node]) -> None:
        self.leaves, self.nodes = leaves, list[Node]()
        self.combiners: list[GraphModule | None] = []
        self._base = optimization_hint(_example(leaves[0]).shape[0]) + 1
        starts = torch.arange(self._base - 1)
        self._labels: dict[Node, torch.Tensor] = {}
        # A tensor that is given twice has the labels of its first place.
        self._numbers = [leaves.index(leaf) for leaf in leaves]
        for number, leaf in zip(self._numbers, leaves):
            labels = self._label(number, starts, starts + 1)
            self._labels[leaf] = labels.reshape(-1, *[1] * (_example(leaf).ndim - 1))

    def _label(self, leaf: int, start: torch.Tensor | int, end: torch.Tensor) -> torch.Tensor:
        return (leaf * self._base + start) * self._base + end

    def _value(self, node: Node) -> Any:
        return self._labels[node] if node in self._labels else optimization_hint(_example(node))

    def _arrange(self, node: Node) -> bool:
        tensors = (x for x in node.all_input_nodes if isinstance(_example(x), torch.Tensor))
        if node.target not in _ARRANGING or not all(x in self._labels for x in tensors):
            return False
        given, named = map_arg((node.args, node.kwargs), self._value)
        function: Any = node.target
        try:
            self._labels[node] = function(*given, **named)
        except RuntimeError:  # it works on other dims too, which labels lack
            return False
        return True

    def _combine(self, batch: Sequence[Node]) -> bool:
        """Each call must join two neighbouring ranges, of all leaves alike."""
        starts, ends = (
            _calls(batch, each)
            for each in (predispatch._add_batch_dim, predispatch._remove_batch_dim)
        )
        given = [self._labels.get(node.all_input_nodes[0]) for node in starts if node.args[1] == 0]
        labels, count = [each for each in given if each is not None], len(self.leaves)
        if (len(starts), len(labels), len(ends)) != (2 * count, 2 * count, count):
            return False
        start, middle = labels[0] // self._base % self._base, labels[0] % self._base
        end = labels[count] % self._base
        for number, first, left, right in zip(range(count), self._numbers, labels, labels[count:]):
            found = torch.stack([left, right]).flatten(1)
            wanted = (
                torch.stack([self._label(n, start, middle), self._label(n, middle, end)]).flatten(1)
                for n in (number, first)
            )
            if not torch.logical_or(*(found == each for each in wanted)).all():
                return False
            self._labels[ends[number]] = self._label(number, start, end).reshape(left.shape)
        self.combiners.append(_combiner_of(batch))
        return True

    def _is_result(self, node: Node, number: int) -> bool:
        prefixes = self._label(number, 0, torch.arange(1, self._base))
        labels, leaf = self._labels[node], self.leaves[number]
        if labels.shape != self._labels[leaf].shape or _example(node).dtype != _example(leaf).dtype:
            return False
        prefixes[0] = self._labels[leaf].flatten()[0]
        return torch.equal(labels.flatten(), prefixes)

    def results(self, nodes: Iterator[Node]) -> list[Node]:
        """Reads `nodes` up to those that hold each leaf's prefixes. Gives none if it cannot."""
        found: list[Node] = []
        for node in nodes:
            if node.target is predispatch._vmap_increment_nesting:
                batch = []
                while (last := next(nodes)).target is not predispatch._vmap_decrement_nesting:
                    batch += [last] * (not isinstance(_example(last), torch.SymInt))
                self.nodes += [node, *batch, last]
                if not self._combine(batch):
                    break
            elif isinstance(_example(node), torch.Tensor):
                if not self._arrange(node):
                    break
                self.nodes.append(node)
                found += [node] * self._is_result(node, len(found))
                if len(found) == len(self.leaves):
                    return found
            elif node.target == "size" and node.args[0] in self.nodes:
                self.nodes.append(node)
        return []


def _from(node: Node) -> Iterator[Node]:
    while node.op != "root":
        yield node
        node = node.next


def _takes_even_slices(node: Node) -> bool:
    """An unrolled scan starts with such a node for each leaf."""
    return node.target is _SLICE and node.args[1:] == (0, 0, -1, 2)


def _may_start_a_scan(node: Node) -> bool:
    """The levels further down start in the same way, but from results of the combiner."""
    is_first = _takes_even_slices(node) and not _takes_even_slices(node.prev)
    return is_first and node.all_input_nodes[0].target is not predispatch._remove_batch_dim


def _reroll_at(first: Node) -> bool:
    """Replaces the unrolled scan that starts at `first`, if there is one that we take."""
    leaves = [x.all_input_nodes[0] for x in itertools.takewhile(_takes_even_slices, _from(first))]
    with unset_fake_temporarily(), torch.device("cpu"):
        results = (tree := _Tree(leaves)).results(_from(first))
    inner, graph = set(tree.nodes), first.graph
    is_read_inside = any(user not in inner for node in inner - {*results} for user in node.users)
    if not results or is_read_inside or len({each and each.code for each in tree.combiners}) != 1:
        return False
    if not _is_taken(combine := tree.combiners[0], list(map(_example, leaves))) or not combine:
        return False
    with graph.inserting_before(first):
        scan = graph.call_function(_scan_with(combine), tuple(leaves))
        for number, result in enumerate(results):
            pick = graph.call_function(operator.getitem, (scan, number))
            result.replace_all_uses_with(graph.call_method("contiguous", (pick,)))
    for node in reversed(tree.nodes):
        graph.erase_node(node)
    return True


def reroll(module: GraphModule) -> bool:
    """Replaces each unrolled scan in Dynamo's graph by one node, and gives whether it found any."""
    has_changed = False
    for part in module.modules():
        if isinstance(part, GraphModule):
            for node in part.graph.nodes:
                if _may_start_a_scan(node) and _reroll_at(node):
                    has_changed = True
                    part.recompile()
    return has_changed
