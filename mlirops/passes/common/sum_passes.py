"""mlirops.collapse_sum in blocks, for both targets.

Which dims are summed is known only at run time. So the op is a loop of passes, each of which sums
blocks along one dim of (outer, length, inner). Short blocks keep the error as low as pairwise.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from mlir import ir

from mlirops.dialect import fusion
from mlirops.dialect.collapse_sum import CollapseSum, require_sums_fit
from mlirops.dtypes import SHRINK
from mlirops.emit import closures, control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Scalar, boolean, constant, index, select
from mlirops.emit.types import Value
from mlirops.passes.common.sum_blocks import BLOCK, RUNS_AT_ONCE, Blocks, Loops, Watch
from mlirops.passes.match.sum_terms import Adder, is_not_finite, on_parts

_ROW_BLOCK = 64 * BLOCK  # a row is summed in up to 64 lanes
_IN_ORDER_BELOW = 8  # NumPy adds fewer floats one after another, as a pass does


class _Pass(NamedTuple):
    outer: Scalar
    length: Scalar
    inner: Scalar
    block: Scalar
    sizes_after: list[Scalar]
    is_last: Scalar


class Collapse:
    """The dims of the input, and whether each is summed."""

    def __init__(self, sizes: Sequence[Scalar], summed: Sequence[Scalar], row_block: int) -> None:
        self.sizes, self.summed, self._row_block = list(sizes), summed, row_block
        for axis in range(1, len(sizes)):  # neighbours that are both summed become one dim
            both, (a, b) = summed[axis - 1] & summed[axis], self.sizes[axis - 1 : axis + 1]
            self.sizes[axis - 1 : axis + 1] = select(both, 1, a), select(both, a * b, b)

    def _left_to_sum(self, sizes: Sequence[Scalar]) -> list[Scalar]:
        return [select(summed, size, 1) for summed, size in zip(self.summed, sizes)]

    def next_pass(self, sizes: Sequence[Scalar]) -> _Pass:
        """Plans a pass over the longest summed dim, which leaves the fewest partial sums."""
        length, summed = index(1), self.summed
        chosen: list[Scalar] = []
        for size in self._left_to_sum(sizes):
            is_longer = size > length
            chosen, length = [*(each & ~is_longer for each in chosen), is_longer], length.max(size)
        # Flags, unlike an axis's number, stay known to `prune` when only some sizes are.
        is_idle = length.eq(1)
        follows = list(itertools.accumulate(chosen, operator.or_, initial=boolean(False)))
        leads = list(itertools.accumulate(chosen[::-1], operator.or_, initial=boolean(False)))[::-1]
        outer = tensors.product([select(is_outer, n, 1) for is_outer, n in zip(leads[1:], sizes)])
        inner = tensors.product(
            [select(x | is_idle & ~s, n, 1) for x, s, n in zip(follows, summed, sizes)]
        )
        block = select(inner.eq(1), self._row_block, index(RUNS_AT_ONCE * BLOCK))
        after = [select(is_chosen, n.ceil_div(block), n) for is_chosen, n in zip(chosen, sizes)]
        done = (size.eq(1) for size in self._left_to_sum(after))
        return _Pass(
            outer, length, inner, block, after, functools.reduce(operator.and_, done, boolean(True))
        )


class BlockedSum(CollapseSum, Loops):
    """Each target's subclass has its loops."""

    def expand(self) -> None:
        given = self.operation.operands[0]
        reader = fusion.producers(self.operation, [given])
        sizes = list(map(index, tensors.shape(reader.arrays[0])))
        target, summed = self.checked_target(sizes)
        element = tensors.element_type(given)
        sources = [tensors.flatten(array) for array in reader.arrays]
        init = tensors.flatten(tensors.allocate(target, element))
        collapse = Collapse(sizes, summed, BLOCK if types.is_complex(element) else _ROW_BLOCK)
        is_integer = isinstance(element, ir.IntegerType)
        adder = Adder(self.get("overflow"), self.get("seeded", False) and not is_integer)

        def emit(result: Value, *arrays: Value) -> Any:
            terms = Terms(collapse, reader._replace(arrays=list(arrays)), adder)
            if adder.overflow:
                return self.checked(terms, result)
            return (self.wrapping if is_integer else self.finite)(terms, result)

        [flat] = control.branch(
            tensors.product(sizes).eq(0),
            lambda: [structured.fill(constant(0, element), init)],
            lambda: self.outline(emit, init, *sources),
        )
        self.replace([tensors.unflatten(flat, target)])
        rewrite.erase_unused(reader.ops)

    def wrapping(self, terms: Terms, result: Value) -> Any:
        return Passes(terms, result, self)(result)

    def checked(self, terms: Terms, result: Value) -> Any:
        """Sums in 32 bits, and again in 64 if a partial sum did not fit."""
        watch = Watch.start(boolean(True))
        [sums] = Passes(terms, result, self, watch=watch)(result)
        return control.branch(
            watch.has_seen_any(),
            lambda: terms.narrowed(terms.serial_sums(tensors.dim(result, 0)), sums),
            lambda: [sums],
        )

    def finite(self, terms: Terms, result: Value) -> Any:
        """Sums floats, and again on a smaller scale if a sum is not finite."""
        one, watch = constant(1, real_type(result)), Watch.start(terms.are_regrouped(result))
        passes, element = Passes(terms, result, self, [one], watch), tensors.element_type(result)

        def attempt(scale: Scalar, target: Value, plain: Value) -> list[control.Carried]:
            """Gives the next scale, or 0. As a loop, the passes are compiled only once."""
            [sums] = passes(target, scale)

            def set_aside() -> list[control.Carried]:
                copy = structured.copy(sums, tensors.allocate([tensors.dim(sums, 0)], element))
                return [scale.like(SHRINK), copy]

            retries = scale.eq(1) & watch.has_seen_any()
            scale, plain = control.branch(retries, set_aside, lambda: [scale.like(0), plain])
            return [scale, sums, plain]

        start: list[control.Carried] = [one, result, tensors.allocate([index(0)], element)]
        _, sums, plain = control.repeat(start, lambda scale, *_: scale.ne(0), attempt)
        return control.branch(watch.has_seen_any(), lambda: mended(plain, sums), lambda: [sums])


