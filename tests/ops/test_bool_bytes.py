"""A bool is true for any byte but 0, as when bytes are viewed as bools."""

import numpy as np
import pytest
from gpu.memory import on_gpu

import mlirops as mo


def raw(length, seed):
    return (
        np.random.default_rng(seed).choice(np.uint8([0, 0, 0, 1, 2, 128, 255]), length).view(bool)
    )


def clean(x):
    return x.view(np.uint8) != 0


def run(where, function, *arrays):
    results = on_gpu(function, *arrays) if where == "cuda" else function(*arrays)
    return results if isinstance(results, tuple) else (results,)


def scattered(ufunc):
    def oracle(a, b, at):
        ufunc.at(a, at[0], b)
        return a

    return oracle


def everything_elementwise(a, b, _):
    joined = np.concatenate([a, b])
    return a == b, ~a, a.astype("u1"), a.sum(), a.argmax(), a.argmin(), b[a], np.sort(joined)


CASES = {
    "sort": (lambda a, b, _: mo.sort(a), lambda a, b, _: np.sort(a)),
    "argsort": (lambda a, b, _: mo.argsort(a), lambda a, b, _: np.argsort(a, stable=True)),
    "descending": (
        lambda a, b, _: mo.argsort(a, descending=True),
        lambda a, b, _: np.argsort(~a, stable=True),
    ),
    "unique": (
        lambda a, b, _: mo.unique(a, True, True, True),
        lambda a, b, _: np.unique(a, True, True, True),
    ),
    "unique rows": (
        lambda a, b, _: mo.unique(a.reshape(a.size // 2, 2), True, axis=0),
        lambda a, b, _: np.unique(a.reshape(-1, 2), True, axis=0),
    ),
    "keys": (
        lambda a, b, _: mo.searchsorted(np.arange(3), a),
        lambda a, b, _: np.searchsorted(np.arange(3), a),
    ),
    "cumsum": (lambda a, b, _: mo.cumsum(a), lambda a, b, _: np.cumsum(a)),
    "cummin": (lambda a, b, _: mo.cummin(a), lambda a, b, _: np.minimum.accumulate(a)),
    "xor": (
        lambda a, b, _: mo.scan(np.logical_xor, a),
        lambda a, b, _: np.logical_xor.accumulate(a),
    ),
    "sum": (lambda a, b, _: mo.collapse_sum(a, ()), lambda a, b, _: a.sum()),
    "compress": (lambda a, b, _: mo.compress(a, b), lambda a, b, _: b[a]),
    "argwhere": (lambda a, b, _: mo.argwhere(a), lambda a, b, _: np.argwhere(a)),
    "gather": (lambda a, b, at: mo.gather_nd(a, at), lambda a, b, at: a[at[0]]),
    "add": (lambda a, b, at: mo.scatter_nd(a, at, b, "add"), scattered(np.add)),
    "mul": (lambda a, b, at: mo.scatter_nd(a, at, b, "mul"), scattered(np.multiply)),
    "min": (lambda a, b, at: mo.scatter_nd(a, at, b, "min"), scattered(np.minimum)),
    "max": (lambda a, b, at: mo.scatter_nd(a, at, b, "max"), scattered(np.maximum)),
    "jit": (mo.jit(everything_elementwise), everything_elementwise),
}
QUICK_ON_GPU = "argsort", "keys", "cumsum", "compress"


def cases():
    for name in CASES:
        yield pytest.param("cpu", name)
        slow = [pytest.mark.exhaustive] * (name not in QUICK_ON_GPU)
        yield pytest.param("cuda", name, marks=[pytest.mark.cuda, *slow])


@pytest.mark.parametrize(("where", "name"), list(cases()))
def test_every_true_is_the_same(where, name):
    ours, oracle = CASES[name]
    for length in (10, 3000, 300_000)[: 2 if where == "cuda" else 3]:
        a, b = raw(length, 0), raw(length, 1)
        at = np.random.default_rng(2).integers(length, size=(1, length))
        expected = oracle(clean(a), clean(b), at)
        expected = expected if isinstance(expected, tuple) else (expected,)
        for got, wanted in zip(run(where, ours, a, b, at), expected, strict=True):
            np.testing.assert_array_equal(got, wanted)


def test_equal_bools_keep_their_order():
    assert mo.argsort(np.uint8([0, 2, 1, 0]).view(bool)).tolist() == [0, 3, 1, 2]


TABLE = np.uint8([0, 0, 255, 1, 7, 2]).view(bool)
KEYS = {
    "bool": raw(20, 0),
    "int8": np.int8([-1, 0, 1, 2, 127]),
    "uint64": np.uint64([0, 1, 2, 255, 256, 2**63]),
    "float64": np.array([-np.inf, -1e-300, -0.0, 1e-300, 1, 1 + 1e-15, 3, 300, np.nan]),
}


@pytest.mark.parametrize(
    ("where", "dtype"),
    [*(("cpu", dtype) for dtype in KEYS), pytest.param("cuda", "bool", marks=pytest.mark.cuda)],
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_table_of_bools(where, dtype, side):
    keys = KEYS[dtype]
    [found] = run(where, lambda *given: mo.searchsorted(*given, side), TABLE, keys)
    np.testing.assert_array_equal(found, np.searchsorted(clean(TABLE), keys.astype(float), side))


@pytest.mark.parametrize("step", [1, -1])
def test_bins_of_bools(step):
    keys, bins = KEYS["bool"], TABLE[::step]
    np.testing.assert_array_equal(mo.digitize(keys, bins), np.digitize(clean(keys), clean(bins)))
