"""Numbers with Python's operators. The same code emits scalars or vectors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from mlir import ir
from mlir.dialects import arith, math, vector
from mlir.dialects import complex as complex_

from mlirops.emit import types
from mlirops.emit.types import Value

Builder: TypeAlias = Callable[..., Any]


def _arith(name: str, result: ir.Type, operands: list[Value], **attributes: ir.Attribute) -> Value:
    """For the commonest ops, since the generated builders take twice as long."""
    return ir.Operation.create(f"arith.{name}", [result], operands, attributes).result


def _binary(
    signed: str, unsigned: str | None = None, real: str | None = None
) -> Callable[[Scalar, Operand], Scalar]:
    def emit(a: Scalar, b: Operand) -> Scalar:
        name = real if a.is_float else (a.unsigned and unsigned) or signed
        assert name is not None, f"not defined for {a.type}"
        a, b = _unify(a, b)
        return Scalar(_arith(name, a.type, [a.value, b.value]), a.unsigned)

    return emit


def _reflected(op: Callable[[Scalar, Operand], Scalar]) -> Callable[[Scalar, float], Scalar]:
    return lambda b, a: op(b.like(a), b)


def _comparison(signed: str, unsigned: str, real: str) -> Callable[[Scalar, Operand], Scalar]:
    def emit(a: Scalar, b: Operand) -> Scalar:
        a, b = _unify(a, b)
        if a.is_float:
            return Scalar(arith.cmpf(arith.CmpFPredicate[real], a.value, b.value), True)
        predicate = arith.CmpIPredicate[unsigned if a.unsigned else signed]
        return Scalar(arith.cmpi(predicate, a.value, b.value), True)

    return emit


class Scalar:
    """An SSA number, or a vector of them. `//` and `%` round towards zero."""

    def __init__(self, value: Value, unsigned: bool = False) -> None:
        self.value: Value = value
        self.unsigned = unsigned

    @property
    def type(self) -> ir.Type:
        return self.value.type

    @property
    def is_float(self) -> bool:
        return types.is_float(self.type)

    @property
    def bits(self) -> int:
        return types.bits(self.type)

    @property
    def lanes(self) -> int | None:
        return type_.shape[0] if isinstance(type_ := self.value.type, ir.VectorType) else None

    def like(self, number: float) -> Scalar:
        return Scalar(constant(number, self.type).value, self.unsigned)

    def as_unsigned(self, unsigned: bool = True) -> Scalar:
        return Scalar(self.value, unsigned)

    __add__ = _binary("addi", real="addf")
    __sub__ = _binary("subi", real="subf")
    __mul__ = _binary("muli", real="mulf")
    __truediv__ = _binary("divf", real="divf")
    __floordiv__ = _binary("divsi", "divui")
    __mod__ = _binary("remsi", "remui", "remf")
    __and__ = _binary("andi")
    __or__ = _binary("ori")
    __xor__ = _binary("xori")
    __lshift__ = _binary("shli")
    __rshift__ = _binary("shrsi", "shrui")
    __radd__ = _reflected(__add__)
    __rsub__ = _reflected(__sub__)
    __rmul__ = _reflected(__mul__)
    __rfloordiv__ = _reflected(__floordiv__)
    __rlshift__ = _reflected(__lshift__)
    min = _binary("minsi", "minui")
    max = _binary("maxsi", "maxui")
    __lt__ = _comparison("slt", "ult", "OLT")
    __le__ = _comparison("sle", "ule", "OLE")
    __gt__ = _comparison("sgt", "ugt", "OGT")
    __ge__ = _comparison("sge", "uge", "OGE")
    eq = _comparison("eq", "eq", "OEQ")
    ne = _comparison("ne", "ne", "UNE")

    def __neg__(self) -> Scalar:
        return Scalar(arith.negf(self.value)) if self.is_float else 0 - self

    def __invert__(self) -> Scalar:
        return self ^ -1

    def __abs__(self) -> Scalar:
        if self.unsigned:
            return self
        return Scalar(math.absf(self.value)) if self.is_float else self.max(-self)

    def __bool__(self) -> bool:
        raise TypeError("a Scalar has no value at compile time; use select or control.when")

    def is_nonzero(self) -> Scalar:
        if isinstance(self.type, ir.ComplexType):
            return Scalar(complex_.re(self.value)).ne(0) | Scalar(complex_.im(self.value)).ne(0)
        return self.ne(0)

    def is_nan(self) -> Scalar:
        return self.ne(self)

    def is_finite(self) -> Scalar:
        return abs(self.to(types.real(max(32, self.bits)))) < float("inf")

    def ceil_div(self, divisor: Operand) -> Scalar:
        """Divides and rounds up. Only for sizes, which are never negative."""
        return ((self + divisor - 1).as_unsigned() // divisor).as_unsigned(False)

    def floor_div(self, divisor: int) -> Scalar:
        """Rounds down, for a positive `divisor`. Upstream's floordivsi is wrong beyond 64 bits."""
        quotient = self // divisor
        return select(quotient * divisor > self, quotient - 1, quotient)

    def bit_length(self) -> Scalar:
        return self.bits - Scalar(math.ctlz(self.value))

    def bitcast(self, element: ir.Type, unsigned: bool = False) -> Scalar:
        return Scalar(arith.bitcast(types.shaped_like(self.type, element), self.value), unsigned)

    def to(self, element: ir.Type, unsigned: bool = False) -> Scalar:
        """Converts as C does; a float must be in the range of the integer that it becomes."""
        source = types.element_of(self.type)
        if source == element:
            return Scalar(self.value, unsigned)
        widens = types.bits(element) > self.bits
        build: Builder
        if self.is_float and types.is_float(element):
            build = arith.extf if widens else arith.truncf
        elif self.is_float:
            build = arith.fptoui if unsigned else arith.fptosi
        elif types.is_float(element):
            build = arith.uitofp if self.unsigned else arith.sitofp
        elif types.index() in (source, element):
            build = arith.index_castui if self.unsigned else arith.index_cast
        else:
            build = (arith.extui if self.unsigned else arith.extsi) if widens else arith.trunci
        return Scalar(build(types.shaped_like(self.type, element), self.value), unsigned)

    def broadcast(self, lanes: int | None) -> Scalar:
        """The same number in each of `lanes`, unless this is a vector already."""
        if lanes is None or self.lanes:
            return self
        broadcast = vector.broadcast(ir.VectorType.get([lanes], self.type), self.value)
        return Scalar(broadcast, self.unsigned)


