"""Finds what the CPU that runs an exported object lacks of the one that it was made for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlir.dialects import llvm

from mlirops.emit import control, native, types
from mlirops.emit.native import call_c, word
from mlirops.emit.scalar import Scalar, select
from mlirops.runtime import cpus

_REGISTERS = "eax", "ebx", "ecx", "edx"
_EXTENDED_LEAVES = 0x8000_0000
_OSXSAVE = 1 << 27
# The bits of XCR0 by which the system says that it saves a feature's registers.
_SAVED_STATE = {"avx": ("AVX", 0x6), "avx512f": ("AVX-512", 0xE6)}


def _instruction(name: str, outputs: Sequence[str], **inputs: Scalar | int) -> dict[str, Scalar]:
    half = types.integer(32)
    constraints = [f"={{{each}}}" for each in outputs] + [f"{{{each}}}" for each in inputs]
    operands = [word(value).to(half).value for value in inputs.values()]
    packed = llvm.inline_asm(
        llvm.StructType.get_literal([half] * len(outputs)),
        operands,
        name,
        ",".join(constraints),
        has_side_effects=True,
    )
    return {
        register: word(Scalar(llvm.extractvalue(half, packed, [index]), unsigned=True))
        for index, register in enumerate(outputs)
    }


def _cpuid(leaf: int, register: str) -> Scalar:
    """Gives 0 for a leaf beyond the CPU's last, where CPUID would answer with another."""
    last = _instruction("cpuid", _REGISTERS, eax=leaf & _EXTENDED_LEAVES, ecx=0)["eax"]
    return select(last >= leaf, _instruction("cpuid", _REGISTERS, eax=leaf, ecx=0)[register], 0)


def _saved_state() -> Scalar:
    state: Scalar = control.branch(
        (_cpuid(1, "ecx") & _OSXSAVE).ne(0),
        lambda: [_instruction("xgetbv", ("eax", "edx"), ecx=0)["eax"]],
        lambda: [word(0)],
    )[0]
    return state


def _needs(cpu: cpus.Cpu) -> Iterator[tuple[str, Scalar]]:
    """The name of each feature that code for `cpu` needs, and whether this CPU lacks it."""
    present: dict[str, Scalar] = {}
    for (leaf, register), bits in cpus.CPUID_BITS.items():
        if wanted := [feature for feature in bits if feature in cpu.features]:
            flags = _cpuid(leaf, register)
            present |= {feature: (flags >> bits[feature] & 1).ne(0) for feature in wanted}
    yield from ((feature, ~is_present) for feature, is_present in present.items())
    for feature, (name, state) in _SAVED_STATE.items():
        if feature in present:
            is_unsaved = present[feature] & (_saved_state() & state).ne(state)
            yield f"the operating system's support for the registers of {name}", is_unsaved


def list_missing(cpu: cpus.Cpu, text: Scalar) -> None:
    """Appends their names to the empty C string `text`. All of them take under 512 bytes."""
    for name, is_missing in _needs(cpu):
        with control.when(is_missing):
            with control.when(native.Cell(text, size=1).get().ne(0)):
                call_c("strcat", text, native.string(", "))
            call_c("strcat", text, native.string(name))
