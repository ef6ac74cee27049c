"""Ops inside a program: static and named dims, constants, and sizes that depend on the data."""

import numpy as np
import oracles
import pytest
from support import assert_same, raises, sample

import mlirops as mo

TABLE = np.arange(12, dtype="float32").reshape(4, 3)


def nonzero_elements(x, ops):
    at = ops.argwhere(x)
    found = ops.gather_nd(x, at, index_axis=-1)
    return found, ops.scatter_nd(x, at, ops.sort(found), "add", index_axis=-1), x


def counts_of_counts(x, ops):
    values, counts = ops.unique(x, False, False, True)
    kept = ops.compress(values, counts)
    return ops.argsort(kept, descending=True), ops.collapse_sum(kept, ()), ops.nonzero(counts)


def scattered_twice(x, ops):
    """The second scatter must not work in place on a result that is still needed."""
    once = ops.scatter_nd(x, [[0, -1, 9]], 5, bounds="drop")
    return once, ops.scatter_nd(once, [[0]], ops.collapse_sum(once, x.shape[1:]), bounds="drop")


def with_constants(x, ops):
    at = ops.argsort(x, 0)
    rows = ops.gather_nd(TABLE, ops.compress([True], at, 0), 0, 1, bounds="clip")
    return rows, ops.collapse_sum_like(rows, ops.sort(rows, 1))


def distinct(x, ops):
    return ops.unique(x, True, True, True), ops.unique(x, True, True, True, 1, sorted=False)


@pytest.mark.parametrize("function", [nonzero_elements, counts_of_counts, scattered_twice])
def test_one_result_feeds_the_next_op(function):
    program = mo.compile(mo.build(lambda x: function(x, mo), mo.Tensor(("n", "m"))))
    for shape in [(0, 3), (3, 0), (1, 1), (5, 7), (300, 200)]:
        for x in (sample(shape, "float32"), np.zeros(shape, "float32")):
            assert_same(program(x), function(x.copy(), oracles))


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (nonzero_elements, (1, 1)),
        (nonzero_elements, (0, 2)),
        (scattered_twice, (3, 1)),
        (with_constants, (2, 3)),
        (distinct, (0, 2)),
        pytest.param(distinct, (2, 0), marks=pytest.mark.exhaustive),
        pytest.param(distinct, (1, 1), marks=pytest.mark.exhaustive),
    ],
)
def test_static_shapes(function, shape):
    program = mo.compile(mo.build(lambda x: function(x, mo), mo.Tensor(shape)))
    x = sample(shape, "float32")
    assert_same(program(x), function(x, oracles))


def test_rank_zero():
    def everything(x, ops=mo):
        no_tuple = np.zeros((0, 2), int)
        moved = ops.gather_nd(x, no_tuple), ops.scatter_nd(x, no_tuple, x, "add")
        return *moved, ops.collapse_sum(x, ()), ops.argwhere(x), ops.unique(x, True, True)

    x = np.array(3.0)
    assert_same(mo.jit(everything)(x), everything(x, oracles))


def test_scans_and_searches_of_a_size_that_depends_on_the_data():
    def ranks(x, ops=mo):
        return ops.searchsorted(ops.cumsum(ops.unique(x)), ops.compress(x, x))

    jitted = mo.jit(ranks)
    for length in (0, 2, 5000):
        x = abs(sample(length, "float32"))
        assert_same(jitted(x), ranks(x, np))


def test_updates_broadcast_along_static_ones():
    jitted, at = mo.jit(mo.scatter_nd), np.array([[2, 0]])
    for shape in [(2, 1), (3,), (1, 1, 3)]:
        updates = sample(shape, "int8")
        assert_same(jitted(TABLE, at, updates), oracles.scatter_nd(TABLE, at, updates))


def test_named_dims_carry_through_the_builder():
    def check(x, at):
        rows = mo.gather_nd(x, at)
        results = rows, mo.scatter_nd(x, at, rows), mo.collapse_sum(rows, x.shape[1:])
        results += mo.argsort(rows, 0), mo.compress([1], x, 0), *mo.unique(x, False, True, axis=1)
        shapes.extend(str(each.shape) for each in results)
        return results

    shapes = []
    mo.build(check, mo.Tensor(("n", "d")), mo.Tensor((1, "k"), "int64"))
    assert shapes == ["(k, d)", "(n, d)", "(d,)", "(k, d)", "(?, d)", "(n, ?)", "(d,)"]


def test_the_tuple_from_nonzero_is_an_index_tuple():
    def double(x):
        at = mo.nonzero(x)
        return mo.scatter_nd(x, at, mo.gather_nd(x, at), "add")

    jitted = mo.jit(double)
    for shape in [(0, 3), (5, 7), (300, 200)]:
        x = sample(shape, "float32")
        assert_same(jitted(x), 2 * x)


def test_index_arrays_in_a_tuple_must_agree():
    pick = mo.jit(lambda x, rows, columns: mo.gather_nd(x, (rows, columns)))
    assert_same(pick(np.eye(3), np.arange(3), np.array([0, 0, 2])), np.array([1.0, 0, 1]))
    with raises(ValueError, "gather_nd: `indices`: dim 0 of an array is 2; expected 3"):
        pick(np.eye(3), np.arange(3), np.arange(2))
    rows, columns = np.arange(3), np.array([[0, 1, 1], [2, 0, 2]])
    assert_same(pick(np.eye(3), rows, columns), np.eye(3)[rows, columns])


@pytest.mark.parametrize("mode", [lambda function: function, mo.jit], ids=["eager", "jit"])
def test_index_arrays_may_differ_in_dtype(mode):
    pick = mode(lambda x, rows, columns: mo.gather_nd(x, (rows, columns), bounds="fill"))
    x = np.arange(1, 13).reshape(3, 4)
    assert_same(pick(x, np.uint64([1, 2**64 - 1]), np.int8([-1, 0])), np.array([8, 0]))


def test_concrete_index_arrays_broadcast():
    x, rows, columns = np.arange(12).reshape(3, 4), np.array([[2], [0]]), np.array([1, 3, 3])
    assert_same(mo.gather_nd(x, (rows, columns)), x[rows, columns])
    assert_same(mo.gather_nd(x, (1, columns)), x[1, columns])
