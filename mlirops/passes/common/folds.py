"""Folds: reductions that compute their own terms, so that no array of those is stored.

A scan with a `reduction` whose prefixes are unused becomes one. So does a sum of terms that would
be stored, and a gather from a view, as a fold over one term. A fold is a `linalg.generic` over the
results, whose body loops over the terms. `match.fold` reads it back.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from mlir import ir
from mlir.dialects import complex as complex_

from mlirops.dialect import tuples
from mlirops.dialect.collapse_sum import CollapseSum, parts_of
from mlirops.dialect.gather_nd import GatherND
from mlirops.dialect.repeat import Repeat
from mlirops.dialect.require import require_same_dims
from mlirops.dialect.scan import Combine, Scan
from mlirops.dtypes import SHRINK
from mlirops.emit import closures, control, rewrite, structured, tensors, types
from mlirops.emit.scalar import Index, Scalar, constant, from_attribute, index, select
from mlirops.emit.types import Value
from mlirops.passes.common import lazy, runs
from mlirops.passes.common.lazy import Elements, Position

_NOWHERE = (1 << 63) - 1


class _Loop(NamedTuple):
    size: Index
    is_reduced: bool


class _Fold(NamedTuple):
    """`reduction` is as in mlirops.scan. The last state becomes the results by `finish`."""

    reduction: str
    start: Callable[[], Sequence[Scalar]]
    term: Callable[[Position], Sequence[Scalar]]
    combine: Combine
    finish: Callable[[Sequence[Scalar]], Sequence[Scalar]]
    results: Sequence[ir.Type]

    def emit(self, loops: Sequence[_Loop]) -> list[Value]:
        """Returns flat results. The loops' bounds are arguments, so that none is folded away."""
        loops = [each for each in loops if not lazy.is_one(each.size)]
        loops += [_Loop(1, True)] * (not any(each.is_reduced for each in loops))
        kept = [n for n, each in enumerate(loops) if not each.is_reduced]

        def function(*bounds: Scalar) -> list[Value]:
            def over(
                places: dict[int, Scalar], at: list[Scalar], state: Sequence[Scalar]
            ) -> Sequence[Scalar]:
                if (number := len(at)) == len(loops):
                    return step([(n, each.size) for n, each in zip(at, loops)], state)
                if number in kept:
                    return over(places, [*at, places[number]], state)
                deeper = lambda n, *held: over(places, [*at, n], held)  # noqa: E731
                return list(control.fold(0, bounds[number], state, deeper))

            def body() -> Sequence[Scalar]:
                places = {loop: structured.position(n) for n, loop in enumerate(kept)}
                return self.finish(over(places, [], self.start()))

            inits = [tensors.allocate([bounds[n] for n in kept], each) for each in self.results]
            results = structured.elementwise([], inits, body, fold=self.reduction)
            return list(map(tensors.flatten, results))

        def step(position: Position, state: Sequence[Scalar]) -> Sequence[Scalar]:
            count, taken = len(state), [each.type for each in state] * 2
            combine = control.function(
                "combine", taken, lambda *x: self.combine(x[:count], x[count:])
            )
            return list(control.call(combine, *state, *self.term(position)))

        call = closures.define("fold", [types.index()] * len(loops), function)
        return list(call(*(index(each.size) for each in loops)))


def _loops(elements: Elements, array: Value, reduced: Collection[int]) -> list[_Loop]:
    """As few loops as cover `array` without a division."""
    loops = [_Loop(size, axis in reduced) for axis, size in enumerate(elements.sizes(array))]
    loops = [each for each in loops if not lazy.is_one(each.size)]
    kinds = {each.is_reduced for each in loops}
    if (source := elements.shaped_by(array)) is None:
        runs = itertools.groupby(loops, lambda each: each.is_reduced)
        return [_Loop(tensors.static_product([x.size for x in run]), kind) for kind, run in runs]
    return [_Loop(size, *kinds) for size in elements.sizes(source)] if len(kinds) == 1 else loops


