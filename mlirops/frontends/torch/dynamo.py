"""Keeps a call of a jitted function in the graph of `torch.compile`, as one node.

Dynamo does not read the function. We trace it, and our guard on what it captures joins Dynamo's.
"""

from __future__ import annotations

import itertools
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch._dynamo.comptime import comptime
from torch._dynamo.exc import TorchDynamoException
from torch.utils import _pytree as pytree

from mlirops.api import jit, pytrees
from mlirops.api.arguments import Arguments
from mlirops.api.specializations import Specializations
from mlirops.api.staged import op_arguments
from mlirops.frontends.torch import operators, versions
from mlirops.runtime.libraries import TORCH

Function = TypeVar("Function")

IN_GRAPHS = Tensor, int, float, complex, str, torch.dtype, torch.Size, torch.SymInt, torch.SymFloat
opaque: Callable[[Function], Function] = torch.compiler.allow_in_graph
_constant: Callable[[Function], Function] = torch.compiler.assume_constant_result
_CAN_GUARD = versions.has(versions.FOR_BACKEND)


def run_unseen(
    function: Callable[..., object], given: Sequence[object], named: dict[str, object]
) -> object:
    """Calls `function` with torch.compile disabled, which breaks its graph."""
    disable: Callable[..., Callable[..., object]] = torch.compiler.disable
    return disable(function)(*given, **named)


def _is_object(leaf: object) -> bool:
    return leaf is not None and not isinstance(leaf, IN_GRAPHS)


def can_be_a_node(given: Sequence[object], named: dict[str, object]) -> bool:
    leaves = pytree.tree_leaves((given, named))
    has_tensor = any(isinstance(each, Tensor) for each in leaves)
    return _CAN_GUARD and has_tensor and not any(isinstance(x, np.ndarray) for x in leaves)


def as_one_node(
    function: Callable[..., object] | str,
    name: str,
    given: Sequence[object],
    named: dict[str, object],
) -> object:
    """Calls `jit(function)`, or `jit` of the op of that name. Dynamo reads this."""
    leaves = pytree.tree_leaves((given, named))
    places = tuple([number for number, leaf in enumerate(leaves) if _is_object(leaf)])
    objects = [function, *(leaves[number] for number in places)]
    for each in objects:
        if callable(each):
            id(each)  # Dynamo then guards on the object, and not only on its code
    comptime(_freeze_closures)
    values = pytree.tree_map(lambda leaf: None if _is_object(leaf) else leaf, (given, named))
    site = _new_site(name, places, *objects)
    results = _call_site(site, values)
    if isinstance(results, list):
        return results[0]
    return pytrees.join(getattr(_sites, site).treedef, iter(results))


def _freeze_closures(context: Any) -> None:
    """Runs inside Dynamo. A function that the compiled code defines must be a constant of it."""
    from torch._dynamo.symbolic_convert import InstructionTranslator
    from torch._dynamo.variables import ConstantVariable, NestedUserFunctionVariable
    from torch._dynamo.variables.tensor import SymNodeVariable

    output = InstructionTranslator.current_tx().output
    objects = context.get_local("objects")._i_will_not_complain_if_bc_breaks_VariableTracker()
    for each in objects.items:
        if not isinstance(each, NestedUserFunctionVariable):
            continue
        for cell in getattr(each.closure, "items", ()):
            if isinstance(number := output.side_effects.load_cell(cell), SymNodeVariable):
                output.side_effects.store_cell(
                    cell, ConstantVariable.create(number.evaluate_expr(output))
                )
        if not each.is_python_constant():
            _break_graph("a combiner captures a tensor or an object; pass it as an argument")


class _Site:
    """One call in a graph, with the arguments that no graph can hold."""

    def __init__(self, name: str, places: Sequence[int], function: Any, *objects: object) -> None:
        self._is_op = isinstance(function, str)
        self._function = operators.plain(function) if self._is_op else function
        self._name, self._objects = name, dict(zip(places, objects))
        self._specializations, self._is_guarded = Specializations(), False
        self.treedef: pytrees.Treedef = None

    def __call__(self, values: object) -> Sequence[object]:
        """A node gives a tuple of the result's tensors. Outside a graph, it is `[result]`."""
        leaves, nesting = pytree.tree_flatten(values)
        leaves = [self._objects.get(n, _concrete(leaf)) for n, leaf in enumerate(leaves)]
        given, named = pytree.tree_unflatten(leaves, nesting)
        if self._is_op:
            given, named = (), op_arguments(self._function, given, named)
        arguments = Arguments(self._name, tuple(given), named)
        is_first = TORCH.is_traced() and not self._is_guarded
        try:
            result = jit.call(self._function, self._name, self._specializations, arguments)
        except Exception as error:  # outside the graph it works, or raises as a plain call does
            if is_first and not isinstance(error, TorchDynamoException):
                _break_graph(str(error))
            raise
        if is_first:
            self._guard(arguments.objects)
        if not self._is_guarded:
            return [result]
        tensors: list[object] = []

        def take(leaf: object) -> bool:
            tensors.extend([leaf] * isinstance(leaf, Tensor))
            return isinstance(leaf, Tensor)

        self.treedef = pytrees.split(result, pytrees.is_result_nest, take)
        return tuple(tensors)

    def _guard(self, objects: list[object]) -> None:
        from torch._dynamo.guards import install_guard
        from torch._dynamo.source import GlobalStateSource

        kept = [each for group in self._specializations.by_key.values() for each in group]
        if not kept or kept[0].edits_arguments:
            _break_graph(f"{self._name} has effects, or reads what cannot be guarded")
        captured = kept[0].captured(self._function, objects)
        if captured is None or any(type(each) is not np.ndarray for each in captured):
            _break_graph(f"{self._name} captures a tensor; pass it as an argument")
        before = [(x.shape, x.tobytes()) for x in captured or ()]  # they are constants of the graph

        def holds(_: object) -> bool:
            now = kept[0].captured(self._function, objects)
            return now is not None and [(x.shape, x.tobytes()) for x in now] == before

        def add(builder: Any, guard: Any) -> None:
            shown = [f"what the mlirops function {self._name} captures is unchanged"]
            builder.guard_manager.root.add_lambda_guard(holds, shown, guard.user_stack)

        install_guard(GlobalStateSource().make_guard(add))
        self._is_guarded = True


def _concrete(leaf: object) -> object:
    if isinstance(leaf, torch.SymInt | torch.SymFloat):
        return int(leaf) if isinstance(leaf, torch.SymInt) else float(leaf)
    return leaf


def _break_graph(why: str) -> None:
    from torch._dynamo.exc import unimplemented

    unimplemented(gb_type="mlirops", context="", explanation=why, hints=[], from_exc=None)


# By name. Dynamo would guard on the length of a list, and read a dict only once.
_sites, _numbers = types.SimpleNamespace(), itertools.count()


@_constant
def _new_site(name: str, places: Sequence[int], *objects: object) -> str:
    setattr(_sites, site := f"site{next(_numbers)}", _Site(name, places, *objects))
    return site


@opaque
def _call_site(site: str, values: object) -> Any:
    if torch.compiler.is_dynamo_compiling():  # the graph has broken, and Dynamo has come in here
        return run_unseen(getattr(_sites, site), [values], {})
    return getattr(_sites, site)(values)
