"""TVM's TOPI ops, compiled for each case's shapes and for the host CPU."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from tvm import te, tirx, topi

from benchmarks.contestants import Call, Spellings
from benchmarks.problem import Array, Shape

ALIGNMENT = 64  # bytes; kernels assume it without checking


def describe() -> str:
    return f"{tvm.__version__}, threads: {tvm.runtime.num_threads()}"


def _serial(loop: Any) -> Any:
    if loop.kind != tirx.ForKind.PARALLEL:
        return loop
    return tirx.For(loop.loop_var, loop.min, loop.extent, tirx.ForKind.SERIAL, loop.body)


def _spellings(op: Callable[..., Any], *arrays: Array) -> Spellings:
    inputs = [te.placeholder(array.shape, array.dtype.name) for array in arrays]
    result = op(*inputs)
    shape, dtype = tuple(int(n) for n in result.shape), np.dtype(str(result.dtype))
    padded = math.prod(shape) * dtype.itemsize + ALIGNMENT
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    tensors = [tvm.runtime.tensor(array) for array in arrays]

    def build(function: Any) -> Call:
        kernel = tvm.compile(function, target=target)["main"]

        def call() -> Array:
            # Faster than `tvm.runtime.empty`, and a large result gets huge pages.
            memory = np.empty(padded, np.uint8)
            out = np.ndarray(shape, dtype, memory, -memory.ctypes.data % ALIGNMENT)
            kernel(*tensors, out)
            return out

        return call

    # TOPI marks its outer loop as parallel, which does not always pay.
    parallel = te.create_prim_func([*inputs, result])
    serial = tvm_ffi.structural_map(parallel, (tirx.For, _serial))
    return {"parallel": build(parallel), "serial": build(serial)}


def scan(x: Array, op: str, axis: int, dtype: str, reverse: bool, exclusive: bool) -> Spellings:
    if op == "logcumsumexp":
        return {}

    def forward(data: Any) -> Any:
        if op == "cummax":
            return topi.scanop(data, te.max, te.min_value(dtype), op, axis, dtype, exclusive)
        if dtype == "float16":  # a float16 accumulator is far too coarse
            return topi.cast(getattr(topi, op)(data, axis, "float32", exclusive), dtype)
        return getattr(topi, op)(data, axis, dtype, exclusive)

    def backward(data: Any) -> Any:
        return topi.flip(forward(topi.flip(data, axis)), axis)

    return _spellings(backward if reverse else forward, x)


def search(table: Array, keys: Array, sorter: Array | None = None) -> Spellings:
    def through_sorter(t: Any, k: Any, order: Any) -> Any:
        return topi.searchsorted(topi.take(t, order, axis=0), k)

    if sorter is None:
        return _spellings(topi.searchsorted, table, keys)
    return _spellings(through_sorter, table, keys, sorter)


def gather(data: Array, indices: Array) -> Spellings:
    return _spellings(topi.gather_nd, data, indices)


def scatter_add(data: Array, indices: Array, updates: Array) -> Spellings:
    return _spellings(lambda *given: topi.scatter_nd(*given, "add"), data, indices, updates)


def collapse(x: Array, target: Shape, axes: Shape) -> Spellings:
    return _spellings(lambda data: topi.collapse_sum(data, target), x)
