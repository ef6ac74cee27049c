"""No memory is freed, read or written before or after the work that its owner knows of."""

import ctypes
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from gpu import stand_ins
from gpu.memory import Foreign, upload
from gpu.programs import compile_anew
from gpu.stand_ins import Streamless, new_stream
from support import assert_same, raises, sample

import mlirops as mo
from mlirops.runtime.cuda import devices, driver
from mlirops.runtime.cuda.arrays import DeviceArray

pytestmark = pytest.mark.cuda

X = sample((3, 40), "float32")
SUMS, AT = X.cumsum(1), np.array([[2, 0, 2]])


@pytest.fixture
def installed(monkeypatch):
    def install(name):
        monkeypatch.setitem(sys.modules, name.lower(), library := getattr(stand_ins, name)())
        return library

    return install


RESULTS = {
    "eager": lambda torch: mo.cumsum(torch.array(X), 1),
    "jit": lambda torch: mo.jit(mo.cumsum)(torch.array(X), 1),
    "sized by the data": lambda torch: mo.compress(np.ones(3, bool), torch.array(SUMS), 0),
    "after another library": lambda torch: torch.from_dlpack(
        mo.gather_nd(Foreign(upload(SUMS)), torch.array(np.arange(3)[None]))
    ),
    "exported by the caller": lambda torch: torch.from_dlpack(mo.cumsum(upload(X), 1)),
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


@contextmanager
def capturing(stream):
    """In the relaxed mode, this thread may do what others may beside XLA's captures."""
    cuda, handle, relaxed = ctypes.CDLL(driver._LIBRARY), ctypes.c_void_p(stream.handle), 2
    with stream.device:
        assert cuda.cuStreamBeginCapture_v2(handle, relaxed) == 0
        try:
            yield
        finally:
            graph = ctypes.byref(ctypes.c_void_p())
            assert cuda.cuStreamEndCapture(handle, graph) == 0, "the capture is spoilt"


@pytest.mark.parametrize("name", ["Torch", "CuPy"])
def test_a_call_is_not_captured_into_a_graph(name, installed):
    """A replay would copy indices that are long gone, and would skip every check."""
    library, stream = installed(name), new_stream()
    with library.on_stream(stream):
        x = library.array(X)
        for bounds in ("clip", "raise"):
            with capturing(stream), raises(RuntimeError, "captured into a CUDA graph"):
                mo.gather_nd(x, AT, bounds=bounds)
        assert_same(mo.gather_nd(x, AT).get(), X[AT[0]])


@pytest.mark.parametrize("name", ["Torch", "CuPy", "Jax", "unknown"])
def test_another_streams_graph_capture_is_left_alone(name, installed):
    x = Streamless(X, new_stream()) if name == "unknown" else installed(name).array(X)
    mo.release_memory()
    with capturing(new_stream()):
        compile_anew("sum")(x)  # which then dies, with its module
        for _ in range(100):
            mo.cumsum(x, 1)


def test_results_that_wait_for_the_device_do_not_pile_up(emulator, monkeypatch):
    monkeypatch.setattr(devices, "_MAX_DEFERRED", 1 << 20)
    x, before = upload(X), emulator.counters()
    for _ in range(100):
        mo.cumsum(x, 1).__dlpack__()
    assert (emulator.counters() - before).live_allocations < 20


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
