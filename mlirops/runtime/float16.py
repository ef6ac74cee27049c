"""The float16 conversions that LLVM calls where an x86 CPU has no instruction for them.

libgcc has them only from version 12, so a program that uses float16 holds its own.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir
from mlir.dialects import llvm

from mlirops.emit import control, native, rewrite, types
from mlirops.emit.context import run_upstream
from mlirops.emit.scalar import Scalar, constant, select

_SIGN, _INFINITY, _QUIET, _FRACTION = 0x8000, 0x7C00, 0x200, 0x3FF
_MIN_NORMAL, _MIN_INFINITE = 2.0**-14, 65520.0


def _extend(half: Scalar) -> Scalar:
    single, whole = types.real(32), types.integer(32)
    bits = half.bitcast(types.integer(16), unsigned=True).to(whole)
    size = bits & ~_SIGN
    normal = (size << 13) + ((127 - 15) << 23)
    subnormal = (size.to(single) * 2.0**-24).bitcast(whole)
    special = select(size > _INFINITY, size | _QUIET, size) << 13 | 0xFF << 23
    wide = select(size >= _INFINITY, special, select(size > _FRACTION, normal, subnormal))
    return (wide | (bits & _SIGN) << 16).bitcast(single)


def _truncate(number: Scalar) -> Scalar:
    """Rounds once, to the nearest and then to even."""
    double, whole = types.real(64), types.integer(64)
    number = number.to(double)
    size, dropped = abs(number), 52 - 10
    bits = size.bitcast(whole)
    half_ulp = (bits >> dropped & 1) + ((1 << dropped - 1) - 1)
    normal = (bits + half_ulp >> dropped) - ((1023 - 15) << 10)
    shift = constant(2.0**28, double)  # its last place is a subnormal's, so adding it rounds
    subnormal = (size + shift).bitcast(whole) - shift.bitcast(whole)
    finite = select(size < _MIN_NORMAL, subnormal, normal)
    nan = bits >> dropped & _FRACTION | _INFINITY | _QUIET
    narrow = select(size.is_nan(), nan, select(size < _MIN_INFINITE, finite, _INFINITY))
    sign = number.bitcast(whole) >> 48 & _SIGN
    return (narrow | sign).to(types.integer(16)).bitcast(ir.F16Type.get())


def _define(name: str, taken: ir.Type, convert: Callable[[Scalar], Scalar]) -> str:
    native.make_internal(control.function(name, [taken], lambda number: [convert(number)]))
    return name


def _keep(names: list[str]) -> None:
    """Lists the functions in llvm.compiler.used.

    Only LLVM's back end calls them, so its optimizer would remove them.
    """
    kind = ir.Type.parse(f"!llvm.array<{len(names)} x ptr>")
    appending = ir.Attribute.parse("#llvm.linkage<appending>")
    used = llvm.GlobalOp(kind, "llvm.compiler.used", appending, section="llvm.metadata")
    with ir.InsertionPoint(used.initializer.blocks.append()):
        addresses = llvm.mlir_poison(kind)
        for index, name in enumerate(names):
            address = llvm.mlir_addressof(native.pointer_type(), name)
            addresses = llvm.insertvalue(addresses, address, [index])
        llvm.ReturnOp(arg=addresses)


def add_conversions(module: ir.Module) -> None:
    """Defines the conversions in `module`, which is in the LLVM dialect."""
    with ir.Location.unknown():
        helpers = ir.Module.create()
        with ir.InsertionPoint(helpers.body):
            names = [
                _define("__extendhfsf2", ir.F16Type.get(), _extend),
                _define("__truncsfhf2", types.real(32), _truncate),
                _define("__truncdfhf2", types.real(64), _truncate),
            ]
        run_upstream(helpers.operation, "convert-to-llvm")
        with ir.InsertionPoint(module.body):
            for function in rewrite.ops_of(helpers.body):
                function.clone()
            _keep(names)
