"""Large slices are packed by compiled code, which reads nothing but their own elements."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, guarded, linux_only, offset_by, sample

import mlirops as mo
from mlirops.compiler import packing

PARTS = st.builds(
    slice,
    st.none() | st.integers(-9, 9),
    st.none() | st.integers(-9, 40),
    st.sampled_from([1, 1, 2, 3, 17, -1, -2]),
)


def is_compiled(copy):
    """NumPy's own copy owns its memory."""
    return not copy.flags.owndata


@linux_only
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "complex64"])
def test_slices_of_a_matrix(dtype, at_end):
    whole = guarded(sample((3001, 1501), dtype), at_end)
    parts = np.s_[:, ::2], np.s_[::-1, ::-3], np.s_[::2], np.s_[1:, 1:], np.s_[::-1], np.s_[:, :-1]
    for x in [*(whole[part] for part in parts), whole.ravel()[::2], whole.ravel()[::-1]]:
        packed = packing.contiguous(x)
        assert is_compiled(packed)
        assert packed.flags.c_contiguous
        assert_same(packed, x.copy())


@given(parts=st.tuples(PARTS, PARTS, PARTS), order=st.permutations(range(3)))
def test_any_slice_in_any_order(parts, order):
    x = sample((7, 12, 35), "int32")[parts].transpose(order)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_COMPILED_FROM_BYTES", 1)
        assert_same(packing.contiguous(x), x.copy())


def test_other_layouts_are_left_to_numpy():
    whole = sample((1001, 601), "float64")
    for x in (
        whole.T,
        whole.astype(">f8")[:, ::2],
        whole.astype("complex128")[:, ::2],
        offset_by(whole, 4)[:, ::2],
        offset_by(whole.astype("complex64"), 4)[:, ::2],
        np.broadcast_to(whole[0], whole.shape),
        np.broadcast_to(whole[:, :1], whole.shape),
        np.lib.stride_tricks.sliding_window_view(whole.ravel(), 3),
    ):
        packed = packing.contiguous(x)
        assert not is_compiled(packed)
        np.testing.assert_array_equal(packed, x)


def test_ops_on_large_slices():
    x = sample((1000, 900), "int64")[::-1, 1::2]
    for _ in range(3):
        assert_same(mo.cumsum(x, 1), np.cumsum(x, 1))
        assert_same(mo.collapse_sum(x, (450,)), x.sum(0))
    times = np.arange(10**6).astype("M8[s]")
    assert_same(mo.searchsorted(times[::2], times[::-3]), np.searchsorted(times[::2], times[::-3]))
