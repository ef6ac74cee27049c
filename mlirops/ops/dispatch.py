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
    """ "dask", "torch" or None. Dask wins, so that its arrays are never computed for another."""
    found = None
    for value in values:
        if type(value) in _PLAIN:
            continue
        if type(value) is tuple:
            found = _frontend_among(value) or found
        elif arrays.is_lazy(value):
            found = "dask"
        elif _is_watched_by_torch(value):
            found = "torch"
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


def _is_watched_by_torch(value: Any) -> bool:
    """Whether autograd, a compiler or a tracer has to see what is done with `value`."""
    torch = sys.modules.get("torch")
    if torch is None or libraries.library_of(value) is not libraries.TORCH:
        return False
    return bool(
        (value.requires_grad and torch.is_grad_enabled())
        or torch.compiler.is_compiling()
        or libraries.TORCH.is_recording()
        or torch._C._len_torch_dispatch_stack()  # any other mode
    )


def to_torch(
    op: Callable[..., object], given: tuple[object, ...], named: dict[str, object]
) -> object:
    from mlirops.frontends.torch import call  # torch.compile follows only this spelling

    return call(op, given, named)


def frontend_for(
    given: tuple[object, ...], named: dict[str, object]
) -> Callable[..., object] | None:
    """What takes the call, as `frontend(op, given, named)`. None if the op itself does."""
    name = _frontend_among((*given, *named.values()) if named else given)
    return None if name is None else importlib.import_module(f"mlirops.frontends.{name}").call
