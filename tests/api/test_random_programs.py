"""Random programs give NumPy's answers: unscheduled, tuned for the CPU, and on the GPU.

`--seeds 100:400` runs other programs than the usual ones.
"""

import random

import ml_dtypes
import numpy as np
import pytest
from gpu.routing import ROUTED
from random_programs import LARGE, Program
from support import assert_same

import mlirops as mo
from mlirops.dtypes import accumulator

QUICK, EXHAUSTIVE = range(2), range(2, 60)


def pytest_generate_tests(metafunc):
    seeds = [*QUICK, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in EXHAUSTIVE)]
    if given := metafunc.config.getoption("--seeds"):
        seeds = range(*map(int, given.split(":")))
    metafunc.parametrize("program", seeds, indirect=True, scope="module")


@pytest.fixture(scope="module")
def program(request):
    return Program(request.param)


def assert_logs_agree(got, expected, steps):
    """Each step may round in the accumulator, and each side rounds once more to the dtype."""
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    step, last = (float(ml_dtypes.finfo(each).eps) for each in (accumulator(got.dtype), got.dtype))
    tolerance = steps * step + last
    np.testing.assert_allclose(got.astype(float), expected.astype(float), tolerance, tolerance)


def check(program, cases, compile, static=(), **options):
    """The dims whose sizes in the first case are among `static` are compiled in."""
    declared = [
        mo.Tensor([n if n in static else None for n in x.shape], x.dtype)
        for x in cases[0].arguments
    ]
    print(program.source, declared)  # pytest shows it if the test fails
    compiled = compile(mo.build(program.function(mo), *declared), **options)
    for case in cases:
        for name, got in zip(program.results, compiled(*case.arguments), strict=True):
            print(name, "at", case.sizes)
            pair = got, case[name]
            if name in program.rounded_axes:
                assert_logs_agree(*pair, got.shape[program.rounded_axes[name]])
            elif name in program.has_either_zero:
                assert_same(*(np.where(x == 0, np.zeros_like(x), x) for x in pair))
            else:
                assert_same(*pair)


def test_unscheduled(program):
    check(program, program.cases, mo.compile, schedule="")


def test_tuned(program):
    check(program, program.cases, mo.compile)


def test_with_static_dims(program):
    rng = random.Random(program.source)
    case = rng.choice(program.cases)
    check(program, [case], mo.compile, rng.sample(case.sizes, rng.randint(1, 3)))


@pytest.mark.cuda
def test_on_the_gpu(program, request):
    is_real = request.config.getoption("--gpu")
    cases = [case for case in program.cases if is_real or case.sizes not in LARGE]
    check(program, cases, ROUTED["compile"])
