"""Object files from LLVM IR, made on all cores through libLLVM's C API, and kept by content."""

from __future__ import annotations

import ctypes
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_void_p
from typing import NamedTuple

from mlirops.errors import Error
from mlirops.runtime import llvm, stacks, threads

_MAX_THREADS = 8
_MAX_KEPT = 4096  # objects of a few KiB each
_DEFAULT_LEVEL, _PIC, _DEFAULT_CODE_MODEL, _OBJECT_FILE = 2, 2, 0, 1  # the C API's enums

# A scheduled kernel has its vectors and its unrolling, so it needs only one round of O2's cleanups.
_COMBINE = "instcombine<no-verify-fixpoint>"
_CLEANUPS = [
    "sroa,early-cse<memssa>,simplifycfg",
    _COMBINE,
    "reassociate",
    "loop-mssa(licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>,simple-loop-unswitch)",
    "simplifycfg",
    "loop(loop-idiom,indvars,loop-deletion,loop-unroll-full)",
    "sroa,vector-combine,gvn,jump-threading,correlated-propagation",
    "loop-vectorize",  # for fills, which `seal_kernels` leaves to it
    _COMBINE,
    "adce,loop-mssa(licm),div-rem-pairs,simplifycfg",
]
_BEFORE_INLINING = f"function(lower-expect,sroa,early-cse,{_COMBINE},simplifycfg)"
_SCHEDULED = (
    f"{_BEFORE_INLINING},always-inline,cgscc(inline),globaldce,function({','.join(_CLEANUPS)})"
)
_UNSCHEDULED = "default<O2>"


class Unit(NamedTuple):
    """A module with a function that is named for its digest, and a pointer to that as an entry."""

    symbol: str
    text: bytes
    is_scheduled: bool  # else LLVM is to vectorize it


# Only the holder of the lock `compiling` and its helper threads use these.
_objects: OrderedDict[str, bytes] = OrderedDict()
_idle_machines: list[int] = []


def forget() -> None:
    """Makes the next compilation start from nothing, as for timing it."""
    _objects.clear()


@contextmanager
def compile_meanwhile(units: Sequence[Unit]) -> Iterator[list[bytes]]:
    """Other threads start while the body runs. After it, the list has an object for each unit."""
    waiting = [unit for unit in units if unit.symbol not in _objects]
    waiting.sort(key=lambda unit: len(unit.text))  # the longest is taken first
    errors: list[Exception] = []

    def work() -> None:
        try:
            while waiting:
                unit = waiting.pop()
                _objects[unit.symbol] = _compile(unit)
        except IndexError:  # another thread has taken the last one
            pass
        except Exception as error:
            errors.append(error)

    objects: list[bytes] = []
    with stacks.meanwhile(work, min(len(waiting), threads.get_num_threads() - 1, _MAX_THREADS)):
        try:
            yield objects
            work()
        finally:
            waiting.clear()  # as after Ctrl-C
    if errors:
        raise errors.pop()
    for unit in units:
        _objects.move_to_end(unit.symbol)
        objects.append(_objects[unit.symbol])
    while len(_objects) > _MAX_KEPT:
        _objects.popitem(last=False)


@contextmanager
def _machine() -> Iterator[int]:
    """A target machine for this CPU. One is slow to set up, and serves one thread at a time."""
    try:
        machine = _idle_machines.pop()
    except IndexError:
        host, target = llvm.host(), c_void_p()
        llvm.call("GetTargetFromTriple", triple := host.triple.encode(), byref(target), None)
        cpu = host.cpu.encode(), llvm.host_features().encode()
        options = _DEFAULT_LEVEL, _PIC, _DEFAULT_CODE_MODEL
        machine = llvm.call("CreateTargetMachine", target, triple, *cpu, *options)
    yield machine
    _idle_machines.append(machine)


@contextmanager
def _owned(handle: int, dispose: str) -> Iterator[int]:
    try:
        yield handle
    finally:
        llvm.call(dispose, handle)


def _compile(unit: Unit) -> bytes:
    module, made, message = c_void_p(), c_void_p(), c_char_p()

    def check(status: int | None) -> None:
        if (status or 0) & 0xFFFF_FFFF:  # an LLVMBool is half as wide as a pointer
            raise Error(f"LLVM could not compile a kernel: {message.value!r}")

    with _machine() as machine, _owned(llvm.call("ContextCreate"), "ContextDispose") as context:
        text = llvm.call("CreateMemoryBufferWithMemoryRangeCopy", unit.text, len(unit.text), b"")
        check(llvm.call("ParseIRInContext", context, text, byref(module), byref(message)))
        llvm.call("SetTarget", module, llvm.host().triple.encode())
        with _owned(llvm.call("CreateTargetDataLayout", machine), "DisposeTargetData") as layout:
            llvm.call("SetModuleDataLayout", module, layout)
        _optimize(module, _SCHEDULED if unit.is_scheduled else _UNSCHEDULED, machine)
        outputs = _OBJECT_FILE, byref(message), byref(made)
        check(llvm.call_unlocked("TargetMachineEmitToMemoryBuffer", machine, module, *outputs))
    with _owned(made.value or 0, "DisposeMemoryBuffer"):
        return ctypes.string_at(llvm.call("GetBufferStart", made), llvm.call("GetBufferSize", made))


def _optimize(module: c_void_p, passes: str, machine: int) -> None:
    with _owned(llvm.call("CreatePassBuilderOptions"), "DisposePassBuilderOptions") as options:
        llvm.call("PassBuilderOptionsSetSLPVectorization", options, True)
        if error := llvm.call_unlocked("RunPasses", module, passes.encode(), machine, options):
            llvm.call("ConsumeError", error)
            raise Error(f"LLVM does not take the pipeline {passes}")
