"""The functions that a GPU program's host code calls, emitted as MLIR over the driver's own."""

from __future__ import annotations

from collections.abc import Callable

from mlirops import abi
from mlirops.emit import control, native
from mlirops.emit.native import Cell, Record, call_c
from mlirops.emit.scalar import Index, Scalar
from mlirops.runtime import layouts, memory
from mlirops.runtime.layouts import DRIVER_FUNCTIONS


def _drive(call: Record, name: str, *arguments: Index) -> Scalar:
    """Calls a function of the driver. If it fails, the call records which one, and its status."""
    number = DRIVER_FUNCTIONS.index(name)
    status = native.call_address(call.driver[number].get(), *arguments) & 0xFFFFFFFF
    with control.when(status.ne(0)):
        call.failed_function.set(number)
        call.error.set(status)
    return status


def _allocate(call: Record, size: Scalar) -> Scalar:
    """Allocates from the pool. The call lists the block, so that it cannot outlive a failure."""

    def fill(target: native.Cell) -> Scalar:
        where = call.pool.get(), call.stream.get()
        target.set(0)  # for an allocator in Python that is interrupted before it can say so
        return _drive(call, "cuMemAllocFromPoolAsync", target.address, size.max(1), *where)

    return memory.list_new_block(call.blocks, fill)


def _release(call: Record, data: Scalar) -> Scalar:
    call_c("free", memory.unlink_first(call.blocks, lambda block: block.data.get().eq(data)))
    return _drive(call, "cuMemFreeAsync", data, call.stream.get())


def _take(call: Record) -> Scalar:
    """Hands the caller the first of the blocks that are left."""
    block = Record(layouts.Block, call.blocks.get())
    data = block.data.get()
    call.blocks.set(block.next.get())
    call_c("free", block.address)
    return data


def _run_kernel(
    call: Record, number: Scalar, blocks: Scalar, threads: Scalar, parameters: Scalar
) -> Scalar:
    kernel, shape = Cell(call.kernels.get())[number].get(), (blocks, 1, 1, threads, 1, 1)
    return _drive(call, "cuLaunchKernel", kernel, *shape, 0, call.stream.get(), parameters, 0)


def _upload(call: Record, target: Scalar, source: Scalar, size: Scalar) -> Scalar:
    return _drive(call, "cuMemcpyHtoDAsync_v2", target, source, size, call.stream.get())


def _copy(call: Record, target: Scalar, source: Scalar, size: Scalar) -> Scalar:
    return _drive(call, "cuMemcpyDtoDAsync_v2", target, source, size, call.stream.get())


def _download(call: Record, target: Scalar, source: Scalar, size: Scalar) -> Scalar:
    """Copies to the host and waits: the driver may return early even for pageable memory."""
    copied = _drive(call, "cuMemcpyDtoHAsync_v2", target, source, size, call.stream.get())
    return copied | _drive(call, "cuStreamSynchronize", call.stream.get())


def emit() -> None:
    for service in (_allocate, _release, _take, _run_kernel, _upload, _copy, _download):

        def body(
            call: Scalar, *arguments: Scalar, service: Callable[..., Scalar] = service
        ) -> list[Scalar]:
            return [service(Record(layouts.DeviceCall, call), *arguments)]

        name = abi.ENTRY_PREFIX + service.__name__.lstrip("_")
        native.define(name, service.__code__.co_argcount, body, exported=True)
