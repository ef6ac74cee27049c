"""Program.result_shapes knows what a call would return or raise, without running anything."""

import functools

import numpy as np
import pytest
from support import compiled, raises

import mlirops as mo

HUGE = 2**30  # any two such dims are too many to allocate


def indexing(x, at, updates):
    return mo.gather_nd(x, at, 1, 1), mo.scatter_nd(x, at, updates)


def scans(x):
    totals = mo.exclusive_scan(x, 0, True)
    return mo.cumsum(x), mo.cumprod(x, 1, include_initial=True), totals, mo.logcumsumexp(x, 0)


def searches(table, keys, bins):
    return mo.searchsorted(table, keys), mo.bucketize(keys, bins), mo.digitize(table, bins)


def selections(mask, x):
    return mo.argwhere(x), mo.nonzero(mask), mo.compress(mask, x, 1), mo.get_valid_counts(x)


def sorts(x):
    return mo.sort(x, 0), mo.argsort(x, None), mo.unique(x, True, True), mo.unique(x, axis=1)


def after_a_selection(mask, x):
    kept = mo.compress(mask, x, 0)
    return mo.cumsum(kept, 0), mo.collapse_sum(kept, x.shape[1:]), mo.sort(kept, 0)


@functools.cache
def program(function, *ranks):
    kinds = ["int64" if function is indexing else "float32"] * len(ranks)
    return compiled(function, *zip(ranks, kinds), schedule="")


def shapes_of(function, *shapes):
    return program(function, *map(len, shapes)).result_shapes(*shapes)


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (indexing, [(4, 5, 6), (1, 4, 9), (4, 9, 5, 6)], ((4, 9, 6), (4, 5, 6))),
        (indexing, [(4, 5, 0), (1, 4, None), (4, 9, 5, 0)], ((4, None, 0), (4, 5, 0))),
        (scans, [(2, 3)], ((6,), (2, 4), ((2, 3), (3,)), (2, 3))),
        (scans, [(None, 3)], ((None,), (None, 4), ((None, 3), (3,)), (None, 3))),
        (searches, [(2, 3), (2, 7), (5,)], ((2, 7), (2, 7), (2, 3))),
        (mo.collapse_sum_like, [(2, HUGE, HUGE), (1, HUGE)], (1, HUGE)),
        (mo.collapse_sum_like, [(None, 3, 0), (3, 1)], (3, 1)),
        (
            selections,
            [(4,), (3, 4, 5)],
            ((None, 3), ((None,),), (3, None, 5), ((3,), (3, 4, 5), (3, 4))),
        ),
        (sorts, [(HUGE, 3)], ((HUGE, 3), (3 * HUGE,), ((None,), (None,), (HUGE, 3)), (HUGE, None))),
        (after_a_selection, [(4,), (4, 5)], ((None, 5), (5,), (None, 5))),
    ],
)
def test_every_op(function, shapes, expected):
    assert shapes_of(function, *shapes) == expected


@pytest.mark.parametrize(
    ("function", "shapes", "error", "message"),
    [
        (indexing, [(4, 5, 6), (1, 3, 9), (3, 9, 5, 6)], ValueError, "batch dim 0 .* is 3"),
        (indexing, [(4, 5, 6), (2, 4, 9), (4, 9, 5, 6)], ValueError, "the tuple's length"),
        (indexing, [(4, 5, 6), (1, 4, 9), (4, 8, 5, 6)], ValueError, "dim 1 of `updates` is 8"),
        (searches, [(2, 3), (3, 7), (5,)], ValueError, "searchsorted: dim 0"),
        (mo.collapse_sum_like, [(2, 3, 4), (2, 4)], ValueError, "expected 1, or 3"),
        (selections, [(4,), (3, 4, 1)], IndexError, "`score_index` is 1"),
    ],
)
def test_shapes_that_a_call_would_refuse(function, shapes, error, message):
    with raises(error, message):
        shapes_of(function, *shapes)


@pytest.fixture(scope="module")
def named():
    declared = mo.Tensor(("n", 3)), mo.Tensor(("n",))
    return mo.compile(mo.build(lambda x, y: (mo.cumsum(x), y), *declared), schedule="")


def test_declared_sizes_and_names_fill_in_what_is_not_given(named):
    assert named.result_shapes((None, None), (2,)) == ((6,), (2,))
    assert named.result_shapes((2, 3), (None,)) == ((6,), (2,))


@pytest.mark.parametrize(
    ("shapes", "error", "message"),
    [
        ([(2, 3)], TypeError, "got 1 arguments; expected 2"),
        ([(2, 3), (4,)], ValueError, "the size of 'n'"),
        ([(2, 4), (2,)], ValueError, r"argument 0 has shape \(2, 4\)"),
        ([(2, 3), ()], ValueError, r"argument 1 has shape \(\)"),
        ([(2, 3), ("n",)], ValueError, "argument 1 has shape"),
        ([(2, 3), (-2,)], ValueError, "argument 1: .* a dim is -2"),
        ([(2, 3), 2], TypeError, "argument 1: .* expected a tuple"),
        ([np.ones((2, 3), int), (2,)], TypeError, "argument 0: .* a dim is array"),
    ],
)
def test_bad_shapes(named, shapes, error, message):
    with raises(error, message):
        named.result_shapes(*shapes)


def test_a_program_from_text():
    text = """
    func.func @main(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x2xi64>) {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
      %half = arith.divui %rows, %c2 : index
      %top = tensor.extract_slice %x[0, 0] [%half, %c2] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
      %at = "mlirops.argwhere"(%top) : (tensor<?x?xf32>) -> tensor<?x2xi64>
      return %top, %at : tensor<?x?xf32>, tensor<?x2xi64>
    }
    """
    sliced = mo.compile(text)
    assert sliced.result_shapes((9, 4)) == ((4, 2), (None, 2))
    with raises(ValueError, "out-of-bounds"):
        sliced.result_shapes((9, 1))
