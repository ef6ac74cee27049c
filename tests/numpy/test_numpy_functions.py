"""Plain NumPy code under mo.jit gives NumPy's values. Each table is one program for all sizes."""

import copy

import numpy as np
import pytest
from expressions import assert_close, check, jitted, listed
from gpu.routing import ROUTED
from support import assert_same, compiled, sample

import mlirops as mo

IS_OLD_NUMPY = np.lib.NumpyVersion(np.__version__) < "2.2.0"

# `x` and `y` are (n, m) arrays, `v` has m elements, `at` holds places in dim 0, and `k` is an int.
TABLES = {
    "arithmetic": """
        x + v; x[:, :1] * v - y; -x // 2; x % k; x / 4; abs(x) ** 2; x**k; np.sign(x); x < v
        (x > 0) & ~(y == 1); np.where(x > y, x, 0); np.clip(x, -1, k); np.maximum(x, y.T.T)
        x.astype("int8"); x.astype(bool); np.round(x / 4); x + [1]; np.add(x, 1, dtype="f8")""",
    "numbers": """
        n; n * m - 1; -n // 3; k % 2; n / 4; n > k; (n > 0) + (m > 0); x * n; x * (k / 2); x + 2**-k
        x * np.sqrt(k * k); x + np.minimum(n, 2); x.size; mo.full(2, n); np.append(v, [n, k])
        mo.arange(n); mo.arange(m, -k, -2); mo.arange(0, n, 0.5); mo.arange(k, dtype="f2")
        mo.zeros((n + 1, k), bool); np.full_like(x, k); mo.ones(np.count_nonzero(x))""",
    "slices": """
        x[1:]; x[:-1, 2:]; x[::-1]; x[::2, ::-3]; x[-3:99, 5:1:-2]; x[k:, :-k]; x[n // 2 :]; x[:0]
        x[..., None]; x[None, -2:, ...]; x[-1:]; x[:, 1:2]; np.flip(x); np.diff(x, 2, 0)
        np.diff(v, prepend=0); np.roll(x, k, 1); x[:, :-1]; x[::2]; x[:-1]; (x + 1)[:, :k]
        x[:, :-1].cumsum(0); np.sort(x[::2]); np.stack([x, y], -1)[..., ::-1] * 3""",
    "arranging": """
        x.T; x.ravel(); x.T.reshape(m, n); x.reshape(1, -1); x[:, None].squeeze(1); x.flatten()
        np.broadcast_to(v, (k, n, m)); np.concatenate([x, y[1:], v[None]]); np.hstack([v, 7])
        np.stack([x, y], -1); np.vstack([v, x]); np.moveaxis(x[None], 0, 2); x; x.copy()""",
    "sums": """
        x.sum(); x.sum(0); np.sum(x, (1, 0), keepdims=True); (x > 0).sum(1); x.any(1); np.all(x)
        np.cumsum(x); x.cumsum(0); np.maximum.accumulate(x, 1); np.sign(x).prod(0)""",
    "extremes": """
        x.max(); x.min(0, keepdims=True); np.maximum.reduce(x); x.argmax(1); np.argmin(x)
        x - x.max(1, keepdims=True); x[-1, 0]; x[0]; x[:, m - 1]; np.squeeze(x[:1, :1])""",
    "indexing": """
        x[at]; x[at, -1]; x.T[:, at]; x[at[:, None], mo.arange(m)]; x[None, at, None, 0]; x[x > 0]
        x[:, v > 0]; x[[0, n - 1]]; np.take(x, at * 9, 0, mode="wrap"); mo.take([5, 6, 7], at % 3)
        np.take(x, at, mode="clip"); np.take_along_axis(x, (y > 0) * (m - 1), 1)""",
    "searches": """
        np.sort(x); x.argsort(0, kind="stable"); np.searchsorted(np.sort(v), x, "right")
        np.unique(x, return_counts=True); np.flatnonzero(x); np.where(x); np.digitize(x, [0, k])""",
}
NEED_ELEMENTS = "extremes", "indexing"
ON_GPU_BY_DEFAULT = "numbers", "arranging"


