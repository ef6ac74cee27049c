"""Fused work needs no temporary, stays inside its arrays, and leaves nothing behind on failure."""

import numpy as np
import pytest
from support import (
    TUNING,
    around,
    assert_same,
    exhaustive_but,
    guarded,
    linux_only,
    measure,
    peaks,
    sample,
)

import mlirops as mo

pytestmark = linux_only


def test_work_around_an_op_needs_no_temporary():
    code = """
        def beyond_result(function, *arguments):
            peak(mo.jit(function), *arguments)

        x, table = np.zeros(2**23, "float32"), np.arange(100, dtype="float32")
        at = np.zeros(2**23, "int32")
        beyond_result(lambda x: np.cumsum(np.exp(x)) * 2, x)
        beyond_result(lambda x: np.cumsum(np.exp(x), 0) * 2, x.reshape(2048, -1))
        beyond_result(lambda x: mo.scan(lambda a, b: a + b + a * b, x, reverse=True), x)
        beyond_result(lambda table, x: np.searchsorted(table, x * 2).clip(1, 9), table, x)
        beyond_result(lambda table, at: np.exp(table[at + 1]), table, at)
        beyond_result(lambda t, at, x: mo.scatter_nd(t, at[None] + 1, x * x, "add"), table, at, x)
        beyond_result(lambda x: np.exp(x).sum(), x)
        beyond_result(lambda x: (x * x).max(1), x.reshape(2048, -1))
        beyond_result(lambda x: np.argwhere(x > 1), x)
    """
    scratch = peaks(code)
    assert max(scratch) < 4, scratch


def test_temporaries_are_freed_when_a_check_fails():
    code = """
        program = mo.jit(lambda x, at: np.sort(np.cumsum(x))[at])
        x = np.ones(2**18)
        def failures(count):
            for _ in range(count):
                try:
                    program(x, np.array([len(x)]))
                except IndexError:
                    continue
                raise AssertionError
            return mib()
        print(failures(3), failures(30))
    """
    before, after = measure(code, MLIROPS_SPARE_MIB="0")
    assert after - before < 2


MAPS = {
    "row": (lambda x: x * 2 + 1, ()),
    "reversed": (lambda x: x[::-1] - x, ()),
    "strided": (lambda x: x[::3] + 1, ()),
    "transposed": (lambda x: x.T * 2, (5,)),
    "stacked": (lambda x: np.stack([x, -x, x + 1], -1), ()),
    "joined": (lambda x: np.concatenate([x + 1, x[:, :1]], 1), (5,)),
}


@pytest.mark.parametrize("name", MAPS)
def test_tails_of_maps_stay_inside_their_arrays(name):
    function, rest = MAPS[name]
    jitted = mo.jit(function)
    for length in [2, 3, *around(TUNING.max_lanes, 3 * TUNING.max_lanes, TUNING.elements_per_task)]:
        for at_end in (False, True):
            x = guarded(sample((length, *rest), "int32"), at_end)
            assert_same(jitted(x), function(x))


FEEDERS = {
    "gather": lambda x: x[np.array([2, 0, -1])],
    "search": lambda x: np.searchsorted(x, x + 1),
    "scan": lambda x: np.cumsum(x),
}


@pytest.mark.parametrize("name", FEEDERS)
def test_the_work_after_an_op_may_have_several_results(name):
    """The state of `logcumsumexp` is a pair, which one elementwise op makes."""
    x = np.linspace(0, 1, 50)
    got = mo.jit(lambda x: mo.logcumsumexp(FEEDERS[name](x) * 0.5))(x)
    np.testing.assert_allclose(got, np.logaddexp.accumulate(FEEDERS[name](x) * 0.5), 1e-12, 1e-15)


def test_a_scan_of_columns_may_read_complex_numbers_and_write_real_ones():
    jitted = mo.jit(lambda z: z.imag.cumsum(0))
    for shape in [(5, 3), (5, 70), (200_000, 3)]:
        z = sample(shape, "complex64")
        assert_same(jitted(z), z.imag.cumsum(0))


THROUGH_COMPLEX = {
    "minima": lambda x, c: (x * c).imag.min(0),
    "sums": lambda x, c: (x + c).real.sum(0),
    "selection": lambda x, c: np.argwhere((x + c).real),
    "after a scan": lambda x, c: (x.cumsum(0) * c).imag,
}


@pytest.mark.parametrize("name", exhaustive_but(THROUGH_COMPLEX, "sums", "after a scan"))
def test_work_on_real_arrays_may_pass_through_complex_numbers(name):
    x, function = sample((4, 35), "int8").astype(float), THROUGH_COMPLEX[name]
    assert_same(mo.jit(function)(x, 1 + 2j), function(x, 1 + 2j))


@pytest.mark.parametrize("width", [2, 3, 4])
def test_short_static_rows_are_read_interleaved(width):
    def function(x, scale):
        return x * scale + np.arange(width, dtype="int32")

    declared = mo.Tensor((None, width), "int32"), mo.Tensor((width,), "int32")
    program, scale = mo.compile(mo.build(function, *declared)), sample(width, "int32", 1)
    assert "vector.shuffle" in program.stages["vectors"]
    for length in around(1, TUNING.max_lanes, TUNING.elements_per_task):
        x = guarded(sample((length, width), "int32"), at_end=True)
        assert_same(program(x, scale), function(x, scale))
