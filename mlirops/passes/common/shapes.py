"""The shapes of a program's results, from its expanded IR alone.

The interpreter knows an integer by its value and an array by its shape. None is whatever depends
on the data. So an op's shape rule is its expansion, and its checks raise here as they would there.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mlir import ir

from mlirops.dialect.require import Require
from mlirops.emit import rewrite, types
from mlirops.emit.types import Value

Shape: TypeAlias = tuple[int | None, ...]

_WORD = 1 << 64
_ARITHMETIC: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["index_cast", "index_castui", "extui", "extsi"], int),
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "minsi": min,
    "maxsi": max,
    "minui": lambda a, b: min(a % _WORD, b % _WORD),
    "maxui": lambda a, b: max(a % _WORD, b % _WORD),
    "divui": lambda a, b: a % _WORD // (b % _WORD or 1),
    "remui": lambda a, b: a % _WORD % (b % _WORD or 1),
    "divsi": lambda a, b: abs(a) // (abs(b) or 1) * (1 if (a < 0) == (b < 0) else -1),
    "floordivsi": lambda a, b: a // (b or 1),
    "ceildivsi": lambda a, b: -(-a // (b or 1)),
}
_PREDICATES = "eq ne lt le gt ge lt le gt ge".split()  # the last four are unsigned
_FROM_SIZES = {
    *("tensor.empty", "tensor.generate", "bufferization.alloc_tensor", "memref.alloc"),
    *("tensor.expand_shape", "tensor.splat"),
}
_SAME_SHAPE = {"tensor.cast": 0, "bufferization.to_tensor": 0, "bufferization.to_buffer": 0}
_SAME_SHAPE |= {"tensor.insert": 1, "tensor.insert_slice": 1}


def result_shapes(function: ir.Operation, arguments: Sequence[Shape]) -> list[Shape]:
    return _Interpreter().run(rewrite.body(function), arguments, is_sure=True)


def _unknown(value: Value) -> Any:
    if not isinstance(value.type, ir.ShapedType):
        return None
    return tuple(None if size == types.DYNAMIC else size for size in value.type.shape)


def _either(a: Any, b: Any) -> Any:
    if isinstance(a, tuple):
        return tuple(map(_either, a, b))
    return a if a == b else None


def _with_sizes(value: Value, sizes: Sequence[int | None]) -> Shape:
    """The shape of `value`, whose dynamic dims are `sizes`."""
    given = iter(sizes)
    return tuple(next(given) if size is None else size for size in _unknown(value))


def _integer(op: ir.Operation, given: list[Any]) -> Any:
    name = op.name.removeprefix("arith.")
    if name == "select":
        return _either(*given[1:]) if given[0] is None else given[2 - given[0]]
    if None in given or not isinstance(op.result.type, ir.IndexType | ir.IntegerType):
        return _unknown(op.result)
    if name == "constant":
        number = int(rewrite.attribute(op, "value")) if types.bits(op.result.type) <= 64 else None
    elif name == "cmpi":
        predicate = rewrite.attribute(op, "predicate")
        compared = [each % _WORD for each in given] if predicate >= 6 else given
        number = getattr(operator, _PREDICATES[predicate])(*compared)
    else:
        number = _ARITHMETIC[name](*given) if name in _ARITHMETIC else None
    return number % 2 if number is not None and types.bits(op.result.type) == 1 else number


class _Interpreter:
    """`is_sure` says that the code at hand would run whatever the data."""

    def __init__(self) -> None:
        self._known: dict[Value, Any] = {}

    def run(self, block: ir.Block, arguments: Sequence[Any], is_sure: bool) -> list[Any]:
        self._known.update(zip(block.arguments, arguments))
        *ops, last = rewrite.ops_of(block)
        for op in ops:
            given = [self._known[value] for value in op.operands]
            self._known.update(zip(op.results, self._results(op, given, is_sure)))
        return [self._known[value] for value in last.operands]

    def _results(self, op: ir.Operation, given: list[Any], is_sure: bool) -> Sequence[Any]:
        if op.name == Require.name and is_sure and given[0] == 0:
            raise Require(op).failure.exception(given[1:])
        if op.name == "func.call":
            return self.run(rewrite.body(rewrite.callee(op)), given, is_sure)
        if op.name == "scf.if":
            return self._branch(op, given[0], is_sure)
        if op.name in ("scf.for", "scf.while"):
            return self._loop(op, given)
        if not op.results:
            return []
        if op.name == "scf.forall" or op.name.startswith("linalg."):
            return given[-len(op.results) :]
        if op.name.startswith("arith.") and len(op.results) == 1:
            return [_integer(op, given)]
        return self._array_op(op, given) or list(map(_unknown, op.results))

    def _branch(self, op: ir.Operation, condition: int | None, is_sure: bool) -> Sequence[Any]:
        arms = [list(region.blocks) for region in op.regions]
        if condition is not None:
            return [x for block in arms[1 - condition] for x in self.run(block, [], is_sure)]
        return _either(*(tuple(self.run(arm[0], [], False)) for arm in arms)) if op.results else []

    def _loop(self, op: ir.Operation, given: list[Any]) -> Sequence[Any]:
        """What holds after any number of iterations."""
        carried = tuple(given[3:] if op.name == "scf.for" else given)
        results: Sequence[Any] = carried
        while op.results:
            if op.name == "scf.for":
                following = self.run(rewrite.body(op), [None, *carried], False)
            else:
                results = self.run(rewrite.body(op), carried, False)[1:]
                following = self.run(op.regions[1].blocks[0], results, False)
            if carried == (carried := _either(carried, tuple(following))):
                break
        return carried if op.name == "scf.for" else results

    @staticmethod
    def _array_op(op: ir.Operation, given: list[Any]) -> list[Any] | None:
        result = op.results[0]
        if op.name in ("tensor.dim", "memref.dim"):
            return [given[0][given[1]] if given[1] in range(len(given[0])) else None]
        if op.name in _SAME_SHAPE:
            pairs = zip(_unknown(result), given[_SAME_SHAPE[op.name]])
            return [tuple(known if static is None else static for static, known in pairs)]
        if op.name in _FROM_SIZES:
            return [_with_sizes(result, given[len(given) - _unknown(result).count(None) :])]
        if op.name == "tensor.extract_slice":
            offsets = ir.DenseI32ArrayAttr(op.attributes["operandSegmentSizes"])[1]
            return [_with_sizes(result, given[1 + offsets :])]
        if op.name == "tensor.collapse_shape":
            groups = [
                [given[0][axis] for axis in g] for g in rewrite.attribute(op, "reassociation")
            ]
            return [tuple(None if None in group else math.prod(group) for group in groups)]
        return None
