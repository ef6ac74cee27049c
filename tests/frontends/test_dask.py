"""The ops on Dask arrays give what they give in memory, lazily."""

import itertools
from collections import UserList, deque

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pytest
from support import assert_same, awkward, compiled, raises, run_python, sample

import mlirops as mo
from mlirops.frontends.dask.conversion import from_graph, to_graph

exhaustive = pytest.mark.exhaustive
UNEVEN = (0, 5, 1, 0, 30, 4, 0)


@pytest.fixture(autouse=True)
def _nothing_is_computed_unasked():
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("an array was computed")):
        yield


def computed(lazy):
    """Checks too that each chunk is what its array says."""
    if isinstance(lazy, tuple):
        return tuple(map(computed, lazy))
    assert isinstance(lazy, da.Array)
    blocks = dask.get(dict(lazy.dask), list(dask.core.flatten(lazy.__dask_keys__())))
    for block, shape in zip(blocks, itertools.product(*lazy.chunks), strict=True):
        assert block.dtype == lazy.dtype
        assert all(np.isnan(n) or n == size for n, size in zip(shape, block.shape, strict=True))
    return lazy.compute(scheduler="sync")


def cut(x, *chunks):
    return da.from_array(x, chunks=chunks)


def unknown(x, *axes):
    """The same chunks, with their sizes forgotten."""
    chunks = [(np.nan,) * len(c) if n in (axes or [0]) else c for n, c in enumerate(x.chunks)]
    plain = to_graph(x)
    name = f"unknown-{dask.base.tokenize(plain.name, axes)}"
    return from_graph(plain.map_blocks(np.asarray, chunks=tuple(chunks), meta=x._meta, name=name))


def agree(op, *given, **named):
    in_memory = dask.compute(given, named, scheduler="sync")
    assert_same(computed(op(*given, **named)), op(*in_memory[0], **in_memory[1]))


def affine(a, b):
    return a[0] * b[0], a[1] * b[0] + b[1]


# Scans


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exclusive": True, "reverse": True},
        *(
            pytest.param(each, marks=exhaustive)
            for each in [
                {"exclusive": True},
                {"reverse": True},
                {"include_initial": True, "reverse": True},
                {"dtype": "int8"},
            ]
        ),
    ],
    ids=str,
)
def test_cumsum_over_uneven_empty_and_unknown_chunks(options):
    x = cut(sample(40, "float32"), UNEVEN)
    for each in (x, unknown(x), x.rechunk(-1), x[:0]):
        agree(mo.cumsum, each, **options)


def test_include_initial_grows_the_first_chunk():
    x = cut(sample(40, "float32"), UNEVEN)
    assert mo.cumsum(x, include_initial=True).chunks == ((1, *UNEVEN[1:]),)
    agree(mo.cumsum, x, include_initial=True)


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_cumsum_along_any_axis(axis):
    x = sample((5, 7, 6), "float32")
    for chunks in [(2, 3, 4), (1, 7, 2), (2, 7, 6), (5, 1, 1), ((2, 0, 3), 7, (0, 6))]:
        agree(mo.cumsum, cut(x, *chunks), axis)
    agree(mo.cumsum, cut(x[:, :0], 2, 1, 4), axis)
    agree(mo.cumsum, unknown(cut(x, 2, 3, 4)), axis)


def test_a_scan_of_a_0d_array():
    agree(mo.cumsum, da.from_array(np.float32(3)))


def test_flattening_makes_no_chunk_larger():
    for shape, chunks in [((2, 10**10), (2, 10**7)), ((10**4, 10**4), (2500, 2500))]:
        x = da.ones(shape, chunks=chunks)
        assert max(mo.cumsum(x).chunks[0]) <= np.prod(chunks)


@exhaustive
@pytest.mark.parametrize("op", [mo.cumsum, mo.cumprod, mo.cummax, mo.cummin])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "bfloat16", ">f8", "complex64"])
def test_named_scans_of_every_kind_of_dtype(op, dtype):
    if dtype != "complex64" or op in (mo.cumsum, mo.cumprod):
        agree(op, cut(sample(40, dtype), UNEVEN), dtype=dtype if dtype == "int32" else None)


