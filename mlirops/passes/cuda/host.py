"""The host function's use of the device, as calls through the record of `abi.DeviceCall`."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import llvm, memref

from mlirops import abi
from mlirops.dialect.require import require
from mlirops.emit import control, native, rewrite, tensors, types
from mlirops.emit.context import error_at
from mlirops.emit.native import Cell, Record
from mlirops.emit.scalar import Index, Scalar
from mlirops.emit.types import Value
from mlirops.passes.common import c_interface
from mlirops.passes.cuda import kernels

_LEAVE_ELEMENTS_ALONE = ("memref.", "scf.", "arith.select", "builtin.", "gpu.")


def add_c_interface(module: ir.Module) -> None:
    """As mlirops-c-interface. Launches, copies and loads go through the caller's record too."""
    names = rewrite.attribute(module.operation, kernels.NAMES)

    def use_device(entry: ir.Block, address: Scalar) -> None:
        device = _Device(entry, Record(abi.DeviceCall, address), names)
        lowerings = {
            "gpu.launch_func": device.launch,
            "gpu.memcpy": device.copy,
            "memref.load": device.load,
        }
        for op in rewrite.walk(entry.owner):
            on_buffers = any(isinstance(each.type, ir.MemRefType) for each in op.operands)
            if on_buffers and not op.name.startswith(_LEAVE_ELEMENTS_ALONE):
                raise error_at(
                    op, "uses the device's memory outside a kernel; expected it in a loop"
                )
        for op in rewrite.find(entry.owner, *lowerings):
            with rewrite.before(op):
                rewrite.replace(op, lowerings[op.name](op))

    c_interface.wrap_host_functions(module, use_device)


class _Device:
    def __init__(self, entry: ir.Block, call: Record, names: list[str]) -> None:
        self._entry, self._call, self._names = entry, call, names

    def _ask(self, service: Cell, *arguments: Index) -> None:
        status = native.call_address(service.get(), self._call.address, *arguments)
        require(status.eq(0), "the device failed with error ", status, error="device")

    def _room(self, type_: ir.Type, count: int = 1) -> Scalar:
        with ir.InsertionPoint.at_block_begin(self._entry):
            return native.stack(count, type_)

    def launch(self, op: ir.Operation) -> list[Value]:
        values = [part for value in kernels.parameters(op) for part in _parts(value)]
        addresses = Cell(self._room(native.word_type(), len(values)))
        for number, value in enumerate(values):
            addresses[number].set(room := self._room(value.type))
            llvm.store(value, native.to_pointer(room))
        number = self._names.index(ir.SymbolRefAttr(op.attributes["kernel"]).value[-1])
        blocks, threads = Scalar(op.operands[0]), Scalar(op.operands[3])
        self._ask(self._call.run_kernel, number, blocks, threads, addresses.address)
        return []

    def copy(self, op: ir.Operation) -> list[Value]:
        """Emits a copy or an upload, unless the result is already in its out buffer."""
        is_constant = rewrite.produced_by(op.operands[1], "memref.get_global")
        target, source = map(native.element_address, op.operands)
        size = tensors.byte_count(op.operands[0])
        with control.when(target.ne(source) & size.ne(0)):
            self._ask(self._call.upload if is_constant else self._call.copy, target, source, size)
        return []

    def load(self, op: ir.Operation) -> list[Value]:
        buffer, *at = op.operands
        room = self._room(lowered := native.lowered_type(op.result.type))
        source = native.element_address(buffer, at)
        self._ask(self._call.download, room, source, types.byte_size(op.result.type))
        return [native.reinterpret(llvm.load(lowered, native.to_pointer(room)), op.result.type)]


def _parts(value: Value) -> list[Value]:
    """The parameters that upstream's lowering of a kernel makes of one argument."""
    if isinstance(value.type, ir.MemRefType):
        _, *layout = memref.ExtractStridedMetadataOp(value).results
        words = [native.buffer_address(value)] * 2 + [native.word(Scalar(each)) for each in layout]
        return control.unwrap(words)
    if value.type == types.integer(1):
        return [Scalar(value, unsigned=True).to(types.integer(8)).value]
    return [native.reinterpret(value, native.lowered_type(value.type))]
