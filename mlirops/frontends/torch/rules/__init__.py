"""How each node of PyTorch's graphs is written with traced arrays."""

from mlirops.frontends.torch.rules import (
    arranging,
    central,
    elementwise,
    indexing,
    ordering,
    reductions,
)
from mlirops.frontends.torch.rules.context import RULES, Role

__all__ = [
    "RULES",
    "Role",
    "arranging",
    "central",
    "elementwise",
    "indexing",
    "ordering",
    "reductions",
]
