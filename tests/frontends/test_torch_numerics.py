"""The backend accumulates, rounds and overflows as eager PyTorch's CPU kernels do."""

import math
from fractions import Fraction

import pytest
from support import exhaustive_but, raises
from torch_support import CENTRAL, compiled, outcome, torch
from torch_support import every_group_gains as every_group_gains

import mlirops as mo

F = torch.nn.functional


def assert_same_bits(function, *arguments):
    """Results and gradients, of which PyTorch computed no scan, sum or scatter."""
    ours = compiled(function)
    outcome(ours, arguments, {})
    *got, left = outcome(ours, arguments, {})
    *expected, _ = outcome(function, arguments, {})
    torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True)
    for a, b in zip(got[0], expected[0]):
        assert b.is_complex() or torch.equal(a[b == 0].signbit(), b[b == 0].signbit())
    assert not left & CENTRAL
    return got[0]


# Scatters of 16-bit floats. Each adds 1000 or more rows into one.

SCATTERS = {
    "rounded once": lambda x, at, rows: [
        x.index_add(0, at, rows),
        x.scatter_add(0, at[:, None].expand_as(rows), rows),
        x.T.index_add(-1, at, rows.T),
        x[:, 0].scatter_add(0, at, rows[:, 0]),
    ],
    "rounded at each update": lambda x, at, rows: [
        x.index_add(0, at.int(), rows),
        x[:, 0].index_add(0, at, rows[:, 0]),
        x[None].index_add(1, at, rows[None]),
        x.index_put((at,), rows, accumulate=True),
    ],
}


@pytest.mark.parametrize("dtype", exhaustive_but(["bfloat16", "float16"], "bfloat16"))
@pytest.mark.parametrize("name", exhaustive_but(SCATTERS, "rounded once"))
def test_scatters_of_16_bit_floats(name, dtype):
    count, stalls_at = {"bfloat16": (1000, 256), "float16": (3000, 2048)}[dtype]
    rows = torch.ones(count, 8, dtype=getattr(torch, dtype))
    given = rows.new_zeros(2, 8), torch.zeros(count, dtype=torch.int64), rows
    results = assert_same_bits(SCATTERS[name], *given)
    assert {x.max().item() for x in results} == {count if name == "rounded once" else stalls_at}


@pytest.mark.exhaustive
def test_gradients_of_gathers_of_16_bit_floats():
    def function(a, b, c, d, at):
        return a.index_select(0, at), b.gather(0, at[:, None]), c[at], F.embedding(at, d)

    tables = [torch.ones(2, 8, dtype=torch.bfloat16, requires_grad=True) for _ in range(4)]
    assert_same_bits(function, *tables, torch.zeros(1000, dtype=torch.int64))


# Scans


@pytest.mark.parametrize("requires_grad", [False, True])
def test_long_float32_sums(requires_grad):
    def function(rows, columns):
        return rows.cumsum(1), columns.cumsum(0)

    given = [torch.full(s, 0.1, requires_grad=requires_grad) for s in [(16, 2**20), (100_000, 40)]]
    rows, columns = assert_same_bits(function, *given)
    assert (rows[:, -1] == 104857.6).all() and (columns[-1] == 10000).all()


def test_the_gradient_of_a_long_float32_sum():
    x = torch.ones(100_000, 40, requires_grad=True)
    for function in lambda x: x.cumsum(0), lambda x: torch.ops.aten.cumsum(x, 0):
        [gradient] = torch.autograd.grad(compiled(function)(x), x, torch.full_like(x, 0.1))
        assert (gradient[0] == 10000).all()


SCANS = {
    "products out of range": (
        lambda x: x.cumprod(0),
        [1e-30, 1e-30, 1e30, 1e30, 1e30, 1e30, 1e-30],
    ),
    "sums out of range": (lambda x: x.cumsum(0), [3e38, 3e38, -3e38]),
    "from the end": (lambda x: x.flip(0).cumsum(0).flip(0), [-1e8, 1.0, 1e8]),
    "complex sums": (lambda x: x.cumsum(0), [1e8 + 1e8j, 1 + 1j, -1e8 - 1e8j]),
    "complex products": (lambda x: x.cumprod(0), [1e-30j, 1e-30j, 1e30j, 1e30j]),
    "a cast first": (lambda x: x.double().add(1e-9).cumsum(0, dtype=x.dtype), [1.0, -1.0]),
    "negative zeros": (lambda x: (x.cumsum(0), x.sum(), x[0].cumsum(0)), [-0.0, -0.0]),
    "integers wrap": (
        lambda x: (
            x.cumsum(0, dtype=torch.int32),
            x.sum(dtype=torch.int32),
            x.cumprod(0, dtype=torch.int8),
        ),
        [2**30 + 99] * 3,
    ),
}


@pytest.mark.parametrize(
    "name", exhaustive_but(SCANS, *list(SCANS)[:3], "negative zeros", "integers wrap")
)
def test_scans_are_carried_as_pytorch_carries_them(name):
    function, values = SCANS[name]
    assert_same_bits(function, torch.tensor(values))


def test_long_float32_log_sums():
    x = torch.full((100_000, 40), math.log(0.1))
    x[0] = 0
    got = compiled(lambda x: x.logcumsumexp(0))(x)
    torch.testing.assert_close(got, x.logcumsumexp(0), rtol=2e-7, atol=0)


# The gradient of cumprod


