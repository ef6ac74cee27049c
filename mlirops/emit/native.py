"""Raw memory and C functions. An address is an i64, like every other word."""

from __future__ import annotations

import ctypes
import hashlib
from collections.abc import Sequence
from typing import Any

from mlir import ir
from mlir.dialects import builtin, func, llvm, memref

from mlirops.emit import control, rewrite, types
from mlirops.emit.scalar import Index, Scalar, constant
from mlirops.emit.types import Value

_ORDER = llvm.AtomicOrdering.seq_cst


def word_type() -> ir.Type:
    return types.integer(64)


def word(number: Index) -> Scalar:
    return number.to(word_type()) if isinstance(number, Scalar) else constant(number, word_type())


def pointer_type() -> ir.Type:
    pointer: ir.Type = llvm.PointerType.get()
    return pointer


def to_pointer(address: Scalar) -> Any:
    return llvm.inttoptr(pointer_type(), address.value)


def _to_address(pointer: Value) -> Scalar:
    return Scalar(llvm.ptrtoint(word_type(), pointer))


def reinterpret(value: Value, type_: ir.Type) -> Value:
    """Views a value as the type that it has after lowering to LLVM, or back."""
    return (
        value
        if value.type == type_
        else builtin.UnrealizedConversionCastOp([type_], [value]).result
    )


class Cell:
    """An integer in memory."""

    def __init__(self, address: Scalar, size: int = 8) -> None:
        self.address, self._size, self._type = address, size, types.integer(8 * size)

    def __getitem__(self, number: Index) -> Cell:
        return Cell(self.address + word(number) * self._size, self._size)

    def get(self, atomic: bool = False) -> Scalar:
        how = {"ordering": _ORDER, "alignment": self._size} if atomic else {}
        return word(Scalar(llvm.load(self._type, to_pointer(self.address), **how)))

    def set(self, value: Index) -> None:
        llvm.store(word(value).to(self._type).value, to_pointer(self.address))

    def update(self, how: str, value: Index) -> Scalar:
        """An atomic `add`, `max` or `xchg`; returns what was there."""
        operand = word(value).to(self._type).value
        return Scalar(
            llvm.atomicrmw(llvm.AtomicBinOp[how], to_pointer(self.address), operand, _ORDER)
        )

    def replace(self, expected: Index, value: Index) -> Scalar:
        """An atomic compare-and-swap; returns whether it swapped."""
        pointer, old, new = to_pointer(self.address), word(expected).value, word(value).value
        outcome = llvm.cmpxchg(pointer, old, new, _ORDER, _ORDER)
        return Scalar(llvm.extractvalue(types.integer(1), outcome, [1]), unsigned=True)


class Record:
    """A ctypes structure at an address. Its fields are cells."""

    def __init__(self, layout: type[ctypes.Structure], address: Scalar) -> None:
        self._layout, self.address = layout, address

    @classmethod
    def on_stack(cls, layout: type[ctypes.Structure], count: Index = 1) -> Record:
        return cls(layout, stack(word(count) * ctypes.sizeof(layout)))

    def __getitem__(self, number: Index) -> Record:
        return Record(self._layout, self.address + word(number) * ctypes.sizeof(self._layout))

    def __getattr__(self, name: str) -> Cell:
        field = getattr(self._layout, name)
        return Cell(self.address + field.offset, min(field.size, 8))


def stack(count: Index, element: ir.Type | None = None) -> Scalar:
    """Room for `count` elements, or bytes, until the function returns."""
    element = element or types.integer(8)
    return _to_address(llvm.alloca(pointer_type(), word(count).value, element, alignment=16))


def _is_new(name: str) -> bool:
    return name not in ir.SymbolTable(control.enclosing_module())


def _at_top() -> ir.InsertionPoint:
    return ir.InsertionPoint.at_block_begin(rewrite.body(control.enclosing_module()))


def static(name: str, content: bytes, is_constant: bool = False) -> Scalar:
    """The address of a global, which the first use defines. A variable starts a cache line."""
    if _is_new(name):
        with _at_top():
            llvm.GlobalOp(
                ir.Type.parse(f"!llvm.array<{len(content)} x i8>"),
                name,
                ir.Attribute.parse("#llvm.linkage<internal>"),
                constant=is_constant,
                value=ir.StringAttr.get(content),
                alignment=1 if is_constant else 64,
            )
    return _to_address(llvm.mlir_addressof(pointer_type(), name))


def string(text: str) -> Scalar:
    content = text.replace("\0", " ").encode() + b"\0"
    return static(f"text_{hashlib.sha256(content).hexdigest()}", content, is_constant=True)


