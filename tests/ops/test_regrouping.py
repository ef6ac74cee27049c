"""A combiner that is not associative runs in order, and one that is stays parallel."""

import itertools

import dask.array as da
import numpy as np
import pytest
from support import affine, assert_same, compiled, exhaustive_but, row_shapes, sample

import mlirops as mo
from mlirops.ops import combiners
from mlirops.ops.combiners import Column

LONG = max(length for _, length in row_shapes("f8"))


def matrix_product(a, b):
    return tuple(a[i] * b[j] + a[i + 1] * b[j + 2] for i in (0, 2) for j in (0, 1))


def max_plus_product(a, b):
    return tuple(np.maximum(a[i] + b[j], a[i + 1] + b[j + 2]) for i in (0, 2) for j in (0, 1))


def segmented_sum(a, b):
    return np.where(b[1], b[0], a[0] + b[0]), a[1] | b[1]


def argmax(a, b):
    return tuple(np.where(b[0] > a[0], new, old) for old, new in zip(a, b))


def softmax_sum(a, b):
    peak = np.maximum(a[0], b[0])
    return peak, a[1] * np.exp(a[0] - peak) + b[1] * np.exp(b[0] - peak)


def moments(a, b):
    count, gap = a[0] + b[0], b[1] - a[1]
    return count, a[1] + gap * b[0] / count, a[2] + b[2] + gap * gap * a[0] * b[0] / count


ASSOCIATIVE = {
    "sum": (lambda a, b: a + b, "f2 f4 f8 c8 i1 u8"),
    "integer product": (lambda a, b: a * b, "i4 u8"),
    "maximum": (np.maximum, "f4 i8 bfloat16"),
    "maximum by where": (lambda a, b: np.where(a > b, a, b), "f4 i4"),
    "fmin": (np.fmin, "f8"),
    "first": (lambda a, b: a, "f4"),
    "forward fill": (lambda a, b: np.where(np.isnan(b), a, b), "f4 f8"),
    "last nonzero": (lambda a, b: np.where(b != 0, b, a), "f8 i4"),
    "largest size": (lambda a, b: np.where(abs(b) > abs(a), b, a), "f8"),
    "logaddexp": (np.logaddexp, "f2 f4 f8"),
    "hypot": (np.hypot, "f4 f8"),
    "union of chances": (lambda a, b: a + b - a * b, "f4 f8"),
    "compound return": (lambda a, b: (1 + a) * (1 + b) - 1, "f8"),
    "xor": (lambda a, b: a ^ b, "? u1"),
    "affine": (affine, "f4,f4 f8,f8 c8,c8 c16,c16 f4,c8 u4,u4 bfloat16,bfloat16"),
    "log affine": (lambda a, b: (a[0] + b[0], np.logaddexp(a[1] + b[0], b[1])), "f4,f4 f8,f8"),
    "log gains": (lambda a, b: (a[0] + b[0], a[1] * np.exp(b[0]) + b[1]), "f4,f4 f8,f8"),
    "matrices": (matrix_product, "f4,f4,f4,f4 f8,f8,f8,f8 i8,i8,i8,i8"),
    "max-plus matrices": (max_plus_product, "f8,f8,f8,f8"),
    "lindley pairs": (lambda a, b: (a[0] + b[0], np.maximum(a[1] + b[0], b[1])), "f8,f8"),
    "segmented sum": (segmented_sum, "f4,? i8,? f8,i4"),
    "argmax": (argmax, "f4,i8 i4,i4"),
    "softmax": (softmax_sum, "f4,f4 f8,f8"),
    "moments": (moments, "f8,f8,f8 i8,f8,f8"),
}

