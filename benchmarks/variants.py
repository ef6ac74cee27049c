"""What each variant gains: its cases are timed again with its branch turned off."""

from __future__ import annotations

import argparse
import itertools
import os
import statistics
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

import numpy as np
from mlir import ir

import mlirops as mo
from benchmarks import report
from benchmarks.problem import Array
from mlirops.emit import rewrite
from mlirops.emit.scalar import boolean
from mlirops.passes.common import prune

Case = tuple[Callable[..., object], list[Array]]

# The variants that another can stand in for, by the marks of their parallel loops.
OPTIONAL = {
    "scatter": ["in_order.runs", "in_order.copies", "partition", "with_rows.padded", "relay"],
    "scan": ["chain", "rows", "slabs", "strips", "narrow_columns"],
    "search": ["swept", "indexed", "few_keys"],
    "sum": ["sum_rows", "sum_short_rows", "sum_few_terms", "sum_slabs"],
    "sort": ["short_rows", "samplesort"],
}


def _cases(family: str, rng: np.random.Generator) -> Iterator[Case]:
    def size(low: float, high: float) -> int:
        return max(1, int(np.exp(rng.uniform(np.log(low), np.log(max(low, high))))))

    def numbers(*shape: int) -> Array:
        return (rng.random(shape, "float32") * 100).astype(dtype)

    while True:
        total, dtype = size(1e5, 8e6), rng.choice(["float32", "int32"])
        if family == "scatter":
            width, depth = (1, rng.integers(1, 3)) if rng.random() < 0.5 else (size(2, 600), 1)
            side, count = size(4, (4e6 / width) ** (1 / depth)), max(1, total // width)
            at, row = rng.integers(0, side, (depth, count)), (width,) * (width > 1)
            at = np.sort(at) if rng.random() < 0.25 else at
            arrays = [numbers(*[side] * depth, *row), at, numbers(count, *row)]
            yield (lambda *given: mo.scatter_nd(*given, "add")), arrays
        elif family == "search":
            rows = 1 if rng.random() < 0.5 else size(10, 1e5)
            table, keys = numbers(rows, size(4, 4e6 / rows)), numbers(rows, size(1, 1e6 / rows))
            yield (lambda *given: mo.searchsorted(*given)), [np.sort(table), keys]
        elif family == "sort":
            # A quicksort cannot stand in for a row that is shorter than a vector.
            length = size(8, 40) if rng.random() < 0.4 else total
            keys = rng.integers(0, 2**31, (total // length, length), "int32")
            yield (lambda x: mo.argsort(x)), [keys]
        elif family == "scan" and rng.random() < 0.3:  # few long rows, or many columns in cache
            shape = (1, size(1e6, 6e7)) if rng.random() < 0.5 else (1, size(8, 100), size(4e3, 2e4))
            yield (lambda x: x.cumsum(1)), [rng.random(shape, "float32")]
        else:
            length = size(2, 30 if rng.random() < 0.4 else total)
            inner = [size(2, total / length)] if rng.random() < 0.4 else []
            x = numbers(max(1, total // length // max([1, *inner])), length, *inner).astype("f4")
            yield (lambda x: x.cumsum(1) if family == "scan" else x.sum(1)), [x]


def _turn_off(module: ir.Module, variant: str) -> None:
    for op in rewrite.marked(module, "variant"):
        if rewrite.attribute(op, "mlirops.variant") == variant:
            chain = [op, *rewrite.ancestors(op)]
            branch = next(
                outer
                for inner, outer in itertools.pairwise(chain)
                if outer.name == "scf.if" and inner.block == rewrite.body(outer)
            )
            with ir.InsertionPoint.after(branch.operands[0].owner):
                branch.operands[0].replace_all_uses_with(boolean(False).value)


def _compiled(case: Case, without: str | None = None) -> tuple[Callable[[], object], set[str]]:
    """A warm call, and the variants that it may take."""
    call, kept, prune_module = partial(mo.jit(case[0]), *case[1]), set(), prune.prune

    def watch(module: ir.Module) -> None:
        if without:
            _turn_off(module, without)
        prune_module(module)
        for op in rewrite.marked(module, "variant"):
            if not _is_dead(op):
                kept.add(rewrite.attribute(op, "mlirops.variant"))

    with mock.patch.object(prune, "prune", watch):
        call()
    return call, kept


def _is_dead(op: ir.Operation) -> bool:
    chain = [op, *rewrite.ancestors(op)]
    return any(
        bool(rewrite.attribute(test, "value")) != (inner.block == rewrite.body(outer))
        for inner, outer in itertools.pairwise(chain)
        if outer.name == "scf.if"
        and (test := rewrite.produced_by(outer.operands[0], "arith.constant"))
    )


def _gain(with_it: Callable[[], object], without: Callable[[], object]) -> float:
    count = max(1, int(0.002 / timeit.timeit(with_it, number=1)))
    rounds = [[timeit.timeit(call, number=count) for call in (with_it, without)] for _ in range(7)]
    fast, slow = map(min, zip(*rounds))
    return slow / fast


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(OPTIONAL))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=40, help="for each family")
    options, gains = parser.parse_args(), defaultdict(list)
    os.environ["MLIROPS_CACHE_MIB"] = "0"
    for family in options.families:
        cases = _cases(family, np.random.default_rng(options.seed))
        for _, case in zip(range(options.cases), cases):
            call, kept = _compiled(case)
            for variant in kept.intersection(OPTIONAL[family]):
                gains[family, variant].append(_gain(call, _compiled(case, variant)[0]))
    rows = [
        [f"{family} `{name}`", str(len(each)), *(f"{f(each):.2f}" for f in summaries)]
        for summaries in [(min, statistics.median, max)]
        for (family, name), each in sorted(gains.items())
    ]
    print(report.table(["Variant", "Cases", "Worst gain", "Median", "Best"], rows))


if __name__ == "__main__":
    main()
