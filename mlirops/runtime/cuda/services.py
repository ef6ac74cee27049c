"""The functions that a GPU program's host code calls, and those that a warm call makes around it.

They are emitted as MLIR over the driver's own.
"""

from __future__ import annotations

from collections.abc import Callable

from mlirops import abi
from mlirops.emit import control, native
from mlirops.emit.native import Cell, Record, call_c
from mlirops.emit.scalar import Index, Scalar, boolean, index
from mlirops.runtime import layouts, memory
from mlirops.runtime.cuda import driver
from mlirops.runtime.layouts import DRIVER_FUNCTIONS


def _drive(call: Record, name: str, *arguments: Index) -> Scalar:
    """Calls a function of the driver. The call records the first that fails, and its status."""
    number = DRIVER_FUNCTIONS.index(name)
    status = native.call_address(call.driver[number].get(), *arguments) & 0xFFFFFFFF
    with control.when(status.ne(0) & call.error.get().eq(0)):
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


def _on_device(call: Record, work: Callable[[], Scalar]) -> Scalar:
    """As `with device`, and it does no `work` if the call's stream is being captured."""
    mode, state, status = (Cell(native.stack(8)) for _ in range(3))
    for cell, start in [(mode, driver.RELAXED), (state, 0), (status, 0)]:
        cell.set(start)
    with control.when(_drive(call, "cuThreadExchangeStreamCaptureMode", mode.address).eq(0)):
        with control.when(_drive(call, "cuCtxPushCurrent_v2", call.context.get()).eq(0)):
            asked = _drive(call, "cuStreamIsCapturing", call.stream.get(), state.address)
            with control.when(is_captured := asked.eq(driver.CAPTURE_IMPLICIT) | state.get().ne(0)):
                status.set(layouts.IS_CAPTURED)
            with control.when(asked.eq(0) & ~is_captured):
                status.set(work())
            _drive(call, "cuCtxPopCurrent_v2", 0)
        _drive(call, "cuThreadExchangeStreamCaptureMode", mode.address)
    return status.get()


def _run(call: Record, entry: Scalar, arguments: Scalar, results: Scalar, count: Scalar) -> Scalar:
    """Runs a program, and frees the blocks that it has left and that are not its results."""

    def is_result(data: Scalar) -> Scalar:
        def among(number: Scalar, found: Scalar) -> list[Scalar]:
            return [found | Record(abi.Array, results)[number].data.get().eq(data)]

        found: Scalar = control.fold(0, index(count), [boolean(False)], among)[0]
        return found

    def sweep(address: Scalar) -> list[Scalar]:
        block = Record(layouts.Block, address)
        following, data = block.next.get(), block.data.get()
        with control.when(~is_result(data)):
            _release(call, data)
        return [following]

    def work() -> Scalar:
        status = native.call_address(entry, call.address, arguments, results)
        control.repeat([call.blocks.get()], lambda address: address.ne(0), sweep)
        return status

    return _on_device(call, work)


def _free(call: Record, data: Scalar) -> Scalar:
    """Frees a result."""
    return _on_device(call, lambda: _drive(call, "cuMemFreeAsync", data, call.stream.get()))


def emit() -> None:
    of_programs = _allocate, _release, _run_kernel, _upload, _copy, _download
    for service in (*of_programs, _run, _take, _free):

        def body(
            call: Scalar, *arguments: Scalar, service: Callable[..., Scalar] = service
        ) -> list[Scalar]:
            return [service(Record(layouts.DeviceCall, call), *arguments)]

        name = abi.ENTRY_PREFIX + service.__name__.lstrip("_")
        native.define(name, service.__code__.co_argcount, body, exported=True)
