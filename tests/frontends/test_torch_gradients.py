"""The ops under PyTorch's autograd: their gradients, and their refusals to lose one."""

import itertools
import math

import numpy as np
import pytest
from support import exhaustive_but, raises

import mlirops as mo

torch = pytest.importorskip("torch")

SCANS = ["cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"]
MODES = ["update", "add", "mul", "min", "max"]


def leaf(*shape, dtype=torch.float64, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=dtype, generator=generator).requires_grad_()


def leaf_of(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def check(function, *inputs):
    """Against finite differences, to the second order."""
    fast = not any(map(torch.is_complex, inputs)) and sum(x.numel() for x in inputs) > 8
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=fast)


def gradients(function, *inputs):
    result = function(*inputs)
    weights = torch.arange(result.numel()).reshape(result.shape) % 5 + 1
    return torch.autograd.grad(result, inputs, weights.to(result.dtype))


def assert_same_gradients(ours, theirs, *inputs, **tolerances):
    torch.testing.assert_close(gradients(ours, *inputs), gradients(theirs, *inputs), **tolerances)


# Scans

FORMS = list(itertools.product(SCANS, ["", "exclusive", "include_initial"], [False, True]))


@pytest.mark.parametrize(
    "form",
    exhaustive_but(
        FORMS,
        ("cumsum", "exclusive", False),
        ("cummax", "exclusive", True),
        ("logcumsumexp", "", False),
    ),
    ids=str,
)
def test_scans(form):
    name, start, reverse = form
    options = {"reverse": reverse} | ({start: True} if start else {})
    for shape, axis in [((2, 3), -1), ((2, 2), None), ((1,), 0), ((), None), ((2, 0), 1)]:

        def function(x, axis=axis):
            result = getattr(mo, name)(x, axis, **options)
            return result.nan_to_num(posinf=0, neginf=0)  # an identity has no finite differences

        check(function, leaf(*shape))


@pytest.mark.parametrize("name", exhaustive_but(SCANS, "cumsum"))
def test_scans_along_columns_and_of_views(name):
    check(lambda x: getattr(mo, name)(x, 0), leaf(3, 2))
    check(lambda x: getattr(mo, name)(x.T, 0), leaf(3, 2))
    check(lambda x: getattr(mo, name)(x[::2].expand(2, 2), 1), leaf(4))


@pytest.mark.parametrize(
    "form",
    exhaustive_but(
        list(itertools.product(["add", "mul", "max", "min"], [False, True], [False, True])),
        ("max", True, False),
    ),
    ids=str,
)
def test_named_combiners_with_totals_and_identities(form):
    combine, exclusive, reverse = form
    options = dict(identity=0.25, exclusive=exclusive, reverse=reverse, return_reduction=True)
    for shape in (2, 3), (2, 1), (2, 0):
        check(lambda x: mo.scan(combine, x, **options), leaf(*shape))


def test_exclusive_scan_of_a_tuple():
    check(lambda a, b: mo.exclusive_scan((a, b)), leaf(3), leaf(3, seed=1))


@pytest.mark.parametrize("values", [[0, 2, 3], [2, 0, 3, 4], [2, 0, 3, 0, 5], [0, 0, 0]])
def test_cumprod_with_zeros(values):
    check(mo.cumprod, leaf_of(values))


def test_an_overflow_behind_a_zero_is_no_nan():
    x = leaf_of([3, 0, *[1e30] * 40])
    assert gradients(mo.cumprod, x)[0].tolist() == [1, math.inf, *[0] * 40]


def test_an_element_that_no_result_holds_has_no_effect():
    x = leaf_of([2, 3, math.nan])
    assert gradients(lambda x: mo.cumprod(x, exclusive=True), x)[0].tolist() == [11, 6, 0]


@pytest.mark.parametrize("name", exhaustive_but(["cummax", "cummin"], "cummax"))
def test_ties_and_nans_go_as_in_pytorch(name):
    x = leaf_of([1, 1, 0, 2, 2, 0, math.nan, 5, math.nan, -1])
    assert_same_gradients(getattr(mo, name), lambda x: getattr(x, name)(0).values, x)


