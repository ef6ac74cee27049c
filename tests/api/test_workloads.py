"""The programs in examples/ give what NumPy gives, on both targets, with one compilation each."""

import numpy as np
import pytest
from support import assert_same, exhaustive_but

import mlirops as mo
from benchmarks import workloads
from benchmarks.workloads import in_numpy


def check(name, function, scale):
    given = workloads.arguments(name, scale, seed=1)
    results = function(**given), getattr(in_numpy, name)(**given)
    for got, expected in zip(*(r if type(r) is tuple else (r,) for r in results), strict=True):
        if name in workloads.TOLERANCES and expected.dtype.kind == "f":
            np.testing.assert_allclose(got, expected, 0, workloads.TOLERANCES[name], strict=True)
        else:
            assert_same(got, expected)


@pytest.mark.parametrize("name", workloads.NAMES)
def test_every_size_runs_the_first_trace(name, traces):
    check(name, workloads.ours(name), 0.01)
    traces.clear()
    for scale in (0.013, 0.1, 0.77):
        check(name, workloads.ours(name), scale)
    assert not traces


@pytest.mark.cuda
@pytest.mark.parametrize("name", exhaustive_but(workloads.NAMES, "gae", "moe_dispatch"))
def test_on_the_gpu(name, monkeypatch):
    monkeypatch.setattr("mlirops.api.jit.target_for", lambda _: "cuda")
    check(name, mo.jit(workloads.ours(name).__wrapped__), 0.01)