@exhaustive
def test_cummax_keeps_a_nan():
    agree(mo.cummax, cut(np.array([1, 3, np.nan, 2, 9, 0]), 2))


def test_logcumsumexp_carries_its_state_of_two_numbers():
    x = np.concatenate([np.full(6, -np.inf), np.linspace(-900, 900, 34)])
    got = computed(mo.logcumsumexp(cut(x, UNEVEN)))
    np.testing.assert_allclose(got, np.logaddexp.accumulate(x), rtol=1e-14)


@pytest.mark.parametrize(
    "options",
    [
        {"reverse": True},
        pytest.param({}, marks=exhaustive),
        pytest.param({"exclusive": True, "identity": (1, 0)}, marks=exhaustive),
    ],
    ids=str,
)
def test_a_combiner_that_does_not_commute_on_a_tuple_with_its_totals(options):
    a, b = sample(40, "int32") | 1, sample(40, "int32", 1)
    for other in (cut(b, 7), b):
        agree(mo.scan, affine, (cut(a, UNEVEN), other), return_reduction=True, **options)


def test_an_identity_is_counted_once():
    x = cut(sample((3, 40), "float32"), 2, UNEVEN)
    for each in (x, x[:, :0]):
        agree(mo.exclusive_scan, each, return_reduction=True, identity=10)


@exhaustive
def test_the_total_of_an_empty_axis():
    x = cut(np.zeros((3, 0), "int32"), 2, (0, 0))
    agree(mo.scan, "max", x, return_reduction=True)
    with raises(ValueError, "the axis of `x` is empty"):
        mo.scan(lambda a, b: b, x, return_reduction=True)


def test_float16_is_carried_in_float32():
    x = np.float16([2048, 1, 1, 1, 1, 1, 1])
    assert_same(computed(mo.cumsum(cut(x, 1))), np.cumsum(x, dtype="f4").astype("f2"))
    assert_same(computed(mo.collapse_sum(cut(x, 1), ())), np.float16(2054))


@pytest.mark.parametrize("options", [{}, {"exclusive": True, "reverse": True}], ids=str)
def test_sums_never_decrease_and_stay_level_over_zeros(options):
    rng, step = np.random.default_rng(0), -1 if options else 1
    cases = [((4000,), (n,), 0) for n in (7, 16, 101)] + [((3_000_001,), (300_007,), 0)]
    if not options:
        cases += [((5, 4000), (3, 333), 1), ((900_000, 3), (100_003, 2), 0)]
        cases += [((2000, 70), (99, 70), 0)]
    for shape, chunks, axis in cases:
        x = np.float32(rng.random(shape) ** 8 * (rng.random(shape) < 0.5))
        sums = computed(mo.cumsum(cut(x, *chunks), axis, **options))
        x, sums = (np.moveaxis(each, axis, 0)[::step] for each in (x, sums))
        steps, added = np.diff(sums, axis=0), x[:-1] if options else x[1:]
        assert (steps >= 0).all() and not steps[added == 0].any()
        np.testing.assert_allclose(sums[-1], x[: -1 if options else None].sum(0, "f8"), rtol=1e-4)


def test_only_the_whole_of_an_integer_sum_has_to_fit():
    x = cut(np.int32([2**30] * 3 + [-(2**30)] * 2), (3, 2))
    assert_same(computed(mo.collapse_sum(x, ())), np.int32(2**30))
    for part in x[:3], x[:3].rechunk(1):
        with raises(OverflowError, "a sum does not fit in int32; pass a wider `dtype`"):
            computed(mo.collapse_sum(part, ()))
        for dtype in "int32", "int64", "bool":
            agree(mo.collapse_sum, part, (), dtype)


