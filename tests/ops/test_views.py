"""Large arrays that are transposed, sliced or unaligned are read where they lie."""

import numpy as np
import pytest
from support import (
    assert_same,
    exhaustive_but,
    expected_search,
    guarded,
    linux_only,
    offset_by,
    peaks,
    raises,
    sample,
)

import mlirops as mo
from mlirops.compiler import strides

X = sample((50, 7, 31), "int64") // 2**40


def inside(x, shape, key):
    """The values of `x`, as `key` takes them from an array that ends at a guard page."""
    part = guarded(np.zeros(shape, x.dtype), True)[key]
    part[...] = x
    return part


VIEWS = {
    "fortran": np.asfortranarray,
    "rolled": lambda x: np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
    "box": lambda x: inside(x, (52, 9, 40), np.s_[2:, 2:, 9:]),
    "steps": lambda x: inside(x, (99, 19, 61), np.s_[::2, ::3, ::2]),
    "reversed": lambda x: inside(x, (50, 13, 31), np.s_[::-1, ::-2, ::-1]),
    "transposed steps": lambda x: inside(x.T, (31, 8, 99), np.s_[:, 1:, ::-2]).T,
    "one of each": lambda x: inside(x, (*x.shape, 3), np.s_[..., 2]),
    "unaligned": lambda x: offset_by(x, 3),
    "broadcast": lambda x: np.broadcast_to(x[:, :1].copy(), x.shape),
}
views = pytest.mark.parametrize(
    "name", exhaustive_but(VIEWS, "fortran", "transposed steps", "unaligned")
)


def test_a_parent_holds_its_view():
    rng = np.random.default_rng(0)
    whole = np.arange(41 * 60 * 3 * 83).reshape(41, 60, 3, 83)
    for _ in range(200):
        key = [slice(None, None, int(rng.choice([1, 1, 2, -1, -3]))) for _ in range(4)]
        x = whole[rng.integers(2) :, :, :, rng.integers(2) :][tuple(key)]
        x = x.transpose(rng.permutation(4))
        if (view := strides.view_of(x)) is None:
            assert x.flags.c_contiguous
            continue
        (_, axes, kinds), part = view.layout, view.parent(x)
        assert part.flags.c_contiguous
        for n, kind in enumerate(kinds or []):
            step = view.window[0].shape[5 + n]
            part = part.take(range(0, x.shape[axes[n]] * step, step)[:: np.sign(kind)], n)
        assert_same(part, x.transpose(axes))


def test_overlapping_rows_are_no_slice():
    assert strides.view_of(np.lib.stride_tricks.sliding_window_view(np.zeros(999), 99)) is None


@views
def test_gathers(name):
    x, at = VIEWS[name](X), np.array([[[49, 0], [-1, 3]], [[6, 0], [2, -7]]])
    for _ in range(3):  # the last comes from the inline cache
        assert_same(mo.gather_nd(x, at), x[tuple(at)])
        with raises(IndexError, "holds 50 at flat position 0"):
            mo.gather_nd(x, at + 1)
    out = np.zeros((2, 2, 31), "int64")
    assert_same(mo.gather_nd(x, at, out=out), x[tuple(at)])


@views
def test_searches(name):
    x = VIEWS[name](np.sort(X // 2**19))
    row = inside(np.arange(9001) // 3, (9001, 2), np.s_[::-1, 1])
    for keys in np.array([-1, 0, 7, 3000, 3001]), np.arange(-1, 3002):
        for side in ("left", "right", "right", "right"):
            assert_same(mo.searchsorted(row, keys, side), np.searchsorted(row, keys, side))
    assert_same(mo.searchsorted(x, x[..., 3:4]), expected_search(x, x[..., 3:4]))


def test_searches_of_views_under_jit():
    program = mo.jit(lambda table, keys: mo.searchsorted(table.T, keys))
    table = np.sort(sample((500, 3), "float32"), 0)
    table[-9:] = np.nan
    for keys in table.T[:, ::99], table.T[:, :0], table.T + 0.5:
        assert_same(program(table, keys), expected_search(table.T, keys))


def everyday(x, at):
    scaled = x * 2 - x.max(0)
    return scaled, scaled.cumsum(1), x.sum((0, 1)), x.argmin(2), x[at], x[3, :, 1:5], len(x)


@views
def test_under_jit(name):
    x, at = VIEWS[name](X), np.array([3, -1])
    got = mo.jit(everyday)(x, at)
    assert_same(got, everyday(x, at))
    is_transposed = name in ("fortran", "transposed steps")
    assert got[0].flags.f_contiguous == got[1].flags.f_contiguous == is_transposed


def in_c_order(x):
    filled, added, changed = np.empty(x.shape, x.dtype), np.zeros(x.shape), x.copy()
    filled[...] = x
    added += x
    changed *= x
    copies = np.ascontiguousarray(x), np.array(x + 1, order="C"), x.copy(), x.copy() * 2
    return *copies, filled, added, changed, np.copy(x), np.array(x), x + 1


@pytest.mark.parametrize("name", exhaustive_but(["fortran", "rolled"], "fortran"))
def test_a_result_that_is_asked_for_in_c_order_is_in_c_order(name):
    x = VIEWS[name](X)
    got, expected = mo.jit(in_c_order)(x), in_c_order(x)
    assert_same(got, expected)
    assert [each.strides for each in got] == [each.strides for each in expected]


def test_arguments_of_mixed_layouts_and_dims_of_one():
    program, x = mo.jit(lambda x, y, scale: ((x + y) * scale).T), X.reshape(50, 1, -1)
    fortran, row = np.asfortranarray(x), x[0].copy()[None]
    for pair in (fortran, x), (fortran, row), (x[::-1], fortran):
        assert_same(program(*pair, 3), ((pair[0] + pair[1]) * 3).T)
    with raises(ValueError, "expected|broadcast"):
        program(fortran, np.asfortranarray(x[1:]), 3)


@linux_only
def test_nothing_is_copied_whole():
    code = """
        raw = np.zeros(2**25 + 1, "uint8")
        table, ids = raw[:-1].view("float32").reshape(-1, 512), np.arange(64)[None]
        unaligned = raw[1:].view("float32").reshape(-1, 512)
        for each in unaligned, table[:, 100:], table.T:
            peak(mo.gather_nd, each, ids)
        for each in unaligned.ravel(), table.ravel()[::2]:
            peak(mo.searchsorted, each, np.zeros(9, "float32"))
        peak(mo.jit(lambda x, ids: x[ids]), table[::2], ids)
        peak(mo.jit(lambda x, ids: x[:, 1:][ids]), table, ids)
        peak(mo.jit(lambda x, keys: np.searchsorted(x.ravel()[::2], keys)), table, ids)
        peak(mo.jit(lambda x: np.cumsum(x[:3]) + x[5, 7]), table.T)
        peak(mo.jit(lambda x: (x.sum(), x.argmax(0), (x > 0).any(1))), table.T)
        peak(mo.jit(lambda x: np.cumsum(x * 2, 0)), table.T)
        peak(mo.jit(lambda x: x - x.mean(0)), table[:, ::2].T)
    """
    assert max(found := peaks(code)) < 4, found
