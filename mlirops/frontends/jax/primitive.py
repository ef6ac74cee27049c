"""A traced graph as a primitive of JAX: its shapes, its batching, and its native call."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from mlirops.api.staged import DataDependentError, Sizes, Staged
from mlirops.compiler.artifacts import Compiled
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentTypeError
from mlirops.ops.emission import program_of
from mlirops.runtime import libraries, xla

_TARGET = "mlirops"


@dataclass(frozen=True)
class _Constant:
    """An operand that stays out of JAX: an int, which may be a size, or what JAX would narrow."""

    content: bytes
    dtype: DType
    shape: tuple[int, ...]

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"

    @property
    def array(self) -> Array:
        return np.frombuffer(self.content, self.dtype).reshape(self.shape)

    @property
    def operand(self) -> object:
        return int(self.array) if self.dtype == np.int64 and not self.shape else self.array

    @property
    def words(self) -> Array:
        """Its memory as 32-bit words along one more dim, which the program does not look at."""
        count = self.dtype.itemsize // 4
        return np.frombuffer(self.content, np.uint32).reshape(*self.shape, count)


Constants = tuple[_Constant | None, ...]  # for each operand; None for one of JAX's


def split(operands: Sequence[Any]) -> tuple[list[Any], Constants]:
    def constant(x: Any) -> _Constant | None:
        if isinstance(x, jax.Array):
            return None
        array = np.asarray(x, np.int64 if isinstance(x, int) else x.dtype.newbyteorder("="))
        is_narrowed = (
            array.dtype.kind in "mM" or jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype
        )
        is_kept = is_narrowed or isinstance(x, int)
        return _Constant(array.tobytes(), array.dtype, array.shape) if is_kept else None

    constants = tuple(map(constant, operands))
    return [jax.numpy.asarray(x) for x, c in zip(operands, constants) if c is None], constants


def merged(
    arrays: Sequence[Any], constants: Constants, form: Callable[[_Constant], object] | None = None
) -> list[Any]:
    given = iter(arrays)
    return [next(given) if c is None else form(c) if form else c.operand for c in constants]


def bind(function: Staged, operands: Sequence[Any]) -> Sequence[Any]:
    arrays, constants = split(operands)
    results: Sequence[Any] = _call.bind(*arrays, function=function, constants=constants)
    return results


def _eager(*arrays: Any, function: Staged, constants: Constants) -> Sequence[Any]:
    return function.run(libraries.for_jax(), merged(arrays, constants))


def _types(*arrays: Any, function: Staged, constants: Constants) -> list[Any]:
    sizes = Sizes(function.graph, merged(arrays, constants))
    sizes.check(everything=True)
    try:
        shapes = sizes.result_shapes()
    except DataDependentError:
        raise ArgumentTypeError(
            f"{function.name}: the size of a result depends on the data, but JAX needs it while it "
            "traces. Call it outside jax.jit, or return an array of a fixed size"
        ) from None
    held = (each.dtype for each in function.graph.signature.results)
    return [jax.core.ShapedArray(shape, dtype) for shape, dtype in zip(shapes, held)]


def _batch(
    arrays: Sequence[Any], dims: Sequence[int | None], *, function: Staged, constants: Constants
) -> tuple[Sequence[Any], list[int | None]]:
    moved = [x if dim is None else jax.numpy.moveaxis(x, dim, 0) for x, dim in zip(arrays, dims)]
    flags = tuple(dim is not None for dim in merged(dims, constants, lambda _: None))
    if (batched := function.batched(flags)) is not None:
        results = bind(batched[0], merged(moved, constants))
        return results, [0 if flag else None for flag in batched[1]]

    def one(rows: list[Any]) -> Sequence[Any]:
        own = [x if row is None else row for x, row in zip(moved, rows)]
        return bind(function, merged(own, constants))

    results = jax.lax.map(one, [None if dim is None else x for x, dim in zip(moved, dims)])
    return results, [0] * len(results)


@functools.cache
def _register_handler() -> None:
    capsule = jax.ffi.pycapsule(ctypes.c_void_p(xla.handler_address()))
    jax.ffi.register_ffi_target(_TARGET, capsule, platform="cpu")


_keys: dict[str, int] = {}


def _key_of(function: Staged) -> int:
    """It compiles every variant now, since the handler cannot ask Python for one."""
    if function.digest not in _keys:
        _register_handler()
        whole = program_of(function.graph, lambda: function.graph, "cpu", whole=True)
        assert isinstance(whole, Compiled)
        _keys[function.digest] = xla.register(function.digest, whole.signature, whole.entry, whole)
    return _keys[function.digest]


def _native(*arrays: Any, function: Staged, constants: Constants) -> Sequence[Any]:
    call = jax.ffi.ffi_call(_TARGET, _types(*arrays, function=function, constants=constants))
    return call(*merged(arrays, constants, lambda c: c.words), key=np.int64(_key_of(function)))


_call = Primitive("mlirops")
_call.multiple_results = True
_call.def_impl(_eager)
_call.def_abstract_eval(_types)
batching.primitive_batchers[_call] = _batch
mlir.register_lowering(_call, mlir.lower_fun(_native, multiple_results=True), platform="cpu")
