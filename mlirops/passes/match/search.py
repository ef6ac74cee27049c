"""An expanded search, and the steps that its variants are made of."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from mlirops.emit import control, rewrite, structured, tensors, types, vectors
from mlirops.emit.context import error_at
from mlirops.emit.lanes import count_truths
from mlirops.emit.scalar import Index, Scalar, constant, index
from mlirops.emit.types import Value


def single_step(passes: Index) -> structured.Access:
    """Has a fold take `passes` steps, 0 or 1, since a schedule cannot fuse across a branch."""
    return tensors.generate(index(passes), types.index(), lambda step: step), "s"


def _bounds_of(steps: ir.Operation) -> ir.Operation:
    """Canonicalization drops the op where the keys are their own bounds, so it is made again."""
    keys = steps.operands[0]
    if (op := rewrite.producer(keys)) is not None and "mlirops.bounds" in op.attributes:
        return op
    with rewrite.before(steps):
        init = tensors.empty(tensors.shape(keys), tensors.element_type(keys))
        [steps.operands[0]] = structured.elementwise([keys], [init], lambda x: [x], bounds=True)
    return _bounds_of(steps)


class Search:
    """An expanded search: bounds from keys, a fold over steps, and the op that finishes it."""

    def __init__(self, finish: ir.Operation) -> None:
        steps = rewrite.produced_by(structured.operands(finish)[0][-1], "linalg.generic")
        bounds = steps and _bounds_of(steps)
        start = steps and rewrite.produced_by(steps.operands[2], "linalg.fill")
        calls = rewrite.find(steps, "func.call") if steps else []
        if not (steps and bounds and start and len(calls) == 1):
            raise error_at(finish, "is marked as a search, but is not in its expanded form")
        self.bounds, self.start, self.steps, self.finish = bounds, start, steps, finish
        self._precedes = rewrite.body(rewrite.callee(calls[0]))
        self.descending = Scalar(calls[0].operands[2])
        *sorter, probe = rewrite.find(steps, "tensor.extract")
        self.table, self.has_sorter = probe.operands[0], bool(sorter)
        self.batched = tensors.rank(self.table) == 2
        self.loops = "rk" if self.batched else "k"

    def precedes(self, element: Scalar, bound: Scalar) -> Scalar:
        return rewrite.inline(self._precedes, [element, bound, self.descending])[0]

    def comparable(self, element: Scalar) -> Scalar:
        """An element as it is compared with a bound."""
        given, bound, _ = self._precedes.arguments
        [comparison] = rewrite.users(bound)
        return rewrite.evaluate(self._precedes, [comparison.operands[0]], {given: element})[0]

    def count(self, precede: Scalar, bits: int) -> Scalar:
        return count_truths(precede, bits)

    def count_in_node(self, array: Value, first: Scalar, bound: Scalar, fanout: int) -> Scalar:
        """Compares a key with a whole node at once."""
        row = [structured.position(0)] if self.batched else []
        node = vectors.load(array, [*row, first], fanout)
        return self.count(self.precedes(node, bound), bound.bits)

    def fold(
        self, mark: str, ins: Sequence[structured.Access], start: Value, step: control.Body
    ) -> Value:
        marks = {mark: ir.UnitAttr.get()}
        return structured.generic(self.loops + "s", ins, [(start, self.loops)], step, "s", **marks)[
            0
        ]

    def sweep(self, bounds: Value, ends: Value, start_of: control.Body) -> Value:
        """`start_of(passed, bound)` for each key, by how many `ends` it passes, many at a step."""

        def step(bound: Scalar, end: Scalar, passed: Scalar) -> list[Scalar]:
            return [passed + self.precedes(end, bound).as_unsigned().to(passed.type)]

        # As wide as the keys, so that a comparison's mask is added as it is.
        counter = types.integer(max(32, types.bits(tensors.element_type(bounds))))
        counts, init = (tensors.empty(tensors.shape(bounds), t) for t in (counter, types.index()))
        ins = [(bounds, self.loops), (ends, self.loops.replace("k", "s"))]
        counts = self.fold("sweep", ins, structured.fill(constant(0, counter), counts), step)
        [starts] = structured.elementwise(
            [counts, bounds], [init], lambda *at: [index(start_of(*at))], starts=True
        )
        return starts

    def finish_in_leaves(
        self, variant: str, bounds: Value, firsts: Value, fanout: int, passes: Index = 1
    ) -> list[Value]:
        """The last step, given where each key's node of the table begins. `passes` is 0 or 1."""

        def in_leaf(bound: Scalar, _: Scalar, first: Scalar) -> list[Scalar]:
            return [first + self.count_in_node(self.table, first, bound, fanout)]

        positions = self.fold("leaf", [(bounds, self.loops), single_step(passes)], firsts, in_leaf)
        return self.finish_as(variant, {self.steps.result: positions})

    def finish_as(self, variant: str, mapping: dict[Value, Value]) -> list[Value]:
        twin = rewrite.clone(self.finish, mapping)
        rewrite.mark(twin, "variant", variant)
        return list(twin.results)

    def binary(self, variant: str) -> list[Value]:
        mapping: dict[Value, Value] = {}
        for op in (self.bounds, self.start, self.steps):
            rewrite.inline_calls(rewrite.clone(op, mapping))
        return self.finish_as(variant, mapping)

    def replace(self, results: list[Value]) -> None:
        rewrite.replace(self.finish, results)
        rewrite.erase_unused([self.steps, self.start, self.bounds])
