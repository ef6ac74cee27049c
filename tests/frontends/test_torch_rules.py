"""The backend's sorts, extremes, softmax, scatters and counts, against eager PyTorch."""

import logging
import math

import pytest
from support import exhaustive_but, raises
from torch_support import CENTRAL, assert_matches, compiled, torch
from torch_support import every_group_gains as every_group_gains

associative_scan = pytest.importorskip("torch._higher_order_ops").associative_scan
NAN, INF = math.nan, math.inf
ROWS = [
    [2, 0.0, -0.0, 2, -1, 2, -0.0],
    [1, NAN, 3, INF, NAN, 1, -INF],
    [-INF, -INF, -INF, -INF, -INF, -INF, -INF],
    [-0.0, 0.0, -5, -0.0, -5, 0.0, -7],
]


def cases(table, *chosen):
    return pytest.mark.parametrize("name", exhaustive_but(table, *chosen))


def dtypes(*names):
    return pytest.mark.parametrize("dtype", [*exhaustive_but(names, names[0])])


def tensor(values, dtype):
    x, dtype = torch.as_tensor(values).double(), getattr(torch, dtype)
    if dtype.is_floating_point:
        return x.to(dtype).requires_grad_()
    return x.nan_to_num(4, 9, -9).long().to(dtype)


def assert_taken(function, *given, dynamic=None, **tolerances):
    ours = compiled(function, dynamic=dynamic)
    assert not assert_matches(ours, function, *given, **tolerances) & CENTRAL
    return ours


ORDERS = {
    "sort": lambda x: x.sort(descending=True),
    "other sorts": lambda x: (x.sort(0).values, x.argsort(stable=True), *x.T.sort(0)),
    "cummax": lambda x: x.cummax(1),
    "cummin": lambda x: (*x.cummin(-1), *x.cummin(0)),
    "argmax": lambda x: (x.argmax(1), x.argmin(), x.argmin(0, keepdim=True)),
    "max": lambda x: (*x.max(1), *x.min(0, keepdim=True)),
}


@dtypes("float32", "bfloat16", "int64", "uint8")
@cases(ORDERS, "sort", "cummax", "argmax")
def test_ties_zeros_and_nans_go_where_pytorch_puts_them(name, dtype):
    function, x = ORDERS[name], tensor(ROWS, dtype)
    ours = assert_taken(function, x, dynamic=True)
    for got, expected in zip(ours(x), function(x), strict=True):
        assert torch.equal(got[expected == 0].signbit(), expected[expected == 0].signbit())


def test_a_sort_is_stable_unasked():
    x = torch.arange(100.0) % 3
    assert torch.equal(compiled(lambda x: x.argsort())(x), x.argsort(stable=True))


@pytest.mark.parametrize("largest", exhaustive_but([True, False], True))
def test_topk_takes_nan_for_the_largest(largest):
    x = torch.randperm(600).reshape(2, 300).float()
    x[0, 17] = NAN
    assert_taken(lambda x: (x / 0.7).topk(5, largest=largest), x.requires_grad_())


@pytest.mark.exhaustive
def test_topk_of_a_negative_multiple():
    assert_taken(lambda x: (x * -2).topk(5), torch.randperm(600).reshape(2, 300).float())


SOFT = {
    "softmax": lambda x: x.softmax(1),
    "log_softmax": lambda x: x.log_softmax(0),
    "amax": lambda x: (x.amax((0, 1)), x.amin(1, keepdim=True), x.max()),
}


@dtypes("float32", "float16")
@cases(SOFT, "softmax")
def test_softmax_and_extremes(name, dtype):
    tolerances = {"rtol": 0.01, "atol": 0.01} if dtype == "float16" else {}
    ours = assert_taken(SOFT[name], tensor(torch.randn(4, 7) * 40, dtype), **tolerances)
    if dtype != "float32" or name != "softmax":  # sums of NaNs compile again
        assert_matches(ours, SOFT[name], tensor(ROWS, dtype), **tolerances)


