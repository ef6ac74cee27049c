"""NumPy's functions that are compositions of the ops. Each table is one program for all sizes."""

import numpy as np
import pytest
from expressions import assert_nearly_same, check, evaluate, listed
from gpu.routing import ROUTED
from support import assert_same, exhaustive_but, raises

import mlirops as mo

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# `x` and `w` are (n, m) arrays, and `w` is positive. `z` is `x` with NaN and infinities. `v` has m
# elements, `at` holds indices into it, `k` is an int, `f` a float, and `q` holds shares. `t` and
# `s` are m dates in two units, and `d` is m durations. All three hold NaT.
TABLES = {
    "sums": """
        np.average(x, 1); np.average(x, weights=w); np.trapezoid(x, v); np.trapezoid(v, dx=f)
        v @ v; v.dot(at.size); np.vdot(x, w); np.vecdot(x, v); np.linalg.norm(x, axis=0)
        np.linalg.norm(v, np.inf); np.linalg.norm(x, 3, 1, True); x.sum(0, where=v > 0, initial=k)
        np.average(x, 1, w[0], True, keepdims=True); np.ptp(x, 0); np.linalg.norm(x, 1)""",
    "nans": """
        np.nansum(z); np.nanmean(z, 0); np.nanmin(z, 1); np.nanmax(z, initial=k)
        np.nancumsum(z, 1); np.nan_to_num(z); np.nan_to_num(z, nan=k, neginf=f)
        np.nanargmax(np.append(z, 0)); np.fmax.reduce(z); np.nanprod(z[:2], 0)
        np.nanstd(z, 0, ddof=1)""",
    "order": """
        np.median(x); np.median(z, 0, keepdims=True); np.nanmedian(z, 1); np.quantile(z, q, 0)
        np.percentile(x, f); np.lexsort((v, v > 0, v % 2))
        np.quantile(x, q, 1, method="inverted_cdf", weights=w); np.nanquantile(z, 0.3, 1)""",
    "partitions": """
        np.sort(np.partition(v, k)[:k]); np.sort(v[np.argpartition(v, -k)[-k:]])
        np.partition(v, -2)[-2]
        np.sort(np.take_along_axis(z, z.argpartition(k)[..., :k], 1))""",
    "methods": ";".join(
        f"np.quantile(x, q, 1, method={method!r})"
        for method in """inverted_cdf averaged_inverted_cdf closest_observation hazen weibull lower
        interpolated_inverted_cdf median_unbiased normal_unbiased higher midpoint nearest""".split()
    ),
    "counting": """
        np.histogram(x); np.histogram(z, k, (-2, f), weights=w); np.histogram(z, [-3, 0, 0, 2, 5])
        np.histogram(x.astype("i1"), 4, [-2, 6], density=True); np.isin(z, v)
        np.isin(x, [1, 2.5], invert=True); np.unique_counts(z); np.setdiff1d(x, v[:3])""",
    "composites": """
        np.repeat(x, k, 0); at.repeat(at); np.repeat([5, 6], [n, k]); np.bincount(at, minlength=k)
        np.bincount(at, at / 2) * f; np.interp(z, np.sort(v), v, right=f)
        np.interp(x, np.arange(m) * 2**0.5, v, period=-f)""",
    "segments": """
        np.add.reduceat(v, at); np.maximum.reduceat(z, np.sort(at), 1)
        np.add.reduceat(x.T > 0, at)""",
    "borders": """
        np.pad(x, 1); np.pad(x, ((k, 0), (1, 2)), constant_values=((1, 2), (k, 4)))
        np.pad(v, (k, 9), "reflect"); np.pad(v, 7, "symmetric"); np.pad(v, (8, k), "wrap")
        np.pad(v, k, "linear_ramp", end_values=(5, -4)); np.pad(v, 2, "mean", stat_length=k)
        np.pad(v, 1, "maximum"); np.pad(x, k, "edge")
        np.pad(v, 1, "symmetric", reflect_type="odd")""",
    "joining": """
        np.insert(v, 0, 0); np.insert(x, m, [[7], [8]], 1); np.insert(x, at - 1, at, 1)
        np.delete(x, at, 1); np.delete(v, slice(1, None, 2)); np.delete(v, v > 0)
        np.insert(v, at[:1], at); np.tile(v, k); np.tile(x, (2, 1, k))
        np.column_stack([v, x.T]); np.unravel_index(at, (1, m, k), "F"); np.insert(x, -n, v, 0)
        np.ravel_multi_index((at - 2, at, 1), (k, m, 2), ("wrap", "clip", "raise"))""",
    "windows": """
        windows(v, m // 2); windows(x, (n + 1) // 2, 0)[..., ::-1]; windows(v, m // 3).sum(1)
        windows(z, (m + 2) // 3, -1).max(-1); windows(x, (n // 2, m // 2)).mean((2, 3))""",
    "keys": """
        np.lexsort((v.astype("i1"), v > 0, v.astype(int) % k - 2**62))
        np.lexsort((v.astype(int) << 58, v.astype(int) % k << 40))""",
    "nested": """
        np.lexsort([v, v > 0]); np.nanmax([v, -v], 0); np.tile(np.arange(2), (n, 1))
        np.pad([1, 2], (0, n)); np.unravel_index(7, x.shape)
        np.ravel_multi_index([1, 2], (n, m)); np.ravel_multi_index(at.reshape(k, -1), (m, m, m))""",
    "formulas": """
        np.radians(x); np.rad2deg(v); np.isclose(z, v); np.isclose(z, z * 1.01, f / 99, 0, True)
        np.allclose(x, 0); np.select([x > 1, v < 0], [k, z], -f); np.polyval([2, k, 0.5], v)
        np.heaviside(z, f); np.outer(x, v); np.subtract.outer(v, x); np.isposinf(z)
        np.bitwise_or.reduce(at); np.logaddexp.reduce(w, 1); np.extract(x > 0, w)""",
    "grids": """
        np.meshgrid(v, at); np.meshgrid(v, at, q, indexing="ij", sparse=True); np.indices((n, m))
        np.mgrid[:n, 1:k]; np.ogrid[:n, 0:1:3j]; x[np.ix_(at % n, v > 0)]; np.eye(n, m, k - 4, int)
        np.identity(k); np.tri(n); np.tril(z, k); np.triu(v); np.triu_indices(n, 1); np.diag(v, -k)
        np.diag(x, 1); x.T.diagonal(-k); np.trace(x); np.logspace(0, f, m)""",
    "stencils": """
        np.gradient(x); np.gradient(v, f); np.gradient(x, w[0].cumsum(), axis=1); np.ediff1d(x)
        np.gradient(v, np.arange(m)); np.ediff1d(v, v[:2], v[0]); np.convolve(v, [1, -2, 4])
        np.convolve(z[0], [1, 2, 3, 4], "same"); np.convolve(v, [np.inf, 1], "valid")
        np.correlate(v, [1, 2, 3, 5], "same"); np.correlate(v, [2, 1], "full")""",
    "turns": """
        np.flipud(x); np.fliplr(x); np.rot90(x); np.rot90(x, -1); np.roll(x, (k, 1), (0, 1))
        np.dstack([x, w]); np.c_[v, x.T]; np.array_split(v, 3)[1]; np.hsplit(x, [1, k])[2]
        np.split(np.r_[v, v], 2)[1]; x.ravel("F"); x.reshape(-1, n, order="F")""",
    "spellings": """
        np.mean([v, -v], 0); np.minimum.reduce([v, v * 2]); np.abs([v[0], f]); np.prod(x.shape)
        np.float32(x); np.int64(v[0]); v * np.float64(n); v[range(1, m, 2)]; round(v[0] / 3, 2)
        np.sum(x, 0, None, None, True); np.zeros_like(v, order="K", subok=False); x.clip(0, 1, None)
        np.ones(np.array(x.shape) + 1); np.var(x, correction=1); np.sort(v, -1, None, None)
        np.percentile(v, 50, 0, None, False)""",
    "dates": """
        t < s; t != s; t - s; t + d; d - k; t >= np.datetime64("1970-02"); np.diff(t); abs(d) * f
        d / np.timedelta64(7, "m"); d // k; d % d[::-1]; t.astype("i8"); t.view("i8"); np.isnat(t)
        t.astype("M8[M]"); t.astype("M8[Y]").astype("M8[W]"); np.where(v > 0, t, s); np.fmin(t, s)
        at.astype("m8[D]"); np.append(t, s); np.maximum(t, s); np.sign(d[1:]); d / 0
        np.unique(s)""",
    "sorted dates": """
        np.sort(t); t.argsort(kind="stable"); np.unique(s, True, True, True); np.unique_counts(s)
        d.cumsum(); d[1:].sum(); np.isin(t, s); np.fmax.accumulate(t)
        t[1:].max(initial=np.datetime64(0, "s")); np.nanmin(t); t.argmin(); np.median(d[-3:])""",
}
SLOW_TO_COMPILE = {"methods", "keys", "sorted dates", "grids", "stencils"}


