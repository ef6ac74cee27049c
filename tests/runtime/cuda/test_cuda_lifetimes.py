"""No memory is freed, read or written before or after the work that its owner knows of."""

import ctypes
import weakref

import numpy as np
import pytest
from gpu.memory import Foreign, upload
from gpu.programs import program
from gpu.stand_ins import new_stream
from support import assert_same, raises, sample

import mlirops as mo
from mlirops.runtime import libraries
from mlirops.runtime.cuda import devices, driver
from mlirops.runtime.cuda.arrays import DeviceArray

pytestmark = pytest.mark.cuda

X = sample((3, 40), "float32")
SUMS, AT = X.cumsum(1), np.array([[2, 0, 2]])


RESULTS = {
    "eager": lambda torch: mo.cumsum(torch.array(X), 1),
    "jit": lambda torch: mo.jit(mo.cumsum)(torch.array(X), 1),
    "sized by the data": lambda torch: mo.compress(np.ones(3, bool), torch.array(SUMS), 0),
    "after another library": lambda torch: libraries.TORCH.wrap(mo.cumsum(Foreign(upload(X)), 1)),
}


@pytest.mark.parametrize("name", RESULTS)
def test_record_stream_keeps_a_result_for_another_stream(name, installed):
    torch, side = installed("Torch"), new_stream()
    sums = RESULTS[name](torch)
    side.wait_for(torch.current_stream())
    with torch.on_stream(side):
        copy = sums.copy()
        sums.record_stream(side)
        del sums
        assert_same(copy.get(), SUMS)


@pytest.mark.parametrize("other", [None, "unknown", "Torch"])
def test_a_result_for_cupy_is_in_its_own_memory(other, installed):
    cupy = installed("CuPy")
    with cupy.on_stream(stream := new_stream()):
        if other is None:
            sums = mo.cumsum(cupy.array(X), 1)
        else:
            x = installed(other).array(X) if other == "Torch" else Foreign(upload(X))
            view = libraries.library_of(x).view(x, "x")
            sums = libraries.library_of(cupy.array(X)).wrap(program("sum")(view))
        assert sums.memory.owner.stream == stream
        assert_same(sums.get(), SUMS)


@pytest.mark.parametrize("lender", [None, "Torch"])
def test_an_exported_result_is_freed_after_the_work_of_each_consumer(lender, installed):
    x = upload(X) if lender is None else libraries.TORCH.view(installed(lender).array(X), "x")
    cupy, sums, copies = installed("CuPy"), program("sum")(x), {}
    for stream in (new_stream(), new_stream()):
        with cupy.on_stream(stream):
            copies[stream] = cupy.from_dlpack(sums).copy()
    del sums
    for stream, copy in copies.items():
        with cupy.on_stream(stream):
            assert_same(copy.get(), SUMS)


def test_cupys_stream_lives_until_the_result_that_it_took_is_freed(installed):
    cuda, sums = installed("CuPy").cuda, mo.cumsum(upload(X), 1)
    current = [cuda.get_current_stream()]
    current[0].ptr, alive = new_stream().handle, weakref.ref(current[0])
    cuda.get_current_stream = current.pop
    capsule = sums.__dlpack__(stream=current[0].ptr)
    del sums
    assert alive() is not None
    del capsule
    assert alive() is None


def test_pytorchs_memory_goes_back_after_a_result_and_after_a_failure(installed, emulator):
    torch = installed("Torch")
    x, bad = torch.array(X), torch.array(AT + 1)
    mo.release_memory()
    before = emulator.counters()
    assert_same(mo.scatter_nd(x, AT, x, "update").get()[0], X[1])
    with raises(IndexError, "scatter_nd: `indices` holds 3"):
        mo.scatter_nd(x, bad, x, "add")
    emulator.set_memory_limit(before.live_bytes)
    with raises(MemoryError, f"{X.nbytes} bytes"):
        mo.cumsum(x, 1)
    mo.release_memory()
    assert (emulator.counters() - before).live_allocations == 0


def test_an_interrupt_in_pytorchs_allocator_is_raised(installed, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(torch := installed("Torch"), "UntypedStorage", interrupted)
    with pytest.raises(KeyboardInterrupt):
        mo.cumsum(torch.array(X), 1)


def test_a_result_is_still_there_for_jaxs_own_stream(installed):
    copy = mo.cumsum(installed("Jax").array(X), 1).copy()
    assert_same(copy.get(), SUMS)


def test_jax_may_donate_an_argument_at_once(installed):
    x = installed("Jax").array(X)
    sums = mo.cumsum(x, 1)
    assert not x.loans
    assert_same(sums.get(), SUMS)


def test_a_pinned_argument_may_be_reused_at_once():
    x, at, cuda = upload(X), AT.copy(), ctypes.CDLL(driver._LIBRARY)
    address = ctypes.c_void_p(at.ctypes.data)
    with x.stream.device:
        assert cuda.cuMemHostRegister_v2(address, ctypes.c_size_t(at.nbytes), 0) == 0
        try:
            rows = mo.gather_nd(x, at, bounds="clip")
            at[...] = 1
            assert_same(rows.numpy(), X[AT[0]])
        finally:
            cuda.cuMemHostUnregister(address)


def test_a_pageable_argument_costs_no_wait_and_no_error_for_a_sanitizer(emulator):
    x, before = upload(X), emulator.counters()
    mo.gather_nd(x, AT, bounds="clip")
    done = emulator.counters() - before
    assert (done.copies_to_device, done.host_waits, done.failed_calls) == (1, 0, 0)


def test_the_limit_on_spare_memory_leaves_live_results_out(emulator, monkeypatch):
    monkeypatch.setenv("MLIROPS_CUDA_SPARE_MIB", "1")
    stream, before = devices.Stream(devices.Device(0)), emulator.counters()

    def spare_mib():
        stream.synchronize()
        done = emulator.counters() - before
        return (done.pool_reserved_bytes - done.live_bytes) / 2**20

    x = DeviceArray.uploaded(np.zeros((256, 256), "float32"), stream)
    results = [mo.cumsum(x, 1), *(devices.Allocation.of_size(stream, 1 << 20) for _ in range(8))]
    del results[0]
    assert spare_mib() == 0.25
    results.clear()
    assert 0.75 <= spare_mib() <= 1.25


@pytest.mark.parametrize("name", ["Torch", "CuPy"])
def test_other_libraries_caches_make_room(name, installed, emulator):
    x = upload(X)
    installed(name).cached.append(upload(np.zeros(1000)))
    emulator.set_memory_limit(emulator.counters().live_bytes)
    assert_same(mo.cumsum(x, 1).numpy(), SUMS)


def test_a_size_is_read_only_once_it_has_arrived():
    assert_same(mo.argwhere(upload(X > 0)).numpy(), np.argwhere(X > 0))