def gradient_of(function, values, weights, dtype, create_graph=False):
    x = torch.tensor(values, dtype=dtype, requires_grad=True)
    weights = torch.tensor(weights or [1] * len(values), dtype=dtype)
    return torch.autograd.grad(function(x), x, weights, create_graph=create_graph)[0]


def exact_gradient(values, weights, dtype):
    x = [Fraction(each) for each in torch.tensor(values, dtype=dtype).tolist()]
    weights = weights or [1] * len(x)
    sums = [
        sum(weights[j] * math.prod(x[:k] + x[k + 1 : j + 1]) for j in range(k, len(x)))
        for k in range(len(x))
    ]
    as_floats = [float(each) if each < 2**1024 else math.inf for each in sums]
    return torch.tensor(as_floats, dtype=torch.float64).to(dtype)


PRODUCTS = {
    "float32": [
        ([1e-30, 1, 1e20, 1e20], None),
        ([1e30, 1, 1e-25, 1e-25], [0, 0, 0, 1]),
        ([1e-30, 1e-30, 1e30, 1e30], None),
        ([1e-30, 0, 1e20, 1e20], None),
        ([2, 3, 0, 5, 0, 7], [1, 2, 3, 4, 5, 6]),
        ([2, 3] + [1e30] * 12, [1, 1] + [0] * 12),
        ([1e-30] * 10 + [1] + [1e30] * 11, None),
    ],
    "float64": [
        ([1e-300, 1, 1e200, 1e200], None),
        ([1e300, 1, 1e-200, 1e-200], [0, 0, 0, 1]),
        ([1e200, 1e200, 2, 3], None),
        ([1e-200, 1e-200, 2, 3], [0, 0, 0, 1]),
    ],
}


@pytest.mark.parametrize("dtype", PRODUCTS)
@pytest.mark.parametrize("way", ["op", "backend"])
def test_the_gradient_of_cumprod_is_in_range_where_the_true_one_is(way, dtype):
    function = mo.cumprod if way == "op" else compiled(lambda x: x.cumprod(0), dynamic=True)
    for values, weights in PRODUCTS[dtype]:
        given = values, weights, getattr(torch, dtype)
        got = gradient_of(function, *given)
        torch.testing.assert_close(got, exact_gradient(*given), rtol=1e-6, atol=0)


FORMS = {
    "reverse": lambda x: mo.cumprod(x.flip(0), reverse=True).flip(0),
    "include_initial": lambda x: mo.cumprod(x, include_initial=True)[1:],
    "scan": lambda x: mo.scan("mul", x),
    "scatter": lambda x: mo.scatter_nd(x[:1], [[0, 0, 0]], x[1:], "mul").expand(4) / 4,
}


@pytest.mark.parametrize("name", exhaustive_but(FORMS, "include_initial"))
def test_the_gradients_of_other_products(name):
    gradient = gradient_of(FORMS[name], [1e-30, 1, 1e20, 1e20], None, torch.float32, True)
    assert gradient[1].item() == pytest.approx(1e10)


# Elementwise work


@pytest.mark.parametrize("dtype", exhaustive_but(["bfloat16", "float16"], "bfloat16"))
def test_a_number_is_rounded_before_it_is_added_to_16_bit_floats(dtype):
    def function(x, at):
        x, number = x[at], 0.1234567
        return torch.stack([x + number, x - number, number - x, x * number, x / number])

    x = torch.linspace(-0.5, 0.5, 512).to(getattr(torch, dtype))
    assert_same_bits(function, x, torch.arange(512))


@pytest.mark.parametrize("source", exhaustive_but(["float32", "float64", "bfloat16"], "float32"))
def test_casts_of_floats_that_do_not_fit(source):
    def function(x, at):
        kinds = torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8
        return torch.stack([x[at].to(kind).long() for kind in kinds])

    values = [math.nan, math.inf, -math.inf, 3e9 + 7, -3e9 - 7, 1e19, -1.5, 300, 70_000]
    assert_same_bits(function, torch.tensor(values, dtype=getattr(torch, source)), torch.arange(9))


INDEXED = {
    "index": lambda table, x: table[x.long()],
    "int32": lambda table, x: table[x.int()],
    "index_put": lambda table, x: table.index_put((x.long(),), x, accumulate=True),
    "gather": lambda table, x: table.gather(0, x.long()),
    "index_select": lambda table, x: table.index_select(0, x.int()),
    "index_add": lambda table, x: table.index_add(0, x.long(), x),
    "scatter_add": lambda table, x: table.scatter_add(0, x.long(), x),
    "embedding": lambda table, x: F.embedding(x.floor().long(), table[:, None]),
}


@pytest.mark.parametrize("name", exhaustive_but(INDEXED, "index", "index_select"))
def test_a_nan_is_no_index(name):
    ours, table = compiled(INDEXED[name]), torch.arange(3.0)
    for bad in math.nan, math.inf, -math.inf, 1e30:
        x = torch.tensor([1, bad])
        with pytest.raises((IndexError, RuntimeError)) as expected:
            INDEXED[name](table, x)
        with raises(expected.type, "out of bounds|negative"):
            ours(table, x)


def test_an_op_of_our_own_overflows_as_it_does_outside_a_graph():
    x = torch.full((3,), 2**30, dtype=torch.int32)
    with raises(OverflowError, "dtype"):
        compiled(lambda x: mo.cumsum(x + 1))(x)
    assert compiled(lambda x: mo.cumsum(x, dtype=x.dtype))(x)[1] == -(2**31)