def test_logcumsumexp_of_masked_and_of_huge_values():
    x = leaf_of([-math.inf, -math.inf, 1e4, -math.inf, 1e4, -1e4])
    expected = torch.tensor([0, 0, 3 + 4 + 3, 0, 3, 0], dtype=x.dtype)
    torch.testing.assert_close(gradients(mo.logcumsumexp, x)[0], expected)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["cumsum", "cumprod", "logcumsumexp"])
def test_long_float32_rows_against_float64(name):
    x = (1 + leaf(2, 100_000, dtype=torch.float32) / 1000).detach().requires_grad_()
    theirs = lambda x: getattr(x.double(), name)(1)  # noqa: E731
    assert_same_gradients(lambda x: getattr(mo, name)(x, 1), theirs, x, rtol=1e-3, atol=1e-4)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
def test_other_dtypes(name):
    op = getattr(mo, name)
    check(op, leaf(4, dtype=torch.complex128))
    check(lambda x: op(x, dtype="complex128"), leaf(4))
    for dtype in torch.float16, torch.bfloat16:
        x = leaf_of([1, 2, 0.5, 3], dtype)
        assert_same_gradients(op, lambda x: getattr(x.double(), name)(0), x)
        assert_same_gradients(lambda x: op(x, dtype="float64"), op, x)


# Indexing, sums and selections


GATHERS = [
    ([[0, -1, 0]], {}),
    ([[[1], [1], [0]], [[2], [2], [0]]], {"index_axis": -1, "batch_dims": 1}),
    ([[1, 1], [2, -1]], {}),
    ([[0, 9, -9]], {"bounds": "clip"}),
    ([[0, 9, -9]], {"bounds": "fill", "fill_value": 7}),
    ([[[[2, 7], [0, 0], [1, 1]]] * 2], {"batch_dims": 1, "bounds": "fill"}),
    (np.uint64([[[1], [2**64 - 1]]]), {"batch_dims": 1, "bounds": "clip"}),
    (np.zeros((1, 0), int), {}),
    (np.zeros((0, 2), int), {}),
    ((torch.tensor([[0], [1]]), torch.tensor([2, 2], dtype=torch.int32)), {}),
]


@pytest.mark.parametrize("case", exhaustive_but(range(len(GATHERS)), 0, 1))
def test_gather(case):
    indices, options = GATHERS[case]
    check(lambda data: mo.gather_nd(data, indices, **options), leaf(2, 3))


@pytest.mark.parametrize("mode", exhaustive_but(MODES, "update", "mul", "max"))
def test_scatter_with_duplicates(mode):
    def function(data, updates):
        return mo.scatter_nd(data, [[2, 0, -1, 9, 2]], updates, mode, bounds="drop")

    check(function, leaf(3), leaf(5, seed=1))


@pytest.mark.exhaustive
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("indices", "shape", "options"),
    [
        ([[2, 0, 2]], (3, 2), {}),
        ([[2, 0, 1]], (), {}),
        ([[2, 0, 2]], (1, 1, 3, 1), {"ordered": False}),
        ([[[2, 1], [7, 1]], [[0, 0], [-9, 0]]], (2, 2), {"index_axis": -1, "bounds": "clip"}),
        (np.zeros((1, 0), int), (2,), {}),
        (np.zeros((0, 2), int), (2, 3, 2), {}),
    ],
)
def test_scatter_options(mode, indices, shape, options):
    def function(data, updates):
        return mo.scatter_nd(data, indices, updates, mode, **options)

    check(function, leaf(3, 2), leaf(*shape, seed=1))


def test_scatter_of_factors_that_are_zero():
    def function(data, updates):
        return mo.scatter_nd(data, [[0, 0, 1, 1, 1, 2]], updates, "mul", bounds="drop")

    check(function, leaf_of([2, 3, 0]), leaf_of([0, 5, 0, 0, 7, 4]))