def arguments_of(shape, dtype):
    x, y = (sample(shape, "float32", seed).astype("int8").astype(dtype) for seed in (1, 2))
    at = np.random.default_rng(0).integers(-shape[0], max(shape[0], 1), 9)
    return {"x": x, "y": y, "v": sample(shape[1], "int8").astype(dtype), "at": at, "k": 3}


def same_but_for_zeros(got, expected):
    """Which zero is the larger depends on NumPy's loop."""
    if isinstance(expected, tuple):
        for pair in zip(got, expected, strict=True):
            same_but_for_zeros(*pair)
    else:
        assert_same(*(np.where(x == 0, np.zeros_like(x), x) for x in (got, expected)))


def check_table(table, dtype, shapes):
    expressions = listed(TABLES[table])
    function = jitted(expressions)
    for shape in shapes:
        if all(shape) or table not in NEED_ELEMENTS:
            arguments = arguments_of(shape, dtype)
            check(expressions, function(**arguments), arguments, same_but_for_zeros)


@pytest.mark.parametrize("table", TABLES)
def test_tables(table):
    check_table(table, "float32", [(2, 2), (5, 7), (130, 67), (3, 2100)])


@pytest.mark.exhaustive
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 4), (4, 1), (1, 1)], ids=str)
@pytest.mark.parametrize("table", TABLES)
def test_empty_dims_and_dims_of_one(table, shape):
    check_table(table, "float64", [shape])


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "float16"])
@pytest.mark.parametrize("table", TABLES)
def test_other_dtypes(table, dtype):
    check_table(table, dtype, [(2, 2), (33, 17)])


@pytest.mark.cuda
@pytest.mark.parametrize(
    "table",
    [
        pytest.param(name, marks=[] if name in ON_GPU_BY_DEFAULT else pytest.mark.exhaustive)
        for name in TABLES
    ],
)
def test_tables_on_the_gpu(table, monkeypatch):
    monkeypatch.setattr(mo, "jit", ROUTED["jit"])
    check_table(table, "float32", [(2, 2), (37, 19)])


def test_the_first_nan_is_the_extreme():
    x = sample((4, 300), "float32")
    x[0, [70, 200]] = x[1, 0] = x[2, -1] = np.nan
    expressions = listed("x.argmax(1); x.argmin(0); x.max(1)")
    check(expressions, jitted(expressions)(x=x), {"x": x})


def test_rounded_results():
    x, rng = np.linspace(1, 9, 60, dtype="float32").reshape(5, 12), np.random.default_rng(0)
    arguments = {"x": x, "z": rng.normal(size=99) + 1j * rng.normal(size=99)}
    expressions = listed("x.mean(0); x.std(ddof=1); x.round(2); abs(z); z[1:] / z[:-1]; z.var()")
    check(expressions, jitted(expressions)(**arguments), arguments, assert_close)


def test_common_powers_are_exact():
    x = np.append(np.random.default_rng(0).normal(size=999), [-np.inf, -0.0]).astype("float32")
    arguments = {"x": x, "i": np.arange(70)}
    expressions = listed("x**2; x**0.5; x**-1; 3**i; (i - 9).astype('i1') ** i.astype('i1')")
    check(expressions, jitted(expressions)(**arguments), arguments)


@pytest.mark.skipif(IS_OLD_NUMPY, reason="NumPy's own roll overflows")
def test_shifts_and_steps_at_their_limits():
    arguments = {"x": np.arange(7), "low": -(2**63), "high": np.uint64(2**64 - 1), "f": np.inf}
    expressions = listed(
        "np.roll(x, low); np.roll(x, high); mo.arange(2, 5, f); mo.arange(5, 2, f)"
    )
    check(expressions, jitted(expressions)(**arguments), arguments)


