"""Holds a function under torch.compile to what eager PyTorch gives."""

import math
from contextlib import contextmanager

import pytest

torch = pytest.importorskip("torch")

CENTRAL = set(
    """cumsum cumprod logcumsumexp searchsorted bucketize index index_put index_put_ sum gather
    index_select index_add scatter_add embedding embedding_dense_backward sort argsort topk _softmax
    _log_softmax _softmax_backward_data _log_softmax_backward_data argmax argmin max min amax amin
    cummax cummin scatter scatter_reduce bincount repeat_interleave""".split()
)
# Views, and the allocations of autograd.
NO_WORK = set(
    """alias as_strided detach empty empty_strided expand lift_fresh permute reshape resolve_conj
    resolve_neg select slice squeeze t to transpose unsqueeze view _unsafe_view""".split()
)


@pytest.fixture(autouse=True)
def every_group_gains(monkeypatch):
    """For the modules that import it: tensors of any size get programs."""
    from mlirops.frontends.torch import costs

    monkeypatch.setattr(costs, "CALL", -math.inf)


def compiled(function, **options):
    from mlirops.frontends.torch import backend

    torch.compiler.reset()
    return torch.compile(function, backend=backend, **{"fullgraph": True} | options)


@contextmanager
def watching():
    """Gives a set, which is then filled with the names of the kernels that PyTorch ran."""
    ran = set()
    with torch.autograd.profiler.profile(use_kineto=True) as profile:
        yield ran
    names = (event.name() for event in profile.kineto_results.events())
    ran |= {name.removeprefix("aten::") for name in names if name.startswith("aten::")} - NO_WORK


def outcome(function, arguments, keywords):
    """The results, the gradients, and what PyTorch itself ran to make them."""
    leaves = torch.utils._pytree.tree_leaves
    wanted = [x for x in leaves((arguments, keywords)) if getattr(x, "requires_grad", False)]
    with watching() as forward:
        results = leaves(function(*arguments, **keywords))
    ends = [x for x in results if x.requires_grad]
    weights = [(torch.arange(x.numel()) % 3 + 1).reshape(x.shape).to(x.dtype) for x in ends]
    weights = [torch.empty_like(x).copy_(each) for x, each in zip(ends, weights)]
    with watching() as backward:
        gradients = ends and torch.autograd.grad(ends, wanted, weights, allow_unused=True)
    return results, gradients, forward | backward


def assert_matches(ours, theirs, *arguments, keywords=None, **tolerances):
    """Returns what PyTorch still ran, once `ours` was compiled."""
    keywords = keywords or {}
    outcome(ours, arguments, keywords)
    *got, left = outcome(ours, arguments, keywords)
    *expected, _ = outcome(theirs, arguments, keywords)
    torch.testing.assert_close(got, expected, equal_nan=True, **tolerances)
    return left