NOT_ASSOCIATIVE = {
    "a rise of 5%": (lambda a, b: np.where(b > a * 1.05, b, a), "f4 f8"),
    "a fall of 0.001%": (lambda a, b: np.where(b < a * 0.99999, b, a), "f4 f8"),
    "a rise of a 64th": (lambda a, b: np.where(b > a + a // 64, b, a), "i4 i8"),
    "decay": (lambda a, b: 0.5 * a + b, "f2 f4 f8 c8"),
    "slow decay": (lambda a, b: 0.999999 * a + b, "f4 f8"),
    "slowest decay": (lambda a, b: (1 - 1e-12) * a + b, "f8"),
    "mean": (lambda a, b: (a + b) / 2, "f4"),
    "difference": (lambda a, b: a - b, "f8 i4 u1"),
    "quotient": (lambda a, b: a / b, "f8"),
    "floor at 0": (lambda a, b: np.maximum(a + b, 0), "f4 f8 i1 i4 i8"),
    "clipped": (lambda a, b: np.clip(a + b, -1000, 1000), "f4 i4 i8"),
    "far cap": (lambda a, b: np.minimum(a + b, 10**15), "f8 i8"),
    "tiny cap": (lambda a, b: np.minimum(a + b, 1e-20), "f4 f8"),
    "reset when full": (lambda a, b: np.where(a + b > 1e6, b, a + b), "f4 i8"),
    "reset at 0": (lambda a, b: np.where(b == 0, 0, a + b), "f8 i4"),
    "reset at a mark": (lambda a, b: np.where(b == -999, 0, a + b), "f4 i4"),
    "rare state": (lambda a, b: np.where(a == 123457, b, a + b), "f8 i8"),
    "rare sum": (lambda a, b: np.where(a + b == 123457, 0, a + b), "f8 i8"),
    "rare band": (lambda a, b: np.where((b > 41.5) & (b < 41.6), a, a + b), "f8"),
    "rare residue": (lambda a, b: np.where(b % 100003 == 77, a, a + b), "i8"),
    "rare square": (lambda a, b: np.where(b * b == 1522756, a, a + b), "f8 i8"),
    "rare pair": (lambda a, b: np.where((a == 1234) & (b == 4321), 0, a + b), "i8"),
    "rare gap": (lambda a, b: np.where(abs(a - b) == 777, a, np.maximum(a, b)), "i8"),
    "hysteresis": (lambda a, b: np.where(abs(b - a) > 0.01, b, a), "f8"),
    "rounded": (lambda a, b: np.rint(a + b), "f8"),
    "hash": (lambda a, b: a * 31 + b, "u4 u8"),
    "saturating": (lambda a, b: np.tanh(a + b), "f4"),
    "nand": (lambda a, b: ~(a & b), "?"),
    "forgets flags": (lambda a, b: (np.where(b[1], b[0], a[0] + b[0]), b[1]), "f8,? i4,?"),
    "forgets gains": (lambda a, b: (b[0], a[1] * b[0] + b[1]), "f8,f8"),
    "swapped affine": (lambda a, b: (a[0] * b[0], a[1] * a[0] + b[1]), "f8,f8"),
    "gated": (lambda a, b: (a[0] * b[0], np.maximum(a[1] * b[0] + b[1], 0)), "f4,f4"),
}


def each_dtype(table):
    return [(name, each) for name, (_, dtypes) in table.items() for each in dtypes.split()]


def regrouping(combine, dtypes):
    columns = [Column(*[np.dtype(each)] * 3) for each in dtypes.split(",")]
    return combiners.traced(combine, columns, None, len(columns) > 1).regrouping()


def in_a_loop(combine, x):
    return np.array(list(itertools.accumulate(x, combine)), x.dtype)


@pytest.mark.parametrize(("name", "dtypes"), each_dtype(ASSOCIATIVE))
def test_associative_combiners_are_regrouped(name, dtypes):
    assert regrouping(ASSOCIATIVE[name][0], dtypes) != "never"


@pytest.mark.parametrize(("name", "dtypes"), each_dtype(NOT_ASSOCIATIVE))
def test_other_combiners_are_not(name, dtypes):
    assert regrouping(NOT_ASSOCIATIVE[name][0], dtypes) == "never"


def test_a_decaying_sum():
    assert mo.scan(NOT_ASSOCIATIVE["decay"][0], np.arange(1.0, 41))[-1] == pytest.approx(78)


WAYS = {
    "eager": mo.scan,
    "jit": lambda combine, x: mo.jit(lambda x: mo.scan(combine, x))(x),
    "build": lambda combine, x: compiled(lambda x: mo.scan(combine, x), (1, x.dtype))(x),
    "columns": lambda combine, x: mo.scan(combine, np.stack([x, x], 1), 0)[:, 1],
    "dask": lambda combine, x: mo.scan(combine, da.from_array(x, len(x) // 3)).compute(),
}


@pytest.mark.parametrize("way", exhaustive_but(WAYS, "eager", "jit", "dask"))
def test_the_results_are_a_loop_s(way):
    combine, x = NOT_ASSOCIATIVE["floor at 0"][0], sample(LONG, "f8")
    assert_same(WAYS[way](combine, x), in_a_loop(combine, x))


@pytest.mark.parametrize("way", ["eager", "dask"])
@pytest.mark.parametrize(
    "combine", [ASSOCIATIVE["maximum by where"][0], lambda a, b: np.where(np.isnan(b), 0, a + b)]
)
def test_a_combiner_that_only_nan_keeps_from_being_associative(combine, way):
    x = sample(300, "f8")
    x[0], x[140::32] = 9, np.nan
    assert_same(WAYS[way](combine, x), in_a_loop(combine, x))
