"""PyTorch's own samples for the ops that the backend converts, forward and backward."""

import pytest
from support import exhaustive_but
from torch_support import CENTRAL, assert_matches, compiled, torch
from torch_support import every_group_gains as every_group_gains

pytest.importorskip("expecttest")

NAMES = [
    "cumsum",
    "cumprod",
    "searchsorted",
    "bucketize",
    "__getitem__",
    "index_put",
    "sum_to_size",
]
MORE = ["logcumsumexp", "sum", "gather", "index_select", "index_add", "scatter_add"]
MORE += ["nn.functional.embedding", "sort", "argsort", "topk", "softmax", "log_softmax", "argmax"]
MORE += ["amax", "cummax", "scatter", "bincount", "repeat_interleave"]
DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64".split()


def info_of(name):
    from torch.testing._internal.common_methods_invocations import op_db

    return next(info for info in op_db if info.name == name and not info.variant_test_name)


def samples_of(name, dtype):
    info = info_of(name)
    wants_gradients = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    return list(info.sample_inputs("cpu", dtype, requires_grad=wants_gradients))


def is_left_to_pytorch(name, sample):
    """The cases that the manual lists."""
    leaves = torch.utils._pytree.tree_leaves((sample.input, sample.args, sample.kwargs))
    tensors = [x for x in leaves if isinstance(x, torch.Tensor)]
    if any(not x.numel() for x in tensors):
        return True
    if name in ("gather", "index_select", "index_add", "scatter_add"):
        return not tensors[0].ndim or sample.kwargs.get("alpha", 1) != 1
    if name in MORE[7:]:
        return not tensors[0].ndim
    if name == "logcumsumexp":
        return tensors[0].is_complex()
    return "embedding" in name and bool({"max_norm", "scale_grad_by_freq"} & sample.kwargs.keys())


def check(name, sample, dynamic):
    op = info_of(name).op
    # Eager PyTorch rounds 16-bit floats at other steps.
    tolerances = {"rtol": 0.03, "atol": 0.2} if sample.input.dtype.itemsize == 2 else {}
    if not sample.input.is_floating_point() or name in ("searchsorted", "bucketize"):
        tolerances = {}

    def function(*given, **named):
        return op(*given, **named)

    ours = compiled(function, dynamic=dynamic)
    left = assert_matches(
        ours, op, sample.input, *sample.args, keywords=sample.kwargs, **tolerances
    )
    assert not left & CENTRAL or is_left_to_pytorch(name, sample), sample


def usable(name, dtype):
    """A compiled graph gives no sparse gradient, and `max_norm` changes the sample."""
    samples = samples_of(name, dtype)
    return [x for x in samples if not x.kwargs.get("sparse") and "max_norm" not in x.kwargs]


@pytest.mark.parametrize("name", exhaustive_but(NAMES, "cumsum", "searchsorted", "index_put"))
def test_the_largest_sample(name):
    def size(sample):
        leaves = torch.utils._pytree.tree_leaves((sample.input, sample.args))
        return sum(x.numel() for x in leaves if isinstance(x, torch.Tensor))

    check(name, max(usable(name, torch.float32), key=size), dynamic=True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", NAMES + MORE)
def test_every_sample(name, dynamic):
    for sample in usable(name, torch.int64 if name == "bincount" else torch.float32):
        check(name, sample, dynamic)


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", [each for each in DTYPES if each != "float32"])
@pytest.mark.parametrize("name", NAMES)
def test_every_dtype(name, dtype):
    if (dtype := getattr(torch, dtype)) not in info_of(name).supported_dtypes("cpu"):
        pytest.skip("PyTorch lacks it")
    for sample in usable(name, dtype):
        check(name, sample, dynamic=False)
