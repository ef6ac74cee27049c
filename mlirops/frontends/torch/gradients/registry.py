"""Gives autograd a rule for an operator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mlirops.frontends.torch.operators import OPERATORS, parameters

# The arguments by name, the `result`, a scan's `total`, and the names of `wanted` gradients.
Call = SimpleNamespace
Rule = Callable[..., dict[str, Tensor]]

DIFFERENTIABLE: set[str] = set()


class _Unsaved(NamedTuple):
    shape: torch.Size
    dtype: torch.dtype
    device: torch.device


def gradient_of(name: str, saves: Callable[[Call], Iterable[str]]) -> Callable[[Rule], Rule]:
    """Registers `rule(call, *gradients)`, which gives the arguments' gradients by name.

    They may have any dtype, and any shape of the right size. The rule sees only the shape and dtype
    of a tensor that `saves` does not name, so that such a tensor may be freed or changed in place.
    """
    names = [parameter.name for parameter in parameters(name)]

    def save(ctx: Any, inputs: Sequence[object], output: object) -> None:
        results = output if isinstance(output, list | tuple) else [output]
        values = dict(zip(names, inputs)) | dict(zip(("result", "total"), results))
        wanted = {key for key, x in zip(names, inputs) if getattr(x, "requires_grad", False)}
        ctx.call = {
            key: _Unsaved(x.shape, x.dtype, x.device) if isinstance(x, Tensor) else x
            for key, x in values.items()
        } | {"wanted": wanted}
        ctx.saved_names = [key for key in saves(Call(**ctx.call)) if key in values]
        ctx.save_for_backward(*(values[key] for key in ctx.saved_names))

    def register(rule: Rule) -> Rule:
        def backward(ctx: Any, given: Tensor | Sequence[Tensor]) -> tuple[Tensor | None, ...]:
            call = Call(**ctx.call | dict(zip(ctx.saved_names, ctx.saved_tensors)))
            found = rule(call, *(given if isinstance(given, list | tuple) else [given]))
            return tuple(
                _fitted(found[key], ctx.call[key]) if key in call.wanted else None for key in names
            )

        OPERATORS[name].register_autograd(backward, setup_context=save)
        DIFFERENTIABLE.add(name)
        return rule

    return register


def _fitted(gradient: Tensor, argument: _Unsaved) -> Tensor:
    gradient = gradient if argument.dtype.is_complex else gradient.real
    return gradient.reshape(argument.shape).to(argument.device, argument.dtype)
