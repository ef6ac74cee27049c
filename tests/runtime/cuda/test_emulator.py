"""The GPU tests rely on the emulator to object, so each of its checks is shown to fail here."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref
from ctypes import c_uint64 as u64

import numpy as np
import pytest

pytestmark = pytest.mark.cuda

# Every kernel starts with its one argument in %data, and the address of its own int32 in %mine.
KERNEL = """
.version 6.3
.target sm_75
.address_size 64
.visible .entry test(.param .u64 data) .maxntid 256 {
  .reg .pred %p;
  .reg .b32 %t, %i, %r<4>;
  .reg .b64 %data, %mine, %cell, %d0;
  .shared .align 4 .b8 tile[256];
  .local .align 4 .b8 stack[8];
  ld.param.b64 %data, [data];
  mov.u32 %t, %tid.x;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mad.lo.s32 %i, %r0, %r1, %t;
  mad.wide.u32 %mine, %i, 4, %data;
  BODY
  ret;
}
"""
INCREMENT = "ld.global.b32 %r0, [%mine]; add.s32 %r0, %r0, 1; st.global.b32 [%mine], %r0;"
SEEDS = range(4)


class DriverError(Exception):
    pass


class Gpu:
    """Just enough of a binding. Errors are raised with their name and the emulator's message."""

    def __init__(self, emulator):
        self.emulator, self.library = emulator, emulator.library
        self.call("cuInit", 0)
        properties = (ctypes.c_int * 22)(1, 0, 1, 0)  # Pinned, on device 0.
        self.pool = self.create("cuMemPoolCreate", properties)
        self.allocations = []

    def call(self, function, *arguments):
        if status := getattr(self.library, function)(*arguments):
            name = ctypes.c_char_p()
            self.library.cuGetErrorName(status, byref(name))
            raise DriverError(f"{name.value.decode()} {self.emulator.last_fault()}")

    def create(self, function, *arguments):
        handle = u64()
        self.call(function, byref(handle), *arguments)
        return handle

    def push(self, device):
        self.call("cuCtxPushCurrent_v2", self.create("cuDevicePrimaryCtxRetain", device))

    def allocate(self, size):
        self.allocations.append(self.create("cuMemAllocFromPoolAsync", u64(size), self.pool, None))
        return self.allocations[-1]

    def upload(self, array):
        data = self.allocate(array.nbytes)
        self.call("cuMemcpyHtoDAsync_v2", data, u64(array.ctypes.data), u64(array.nbytes), None)
        return data

    def download(self, data, like, stream=None):
        array = np.empty_like(like)
        self.call("cuMemcpyDtoHAsync_v2", u64(array.ctypes.data), data, u64(array.nbytes), stream)
        self.call("cuStreamSynchronize", stream)
        return array

    def launch(self, body, data, blocks=1, threads=1, stream=None):
        module = self.create("cuModuleLoadData", KERNEL.replace("BODY", body).encode())
        kernel = self.create("cuModuleGetFunction", module, b"test")
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(data))
        self.call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, None)
        self.call("cuModuleUnload", module)

    def run(self, body, array=None, blocks=1, threads=64):
        array = np.zeros(blocks * threads, np.int32) if array is None else array
        data = self.upload(array)
        self.launch(body, data, blocks, threads)
        return self.download(data, array)

    def make_wait(self, waiter, stream):
        event = self.create("cuEventCreate", 0)
        self.call("cuEventRecord", event, stream)
        self.call("cuStreamWaitEvent", waiter, event, 0)
        self.call("cuEventDestroy_v2", event)


@pytest.fixture
def gpu(emulator):
    gpu = Gpu(emulator)
    gpu.emulator.seed(0)
    gpu.push(0)
    yield gpu
    gpu.emulator.reset()
    gpu.emulator.set_memory_limit()
    for data in gpu.allocations:
        gpu.library.cuMemFreeAsync(data, None)  # The test may have freed it.
    gpu.call("cuCtxPopCurrent_v2", None)


def exchange(distance, barrier):
    """Swap thread numbers with the thread at `t ^ distance`, through shared memory."""
    return f"""
      mov.b64 %d0, tile; mad.wide.u32 %cell, %t, 4, %d0; st.shared.b32 [%cell], %t;
      {barrier}
      xor.b32 %r0, %t, {distance}; mad.wide.u32 %cell, %r0, 4, %d0; ld.shared.b32 %r0, [%cell];
      st.global.b32 [%mine], %r0;"""


