"""Assignment has NumPy's meaning, also where slices overlap, indices repeat and views alias."""

import re

import numpy as np
import pytest
from gpu.routing import ROUTED
from support import assert_same, exhaustive_but, raises

import mlirops as mo

# Each line starts from fresh copies `a` of a matrix and `b` of a vector, and both are returned.
# `i` holds rows of `a`, with duplicates, and `j` places in `b`.
SLICES = """
    b[1:] = b[:-1]; a[:, :-1] = a[:, 1:]
    b[::-1] = b; a[::2, ::-2] = -1.5
    b[1:] += b[:-1]; a[0] *= 2; a[-1, -1] = len(b)
    b[k:] = 7.9; a[:k] = v; a[:, 0] = x[None, :, -1]; b[5:2] = 0
    b[:2] = [k, v[0]]; a[...] = a[::-1]; a[None, 1:, 0] -= 1; c = a[:2, :2]; c[()] = c.T
    b.sort(); a[1:].fill(k); a[:, 1:].sort(0)"""
ARRAYS = """
    b[j] = np.arange(len(j)); a[i] += 1
    a[:, j] = x[:, :1]; a[i, j] = j; b[b.argmax()] = 0
    a[a > 0] = 0; b[b < 0] *= -1
    a[x[:, 0] > 0] = v; a[x[:, 1] > 0, 0] = 9; b[v > 0] = np.flatnonzero(v > 0)
    a = np.stack([a, a], 1); a[i, :, j] = [1, 2]; a[1:, 0, j] = 5
    np.add.at(a, i, v); np.subtract.at(b, j, 1); np.maximum.at(a, (i, j), j)
    np.multiply.at(b, 0, 2); np.put_along_axis(a, a.argmax(1)[:, None], 0, 1)
    np.bitwise_or.at(b, j, j); np.bitwise_xor.at(b, j, 5); np.fmax.at(a, i, v)
    b = np.zeros(40, bool); b[j] = True; np.logical_and.at(b, j, j > 0)
    b = np.full(40, np.datetime64(1, "s")); b[j] = np.datetime64(5, "s")"""
VIEWS = """
    r = a[0]; c = a.T[1]; r[:] = 3; c += 1; b = np.r_[r, c]
    r = b[::-1][1:]; b[:] = 2 * b; r[::2] = 0; a[x[:, 0].argmax()][1:] = k
    a.ravel()[j] = 0; b.reshape(-1, 1)[1:] = 4
    b.conj()[0] = 8; a = np.zeros_like(a); a.ravel()[1] = 5; b[1:] = (b > 0).conj()[1:] + b[0]
    b = np.ones_like(v); b.ravel()[0] = 5
    s = a[0, 0, ...]; e = a[0, 0]; a += 1; b[:2] = s, e
    c = a[i]; c[:] = 0; c = np.array(b); c += 1; c = np.asarray(b); c += 2; np.roll(b, 0)[:] = 4
    np.cumsum(v[1:], out=b[1:]); np.maximum.accumulate(a, axis=1, out=a); np.clip(a, 0, 2, out=a)
    np.divide(1, x, out=a, where=x != 0); x.sum(0, int, out=b); np.copyto(b, 3, where=v > 1)"""


def function_of(text):
    lines = [f"a, b = x.copy(), v.copy(); {line.strip()}" for line in text.strip().splitlines()]
    body = "".join(f"\n {line}; results += [a, b]" for line in lines)
    names = {"np": np}
    exec(f"def f(x, v, i, j, k):\n results = []{body}\n return tuple(results)", names)
    return names["f"]


@pytest.mark.parametrize("text", [SLICES, ARRAYS, VIEWS], ids=["slices", "arrays", "views"])
def test_as_in_numpy(text):
    function, rng = function_of(text), np.random.default_rng(0)
    jitted = mo.jit(function)
    for n, m, count, k in [(4, 5, 9, 2), (2, 2, 0, 0), (300, 37, 2000, -3)]:
        x, v = rng.integers(-3, 4, (n, m)) * 1.0, rng.integers(-3, 4, m)
        given = x, v, rng.integers(-n, n, count), rng.integers(-m, m, count), k
        before = x.copy(), v.copy()
        assert_same(jitted(*given), function(*given))
        assert_same((x, v), before)


def test_a_bad_assignment_raises_at_every_call():
    @mo.jit
    def function(x, at, values, first):
        x = x.copy()
        x[at], x[0] = values, first
        return x

    x, at = np.zeros(3, "int8"), np.array([1, 2])
    assert function(x, at, at, 4.5).tolist() == [4, 1, 2]
    with raises(IndexError, "holds 3"):
        function(x, at + 1, at, 0.0)
    with raises(ValueError, "is 3; expected 2"):
        function(x, at, x, 0.0)
    with raises(OverflowError, "300 does not fit in int8"):
        function(x, at, at, 300.0)
    with raises(ValueError, "NaN"):
        function(x, at, at, np.nan)


@pytest.mark.parametrize("dtype", exhaustive_but(["float32", "float16", "complex64"], "float32"))
@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_at_combines_in_the_wider_dtype(dtype, target):
    def function(x, at, values):
        a, b, c, d = x.copy(), x[:, 0].copy(), x[:, 0].copy(), x.copy()
        np.add.at(a, at, values[:, None])
        np.multiply.at(b, at, 1 + values / 99)
        np.subtract.at(c, at, 0.1)
        np.add.at(d, slice(1, None), values[0])
        return a, b, c, d

    rng = np.random.default_rng(0)
    given = rng.random((50, 3)).astype(dtype), rng.integers(0, 50, 900), rng.random(900)
    jit = ROUTED["jit"] if target == "cuda" else mo.jit
    assert_same(jit(function)(*given), function(*given))


@pytest.mark.parametrize(
    ("then", "is_in_place"),
    [
        ("np.add.at(y, i // 2, 3); return y", True),
        ("old = y.copy(); y[i] = 0; return y + old", False),
        pytest.param("y[i] = y[: len(i)]; return y", False, marks=pytest.mark.exhaustive),
        pytest.param("y[y[:2]] = 1; return y", False, marks=pytest.mark.exhaustive),
    ],
)
def test_a_scatter_takes_over_a_dead_array(then, is_in_place):
    exec(f"def f(x, i): y = np.maximum.accumulate(x); {then}", names := {"np": np})
    program = mo.compile(mo.build(names["f"], *[mo.Tensor([None], "int64")] * 2))
    x, i = np.arange(5000) // 2, np.arange(1, 4000, 3)
    for given in (x, i), (x[:9], i[:3]), (x, np.tile(i, 3)[::-1]):
        assert_same(program(*given), names["f"](*given))
    [result] = re.findall(r"mlirops.result.*: memref<(.*)>", program.stages["kernels"])
    assert (result == "?x?xi64") == is_in_place  # the scan's buffer has two dims
