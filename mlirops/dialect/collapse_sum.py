"""mlirops.collapse_sum: the sum over the dims that a broadcast would add or stretch.

Which dims those are is known only at run time. So the op is a loop of passes, each of which sums
blocks along one dim of (outer, length, inner). Short blocks keep the error as low as pairwise.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from mlir.dialects import complex as complex_

from mlirops.dialect import fusion
from mlirops.dialect.op import AttributeRule, Op
from mlirops.dialect.require import require
from mlirops.emit import closures, control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, boolean, constant, index, select
from mlirops.emit.tensors import Window
from mlirops.emit.types import Value

_BLOCK = 16  # terms that are added one after another
_ROW_BLOCK = 64 * _BLOCK  # a row is summed in up to 64 lanes
_COLUMNS_PER_TASK = 4096
_FEWEST_COLUMNS, _FEWEST_TASKS = 512, 4
_RUNS_AT_ONCE = 8
_SMALL_SLAB = 2 * _BLOCK  # so that each of its columns is one block


class _Pass(NamedTuple):
    outer: Scalar
    length: Scalar
    inner: Scalar
    block: Scalar
    sizes_after: list[Scalar]
    is_last: Scalar


class _Collapse:
    """The dims of the input, and whether each is summed."""

    def __init__(self, sizes: Sequence[Scalar], summed: Sequence[Scalar], row_block: int) -> None:
        self.sizes, self._summed, self._row_block = list(sizes), summed, row_block
        for axis in range(1, len(sizes)):  # neighbours that are both summed become one dim
            both, (a, b) = summed[axis - 1] & summed[axis], self.sizes[axis - 1 : axis + 1]
            self.sizes[axis - 1 : axis + 1] = select(both, 1, a), select(both, a * b, b)

    def _left_to_sum(self, sizes: Sequence[Scalar]) -> list[Scalar]:
        return [select(summed, size, 1) for summed, size in zip(self._summed, sizes)]

    def next_pass(self, sizes: Sequence[Scalar]) -> _Pass:
        """The longest dim goes first, since that leaves the least."""
        chosen, length = index(len(sizes)), index(1)
        for axis, size in enumerate(self._left_to_sum(sizes)):
            chosen, length = select(size > length, axis, chosen), length.max(size)
        outer = tensors.product([select(chosen > axis, n, 1) for axis, n in enumerate(sizes)])
        inner = tensors.product([select(chosen < axis, n, 1) for axis, n in enumerate(sizes)])
        outer, inner = select(length.eq(1), inner, outer), select(length.eq(1), outer, inner)
        block = select(inner.eq(1), self._row_block, index(_RUNS_AT_ONCE * _BLOCK))
        after = [select(chosen.eq(axis), n.ceil_div(block), n) for axis, n in enumerate(sizes)]
        done = (size.eq(1) for size in self._left_to_sum(after))
        return _Pass(
            outer, length, inner, block, after, functools.reduce(operator.and_, done, boolean(True))
        )


class CollapseSum(Op):
    name = "mlirops.collapse_sum"
    attribute_rules: ClassVar[dict[str, AttributeRule]] = {}

    def columns_per_task(self) -> int:
        return _COLUMNS_PER_TASK

    def verify_types(self) -> None:
        given, *dynamic = self.operation.operands
        source = self.check_tensor("the input", given.type)
        result = self.check_tensor("the result", self.operation.result.type)
        element = source.element_type
        self.check(
            result.element_type == element,
            f"the result holds {result.element_type}; expected {element}",
        )
        self.check(
            not (types.is_float(element) and types.bits(element) == 16),
            f"would accumulate in {element}; extend the input to f32 first",
        )
        self.check(
            result.rank <= source.rank,
            f"the result has rank {result.rank}; expected at most {source.rank}",
        )
        wanted = result.shape.count(types.DYNAMIC)
        self.check(
            len(dynamic) == wanted,
            f"has {len(dynamic)} sizes; expected {wanted}, one for each '?' of the result",
        )
        aligned = source.shape[source.rank - result.rank :]
        expected = [1 if size == 1 else full for size, full in zip(result.shape, aligned)]
        self.check_shape("the result", result.shape, expected)

    def expand(self) -> None:
        given, *dynamic = self.operation.operands
        target = tensors.join_static(dynamic, tensors.static_shape(self.operation.result))
        reader = fusion.producers(self.operation, [given])
        sizes = list(map(index, tensors.shape(reader.arrays[0])))
        dropped = len(sizes) - len(target)
        for axis, (wanted, size) in enumerate(zip(map(index, target), sizes[dropped:])):
            require(
                wanted.eq(1) | wanted.eq(size),
                *(f"collapse_sum: dim {axis} of `shape` is ", wanted, "; expected 1, or ", size),
                f" as in dim {axis + dropped} of `x`",
            )
        summed = [index(size).eq(1) for size in [1] * dropped + target]
        element = tensors.element_type(given)
        sources = [tensors.flatten(array) for array in reader.arrays]
        blank = tensors.flatten(tensors.allocate(target, element))
        collapse = _Collapse(sizes, summed, _BLOCK if types.is_complex(element) else _ROW_BLOCK)
        [flat] = control.branch(
            tensors.product(sizes).eq(0),
            lambda: [structured.fill(constant(0, element), blank)],
            lambda: _all_passes(collapse, reader, sources, blank, self.columns_per_task()),
        )
        self.replace([tensors.unflatten(flat, target)])
        rewrite.erase_unused(reader.ops)


def _all_passes(
    collapse: _Collapse,
    reader: fusion.Elementwise,
    sources: list[Value],
    result: Value,
    columns: int,
) -> Any:
    """Only the first pass reads the input, and only the last writes the result."""
    first = later = _pass_function(reader, sources, result, columns)
    if reader.ops:
        later = _pass_function(fusion.Elementwise([result], list, []), [result], result, columns)

    def run(function: Any, step: _Pass, arrays: list[Value], target: Value | None = None) -> Any:
        if target is None:
            target = tensors.allocate(
                [tensors.product(step.sizes_after)], tensors.element_type(result)
            )
        return function(*step[:4], target, *arrays)

    def middle(partial: Value, *sizes: Scalar) -> list[Any]:
        step = collapse.next_pass(sizes)
        return [*run(later, step, [partial]), *step.sizes_after]

    def several() -> Any:
        start = [*run(first, opening, sources), *opening.sizes_after]
        partial, *sizes = control.repeat(
            start, lambda _, *n: ~collapse.next_pass(n).is_last, middle
        )
        return run(later, collapse.next_pass(sizes), [partial], result)

    opening = collapse.next_pass(collapse.sizes)
    return control.branch(opening.is_last, lambda: run(first, opening, sources, result), several)


def _add(a: Scalar, b: Scalar) -> Scalar:
    return Scalar(complex_.add(a.value, b.value)) if types.is_complex(a.type) else a + b


def _pass_function(
    reader: fusion.Elementwise, like_sources: list[Value], like_target: Value, columns: int
) -> Any:
    def emit(outer: Scalar, length: Scalar, inner: Scalar, block: Scalar, *flat: Value) -> Any:
        sums = _Sums(reader, flat[0], flat[1:], outer, length, length.ceil_div(block))
        cases = [
            ((inner > 1) & (inner * length <= _SMALL_SLAB), lambda: sums.slabs(inner)),
            (inner > 1, lambda: sums.columns(inner, columns)),
            (length <= _BLOCK, sums.short_rows),
        ]
        return control.first_of(cases, lambda: sums.rows(block))

    arrays = [like_target, *like_sources]
    return closures.define("sum_blocks", [types.index()] * 4 + [a.type for a in arrays], emit)


class _Sums(NamedTuple):
    """One pass, from (outer, length, inner) to (outer, blocks, inner), on flat arrays."""

    reader: fusion.Elementwise
    target: Value
    sources: Sequence[Value]
    outer: Scalar
    length: Scalar
    blocks: Scalar

    def _step(self, is_first: Scalar, *at: Scalar) -> list[Scalar]:
        """A sum starts from its first term and not from 0, so that a sum of -0.0 is -0.0."""
        count = len(self.sources)
        terms = [self.reader.apply(at[n : n + count])[0] for n in range(0, len(at) - 1, count)]
        term = functools.reduce(_add, terms)
        return [select(is_first, term, _add(at[-1], term))]

    def _total(self, place_of: Callable[[Index], Scalar]) -> Any:
        """One sum, term by term."""

        def term(number: Index) -> Scalar:
            at = place_of(number)
            return self.reader.apply([tensors.load(source, at) for source in self.sources])[0]

        return control.fold(1, self.length, [term(0)], lambda n, so_far: [_add(so_far, term(n))])

    def short_rows(self) -> Any:
        def total() -> Any:
            start = structured.position(0) * self.length
            return self._total(lambda number: start + number)

        return structured.elementwise([], [self.target], total, short_sums=True)

    def slabs(self, inner: Scalar) -> Any:
        """A few short columns are not worth a vector."""

        def sum_slab(row: Scalar, whole: Value) -> list[Any]:
            def total() -> Any:
                start = row * self.length * inner + structured.position(0)
                return self._total(lambda number: start + inner * number)

            window = Window([row * inner], [inner])
            return [(*structured.elementwise([], [window.of(whole)], total), window)]

        return tensors.forall([self.outer], [self.target], sum_slab, variant="blocks.slabs")

    def rows(self, block: Scalar) -> Any:
        def sum_block(row: Scalar, number: Scalar, whole: Value) -> list[Any]:
            start, count = tensors.tile_of(number, block, self.length)
            taken = Window([row * self.length + start], [count])
            window = Window([row * self.blocks + number], [1])
            terms = [(taken.of(each), "a") for each in self.sources]
            step = lambda *at: self._step(structured.position(1).eq(0), *at)  # noqa: E731
            outs = [(window.of(whole), "o")]
            return [(*structured.generic("oa", terms, outs, step, "a", variant="row_sum"), window)]

        return tensors.forall([self.outer, self.blocks], [self.target], sum_block, variant="blocks")

    def columns(self, inner: Scalar, most_per_task: int) -> Any:
        """A block's rows lie `blocks` apart, so the pass adds long runs however narrow a row is."""
        run, slab = self.blocks * inner, self.length * inner
        per_task: Index = most_per_task
        if most_per_task > _FEWEST_COLUMNS:
            even_share = (self.outer * run).ceil_div(_FEWEST_TASKS * _FEWEST_COLUMNS)
            per_task = (even_share * _FEWEST_COLUMNS).min(most_per_task)

        def sum_tile(row: Scalar, tile: Scalar, whole: Value) -> list[Any]:
            column, width = tensors.tile_of(tile, per_task, run)

            def add_runs(count: int, start: Scalar, sums: Value) -> list[Value]:
                size = (slab - start).min(width)
                runs = [Window([row * slab + start + n * run], [size]) for n in range(count)]
                terms = [(each.of(source), "i") for each in runs for source in self.sources]
                used, step = Window([0], [size]), functools.partial(self._step, start.eq(column))
                outs = [(used.of(sums), "i")]
                [part] = structured.generic("i", terms, outs, step, variant=f"run_sum.{count}")
                return [used.put(part, sums)]

            # Whole runs are added several at a time, which saves loads and stores of the sums.
            stride, window = _RUNS_AT_ONCE * run, Window([row * run + column], [width])
            ragged = column + (slab - column - width + run) // stride * stride
            several, single = (functools.partial(add_runs, n) for n in (_RUNS_AT_ONCE, 1))
            sums = control.fold(column, ragged, [window.of(whole)], several, step=stride)
            return [(*control.fold(ragged, slab, sums, single, step=run), window)]

        tasks = [self.outer, run.ceil_div(per_task)]
        return tensors.forall(tasks, [self.target], sum_tile, variant="blocks")
