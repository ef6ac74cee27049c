"""The structures that Python and the runtime's compiled half share."""

from __future__ import annotations

from ctypes import Structure, c_char, c_int32, c_int64, c_uint8, c_void_p

from mlirops import abi

MAX_THREADS = 1024
MAX_SHARES = 16
CPU_MASK_BYTES = 128
STACK_BYTES = 1 << 20  # at least, of a worker or of a call that borrows its stack

# The status of a call that has no memory for such a stack, and what it means.
NO_STACK = -1
NO_STACK_FAILURE = abi.Failure("memory", ("cannot allocate a stack for the call",))
NOT_COMPILED = -2  # the status of a program that has no code yet

_CACHE_LINE = c_char * 64


class Pool(Structure):
    """The thread pool's state. All zeros is a pool with no workers yet."""

    _fields_ = (
        ("threads", c_int64),  # how many may work on one job, with the caller
        ("one_per_cpu", c_int64),  # whether `allowed_cpus` limits that too
        ("keeps_cpus", c_int64),  # whether `allowed_cpus` stays, whatever the caller's become
        ("allowed_cpus", c_uint8 * CPU_MASK_BYTES),
        ("stack_key", c_int64),  # the pthread key of each caller's Stack, plus 1
        ("busy", c_int64),
        ("job", c_void_p),
        ("workers", c_int64),
        ("numbered", c_int64),  # workers that have taken a number
        ("caller_cpu", c_int64),  # plus 1
        ("cpu_count", c_int64),
        ("cpus_read_at", c_int64),
        ("team_caller", c_void_p),  # the thread whose jobs go to its OpenMP team, if any
        ("team_size", c_int64),
        ("team_start", c_void_p),  # GOMP_parallel
        ("team_rank", c_void_p),  # omp_get_thread_num
        ("_apart", _CACHE_LINE),
        ("open_seats", c_int64),  # negative once the workers are dismissed
        ("_apart_too", _CACHE_LINE),
        ("finished", c_int64),
        ("sleepers", c_int64),
        ("mutex", _CACHE_LINE),
        ("condition", _CACHE_LINE),
        ("handles", c_void_p * MAX_THREADS),
    )


class Stack(Structure):
    _fields_ = (("low", c_void_p), ("size", c_int64))


class Share(Structure):
    """The iterations of a job that one thread starts on."""

    _fields_ = (("_apart", _CACHE_LINE), ("next", c_int64), ("end", c_int64))


class Job(Structure):
    _fields_ = (
        ("task", c_void_p),
        ("closure", c_void_p),
        ("grain", c_int64),
        ("share_count", c_int64),
        ("team_rank", c_void_p),  # as in Pool
        ("team_seats", c_int64),  # how many of an OpenMP team may work
        ("shares", Share * MAX_SHARES),
    )


class Call(abi.Call):
    """`abi.Call`, followed by the state of this runtime's allocator and thread pool."""

    _fields_ = (
        ("pool", c_void_p),
        ("block_cache", c_void_p),
        ("blocks", c_void_p),
        ("thread_state", c_void_p),
        ("status", c_int64),
        ("program", c_void_p),
        (
            "entry",
            c_void_p,
        ),  # the one that ran, which may not be the program's any more
        ("arrays", c_void_p),
    )


# What compiled code calls of the CUDA driver.
DRIVER_FUNCTIONS = (
    "cuMemAllocFromPoolAsync",
    "cuMemFreeAsync",
    "cuLaunchKernel",
    "cuMemcpyHtoDAsync_v2",
    "cuMemcpyDtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",
    "cuStreamSynchronize",
    "cuThreadExchangeStreamCaptureMode",
    "cuCtxPushCurrent_v2",
    "cuCtxPopCurrent_v2",
    "cuStreamIsCapturing",
)

# What a service returns, having done nothing, if the call's stream is being captured into a graph.
IS_CAPTURED = -1


class DeviceCall(abi.DeviceCall):
    _fields_ = (
        ("driver", c_void_p * len(DRIVER_FUNCTIONS)),
        ("kernels", c_void_p),
        ("context", c_void_p),
        ("pool", c_void_p),
        ("stream", c_void_p),
        ("blocks", c_void_p),
        ("failed_function", c_int64),
        ("error", c_int64),
    )


class Block(Structure):
    """The header of an allocation: a node in a call's list of blocks, or in the cache's."""

    _fields_ = (
        ("next", c_void_p),
        ("data", c_void_p),
        ("size", c_int64),
        ("block_cache", c_void_p),
    )


class BlockCache(Structure):
    """The caching allocator's free list, newest first. `limit` is the most bytes that it keeps."""

    _fields_ = (("first", c_void_p), ("limit", c_int64), ("locked", c_int64))


class Slot(Structure):
    """The dtype and rank of one of a program's arguments or results."""

    _fields_ = (
        ("dtype", c_void_p),
        ("itemsize", c_int64),
        ("rank", c_int64),
        ("shape", c_void_p),  # these two are null, unless the array's memory is seen in a set way
        ("strides", c_void_p),
    )


class Program(Structure):
    _fields_ = (
        ("entry", c_void_p),
        ("pool", c_void_p),
        ("block_cache", c_void_p),
        ("arguments", c_int64),
        ("results", c_int64),
        ("slots", c_void_p),
        ("fail", c_void_p),  # Python that gets the Call's address, and raises or asks for a retry
        ("not_implemented", c_void_p),
        ("ndarray", c_void_p),
        ("numpy_api", c_void_p),
    )


class NumPyArray(Structure):
    """PyArrayObject_fields, after the object's header."""

    _fields_ = (
        ("header", c_char * (object.__basicsize__ - 8)),
        ("type", c_void_p),
        ("data", c_void_p),
        ("rank", c_int32),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("base", c_void_p),
        ("dtype", c_void_p),
        ("flags", c_int32),
    )