def declare(name: str, arity: int, returns: int = 64) -> func.FuncOp:
    """A function of this process on words. `returns` is its result's width in bits."""
    if _is_new(name):
        signature = [word_type()] * arity, [types.integer(returns)]
        with _at_top():
            func.FuncOp(name, signature, visibility="private")
    return ir.SymbolTable(control.enclosing_module())[name]


def call_c(name: str, *arguments: Index, returns: int = 64) -> Scalar:
    return word(control.call(declare(name, len(arguments), returns), *map(word, arguments))[0])


def call_variadic(name: str, fixed: int, *arguments: Index) -> Scalar:
    """Calls a function such as printf, which has `fixed` parameters and returns an int."""
    prototype = ir.TypeAttr.get(ir.Type.parse(f"!llvm.func<i32 ({'i64, ' * fixed}...)>"))
    if _is_new(name):
        with _at_top():
            llvm.LLVMFuncOp(name, prototype)
    given = control.unwrap(map(word, arguments))
    op = llvm.CallOp(types.integer(32), given, [], [], callee=name, var_callee_type=prototype)
    return word(Scalar(op.result))


def new_reference(python_object: Scalar) -> Scalar:
    call_c("Py_IncRef", python_object)
    return python_object


def call_address(address: Scalar, *arguments: Index, returns: bool = True) -> Scalar:
    """Calls a function pointer on words. The result is 0 if it `returns` nothing."""
    operands = [to_pointer(address), *control.unwrap(map(word, arguments))]
    op = llvm.CallOp(word_type() if returns else None, operands, [], [])
    return Scalar(op.result) if returns else word(0)


def define(name: str, arity: int, body: control.Body, exported: bool = False) -> func.FuncOp:
    """A C function of `arity` words."""
    op = control.function(name, [word_type()] * arity, body, public=exported)
    if exported:
        # The engine wraps each external function, and would compile this one again inside that.
        op.attributes["no_inline"] = ir.UnitAttr.get()
    else:
        make_internal(op)
    return op


def make_internal(function: ir.Operation | ir.OpView) -> None:
    function.attributes["llvm.linkage"] = ir.Attribute.parse("#llvm.linkage<internal>")


def function_address(function: func.FuncOp) -> Scalar:
    reference = func.ConstantOp(function.type, function.name.value).result
    return _to_address(reinterpret(reference, pointer_type()))


def lowered_type(type_: ir.Type) -> ir.Type:
    """What convert-to-llvm makes of a type."""
    struct: Any = llvm.StructType
    if isinstance(type_, ir.MemRefType):
        per_dim = [ir.Type.parse(f"!llvm.array<{type_.rank} x i64>")] * 2 if type_.rank else []
        type_ = struct.get_literal([pointer_type(), pointer_type(), word_type(), *per_dim])
    elif isinstance(type_, ir.ComplexType):
        type_ = struct.get_literal([type_.element_type] * 2)
    return (
        types.shaped_like(type_, word_type()) if types.element_of(type_) == types.index() else type_
    )


def buffer_at(address: Scalar, type_: ir.Type, sizes: Sequence[Index]) -> Value:
    """The memory at `address` as a C-contiguous memref."""
    fields: dict[tuple[int, ...], Value] = {
        (0,): to_pointer(address),
        (1,): to_pointer(address),
        (2,): word(0).value,
    }
    stride = word(1)
    for axis in reversed(range(len(sizes))):
        fields |= {(3, axis): word(sizes[axis]).value, (4, axis): stride.value}
        stride = stride * word(sizes[axis])
    descriptor = llvm.mlir_poison(lowered_type(type_))
    for path, value in fields.items():
        descriptor = llvm.insertvalue(descriptor, value, list(path))
    return reinterpret(descriptor, type_)


def buffer_address(buffer: Value) -> Scalar:
    """Where a memref without an offset starts."""
    return word(Scalar(memref.extract_aligned_pointer_as_index(buffer)))


def element_offset(buffer: Value, at: Sequence[Value]) -> Scalar:
    _, offset, *layout = memref.ExtractStridedMetadataOp(buffer).results
    linear = Scalar(offset)
    for position, stride in zip(at, layout[len(layout) // 2 :]):
        linear += Scalar(position) * Scalar(stride)
    return linear


def element_address(buffer: Value, at: Sequence[Value] = ()) -> Scalar:
    """Where an element of any memref is; by default its first."""
    size = types.byte_size(types.element_of(buffer.type))
    return buffer_address(buffer) + word(element_offset(buffer, at)) * size


def byte_size(sizes: Sequence[Index], element: ir.Type) -> Scalar:
    """The bytes of an array, or a negative number if an i64 cannot hold them."""
    wide = types.integer(128)
    total = word(types.byte_size(element)).to(wide, unsigned=True)
    for size in sizes:
        total = (total * word(size).as_unsigned().to(wide)).min(1 << 63)
    return word(total)