INDICES = {
    "points": lambda at: (at[:, None] + torch.arange(2)) % 3,
    "rows": lambda at: at[:, None].expand(-1, 7),
    "parts of rows": lambda at: at[:3, None].expand(-1, 4),
}
SCATTERS = {
    "scatter": lambda x, at, src: (x.scatter(0, at, src), x.scatter(0, at, 3)),
    **{
        f"{reduce}{'' if keeps else ' without self'}": (
            lambda x, at, src, how=reduce, keeps=keeps: x.scatter_reduce(
                0, at, src, how, include_self=keeps
            )
        )
        for reduce in ("sum", "prod", "mean", "amax", "amin")
        for keeps in (True, False)
    },
}


@dtypes("float32", "float16", "int32")
@pytest.mark.parametrize("index", exhaustive_but(INDICES, "rows"))
@cases(SCATTERS, "scatter", "mean without self")
def test_scatters(name, index, dtype):
    def function(x, at, src):
        return SCATTERS[name](x, INDICES[index](at), src)

    x, src = tensor(ROWS, dtype), tensor(torch.arange(35).reshape(5, 7) % 6 - 2, dtype)
    if index != "rows":  # PyTorch has no gradient for a `src` that is larger than the index
        x, src = x.detach(), src.detach()
    assert_taken(function, x, torch.tensor([1, 0, 1, 1, 0]), src)


@pytest.mark.parametrize("dynamic", exhaustive_but([True, False], True))
def test_an_expanded_index_names_rows_and_is_never_stored(dynamic, monkeypatch):
    from mlirops.frontends.torch import fused

    def function(x, at):
        return x.new_zeros(x.shape).scatter_add_(0, at[:, None].expand_as(x), x)

    graphs, trace = [], fused.program_of
    monkeypatch.setattr(fused, "program_of", lambda g, *rest: graphs.append(g) or trace(g, *rest))
    x, at = torch.randn(5, 7, requires_grad=True), torch.tensor([1, 0, 1, 4, 0])
    assert_taken(function, x, at, dynamic=dynamic)
    forward, backward = map(repr, graphs)
    assert "index_rank=1" in forward and "index_rank=2" not in forward + backward
    indices = [x for x in graphs[1].signature.arguments if x.dtype == "int64" and x.shape]
    assert [sum(size != 1 for size in x.shape) for x in indices] == [1]


@pytest.mark.exhaustive
@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("shape", [(3, 1, 1), (1, 3, 1), (3, 3, 1), (3, 1, 3), (1, 1, 1)])
def test_an_index_that_comes_expanded(shape, dim):
    def function(x, at):
        return x.gather(dim, at), x.scatter_add(dim, at, x)

    at = torch.randint(3, shape).expand(3, 3, 3)
    assert_taken(function, torch.randn(3, 3, 3), at)


COUNTS = {
    "bincount": lambda at, x: at.bincount(minlength=3).cumsum(0),
    "weights": lambda at, x: (at.bincount(x), at.int().bincount(x.double(), 9), at.bincount(at)),
    "repeat": lambda at, x: x.repeat_interleave(at),
    "repeat to a size": lambda at, x: x[None].repeat_interleave(at.int(), 1, output_size=9),
    "tile": lambda at, x: x.repeat(2, 3).cumsum(1),
}


@cases(COUNTS, "bincount", "repeat")
def test_counts_and_repeats(name):
    x = torch.tensor([1e8, 1, 2, 3, 0.1], requires_grad="repeat" in name)
    ours = assert_taken(COUNTS[name], torch.tensor([2, 2, 0, 4, 1]), x)
    if name != "tile":
        with raises(RuntimeError, "negative"):
            ours(torch.tensor([2, -1, 0, 4, 4]), x)
    if name == "repeat to a size":
        with raises(RuntimeError, "`output_size` is 9; expected 5"):
            ours(torch.ones(5).long(), x)