@pytest.mark.parametrize("unit", [np.float32(2.0**127), np.complex128(2.0**1023 * (1 - 1j))])
def test_chunks_whose_sums_overflow_may_cancel(unit):
    x = np.array([-unit, unit, unit, -unit, unit])
    for chunks in (1, 2, 2), (1, 1, 0, 1, 1, 1):
        assert_same(computed(mo.collapse_sum(cut(x, chunks), ())), unit)
    assert np.isinf(computed(mo.collapse_sum(cut(x[1:3], 1), ())))


def test_negative_zeros():
    x = cut(np.full(40, -0.0, "float32"), UNEVEN)
    agree(mo.cumsum, x)
    agree(mo.cumsum, x, exclusive=True, reverse=True)
    assert_same(computed(mo.collapse_sum(x, ())), np.float32(-0.0))
    assert_same(computed(mo.collapse_sum(x[:0], ())), np.float32(0.0))


@pytest.mark.parametrize(
    "op",
    [
        mo.cumprod,
        pytest.param(lambda x: mo.scan(lambda a, b: a * b, x), marks=exhaustive),
        pytest.param(lambda x: mo.cumprod(x[::-1], reverse=True), marks=exhaustive),
        pytest.param(lambda x: mo.cumprod(x, exclusive=True), marks=exhaustive),
        pytest.param(lambda x: mo.cumprod(x[::-1], exclusive=True, reverse=True), marks=exhaustive),
        pytest.param(lambda x: mo.cumprod(np.stack([x, x], 1), 0), marks=exhaustive),
    ],
)
def test_products_keep_their_order(op):
    for first, rest in [(0.0, 1e200), (1e-300, 1e200), (1e300, 1e-200), (0.1, 1.1)]:
        x = np.array([first, 1, rest, rest, 1 / rest, 1 / rest, 3])
        assert_same(computed(op(cut(x, (0, 2, 2, 0, 2, 1)))), op(x))


@exhaustive
def test_a_recurrence_is_done_again_in_order_where_regrouping_overflows():
    a, b = np.array([0, 1, 1e200, 1e200, 2, 2]), np.array([0.0, 0, 0, 0, 1, 1])
    agree(mo.scan, affine, (cut(a, 2), cut(b, 2)), return_reduction=True)
    agree(mo.scan, affine, (cut(b + 1, 2), cut(b, 2)), return_reduction=True)


def test_the_graph_of_a_scan_is_linear_and_its_passes_are_parallel():
    x = da.ones(500, chunks=1)
    graph = dict(mo.cumsum(x).dask)
    needs, _ = dask.core.get_deps(graph)
    assert sum(map(len, needs.values())) < 5 * 500
    reads_data = {key for key, inputs in needs.items() if any(k[0] == x.name for k in inputs)}
    totals = [key for key in reads_data if "total" in key[0]]
    assert len(totals) == 499 and all(len(needs[key]) == 1 for key in totals)
    assert not any(needs[key] & (reads_data - set(totals)) for key in graph)


def test_names_follow_from_the_meaning_of_a_call():
    code = """
        import dask.array as da
        x = da.arange(9, chunks=3)
        calls = [mo.scan(lambda a, b: a + b + n, x) for n in (0, 1)]
        calls += [mo.scan(lambda a, b: a, x), mo.scan(lambda a, b: b, x), mo.cumsum(x + 1)]
        calls += [mo.exclusive_scan(x, identity=n) for n in (0, 1)]
        calls += [mo.cumsum(x), mo.cumsum(x, reverse=True), mo.cumsum(x.rechunk(2))]
        calls += [mo.gather_nd(x, [[9]], bounds="fill", fill_value=n) for n in (0, 1)]
        calls += [mo.searchsorted(x, [1]), mo.searchsorted(x, [2]), mo.searchsorted([1], x)]
        assert "mlir" not in __import__("sys").modules
        print(*(each.name for each in calls))
    """
    names, again = (run_python(code, PYTHONHASHSEED=seed).split() for seed in "12")
    assert names == again and len(set(names)) == 15


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exclusive": True},
        pytest.param({"reverse": True}, marks=exhaustive),
        pytest.param({"exclusive": True, "reverse": True}, marks=exhaustive),
    ],
)
def test_segments_cross_chunks(options):
    x, ids = sample(40, "float32"), np.repeat([3, 1, 3, 0, 7, 8], [5, 1, 2, 20, 8, 4])
    agree(mo.cumsum, cut(x, UNEVEN), segments=cut(ids, 7), **options)
    agree(mo.cumsum, x, segments=cut(ids, UNEVEN), **options)
    agree(mo.cumsum, unknown(cut(x, UNEVEN)), segments=unknown(cut(ids, UNEVEN)), **options)
    rows = cut(x.reshape(4, 10), 3, 4)
    for axis, segments in [(1, ids[:10]), (None, ids), (None, cut(ids.reshape(4, 10), 2, 5))]:
        agree(mo.cumsum, rows, axis, segments=segments, **options)