@pytest.mark.parametrize(("distance", "barrier"), [(32, "bar.sync 0;"), (1, "bar.warp.sync -1;")])
def test_barriers_order_shared_memory(gpu, distance, barrier):
    result = gpu.run(exchange(distance, barrier), blocks=5)
    np.testing.assert_array_equal(result, np.tile(np.arange(64) ^ distance, 5))


CLEAR_TILE = "mov.b64 %d0, tile; mad.wide.u32 %cell, %t, 4, %d0; st.shared.b32 [%cell], 0;"
FIRST = "setp.eq.b32 %p, %t, 0;"
FAULTS = {
    "no barrier": (CLEAR_TILE + "bar.sync 0;" + exchange(1, ""), "race"),
    "warp barrier": (CLEAR_TILE + "bar.sync 0;" + exchange(32, "bar.warp.sync -1;"), "race"),
    "shuffle for a barrier": (exchange(1, "shfl.sync.idx.b32 %r1, %t, 0, 31, -1;"), "race"),
    "write after read": (exchange(32, "bar.sync 0;") + CLEAR_TILE, "race"),
    "unwritten": ("ld.shared.b32 %r0, [tile];", "nobody wrote"),
    "past global": ("st.global.b8 [%data+256], 0;", "ILLEGAL_ADDRESS.*offset 256"),
    "before global": ("ld.global.b32 %r0, [%mine+-4];", "ILLEGAL_ADDRESS.*offset -4"),
    "past shared": ("st.shared.b32 [tile+256], 0;", "out of bounds.*tile"),
    "past local": ("cvta.local.u64 %d0, stack; st.b32 [%d0+8], 0;", "out of bounds.*stack"),
    "wrong space": ("ld.global.b32 %r0, [tile];", "not a device address"),
    "misaligned": ("ld.global.v2.b32 {%r0, %r1}, [%data+4];", "MISALIGNED"),
    "underaligned": ("st.shared.b64 [tile], 0;", "MISALIGNED"),
    "exit before barrier": (FIRST + "@%p ret; bar.sync 0;", "divergent barrier"),
    "two barriers": (FIRST + "@%p bar.sync 0; @!%p bar.sync 0;", "divergent barrier"),
    "absent lane": (FIRST + "@%p ret; shfl.sync.idx.b32 %r0, %t, 0, 31, -1;", "lane 0, which"),
    "lanes elsewhere": (FIRST + "@%p bar.warp.sync -1; bar.sync 0;", "wait elsewhere"),
    "not in the mask": ("vote.sync.any.pred %p, %p, 1;", "member mask"),
    "trap": ("trap;", "LAUNCH_FAILED.*trapped"),
    "unknown instruction": ("sin.approx.f32 %r0, %r0;", "INVALID_PTX.*sin.approx.f32"),
    "unknown modifier": ("add.rz.f32 %r0, %r0, %r0;", "INVALID_PTX.*add.rz.f32"),
    "unknown register": ("mov.b32 %r9, 0;", "INVALID_PTX.*%r9"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_faults(gpu, name):
    body, message = FAULTS[name]
    with pytest.raises(DriverError, match=message):
        gpu.run(body)


def test_a_fault_is_sticky_until_reset(gpu):
    gpu.launch("trap;", u64())
    for function, *arguments in [("cuCtxSynchronize",), ("cuStreamCreate", byref(u64()), 0)]:
        with pytest.raises(DriverError, match=r"kernel test, block 0, thread 0, line \d+: trap"):
            gpu.call(function, *arguments)
    gpu.emulator.reset()
    assert gpu.run(INCREMENT).all()


# Waits until data[0] is %i, and then passes the turn on.
TAKE_TURN = """
  spin: ld.acquire.gpu.b32 %r0, [%data]; setp.ne.b32 %p, %r0, %i; @%p bra spin;
  add.s32 %r0, %i, 1; st.release.gpu.b32 [%data], %r0;"""


def test_relying_on_launch_order_deadlocks(gpu):
    with pytest.raises(DriverError, match="deadlock"):
        gpu.run(TAKE_TURN, blocks=50, threads=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_tickets_do_not_deadlock_and_show_the_seeded_order(gpu, seed):
    def tickets():
        gpu.emulator.seed(seed)
        body = "atom.add.u32 %i, [%data+4], 1; st.b32 [%mine+8], %i;" + TAKE_TURN
        return gpu.run(body, np.zeros(402, np.int32), blocks=400, threads=1)[2:].tolist()

    assert tickets() == tickets() != sorted(tickets()) == list(range(400))


def test_a_long_loop_is_not_a_deadlock(gpu):
    body = """
      next: add.s64 %mine, %mine, 4; ld.relaxed.gpu.b32 %r0, [%mine];
      setp.eq.b32 %p, %r0, 0; @%p bra next;"""
    gpu.run(body, np.int32([0] * 30_000 + [1]), threads=1)


@pytest.mark.parametrize("waits", [False, True])
def test_a_missing_wait_gives_stale_data(gpu, waits):
    zero = np.zeros(1, np.int32)
    data = gpu.upload(zero)
    gpu.call("cuCtxSynchronize")
    stream = gpu.create("cuStreamCreate", 1)
    gpu.launch(INCREMENT, data, stream=stream)
    if waits:
        gpu.make_wait(None, stream)
    assert gpu.download(data, zero) == waits


def test_blocking_streams_and_the_legacy_stream_wait_for_each_other(gpu):
    zero = np.zeros(1, np.int32)
    data = gpu.upload(zero)
    gpu.launch(INCREMENT, data, stream=gpu.create("cuStreamCreate", 0))
    assert gpu.download(data, zero, stream=u64(1)) == 1


def test_a_free_must_wait_for_other_streams(gpu):
    def use_and_free(waits):
        data, stream = gpu.allocate(4), gpu.create("cuStreamCreate", 1)
        gpu.make_wait(stream, None)
        gpu.launch(INCREMENT, data, stream=stream)
        if waits:
            gpu.make_wait(None, stream)
        gpu.call("cuMemFreeAsync", data, None)
        gpu.call("cuStreamSynchronize", stream)

    use_and_free(waits=True)
    with pytest.raises(DriverError, match="use after free"):
        use_and_free(waits=False)


@pytest.mark.parametrize(
    ("flags", "mode", "function", "message"),
    [
        (1, 0, "cuStreamSynchronize", "not allowed in this capture mode"),
        (0, 2, "cuStreamSynchronize", "IMPLICIT"),
        (1, 2, "cuCtxSynchronize", "a stream of this context"),
    ],
)
def test_what_spoils_a_capture(gpu, flags, mode, function, message):
    stream = gpu.create("cuStreamCreate", flags)
    gpu.call("cuStreamBeginCapture_v2", stream, mode)
    with pytest.raises(DriverError, match=message):
        gpu.call(function, None)
    with pytest.raises(DriverError, match="INVALIDATED"):
        gpu.call("cuStreamEndCapture", stream, byref(u64()))


def test_misuse_of_the_api(gpu):
    def rejects(message, function, *arguments):
        with pytest.raises(DriverError, match=message):
            function(*arguments)

    data, stream = gpu.allocate(4), gpu.create("cuStreamCreate", 1)
    rejects("INVALID_VALUE", gpu.allocate, 0)
    rejects("INVALID_VALUE.*grid", gpu.launch, "", data, 0)
    rejects("INVALID_VALUE.*block", gpu.launch, "", data, 1, 257)
    rejects("INVALID_VALUE.*out of bounds", gpu.download, data, np.zeros(5, np.int8))
    with ThreadPoolExecutor() as threads:
        rejects("INVALID_CONTEXT", threads.submit(gpu.call, "cuCtxSynchronize").result)
    gpu.push(1)
    rejects("INVALID_HANDLE", gpu.launch, "", data, 1, 1, stream)
    gpu.launch(INCREMENT, data)
    rejects("memory of device 0", gpu.call, "cuCtxSynchronize")
    gpu.call("cuCtxPopCurrent_v2", None)
    gpu.call("cuMemFreeAsync", data, None)
    rejects("INVALID_VALUE.*freed", gpu.call, "cuMemFreeAsync", data, None)


def test_controls(gpu):
    before = gpu.emulator.counters()
    gpu.run("ld.global.v4.b32 {%r0, %r1, %r2, _}, [%data];", threads=8)
    change = gpu.emulator.counters() - before
    assert (change.launches, change.host_waits, change.live_allocations) == (1, 1, 1)
    assert (change.bytes_to_device, change.bytes_to_host, change.live_bytes) == (32, 32, 32)
    assert (change.global_loads, change.global_load_bytes, change.global_stores) == (8, 128, 0)

    gpu.emulator.fail_next("cuMemAllocFromPoolAsync", 999, after=1)
    assert gpu.download(gpu.allocate(8), np.zeros(1, np.int64)), "fresh memory is garbage"
    with pytest.raises(DriverError, match="UNKNOWN"):
        gpu.allocate(8)
    gpu.emulator.set_memory_limit(16)
    with pytest.raises(DriverError, match="OUT_OF_MEMORY"):
        gpu.allocate(8)


T = np.arange(64)
LANE = T % 32
INTS = np.int32([0, 1, -1, 7, -100, 2**31 - 1, -(2**31), 2**24 + 1] * 8)
FLOATS = np.float32([0.5, 1.5, -2.5, 1e-40, 3e9, -3e9, 1 / 3, -7.7] * 8)
# Each computes %r0 from %r0.
SEMANTICS = {
    "mul.hi.s32 %r0, %r0, -77777;": (INTS, np.int32(np.int64(INTS) * -77777 >> 32)),
    "div.s32 %r0, %r0, -1;": (INTS, -INTS),
    "rem.s32 %r0, %r0, 3;": (INTS, np.fmod(INTS, 3)),
    "shr.s32 %r0, %r0, %t;": (INTS, np.int32(np.int64(INTS) >> T)),
    "shl.b32 %r0, %r0, %t;": (INTS, np.int32(np.int64(INTS) << T)),
    "bfe.s32 %r0, %r0, 4, 8;": (INTS, np.int32(np.int8(INTS >> 4))),
    "prmt.b32 %r0, %r0, 0, 0x0123U;": (INTS, INTS.byteswap()),
    "add.cc.u32 %r0, %r0, -1; addc.u32 %r0, 0, 0;": (INTS, np.int32(INTS != 0)),
    "{ .reg .b16 x; mov.b32 {_, x}, %r0; cvt.s32.s16 %r0, x; }": (INTS, INTS >> 16),
    "cvt.sat.u8.s32 %r0, %r0;": (INTS, INTS.clip(0, 255)),
    "cvt.rn.f32.s32 %r0, %r0;": (INTS, np.float32(INTS)),
    "cvt.rp.f32.s32 %r0, %r0;": (INTS, np.float32(INTS + 1.0 * (INTS > 2**24))),
    "cvt.rni.f32.f32 %r0, %r0;": (FLOATS, np.rint(FLOATS)),
    "cvt.rzi.s32.f32 %r0, %r0;": (FLOATS, np.int32(np.float64(FLOATS).clip(-(2**31), 2**31 - 1))),
    "max.f32 %r0, %r0, 0f7FC00000;": (FLOATS, FLOATS),
    "atom.add.f32 %r1, [%mine], %r0; ld.b32 %r0, [%mine];": (
        FLOATS,
        2 * FLOATS * (abs(FLOATS) > 1e-38),
    ),
    "shfl.sync.up.b32 %r0, %r0, 3, 0, -1;": (INTS, INTS[np.where(LANE < 3, T, T - 3)]),
    "shfl.sync.down.b32 %r0|%p, %r0, 3, 0x181f, -1; selp.b32 %r0, %r0, 5, %p;": (
        INTS,
        np.where(T % 8 < 5, np.roll(INTS, -3), 5),
    ),
    "shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;": (INTS, np.int32(T ^ 5)),
    "setp.lt.s32 %p, %r0, 0; vote.sync.ballot.b32 %r0, %p, -1;": (
        INTS,
        np.packbits(INTS < 0, bitorder="little").view(np.int32).repeat(32),
    ),
    "setp.lt.s32 %p, %r0, 0; bar.red.popc.u32 %r0, 0, %p;": (INTS, np.full(64, 24, np.int32)),
}


@pytest.mark.parametrize("code", SEMANTICS)
def test_semantics(gpu, code):
    values, expected = SEMANTICS[code]
    result = gpu.run(f"ld.b32 %r0, [%mine]; {code} st.b32 [%mine], %r0;", values)
    np.testing.assert_array_equal(result.view(expected.dtype), expected)


ATOMICS = {
    "add.s32": np.add,
    "min.s32": np.minimum,
    "max.s32": np.maximum,
    "max.u32": lambda a, b: np.maximum(np.uint32(a), np.uint32(b)),
    "and.b32": np.bitwise_and,
    "or.b32": np.bitwise_or,
    "xor.b32": np.bitwise_xor,
}


@pytest.mark.parametrize("name", ATOMICS)
def test_atomics(gpu, name):
    result = gpu.run(f"sub.s32 %r0, %t, 32; red.global.{name} [%mine], %r0;", INTS)
    np.testing.assert_array_equal(result, np.int32(ATOMICS[name](INTS, np.int32(T - 32))))
