"""Arrays that are more than their values raise at every entry, and plain containers do not."""

import collections

import numpy as np
import pytest
from support import assert_same, raises, run_python

import mlirops as mo

pd, xr, pl, pa, pint, sparse, units, table, masked, da = map(
    pytest.importorskip,
    "pandas xarray polars pyarrow pint scipy.sparse astropy.units astropy.table "
    "astropy.utils.masked dask.array".split(),
)

X = np.array([1.0, 2, 3])
HOLED = np.array([2, np.nan, 5])
REGISTRY = pint.UnitRegistry()


class Degrees(np.ndarray):
    """Of no library: it is known by its arithmetic alone."""

    def __add__(self, other):
        return super().__add__(other) % 360


class Tagged(np.ndarray):
    origin = "a survey"


class Converts:
    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return self._array


# Each with a pattern for its meaning, its type and the way out.
REFUSED = {
    "astropy": (X * units.km, r"unit \(astropy.Quantity\).*\.value"),
    "astropy column": (table.Column(X, unit="km"), r"unit \(astropy.Column\).*asarray"),
    "astropy mask": (masked.Masked(X, [0, 1, 0]), r"masked.*MaskedNDArray.*filled"),
    "pint": (X * REGISTRY.km, r"unit \(pint.Quantity\).*\.magnitude"),
    "pint in xarray": (xr.DataArray(X * REGISTRY.km), r"unit \(xarray.DataArray\)"),
    "np.ma": (np.ma.array(X, mask=[0, 1, 0]), r"masked.*MaskedArray.*filled"),
    "np.ma by conversion": (Converts(np.ma.array(X, mask=[0, 1, 0])), "masked.*filled"),
    "np.matrix": (np.asarray([X]).view(np.matrix), r"\(numpy.matrix\).*asarray"),
    "a subclass": (X.view(Degrees), r"own arithmetic.*Degrees.*asarray"),
    "csr_matrix": (sparse.csr_matrix(X), r"sparse.*csr_matrix.*toarray"),
    "coo_array": (sparse.coo_array(X), r"sparse.*coo_array.*toarray"),
    "pandas NaN": (pd.Series(HOLED), r"pandas.Series.*to_numpy"),
    "pandas NA": (pd.Series([1, None, 3], dtype="Int64"), r"pandas.Series.*to_numpy"),
    "pandas categories": (pd.Series([3, 1, 2], dtype="category"), r"pandas.Series.*to_numpy"),
    "pandas table": (pd.DataFrame({"a": X, "b": HOLED}), r"pandas.DataFrame.*to_numpy"),
    "xarray NaN": (xr.DataArray(HOLED), r"xarray.DataArray.*to_numpy"),
    "polars null": (pl.Series([1, None, 3]), r"missing.*polars.Series.*to_numpy"),
    "arrow null": (pa.chunked_array([[1], [None, 3]]), r"missing.*ChunkedArray.*to_numpy"),
    "arrow categories": (pa.array([3, 1, 2]).dictionary_encode(), "categories.*DictionaryArray"),
}
LAZY = da.from_array(X, chunks=2)
ENTRIES = {
    "a scan": mo.cumsum,
    "a tuple of a scan": lambda x: mo.scan("add", (X, x)),
    "an identity": lambda x: mo.scan("add", X, identity=x),
    "a table": lambda x: mo.searchsorted(x, X),
    "keys": lambda x: mo.searchsorted(X, x),
    "a sorter": lambda x: mo.searchsorted(X, X, sorter=x),
    "bins": lambda x: mo.digitize(X, x),
    "data": lambda x: mo.gather_nd(x, [[0]]),
    "indices": lambda x: mo.gather_nd(X, (x, 0)),
    "a fill": lambda x: mo.gather_nd(X, [[0]], bounds="fill", fill_value=x),
    "updates": lambda x: mo.scatter_nd(X, [[0, 1, 2]], x),
    "a sum": lambda x: mo.collapse_sum(x, ()),
    "a mask": lambda x: mo.compress(x, X),
    "argwhere": mo.argwhere,
    "sort": mo.sort,
    "unique": mo.unique,
    "take": lambda x: mo.take(x, [0]),
    "full": lambda x: mo.full(3, x),
    "a nested list": lambda x: mo.cumsum([[x], [x]]),
    "a deque": lambda x: mo.cumsum(collections.deque([x])),
    "a combiner": lambda x: mo.scan(lambda a, b: np.where(a > b, a, x), X),
    "jit": mo.jit(lambda x: x / x.sum()),
    "a constant": lambda x: mo.build(lambda y: np.where(y > 0, y, x), mo.Tensor([3])),
    "a program": lambda x: mo.compile(mo.build(mo.cumsum, mo.Tensor([None])))(x),
    "beside Dask": lambda x: mo.searchsorted(LAZY, x),
    "Dask's chunks": lambda x: mo.cumsum(LAZY.map_blocks(lambda _: x, meta=X)).compute(),
}


