"""Random programs give NumPy's answers: unscheduled, tuned for the CPU, and on the GPU.

`--seeds 100:400` runs other programs than the usual ones.
"""

import random

import numpy as np
import pytest
from gpu.routing import ROUTED
from random_programs import LARGE, Program
from support import assert_same

import mlirops as mo

QUICK, EXHAUSTIVE = range(2), range(2, 60)


def pytest_generate_tests(metafunc):
    seeds = [*QUICK, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in EXHAUSTIVE)]
    if given := metafunc.config.getoption("--seeds"):
        seeds = range(*map(int, given.split(":")))
    metafunc.parametrize("program", seeds, indirect=True, scope="module")


@pytest.fixture(scope="module")
def program(request):
    return Program(request.param)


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
            # Which zero a sum or a maximum gives depends on NumPy's loop.
            assert_same(*(np.where(x == 0, np.zeros_like(x), x) for x in (got, case[name])))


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
