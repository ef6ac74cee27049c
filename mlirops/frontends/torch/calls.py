"""From a user's call of an op to its operator, whose arguments have fixed types."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._dynamo.eval_frame import always_optimize_code_objects
from torch.utils import _pytree as pytree

import mlirops as mo
from mlirops import dtypes
from mlirops.api.jit import jit, of_op
from mlirops.api.staged import op_arguments
from mlirops.dtypes import Array
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.frontends.torch import dynamo, staged
from mlirops.frontends.torch.operators import CUMULATIVE, OPERATORS, parameters, plain
from mlirops.ops import combiners, index_tuples
from mlirops.ops.scans import _one_each
from mlirops.runtime import arrays
from mlirops.runtime.libraries import TORCH
from mlirops.trace import operands, options, recorder
from mlirops.trace.tracers import Traced

_GIVE_INTEGERS = "searchsorted", "bucketize", "digitize", "argsort", "argwhere", "nonzero"
_WITHOUT_OPERATOR = "bincount", "interp", "linear_recurrence", "repeat", "top_k"
_broadcast_shapes: Callable[..., torch.Size] = torch.broadcast_shapes
_SYMBOLS = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}

_NUMBER_OPTIONS = "fill_value", "identity"

# torch.compile would skip these where they are given no array, and then trace all that they call.
for _entrance in mo.cumsum, jit(mo.cumsum), mo.Program.__call__:
    always_optimize_code_objects[_entrance.__code__] = True


def call(op: Callable[..., object], given: Sequence[object], named: dict[str, object]) -> object:
    """Runs `op` so that autograd and PyTorch's tracers see it: as its operator, or else jitted.

    With `out` it runs as it would without PyTorch, and raises if a gradient would be lost.
    """
    name, values = op.__name__, (*given, *named.values())
    has_combiner = any(callable(x) and not isinstance(x, type) for x in values)
    has_operator = name not in _WITHOUT_OPERATOR and named.get("segments") is None
    has_operator = has_operator and not has_combiner
    if torch.compiler.is_dynamo_compiling():
        if not any(isinstance(named.get(key), Tensor) for key in ("out", *_NUMBER_OPTIONS)):
            if has_operator and _can_be_a_node(values):
                return _as_one_node(name, given, named)
            if not has_operator and dynamo.can_be_a_node(given, named):
                return dynamo.as_one_node(name, name, given, named)
        return dynamo.run_unseen(getattr(mo, name), given, named)
    if named.get("out") is not None:
        with torch.set_grad_enabled(torch.is_grad_enabled() and name not in _GIVE_INTEGERS):
            return op(*given, **named)
    return (_through_operator if has_operator else _jitted)(name, given, named)


def _jitted(op: str, given: Sequence[object], named: dict[str, object]) -> object:
    if recorder.current.get() is not None:
        return plain(op)(*given, **named)
    return of_op(plain(op))(**op_arguments(plain(op), given, named))


def _can_be_a_node(values: Sequence[object]) -> bool:
    leaves = pytree.tree_leaves(values)
    has_tensor = any(isinstance(each, Tensor) for each in leaves)
    return has_tensor and all(x is None or isinstance(x, dynamo.IN_GRAPHS) for x in leaves)


@dynamo.opaque
def _as_one_node(op: str, given: Sequence[object], named: dict[str, object]) -> object:
    return _through_operator(op, given, named)


@functools.cache
def _signature(op: str) -> inspect.Signature:
    return inspect.signature(plain(op))


def _holds_traced(value: object) -> bool:
    """Looks for a tracer without PyTorch's pytree, whose `type()` of one `jit` would refuse."""
    if isinstance(value, list | tuple):
        return any(map(_holds_traced, value))
    return isinstance(value, Traced)


def _through_operator(op: str, given: Sequence[object], named: dict[str, object]) -> object:
    if _holds_traced((*given, *named.values())):
        return plain(op)(*given, **named)
    if torch._C._are_functorch_transforms_active():
        return _jitted(op, given, named)
    bound = _signature(op).bind(*given, **named)
    bound.apply_defaults()
    arguments = bound.arguments
    if op == "collapse_sum_like":
        like = arguments["like"]
        shape = like.shape if hasattr(like, "shape") else _tensor(op, "like", like).shape
        return _dispatch(op, "collapse_sum", arguments | {"shape": shape})
    if op == "exclusive_scan":
        extra = {"combine": arguments["binop"], "exclusive": True, "reverse": False}
        return _scan(op, arguments | extra)
    if op == "scan":
        return _scan(op, arguments)
    if op in CUMULATIVE:
        return _in_memory_order(op, arguments)
    if op == "scatter_nd" and type(updates := arguments["updates"]) in (int, float, list, tuple):
        dtype = dtypes.resolve(_tensor(op, "data", arguments["data"]).dtype, f"{op}: `data`")
        array = arrays.as_array(updates, f"{op}: `updates`")
        operands.refuse_overflow(op, "updates", updates, array, dtype)
    if op == "scatter_nd" and arguments["mode"] == "update":
        arguments["ordered"] = True  # the gradient goes to the last of several updates
    result = _dispatch(op, op, arguments)
    if isinstance(result, list):
        return result[0] if op == "unique" and len(result) == 1 else tuple(result)
    return result