@pytest.mark.parametrize("entry", ENTRIES)
def test_a_meaning_is_never_dropped(entry):
    for value, pattern in REFUSED.values():
        with raises(TypeError, pattern):
            ENTRIES[entry](value)


@pytest.mark.parametrize("name", ["astropy", "np.ma", "np.matrix", "a subclass"])
def test_nothing_is_written_into_an_out_with_a_meaning(name):
    value, pattern = REFUSED[name]
    out = value.copy()
    with raises(TypeError, f"`out`.*{pattern}"):
        mo.cumsum(np.zeros(out.shape), -1, out=out)
    assert np.asarray(out).ravel().tolist() == [1, 2, 3]


@pytest.mark.parametrize("library", [units, REGISTRY], ids=["astropy", "pint"])
def test_a_search_in_other_units(library):
    with raises(TypeError, "searchsorted: `seq` is a value with a unit"):
        mo.searchsorted([1, 2, 3] * library.km, [1500, 2500] * library.m)
    with raises(TypeError, "searchsorted: `values` is a value with a unit"):
        mo.searchsorted(X, [1500 * library.m, 2 * library.km])


def test_a_missing_date():
    with raises(TypeError, "missing values"):
        mo.searchsorted(X.astype("M8[s]"), pd.Series(pd.to_datetime(["2020-01-01", None])))


@pytest.mark.parametrize("search", [mo.searchsorted, mo.jit(mo.searchsorted)])
def test_times_of_pandas_are_read_as_numpys(search):
    dates = np.array(["2020-01-01", "2020-02-01", "2020-03-01"], "M8[ns]")
    early, late = pd.Timestamp("2020-02-01"), pd.Timestamp("2020-02-01 00:00:00.000000001")
    assert [search(dates, early), search(dates, late)] == [1, 2]
    assert search(dates, [[early], [late]]).tolist() == [[1], [2]]
    assert search(dates - dates[0], pd.Timedelta(days=40)) == 2
    zoned = late.tz_localize("UTC")
    with pytest.raises(TypeError):
        search(dates, [np.array([zoned])])
    for keys in zoned, [early, zoned]:
        with pytest.raises(TypeError, match="a date with a time zone"):
            search(dates, keys)


def test_pandas_nat_is_a_date_or_a_duration():
    def function(t, nat):
        d = t - t[0]
        return t == nat, d != nat, nat < t, t - nat, d - nat, nat - t, nat - d, t + nat, nat + d

    dates = np.array(["2020-01-01", "NaT"], "M8[s]")
    assert_same(mo.jit(function)(dates, pd.NaT), function(dates, pd.NaT))
    assert mo.searchsorted(dates, pd.NaT) == 1
    assert mo.searchsorted(dates - dates[0], [pd.NaT, pd.Timedelta(0)]).tolist() == [1, 0]


def test_onnx_refuses_them_too():
    onnx, backend = map(pytest.importorskip, ["onnx", "mlirops.frontends.onnx.backend"])
    node = onnx.helper.make_node("CumSum", ["x", "axis"], ["y"])
    with raises(TypeError, "unit"):
        backend.Backend.run_node(node, [X * units.km, np.array(0)])


