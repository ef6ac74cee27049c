"""interp takes NumPy's steps, so it has NumPy's bits where NumPy does not contract them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SEEDS, assert_same, compiled, exhaustive_but, guarded, raises

import mlirops as mo


def expected(x, xp, fp, *ends):
    result = np.empty(x.shape, np.result_type(fp, float))
    for row in np.ndindex(xp.shape[:-1]):
        result[row] = np.interp(x[row], xp[row], fp[row], *ends)
    return result


def assert_close(got, wanted):
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(got), part(wanted), rtol=1e-14, atol=1e-14, strict=True)


@given(st.lists(st.integers(0, 3), max_size=2), st.integers(0, 300), st.integers(1, 700), SEEDS)
def test_any_shape(rows, keys, points, seed):
    rng = np.random.default_rng(seed)
    x, xp, fp = (rng.standard_normal((*rows, n)) for n in (keys, points, points))
    xp.sort()
    for _ in range(3):  # the last is served by the inline cache
        assert_close(mo.interp(x, xp, fp), expected(x, xp, fp))


@pytest.mark.parametrize("dtype", exhaustive_but(["f8", "f4", "i4", "i8", "u1", "f2"], "f8", "i4"))
def test_many_keys_have_the_bits_that_a_batch_of_tables_gives(dtype):
    rng = np.random.default_rng(0)
    for points, power in [(1, 1), (7, 1), (900, 1), (900, 9), (20_000, 1)]:
        xp = guarded(np.sort(rng.random(points) ** power * 200).astype(dtype), points % 2)
        fp = guarded((rng.random(points) * 200).astype(dtype), 1 - points % 2)
        mixed = np.concatenate([rng.uniform(-9, 209, 9000), xp[:999], [np.nan, np.inf, -np.inf]])
        for x in (rng.permutation(mixed), np.sort(mixed), np.sort(mixed)[::-1], mixed * np.nan):
            got = mo.interp(guarded(x, True), xp, fp)
            assert_close(got, np.interp(x, xp, fp))
            assert_same(got, mo.interp(x[None], xp[None], fp[None])[0])


def test_an_unsorted_table_is_read_within_its_bounds():
    rng = np.random.default_rng(0)
    for at_end in (False, True):
        xp, ones = guarded(np.r_[0, rng.random(3000), 1], at_end), guarded(np.ones(3002), at_end)
        assert (mo.interp(rng.uniform(-1, 2, 200_000), xp, ones) == 1).all()


def test_one_table_in_a_program():
    def resample(x, xp, fp, interp=mo.interp):
        return (interp(x * 2, xp, fp, right=xp.shape[0]) + 1).astype("float32")

    given, xp = [(2, "float32"), (1, "int64"), (1, "float32")], np.array([0, 2, 4])
    x, fp = np.linspace(-1, 3, 600, dtype="float32").reshape(3, -1), np.float32([5, 1, 2])
    for program in (compiled(resample, *given), compiled(resample, *given, schedule="")):
        assert_same(program(x, xp, fp), resample(x, xp, fp, np.interp))
        with raises(ValueError, "interp: `xp` is empty"):
            program(x, xp[:0], fp[:0])


@pytest.mark.parametrize("shape", [(), (2, 3), (0, 2)])
def test_one_table_serves_keys_of_any_shape(shape):
    x, xp = np.random.default_rng(0).random(shape).T, np.array([0.0, 0.5, 1.0])
    assert_close(mo.interp(x, xp, xp**2), np.interp(x, xp, xp**2))


@pytest.mark.parametrize(("dtype", "ends"), [("float64", (-7, 9.5)), ("complex64", (None, 2j))])
def test_ties_infinities_and_nans(dtype, ends):
    rng, specials = np.random.default_rng(0), [-np.inf, -1, 0, 1, 2, np.inf, np.nan]
    x = np.array([*specials, -2, -0.5, 0.5, 3])
    for points in [1, 2, 3, 6] * 15:
        xp = np.sort(rng.choice(specials[:-1], points))
        fp = rng.choice(specials, points * (1 + (dtype == "complex64")))
        fp = fp.astype(np.finfo(dtype).dtype).view(dtype)
        assert_close(mo.interp(x, xp, fp, *ends), np.interp(x, xp, fp, *ends))


def test_in_a_program():
    def resample(x, xp, fp, interp=mo.interp):
        return interp(x * 2, xp, fp, fp[0, -1]) + 1

    program = compiled(resample, (2, "float32"), (2, "int64"), (2, "uint8"))
    x, xp = np.float32([[-1, 0.7, 9], [0, 1, 2]]), np.array([[0, 2, 4], [1, 3, 2**60 + 1]])
    fp = np.uint8([[200, 3, 9], [1, 0, 255]])
    assert_close(program(x, xp, fp), resample(x, xp, fp, expected))
    with raises(ValueError, "interp: dim 1 of `fp` is 2; expected 3"):
        program(x, xp, fp[:, :2])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([[1.0], [], []], ValueError, "`xp` is empty"),
        ([1, 1, 1], ValueError, "`xp` is 0-d"),
        ([1, [1, 2], [1]], ValueError, "`fp` has shape"),
        ([[1], [[1, 2]], [[1, 2]]], ValueError, "`x` has shape"),
        ([1j, [1], [1]], TypeError, "no order"),
        ([1, [1], [1], 1j], TypeError, "`left` is complex"),
        ([1, [1], [1], None, [1, 2]], TypeError, "`right` has shape"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with raises(error, message):
        mo.interp(*arguments)
