"""A rule for each kind of step. Rules are made of steps, so they have gradients in turn."""

from mlirops.transforms.gradients import arranging, indexing, scans
from mlirops.transforms.gradients.registry import RULES, Cotangents

__all__ = ["RULES", "Cotangents", "arranging", "indexing", "scans"]