class _Terms:
    """The loops that reduce `array`, and its elements. A repeat has only one for each run."""

    def __init__(
        self,
        op: ir.Operation,
        array: Value,
        reduced: Collection[int],
        unstored: set[ir.Operation],
        takes_runs: bool,
    ) -> None:
        self.elements = Elements(op, unstored)
        self.loops = _loops(self.elements, array, reduced)
        is_total = all(each.is_reduced for each in self.loops)
        self.runs = runs.behind(array) if takes_runs and is_total else None
        if self.runs:
            self.elements = Elements(op, self.runs.ops)
            self.loops = [_Loop(tensors.dim(self.runs.ends, 0), True)]

    def span(self, position: Position) -> tuple[Scalar, Scalar | None]:
        """The number of a term, and for a run how many terms it stands for."""
        long = [each for each in self.loops if not lazy.is_one(each.size)]
        number = lazy.flat([at for at, loop in zip(position, long) if loop.is_reduced])
        return number, self.runs.span(number)[1] if self.runs else None


def _replace(old: Value, flat: Value, sizes: Sequence[Index]) -> None:
    shaped = tensors.unflatten(flat, sizes)
    old.replace_all_uses_with(tensors.cast(shaped, tensors.static_shape(old)))


def _is_reduction(op: ir.Operation) -> bool:
    if op.name == CollapseSum.name:
        return "exact" in op.attributes and "overflow" not in op.attributes
    is_marked = op.name == Scan.name and "reduction" in op.attributes
    return is_marked and not rewrite.users(op.results[0]) and bool(rewrite.users(op.results[1]))


def _fold_scan(scan: Scan, unstored: set[ir.Operation]) -> None:
    op, axis, (first, *others) = scan.operation, scan.get("axis"), scan.inputs
    sizes, totals = Elements(op, ()).sizes(first), scan.arrays(op.results[1])
    for array in others:
        require_same_dims("scan", "an array of `x`", array, "the first", first, range(len(sizes)))
    used = [number for number, total in enumerate(totals) if rewrite.users(total)]
    has_position = (kind := scan.get("reduction")) == "first_best"
    takes_runs = kind != "commutative" and len(others) == has_position
    terms = _Terms(op, first, [axis], unstored, takes_runs)

    def start() -> list[Scalar]:
        return list(map(from_attribute, ir.ArrayAttr(op.attributes["identity"])))

    def term(position: Position) -> list[Scalar]:
        read = [terms.elements.at(x, position) for x in scan.inputs[: len(totals) - has_position]]
        number, count = terms.span(position)
        if count is not None:
            read = [select(count > 0, *pair) for pair in zip(read, start())]
        return [*read, number.to(scan.state[-1])] if has_position else read

    def finish(state: Sequence[Scalar]) -> list[Scalar]:
        if has_position and terms.runs:
            state = [*state[:-1], terms.runs.start(index(state[-1])).to(scan.state[-1])]
        return [state[number] for number in used]

    results = _Fold(
        kind,
        start,
        term,
        lambda so_far, following: rewrite.inline(scan.combiner, [*so_far, *following]),
        finish,
        [scan.state[number] for number in used],
    ).emit(terms.loops)
    for number, flat in zip(used, results):
        _replace(totals[number], flat, sizes[:axis] + sizes[axis + 1 :])
    unpacking = [user for user in rewrite.users(op.results[1]) if user.name == tuples.CAST]
    rewrite.erase_unused([*unpacking, op])


def _fold_sum(total: CollapseSum, unstored: set[ir.Operation]) -> None:
    """Floats are added in 64 bits. A float64 also has a sum on a scale that cannot overflow."""
    given, elements = total.operation.operands[0], Elements(total.operation, unstored)
    if elements.shaped_by(given) is None and runs.behind(given) is None:
        return  # its own passes read these terms without storing them
    element, sizes = tensors.element_type(given), elements.sizes(given)
    target, _ = total.checked_target(list(map(index, sizes)))
    padded = [1] * (len(sizes) - len(target)) + target
    summed = [axis for axis, size in enumerate(padded) if lazy.is_one(size)]
    terms = _Terms(total.operation, given, summed, unstored, takes_runs=True)
    real = element.element_type if isinstance(element, ir.ComplexType) else element
    is_float, parts = types.is_float(real), 1 + types.is_complex(element)
    wide, has_shrunk = types.real(64) if is_float else real, is_float and types.bits(real) == 64

    def start() -> list[Scalar]:
        zero = constant(-0.0 if is_float and not total.get("seeded") else 0, wide)
        return [select(tensors.product(sizes).eq(0), 0, zero)] * parts * (1 + has_shrunk)

    def term(position: Position) -> list[Scalar]:
        plain = [part.to(wide) for part in parts_of(terms.elements.at(given, position))]
        plain += [part * SHRINK for part in plain if has_shrunk]
        if (count := terms.span(position)[1]) is None:
            return plain
        times = count.to(types.integer(64)).to(wide)
        return [select(count > 0, part * times, zero) for part, zero in zip(plain, start())]

    def finish(sums: Sequence[Scalar]) -> list[Scalar]:
        if has_shrunk:
            pairs = zip(sums, sums[parts:])
            sums = [select(plain.is_finite(), plain, less * (1 / SHRINK)) for plain, less in pairs]
        sums = [each.to(real) for each in sums]
        return [Scalar(complex_.create_(element, *control.unwrap(sums)))] if parts > 1 else sums

    add = lambda so_far, following: [a + b for a, b in zip(so_far, following)]  # noqa: E731
    [flat] = _Fold("commutative", start, term, add, finish, [element]).emit(terms.loops)
    _replace(total.operation.result, flat, target)
    total.operation.erase()


