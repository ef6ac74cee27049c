"""The one gpu.module of a program, and what may be in it."""

from __future__ import annotations

from typing import Any

from mlir import ir
from mlir.dialects import gpu as gpu_dialect
from mlir.dialects import llvm

from mlirops import abi
from mlirops.emit import gpu, rewrite, tensors, types
from mlirops.emit.context import error_at, run_upstream
from mlirops.emit.types import Value

MODULE = "kernels"
NAMES = "mlirops.kernels"
_READ_ONLY = "mlirops.read_only"

# Without it, LLVM takes 64-bit numbers to be aligned to 4 bytes, and moves them in halves.
_DATA_LAYOUT = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"

_VIEWS = ["memref.cast", "memref.subview", "memref.collapse_shape", "memref.expand_shape"]
_VIEWS += ["memref.reinterpret_cast", "memref.view"]
_READS = ["memref.load", "memref.dim", "vector.load", "vector.transfer_read", "vector.gather"]
_READS += ["memref.extract_strided_metadata", "arith.andi"]
_ON_ADDRESSES = "memref.extract_aligned_pointer_as_index", "arith.index_cast", "arith.addi"

_ON_NUMBERS = "arith", "math"
_INTRINSICS = {f"math.{n}": f"llvm.{n}" for n in "ceil copysign floor fma roundeven sqrt".split()}
_INTRINSICS |= {"math.trunc": "llvm.trunc", "math.absf": "llvm.fabs"}
_OTHER_NATIVE_MATH = "absi ctlz ctpop cttz isfinite isinf isnan".split()


def outline(module: ir.Module) -> None:
    """Outlines every gpu.launch into one gpu.module, and notes what each kernel only reads."""
    run_upstream(module.operation, "gpu-kernel-outlining")
    launches, homes = (rewrite.find(module, name) for name in ("gpu.launch_func", "gpu.module"))
    kernels = {rewrite.attribute(op, "sym_name"): op for op in rewrite.find(module, "gpu.func")}
    distinct: dict[str, str] = {}
    for launch in launches:
        name = ir.SymbolRefAttr(launch.attributes["kernel"]).value[-1]
        _note_read_only(launch, kernel := kernels[name])
        text = str(kernel.get_asm(use_local_scope=True)).replace(f"@{name}(", "(", 1)
        same = distinct.setdefault(text, name)  # inlining has made copies
        launch.attributes["kernel"] = ir.SymbolRefAttr.get([MODULE, same])
        if same == name and kernel.parent != homes[0]:
            rewrite.body(homes[0]).append(kernel)
    for home in homes[1:]:
        home.erase()
    for home in homes[:1]:
        home.attributes["sym_name"] = rewrite.to_attribute(MODULE)
        home.attributes["llvm.data_layout"] = rewrite.to_attribute(_DATA_LAYOUT)
    module.operation.attributes[NAMES] = rewrite.to_attribute(list(distinct.values()))


def parameters(launch: ir.Operation) -> list[Value]:
    return list(launch.operands)[6:]


def _is_only_read(value: Value) -> bool:
    """An address may be looked at, to see if it is aligned, but only an atomic's is used."""

    def only_reads(user: ir.Operation) -> bool:
        if user.name in _VIEWS or user.name in _ON_ADDRESSES:
            return _is_only_read(user.result)
        return user.name in _READS

    return all(map(only_reads, rewrite.users(value)))


def _allocation(buffer: Value) -> Value | None:
    """The argument or the allocation that `buffer` is a view of, if that is known."""
    while view := rewrite.produced_by(buffer, *_VIEWS):
        buffer = view.operands[0]
    owner = buffer.owner.owner if isinstance(buffer.owner, ir.Block) else buffer.owner
    return buffer if owner.operation.name in ("func.func", "memref.alloc") else None


def _note_read_only(launch: ir.Operation, kernel: ir.Operation) -> None:
    """Lists their addresses' places among the parameters that the kernel will have in LLVM."""
    pairs = list(zip(parameters(launch), rewrite.body(kernel).arguments))
    buffers = [pair for pair in pairs if isinstance(pair[0].type, ir.MemRefType)]
    written = {_allocation(given) for given, own in buffers if not _is_only_read(own)}
    places, place = [], 0
    for given, _ in pairs:
        is_buffer = isinstance(given.type, ir.MemRefType)
        if is_buffer and written.isdisjoint([None, _allocation(given)]) and _allocation(given):
            places.append(place + 1)
        place += 3 + 2 * tensors.rank(given) if is_buffer else 1
    kernel.attributes[_READ_ONLY] = rewrite.to_attribute(places)


def to_nvvm(module: ir.Module) -> None:
    """Lowers the kernels to NVVM, and refuses what would need a library or end LLVM's process."""
    for home in rewrite.find(module, "gpu.module"):
        for op in rewrite.walk(home):
            _check_native(op)
        for op in rewrite.find(home, *_INTRINSICS):  # upstream would call libdevice for these
            with rewrite.before(op):
                call: Any = op.result.type, _INTRINSICS[op.name], list(op.operands), [], []
                rewrite.replace(op, [llvm.call_intrinsic(*call)])
        run_upstream(home, "convert-math-to-llvm,convert-gpu-to-nvvm,reconcile-unrealized-casts")
        for shared in rewrite.find(home, "llvm.mlir.global"):
            # LLVM loads 16 bytes of it at once, but would declare it aligned only to an element.
            shared.attributes["alignment"] = rewrite.to_attribute(gpu.WIDEST_ACCESS)
        for kernel in rewrite.marked(home, "read_only"):
            _promise(kernel, rewrite.attribute(kernel, _READ_ONLY))


def _check_native(op: ir.Operation) -> None:
    dialect, _, name = op.name.partition(".")
    if dialect == "math" and name not in _OTHER_NATIVE_MATH and op.name not in _INTRINSICS:
        raise error_at(op, "is not supported on a GPU")
    held = [value.type for value in [*op.operands, *op.results]] if dialect in _ON_NUMBERS else []
    if any(map(types.is_float, held)) and max(map(types.bits, held)) > 64:
        raise error_at(op, "is not supported on a GPU, which has no floats beyond 64 bits")


def _promise(kernel: ir.Operation, read_only: list[int]) -> None:
    """LLVM then loads those buffers through the read-only cache, and ahead of stores."""
    unit = ir.UnitAttr.get()
    promised = ir.DictAttr.get({"llvm.noalias": unit, "llvm.readonly": unit})
    places = range(len(rewrite.body(kernel).arguments))
    notes = [promised if place in read_only else ir.DictAttr.get({}) for place in places]
    kernel.attributes["arg_attrs"] = ir.ArrayAttr.get(notes)
    kernel.attributes["nvvm.maxntid"] = ir.DenseI32ArrayAttr.get([gpu.BLOCK, 1, 1])
    del kernel.attributes[_READ_ONLY]


def take_ptx(module: ir.Module) -> abi.Kernels:
    """Takes the device's half out of a lowered program."""
    text = ""
    for binary in rewrite.find(module, "gpu.binary"):
        [compiled] = ir.ArrayAttr(binary.attributes["objects"])
        text = gpu_dialect.ObjectAttr(compiled).object.decode()
        binary.erase()
    return abi.Kernels(text, tuple(rewrite.attribute(module.operation, NAMES)))
