"""The ops under PyTorch's autograd and compilers, and the backend of `torch.compile`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from mlirops.frontends.torch import versions

if TYPE_CHECKING:
    from torch.fx import GraphModule

versions.require(versions.FOR_OPERATORS, "an op of mlirops under autograd or a tracer")

from mlirops.frontends.torch.calls import call  # noqa: E402
from mlirops.frontends.torch.dynamo import as_one_node, can_be_a_node, run_unseen  # noqa: E402
from mlirops.frontends.torch.staged import run  # noqa: E402

__all__ = ["as_one_node", "backend", "call", "can_be_a_node", "run", "run_unseen"]


def backend(
    module: GraphModule, example_inputs: Sequence[object], **settings: object
) -> Callable[..., object]:
    """Compiles the scans, sorts, searches and indexing of a graph, and the work around them."""
    versions.require(versions.FOR_BACKEND, "the mlirops backend")
    from mlirops.frontends.torch.compiler import compile_module

    return compile_module(module, example_inputs, settings)
