"""A traced graph under autograd, `torch.func` and PyTorch's tracers."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake
from torch.utils.dlpack import from_dlpack

from mlirops.api.staged import Sizes, Staged
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frontends.torch import versions
from mlirops.runtime.arrays import is_on_gpu
from mlirops.runtime.libraries import TORCH

Operand: TypeAlias = "Tensor | int | torch.SymInt"

# The graphs that an operator's `key` names, and which of their operands are sizes.
_recorded: dict[str, tuple[Staged, tuple[bool, ...]]] = {}


def as_tensor(array: Any) -> Tensor:
    """A copy of another library's array, as autograd cannot see that change."""
    if isinstance(array, np.ndarray):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    tensor: Tensor = from_dlpack(array) if is_on_gpu(array) else TORCH.wrap(array)
    return tensor


def run(function: Staged, given: Sequence[Any]) -> Sequence[Tensor]:
    mode: Any = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE)
    is_strict = mode is not None and not mode.allow_non_fake_inputs
    if is_strict and any(isinstance(x, Tensor) and not is_fake(x) for x in given):
        raise ArgumentTypeError(f"{function.name} captures a tensor; pass it as an argument")
    operands = [x if isinstance(x, Tensor | int | torch.SymInt) else as_tensor(x) for x in given]
    needs_gradient = torch.is_grad_enabled() and any(_requires_grad(operands))
    # An operator's own gradient does not work under torch.func.
    if torch._C._are_functorch_transforms_active() or (needs_gradient and not TORCH.is_traced()):
        results: Sequence[Tensor] = _Call.apply(function, *operands)  # type: ignore[no-untyped-call]
        return results
    return _forward(function, operands)


def _requires_grad(operands: Sequence[object]) -> tuple[bool, ...]:
    return tuple(isinstance(x, Tensor) and x.requires_grad for x in operands)


def _forward(function: Staged, operands: Sequence[Operand]) -> tuple[Tensor, ...]:
    if not TORCH.is_traced():
        return function.run(TORCH, operands)
    are_sizes = tuple(not isinstance(each, Tensor) for each in operands)
    key = f"{function.name}_{function.digest[:32]}_{sum(x << n for n, x in enumerate(are_sizes))}"
    _recorded.setdefault(key, (function, are_sizes))
    given = ([x for x, is_size in zip(operands, are_sizes) if is_size == kind] for kind in (0, 1))
    return (_CALL(key, *given),) if len(function.graph.returned) == 1 else tuple(_MANY(key, *given))


def save(ctx: Any, function: Staged, operands: Sequence[Any], results: Sequence[Tensor]) -> None:
    """Saves only what the backward pass reads, so the rest may be freed or changed in place."""
    values = [*operands, *results]
    ctx.function, ctx.wanted = function, _requires_grad(operands)
    ctx.shapes = [getattr(each, "shape", ()) for each in values]
    ctx.devices = [getattr(each, "device", None) for each in operands]
    ctx.set_materialize_grads(False)
    every = tuple(each.is_floating_point() or each.is_complex() for each in results)
    try:
        reads = function.pullback(ctx.wanted, every, False).reads if any(ctx.wanted) else ()
    except ArgumentTypeError:  # it is raised again if a gradient is asked for
        reads = tuple(range(len(values)))
    kept = {number: values[number] for number in reads if number < len(values)}
    ctx.sizes = {number: x for number, x in kept.items() if not isinstance(x, Tensor)}
    ctx.numbers = [number for number in kept if number not in ctx.sizes]
    ctx.save_for_backward(*(kept[number] for number in ctx.numbers))


def gradients(ctx: Any, given: Sequence[Tensor | None]) -> list[Tensor | None]:
    """The gradient of each operand of the call that `save` has seen."""
    given = [
        x if x is not None and (x.is_floating_point() or x.is_complex()) else None for x in given
    ]
    found: dict[int, Tensor] = {}
    if cotangents := [each for each in given if each is not None]:
        backward = ctx.function.pullback(ctx.wanted, tuple(x is not None for x in given), False)
        saved = ctx.sizes | dict(zip(ctx.numbers, ctx.saved_tensors))
        found = backward(_run_backward, saved, ctx.shapes, cotangents)
    return [found[n].to(device) if n in found else None for n, device in enumerate(ctx.devices)]