def arguments_of(shape, dtype):
    rng, length = np.random.default_rng(sum(shape)), shape[1]
    x = (rng.integers(-20, 20, shape) / 4).astype(dtype)
    z = x.copy()
    if z.dtype.kind == "f":
        z[rng.random(shape) < 0.3] = np.nan
        z[rng.random(shape) < 0.02], z[:, 1:2], z[2:3, -1:] = np.inf, np.nan, -np.inf
    t, s, d = (rng.integers(-n, n, length) for n in (10**10, 30, 10**4))
    t[:1] = s[rng.random(length) < 0.2] = d[:1] = np.iinfo(np.int64).min
    return {
        "x": x,
        "z": z,
        "w": rng.integers(1, 9, shape).astype(dtype),
        "v": (rng.integers(-20, 20, length) / 4).astype(dtype),
        "at": rng.integers(0, max(length, 1), 9 * bool(length)),
        "q": np.array([0, 0.1, 0.25, 0.5, 0.77, 1]),
        "t": t.astype("M8[s]"),
        "s": s.astype("M8[D]"),
        "d": d.astype("m8[m]"),
        "k": 3,
        "f": 2.5,
    }


def spelled_out(text):
    return listed(text.replace("windows(", "np.lib.stride_tricks.sliding_window_view("))


