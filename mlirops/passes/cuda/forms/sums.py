"""Sums for a GPU, where no second try may be serial, and the host must not wait to ask for one."""

from __future__ import annotations

from typing import Any

from mlirops.dtypes import SHRINK
from mlirops.emit import control, gpu, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index
from mlirops.emit.tensors import Part, Window
from mlirops.emit.types import Value
from mlirops.passes.common.sum_blocks import OneSum, Stretch
from mlirops.passes.common.sum_passes import BlockedSum, Passes, Terms, mended, real_type
from mlirops.passes.match.sum_terms import Adder, is_not_finite


class Sum(BlockedSum):
    def stretches(
        self, target: Value, rows: Scalar, width: Scalar, body: Stretch, variant: str
    ) -> Value:
        """A thread takes a slab, or as many columns as one access moves."""
        is_slab = variant == "sum_slabs"
        lanes = gpu.lanes_for([tensors.element_type(self.operation.result)])

        def stretch(row: Scalar, span: tuple[Scalar, Scalar], whole: Value) -> list[Part]:
            window = Window([row * width + span[0]], [span[1]])
            return [(body(row, *span, window.of(whole)), window)]

        def slab(row: Scalar, whole: Value) -> list[Part]:
            return stretch(row, (index(0), width), whole)

        def columns(row: Scalar, tile: Scalar, whole: Value) -> list[Part]:
            return stretch(row, tensors.tile_of(tile, lanes, width), whole)

        if is_slab:
            return tensors.forall([rows], [target], slab, variant="blocks.slabs")[0]
        return tensors.forall([rows, width.ceil_div(lanes)], [target], columns, variant="blocks")[0]

    def each(self, target: Value, rows: Scalar, width: Scalar, body: OneSum) -> Value:
        def one(row: Scalar, number: Scalar, whole: Value) -> list[Part]:
            window = Window([row * width + number], [1])
            return [(body(row, number, window.of(whole)), window)]

        return tensors.forall([rows, width], [target], one, variant="blocks")[0]

    def checked(self, terms: Terms, result: Value) -> list[Value]:
        """Sums in 64 bits from the start."""
        reader, adder = terms.reader, terms.adder
        widening = reader._replace(apply=lambda at: [adder.widened(*reader.apply(at))])
        init = tensors.allocate([tensors.dim(result, 0)], types.integer(64))
        [sums] = Passes(Terms(terms.collapse, widening, Adder()), init, self)(init)
        return terms.narrowed(sums, result)

    def finite(self, terms: Terms, result: Value) -> Any:
        """The second try is always launched, and its threads read nothing unless it is needed."""
        word = types.integer(32)
        ordinary = constant(1, real_type(result)), tensors.allocate([], word)
        passes = Passes(terms, result, self, ordinary)
        [sums] = passes(result, *ordinary)

        def check(total: Scalar, seen: Scalar) -> list[Scalar]:
            return [seen | is_not_finite(total).to(word)]

        def mend() -> list[Value]:
            start = structured.fill(constant(0, word), tensors.allocate([], word))
            flag = structured.generic("i", [(sums, "i")], [(start, "")], check, "i", check=True)
            init = tensors.allocate([tensors.dim(sums, 0)], tensors.element_type(sums))
            return mended(sums, *passes(init, ordinary[0].like(SHRINK), *flag))

        return control.branch(terms.are_regrouped(result), mend, lambda: [sums])
