"""What the scans mean: dtypes, axes, identities and totals."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from support import COMPLEX, REALS, SEEDS, affine, assert_same, compiled, raises, sample

import mlirops as mo

PROMOTED = {"bool": "int64", "int8": "int64", "int16": "int64"}
PROMOTED |= {"uint8": "uint64", "uint16": "uint64"}


def accumulate(ufunc, x, dtype, axis=-1):
    carried = "float32" if dtype in ("float16", "bfloat16") else dtype
    with np.errstate(all="ignore"):
        return ufunc.accumulate(x.astype(carried), axis, carried).astype(dtype)


def test_32_bit_sums_stay_and_bools_promote():
    assert_same(mo.cumsum(np.array([1, 2, 3], "int32")), np.array([1, 3, 6], "int32"))
    assert_same(mo.cumsum(np.array([1, 0, 1], bool)), np.array([1, 1, 2], "int64"))


@pytest.mark.parametrize("dtype", REALS + COMPLEX)
def test_sums_of_every_dtype(dtype):
    x = sample((3, 101), dtype)
    if dtype in ("int32", "uint32"):
        x //= 101
    assert_same(mo.cumsum(x, 1), accumulate(np.add, x, PROMOTED.get(dtype, dtype)))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "bfloat16", "float64", "complex128"])
def test_products(dtype):
    x = sample((9, 25), dtype)
    x[1:][x[1:] == 0] = 1
    got = mo.cumprod(x, 1, dtype if dtype == "uint32" else None)
    assert_same(got, accumulate(np.multiply, x, PROMOTED.get(dtype, dtype)))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint64", "float16", "float32"])
@pytest.mark.parametrize(("op", "ufunc"), [(mo.cummax, np.maximum), (mo.cummin, np.minimum)])
def test_extremes_keep_the_dtype_and_a_nan(op, ufunc, dtype):
    x = sample((37, 37), dtype)
    if x.dtype.kind == "f":
        x[np.diag_indices(37)] = np.nan
    assert_same(op(x, 1), accumulate(ufunc, x, dtype))


@pytest.mark.parametrize(
    ("name", "ufunc", "dtype", "identity"),
    [
        ("add", np.add, "int8", 0),
        ("mul", np.multiply, "uint16", 1),
        ("max", np.maximum, "int32", -(2**31)),
        ("min", np.minimum, "uint64", 2**64 - 1),
        ("min", np.minimum, "bfloat16", np.inf),
        ("and", np.bitwise_and, "int16", -1),
        ("and", np.bitwise_and, "bool", True),
        ("or", np.bitwise_or, "uint8", 0),
        ("xor", np.bitwise_xor, "bool", False),
    ],
)
def test_named_combiners_keep_the_dtype_and_know_their_identity(name, ufunc, dtype, identity):
    x = sample((4, 50), dtype)
    every = accumulate(ufunc, np.hstack([np.full((4, 1), identity, dtype), x]), dtype)
    got = mo.exclusive_scan(x, binop=name, return_reduction=True, dtype=dtype)
    assert_same(got, (every[:, :-1], every[:, -1]))


def test_an_exclusive_sum_of_bools_counts():
    assert_same(mo.exclusive_scan([True, True, False], -1, True), (np.array([0, 1, 2]), 2))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_totals_lack_the_axis(axis):
    x = np.arange(24).reshape(2, 3, 4)
    got = mo.exclusive_scan(x, axis=axis, return_reduction=True)
    assert_same(got, (np.cumsum(x, axis) - x, x.sum(axis)))


@given(array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4), SEEDS)
def test_any_rank_and_axis(shape, seed):
    x = sample(shape, "int64", seed)
    for axis in (None, *range(-x.ndim, x.ndim)):
        assert_same(mo.cumsum(x, axis), np.cumsum(x, axis))
        assert_same(mo.exclusive_scan(x, axis, True)[1], x.sum(axis))


def test_the_highest_rank():
    x = sample((2, *[1] * 62, 3), "int64")
    for axis in (0, 30, -1):
        assert_same(mo.cumsum(x, axis), np.cumsum(x, axis))


@pytest.mark.parametrize("shape", [(2**40, 0), (0, 2**40), (2**20, 0, 2**20), (2**40, 5, 0)])
def test_an_empty_array_costs_nothing_however_long_its_other_dims(shape):
    x = np.empty(shape, "int64")
    for axis, length in enumerate(shape):
        assert mo.cumsum(x, axis).shape == shape
        if length:
            assert mo.cumsum(x, axis, include_initial=True).shape[axis] == length + 1
            assert mo.exclusive_scan(x, axis, True)[1].size == 0
    assert compiled(lambda x: x, (x.ndim, x.dtype))(x).shape == shape


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_integers_wrap(numbers):
    wrapped = [(n + 2**63) % 2**64 - 2**63 for n in itertools.accumulate(numbers)]
    assert mo.cumsum(numbers).tolist() == wrapped


@pytest.mark.parametrize(
    ("source", "dtype"), [("f8", "int32"), ("int64", "int8"), ("int8", "bool"), ("f4", "c16")]
)
def test_dtype_converts_each_element_first(source, dtype):
    x = (sample(70, "f8") * 40.7).astype(source)
    assert_same(mo.cumsum(x, dtype=dtype), np.cumsum(x, dtype=dtype))


def test_an_identity_starts_an_exclusive_scan():
    got = mo.exclusive_scan([1, 2, 3], identity=10, return_reduction=True)
    assert_same(got, (np.array([10, 11, 13]), 16))


def test_the_total_of_an_empty_axis_needs_an_identity():
    def total(shape, **options):
        return mo.scan(np.add, np.empty(shape), return_reduction=True, **options)[1]

    assert_same(total((2, 0), identity=0), np.zeros(2))
    assert_same(total((0, 0)), np.zeros(0))
    with raises(ValueError, "scan: the axis of `x` is empty"):
        total((2, 0))


def test_tuples_of_mixed_dtypes_and_layouts():
    x = sample((5, 40), "int32") // 40, sample((40, 5), "float64").T
    assert_same(mo.scan("add", x), tuple(np.cumsum(each, 1, each.dtype) for each in x))
    assert_same(mo.scan("add", x[:1]), (np.cumsum(x[0], 1, "int32"),))


def test_one_array_twice_in_a_tuple():
    x = np.array([2, 3, 4])
    expected = np.array([2, 6, 24]), np.array([2, 9, 40])
    assert_same(compiled(lambda x: mo.scan(affine, (x, x)), (1, "int64"))(x), expected)


@pytest.mark.parametrize("kind", [int, float, np.int64, np.float32])
def test_a_tuple_of_numbers_is_one_array(kind):
    assert mo.scan("add", tuple(map(kind, [1, 2, 3]))).tolist() == [1, 3, 6]


def test_more_elements_than_int32_can_count():
    try:
        x = np.ones(2**31 + 5, "int8")
        sums = mo.cumsum(x, dtype="int8")
    except MemoryError:
        pytest.skip("needs 4 GiB")
    period = np.arange(1, 2**20 + 1).astype("int8")
    assert all(np.array_equal(part, period) for part in sums[: 2**31].reshape(-1, len(period)))
    assert sums[2**31 :].tolist() == [1, 2, 3, 4, 5]
