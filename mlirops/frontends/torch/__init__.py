"""The ops under PyTorch's autograd and compilers, and the backend of `torch.compile`."""

from mlirops.frontends.torch.calls import call, run_unseen
from mlirops.frontends.torch.compiler import backend

__all__ = ["backend", "call", "run_unseen"]
