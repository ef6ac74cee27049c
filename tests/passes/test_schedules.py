"""The default schedules give parallel kernels with vector code, and never a quiet fallback."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import affine, compiled

import mlirops as mo
from mlirops import dialect
from mlirops.emit import rewrite
from mlirops.emit.context import parse
from mlirops.ops import indexing
from mlirops.passes import driver, pipeline
from mlirops.passes.common import marks
from mlirops.passes.cpu.default_schedule import RECIPES


def along_rows(op):
    return lambda x: op(x, 1)


def recurrence(a, b):
    return mo.scan(affine, (a, b), 1, reverse=True, return_reduction=True)


def with_sorter(table, keys, sorter):
    return mo.searchsorted(table, keys, sorter=sorter)


def gather(data, indices):
    return mo.gather_nd(data, indices, index_rank=2)


def gather_for_out(data, indices):
    return indexing.GatherPlan(indexing.Indexing(0, 2, 0, "raise", check_first=True))(data, indices)


def scatter(data, indices, updates):
    return mo.scatter_nd(data, indices, updates, "add")


# A function, its arguments, and how many of its kernels are scalar by design, or left to LLVM.
PROGRAMS = {
    "sum": (along_rows(mo.cumsum), [(2, "float32")], 1),
    "sum of bytes": (along_rows(mo.cumsum), [(2, "uint8")], 1),
    "complex sum": (along_rows(mo.cumsum), [(2, "complex128")], 1),
    "maximum": (along_rows(mo.cummax), [(2, "bfloat16")], 1),
    "log sum": (along_rows(mo.logcumsumexp), [(2, "float64")], 1),
    "recurrence": (recurrence, [(2, "float32")] * 2, 2),
    "columns": (along_rows(mo.cumsum), [(3, "float16")], 0),
    "columns of products": (along_rows(mo.cumprod), [(3, "float32")], 0),
    "columns of mixed widths": (recurrence, [(3, "int8"), (3, "int64")], 0),
    "search": (mo.searchsorted, [(1, "float32"), (1, "int64")], 1),
    "rows of searches": (mo.searchsorted, [(2, "uint8")] * 2, 2),
    "sorter": (with_sorter, [(1, "float64"), (1, "float64"), (1, "int32")], 0),
    "gather of points": (gather, [(2, "float32"), (2, "int64")], 0),
    "gather of rows": (gather, [(3, "float32"), (2, "int32")], 0),
    "gather for an out": (gather_for_out, [(2, "float32"), (2, "int64")], 1),
    "scatter of points": (scatter, [(1, "float32"), (2, "int64"), (1, "float32")], 3),
    "scatter of rows": (scatter, [(2, "float32"), (2, "int64"), (2, "float16")], 3),
    "product of rows": (along_rows(mo.cumprod), [(2, "float32")], 1),
    "interp": (mo.interp, [(1, "float64")] * 3, 0),
    "collapse": (mo.collapse_sum_like, [(2, "float32")] * 2, 3),
    "checked sums": (mo.collapse_sum_like, [(2, "int32")] * 2, 3),
    "argmax": (lambda x: x.argmax(1), [(2, "float32")], 4),
    "search of a view": (lambda x, keys: mo.searchsorted(x[::2], keys), [(1, "float32")] * 2, 2),
    "argwhere": (mo.argwhere, [(2, "float32")], 1),
    "compress": (mo.compress, [(1, "bool"), (2, "float64")], 1),
    "boxes": (mo.get_valid_counts, [(3, "float32")], 1),
    "sort": (lambda x: mo.argsort(x, 0), [(2, "float32")], 3),
    "unique": (lambda x: mo.unique(x, True, True, True, 1), [(2, "int32")], 20),
}


def lowered(function, arguments, last_stage):
    """The module after `last_stage`, and the variants that it had."""
    declared = [mo.Tensor([None] * rank, dtype) for rank, dtype in arguments]
    module, variants = parse(str(mo.build(function, *declared))), set()
    for stage, passes in pipeline.CPU_STAGES.items():
        driver.run(module, passes)
        variants |= set(re.findall(r'mlirops.variant = "(\w+)', str(module)))
        if stage == last_stage:
            return module, variants


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_parallel_loop_becomes_a_kernel_with_vectors(name):
    function, arguments, scalar_by_design = PROGRAMS[name]
    with dialect.context():
        module, _ = lowered(function, arguments, "kernels")
        assert not rewrite.find(rewrite.ops_of(module.body)[0], "scf.forall")  # the host function
        kernels = [str(kernel) for kernel in rewrite.marked(module, "kernel")]
    assert len(kernels) > scalar_by_design
    assert sum("vector<" not in kernel for kernel in kernels) <= scalar_by_design


def test_every_recipe_is_used():
    with dialect.context():
        used = [lowered(*program[:2], "variants")[1] for program in PROGRAMS.values()]
    assert set().union(*used) == set(RECIPES)


@pytest.mark.parametrize("count", [3, 9])
def test_a_large_state_still_runs_in_parallel(count):
    with dialect.context():
        module, _ = lowered(lambda *x: mo.scan("add", x, 1), [(3, "float64")] * count, "kernels")
        assert not rewrite.find(module, "scf.forall")


def test_the_reference_is_serial_and_scalar():
    reference = compiled(mo.cumsum, (1, "float32"), schedule="")
    assert not re.search("vector<|mlirops.kernel", reference.stages["kernels"])
    x = np.random.default_rng(0).random(1000, "float32")
    assert reference(x).tobytes() == np.cumsum(x).tobytes()


def sums(x):
    return x.sum(), x.sum(0), x.sum(1)


def gathers(x):
    at = x[:, 0].astype("int64")
    return x[at], x[:, 1][at]


@pytest.mark.parametrize("function", [sums, gathers])
def test_editing_the_schedule_changes_the_tiles(function):
    module = mo.build(function, mo.Tensor([None, None], "float32"))
    tiles = r"(tile_using_forall %\w+ tile_sizes) \[\d+\]"
    edited, count = re.subn(tiles, r"\1 [77]", mo.compile(module).stages["schedule"])
    program = mo.compile(module, schedule=edited)
    assert count >= 2 and "ceildiv 77" in program.stages["tiled"]
    for shape in [(100, 3), (100, 9), (3, 3), (700, 40), (5, 3000)]:
        x = np.random.default_rng(0).integers(0, 3, shape).astype("float32")
        for got, expected in zip(program(x), function(x)):
            np.testing.assert_array_equal(got, expected, strict=True)


def test_a_misspelled_mark_is_refused():
    module = mo.build(mo.cumsum, mo.Tensor([None]))
    schedule = mo.compile(module).stages["schedule"].replace("mlirops.shuffle", "mlirops.shufle")
    with pytest.raises(mo.CompileError, match=r"sets 'mlirops\.shufle', which no pass reads"):
        mo.compile(module, schedule=schedule)


def test_every_mark_is_in_the_table():
    source = "".join(each.read_text("utf-8") for each in Path(mo.__file__).parent.rglob("*.py"))
    used = {f"mlirops.{name}" for name in re.findall(r'\.mark(?:ed)?\([^,]+, "(\w+)"', source)}
    assert len(used) > 30 and used <= marks.KNOWN
