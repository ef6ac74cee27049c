"""The ops that are built from others, on the arrays of PyTorch, JAX and Dask."""

import numpy as np
import pytest
from support import assert_same, exhaustive_but, raises

import mlirops as mo

X, COUNTS = np.float32([1, 4, 2]), np.array([2, 0, 2])
CALLS = {
    "repeat": lambda x: mo.repeat(x, COUNTS),
    "bincount": lambda x: mo.bincount(COUNTS, x),
    "interp": lambda x: mo.interp(COUNTS, [0, 1, 3], x),
    "top_k": lambda x: mo.top_k(x, 2)[0],
    "linear_recurrence": lambda x: mo.linear_recurrence(0.5, x),
    "segments": lambda x: mo.cumsum(x, segments=COUNTS),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_call
def test_tensors_come_back(call):
    torch = pytest.importorskip("torch")
    result = call(torch.from_numpy(X))
    assert isinstance(result, torch.Tensor)
    assert_same(result.numpy(), call(X))


@pytest.mark.parametrize("name", exhaustive_but(CALLS, "repeat"))
def test_tensors_have_gradients(name):
    torch = pytest.importorskip("torch")
    assert torch.autograd.gradcheck(CALLS[name], torch.tensor(X).double().requires_grad_())


@each_call
def test_torch_compile_runs_them(call):
    torch = pytest.importorskip("torch")
    torch.compiler.reset()
    result = torch.compile(lambda x: call(x * 2), backend="eager")(torch.from_numpy(X))
    assert_same(result.numpy(), call(X * 2))


@each_call
def test_jax_arrays_come_back(call):
    jax = pytest.importorskip("jax")
    result = call(jax.numpy.asarray(X))
    assert isinstance(result, jax.Array)
    np.testing.assert_allclose(result, call(X), 1e-6)


@pytest.mark.parametrize("name", ["repeat", "bincount", "interp", "top_k"])
def test_dask_arrays_are_refused(name):
    da = pytest.importorskip("dask.array")
    with raises(TypeError, f"{name}: .* no Dask form"):
        CALLS[name](da.from_array(X))
