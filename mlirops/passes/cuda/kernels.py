"""The one gpu.module of a program, and what may be in it."""

from __future__ import annotations

import re
from typing import Any

from mlir import ir
from mlir.dialects import gpu as gpu_dialect
from mlir.dialects import llvm

from mlirops import abi
from mlirops.emit import gpu, rewrite, tensors, types
from mlirops.emit.context import error_at, run_upstream
from mlirops.emit.types import Value
from mlirops.passes.cuda import shifts

MODULE = "kernels"
NAMES = "mlirops.kernels"
_READ_ONLY = "mlirops.read_only"
_LONG_PARAMETERS = "mlirops.long_parameters"

# Only a program that needs more bytes of parameters asks for the newer PTX, and so a newer driver.
_PARAMETER_BYTES, _LONG_PARAMETER_BYTES, _LONG_PARAMETERS_FROM = 4096, 32764, ".version 8.1"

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
        _mark_read_only(launch, kernel := kernels[name])
        _make_room_for_parameters(module, launch)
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


def _words_for(parameter: Value) -> int:
    """A buffer is passed as two addresses, an offset, its sizes and its strides."""
    return 3 + 2 * tensors.rank(parameter) if isinstance(parameter.type, ir.MemRefType) else 1


def _make_room_for_parameters(module: ir.Module, launch: ir.Operation) -> None:
    size = sum(
        8 * _words_for(each) if _words_for(each) > 1 else max(8, types.byte_size(each.type))
        for each in parameters(launch)
    )
    if size > _LONG_PARAMETER_BYTES:
        expected = f"expected at most {_LONG_PARAMETER_BYTES}"
        raise error_at(launch, f"has {size} bytes of parameters for its arrays; {expected}")
    if size > _PARAMETER_BYTES:
        module.operation.attributes[_LONG_PARAMETERS] = ir.UnitAttr.get()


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


def _mark_read_only(launch: ir.Operation, kernel: ir.Operation) -> None:
    """Marks the read-only buffers, by their addresses' indices among the LLVM parameters."""
    pairs = list(zip(parameters(launch), rewrite.body(kernel).arguments))
    buffers = [pair for pair in pairs if isinstance(pair[0].type, ir.MemRefType)]
    written = {_allocation(given) for given, own in buffers if not _is_only_read(own)}
    positions, position = [], 0
    for given, _ in pairs:
        is_buffer = isinstance(given.type, ir.MemRefType)
        if is_buffer and written.isdisjoint([None, _allocation(given)]) and _allocation(given):
            positions.append(position + 1)
        position += _words_for(given)
    kernel.attributes[_READ_ONLY] = rewrite.to_attribute(positions)


def to_nvvm(module: ir.Module) -> None:
    """Lowers the kernels to NVVM, and refuses what would need a library or end LLVM's process."""
    for home in rewrite.find(module, "gpu.module"):
        for op in rewrite.walk(home):
            _check_native(op)
        shifts.hide_counts(home)
        for kernel in rewrite.find(home, "gpu.func"):
            if blocks := _resident_blocks(kernel):
                kernel.attributes["nvvm.minctasm"] = ir.IntegerAttr.get(types.integer(32), blocks)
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


def _resident_blocks(kernel: ir.Operation) -> int | None:
    """For a kernel that wants registers, which ptxas would spill to fit in one more block."""
    has_polynomials = bool(rewrite.find(kernel, "math.fma"))
    if rewrite.attribute(kernel, "sym_name").startswith("chain_scan"):
        return 1 if has_polynomials else 2
    return 1 if has_polynomials and not rewrite.find(kernel, "gpu.barrier") else None


def _check_native(op: ir.Operation) -> None:
    dialect, _, name = op.name.partition(".")
    if dialect == "math" and name not in _OTHER_NATIVE_MATH and op.name not in _INTRINSICS:
        raise error_at(op, "is not supported on a GPU")
    held = [value.type for value in [*op.operands, *op.results]] if dialect in _ON_NUMBERS else []
    if any(re.search(r"\bf(80|128)\b", str(each)) for each in held):
        raise error_at(op, "is not supported on a GPU, which has no floats beyond 64 bits")


def _promise(kernel: ir.Operation, read_only: list[int]) -> None:
    """LLVM then loads those buffers through the read-only cache, and ahead of stores."""
    unit = ir.UnitAttr.get()
    promised = ir.DictAttr.get({"llvm.noalias": unit, "llvm.readonly": unit})
    positions = range(len(rewrite.body(kernel).arguments))
    attributes = [promised if n in read_only else ir.DictAttr.get({}) for n in positions]
    kernel.attributes["arg_attrs"] = ir.ArrayAttr.get(attributes)
    kernel.attributes["nvvm.maxntid"] = ir.DenseI32ArrayAttr.get([gpu.BLOCK, 1, 1])
    del kernel.attributes[_READ_ONLY]


def take_ptx(module: ir.Module) -> abi.Kernels:
    """Takes the device's half out of a lowered program."""
    text = ""
    for binary in rewrite.find(module, "gpu.binary"):
        [compiled] = ir.ArrayAttr(binary.attributes["objects"])
        text = gpu_dialect.ObjectAttr(compiled).object.decode()
        binary.erase()
    if _LONG_PARAMETERS in module.operation.attributes:
        text = re.sub(r"\.version \S+", _LONG_PARAMETERS_FROM, text, count=1)
    return abi.Kernels(text, tuple(rewrite.attribute(module.operation, NAMES)))