def _in_memory_order(op: str, arguments: dict[str, Any]) -> object:
    """Scans a transposed tensor in its memory order, to save the operator a contiguous copy."""
    x = _tensor(op, "x", arguments["x"])
    axis = options.axis_or_none(op, arguments["axis"], x.ndim)
    if axis is not None and x.layout == torch.strided and not x.is_contiguous():
        order = sorted(range(x.ndim), key=x.stride().__getitem__, reverse=True)
        if (permuted := x.permute(order)).is_contiguous():
            result = _dispatch(op, op, arguments | {"x": permuted, "axis": order.index(axis)})
            return result.permute(arrays.inverse(order))
    return _dispatch(op, op, arguments)


def _scan(op: str, arguments: dict[str, Any]) -> object:
    """Scans each tensor of a tuple apart, which is what a named combiner does with them."""
    options.choice(op, "combine", arguments["combine"], combiners.NAMES)
    on_tuples = isinstance(arguments["x"], tuple)
    tensors = [_tensor(op, "x", x) for x in (arguments["x"] if on_tuples else [arguments["x"]])]
    if any(x.shape != tensors[0].shape for x in tensors):
        shapes = " and ".join(str(tuple(x.shape)) for x in tensors)
        raise ArgumentError(f"{op}: `x` has arrays of shapes {shapes}; expected one shape")
    seeds, kinds = (
        _one_each(op, key, arguments[key], len(tensors)) for key in ("identity", "dtype")
    )
    columns = [
        _dispatch(op, "scan", arguments | {"x": x, "identity": seed, "dtype": dtype})
        for x, seed, dtype in zip(tensors, seeds, kinds)
    ]
    groups = list(zip(*columns)) if on_tuples else columns[0]
    return tuple(groups) if len(groups) > 1 else groups[0]


def _dispatch(op: str, name: str, arguments: dict[str, Any]) -> Any:
    """Converts the arguments to the types of the schema of operator `name`, and calls it."""
    typed = []
    for key, kind, is_optional in _parameters(name):
        value = arguments[key]
        if not (value is None and is_optional):
            value = (_BY_NAME.get(key) or _BY_TYPE[kind])(op, key, value)
        if isinstance(value, Tensor):
            value = value.detach() if name in _GIVE_INTEGERS or key == "mask" else value
            TORCH.check(value, f"{op}: `{key}`", has_gradient=True)
        typed.append(value)
    return OPERATORS[name](*typed)


@functools.cache
def _parameters(name: str) -> list[tuple[str, str, bool]]:
    kinds = [(each.name, str(each.type)) for each in parameters(name)]
    return [
        (key, kind.removeprefix("Optional[").rstrip("]"), "Optional" in kind) for key, kind in kinds
    ]


def _host_array(op: str, name: str, value: object) -> Array:
    numbers: Any = operands.read_numbers(op, name, value)  # no tracer gets this far
    return arrays.on_host(numbers)


def _tensor(op: str, name: str, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if type(value) in _SYMBOLS:
        return torch.scalar_tensor(value, dtype=_SYMBOLS[type(value)])
    return staged.as_tensor(_host_array(op, name, value))


def _widened(indices: Tensor) -> Tensor:
    """As int64. A larger index saturates, so that it does not wrap and count from the end."""
    signed, largest = indices.to(torch.int64), torch.iinfo(torch.int64).max
    return torch.where(signed < 0, largest, signed) if indices.dtype == torch.uint64 else signed


def _indices(op: str, name: str, value: object) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if not (isinstance(value, list | tuple) and any(isinstance(x, Tensor) for x in value)):
        return _tensor(op, name, index_tuples.read(op, value, 0)[0])
    parts = [_tensor(op, name, each) for each in value]
    for part in parts:
        if dtypes.resolve(part.dtype, f"{op}: the dtype of `{name}`").kind not in "iu":
            return part  # the op refuses it
    device = next((part.device for part in parts if not part.is_cpu), "cpu")
    try:
        shape = _broadcast_shapes(*(part.shape for part in parts))
        return torch.stack([_widened(x).to(device).expand(shape) for x in parts])
    except RuntimeError:
        shapes = [tuple(part.shape) for part in parts]
        raise ArgumentError(
            f"{op}: `{name}` holds arrays of shapes {shapes}; expected shapes that broadcast"
        ) from None


def _shape(op: str, name: str, value: Any) -> list[int | torch.SymInt]:
    sizes = value if np.iterable(value) else [value]
    return [n if isinstance(n, torch.SymInt) else options.integer(op, name, n) for n in sizes]


def _dtype(op: str, name: str, value: object) -> object:
    return getattr(torch, options.number_dtype(op, f"`{name}`", value).name)


def _number(op: str, name: str, value: Any) -> object:
    if type(value) in _SYMBOLS:
        return float(value) if isinstance(value, torch.SymFloat) else int(value)
    array = _host_array(op, name, value)
    if array.ndim:
        raise ArgumentTypeError(f"{op}: `{name}` is {value!r}; expected one number")
    return array.item()


def _text(op: str, name: str, value: object) -> str:
    if not isinstance(value, str):
        raise ArgumentTypeError(f"{op}: `{name}` is {value!r}; expected a str")
    return value


_Reader = Callable[[str, str, Any], object]
_BY_NAME: dict[str, _Reader] = {"indices": _indices, "shape": _shape, "dtype": _dtype}
_BY_TYPE: dict[str, _Reader] = {
    "Tensor": _tensor,
    "int": options.integer,
    "bool": options.flag,
    "str": _text,
    "number": _number,
}