def _fold_gather(gather: GatherND, elements: Elements) -> None:
    result = gather.operation.result
    element, sizes = tensors.element_type(result), elements.sizes(result)
    [flat] = _Fold(
        "commutative",
        lambda: [constant(0, element)],
        lambda position: [elements.at(result, position)],
        lambda _, following: following,
        list,
        [element],
    ).emit([_Loop(size, False) for size in sizes])
    _replace(result, flat, sizes)


def _check_indices(gather: GatherND, elements: Elements) -> None:
    """All that is left of a gather whose elements are read through it."""
    tuples_, word = elements.tuples_of(gather), types.integer(64)
    sizes = gather.outer_dims(elements.sizes(gather.indices))

    def term(position: Position) -> list[Scalar]:
        is_bad = tuples_.is_outside(elements.index_tuple(gather, position))
        return [select(is_bad, lazy.flat(position).to(word), _NOWHERE)]

    def report(bad: Scalar) -> None:
        tuples_.report(bad, elements.index_tuple(gather, [(bad, tuples_.count)]))

    tuples_.require_rows_to_clip_to()
    if gather.get("bounds", "raise") == "raise" and gather.indexed_dims:
        start = lambda: [constant(_NOWHERE, word)]  # noqa: E731
        earlier = lambda so_far, following: [so_far[0].min(following[0])]  # noqa: E731
        fold = _Fold("commutative", start, term, earlier, list, [word])
        first = tensors.load(*fold.emit([_Loop(size, True) for size in sizes]), 0)
        with control.when(first.ne(_NOWHERE)):
            closures.define("report", [types.index()], report)(index(first))


def _make_in(function: ir.Operation, block: ir.Block) -> None:
    ops = rewrite.ops_of(block)
    reductions, gathers = (
        list(filter(_is_reduction, ops)),
        [x for x in ops if x.name == GatherND.name],
    )
    repeats = [op for op in ops if op.name == Repeat.name]
    of_views = [op for op in gathers if lazy.is_scattered(op.operands[0])]
    if not (reductions or of_views):
        return
    unstored = lazy.unstored(block, reductions)
    for op in [op for op in of_views if op not in unstored]:
        with (
            ir.InsertionPoint.after(op),
            op.location,
        ):  # so that it follows the check of the indices
            anchor = index(0).value.owner.operation
        with rewrite.before(anchor):
            _fold_gather(GatherND(op), Elements(anchor, unstored | {op}))
    for op in reductions:
        with rewrite.before(op):
            if op.name == Scan.name:
                _fold_scan(Scan(op), unstored)
            else:
                _fold_sum(CollapseSum(op), unstored)
    for op in reversed([op for op in gathers if op in unstored or op in of_views]):
        lazy.erase_unread(function)
        if not rewrite.users(op.result):
            with rewrite.before(op):
                _check_indices(GatherND(op), Elements(op, lazy.unstored(block, [op]) - {op}))
            op.erase()
    lazy.erase_unread(function)
    for op in (op for op in repeats if not rewrite.users(op.result)):
        with rewrite.before(op):
            Repeat(op).require_runs()
        op.erase()


def make_folds(function: ir.Operation) -> None:
    holders = rewrite.find(function, Scan.name, CollapseSum.name, GatherND.name)
    for block in dict.fromkeys(op.block for op in holders):
        _make_in(function, block)
