"""A call that is repeated with the same shapes skips its checks, and gives the same answers."""

import itertools
import weakref

import numpy as np
import oracles
import pytest
from support import assert_same, offset_by, raises, sample

import mlirops as mo

CALLS = {
    "scan": (lambda x, _: mo.cumsum(x, 0), lambda x, _: np.cumsum(x, 0)),
    "flat scan": (lambda x, _: mo.cummax(x), lambda x, _: np.maximum.accumulate(x.ravel())),
    "search": (
        lambda x, y: mo.bucketize(x, np.sort(y[0])),
        lambda x, y: np.searchsorted(np.sort(y[0]), x),
    ),
    "gather": (lambda x, y: mo.gather_nd(x, y % 2), lambda x, y: x[tuple(y % 2)]),
    "fill": (
        lambda x, y: mo.gather_nd(x, y % 9, bounds="fill", fill_value=7),
        lambda x, y: oracles.gather_nd(x, y % 9, bounds="fill", fill_value=7),
    ),
    "scatter": (
        lambda x, y: mo.scatter_nd(x, y[:1, :2] % 2, y, "add"),
        lambda x, y: oracles.scatter_nd(x, y[:1, :2] % 2, y, "add"),
    ),
    "spread": (
        lambda x, y: mo.scatter_nd(x, y[:1] % 2, y[0], "add"),
        lambda x, y: oracles.scatter_nd(x, y[:1] % 2, y[0], "add"),
    ),
    "sum": (lambda x, _: mo.collapse_sum(x, (2, 1)), lambda x, _: x.sum(1, keepdims=True)),
    "sum to a lower rank": (lambda x, _: mo.collapse_sum(x, (5,)), lambda x, _: x.sum(0)),
    "argwhere": (lambda x, _: mo.argwhere(x % 3), lambda x, _: np.argwhere(x % 3)),
    "compress": (
        lambda x, y: mo.compress(y[0] % 3, x, 1),
        lambda x, y: np.compress(y[0] % 3, x, 1),
    ),
    "sort": (lambda x, _: mo.sort(x, 0), lambda x, _: np.sort(x, 0)),
}
LAYOUTS = [
    np.copy,
    np.asfortranarray,
    lambda x: offset_by(x, 1),
    lambda x: x.astype(">i8"),
    lambda x: x.repeat(2, -1)[..., ::2],
    lambda x: np.flip(np.flip(x).copy()),
]


@pytest.mark.parametrize("name", CALLS)
def test_each_call_reads_its_own_arrays(name):
    ours, expected = CALLS[name]
    for layout in LAYOUTS:
        for seed in range(5):
            x, y = (sample((2, 5), "int64", 2 * seed + n) for n in range(2))
            y = x if seed < 2 else y
            assert_same(ours(layout(x), layout(y)), expected(x, y))


def test_a_result_without_dims_stays_a_scalar():
    x = np.arange(4)
    for _ in range(4):
        results = mo.collapse_sum(x, ()), mo.gather_nd(x, x[1:2]), mo.bucketize(np.array(2), x)
        assert [(type(each), each) for each in results] == [(np.int64, n) for n in (6, 1, 2)]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_any_order_of_axes(order):
    for seed in range(4):
        x = sample((3, 4, 5), "int64", seed).transpose(order)
        assert_same(mo.cumsum(x, 1), np.cumsum(x, 1))
        assert_same(mo.collapse_sum(x, (x.shape[1], 1)), x.sum((0, 2))[:, None])


def test_options_that_are_only_equal_are_not_mistaken():
    x, at = np.ones((2, 2)), np.array([[5]])
    for _ in range(3):
        mo.cumsum(x, 1), mo.collapse_sum(x, (1, 2)), mo.gather_nd(x, at - 4)
        mo.gather_nd(x, at, bounds="fill", fill_value=0.0)
    assert np.signbit(mo.gather_nd(x, at, bounds="fill", fill_value=-0.0)).all()
    with raises(TypeError, "`axis` is True"):
        mo.cumsum(x, True)
    with raises(TypeError, "`shape` is"):
        mo.collapse_sum(x, (1.0, 2))
    with raises(IndexError, "holds 5"):
        mo.gather_nd(x, at)


def test_no_array_is_kept():
    arrays = [np.ones((3, 7)) for _ in range(3)]
    alive = [weakref.ref(x) for x in arrays]
    while arrays:
        mo.cumsum(arrays.pop(), 0)
    assert not any(each() is not None for each in alive)


@pytest.mark.parametrize("step", [1, 2, -1])
def test_vectors_of_every_length_share_an_entry(step):
    for n in [1, 1, 1, 0, 0, 0, 5, 6, 7, 0, 1, 300]:
        x = sample((2 * n,), "int64", n)[::step]
        assert_same(mo.cumsum(x, axis=0, include_initial=True), np.append(0, np.cumsum(x)))
        assert_same(mo.bucketize(x[:3], np.sort(x)), np.searchsorted(np.sort(x), x[:3]))
        assert_same(mo.argsort(x), np.argsort(x, kind="stable"))


def test_keywords_and_tuples_are_told_apart():
    x = sample((2, 2), "int64")
    for _ in range(3):
        assert_same(mo.cumsum(x, 0, reverse=True), np.cumsum(x[::-1], 0)[::-1])
        assert_same(mo.cumsum(x, 0, exclusive=True), np.cumsum(x, 0) - x)
        assert_same(mo.cumsum(x=x, axis=1), np.cumsum(x, 1))
        assert_same(mo.collapse_sum(x, (1, 2)), x.sum(0, keepdims=True))
        assert_same(mo.collapse_sum(x, shape=(2, 1)), x.sum(1, keepdims=True))