def test_segments_of_narrow_integers_are_checked():
    x, ids = cut(np.int8([100, 20, 100, 20, 7]), 1), np.array([0, 0, 1, 1, 1])
    agree(mo.scan, "add", x, segments=ids, return_reduction=True)
    with raises(OverflowError, "scan: a sum does not fit in int8"):
        computed(mo.scan("add", x, segments=ids[::-1]))


@exhaustive
def test_segments_of_any_combiner():
    x, ids = cut(sample((40, 2), "float32"), UNEVEN, 1), np.arange(40) // 6
    agree(mo.scan, affine, (x % 2, x), 0, segments=ids, identity=(1, 2), exclusive=True)
    agree(mo.cumprod, x, 0, segments=ids)
    agree(mo.cummax, x, 0, segments=ids, reverse=True)


@pytest.mark.parametrize(
    ("dtype", "reverse"),
    [("float32", False), *(pytest.param(x, True, marks=exhaustive) for x in ["c8", "i2", "f2"])],
)
def test_linear_recurrence(dtype, reverse):
    a, b = np.sign(sample((3, 40), "float32", 1)).astype(dtype), sample((3, 40), dtype)
    for gains, initial in [(cut(a, 2, 9), None), (-1, 3), (a[0], cut(b[:, 0], 1))]:
        agree(mo.linear_recurrence, gains, cut(b, 2, UNEVEN), initial=initial, reverse=reverse)
    agree(mo.linear_recurrence, cut(a[:, :1], 2, 1), 1, initial=2, reverse=reverse)
    agree(mo.linear_recurrence, *(unknown(cut(x[0], UNEVEN)) for x in (a, b)), reverse=reverse)


# Searches


@pytest.mark.parametrize("side", ["left", pytest.param("right", marks=exhaustive)])
def test_searches_are_exact_however_the_table_and_the_keys_are_cut(side):
    table, keys = np.repeat(np.append(awkward("float64"), np.nan), 2), awkward("int64")
    table.sort()
    pieces = cut(table, (0, 7, 1, 0, len(table) - 8))
    for given in itertools.product([table, pieces, unknown(pieces)], [cut(keys, 20), keys, 5]):
        if any(isinstance(each, da.Array) for each in given):
            agree(mo.searchsorted, *given, side)
    agree(mo.searchsorted, pieces, unknown(cut(keys[:60].reshape(6, 10), 4, 3)), side)
    agree(mo.searchsorted, pieces[:0], keys, side)


@exhaustive
def test_searches_of_rows_dates_nans_and_sorters():
    rng = np.random.default_rng(0)
    table, keys = rng.integers(0, 9, (2, 3, 11)), rng.integers(-1, 10, (2, 3, 8))
    agree(mo.searchsorted, cut(np.sort(table), 1, 2, 4), cut(keys, 2, 1, 5), dtype="int32")
    agree(mo.searchsorted, unknown(cut(np.sort(table), 1, 2, 4), 2), keys, dtype="int32")
    agree(mo.searchsorted, table, cut(keys, 2, 1, 5), sorter=cut(table.argsort(), 1, 2, 4))
    days = np.array(["2020-01-01", "2020-02-01", "2021-01-01", "NaT"], "M8[D]")
    agree(mo.searchsorted, cut(days, 1), cut(days.astype("M8[s]") + 1, 3))
    floats = np.array([-0.0, 0.0, np.inf, np.nan, np.nan])
    agree(mo.bucketize, cut(floats, 2), cut(floats, 1), right=True)


