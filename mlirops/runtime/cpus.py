"""The CPU that an object is exported for, and the instructions that its code may use.

Code is compiled for the architecture's baseline and the features below, tuned for the CPU. So it
uses nothing that it cannot check for, and needs nothing that it has no use for, such as `rdrnd`,
which a virtual machine may hide.
"""

from __future__ import annotations

import difflib
import functools
import re
from typing import NamedTuple

from mlir import ir
from mlir.dialects import llvm as llvm_dialect

from mlirops.emit import machine, rewrite
from mlirops.emit.context import new_context
from mlirops.errors import ArgumentError, Error
from mlirops.runtime import llvm

# By LLVM's names: the bit of each, under the leaf and the register of CPUID that hold it.
CPUID_BITS = {
    (1, "ecx"): {
        "sse3": 0,
        "ssse3": 9,
        "fma": 12,
        "sse4.1": 19,
        "sse4.2": 20,
        "movbe": 22,
        "popcnt": 23,
        "avx": 28,
        "f16c": 29,
    },
    (7, "ebx"): {
        "bmi": 3,
        "avx2": 5,
        "bmi2": 8,
        "avx512f": 16,
        "avx512dq": 17,
        "avx512cd": 28,
        "avx512bw": 30,
        "avx512vl": 31,
    },
    (7, "ecx"): {"avx512vbmi": 1, "avx512vbmi2": 6, "avx512bitalg": 12, "avx512vpopcntdq": 14},
    (7, "edx"): {"avx512fp16": 23},
    (0x8000_0001, "ecx"): {"lzcnt": 5},
}
_OPTIONAL = [name for bits in CPUID_BITS.values() for name in bits] if machine.X86 else []
_BASELINE, _BASELINE_FEATURE = ("x86-64", "sse2") if machine.X86 else ("generic", "neon")


class Cpu(NamedTuple):
    name: str
    features: tuple[str, ...]  # beyond the baseline
    vector_bytes: int


def default() -> Cpu:
    """The CPU that this process compiles for."""
    host = llvm.host()
    if narrowed := machine.narrowed_cpu(host.features):
        return named(narrowed)
    features = tuple(each for each in _OPTIONAL if each in host.features)
    return Cpu(host.cpu, features, machine.vector_bytes())


@functools.cache
def named(name: str) -> Cpu:
    triple = f"-mtriple={llvm.host().triple}"
    listing = llvm.run_tool("llc", triple, "-mcpu=help", given=b"", stream="stderr").decode()
    known = re.findall(r"(?m)^ +(\S+) +- Select the ", listing)
    if name not in known:
        alike = difflib.get_close_matches(name.lower(), known) or [llvm.host().cpu, _BASELINE]
        expected = f"one of LLVM's names, such as {' or '.join(map(repr, alike))}"
        raise ArgumentError(f"export: `cpu` is {name!r}; expected {expected}")
    try:
        found = _features_among(name, _OPTIONAL)
    except Error as error:
        if "64-bit code requested" not in str(error):
            raise
        raise ArgumentError(f"export: `cpu` is {name!r}; expected a CPU of 64 bits") from None
    features = tuple(each for each in _OPTIONAL if each in found)
    widest = 64 if "avx512vl" in features else 32 if "avx2" in features else 16
    return Cpu(name, features, widest)


def _features_among(cpu: str, features: list[str]) -> set[str]:
    """Those of `features` that `cpu` has, found by what LLVM will inline into code for it.

    LLVM lists no CPU's features, but inlines a function only if its caller has all of the callee's.
    """
    with new_context(), ir.Location.unknown():
        module = ir.Module.create()
        prototype = ir.TypeAttr.get(ir.Type.parse("!llvm.func<void ()>"))
        for name, callees in [*((each, []) for each in features), ("caller", features)]:
            function = llvm_dialect.LLVMFuncOp(name, prototype, ip=ir.InsertionPoint(module.body))
            _set_target(function.operation, cpu, [name] if name in features else [], cpu)
            with ir.InsertionPoint(function.body.blocks.append()):
                for callee in callees:
                    llvm_dialect.CallOp(None, [], [], [], callee=callee)
                llvm_dialect.ReturnOp()
        text = llvm_dialect.translate_module_to_llvmir(module.operation).encode()
    inlined = llvm.run_tool(
        "opt", f"-mtriple={llvm.host().triple}", "-passes=inline", "-S", given=text
    )
    return set(features) - set(re.findall(r'call void @"?([\w.]+)', inlined.decode()))


def _set_target(function: ir.Operation, cpu: str, features: list[str], tuning: str) -> None:
    """Sets the function's target attributes, which override those of whatever compiles it."""
    listed = ", ".join(f'"+{each}"' for each in [_BASELINE_FEATURE, *features])
    with function.context:
        function.attributes["target_features"] = ir.Attribute.parse(
            f"#llvm.target_features<[{listed}]>"
        )
        function.attributes["target_cpu"] = ir.StringAttr.get(cpu)
        function.attributes["tune_cpu"] = ir.StringAttr.get(tuning)


def compile_for(module: ir.Module, cpu: Cpu | None) -> None:
    """Targets the module's functions at `cpu`, or with None at every CPU of the architecture."""
    features, tuning = (cpu.features, cpu.name) if cpu else ((), "generic")
    for function in rewrite.find(module, "llvm.func"):
        _set_target(function, _BASELINE, list(features), tuning)


def narrow(module: ir.Module) -> None:
    """Keeps code for this process from the vectors that NumPy is told to leave out."""
    if narrowed := machine.narrowed_cpu(llvm.host().features):
        for function in rewrite.find(module, "llvm.func"):
            _set_target(function, narrowed, [], llvm.host().cpu)
