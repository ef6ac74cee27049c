"""PyTorch tensors in and out, and the thread pool beside PyTorch's."""

import numpy as np
import pytest
from support import assert_same, raises, run_python

import mlirops as mo

torch = pytest.importorskip("torch")


def assert_equal(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "bfloat16", "float32", "complex64"])
def test_sums_match(dtype):
    x = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype))
    for view in (x, x.T, x[:, ::2], x[:1].expand(3, 4), x.conj(), x[:0]):
        assert_equal(mo.cumsum(view, 1), torch.cumsum(view, 1))


def test_dtypes_in_its_spelling():
    x = torch.arange(5)
    assert_equal(mo.cumsum(x, dtype=torch.bfloat16), torch.cumsum(x, 0, dtype=torch.bfloat16))
    assert_equal(mo.searchsorted(x, x, dtype=torch.int32), x.int())


def test_totals_and_scalar_keys_are_tensors():
    x = torch.arange(5)
    assert_equal(mo.exclusive_scan(x, return_reduction=True)[1], x.sum())
    assert_equal(mo.searchsorted(x, 2), torch.tensor(2))


@pytest.mark.parametrize("right", [False, True])
def test_bucketize_matches(right):
    x, edges = torch.arange(0, 4, 0.5).reshape(2, 4), torch.tensor([1.0, 2, 2, 3])
    assert_equal(mo.bucketize(x, edges, right=right), torch.bucketize(x, edges, right=right))


def test_jit_keeps_each_librarys_promotion():
    jitted = mo.jit(mo.cumsum)
    assert_equal(jitted(torch.ones(2, dtype=torch.uint8)), torch.tensor([1, 2]))
    assert_same(jitted(np.ones(2, "uint8")), np.array([1, 2], "uint64"))


def test_out():
    x, out = torch.ones(3, 4), torch.zeros(4, 3).T
    assert mo.cumsum(x, 1, out=out) is out
    assert_equal(out, x.cumsum(1))


@pytest.mark.parametrize("op", [mo.cumsum, lambda x, out: mo.searchsorted(x, x, out=out)])
def test_autograd_learns_that_out_was_overwritten(op):
    places = torch.zeros(3, dtype=torch.int64)
    loss = torch.ones(9, requires_grad=True)[places].sum()
    op(torch.arange(3), out=places)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_tensor_that_was_read_can_still_be_resized():
    x, out = torch.ones(3), torch.empty(3)
    mo.cumsum(x, out=out)
    assert x.resize_(1000)[:3].tolist() == [1, 1, 1]
    assert out.resize_(1000)[:3].tolist() == [1, 2, 3]


def test_tensors_whose_values_are_implicit():
    x = torch.tensor([1 + 2j, 3 + 4j])
    for each in x.conj(), x.conj().imag, torch._efficientzerotensor(2):
        assert_equal(mo.cumsum(each), each.clone().cumsum(0))


def test_an_old_pytorch_is_told_the_version_that_it_needs():
    code = """
        import torch
        x = torch.ones(2, requires_grad=True)
        def attempt(version, function):
            torch.__version__ = version
            try:
                print(function())
            except mo.Error as error:
                print(error)
        attempt("2.4.1", lambda: mo.cumsum(x))
        attempt("2.5.0a0+git1234", lambda: torch.autograd.grad(mo.cumsum(x).sum(), x))
        from mlirops.frontends.torch import backend
        attempt("2.9.1+cpu", lambda: backend(None, []))
        import sys
        print("mlirops.frontends.torch.fused" in sys.modules)
    """
    assert run_python(code).splitlines() == [
        "an op of mlirops under autograd or a tracer needs PyTorch 2.5 or later; this is 2.4.1",
        "(tensor([2., 1.]),)",
        "the mlirops backend needs PyTorch 2.13 or later; this is 2.9.1+cpu",
        "False",
    ]


def test_an_out_whose_elements_share_memory():
    with raises(ValueError, "cumsum: `out`"):
        mo.cumsum(torch.ones(3), out=torch.zeros(1).expand(3))


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x.to("meta"),
        lambda x: x.to_sparse(),
        lambda x: x.to(torch.float8_e5m2),
    ],
)
def test_tensors_that_cannot_be_read(make):
    with raises(TypeError, "cumsum: `x`"):
        mo.cumsum(make(torch.ones(3)))


def test_subnormals_survive_its_flush_mode():
    counts = np.arange(1, 2**20, dtype="uint32")
    tiny = counts.view("float32")
    torch.set_flush_denormal(True)
    try:
        sums, found = mo.cumsum(np.ones_like(counts).view("float32")), mo.searchsorted(tiny, tiny)
        flushes = not (tiny[:1] * 1).view("uint32").any()
        assert flushes == torch.set_flush_denormal(True)
    finally:
        torch.set_flush_denormal(False)
    assert_same((sums, found), (tiny, np.arange(len(counts))))


@pytest.mark.parametrize("first", ["", "mo.cumsum(np.ones(2**21, 'int64'))"])
def test_both_pools_in_one_process(first):
    code = f"""
        {first}
        import torch
        x = torch.arange(2**21)
        print(all(torch.equal(mo.cumsum(x * n), torch.cumsum(x * n, 0)) for n in range(9)))
    """
    assert run_python(code, OMP_NUM_THREADS="2", OMP_PROC_BIND="true") == "True"


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_indexing_sums_selections_and_sorts_match(dtype):
    x = torch.tensor([[3, 0, 1], [1, 5, 0]], dtype=getattr(torch, dtype)).T
    at = torch.tensor([2, 0, 2])
    assert_equal(mo.gather_nd(x, at[None]), x.index_select(0, at))
    assert_equal(mo.scatter_nd(x, at[None], x, "add"), x.index_add(0, at, x))
    assert_equal(mo.collapse_sum(x, x[:1].shape), x.sum_to_size(1, 2))
    assert_equal(mo.argwhere(x), x.argwhere())
    assert_equal(mo.compress(at > 0, x, 0), x[at > 0])
    assert_equal(mo.argsort(x, descending=True), x.argsort(stable=True, descending=True))
    assert_equal(mo.unique(x, False, True, True), x.unique(return_inverse=True, return_counts=True))


def test_a_scatter_in_place_tells_autograd():
    x = torch.zeros(3)
    version = x._version
    assert mo.scatter_nd(x, [[1, 1]], [2.0, 3.0], "add", out=x) is x
    assert (x.tolist(), x._version) == ([0, 5, 0], version + 1)


def test_a_sum_of_a_constant_is_promoted_as_its_program_is():
    jitted = mo.jit(lambda like: mo.collapse_sum_like(np.ones((2, 3), "uint8"), like))
    assert_equal(jitted(torch.ones(3)), torch.tensor([2, 2, 2]))


def test_inductor_keeps_the_operators_out_of_cuda_graphs():
    from torch._inductor.utils import is_cudagraph_unsafe_fx_node
    from torch.fx.experimental.proxy_tensor import make_fx

    def calls(x):
        return mo.cumsum(x), mo.repeat(x, 2), mo.top_k(x, 1)

    nodes = [x for x in make_fx(calls)(torch.ones(3)).graph.nodes if "mlirops" in str(x.target)]
    assert [is_cudagraph_unsafe_fx_node(node) for node in nodes] == [True] * 3
