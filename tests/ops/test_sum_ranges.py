"""Sums at the ends of their dtype's range: integers that must fit, and floats near the largest."""

import numpy as np
import pytest
from support import assert_same, compiled, raises, sum_shapes

import mlirops as mo

TOO_LARGE = "collapse_sum: a sum does not fit in u?int32; pass a wider `dtype`"
# One for each kernel, for several passes, and for two dims that are summed in turn.
SHAPES = [(5, 3, 1), (9, 12, 1), (3, 77, 1), (2, 2500, 1), (4, 3, 2), (2, 3, 50), (1, 19, 37)]
SHAPES += [(1, 300, 5)]


def test_a_sum_that_does_not_fit_raises_unless_a_dtype_is_named():
    x = np.int32([2**30] * 3)
    for op in mo.collapse_sum, mo.jit(lambda x, _, dtype=None: mo.collapse_sum(x, (), dtype)):
        with raises(OverflowError, TOO_LARGE):
            op(x, ())
        for dtype in "int32", "int64":
            assert_same(op(x, (), dtype=dtype), x.sum(dtype=dtype))
    with raises(OverflowError, TOO_LARGE):
        mo.collapse_sum_like(x, 0)
    assert_same(mo.collapse_sum_like(x, 0, np.int32), x.sum(dtype="int32"))
    assert_same(mo.collapse_sum(np.int64([2**62] * 3), ()), np.int64([2**62] * 3).sum())


@pytest.mark.parametrize(
    ("given", "dtype"), [("int16", "int8"), ("float32", "int32"), ("int8", "bool"), ("int32", "f2")]
)
def test_terms_are_converted_to_the_dtype_first(given, dtype):
    x = np.array([[100.7, 100.7, 0], [100, -100, 0], [0, 0, 0]]).astype(given)
    assert_same(mo.collapse_sum(x, (3, 1), dtype), x.sum(1, dtype, keepdims=True))


@pytest.mark.parametrize(
    ("dtype", "limit"), [("i4", 2**31 - 1), ("i4", -(2**31)), ("u4", 2**32 - 1)]
)
def test_every_sum_is_checked_at_the_very_limit(dtype, limit):
    reference = compiled(mo.collapse_sum_like, (3, dtype), (3, "bool"), schedule="")
    rng, sign = np.random.default_rng(0), np.sign(limit)
    for outer, length, inner in SHAPES:
        x, like = np.ones((outer, length, inner), dtype), np.empty((outer, 1, inner), bool)
        for row, column in (0, 0), (-1, -1), (rng.integers(outer), rng.integers(inner)):
            for beyond in -1, 1, 0:
                x[row, :, column] = sign * (abs(limit) // length)
                x[row, -1, column] = int(x[row, -1, column]) + sign * (abs(limit) % length + beyond)
                for op in mo.collapse_sum_like, reference:
                    if beyond > 0:
                        with raises(OverflowError, TOO_LARGE):
                            op(x, like)
                    else:
                        assert_same(op(x, like), x.sum(1, dtype, keepdims=True))
            x[row, :, column] = 1


def test_a_sum_that_wraps_all_the_way_round_raises():
    for outer, length, inner in [*SHAPES[1:4], *SHAPES[-2:], (1, 2**17, 1)]:
        for places in slice(4), slice(None, length // 4 * 4, length // 4):
            x = np.zeros((outer, length, inner), "int32")
            x[-1, places, -1] = 2**30
            with raises(OverflowError, TOO_LARGE):
                mo.collapse_sum(x, (outer, 1, inner))


def test_only_the_result_has_to_fit():
    rng = np.random.default_rng(0)
    for shape in [*SHAPES, (3, 40, 2, 9, 5)]:
        half = rng.integers(-(2**31) + 1, 2**31, shape, "int32")
        x = np.concatenate([half, np.ones_like(half), -half], 1)
        expected = x.sum((1, 3) if x.ndim > 3 else 1, "int32", keepdims=True)
        assert_same(mo.collapse_sum(x, expected.shape), expected)


def test_work_that_is_fused_in_is_checked():
    scaled = mo.jit(lambda x, y: mo.collapse_sum(x * y, ()))
    x = np.int32([2**15, 2**15, -(2**15)] * 1000)
    assert_same(scaled(np.sort(x)[:2000], np.full(2000, 2**15, "int32")), np.int32(0))
    with raises(OverflowError, TOO_LARGE):
        scaled(x, x)


def test_ir_without_the_attribute_wraps():
    text = str(mo.build(lambda x: mo.collapse_sum(x, ()), mo.Tensor([None], "int32")))
    older = mo.compile(text.replace(' {exact, overflow = "signed"}', ""))
    assert_same(older(np.int32([2**30] * 3)), np.int32(-(2**30)))


@pytest.mark.parametrize("mode", ["add", "mul"])
def test_a_scatter_wraps_in_the_dtype_of_its_data(mode):
    expected = np.int8([100, 1])
    {"add": np.add, "mul": np.multiply}[mode].at(expected, [0, 0], np.int8(100))
    assert_same(mo.scatter_nd(np.int8([100, 1]), [[0, 0]], 100, mode), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_floats_near_the_largest_stay_finite(dtype):
    large = 2.0 ** (np.finfo(dtype).maxexp - 1) * (1 - 1j if dtype == "complex64" else 1)
    for outer, length, inner in SHAPES:
        for signs in [1, -1], [1, -1, -1, 1], [1] + [0] * 7 + [-1] + [0] * 7:
            x = np.zeros((outer, length, inner), dtype)
            x[:] = np.finfo(dtype).smallest_subnormal  # these sums must keep their bits
            x[-1, :, -1] = np.resize(signs, length) * large
            expected = x.cumsum(1)[:, -1:]
            assert np.isfinite(expected).all()
            assert_same(mo.collapse_sum(x, expected.shape), expected)


def test_what_is_not_finite_stays_so():
    x = np.ones((5, 300), "float32")
    x[0, 7], x[1, 7], x[2, 7:9], x[3] = np.nan, -np.inf, (np.inf, -np.inf), 3e38
    expected = np.float32([np.nan, -np.inf, np.nan, np.inf, 300])
    assert_same(mo.collapse_sum(x, (5, 1))[:, 0], expected)
    assert_same(mo.collapse_sum(x.T.copy(), (5,)), expected)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_numpys_sum_of_negative_zeros_is_positive(dtype):
    total = compiled(lambda x: x.sum(1), (3, dtype))
    for shape in sum_shapes():
        x = -np.zeros(shape, dtype)
        assert total(x).tobytes() == x.sum(1).tobytes()