@pytest.mark.parametrize("right", [False, pytest.param(True, marks=exhaustive)])
def test_digitize_with_chunks_of_bins_that_do_not_show_their_direction(right):
    bins, x = np.array([1.0, 1, 2, 3, 3, 5, 8, np.nan]), np.append(np.arange(10.0), np.nan)
    for each in (bins[:-1], bins[-2::-1], bins, bins[::-1], np.ones(7)):
        for chunks in (-1, 1, (2, 0, 1, 2, len(each) - 5)):
            agree(mo.digitize, cut(x, 4), cut(each, chunks), right)
    agree(mo.digitize, x, cut(bins[:0], (0, 0)), right)
    for each in ([1.0, 3, 2, 4], [1.0, 2, 4, 3], [1.0, 2, 2, 1], [1.0, 5, 0, 2, 6, 7]):
        with raises(ValueError, "monotonic"):
            computed(mo.digitize(x, cut(np.array(each), len(each) // 2), right))


# Sums


@pytest.mark.parametrize("dtype", ["float32", pytest.param("int8", marks=exhaustive)])
def test_collapse_sum(dtype):
    x = cut(sample((5, 7, 6), dtype), 2, (3, 0, 4), 4)
    for shape in [(), (6,), (7, 1), (5, 1, 6), (1, 1, 1), (5, 7, 6)]:
        agree(mo.collapse_sum, x, shape)
    agree(mo.collapse_sum_like, unknown(x), da.ones((7, 1)))
    agree(mo.collapse_sum_like, sample((5, 7), dtype), da.ones(7))
    agree(mo.collapse_sum_like, x[:0], np.ones((1, 1, 6)))


@exhaustive
def test_bfloat16_sums_are_rounded_once():
    x = np.ones(1000, ml_dtypes.bfloat16)
    assert computed(mo.collapse_sum(cut(x, 37), ())) == 1000


# Gathers


@pytest.mark.parametrize(
    "bounds", ["raise", *(pytest.param(each, marks=exhaustive) for each in ("clip", "fill"))]
)
def test_gather_from_chunked_data(bounds):
    data, reach = sample((6, 7, 5), "int32"), 6 if bounds == "raise" else 10
    indices = np.random.default_rng(0).integers(-reach, reach, (2, 4, 9))
    pieces, options = cut(data, (2, 0, 4), 3, 2), {"bounds": bounds, "fill_value": -7}
    for each in (pieces, unknown(pieces, 0, 2), data, cut(data, 6, 7, 2)):
        agree(mo.gather_nd, each, cut(indices, 1, 3, 5), **options)
    agree(mo.gather_nd, pieces, indices, **options)
    agree(mo.gather_nd, pieces, indices[:, :0], **options)
    agree(mo.gather_nd, pieces, [2, -1], **options)
    agree(mo.gather_nd, pieces, (cut(indices[0], 3, 5), indices[1, :, :1]), **options)
    agree(mo.gather_nd, pieces, [cut(indices[0], 3, 5), 3], **options)


def test_an_index_outside_chunked_data_raises():
    data = cut(sample((6, 7, 5), "int32"), 2, 3, 2)
    for index in (7, -8):
        with raises(IndexError, f"holds {index} .* dim 1 of `data`, of size 7"):
            computed(mo.gather_nd(data, [[0, 1], [2, index]]))


@exhaustive
def test_gather_in_batches_along_the_last_axis_and_of_any_dtype():
    data, indices = sample((4, 3, 7, 2), "int64"), sample((4, 3, 5, 1), "int8") % 7
    for each in (data, data.view("M8[s]"), data > 0, data.astype("complex64")):
        agree(mo.gather_nd, cut(each, 3, 2, 3, 1), cut(indices, 2, 3, 2, 1), 2, index_axis=-1)
    agree(mo.gather_nd, cut(data, 3, 2, 3, 1), cut(indices[..., :0], 2, 3, 2, 1), index_axis=-1)
    huge = np.uint64([[2**64 - 1, 2**63, 1]])
    for bounds in ("clip", "fill"):
        agree(mo.gather_nd, cut(np.arange(1, 8), 3), huge, bounds=bounds)
    x = cut(sample((6, 7), "float32"), 4, 3)
    agree(mo.gather_nd, x, mo.nonzero(x))
    agree(mo.gather_nd, x, mo.argwhere(x), index_axis=-1)


# Selections


@pytest.mark.parametrize("op", [mo.argwhere, pytest.param(mo.nonzero, marks=exhaustive)])
def test_argwhere_is_in_row_major_order(op):
    x = sample((5, 7, 6), "bool")
    for chunks in [(2, 3, 4), (1, 7, 2), (2, 7, 6), (5, 1, 1), ((2, 0, 3), 7, (0, 6))]:
        for each in (cut(x, *chunks), unknown(cut(x, *chunks))):
            assert_same(computed(op(each)), getattr(np, op.__name__)(x))
    agree(op, cut(x[:, :0], 2, 1, 4))


@exhaustive
def test_argwhere_of_few_dims():
    agree(mo.argwhere, da.from_array(np.float32(3)))
    agree(mo.nonzero, cut(np.array([0, np.nan, -0.0, 2]), 3))


# Errors

X, INDICES = da.ones((4, 6), chunks=2), da.zeros((1, 3), dtype=int)
NOT_IN_MEMORY = "a Dask collection, and this call has no Dask form"


@pytest.mark.parametrize(
    "call",
    [
        lambda x, i: mo.cumsum(x, 2),
        lambda x, i: mo.cumsum(x, exclusive=True, include_initial=True),
        lambda x, i: mo.cummax(x.astype(complex)),
        lambda x, i: mo.cumsum(x.astype(object)),
        lambda x, i: mo.scan("sub", x),
        lambda x, i: mo.scan(lambda a, b: a if b else b, x),
        lambda x, i: mo.scan(lambda a, b: a, x, exclusive=True),
        lambda x, i: mo.scan(affine, (x, x[1:])),
        lambda x, i: mo.searchsorted(x, x[1:]),
        lambda x, i: mo.searchsorted(x[0], "text"),
        lambda x, i: mo.searchsorted(x[0], x, "middle"),
        lambda x, i: mo.bucketize(x, x[0], dtype="int8"),
        lambda x, i: mo.digitize(x, x),
        lambda x, i: mo.collapse_sum(x, (3,)),
        lambda x, i: mo.gather_nd(x, x),
        lambda x, i: mo.gather_nd(x, i.T.repeat(2, 1)),
        lambda x, i: mo.gather_nd(x, (i, i[:, :2])),
        lambda x, i: mo.gather_nd(x, i, 1),
        lambda x, i: mo.gather_nd(i, i, bounds="fill", fill_value=0.5),
        lambda x, i: mo.nonzero(x[0, 0]),
    ],
)
def test_a_bad_argument_raises_at_once_as_it_does_in_memory(call):
    with pytest.raises(mo.Error) as expected:
        call(np.ones(X.shape), np.zeros(INDICES.shape, int))
    with pytest.raises(expected.type) as got:
        call(X, INDICES)
    assert str(got.value) == str(expected.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mo.sort(X), "sort: .* no Dask form"),
        (lambda: mo.argsort(X), "argsort: .* no Dask form"),
        (lambda: mo.unique(X), "unique: .* no Dask form"),
        (lambda: mo.compress([True], X), "compress: .* no Dask form"),
        (lambda: mo.get_valid_counts(X[None]), "get_valid_counts: .* no Dask form"),
        (lambda: mo.scatter_nd(np.ones(3), (INDICES,), 1), "scatter_nd: .* no Dask form"),
        (lambda: mo.cumsum(X, 0, out=np.ones((4, 6))), "`out` has no Dask form"),
        (lambda: mo.cumsum(np.ones((4, 6)), 0, out=X), "`out` has no Dask form"),
        (lambda: mo.cumsum(dask.delayed(np.ones)(3)), "Delayed, which has no Dask form"),
        (lambda: mo.cumsum(da.ma.masked_less(X, 0)), "chunks of type MaskedArray"),
        (lambda: mo.cumsum(np.ones(3), INDICES[0, 0]), "`axis` is a Dask collection"),
        (lambda: mo.collapse_sum(X, [INDICES[0, 0]]), "`shape` is a Dask collection"),
        (lambda: mo.collapse_sum(np.ones(3), [INDICES[0, 0]]), "expected a tuple of sizes"),
        (lambda: mo.Tensor([INDICES[0, 0]]), "expected a size"),
        (lambda: mo.Tensor(INDICES[0, 0]), "expected a tuple of dims"),
        (lambda: mo.set_num_threads(INDICES[0, 0]), "expected an integer"),
        (lambda: mo.sort(np.ones(3), INDICES[0, 0]), "Dask"),
        (lambda: mo.jit(lambda x: x.reshape(INDICES[0, 0]))(np.ones(6)), "holds a Dask collection"),
        (lambda: mo.jit(lambda x: x[INDICES[0, 0] :])(np.ones(6)), "holds a Dask collection"),
        (lambda: mo.cumsum([X, X]), NOT_IN_MEMORY),
        (lambda: mo.cumsum(deque([X, X])), NOT_IN_MEMORY),
        (lambda: mo.cumsum([UserList([X])]), NOT_IN_MEMORY),
        (lambda: mo.searchsorted(X[0], [X[0, 0]]), NOT_IN_MEMORY),
        (lambda: mo.jit(lambda x: x + 1)(X), NOT_IN_MEMORY),
        (lambda: mo.jit(lambda x: x + X)(np.ones(6)), NOT_IN_MEMORY),
        (lambda: mo.jit(lambda x: X + x)(np.ones(6)), NOT_IN_MEMORY),
        (lambda: mo.jit(lambda x: mo.searchsorted(X[0], x))(np.ones(6)), "no Dask form"),
        (lambda: mo.jit(lambda x, by: x + by)(np.ones(6), by=X), NOT_IN_MEMORY),
        (lambda: mo.jit(lambda x: x[0])([X]), NOT_IN_MEMORY),
        (lambda: compiled(lambda x: x + 1, (2, "float64"))(X), NOT_IN_MEMORY),
        (lambda: mo.take(X, [0]), NOT_IN_MEMORY),
    ],
)
def test_what_has_no_dask_form_says_so_and_computes_nothing(call, message):
    with raises(TypeError, message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mo.argwhere(unknown(X, 1)), "compute_chunk_sizes"),
        (lambda: mo.scan(affine, (unknown(X), X.rechunk(1))), "compute_chunk_sizes"),
        (lambda: mo.collapse_sum(unknown(X), (4, 1)), "compute_chunk_sizes"),
        (lambda: mo.collapse_sum_like(X, unknown(X)), "compute_chunk_sizes"),
        (lambda: mo.searchsorted(X[0], 1, sorter=np.arange(6)), "`sorter` has no Dask form"),
        (lambda: mo.searchsorted(da.ones(2**31), 1, dtype="int32"), "int32 cannot count"),
    ],
)
def test_chunks_that_an_op_cannot_work_with(call, message):
    with raises(ValueError, message):
        call()


def test_chunks_that_are_not_what_their_array_says():
    with raises(TypeError, "a chunk is float64; expected float32"):
        computed(mo.cumsum(X.map_blocks(np.copy, dtype="float32"), 0))
    with raises(ValueError, "expected one shape"):
        computed(mo.scan(affine, (unknown(X[:3]), unknown(X[1:])), 0))
