"""Sums for a GPU, where no second try may be serial, and the host must not wait to ask for one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mlir import ir

from mlirops.dtypes import SHRINK
from mlirops.emit import control, gpu, structured, tensors, types
from mlirops.emit.scalar import Scalar, constant, index, select
from mlirops.emit.tensors import Part, Window
from mlirops.emit.types import Value
from mlirops.passes.common.sum_blocks import BLOCK, OneSum, Stretch
from mlirops.passes.common.sum_passes import (
    BlockedSum,
    Passes,
    Terms,
    finite_one,
    mended,
    real_type,
)
from mlirops.passes.cuda.tuning import TUNING
from mlirops.passes.match.sum_terms import Adder, add, is_not_finite, on_parts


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

    def wrapping(self, terms: Terms, result: Value) -> Any:
        return _unless_short(terms, result, lambda: Passes(terms, result, self)(result))

    def checked(self, terms: Terms, result: Value) -> list[Value]:
        """Sums in 64 bits from the start."""
        reader, adder = terms.reader, terms.adder
        widening = reader._replace(apply=lambda at: [adder.widened(*reader.apply(at))])
        init = tensors.allocate([tensors.dim(result, 0)], types.integer(64))
        [sums] = self.wrapping(Terms(terms.collapse, widening, Adder()), init)
        return terms.narrowed(sums, result)

    def finite(self, terms: Terms, result: Value) -> Any:
        return _unless_short(terms, result, lambda: self._twice(terms, result))

    def _twice(self, terms: Terms, result: Value) -> Any:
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


def _unless_short(terms: Terms, result: Value, by_passes: control.Body) -> Any:
    """Short rows would leave most of a warp idle, and a second try would rival the first."""
    step = terms.collapse.next_pass(terms.collapse.sizes)
    is_float = not isinstance(tensors.element_type(result), ir.IntegerType)
    retries = terms.are_regrouped(result) & is_float
    is_short = select(
        step.inner.eq(1),
        step.length < TUNING.sum_warp_from_terms,
        retries & (step.length < TUNING.sum_passes_from_terms),
    )

    def total(first: Scalar, change: Callable[[Scalar], Scalar] = lambda x: x) -> Scalar:
        def term(number: Scalar) -> Scalar:
            return change(terms.reader.load(terms.reader.arrays, first + number * step.inner))

        def block(start: Scalar) -> Scalar:
            end, begun = (start + BLOCK).min(step.length), terms.adder.first(term(start))
            found: Scalar = control.fold(start + 1, end, [begun], lambda n, x: [add(x, term(n))])[0]
            return found

        more = lambda start, so_far: [add(so_far, block(start))]  # noqa: E731
        found: Scalar = control.fold(BLOCK, step.length, [block(index(0))], more, BLOCK)[0]
        return found

    def by_threads() -> list[Value]:
        sums = tensors.buffer([tensors.dim(result, 0)], tensors.element_type(result))
        with gpu.each("thread", "short_sums", step.outer, step.inner) as (row, column):
            first = row * step.length * step.inner + column
            tensors.store(plain := total(first), sums, at := row * step.inner + column)
            if is_float:
                with control.when(retries & is_not_finite(plain)):
                    shrunk = total(first, functools.partial(on_parts, lambda x: x * SHRINK))
                    tensors.store(finite_one(plain, shrunk), sums, at)
        return [tensors.as_tensor(sums)]

    return control.branch(step.is_last & is_short, by_threads, by_passes)
