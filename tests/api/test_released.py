"""What users stored with the first release gives the same results in every later one.

The files of `released` stand for theirs, so never make them again. A program turns the arrays
in0, in1, ... of its .npz into out0, out1, ... The schedules were the defaults for AVX-512.
"""

import pickle
import platform
from pathlib import Path

import numpy as np
import pytest
from support import run_python

import mlirops as mo

RELEASED = Path(__file__).parents[1] / "released"
STORED = [
    *(f"{name}.{kind}" for name in ("groups", "recurrence") for kind in ("mlir", "pickle")),
    *(
        f"{name}.{kind}"
        for name in ("bias", "rows", "sample")
        for kind in ("mlir", "pickle", "schedule.mlir", "scheduled.pickle")
    ),
]


def load(path):
    if path.suffix == ".pickle":
        return pickle.loads(path.read_bytes())
    if path.name.endswith(".schedule.mlir"):
        text = path.with_name(path.name.replace(".schedule", "")).read_text()
        return mo.compile(text, schedule=path.read_text())
    return mo.compile(path.read_text())


def flattened(results):
    if isinstance(results, tuple):
        return [array for each in results for array in flattened(each)]
    return [results]


def numbered(arrays, prefix):
    return [arrays[f"{prefix}{n}"] for n in range(sum(key.startswith(prefix) for key in arrays))]


@pytest.mark.parametrize("file", STORED)
def test_it_gives_the_stored_outputs(file):
    with np.load(RELEASED / f"{file.split('.')[0]}.npz") as arrays:
        inputs, outputs = numbered(arrays, "in"), numbered(arrays, "out")
    for got, expected in zip(flattened(load(RELEASED / file)(*inputs)), outputs, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_variants_that_replace_those_of_a_schedule_get_the_default_recipe():
    kernels = load(RELEASED / "bias.scheduled.pickle").stages["kernels"]
    default = load(RELEASED / "bias.pickle").stages["kernels"]
    assert kernels.count("mlirops.kernel") == default.count("mlirops.kernel") > 0


def test_a_schedule_of_the_radix_sort_gets_the_quicksort():
    program, rng = load(RELEASED / "ordered.schedule.mlir"), np.random.default_rng(0)
    assert "func.call @sort_kernel" in program.stages["kernels"]
    assert "scf.forall" not in program.stages["kernels"]
    for length in (5, 500, 50_000):
        x, keys = rng.random((2, length), "float32"), rng.integers(0, 99, length, "int32")
        values, order = program(x, keys)
        np.testing.assert_array_equal(values, np.sort(x))
        np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="turns off features of x86")
def test_schedules_open_on_a_cpu_that_lacks_some_of_their_variants():
    code = """
        import pytest
        chosen = "tests/api/test_released.py", "-k", "stored and scheduled.pickle"
        raise SystemExit(pytest.main(["-q", *chosen]))
    """
    features = "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"
    assert "3 passed" in run_python(code, NPY_DISABLE_CPU_FEATURES=features)
