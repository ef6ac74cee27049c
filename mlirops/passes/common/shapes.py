"""An abstract interpreter of expanded IR, which runs a program on shapes alone.

It knows an integer by its value and an array by its shape. None is whatever depends on the data.
So an op's shape rule is its expansion, and its checks raise here as they would there.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from mlir import ir

from mlirops.dialect.require import Require
from mlirops.emit import rewrite, types
from mlirops.emit.types import Value

Shape: TypeAlias = tuple[int | None, ...]


@dataclass(frozen=True)
class Holding:
    """An array of rank 0 whose integer is known."""

    number: int


# An integer, a `Shape`, a `Holding` or None. The value's type in the IR says which.
Known: TypeAlias = Any

_UNROLLED = 8  # iterations of a loop that are followed one by one
_SIGNED: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["index_cast", "extsi", "trunci"], int),
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": lambda a, b: a << b % 64,
    "shrsi": lambda a, b: a >> b % 64,
    "minsi": min,
    "maxsi": max,
    "divsi": lambda a, b: abs(a) // (abs(b) or 1) * (1 if (a < 0) == (b < 0) else -1),
    "remsi": lambda a, b: abs(a) % (abs(b) or 1) * (-1 if a < 0 else 1),
    "floordivsi": lambda a, b: a // (b or 1),
    "ceildivsi": lambda a, b: -(-a // (b or 1)),
}
_UNSIGNED: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["index_castui", "extui"], int),
    "shrui": lambda a, b: a >> b % 64,
    "minui": min,
    "maxui": max,
    "divui": lambda a, b: a // (b or 1),
    "remui": lambda a, b: a % (b or 1),
}
_ABSORBING = {"andi": 0, "muli": 0, "ori": -1}
_PREDICATES = "eq ne lt le gt ge lt le gt ge".split()  # the last four are unsigned
_FROM_SIZES = {
    *("tensor.empty", "tensor.generate", "bufferization.alloc_tensor", "memref.alloc"),
    *("tensor.expand_shape", "tensor.splat"),
}
_SAME_SHAPE = {"tensor.cast": 0, "bufferization.to_tensor": 0, "bufferization.to_buffer": 0}
_SAME_SHAPE |= {"tensor.insert": 1, "tensor.insert_slice": 1}


def result_shapes(function: ir.Operation, arguments: Sequence[Shape]) -> list[Shape]:
    return Interpreter().run(rewrite.body(function), arguments, is_sure=True)


def unknown(value: Value) -> Shape | None:
    if not isinstance(type_ := value.type, ir.RankedTensorType | ir.MemRefType):
        return None
    return tuple(None if size == types.DYNAMIC else size for size in type_.shape)


def _shape_only(known: Known) -> Known:
    return () if type(known) is Holding else known


def _join(a: Known, b: Known) -> Known:
    """What is known of a value that is one or the other."""
    if a == b:
        return a
    if isinstance(a, Holding) or isinstance(b, Holding):
        return ()
    return tuple(map(_join, a, b)) if isinstance(a, tuple) else None


def _with_sizes(value: Value, sizes: Sequence[int | None]) -> Shape:
    """The shape of `value`, whose dynamic dims are `sizes`."""
    given = iter(sizes)
    return tuple(next(given, None) if size is None else size for size in unknown(value) or ())


def _integer(op: ir.Operation, name: str, given: list[Known]) -> Known:
    """Integers are held as signed, so true is -1."""
    if name == "select":
        return _join(*given[1:]) if type(given[0]) is not int else given[1 if given[0] else 2]
    if name in _ABSORBING and _ABSORBING[name] in given:
        return _ABSORBING[name]
    type_ = op.result.type
    if None in given or not isinstance(type_, ir.IndexType | ir.IntegerType):
        return unknown(op.result)
    if (bits := types.bits(type_)) > 64:
        return None
    if name == "constant":
        number = int(rewrite.attribute(op, "value"))
    elif name in _SIGNED:
        number = _SIGNED[name](*given)
    else:
        width = types.bits(op.operands[0].type) if given else 0
        unsigned = [each % (1 << width) for each in given]
        if name == "cmpi":
            predicate = rewrite.attribute(op, "predicate")
            compare = getattr(operator, _PREDICATES[predicate])
            number = compare(*(unsigned if predicate >= 6 else given))
        elif name == "ctlz":
            number = width - unsigned[0].bit_length()
        elif name in _UNSIGNED:
            number = _UNSIGNED[name](*unsigned)
        else:
            return None
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


class Interpreter:
    """`is_sure` says that the code at hand would run whatever the data."""

    def __init__(self) -> None:
        self._known: dict[Value, Known] = {}
        self._calls: dict[object, list[Known]] = {}

    def run(self, block: ir.Block, arguments: Sequence[Known], is_sure: bool) -> list[Known]:
        known = self._known
        known.update(zip(block.arguments, arguments))
        *ops, last = rewrite.ops_of(block)
        for op in ops:
            given = [known[value] for value in op.operands]
            known.update(zip(op.results, self.results(op, op.name, given, is_sure)))
        return [known[value] for value in last.operands]

    def results(
        self, op: ir.Operation, name: str, given: list[Known], is_sure: bool
    ) -> Sequence[Known]:
        if name.startswith(("arith.", "math.")) and len(op.results) == 1:
            return [_integer(op, name.partition(".")[2], given)]
        if name == Require.name and is_sure and given[0] == 0:
            raise Require(op).failure.exception(given[1:])
        if name == "func.call":
            if (key := (rewrite.attribute(op, "callee"), is_sure, *given)) not in self._calls:
                self._calls[key] = self.run(rewrite.body(rewrite.callee(op)), given, is_sure)
            return self._calls[key]
        if name == "scf.if":
            return self._branch(op, given[0], is_sure)
        if name == "scf.for":
            return self._for(op, given[:3], tuple(given[3:]))
        if name == "scf.while":
            return self._while(op, tuple(given))
        if name == "llvm.intr.expect":
            return given[:1]
        if not op.results:
            return []
        given = given if name == "tensor.extract" else [_shape_only(each) for each in given]
        if name == "scf.forall" or (name.startswith("linalg.") and len(op.regions)):
            return given[-len(op.results) :]
        return self._array_op(op, name, given) or list(map(unknown, op.results))

    def _branch(self, op: ir.Operation, condition: int | None, is_sure: bool) -> Sequence[Known]:
        arms = [list(region.blocks) for region in op.regions]
        if condition is not None:
            return [x for block in arms[not condition] for x in self.run(block, [], is_sure)]
        results = [tuple(self.run(block, [], False)) for arm in arms for block in arm]
        return _join(*results) if op.results else []

    def _for(self, op: ir.Operation, bounds: list[Known], carried: Known) -> Sequence[Known]:
        body = rewrite.body(op)
        # A negative bound would be a large one in an unsigned loop.
        if None not in bounds and min(bounds) >= 0 and bounds[2] and not range(*bounds)[2:]:
            for number in range(*bounds):
                carried = self.run(body, [number, *carried], False)
            return list(carried)
        while carried != (joined := _join(carried, (*self.run(body, [None, *carried], False),))):
            carried = joined
        return list(carried)

    def _while(self, op: ir.Operation, carried: Known) -> Sequence[Known]:
        """Follows the first iterations while it knows that they run, and then all at once."""
        before, after = (region.blocks[0] for region in op.regions)
        for _ in range(_UNROLLED):
            goes_on, *results = self.run(before, carried, False)
            if goes_on == 0:
                return results
            if goes_on is None:
                break
            carried = tuple(self.run(after, results, False))
        while True:
            results = self.run(before, carried, False)[1:]
            if carried == (carried := _join(carried, tuple(self.run(after, results, False)))):
                return results

    @staticmethod
    def _array_op(op: ir.Operation, name: str, given: list[Known]) -> list[Known] | None:
        result = op.results[0]
        if name == "tensor.extract" and type(given[0]) is Holding:
            return [given[0].number]
        if name in ("tensor.dim", "memref.dim"):
            return [given[0][given[1]] if given[1] in range(len(given[0] or ())) else None]
        if (static := unknown(result)) is None:
            return None
        if name in _SAME_SHAPE:
            pairs = zip(static, given[_SAME_SHAPE[name]] or static)
            return [tuple(known if size is None else size for size, known in pairs)]
        if name in _FROM_SIZES and all(not isinstance(each, tuple) for each in given[1:]):
            return [_with_sizes(result, given[len(given) - static.count(None) :])]
        if name in ("tensor.extract_slice", "memref.subview"):
            offsets = ir.DenseI32ArrayAttr(op.attributes["operandSegmentSizes"])[1]
            return [_with_sizes(result, given[1 + offsets :])]
        if name in ("tensor.collapse_shape", "memref.collapse_shape"):
            groups = [
                [given[0][axis] for axis in g] for g in rewrite.attribute(op, "reassociation")
            ]
            return [tuple(None if None in group else math.prod(group) for group in groups)]
        return None
