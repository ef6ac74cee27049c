"""A warm call on a GPU's arrays skips the op's checks, and gives what the first call would."""

import numpy as np
import pytest
from gpu.memory import Foreign, download, on_gpu, upload
from support import assert_same, raises, sample

import mlirops as mo
from mlirops.api import arguments
from mlirops.ops import scan_plan

pytestmark = pytest.mark.cuda


def test_a_warm_call_is_not_checked_again(monkeypatch):
    x, doubled = sample((3, 5), "float32"), mo.jit(lambda x: x + x)
    for number in range(4):
        if number == 2:
            monkeypatch.setattr(scan_plan.operands, "read", None)
            monkeypatch.setattr(arguments.Arguments, "__init__", None)
        x += 1
        assert_same(on_gpu(mo.cumsum, x, axis=1), x.cumsum(1))
        assert_same(on_gpu(doubled, x), x + x)


def test_other_options_shapes_and_dtypes_are_other_calls():
    """An unknown library's array need not tell its dtype before it is read."""
    for _ in range(3):
        for shape, dtype in [((3, 5), "float32"), ((5, 3), "float32"), ((3, 5), "int64")]:
            x = sample(shape, dtype)
            for axis in (0, 1, None):
                assert_same(download(mo.cumsum(Foreign(upload(x)), axis)), x.cumsum(axis))
    with raises(TypeError, "axis"):
        on_gpu(mo.cumsum, x, 1.0)


def test_what_depends_on_values_is_not_cached():
    x = sample(20, "float32")
    for number in range(4):
        bins = np.float32([-1, 0, 2])[:: 1 if number < 3 else -1]
        assert_same(on_gpu(mo.digitize, x, bins), np.digitize(x, bins))
        assert_same(on_gpu(mo.compress, x > number - 2, x), x[x > number - 2])
        counts = np.arange(20) % (number + 2)
        assert_same(on_gpu(mo.repeat, x, counts), x.repeat(counts))
        assert_same(on_gpu(mo.bincount, counts), np.bincount(counts))
        assert_same(on_gpu(mo.gather_nd, x, counts[None]), x[counts])
    with raises(IndexError, "out of bounds"):
        on_gpu(mo.gather_nd, x, counts[None] + 19)
