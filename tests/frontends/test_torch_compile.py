"""torch.compile(backend="mlirops") against eager PyTorch, and the ops inside any graph."""

import logging
import math
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from support import exhaustive_but, raises
from torch_support import CENTRAL, assert_matches, compiled, torch, watching
from torch_support import every_group_gains as every_group_gains

import mlirops as mo

F = torch.nn.functional
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx


def floats(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return (torch.rand(shape, generator=generator) + 0.5).requires_grad_()


def left_by(function, *arguments, dynamic=None, **tolerances):
    return assert_matches(compiled(function, dynamic=dynamic), function, *arguments, **tolerances)


def cases(table, *chosen):
    return pytest.mark.parametrize("name", exhaustive_but(table, *chosen))


def test_the_watch_sees_what_pytorch_runs():
    function = lambda x: x.cumsum(0).exp()  # noqa: E731
    ours = torch.compile(function, backend="aot_eager")
    assert assert_matches(ours, function, floats(3)) >= {"cumsum", "exp", "flip", "mul"}


@pytest.mark.parametrize("setting", [{"mode": "max-autotune"}, {"options": {"max_autotune": True}}])
def test_settings_for_inductor_are_ignored_with_a_warning(setting, caplog):
    ours = compiled(lambda x: x.cumsum(0), **setting)
    assert ours(torch.ones(3)).tolist() == [1, 2, 3]
    assert f"ignores {setting}" in caplog.text


def test_one_program_each_way_serves_every_size(caplog):
    def function(x, bias, at):
        return ((x + bias).sigmoid().cumsum(1) * 2)[at]

    ours = compiled(function, dynamic=True)
    with caplog.at_level(logging.INFO, "mlirops.frontends.torch"):
        for rows, columns, count in (3, 5, 4), (7, 40, 2), (2, 9, 9):
            given = floats(rows, columns), floats(columns), torch.arange(count) % rows - 1
            assert not assert_matches(ours, function, *given)
    forward, backward = caplog.messages
    assert "cumsum" in forward and "aten.index.Tensor" in forward
    assert "mlirops.call" in backward and "flip" not in backward


@pytest.mark.exhaustive
def test_the_gradient_of_cumprod_serves_every_size_and_zeros():
    def function(x):
        return x.cumprod(1) + torch.cumprod(input=x, dim=-1)

    ours = compiled(function, dynamic=True)
    assert not assert_matches(ours, function, floats(2, 5)) & CENTRAL
    x = floats(3, 8).detach()
    x[0, 2] = x[1, 0] = x[1, 4] = 0
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_matches(ours, function, x.requires_grad_())


def test_a_transform_inside_the_graph():
    assert "cumsum" not in left_by(torch.func.grad(lambda x: x.cumsum(0).sum()), torch.ones(3))


def test_the_rest_is_left_to_pytorch():
    def function(x, weight):
        first = x.cumsum(1)
        return (first + (first @ weight).erf()).cumsum(1)

    left = left_by(function, floats(2, 3).detach(), floats(3, 3).detach())
    assert {"mm", "erf"} <= left and not {"cumsum", "add"} & left


def test_elementwise_work_alone_is_left_to_pytorch():
    assert left_by(lambda x: x.exp() * x, floats(3).detach()) == {"exp", "mul"}


def assigned(x, key, value, accumulate=False):
    y = x.clone()
    if accumulate:
        return y.index_put_(key, value, accumulate=True)
    y[key] = value
    return y


GRAPHS = {
    "columns": lambda x, at: x[:, at],
    "apart": lambda x, at: x[at, :, at[:, None]],
    "together": lambda x, at: x[1:, at, at],
    "mask": lambda x, at: x[x > 1].cumsum(0),
    "mask of rows": lambda x, at: x[:, x[0, :, 0] > 1],
    "product of a mask": lambda x, at: x[x > 1.4].cumprod(0),
    "flips": lambda x, at: x.flip(1).cumsum(1).flip(1),
    "empty mask": lambda x, at: x[x > 9].cumsum(0),
    "put": lambda x, at: assigned(x, at[:2], x[0] * 2),
    "put columns": lambda x, at: assigned(x, (slice(None), at[:2]), x[:, :2, :1]),
    "put apart": lambda x, at: assigned(x, (at[:2], slice(None), at[:2]), x[0, :, 0]),
    "put a number": lambda x, at: assigned(x, (..., at), 2.5),
    "put at a mask": lambda x, at: assigned(x, x[:, :, 0] > 1, 0.0),
    "put rows at a mask": lambda x, at: assigned(x, x[:, :, 0] > 1, x[0, 0]),
    "accumulate": lambda x, at: assigned(x, (at, at), x[0, 0], accumulate=True),
    "sum_to_size": lambda x, at: x.sum_to_size(x.shape[1], 1),
    "views": lambda x, at: x.permute(2, 0, 1).flatten(1)[::2, -4:].cumsum(1).T.unsqueeze(1)[-1],
    "a view of a result": lambda x, at: (x.transpose(0, 2) * 2 + x.sum()).permute(2, 1, 0).view(-1),
    "shift": lambda x, at: torch.cat([torch.ones_like(x[..., :1]), x[..., :-1]], -1).cumprod(-1),
    "sizes": lambda x, at: x.cumsum(2) / x.shape[0] + torch.arange(1, x.shape[2] + 1),
    "gather": lambda x, at: x.gather(1, (x[1:] > 1).long()),
    "index_select": lambda x, at: x.index_select(2, at.abs()),
    "embedding": lambda x, at: F.embedding(at.abs(), x[0], padding_idx=1),
    "logcumsumexp": lambda x, at: x.logcumsumexp(1),
    "interpolate": lambda x, at: x[0, 0][torch.searchsorted(x[0, 0].cumsum(0)[:-1], x[1])],
    "checkpoint": lambda x, at: torch.utils.checkpoint.checkpoint(
        lambda x: x.cumprod(0).sin(), x, use_reentrant=False
    ),
}


@cases(GRAPHS, "put columns", "a view of a result")
def test_graphs_are_converted(name):
    ours = compiled(GRAPHS[name], dynamic=True)
    for shape, at in ((4, 5, 6), [0, -1, 0]), ((5, 7, 9), [2, 1, -3, 2]):
        left = assert_matches(ours, GRAPHS[name], floats(*shape), torch.tensor(at))
        assert not left & CENTRAL


def test_results_have_pytorchs_strides_and_aliases():
    def function(x):
        result = x.T * x.sum()
        return result, result[1:], x[0]

    x = floats(3, 4).detach()
    result, part, row = compiled(function)(x)
    assert result.stride() == function(x)[0].stride()
    assert (part.data_ptr(), row.data_ptr()) == (result[1:].data_ptr(), x.data_ptr())


def test_an_input_is_changed_in_place():
    def function(x, at):
        before = x.sum()
        x[at] += before
        return before

    x = torch.ones(3)
    assert compiled(function)(x, torch.tensor([2])) == 3
    assert x.tolist() == [1, 1, 4]


def test_random_numbers_keep_their_order():
    def function(x):
        return torch.rand_like(x.cumsum(0)), torch.rand(3)

    results = []
    for each in function, compiled(function):
        torch.manual_seed(0)
        results.append(each(torch.ones(3)))
    torch.testing.assert_close(*results)


@pytest.mark.exhaustive
def test_a_long_chain():
    def function(x):
        x = x.cumsum(0)
        for step in range(300):
            x = x * 0.5 + step
        return x

    left_by(function, torch.ones(3))


def test_training_gives_the_losses_of_eager_pytorch():
    from mlirops.frontends.torch import backend

    train = runpy.run_path(str(Path(__file__).parents[2] / "examples/torch_training.py"))["train"]
    torch.compiler.reset()
    losses = train(backend)
    torch.testing.assert_close(losses, train(), rtol=1e-4, atol=0)
    with watching() as left:
        train(backend, count=1)
    # The loss is outside the model.
    assert "addmm" in left and not left & (CENTRAL | {"sigmoid", "sigmoid_backward"}) - {"sum"}


# Dtypes


def test_sums_of_int32_are_int64():
    x = torch.full((4,), 2**30, dtype=torch.int32)
    assert not left_by(lambda x: (x.cumsum(0), x.sum_to_size(1), x.cumsum(0, dtype=x.dtype)), x)


def test_keys_are_rounded_as_pytorch_rounds_them():
    def function(table, whole):
        return (
            torch.searchsorted(table, 0.1, right=True),
            torch.bucketize(0.1, table, right=True, out_int32=True),
            torch.searchsorted(table, whole),
        )

    table, whole = torch.tensor([0.1, 2.0**24]), torch.tensor([2**24 + 1])
    assert not left_by(function, table, whole)
    assert mo.searchsorted(table, 0.1, "right") != function(table, whole)[0]


@pytest.mark.exhaustive
def test_numbers_that_change_between_calls():
    def function(x, key, count):
        return torch.searchsorted(x, key), (x * key + count).cumsum(0), x[:count].sum()

    ours = compiled(function, dynamic=True)
    for key, count in (0.1, 2), (2.5, 3), (3.5, 4):
        assert not assert_matches(ours, function, torch.arange(6.0), key, count) & CENTRAL


ELEMENTWISE = {
    "add": lambda a, b: [a + b, a + 2, a + 0.1, torch.add(a, b, alpha=3), a + b[1]],
    "sub": lambda a, b: [a - b, 1 - a, torch.sub(a, b, alpha=2), -a],
    "mul": lambda a, b: [a * b, a * 3, a * 0.1, a * b[4], a * 1e-9 * 1e9],
    "div": lambda a, b: [a / b, a / 3, 2 / a, a % 3, a / b[4]],
    "compare": lambda a, b: [a < b, a == b, a != 0, a >= 0.1, a > b[4], a <= 300],
    "extremes": lambda a, b: [a.maximum(b), a.minimum(b), a.clamp(-1, 2.5), a.clamp(min=b)],
    "select": lambda a, b: [a.where(a > 1, b), a.masked_fill(b > 1, 2), a.where(a > 1, 0.1)],
    "logical": lambda a, b: [a.logical_and(b), a.logical_not(), ~(a > 0) ^ (b > 1), a.isnan()],
    "signs": lambda a, b: [a.abs(), a.sign(), a.relu(), a.floor(), a.ceil(), a.trunc()],
    "functions": lambda a, b: [a.exp(), a.log(), a.sqrt(), a.rsqrt(), a.sigmoid(), a.tanh()],
    "powers": lambda a, b: [a**2, a**3, a**0, a**0.5, a**-1.0, a**1.7, 2.0**a],
    "casts": lambda a, b: [a.bool(), a.half(), a.double(), b.int(), b.to(torch.uint8)],
}
PAIRS = ["float32 int64", "uint8 int8", "int32 float16", "bfloat16 float32", "float16 float64"]


@pytest.mark.parametrize("dtypes", exhaustive_but(PAIRS, "uint8 int8"))
@cases(ELEMENTWISE, "add")
def test_elementwise_work_follows_pytorchs_promotion(name, dtypes):
    first, second = (getattr(torch, each) for each in dtypes.split())
    special = [math.nan, math.inf, -math.inf] if first.is_floating_point else [1, 2, 3]
    a = torch.tensor([0, 0.1, -2.5, 7, 100, *special]).to(first)
    b = torch.tensor([0, 3, -2.5, 7, 0.1, 1, -100, 2]).to(second)
    at = torch.arange(8)
    left = left_by(lambda a, b, at: ELEMENTWISE[name](a[at], b[at]), a, b, at)
    assert not left or (name, dtypes) == ("compare", "uint8 int8")  # 300 does not fit


@pytest.mark.parametrize("dtype", exhaustive_but(["float16", "bfloat16", "float32"], "float16"))
def test_powers_and_remainders_of_special_values(dtype):
    def function(x, at):
        x = x[at]
        return torch.stack([x**0.5, x**-0.5, x**2049, x**1.7, 1.7**x, x % 3, x % -3])

    x = torch.tensor([0, -0.0, math.inf, -math.inf, -1, 3, -3, 100], dtype=getattr(torch, dtype))
    ours, at = compiled(function), torch.arange(8)
    assert not assert_matches(ours, function, x, at)
    got, expected = ours(x, at), function(x, at)
    assert torch.equal(got[expected == 0].signbit(), expected[expected == 0].signbit())


# Errors

FAILURES = {
    "index": lambda x, at: x[at - 3],
    "index_put": lambda x, at: x.index_put((at + 4,), x[:1]),
    "gather": lambda x, at: x.gather(0, at),
    "index_select": lambda x, at: x.index_select(0, at),
    "sorter": lambda x, at: torch.searchsorted(x[:2], x, sorter=at),
}


@cases(FAILURES, "index")
def test_a_bad_index_raises_what_pytorch_raises(name):
    given = torch.ones(3), torch.tensor([0, -1])
    with pytest.raises((IndexError, RuntimeError)) as expected:
        FAILURES[name](*given)
    with raises(expected.type, "out of bounds|negative"):
        compiled(FAILURES[name])(*given)


def test_an_integer_over_zero_still_raises():
    x = torch.arange(3)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(lambda x: x.cumsum(0) // x)(x)


# The ops themselves, inside a compiled function

OWN = {
    "scans": lambda x, at: mo.cumsum(x * 2, 1, exclusive=True) + mo.cummax(x, axis=1),
    "flat": lambda x, at: mo.logcumsumexp(x, dtype=torch.float64, include_initial=True),
    "totals": lambda x, at: mo.exclusive_scan(x, return_reduction=True, binop="mul"),
    "search": lambda x, at: mo.searchsorted(mo.sort(x), x, side="right"),
    "gather": lambda x, at: mo.gather_nd(x, (at, at), bounds="fill", fill_value=2),
    "scatter": lambda x, at: mo.scatter_nd(x, at[None], x[0], "mul"),
    "lists": lambda x, at: mo.scatter_nd(x, [[0, 1]], 2.0),
    "collapse": lambda x, at: mo.collapse_sum(x, (x.shape[0], 1)) + mo.collapse_sum_like(x, x[0]),
    "compress": lambda x, at: mo.compress(x[0] > 1, x, 1),
    "unique": lambda x, at: mo.unique(at, return_counts=True),
}


@cases(OWN, "scans")
def test_the_ops_break_no_graph(name):
    ours = compiled(OWN[name], dynamic=True)
    assert_matches(ours, OWN[name], floats(3, 5), torch.tensor([0, 2, 2, 1]))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_matches(ours, OWN[name], floats(6, 7), torch.tensor([0, 2, 2, 1, 1]))


TRACERS = {
    "torch.jit.trace": lambda function, x: torch.jit.trace(function, x),
    "make_fx": lambda function, x: make_fx(function)(x),
    "make_fx without data": lambda function, x: make_fx(function, tracing_mode="fake")(x),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "error::torch.jit.TracerWarning")
@pytest.mark.parametrize("name", TRACERS)
def test_a_tracer_records_the_op_and_not_its_result(name):
    traced = TRACERS[name](lambda x: mo.cumsum(x, 0) * 2, torch.ones(3))
    assert traced(torch.tensor([5.0, 6, 7])).tolist() == [10, 22, 36]
    with raises(TypeError, "traced by PyTorch"):
        TRACERS[name](OUTSIDE["out"], torch.ones(3))
    if name == "torch.jit.trace":
        with raises(TypeError, "traced by PyTorch"):
            TRACERS[name](lambda x: DOUBLED(x), torch.ones(3))
    else:
        traced = TRACERS[name](lambda x: DOUBLED(x), torch.ones(3))
        assert traced(torch.tensor([5.0, 6, 7])).tolist() == [10, 22, 36]


@torch.compiler.disable
def summing():
    return mo.compile(mo.build(mo.cumsum, mo.Tensor([None])))


DOUBLED = mo.jit(lambda x: np.cumsum(x * 2))
SIGNED = mo.jit(lambda x: np.cumsum(x) if x[0] > 0 else -x)
OUTSIDE = {
    "out": lambda x: mo.cumsum(x + 1, out=torch.empty_like(x)) * 2,
    "a condition": lambda x: SIGNED(x + 1) * 2,
    "take": lambda x: mo.take(x + 1, [1, 0]) * 2,
    "a program": lambda x: summing()(x + 1) * 2,
    "a list": lambda x: torch.from_numpy(mo.cummin([3, 1, 2], dtype="int16")) * x,
    "no array": lambda x: torch.from_numpy(mo.arange(3, dtype="int8")) * x,
    "a gradient": lambda x: mo.cumsum(x.requires_grad_(), dtype=np.dtype("float32")) * 2,
    "an array": lambda x: mo.searchsorted(np.array([0.5, 1]), x + 1) * 2,
    "no tensor": lambda x: torch.from_numpy(mo.cumsum(np.ones(3, "float32"))) * x,
    "a tensor as an option": lambda x: mo.gather_nd(x, [[5]], bounds="fill", fill_value=x[0]),
    "NumPy's dtype": lambda x: mo.cumsum(x, dtype=np.float64),
}


@cases(OUTSIDE, "out", "a condition")
def test_other_calls_run_between_graphs(name):
    x = torch.tensor([3.0, -1, 4])
    got = compiled(OUTSIDE[name], fullgraph=False)(x)
    torch.testing.assert_close(got, OUTSIDE[name](x))
    traced = [code().co_filename for code in torch._dynamo.convert_frame.input_codes.seen if code()]
    assert not [file for file in traced if re.search("mlirops.(emit|runtime|dialect)", file)]
