"""The ops and jitted functions under `jax.jit`, `jax.grad` and `jax.vmap`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlirops.api import jit
from mlirops.api.staged import op_arguments
from mlirops.errors import ArgumentTypeError
from mlirops.frontends.jax.gradients import run
from mlirops.trace import recorder

__all__ = ["call", "run"]


def call(op: Callable[..., object], given: Sequence[object], named: dict[str, object]) -> object:
    """Runs an op that was given a tracer of JAX's."""
    if recorder.current.get() is not None:
        return op(*given, **named)
    if named.get("out") is not None:
        raise ArgumentTypeError(f"{op.__name__}: `out` cannot be used while JAX traces the call")
    return jit.of_op(op)(**op_arguments(op, given, named))