Operand: TypeAlias = Scalar | float
Index: TypeAlias = Scalar | int


def number_attribute(number: float, element: ir.Type) -> ir.Attribute:
    if types.is_float(element):
        return ir.FloatAttr.get(element, number)
    if (bits := types.bits(element)) > 64:
        return ir.Attribute.parse(f"{int(number)} : {element}")  # the builder stops at 64 bits
    half = 1 << (bits - 1)
    return ir.IntegerAttr.get(element, (int(number) + half) % (2 * half) - half)


def from_attribute(attribute: Any) -> Scalar:
    return Scalar(_arith("constant", attribute.type, [], value=attribute))


def constant(number: float, type_: ir.Type) -> Scalar:
    if isinstance(type_, ir.ComplexType):
        parts = (constant(part, type_.element_type).value for part in (number, 0))
        return Scalar(complex_.create_(type_, *parts))
    attribute = number_attribute(number, types.element_of(type_))
    if isinstance(type_, ir.VectorType):
        attribute = ir.DenseElementsAttr.get_splat(type_, attribute)
    return from_attribute(attribute)


def boolean(truth: bool) -> Scalar:
    return constant(truth, types.integer(1)).as_unsigned()


def index(number: Index) -> Scalar:
    if isinstance(number, Scalar):
        return number.to(types.index())
    return constant(number, types.index())


def lanes_among(numbers: Iterable[Scalar]) -> int | None:
    """The lanes of the first vector among `numbers`; None if there is none."""
    return next((each.lanes for each in numbers if each.lanes), None)


def _unify(a: Operand, b: Operand) -> tuple[Scalar, Scalar]:
    if not isinstance(a, Scalar):
        a = b.like(a) if isinstance(b, Scalar) else index(int(a))
    if not isinstance(b, Scalar):
        b = a.like(b)
    return (a, b) if a.type == b.type else (a.broadcast(b.lanes), b.broadcast(a.lanes))


def select(condition: Scalar, then: Operand, otherwise: Operand) -> Scalar:
    a, b = (side.broadcast(condition.lanes) for side in _unify(then, otherwise))
    return Scalar(arith.select(condition.value, a.value, b.value), a.unsigned)


def call_math(name: str, *operands: Scalar) -> Scalar:
    """An op of the math dialect."""
    return Scalar(getattr(math, name)(*(operand.value for operand in operands)))
