"""Work goes to the caller's device and stream, and its arrays are used where they are."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracles
import pytest
from gpu import stand_ins
from gpu.memory import Foreign, counted, download, on_gpu, part_of, upload
from gpu.programs import PROGRAMS, program
from gpu.stand_ins import Streamless, new_stream
from support import assert_same, compiled, raises, sample

import mlirops as mo
from mlirops.runtime.cuda import devices, driver

pytestmark = pytest.mark.cuda

X = sample((3, 40), "float32")
SUMS, AT = X.cumsum(1), np.array([[2, 0, 2]])


@pytest.fixture(params=["CuPy", "Torch"])
def library(request, monkeypatch):
    stand_in = getattr(stand_ins, request.param)()
    monkeypatch.setitem(sys.modules, request.param.lower(), stand_in)
    return stand_in


@pytest.mark.parametrize(
    ("name", "waits"),
    [
        *((name, 0) for name in ("sum", "recurrence", "search", "gather of rows", "collapse")),
        *((name, 0) for name in ("boxes", "argsort")),
        *((name, 1) for name in ("argwhere", "compress", "ordered sums", "integer sums")),
    ],
)
def test_the_host_waits_only_for_a_size_or_a_check(name, waits, emulator):
    shapes = {1: (3000,), 2: (1, 3000), 3: (1, 3000, 2)}
    inputs = [np.ones(shapes[rank], dtype) for rank, dtype in PROGRAMS[name][1:]]
    done = counted(emulator, program(name), *inputs)
    assert done.launches
    assert done.host_waits == waits
    assert done.bytes_to_host <= 8 * waits


def test_nothing_is_copied_and_the_result_is_of_the_callers_kind(library, emulator):
    x, before = library.array(X), emulator.counters()
    sums = mo.cumsum(x, 1)
    done = emulator.counters() - before
    assert (done.copies_to_device, done.copies_on_device, done.host_waits) == (0, 0, 0)
    assert (done.live_allocations, type(sums)) == (1, library.kind)
    assert_same(sums.get(), SUMS)


def test_an_array_of_an_unknown_library_is_not_copied_either(emulator):
    done = counted(emulator, mo.cumsum, Foreign(upload(X)), 1)
    assert (done.copies_to_device, done.copies_on_device, done.copies_to_host) == (0, 0, 0)


@pytest.mark.parametrize("ordinal", [0, 1])
@pytest.mark.parametrize("function", [mo.cumsum, mo.jit(mo.cumsum)], ids=["eager", "jit"])
def test_the_callers_device_and_stream(function, ordinal, library, emulator):
    with library.on_stream(stream := new_stream(ordinal)):
        with library.on_device(ordinal):
            x = library.array(X)
        sums = function(x, 1)
        done = emulator.counters()
        assert (done.last_device, done.last_stream) == (ordinal, stream.handle)
        with library.on_device(ordinal):
            assert_same(sums.get(), SUMS)
    assert not driver.get("cuCtxGetCurrent")


def test_a_threads_own_default_stream_is_not_kept():
    """A result may die in another thread, where that handle means another stream."""
    assert devices.Stream.named(devices.device(0), 2).handle == devices.LEGACY_STREAM


def test_a_library_with_streams_of_its_own():
    x = Streamless(X, new_stream())
    sums = mo.cumsum(x, 1)
    del x  # which the library frees at once, on its own stream
    assert_same(sums.numpy(), SUMS)


def test_a_library_with_streams_of_its_own_sees_its_out_written():
    out = Streamless(X * 0, new_stream())
    assert mo.cumsum(upload(X), 1, out=out) is out
    assert_same(out.get(), SUMS)


def test_arguments_on_two_streams():
    x, at = upload(X, stream=new_stream()), upload(AT, stream=new_stream())
    rows = program("gather of rows")(x, at)
    del x, at
    assert_same(rows.numpy(), X[AT[0]])


def test_a_result_that_is_taken_to_another_stream(library):
    sums = mo.cumsum(upload(X, stream=new_stream()), 1)
    with library.on_stream(new_stream()):
        again = mo.cumsum(library.from_dlpack(sums), 1)
        del sums
        assert_same(again.get(), SUMS.cumsum(1))


def test_arrays_on_two_devices_are_refused(emulator):
    with raises(ValueError, r"on the GPUs \[0, 1\]"):
        program("gather of rows")(upload(X), upload(AT, stream=new_stream(1)))


def test_numpy_arrays_go_to_the_current_device_and_come_back(emulator):
    before = emulator.counters()
    with devices.device(1):
        sums = program("sum")(np.asfortranarray(X))
    done = emulator.counters() - before
    assert type(sums) is np.ndarray
    assert_same(sums, SUMS)
    assert (done.bytes_to_device, done.bytes_to_host, done.last_device) == (X.nbytes, X.nbytes, 1)


def test_one_array_on_the_device_takes_the_others_there():
    assert_same(download(program("gather of rows")(X, upload(AT))), X[AT[0]])
    assert_same(download(mo.cumsum(X.T.copy().T, 1, out=upload(X))), SUMS)


def test_the_cpu_and_the_device_are_not_mixed_up():
    with raises(TypeError, "cumsum: `out` is on the CPU"):
        mo.cumsum(upload(X), 1, out=X.copy())
    with raises(TypeError, "argument 0 is on a GPU; expected a program compiled for 'cuda'"):
        compiled(lambda x: x, (2, "float32"))(upload(X))


def test_a_plain_out_needs_no_temporary(emulator):
    done = counted(emulator, mo.cumsum, X, 1, out=(out := upload(X)))
    assert (done.launches, done.copies_on_device) == (1, 0)
    assert_same(out.numpy(), SUMS)


@pytest.mark.parametrize("shift", [0, 1, -1])
def test_an_out_that_overlaps_on_another_stream(shift):
    """The stream of `out` still has to clear it, which must not come after the result."""
    whole, zeros = upload(np.pad(X.ravel(), 1)), upload(X[:1, :1] * 0, stream=new_stream())
    x, out = (part_of(whole, 4 * (1 + n), X) for n in (0, shift))
    whole.stream.synchronize()
    out = type(out)(out.address, out.shape, out.dtype, zeros.stream, whole)
    if shift:
        beyond_x = part_of(out, (X.nbytes - 4) * (shift > 0), X[:1, :1])
        beyond_x.copy_from(zeros)
    mo.cumsum(x, 1, out=out)
    x.stream.synchronize()
    assert_same(out.numpy(), SUMS)


def test_a_scatter_in_place_copies_nothing(emulator):
    x = upload(X)
    assert counted(emulator, mo.scatter_nd, x, AT, X, "add", out=x).copies_on_device == 0
    assert_same(x.numpy(), oracles.scatter_nd(X, AT, X, "add"))


@pytest.mark.parametrize("ordinal", [0, 1])
def test_strided_views_in_and_out(library, ordinal, request):
    if ordinal:
        request.getfixturevalue("emulator")  # which has two devices

    def backwards(array):
        return array[:, ::-2]

    expected = X.copy()
    np.cumsum(backwards(X), 1, out=backwards(expected))
    with library.on_stream(new_stream(ordinal)):
        with library.on_device(ordinal):
            x = library.array(X)
        assert mo.cumsum(x.viewed(backwards), 1, out=(out := x.viewed(backwards))) is out
        with library.on_device(ordinal):
            assert_same(x.get(), expected)


def test_a_broadcast_out_is_refused(library):
    out = library.array(X[0]).viewed(lambda row: np.broadcast_to(row, X.shape))
    with raises(ValueError, "cumsum: `out` is broadcast"):
        mo.cumsum(library.array(X), 1, out=out)


def test_empty_arrays_without_an_address(library):
    x, out = library.array(X[:0]), library.array(X[:0])
    assert mo.cumsum(x, 1).shape == (0, 40)
    assert mo.cumsum(x, 1, out=out) is out


@pytest.mark.parametrize("error", [MemoryError, type("OutOfMemoryError", (RuntimeError,), {})])
def test_a_contiguous_copy_that_does_not_fit(library, error, monkeypatch):
    def copy(_):
        raise error("no room")

    monkeypatch.setattr(library.kind, "copy", copy)
    with raises(MemoryError, "cumsum: `x` needs a copy that does not fit"):
        mo.cumsum(library.array(X).viewed(np.transpose))


def test_threads_share_a_program_each_on_its_own_stream():
    def work(seed):
        x, stream = sample((2, 3000), "float32", seed), new_stream()
        for _ in range(5):
            assert_same(scan(upload(x, stream=stream)).numpy(), x.cumsum(1))
            assert_same(on_gpu(lambda x: scan(Foreign(x)), x), x.cumsum(1))

    scan = program("sum")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
