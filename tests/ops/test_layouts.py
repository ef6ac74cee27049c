"""Inputs in any layout, and results into `out`."""

import array

import numpy as np
import oracles
import pytest
from support import assert_same, compiled, expected_search, offset_by, raises, sample

import mlirops as mo


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def field(x):
    records = np.zeros(x.shape, [("tag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


# Each gives the same values in another layout.
WRITABLE = {
    "plain": np.copy,
    "sliced": lambda x: x.repeat(2, -1)[..., ::2],
    "transposed": np.asfortranarray,
    "rolled axes": lambda x: np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "unaligned": lambda x: offset_by(x, 1),
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "field": field,
}
LAYOUTS = WRITABLE | {"read-only": read_only}
X = sample((3, 4, 37), "int64")
jitted_cumsum = mo.jit(mo.cumsum)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
class TestInputs:
    def test_scans(self, layout):
        assert_same(mo.cumsum(layout(X[0, 0])), np.cumsum(X[0, 0]))
        assert_same(mo.cumsum(layout(X)), np.cumsum(X))
        for axis in range(3):
            got = mo.exclusive_scan(layout(X), axis, True)
            assert_same(got, (np.cumsum(X, axis) - X, X.sum(axis)))

    def test_searches(self, layout):
        for x in (X, X[0, 0]):
            table, sorter, expected = np.sort(x), np.argsort(x), expected_search(np.sort(x), x)
            assert_same(mo.searchsorted(layout(table), layout(x)), expected)
            assert_same(mo.searchsorted(layout(x), x, sorter=layout(sorter)), expected)

    def test_gathers_and_scatters(self, layout):
        at = X[:2, :, :2] % 3
        found = mo.gather_nd(layout(X), layout(at))
        assert_same(found, X[tuple(at)])
        got = mo.scatter_nd(layout(X), layout(at), layout(found), "add")
        assert_same(got, oracles.scatter_nd(X, at, found, "add"))

    def test_sums_selections_and_sorts(self, layout):
        x, mask = X % 3, X[0, 0] % 2
        assert_same(mo.collapse_sum(layout(X), (4, 1)), oracles.collapse_sum(X, (4, 1)))
        assert_same(mo.argwhere(layout(x)), np.argwhere(x))
        assert_same(mo.compress(layout(mask), layout(X), 2), np.compress(mask, X, 2))
        assert_same(mo.get_valid_counts(layout(X)), oracles.get_valid_counts(X))
        assert_same(mo.argsort(layout(x)), oracles.argsort(x))
        assert_same(mo.unique(layout(x), True), np.unique(x, True))

    def test_jit(self, layout):
        assert_same(jitted_cumsum(layout(X), 1), np.cumsum(X, 1))


def test_byte_swapped_times():
    table = np.arange(5).astype(">M8[s]")
    assert mo.searchsorted(table, table[::-1]).tolist() == [4, 3, 2, 1, 0]


def test_broadcast():
    x = np.broadcast_to(X[:, :1], X.shape)
    for axis in (None, 0, 1, 2):
        assert_same(mo.cumsum(x, axis), np.cumsum(x, axis))
    table = np.broadcast_to(np.sort(X[0, 0]), X.shape)
    assert_same(mo.searchsorted(table, x), expected_search(table, x))
    assert_same(mo.collapse_sum(x, (3, 1, 37)), x.sum(1, keepdims=True))


def test_memory_mapped(tmp_path):
    X.tofile(tmp_path / "x")
    x = np.memmap(tmp_path / "x", X.dtype, "r", shape=X.shape)
    out = np.memmap(tmp_path / "out", X.dtype, "w+", shape=X.shape)
    assert mo.cumsum(x, 1, out=out) is out
    assert_same((mo.cumsum(x, 1), out), (np.cumsum(X, 1),) * 2)


@pytest.mark.parametrize(
    "x", [[[1, 2], [3, 4]], (1, 2), range(4), array.array("q", [1, 2]), [], 3, 2.5, np.int64(3)]
)
def test_lists_and_scalars(x):
    assert_same(mo.cumsum(x), np.cumsum(x))


def test_a_0_d_array_is_one_element():
    assert_same(mo.cumsum(np.array(3), 0), np.array([3]))
    assert_same(compiled(mo.cumsum, (0, "int64"))(np.array(3)), np.array([3]))


def test_a_result_is_an_ordinary_array():
    x = read_only(X[0, 0, :1])
    result = mo.cumsum(x)
    assert type(result) is np.ndarray
    assert result.flags.writeable and result.flags.aligned
    assert not np.shares_memory(result, x)


@pytest.mark.parametrize("layout", WRITABLE.values(), ids=WRITABLE)
class TestOut:
    @pytest.mark.parametrize("source", [np.copy, np.asfortranarray])
    def test_scans(self, layout, source):
        for axis in (None, 0, 1, 2):
            expected = np.cumsum(X, axis)
            out = layout(np.zeros_like(expected))
            assert mo.cumsum(source(X), axis, out=out) is out
            assert_same(out.astype("int64"), expected)

    def test_in_place(self, layout):
        x = layout(X)
        mo.cumsum(x, 1, out=x)
        assert_same(x.astype("int64"), np.cumsum(X, 1))

    def test_searches(self, layout):
        out = layout(np.zeros(X.shape, "int32"))
        assert mo.searchsorted(np.sort(X), X, out=out) is out
        assert_same(out.astype("int64"), expected_search(np.sort(X), X))


@pytest.mark.parametrize("shift", [-17, -1, 0, 1, 17])
@pytest.mark.parametrize("length", [100, 200_000])
def test_out_may_overlap(length, shift):
    space = np.arange(length + 40)
    x, out = space[20:-20], space[20 + shift :][:length]
    expected = np.cumsum(x) - x
    assert_same(mo.cumsum(x, exclusive=True, out=out), expected)
    for inputs in (lambda: (x, x[::-1].copy()), lambda: (x.copy(), x)):
        space[:] = np.arange(len(space)) * 3
        expected = np.searchsorted(*inputs())
        assert_same(mo.searchsorted(*inputs(), out=out), expected)


def test_out_with_include_initial():
    out = np.ones((3, 5, 37), "int64")
    mo.cumsum(X, 1, include_initial=True, out=out)
    assert_same(out, np.insert(np.cumsum(X, 1), 0, 0, axis=1))


@pytest.mark.parametrize(("source", "dtype"), [("i4", "i8"), ("i8", "i1"), ("f8", "f4")])
def test_out_of_another_dtype(source, dtype):
    x, out = sample(99, source), np.zeros(99, dtype)
    assert_same(mo.cumsum(x, out=out), np.cumsum(x, out=out.copy()))


def test_out_with_no_dims_or_no_elements():
    assert mo.searchsorted([1, 2], 2, out=np.array(9)) == 1
    out = np.empty((0, 3), "int64")
    assert mo.cumsum(out.copy(), 0, out=out) is out


def test_a_failing_call_changes_nothing():
    table, keys, sorter = np.arange(1000), np.arange(1000), np.arange(1, 1001)
    out = np.full(1000, -5)
    for target in (out, keys, table):
        with raises(ValueError, "`sorter` holds 1000"):
            mo.searchsorted(table, keys, sorter=sorter, out=target)
    assert_same((table, keys, out), (np.arange(1000), np.arange(1000), np.full(1000, -5)))
