"""The operators' gradients. They are made of operators, so they have gradients in turn."""

from mlirops.frontends.torch.gradients import indexing, scans
from mlirops.frontends.torch.gradients.registry import DIFFERENTIABLE

__all__ = ["DIFFERENTIABLE", "indexing", "scans"]
