"""The ops and jitted functions under jax.jit, jax.grad and jax.vmap."""

import numpy as np
import pytest
from support import affine, assert_same, exhaustive_but, raises

import mlirops as mo

jax = pytest.importorskip("jax")
jnp = jax.numpy

A, B = (jnp.asarray(x) for x in np.random.default_rng(0).random((2, 3, 5), np.float32))
AT, TABLE = jnp.array([2, 0, 2]), np.linspace(0, 1, 5)


def assert_close(got, expected):
    for a, b in zip(*map(jax.tree.leaves, (got, expected)), strict=True):
        assert a.dtype == b.dtype
        np.testing.assert_allclose(a, b, 1e-4, 1e-5)


def by_jax(a, b):
    return jax.lax.associative_scan(affine, (a, b), axis=-1)[1]


PAIRS = {
    "cumsum": (lambda a, b: mo.cumsum(a * b, -1), lambda a, b: jnp.cumsum(a * b, -1)),
    "recurrence": (mo.linear_recurrence, by_jax),
    "scan": (lambda a, b: mo.scan(affine, (a, b))[1], by_jax),
    "complex": (
        lambda a, b: abs(mo.linear_recurrence(a * (1 + 1j), b + 1j * a)),
        lambda a, b: abs(by_jax(a * (1 + 1j), b + 1j * a)),
    ),
    "scatter": (
        lambda a, b: mo.scatter_nd(a, AT[None], b, "add"),
        lambda a, b: a.at[AT].add(b),
    ),
    "top_k": (lambda a, b: mo.top_k(a * b, 2)[0], lambda a, b: jax.lax.top_k(a * b, 2)[0]),
    "jit": (
        lambda a, b: mo.jit(lambda a, b, n: (np.sort(a) * b + TABLE)[:n] * 0.1)(a, b, 2),
        lambda a, b: (jnp.sort(a) * b + TABLE)[:2] * 0.1,
    ),
}


@pytest.mark.parametrize("name", exhaustive_but(PAIRS, "cumsum"))
def test_jit_grad_and_vmap(name):
    def outcomes(f):
        gradient = jax.grad(lambda a, b: jnp.sin(f(a, b)).sum(), (0, 1))
        batch = jax.vmap(gradient, (2, None))
        return jax.jit(f)(A, B), gradient(A, B), jax.jit(batch)(jnp.stack([A, B / 2], 2), B)

    assert_close(*map(outcomes, PAIRS[name]))


@pytest.mark.parametrize("name", exhaustive_but(PAIRS, "cumsum"))
def test_a_second_derivative(name):
    def second(f):
        return jax.grad(lambda a: (jax.grad(lambda a: (f(a, B) ** 2).sum())(a) ** 2).sum())(A)

    assert_close(*map(second, PAIRS[name]))


def test_it_is_a_native_call():
    text = jax.jit(mo.cumsum).lower(A).as_text()
    assert "custom_call @mlirops" in text and "callback" not in text


@pytest.mark.parametrize("x64", exhaustive_but([False, True], False))
def test_positions_are_as_wide_as_it_allows(x64):
    with jax.enable_x64(x64):
        got = jax.jit(mo.jit(lambda x: (np.argmax(x, 1), x[:0], x)))(A)
        assert_same(got, (jnp.argmax(A, 1), A[:0], A))


def test_errors_reach_the_caller():
    gather = jax.jit(mo.gather_nd)
    with pytest.raises(
        jax.errors.JaxRuntimeError, match="IndexError: gather_nd: `indices` holds 7"
    ):
        gather(A, jnp.array([[7]])).block_until_ready()
    assert_same(gather(A, jnp.array([[1]])), A[1:2])
    with raises(np.exceptions.AxisError, "cumsum: axis 5"):
        jax.jit(lambda x: mo.cumsum(x, 5))(A)
    with raises(IndexError, "the index 9 is out of bounds"):
        jax.jit(mo.jit(lambda x: x[9]))(A)


@pytest.mark.exhaustive
def test_a_result_that_jax_would_wrap():
    with pytest.raises(jax.errors.JaxRuntimeError, match="does not fit in int32"):
        jax.jit(lambda x: mo.cumsum(x, dtype="int64"))(jnp.full(3, 2**30)).block_until_ready()


def test_what_depends_on_the_data_is_refused():
    for f in mo.argwhere, lambda x: mo.top_k(x, x.argmax()):
        with raises(TypeError, "the size of a result depends on the data"):
            jax.jit(f)(A)
    with raises(TypeError, "needs a value in Python"):
        jax.jit(mo.jit(lambda x: x if x.sum() > 0 else -x))(A)


def test_a_condition_on_values_under_grad_alone():
    gradient = jax.grad(mo.jit(lambda x: (x * x).sum() if x.sum() > 0 else x.sum()))
    for x, expected in (A, 2 * A), (-A, jnp.ones_like(A)), (B, 2 * B):
        assert_close(gradient(x), expected)
    with raises(TypeError, "needs a value in Python"):
        jax.jit(lambda: gradient(A))()


def test_a_failed_check_is_quoted():
    def checked(x):
        if x[0, 0] < 0:  # 100% "{négatif}"
            raise ValueError
        return x

    with pytest.raises(jax.errors.JaxRuntimeError, match=r'checked .* < 0:  # 100% "{négatif}"'):
        jax.jit(mo.jit(checked))(-A).block_until_ready()


def test_what_jax_computes_of_a_captured_tracer_passes_its_gradient_on():
    def loss(w):
        return mo.jit(lambda x: x * jnp.exp(w))(B).sum()

    for gradient in jax.grad(loss), jax.jit(jax.grad(loss)):
        assert_close(gradient(A), B * jnp.exp(A))


def test_a_dim_of_one_broadcasts_after_others_have_not():
    add = mo.jit(lambda a, b: a + b)
    for b in B, B[:1]:
        assert_same(jax.jit(lambda a, b: add(a, b))(A, b), A + b)