@pytest.mark.parametrize("bad", exhaustive_but([-1, 4], -1))
def test_a_bad_row_raises(bad):
    ours = compiled(lambda x, at: x.scatter(0, at[:, None].expand_as(x), x))
    with raises(RuntimeError, "out of bounds|negative"):
        ours(torch.ones(4, 3), torch.tensor([0, 1, bad, 2]))


def in_a_loop(combine, *xs):
    steps = [tuple(x[0] for x in xs)]
    for step in list(zip(*xs))[1:]:
        steps.append(combine(*steps[-1], *step))
    return [torch.stack(each) for each in zip(*steps)]


def affine(a, b, c, d):
    return a * c, (b * c).add(d)


def generic(combine, xs, dim=0, **options):
    return associative_scan(combine, xs, dim, combine_mode="generic", **options)


SCANS = {
    "a recurrence": lambda a, b: generic(lambda x, y: affine(*x, *y), (a, b), 1, reverse=True),
    "one tensor twice": lambda a, b: generic(lambda x, y: affine(*x, *y), (a, a)),
    "two scans": lambda a, b: generic(torch.maximum, generic(lambda x, y: x + y, a) * b),
}


@pytest.mark.parametrize("dynamic", exhaustive_but([False, True], False))
@pytest.mark.parametrize("length", exhaustive_but([2, 5, 12], 5))
@cases(SCANS, "a recurrence")
def test_a_generic_associative_scan_is_rolled_up(name, length, dynamic):
    given = [torch.rand(length, length, requires_grad=True) for _ in range(2)]
    ours = compiled(SCANS[name], dynamic=dynamic)
    assert not assert_matches(ours, SCANS[name], *given) & {"stack", "cat", "add", "maximum"}


def add_through_an_alias(x, y):
    total = x.clone()
    alias = total.contiguous()
    alias += y
    return total


OTHER_SCANS = {
    "works in place": lambda a, b: generic(add_through_an_alias, a),
    "is not elementwise": lambda a, b: generic(lambda x, y: x @ y, a),
    "captures a tensor": lambda a, b: generic(lambda x, y: x + y + b[0], a),
}


@cases(OTHER_SCANS, "is not elementwise", "works in place")
def test_other_associative_scans_are_left(name, caplog):
    with caplog.at_level(logging.INFO, "mlirops.frontends.torch"):
        assert_matches(compiled(OTHER_SCANS[name]), OTHER_SCANS[name], *torch.rand(2, 3, 2, 2))
    assert f"associative_scan: its combiner {name}" in caplog.text


MIXED = {"a quotient": lambda a, b: a / 2 > b / 2, "a comparison": lambda a, b: a > b.float()}


@cases(MIXED, *MIXED)
def test_a_combiner_promotes_integers_to_float32(name):
    def function(x):
        return generic(lambda a, b: torch.where(MIXED[name](a, b), a, b), x)

    assert_matches(compiled(function), function, 2**28 + torch.tensor([4, 2, 0]))


@dtypes("bfloat16", "float32", "int64")
def test_the_sign_of_nan_is_zero_in_a_combiner(dtype):
    def function(x):
        return generic(lambda a, b: torch.where(a.sign() == 0, b, a), x)

    x = tensor([NAN, 0, -2, 3], dtype).detach()
    assert "where" not in assert_matches(compiled(function), function, x)


def test_a_tree_that_is_no_scan_is_left():
    from torch._higher_order_ops.associative_scan import generic_associative_scan

    def function(x):
        return generic_associative_scan(lambda a, b: torch.vmap(torch.sub)(b, a), [x])

    assert "sub" in assert_matches(compiled(function), function, torch.rand(5))


def test_a_pointwise_associative_scan_is_one_scan(caplog):
    """On a CPU only the operator itself takes this mode."""

    def function(a, b):
        return list(torch.ops.higher_order.associative_scan(affine, (a, b), ()))

    given = [torch.rand(9, 3, requires_grad=True) for _ in range(2)]
    with caplog.at_level(logging.INFO, "mlirops.frontends.torch"):
        left = assert_matches(compiled(function), lambda *xs: in_a_loop(affine, *xs), *given)
    assert not left and "mlirops.call_many" in caplog.text
