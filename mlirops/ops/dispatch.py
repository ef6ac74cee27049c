"""Hands a call over to the frontend whose arrays it was given."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mlirops.runtime import arrays, libraries

_PLAIN = frozenset([np.ndarray, int, float, bool, str, type(None)])


def _frontend_among(values: Iterable[object]) -> str | None:
    """The name of one, or None. Dask wins, so that its arrays are never computed for another."""
    found = None
    for value in values:
        if type(value) in _PLAIN:
            continue
        if type(value) is tuple:
            found = _frontend_among(value) or found
        elif arrays.is_lazy(value):
            found = "dask"
        elif (library := libraries.library_of(value)).is_tracked(value):
            found = "torch" if library is libraries.TORCH else "jax"
        if found == "dask":
            break
    return found


def is_traced_by_torch() -> bool:
    """Whether torch.compile is reading the caller's bytecode, to turn its NumPy into PyTorch."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def between_graphs(
    function: Callable[..., object], given: tuple[object, ...], named: dict[str, object]
) -> object:
    """Ends torch.compile's graph, and runs `function` as it is."""
    from mlirops.frontends.torch import run_unseen

    return run_unseen(function, given, named)


def jitted_in_graph(
    compiled: Callable[..., object],
    function: Callable[..., object],
    name: str,
    given: tuple[object, ...],
    named: dict[str, object],
) -> object:
    """Makes a call of `compiled`, which is `jit(function)`, a node of torch.compile's graph."""
    from mlirops.frontends.torch import as_one_node, can_be_a_node, run_unseen

    if can_be_a_node(given, named):
        return as_one_node(function, name, given, named)
    return run_unseen(compiled, given, named)


def to_torch(
    op: Callable[..., object], given: tuple[object, ...], named: dict[str, object]
) -> object:
    from mlirops.frontends.torch import call  # torch.compile follows only this spelling

    return call(op, given, named)


def frontend(name: str) -> Any:
    return importlib.import_module(f"mlirops.frontends.{name}")


def frontend_for(
    given: tuple[object, ...], named: dict[str, object]
) -> Callable[..., object] | None:
    """What takes the call, as `frontend(op, given, named)`. None if the op itself does."""
    name = _frontend_among((*given, *named.values()) if named else given)
    return None if name is None else frontend(name).call