def function_of(expressions):
    """A plain function, which `jit` can watch, and so traces only once."""
    names = ", ".join(arguments_of((1, 1), int))
    source = f"def function({names}): n, m = x.shape; return {', '.join(expressions)},"
    exec(source, scope := {"np": np})
    return scope["function"]


def numpy_takes(expression, arguments):
    try:
        evaluate(expression, np, arguments)
    except (ValueError, IndexError, TypeError, ZeroDivisionError, OverflowError):
        return False
    return True


def check_table(table, dtype, shapes):
    """Of the table, it runs what NumPy takes for the first shape."""
    cases = [arguments_of(shape, dtype) for shape in shapes]
    expressions = [each for each in spelled_out(TABLES[table]) if numpy_takes(each, cases[0])]
    if not expressions:
        pytest.skip("NumPy takes none of them")
    function = mo.jit(function_of(expressions))
    for arguments in cases:
        check(expressions, function(**arguments), arguments, assert_nearly_same)
    return expressions


@pytest.mark.parametrize("table", exhaustive_but(TABLES, *TABLES.keys() - SLOW_TO_COMPILE))
def test_tables(table, traces):
    ran = check_table(table, "float64", [(5, 12), (6, 13), (40, 67), (4, 2100)])
    assert ran == spelled_out(TABLES[table])
    assert len(traces) == 1


@pytest.mark.exhaustive
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 4), (4, 1), (1, 1), (2, 2)], ids=str)
@pytest.mark.parametrize("table", TABLES)
def test_empty_dims_and_dims_of_one(table, shape):
    check_table(table, "float64", [shape])


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float32"])
@pytest.mark.parametrize("table", [name for name in TABLES if "dates" not in name])
def test_other_dtypes(table, dtype):
    check_table(table, dtype, [(5, 12), (33, 17)])


@pytest.mark.parametrize("table", exhaustive_but(TABLES, "windows"))
def test_built_programs(table):
    """Every dim is dynamic, and a number is an array."""
    arguments = {name: np.asarray(x) for name, x in arguments_of((5, 12), "float64").items()}
    types = [mo.Tensor([None] * x.ndim, x.dtype) for x in arguments.values()]
    expressions = spelled_out(TABLES[table])
    program = mo.compile(mo.build(function_of(expressions), *types))
    check(expressions, program(*arguments.values()), arguments, assert_nearly_same)


@pytest.mark.cuda
@pytest.mark.exhaustive
@pytest.mark.parametrize("table", TABLES)
def test_tables_on_the_gpu(table, monkeypatch):
    monkeypatch.setattr(mo, "jit", ROUTED["jit"])
    check_table(table, "float64", [(5, 12), (37, 19)])


