"""PyTorch, CuPy and JAX themselves, on a real GPU."""

import numpy as np
import oracles
import pytest
from support import assert_same, raises, sample

import mlirops as mo

pytestmark = [pytest.mark.cuda, pytest.mark.real_gpu]

X, AT = sample((3, 50_000), "float32"), np.array([[2, 0, 2]], "int32")


class Torch:
    def __init__(self):
        self.module = pytest.importorskip("torch")
        if not self.module.cuda.is_available():
            pytest.skip("needs PyTorch with CUDA")

    def put(self, x):
        return self.module.tensor(x, device="cuda")

    def get(self, x):
        assert x.is_cuda
        return x.cpu().numpy()

    def new_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")

    def put(self, x):
        return self.module.asarray(x)

    def get(self, x):
        assert isinstance(x, self.module.ndarray)
        return x.get()

    def new_stream(self):
        return self.module.cuda.Stream(non_blocking=True)


class Jax:
    def __init__(self):
        self.module = pytest.importorskip("jax")
        if self.module.default_backend() != "gpu":
            pytest.skip("needs JAX with CUDA")

    def put(self, x):
        return self.module.device_put(x, self.module.devices("gpu")[0])

    def get(self, x):
        assert [device.platform for device in x.devices()] == ["gpu"]
        return np.asarray(x)


@pytest.mark.parametrize("kind", [Torch, CuPy, Jax])
class TestEveryLibrary:
    def test_results_are_its_own_and_stay_on_the_gpu(self, kind):
        library = kind()
        x, at = library.put(X), library.put(AT)
        assert_same(library.get(mo.cumsum(x, 1)), X.cumsum(1))
        assert_same(library.get(mo.jit(mo.cumsum)(x, 1)), X.cumsum(1))
        assert_same(library.get(mo.gather_nd(x, at)), X[AT[0]])
        assert_same(library.get(mo.collapse_sum(x, ())), X.sum())
        assert_same(library.get(mo.cumsum(x[:0], 1)), X[:0])
        assert_same(library.get(mo.cumsum(x.T, 0)), X.T.cumsum(0))
        np.testing.assert_array_equal(library.get(mo.argwhere(x)), np.argwhere(X))

    def test_its_own_work_comes_before_and_after(self, kind):
        library = kind()
        x = library.put(X)
        for _ in range(100):
            x = mo.cummax(x + 1, 1) - 1
        assert_same(library.get(x), np.maximum.accumulate(X, 1))

    def test_an_error_leaves_it_working(self, kind):
        library = kind()
        with raises(IndexError, "gather_nd: `indices` holds 3"):
            mo.gather_nd(library.put(X), library.put(AT + 1))
        assert_same(library.get(library.put(X) + 1), X + 1)


@pytest.mark.parametrize("kind", [Torch, CuPy])
class TestMutableLibraries:
    def test_a_stream_of_its_own(self, kind):
        library = kind()
        with library.new_stream():
            x = library.put(X)
            for _ in range(100):
                x = mo.cummax(x + 1, 1) - 1
            assert_same(library.get(x), np.maximum.accumulate(X, 1))

    def test_in_place_and_into_a_view(self, kind):
        library = kind()
        x = library.put(X)
        assert mo.scatter_nd(x, library.put(AT), library.put(X), "add", out=x) is x
        expected = oracles.scatter_nd(X, AT, X, "add")
        mo.cumsum(x[:, ::2], 1, out=x[:, 1::2])
        expected[:, 1::2] = expected[:, ::2].cumsum(1)
        assert_same(library.get(x), expected)


def test_bfloat16_tensors():
    library = Torch()
    sums = mo.cumsum(library.put(np.float32([256, 1, 1, 1, 1])).bfloat16())
    assert (sums.dtype, sums[-1].item()) == (library.module.bfloat16, 260)


def test_pinned_indices_may_be_reused_at_once():
    library = Torch()
    x, at = library.put(X), library.module.tensor(AT).pin_memory()
    mo.gather_nd(x, at, bounds="clip")
    library.module.cuda._sleep(10**8)  # so that the copy is still queued
    rows = mo.gather_nd(x, at, bounds="clip")
    at.fill_(1)
    assert_same(library.get(rows), X[AT[0]])


def test_pytorchs_autograd():
    library = Torch()
    x = library.put(X).requires_grad_()
    mo.cumsum(x, 1).backward(library.put(X))
    assert_same(library.get(x.grad), X[:, ::-1].cumsum(1)[:, ::-1])


def test_inductors_cuda_graphs():
    library = Torch()
    compiled = library.module.compile(lambda x: mo.cumsum(x * 2, 1) + 1, mode="reduce-overhead")
    for n in range(4):
        assert_same(library.get(compiled(library.put(X * n))), (X * n * 2).cumsum(1) + 1)


def test_jax_may_donate_an_argument_at_once():
    library = Jax()
    sums = mo.cumsum(x := library.put(X), 1)
    doubled = library.module.jit(lambda x: x * 2, donate_argnums=0)(x)
    assert_same((library.get(sums), library.get(doubled)), (X.cumsum(1), X * 2))
