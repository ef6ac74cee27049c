"""More than 2^31 elements, and empty arrays with enormous dims."""

import numpy as np
import pytest
from support import raises, run_python

import mlirops as mo

LENGTH = 2**31 + 5


@pytest.fixture
def long():
    """Pages that are only read take no memory."""
    x = np.zeros(LENGTH, "int8")
    x[[3, -1]] = 5, 7
    return x


def test_indexing_beyond_two_to_the_31(long):
    mo.scatter_nd(long, [[-2, 2**31, -2]], np.array([1, 2, 3], "int8"), "add", out=long)
    assert mo.gather_nd(long, [[2**31, LENGTH - 2, -1, 3]]).tolist() == [2, 4, 7, 5]


def test_selections_and_sums_beyond_two_to_the_31(long):
    assert mo.nonzero(long)[0].tolist() == [3, LENGTH - 1]
    assert mo.compress(long, long).tolist() == [5, 7]
    assert mo.collapse_sum(long, ()) == 12


def test_more_boxes_than_int32_can_count(long):
    with raises(ValueError, f"{LENGTH} boxes; int32 cannot count them"):
        mo.get_valid_counts(long.reshape(1, -1, 1), 0, -1, 0)


@pytest.mark.exhaustive
def test_a_jitted_program_beyond_two_to_the_31(long):
    @mo.jit
    def program(x):
        sums = mo.cumsum(x * 2, dtype="int8")
        return sums[-2:], mo.searchsorted(sums, sums[-1]), x.shape[0] - 1

    ends, found, last = program(long)
    assert (ends.tolist(), found, last) == ([10, 24], LENGTH - 1, LENGTH - 1)


def test_no_elements_take_no_time():
    code = """
        import signal
        signal.alarm(120)
        n = 2**50
        nothing, at = np.empty((2, 0)), np.empty((0, n), "int8")
        assert mo.gather_nd(nothing, at).shape == (n, 2, 0)
        assert mo.scatter_nd(nothing, at, 1.0).shape == (2, 0)
        assert mo.compress([1], np.empty((n, 2, 0)), 1).shape == (n, 1, 0)
        assert mo.argsort(at.T).shape == (n, 0)
        print(mo.unique(at, axis=0).shape == (0, n))
    """
    assert run_python(code) == "True"
