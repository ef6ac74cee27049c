"""Neither a call nor a finalizer spoils someone else's capture of a CUDA graph."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from gpu.memory import upload
from gpu.programs import compile_anew, program
from gpu.stand_ins import Streamless, new_stream
from support import assert_same, raises, sample

import mlirops as mo
from mlirops.runtime.cuda import devices, driver

pytestmark = pytest.mark.cuda

GLOBAL, THREAD_LOCAL, RELAXED = range(3)
X = sample((3, 40), "float32")
SUMS, AT = X.cumsum(1), np.array([[2, 0, 2]])


@contextmanager
def capturing(stream, mode=GLOBAL):
    """Not within `with stream.device`, which would relax this thread's mode."""
    cuda, handle = ctypes.CDLL(driver._LIBRARY), ctypes.c_void_p(stream.handle)
    with stream.device:
        assert cuda.cuStreamBeginCapture_v2(handle, mode) == 0
    try:
        yield
    finally:
        with stream.device:
            status = cuda.cuStreamEndCapture(handle, ctypes.byref(ctypes.c_void_p()))
        assert status == 0, "the capture is spoilt"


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


@pytest.mark.parametrize("name", ["Torch", "CuPy"])
def test_the_legacy_stream_is_refused_while_a_blocking_one_is_captured(name, installed):
    x = installed(name).array(X)
    with capturing(new_stream(is_blocking=True), RELAXED), raises(RuntimeError, "CUDA graph"):
        mo.cumsum(x, 1)


@pytest.mark.parametrize("mode", [GLOBAL, THREAD_LOCAL, RELAXED])
@pytest.mark.parametrize("name", ["Torch", "CuPy", "Jax", "unknown"])
def test_another_streams_capture_is_left_alone(name, mode, installed):
    def work():
        compile_anew("sum")(x)  # which then dies, with its module
        gc.collect()
        return mo.gather_nd(x, AT)  # which uploads, and waits for its check

    x = Streamless(X, new_stream()) if name == "unknown" else installed(name).array(X)
    with capturing(new_stream(), mode), ThreadPoolExecutor(1) as other_thread:
        results = work(), other_thread.submit(work).result()
    for rows in results:
        assert_same(rows.numpy() if name == "unknown" else rows.get(), X[AT[0]])


def test_arrays_that_name_no_stream_keep_off_the_legacy_one(installed):
    of_jax, unknown = installed("Jax").array(X), Streamless(X, new_stream())
    with capturing(new_stream(is_blocking=True), RELAXED):
        sums = mo.cumsum(of_jax, 1).get(), mo.cumsum(unknown, 1).numpy(), program("sum")(X)
    assert_same(sums, (SUMS,) * 3)


def test_the_threads_own_mode_is_restored():
    mode, cuda = ctypes.c_int(THREAD_LOCAL), ctypes.CDLL(driver._LIBRARY)
    x = upload(X)
    cuda.cuThreadExchangeStreamCaptureMode(ctypes.byref(mode))
    mo.gather_nd(x, AT)
    cuda.cuThreadExchangeStreamCaptureMode(ctypes.byref(mode))
    assert mode.value == THREAD_LOCAL


def test_exported_results_neither_pile_up_nor_wait_for_the_device(emulator):
    x, consumer, before = upload(X[:1, :2]), new_stream(), emulator.counters()
    with capturing(new_stream(), RELAXED):
        for _ in range(5000):
            mo.cumsum(x, 1).__dlpack__(stream=consumer.handle)
    done = emulator.counters() - before
    assert (done.live_allocations, done.host_waits) == (0, 0)


@pytest.mark.parametrize("captured", ["its own", "the consumer's", "a blocking one"])
def test_a_result_that_dies_in_a_capture_is_freed_by_a_later_call(captured, emulator):
    own, consumer = new_stream(), new_stream()
    x, before = upload(X, stream=own), emulator.counters()
    sums = mo.cumsum(x, 1)
    capsules = [sums.__dlpack__(stream=each) for each in (consumer.handle, devices.LEGACY_STREAM)]
    streams = {"its own": own, "the consumer's": consumer}
    with capturing(streams.get(captured) or new_stream(is_blocking=True), RELAXED):
        del sums, capsules
        assert_same(program("sum")(X), SUMS)
    mo.cumsum(x, 1)
    assert (emulator.counters() - before).live_allocations == 0


def test_a_result_does_not_cross_the_edge_of_a_capture():
    sums, consumer = mo.cumsum(upload(X, stream=new_stream()), 1), new_stream()
    for stream in (sums.stream, consumer):
        with capturing(stream), raises(RuntimeError, "CUDA graph"):
            sums.__dlpack__(stream=consumer.handle)
    with capturing(sums.stream), raises(RuntimeError, "CUDA graph"):
        sums.numpy()


def test_a_lack_of_memory_may_spoil_a_capture_but_is_told_as_such(emulator):
    x = upload(X)
    emulator.set_memory_limit(emulator.counters().live_bytes)
    with pytest.raises(AssertionError, match="spoilt"), capturing(new_stream()):
        with raises(MemoryError, "bytes"):
            mo.cumsum(x, 1)
        assert not driver.get("cuCtxGetCurrent")
