"""What fails on a GPU raises, changes nothing and leaks nothing."""

import gc
import itertools

import oracles
import pytest
from gpu.memory import Foreign, upload
from gpu.programs import compile_anew, program
from gpu.stand_ins import new_stream
from support import assert_same, raises, run_python, sample, tuples_into

import mlirops as mo
from mlirops.runtime.cuda import devices, driver

pytestmark = pytest.mark.cuda

INVALID_VALUE, ILLEGAL_ADDRESS = 1, 700
X, AT, UPDATES = sample((9, 4), "float32"), tuples_into([9], [300]), sample((300, 4), "float32", 1)
SCATTERED = oracles.scatter_nd(X, AT, UPDATES, "add")


@pytest.fixture
def live(emulator):
    """How many more allocations there are than at the start, even without a garbage collector."""
    before = emulator.counters()

    def count():
        mo.release_memory()
        return (emulator.counters() - before).live_allocations

    return count


@pytest.mark.parametrize("lend", [upload, lambda x: Foreign(upload(x))], ids=["own", "foreign"])
def test_only_results_outlive_a_call(lend, live):
    results = program("unique")(lend(sample(3000, "float64")))
    assert live() == 4
    capsule = results[0].__dlpack__(stream=new_stream().handle)
    del results
    assert live() == 1
    del capsule
    assert live() == 0


def test_a_failed_check_leaks_nothing(live):
    with raises(IndexError, "scatter_nd: `indices` holds 9"):
        program("ordered sums of rows")(X, AT * 0 + 9, UPDATES)
    assert live() == 0


@pytest.mark.parametrize(
    "function",
    """cuModuleLoadData cuModuleGetFunction cuLaunchKernel cuMemAllocFromPoolAsync
    cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2 cuStreamSynchronize
    cuEventCreate cuEventRecord cuStreamWaitEvent""".split(),
)
def test_each_call_of_the_driver_may_fail(function, emulator, live):
    def call():
        x, at = upload(X, stream=streams[0]), upload(AT, stream=streams[1])
        return scatter(x, at, UPDATES).numpy()

    streams = new_stream(), new_stream()
    scatter = (compile_anew if "Module" in function else program)("ordered sums of rows")
    for calls_before in itertools.count():
        emulator.fail_next(function, INVALID_VALUE, calls_before)
        try:
            result = call()
            break
        except mo.Error as error:
            assert isinstance(error, RuntimeError)
            assert f"{function} failed with CUDA_ERROR_INVALID_VALUE" in str(error)
        assert live() == 0
        assert not driver.get("cuCtxGetCurrent")
    assert calls_before
    assert_same(result, SCATTERED)


@pytest.mark.parametrize("in_place", [False, True])
def test_too_little_memory_at_any_point_leaves_out_as_it_was(in_place, emulator, live):
    x, at, updates = map(upload, (X, AT, UPDATES))
    out, held = x if in_place else upload(X + 1), live()
    before, used = out.numpy(), emulator.counters().live_bytes
    for room in itertools.count(0, 512):
        emulator.set_memory_limit(used + room)
        try:
            mo.scatter_nd(x, at, updates, "add", out=out)
            break
        except mo.Error as error:
            assert isinstance(error, MemoryError)
        assert_same(out.numpy(), before)
        assert live() == held
    assert room > 4096
    assert_same(out.numpy(), SCATTERED)


def test_no_memory_to_launch_is_a_memory_error_too(emulator, monkeypatch):
    def fail_again(_):
        emulator.fail_next("cuLaunchKernel", driver.OUT_OF_MEMORY)

    monkeypatch.setattr(devices.Device, "release", fail_again)
    fail_again(None)
    with raises(MemoryError, "cuLaunchKernel failed with CUDA_ERROR_OUT_OF_MEMORY"):
        program("sum")(X)


def test_a_dead_programs_module_is_used_again_until_memory_is_released(emulator):
    compile_anew("sum")(X)
    gc.collect()
    emulator.fail_next("cuModuleLoadData", INVALID_VALUE)
    assert_same(compile_anew("sum")(X), X.cumsum(1))
    gc.collect()
    mo.release_memory()
    with raises(RuntimeError, "cuModuleLoadData failed"):
        compile_anew("sum")(X)


def test_a_fault_in_a_kernel_is_reported_by_the_next_wait(emulator):
    x = upload(X)
    sums = program("sum")(type(x)(x.address, (99, 4), x.dtype, x.stream, x))
    with raises(RuntimeError, f"CUDA_ERROR_ILLEGAL_ADDRESS .{ILLEGAL_ADDRESS}."):
        sums.numpy()


COMPILE_AND_RUN = """
    program = mo.compile(mo.build(lambda x: x, mo.Tensor([None])), "cuda")
    try:
        program(np.ones(2, "float32"))
    except mo.Error as error:
        print(type(error).__name__, error)
"""


def test_without_a_driver_a_program_compiles_but_does_not_run():
    hidden = "\n    mo.runtime.cuda.driver._LIBRARY = 'libcuda.so.absent'"
    printed = run_python(hidden + COMPILE_AND_RUN)
    assert printed.startswith("DeviceError running on a GPU needs NVIDIA's driver, but libcuda.so")


def test_a_process_finds_the_driver_by_its_name_and_ends_with_live_results(emulator):
    code = """
        from mlirops.runtime.cuda import arrays, devices
        x = arrays.DeviceArray.uploaded(np.ones(3, "float32"), devices.default_stream())
        kept = mo.cumsum(x), mo.cumsum(x).__dlpack__(stream=-1)
        print(kept[0].numpy())
    """
    assert run_python(code, LD_LIBRARY_PATH=str(emulator.folder)) == "[1. 2. 3.]"