PLAIN = {
    "pandas": pd.Series(X, index=["unit", "mask", "nnz"]),
    "pandas nullable": pd.Series(X, dtype="Float64"),
    "pandas on Arrow": pd.Series(X, dtype="float64[pyarrow]"),
    "pandas index": pd.Index(X),
    "pandas table": pd.DataFrame({"unit": X}),
    "xarray": xr.DataArray(X, attrs={"units": "km"}),
    "astropy column": table.Column(X),
    "polars": pl.Series(X),
    "polars table": pl.DataFrame({"mask": X}),
    "arrow": pa.array([None, *X])[1:],
    "arrow chunks": pa.chunked_array([X[:1], X[1:]]),
    "a subclass": X.view(Tagged),
    "by conversion": Converts(X),
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_containers_are_read(name):
    value = PLAIN[name]
    assert_same(mo.cumsum(value), X.cumsum())
    assert_same(mo.searchsorted(X, value).ravel(), np.arange(3))
    assert_same(mo.take(value, [2, 0]), X[[2, 0]])
    assert_same(mo.searchsorted(LAZY, value).compute().ravel(), np.arange(3))


def test_a_nan_is_a_number_where_nulls_are_apart():
    for value in pl.Series(HOLED), pa.array(HOLED):
        assert_same(mo.cumsum(value), HOLED.cumsum())


def test_a_memory_map(tmp_path):
    x, out = (np.memmap(tmp_path / name, "float64", "w+", shape=3) for name in "ab")
    x[:] = X
    assert mo.cumsum(x, out=out) is out
    assert_same((out, mo.jit(lambda x: x.cumsum())(x)), (X.cumsum(), X.cumsum()))


def test_an_array_in_memory_needs_no_dask():
    code = """
        import sys
        sys.modules["dask"] = None
        import xarray
        print(mo.cumsum(xarray.DataArray([1, 2, 3])))
    """
    assert run_python(code) == "[1 3 6]"


def test_a_wrapper_of_a_dask_array_is_not_computed():
    lazy = xr.DataArray(LAZY.map_blocks(lambda _: 1 / 0, meta=X))
    with raises(TypeError, r"DataArray, which has no Dask form.*\.data"):
        mo.cumsum(lazy)


LABELLED = {
    "a sum": (np.sum, pd.Series(HOLED)),
    "std": (lambda s: s.std(), pd.Series(X)),
    "other labels": (lambda a, b: a + b, pd.Series(X), pd.Series(X, index=[2, 1, 0])),
    "a label as an index": (lambda s: s[0], pd.Series(X, index=[2, 1, 0])),
    "named dims": (lambda a, b: a + b, xr.DataArray(X, dims="i"), xr.DataArray(X, dims="j")),
    "in a dict": (lambda d: d["s"].std(), {"s": pd.Series(X)}),
}


@pytest.mark.parametrize("name", LABELLED)
def test_jit_does_not_put_numpys_methods_in_place_of_a_librarys(name):
    function, *given = LABELLED[name]
    with raises(TypeError, r"(Series|DataArray).*\.to_numpy\(\)"):
        mo.jit(function)(*given)


COLUMNS = {"polars": pl.Series(X), "arrow": pa.array(X), "arrow chunks": pa.chunked_array([X])}


@pytest.mark.parametrize("name", COLUMNS)
def test_jit_takes_a_column(name):
    def function(s):
        return np.cumsum(s).std(), np.diff(s).sum(), mo.searchsorted(s, X), s[1:]

    np.testing.assert_equal(mo.jit(function)(COLUMNS[name]), function(X))


def test_jit_gives_polars_answer_for_basic_arithmetic():
    def function(s):
        return -(s[1:] - s[:-1] * 2) / s[-1] + 1

    assert_same(mo.jit(function)(pl.Series(X)), function(pl.Series(X)).to_numpy())


OWN = {
    "a method": lambda s: s.std(),
    "of a sum": lambda s: (s + 1).std(),
    "of a slice": lambda s: s[1:].std(),
    "of a ufunc": lambda s: np.exp(s).std(),
    "a comparison": lambda s: s == s,
    "a quotient": lambda s: 1 // s,
}


@pytest.mark.parametrize("name", OWN)
def test_jit_refuses_what_a_column_does_its_own_way(name):
    with raises(TypeError, r"polars.Series.*\.to_numpy\(\)"):
        mo.jit(OWN[name])(pl.Series(X))


@pytest.mark.parametrize("name", ["astropy", "pint", "np.ma", "np.matrix", "pandas NaN"])
def test_a_captured_array_keeps_its_meaning(name):
    value, pattern = REFUSED[name]
    with raises(TypeError, pattern):
        mo.jit(lambda x: mo.searchsorted(x, value))(X)
    with pytest.raises(TypeError):
        mo.jit(lambda x: x + value)(X)


def test_a_captured_series_is_read_afresh():
    series = pd.Series(X.copy())
    function = mo.jit(lambda at: mo.take(series, at) + mo.cumsum(series)[-1])
    assert function(np.array([0])) == 7
    series[0] = 5
    assert function(np.array([0])) == 15


def test_operands_whose_labels_disagree():
    pandas, xarray = pytest.importorskip("pandas"), pytest.importorskip("xarray")
    values, mask = pandas.Series([10, 20, 30]), pandas.Series([True, False, False])
    grid = xarray.DataArray([[1, 2], [3, 4]], dims=("x", "y"))
    assert mo.compress(mask, values).tolist() == [10]
    assert mo.collapse_sum_like(grid, grid[0]).tolist() == [4, 6]
    for call in (
        lambda: mo.compress(mask[::-1], values),
        lambda: mo.scan("add", (values, values[::-1])),
        lambda: mo.collapse_sum_like(grid, grid[:, 0]),
    ):
        with pytest.raises(TypeError, match="other labels than its partner"):
            call()