@pytest.mark.parametrize(
    ("expression", "builtin", "advice"),
    [
        ("x @ v", TypeError, r"write \(a \* b\).sum\(-1\)"),
        ("np.dot(x, x.T)", TypeError, "multiply matrices outside"),
        ("np.linalg.norm(x, 2)", TypeError, "singular values"),
        ("np.average(x, weights=v)", TypeError, "or an `axis`"),
        ("x.max(where=x > 0)", ValueError, "needs `initial`"),
        ("np.nan_to_num(z, copy=False)", TypeError, "in place"),
        ("np.quantile(x, q, weights=w)", ValueError, "needs 'inverted_cdf'"),
        ("np.quantile(x, q, method='best')", ValueError, "expected 'linear'"),
        ("np.partition(x, 0.5)", TypeError, "expected integers"),
        ("np.lexsort(x[v[:5] > 0])", TypeError, "pass a tuple"),
        ("np.histogram(x, 'auto')", TypeError, "a number of bins"),
        ("np.pad(x, -1)", ValueError, "expected 0 or more"),
        ("np.pad(x, (1, 2, 3))", ValueError, "to broadcast"),
        ("np.pad(x, 1, 'edge', end_values=0)", ValueError, "does not take `end_values`"),
        ("np.delete(v, 0.5)", IndexError, "expected integers"),
        ("windows(x, 2)", ValueError, "one for each"),
        ("t + t", TypeError, "np.add: it is not supported for datetime64"),
        ("t < 1.5", TypeError, r"astype\(np.int64\)"),
        ("d.astype('m8[M]')", TypeError, "no fixed length"),
        ("t.view('i4')", TypeError, "one width"),
    ],
)
def test_refused_while_tracing(expression, builtin, advice):
    with raises(builtin, advice):
        mo.jit(function_of(spelled_out(expression)))(**arguments_of((5, 12), "float64"))


@pytest.mark.parametrize(
    ("expression", "bad", "builtin"),
    [
        ("np.insert(v, k, 0)", 13, IndexError),
        ("np.delete(v, k)", -13, IndexError),
        ("np.unravel_index(k, (2, 2))", 4, ValueError),
        ("np.ravel_multi_index((k, 0), (4, 2))", -1, ValueError),
        ("windows(v, k)", 13, ValueError),
        ("np.pad(v[:k], 1, 'wrap')", 0, ValueError),
        *(
            pytest.param(*row, marks=pytest.mark.exhaustive)
            for row in [
                ("np.average(v, weights=v * 0 + k)", 0, ZeroDivisionError),
                ("v[:k] @ v[:3]", 1, ValueError),
                ("np.percentile(v, k)", 101, ValueError),
                ("np.quantile(v[:k], 0.5)", 0, IndexError),
                ("np.partition(v, k)[k]", 12, ValueError),
                ("np.histogram(v, k)", 0, ValueError),
                ("np.histogram(v, 2, (0, k))", -1, ValueError),
                ("np.add.reduceat(at, [0, k])", -1, IndexError),
            ]
        ),
    ],
)
def test_refused_when_the_program_runs(expression, bad, builtin):
    function, arguments = function_of(spelled_out(expression)), arguments_of((5, 12), "float64")
    assert_nearly_same((jitted := mo.jit(function))(**arguments), function(**arguments))
    with pytest.raises(builtin):
        function(**arguments | {"k": bad})
    with raises(builtin, "np."):
        jitted(**arguments | {"k": bad})


@pytest.mark.parametrize("dtype", exhaustive_but(["float64", "int8", "bool"], "float64"))
def test_the_median_of_a_whole_array(dtype):
    median, rng = mo.jit(lambda x: np.median(x)), np.random.default_rng(0)
    for length in (0, 2, 3, 62, 20_000, 20_001):
        index, x = np.arange(length), rng.standard_normal(length) * 30
        fools_the_sample = [np.where(index % 61, x, value) for value in (-99, 99)]
        with_nan = np.where(index == 1, np.nan, x)
        for each in (x, np.sort(x), np.sign(x), index % 2, x * 0 + 1, with_nan, *fools_the_sample):
            assert_same(median(each.astype(dtype)) + 0, np.median(each.astype(dtype)) + 0)