def _on_batch(
    function: Staged, given: Sequence[Any], dims: Sequence[int | None]
) -> tuple[tuple[Tensor, ...], tuple[int | None, ...]]:
    """The results for operands that have a batch along `dims`, and the results' own such dims."""
    flags = tuple(dim is not None for dim in dims)
    moved = [x if dim is None else x.movedim(dim, 0) for x, dim in zip(given, dims)]
    if (batched := function.batched(flags)) is not None:
        return tuple(run(batched[0], moved)), tuple(0 if flag else None for flag in batched[1])
    rows = [
        run(function, [x[row] if flag else x for x, flag in zip(moved, flags)])
        for row in range(len(moved[flags.index(True)]))
    ]
    if len({tuple(x.shape for x in row) for row in rows}) != 1:
        problem = "the examples' results differ in shape" if rows else "the batch is empty"
        raise ArgumentError(f"{function.name}: under vmap, {problem}")
    return tuple(map(torch.stack, zip(*rows))), (0,) * len(rows[0])


def _run_backward(function: Staged, given: Sequence[Any]) -> Sequence[Tensor]:
    """`run`, also under autograd's own older vmap, as for `is_grads_batched`."""
    core: Any = torch._C
    dims = [
        0 if isinstance(x, Tensor) and core._functorch.is_legacy_batchedtensor(x) else None
        for x in given
    ]
    if 0 not in dims:
        return run(function, given)
    core._vmapmode_increment_nesting()
    level = core._vmapmode_decrement_nesting()
    bare = [
        x if dim is None else torch._remove_batch_dim(x, level, 0, 0) for x, dim in zip(given, dims)
    ]
    pairs = zip(*_on_batch(function, bare, dims))
    return [x if dim is None else torch._add_batch_dim(x, dim, level) for x, dim in pairs]


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(function: Staged, *operands: Operand) -> tuple[Tensor, ...]:
        return _forward(function, operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
        save(ctx, inputs[0], inputs[1:], output)

    @staticmethod
    def backward(ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *gradients(ctx, given)

    @staticmethod
    def jvp(ctx: Any, *_: object) -> None:
        raise ArgumentTypeError(f"{ctx.function.name}: an argument has a tangent; use reverse mode")

    @staticmethod
    def vmap(info: Any, dims: Sequence[int | None], *given: Any) -> tuple[object, object]:
        return _on_batch(given[0], given[1:], dims[1:])


def recorded_call(
    key: str, tensors: Sequence[Any], sizes: Sequence[Any]
) -> tuple[Staged, list[Any]]:
    """The graph and the operands that the arguments of our operator stand for."""
    if key not in _recorded:
        raise ArgumentError(f"the program {key} was recorded in another process; record it again")
    (function, are_sizes), sources = _recorded[key], (iter(tensors), iter(sizes))
    return function, [next(sources[is_size]) for is_size in are_sizes]


def _real(*given: Any) -> list[Tensor]:
    function, operands = recorded_call(*given)
    return [each.contiguous() for each in function.run(TORCH, operands)]


def _fake(*given: Any) -> list[Tensor]:
    function, operands = recorded_call(*given)
    sizes, devices = Sizes(function.graph, operands), [each.device for each in given[1]]
    sizes.check(everything=False)  # on symbols, this makes guards
    device = next((each for each in devices if each.type != "cpu"), "cpu")
    shapes = sizes.result_shapes(lambda: torch.library.get_ctx().new_dynamic_size())
    held = [getattr(torch, each.dtype.name) for each in function.graph.signature.results]
    return [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in zip(shapes, held)]


def as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


def _define(name: str, returns: str) -> Any:
    def giving(kernel: Any, *given: object) -> object:
        return kernel(*given) if returns == "Tensor[]" else kernel(*given)[0]

    def setup(ctx: Any, inputs: Sequence[Any], output: object) -> None:
        save(ctx, *recorded_call(*inputs), as_list(output))

    def backward(ctx: Any, given: object) -> tuple[object, ...]:
        found = zip(gradients(ctx, as_list(given)), ctx.devices)
        tensors = [gradient for gradient, device in found if device is not None]
        return None, tensors, None if len(tensors) < len(ctx.devices) else []

    schema = f"(str key, Tensor[] arrays, SymInt[] sizes) -> {returns}"
    defined = versions.custom_op(name, lambda *given: giving(_real, *given), schema)
    defined.register_fake(functools.partial(giving, _fake))
    defined.register_autograd(backward, setup_context=setup)
    return defined


# The backend fuses a node with its neighbours only if it gives one tensor.
_CALL, _MANY = _define("call", "Tensor"), _define("call_many", "Tensor[]")