def test_scatter_shares_a_tie_as_pytorch_does():
    at = torch.tensor([0, 0, 1, 1, 2])
    assert_same_gradients(
        lambda data, updates: mo.scatter_nd(data, at[None], updates, "max", bounds="drop"),
        lambda data, updates: data.scatter_reduce(0, at, updates, "amax"),
        leaf_of([1, 0, 9]),
        leaf_of([1, 1, 2, 2, 0]),
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("mode", ["update", "add", "mul"])
def test_scatter_of_real_and_complex_updates(mode):
    for dtype in torch.float64, torch.complex128:
        data, updates = leaf(2, dtype=torch.complex128), leaf(3, dtype=dtype, seed=1)
        check(lambda a, b: mo.scatter_nd(a, [[1, 0, 1]], b, mode), data, updates)


def test_only_some_operands_need_be_tensors():
    check(lambda updates: mo.scatter_nd(np.ones(3), [[1, 1]], updates, bounds="drop"), leaf(2))
    check(lambda data: mo.scatter_nd(data, [[1]], 2.0, bounds="drop"), leaf(3))


@pytest.mark.parametrize("shape", [(3,), (2, 1), ()])
def test_collapse_sum(shape):
    check(lambda x: mo.collapse_sum(x, shape), leaf(2, 3))
    check(lambda x: mo.collapse_sum_like(x, leaf(*shape)), leaf(2, 3))


@pytest.mark.parametrize("axis", exhaustive_but([None, 0, -1], None))
def test_sort_and_compress(axis):
    check(lambda x: mo.sort(x, axis, descending=True), leaf(3, 3))
    check(lambda x: mo.compress([False, True], x, axis), leaf(3, 3))


# What is saved, copied and refused


def test_a_sum_saves_neither_its_input_nor_its_result():
    x = leaf(3)
    copy = x.clone()
    result = mo.cumsum(copy)
    copy += 1
    result *= 2
    assert torch.autograd.grad(result.sum(), x)[0].tolist() == [6, 4, 2]


def test_a_change_to_what_was_saved_raises():
    result = mo.cummax(leaf(3))
    result *= 2
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


@pytest.mark.parametrize("requires_grad", [False, True])
def test_no_tensor_is_copied(requires_grad, monkeypatch):
    from mlirops.ops import eager

    addresses, run = [], eager.run

    def watched(emit, inputs, *offers):
        result = run(emit, inputs, *offers)
        addresses.extend([inputs[0].ctypes.data, result.ctypes.data])
        return result

    monkeypatch.setattr(eager, "run", watched)
    x = leaf(3, 4).detach().requires_grad_(requires_grad)
    for op in (
        lambda: mo.cumsum(x, 1),
        lambda: mo.cumsum(x.T, 0),
        lambda: mo.gather_nd(x, torch.tensor([[0, 2]])),
        lambda: mo.collapse_sum(x, (4,)),
    ):
        addresses.clear()
        result = op()
        assert addresses == [x.data_ptr(), result.data_ptr()]


@pytest.mark.parametrize(
    "op",
    [
        lambda x: mo.cumsum(x, out=torch.zeros_like(x)),
        lambda x: mo.cumsum(x.detach(), out=x),
        lambda x: mo.scatter_nd(x, [[0]], 1.0, out=x),
        lambda x: mo.gather_nd(x.detach(), [[9]], bounds="fill", fill_value=x[0]),
        lambda x: mo.scan("add", x.detach(), identity=x[0], exclusive=True),
        lambda x: mo.cumsum([x, x]),
        lambda x: mo.scan(lambda a, b: a + b, x, identity=x[0], exclusive=True),
        lambda x: mo.scan(lambda a, b: a * x[0] + b, x),
        lambda x: mo.compile(mo.build(mo.cumsum, mo.Tensor([None], "float64")))(x),
    ],
)
def test_a_gradient_is_never_dropped(op):
    with raises(TypeError, "requires (a )?grad"):
        op(leaf(3))


def test_without_gradients_anything_goes():
    x = leaf_of([1, 2])
    with torch.no_grad():
        assert mo.cumsum(x, out=torch.zeros_like(x)).tolist() == [1, 3]


def test_forward_mode_is_refused():
    x = torch.ones(3)
    with torch.autograd.forward_ad.dual_level(), raises(TypeError, "cumsum: `x` has a tangent"):
        mo.cumsum(torch.autograd.forward_ad.make_dual(x, x))
    with raises(TypeError, "has a tangent"):
        torch.func.jvp(mo.cumsum, (x,), (x,))


def test_integer_results_need_no_gradient():
    x = leaf_of([0, 1, 3])
    out = torch.zeros(3, dtype=torch.int64)
    for found in mo.searchsorted(x, x), mo.bucketize(x, x), mo.searchsorted(x, x, out=out):
        assert found.tolist() == [0, 1, 2]
    assert mo.argsort(x, None).tolist() == [0, 1, 2]
    assert mo.nonzero(x)[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("op", "kind", "message"),
    [
        (lambda x: mo.cumsum(x, 3), np.exceptions.AxisError, "cumsum: axis 3"),
        (lambda x: mo.cumsum(x, 0.5), TypeError, "cumsum: `axis`"),
        (lambda x: mo.cumsum(x, dtype="text"), TypeError, "cumsum: `dtype`"),
        (lambda x: mo.cumsum(x, exclusive=True, include_initial=True), ValueError, "both set"),
        (lambda x: mo.scan("xor", x), TypeError, "scan: "),
        (lambda x: mo.gather_nd(x, [[3]]), IndexError, "gather_nd: `indices` holds 3"),
        (lambda x: mo.gather_nd(x, [[0.5]]), TypeError, "gather_nd: the dtype of `indices`"),
        (lambda x: mo.scatter_nd(x, [[0]], x, "sub"), ValueError, "scatter_nd: `mode`"),
        (lambda x: mo.collapse_sum(x, (2,)), ValueError, "collapse_sum: the target shape"),
    ],
)
def test_errors_are_those_of_plain_calls(op, kind, message):
    with raises(kind, message):
        op(leaf(3))


# The operators


def operator_samples():
    x, at, mask = leaf(2, 3), torch.tensor([[1, 0, 1]]), torch.tensor([True, False, True])
    table, plain = torch.tensor([0.0, 1, 2], dtype=x.dtype), x.detach()
    return {
        "cumsum": (x, 1, None, True, False, False),
        "cumprod": (x, None, None, False, True, True),
        "cummax": (x.T, 0, None, False, False, False),
        "cummin": (x, -1, torch.float32, True, True, False),
        "logcumsumexp": (x, 1, None, False, False, False),
        "scan": ("mul", x, 1, 2.0, True, False, True, None),
        "searchsorted": (table, plain, "left", None, None, torch.int64),
        "bucketize": (plain, table, True, torch.int32),
        "digitize": (plain, table, False),
        "gather_nd": (x, at, 0, None, 0, "raise", 0),
        "scatter_nd": (x, at, leaf(3, 1, seed=1), "mul", 0, "raise", True),
        "collapse_sum": (x, [3]),
        "argwhere": (plain,),
        "nonzero": (plain,),
        "compress": (mask, x, 1),
        "sort": (x, 1, True),
        "argsort": (plain, None, False),
        "unique": (plain, True, True, True, None, True, True),
        "get_valid_counts": (plain[None], table[0], 0, 1),
    }


@pytest.mark.parametrize("name", exhaustive_but(operator_samples(), "cumsum", "gather_nd"))
def test_opcheck(name):
    from mlirops.frontends.torch.operators import OPERATORS

    assert OPERATORS.keys() == operator_samples().keys()
    verdicts = torch.library.opcheck(OPERATORS[name], operator_samples()[name])
    assert set(verdicts.values()) == {"SUCCESS"}
