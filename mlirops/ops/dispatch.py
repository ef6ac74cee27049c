"""Hands a call over to the frontend whose arrays it was given."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from mlirops.runtime import arrays, libraries

Op = TypeVar("Op", bound=Callable[..., Any])

_PLAIN = frozenset([np.ndarray, int, float, bool, str, type(None)])


def _frontend_among(values: Iterable[Any]) -> str | None:
    """Dask goes first, since its arrays must never be computed on the way to another."""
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


# torch.compile traces this in its place. So it sees every call, and other calls pay for no check.
vars(_frontend_among)["_torchdynamo_inline"] = lambda values: "torch"


def is_traced_by_torch() -> bool:
    """Whether torch.compile is reading the caller's bytecode, to turn its NumPy into PyTorch."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def between_graphs(function: Callable[..., Any], given: Any, named: dict[str, Any]) -> Any:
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


def to_frontends(op: Op) -> Op:
    """A frontend's `call(op, given, named)` stands in for `op`."""

    @functools.wraps(op)
    def wrapper(*given: Any, **named: Any) -> Any:
        try:
            frontend = _frontend_among((*given, *named.values()) if named else given)
            if frontend is None:
                return op(*given, **named)
            if frontend == "torch":
                from mlirops.frontends.torch import call  # torch.compile follows only this spelling

                return call(op, given, named)
            return importlib.import_module(f"mlirops.frontends.{frontend}").call(op, given, named)
        except RecursionError:
            for value in (*given, *named.values()):
                arrays.refuse_deep(value, f"{op.__name__}: an argument")
            raise

    return cast(Op, wrapper)
