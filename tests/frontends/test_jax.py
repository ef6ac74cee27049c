"""JAX arrays in and out."""

import numpy as np
import pytest
from support import assert_same, raises

import mlirops as mo

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "bfloat16", "float32"])
def test_sums(dtype):
    x = jnp.arange(12).reshape(3, 4).astype(dtype)
    got, promoted = mo.cumsum(x, 1), {"bool": "int32", "uint8": "uint32"}.get(dtype, dtype)
    assert isinstance(got, jax.Array)
    assert_same(got, jnp.cumsum(x, 1, promoted))


@pytest.mark.parametrize(("x64", "dtype"), [(False, "int32"), (True, "int64")])
def test_positions_are_as_wide_as_it_allows(x64, dtype):
    with jax.enable_x64(x64):
        x = jnp.arange(4, dtype=jnp.float32)
        for search in (mo.searchsorted, mo.jit(mo.searchsorted)):
            got = search(x, x)
            assert isinstance(got, jax.Array)
            assert_same(got, np.arange(4, dtype=dtype))


def test_a_result_that_it_would_wrap():
    with raises(ValueError, "does not fit in int32"):
        mo.cumsum(jnp.full(3, 2**30), dtype="int64")


def test_a_narrow_sum_is_promoted_to_32_bits_and_checked():
    x = jnp.full(2**16 + 3, 2**15 - 1, "int16")
    assert_same(mo.collapse_sum(x[:9], ()), x[:9].sum())
    assert_same(mo.collapse_sum(x, (), "int32"), x.sum())
    with raises(OverflowError, "a sum does not fit in int32"):
        mo.collapse_sum(x, ())


def test_its_arrays_cannot_be_written():
    with raises(TypeError, "cumsum: `out`"):
        mo.cumsum(jnp.ones(3), out=jnp.ones(3))


def test_a_result_keeps_its_memory():
    x = jnp.ones(2**18)
    first = mo.cumsum(x)
    mo.cumsum(x * 2)
    assert first[-1] == len(x)


def test_indexing_sums_selections_and_sorts():
    x, at = jnp.array([[3.0, 0, 1], [1, 5, 0]]), jnp.array([[1, 1], [0, -1]])
    got = (
        (mo.gather_nd(np.asarray(x), at), mo.scatter_nd(x, at, 2.0, "add")),
        (mo.collapse_sum(x > 0, (3,)), mo.argwhere(x), mo.jit(mo.argsort)(x)),
        mo.unique(x, True, True, True),
    )
    assert all(isinstance(each, jax.Array) for group in got for each in group)
    assert_same(got[0], (x[tuple(at)], x.at[tuple(at)].add(2.0)))
    assert_same(got[1], ((x > 0).sum(0), jnp.argwhere(x), jnp.argsort(x)))
    assert_same(got[2], jnp.unique(x, True, True, True))