def test_changes_in_place_reach_every_name_of_an_array():
    def function(x):
        cdf = alias = np.cumsum(x, 1)
        kept, total, copies = cdf.copy(), x.sum(), (copy.copy(cdf), copy.deepcopy(cdf))
        before = total
        cdf /= cdf[:, -1:]
        np.subtract(cdf, np.float64(1), out=cdf)
        total += 1
        flat = (x + 1).ravel()
        flat *= 2
        unclipped = np.clip(kept, 0 if IS_OLD_NUMPY else None, None)
        unclipped += 1
        return alias, kept, before, total, flat, copies

    x = np.ones((3, 4), "float32")
    assert_same(mo.jit(function)(x), function(x))


def test_a_built_function_takes_numbers_as_arrays():
    program = compiled(lambda x, k: x[:k] * x.shape[0], (1, "int16"), (0, "uint64"))
    x = np.arange(5, dtype="int16")
    for k in (2, 2**64 - 1):
        assert_same(program(x, np.uint64(k)), x[:k] * 5)


def test_empty_slices_of_a_static_dim():
    def function(x):
        return x[4:], x[3:3:-1], x[3:9:-3], np.concatenate([x, x[4:]]), x[4 : np.count_nonzero(x)]

    x = np.ones(4, "float32")
    assert_same(mo.compile(mo.build(function, mo.Tensor((4,))))(x), function(x))


def test_every_other_row_of_a_static_width():
    x = sample((6, 3), "float32")
    program = mo.compile(mo.build(lambda x: np.sort(x[::2]), mo.Tensor((None, 3))), schedule="")
    assert_same(program(x), np.sort(x[::2]))


def test_arange_has_numpys_dtype_for_every_kind_of_limit():
    for limits in [np.uint64(5)], [1, 6, np.uint64(2)], [np.uint32(5)], [True], [np.True_, 3]:
        assert_same(mo.arange(*limits), np.arange(*limits))


def test_eager_calls():
    x = sample((4, 5, 6), "complex64").T
    assert_same(mo.take(x, [[-1], [2]], 1), x.take([[-1], [2]], 1))
    assert_same(mo.take(x, [], 0), x[:0])
    assert_same(mo.arange(2, -1, -0.25), np.arange(2, -1, -0.25))
    assert_same(mo.full([2, 3], 7, "uint8"), np.full((2, 3), 7, "uint8"))


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint32", "uint64"])
def test_nan_is_no_index(dtype):
    look_up = mo.jit(lambda table, x: table[x.astype(dtype)])
    assert look_up(np.arange(3), np.array([2.5, 0.0])).tolist() == [2, 0]
    with pytest.raises(IndexError):
        look_up(np.arange(3), np.array([1.0, np.nan]))


def test_a_root_by_an_exponent_that_is_an_argument():
    x, power = np.array([-np.inf, -0.0, 0.0, 4.0, -1.0, np.inf]), mo.jit(lambda x, p: x**p)
    for p in (0.5, 1.5, 2.0):
        with np.errstate(invalid="ignore"):
            assert_same(power(x, p), x**p)
        assert np.signbit(power(x, p)[1]) == (p == 0.5)


def test_a_ufunc_that_is_not_associative_accumulates_in_order():
    function = lambda x: (np.subtract.accumulate(x), np.divide.accumulate(x % 3 + 1))  # noqa: E731
    assert_same(mo.jit(function)(np.arange(500)), function(np.arange(500)))


@pytest.mark.parametrize("shift", [2**100 + 3, -(2**63) - 1, np.uint64(2**64 - 2)])
def test_roll_by_more_than_int64_holds(shift):
    roll = mo.jit(lambda x: np.roll(x, shift))
    for x in map(np.arange, (7, 12, 1, 0)):
        np.testing.assert_array_equal(roll(x), np.roll(x, int(shift) % max(len(x), 1)))