def finite_one(plain: Scalar, shrunk: Scalar) -> Scalar:
    """The plain sum if it is finite, and else that of shrunk terms, grown back."""

    def better(first: Scalar, second: Scalar) -> Scalar:
        return select(is_not_finite(first), second * (1 / SHRINK), first)

    return on_parts(better, plain, shrunk)


def mended(plain: Value, shrunk: Value) -> list[Value]:
    ins, outs = [(plain, "i")], [(shrunk, "i")]
    return structured.generic("i", ins, outs, lambda *pair: [finite_one(*pair)])


def real_type(array: Value) -> ir.Type:
    element = tensors.element_type(array)
    return element.element_type if isinstance(element, ir.ComplexType) else element


class Terms(NamedTuple):
    """What is summed, and how. The reader's arrays are flat."""

    collapse: Collapse
    reader: fusion.Elementwise
    adder: Adder

    def are_regrouped(self, result: Value) -> Scalar:
        opening = self.collapse.next_pass(self.collapse.sizes)
        floats = opening.length * (2 if tensors.any_complex([result]) else 1)
        return ~opening.is_last | (floats >= _IN_ORDER_BELOW)

    def serial_sums(self, count: Scalar) -> Value:
        """In 64 bits. It is rarely needed, so it is a plain loop that compiles quickly."""
        sizes, summed = [index(1), *self.collapse.sizes], [boolean(True), *self.collapse.summed]
        word, width = types.integer(64), sizes[-1]
        sums = structured.fill(constant(0, word), tensors.buffer([count], word))
        with control.loop(0, tensors.product(sizes[:-1])) as row, control.loop(0, width) as column:
            position = index(0)
            for at, size, is_summed in zip(
                [*tensors.unravel(row, sizes[:-1]), column], sizes, summed
            ):
                position = select(is_summed, position, position * size + at)
            term = self.adder.widened(self.reader.load(self.reader.arrays, row * width + column))
            tensors.store(tensors.load(sums, position) + term, sums, position)
        return tensors.as_tensor(sums)

    def narrowed(self, sums: Value, result: Value) -> list[Value]:
        """Raises unless all of the 64-bit `sums` fit."""
        require_sums_fit(sums, self.adder.is_unsigned)
        return structured.elementwise([sums], [result], lambda x: [x.to(types.integer(32))])


class Passes:
    """Only the first pass reads the input, and only the last writes the result.

    A pass over floats takes a scale for its terms. After that may come a 0-d array, which is 0 if
    nothing will use a pass whose scale is not 1. `neutral` has the values for an ordinary pass.
    """

    def __init__(
        self,
        terms: Terms,
        like: Value,
        loops: Loops,
        neutral: Sequence[control.Carried] = (),
        watch: Watch | None = None,
    ) -> None:
        self._terms, self._neutral, self._watch = terms, neutral, watch
        self._loops = loops
        self._first = self._later = self._define(terms.reader, like)
        if terms.reader.ops or terms.reader.arrays[0].type != like.type:
            self._later = self._define(fusion.Elementwise([like], list, []), like)

    def _define(self, reader: fusion.Elementwise, like: Value) -> control.Body:
        adder, count = self._terms.adder, len(reader.arrays)

        def emit(outer: Scalar, length: Scalar, inner: Scalar, block: Scalar, *rest: Any) -> Any:
            target, sources, options = rest[0], rest[1 : 1 + count], rest[1 + count :]

            def read(elements: Sequence[Scalar]) -> Scalar:
                [term] = reader.apply(elements)
                return on_parts(lambda part: part * options[0], term) if options else term

            def to_read(size: Scalar) -> Scalar:
                if len(options) < 2:
                    return size
                return select(options[0].eq(1) | tensors.load(options[1]).ne(0), size, 0)

            sizes = outer, length, length.ceil_div(block)
            blocks = Blocks(self._loops, read, to_read, adder, self._watch, target, sources, *sizes)
            return blocks.emit(inner, block)

        taken = [each.type for each in (like, *reader.arrays, *self._neutral)]
        return closures.define("sum_blocks", [types.index()] * 4 + taken, emit)

    def __call__(self, result: Value, *options: control.Carried) -> Any:
        collapse = self._terms.collapse
        opening = collapse.next_pass(collapse.sizes)

        def init(step: _Pass) -> Value:
            size = tensors.product(step.sizes_after)
            return tensors.allocate([size], tensors.element_type(result))

        def first(target: Value) -> Any:
            return self._first(*opening[:4], target, *self._terms.reader.arrays, *options)

        def middle(partial: Value, *sizes: Scalar) -> list[control.Carried]:
            step = collapse.next_pass(sizes)
            return [
                *self._later(*step[:4], init(step), partial, *self._neutral),
                *step.sizes_after,
            ]

        def several() -> Any:
            start = [*first(init(opening)), *opening.sizes_after]
            partial, *sizes = control.repeat(
                start, lambda _, *n: ~collapse.next_pass(n).is_last, middle
            )
            return self._later(*collapse.next_pass(sizes)[:4], result, partial, *self._neutral)

        return control.branch(opening.is_last, lambda: first(result), several)
