"""The oldest PyTorch that each part has been tested with."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch

from mlirops.errors import Error

if TYPE_CHECKING:
    from torch._library.custom_ops import CustomOpDef

FOR_OPERATORS, FOR_BACKEND = "2.5", "2.13"


class VersionError(Error, ImportError):
    """A PyTorch that lacks what this frontend is built on."""


def has(oldest: str) -> bool:
    """Goes by the first two numbers, so that a nightly build counts as its release."""
    installed, needed = ([int(n) for n in v.split(".")[:2]] for v in (torch.__version__, oldest))
    return installed >= needed


def require(oldest: str, what: str) -> None:
    if not has(oldest):
        raise VersionError(f"{what} needs PyTorch {oldest} or later; this is {torch.__version__}")


def custom_op(name: str, kernel: Callable[..., object], schema: str) -> CustomOpDef:
    """Defines `mlirops::<name>`, with the tag that keeps it out of CUDA graphs if there is one."""
    define: Callable[..., CustomOpDef] = torch.library.custom_op
    if hasattr(torch.Tag, "cudagraph_unsafe"):
        define = functools.partial(define, tags=[torch.Tag.cudagraph_unsafe])
    return define(f"mlirops::{name}", kernel, mutates_args=(), schema=schema)
