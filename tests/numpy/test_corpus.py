"""Functions that were written for NumPy give its answers under `jit`, unchanged."""

import warnings

import numpy as np
import numpy_corpus
import numpy_idioms
import numpy_recipes
import pytest
from support import exhaustive_but, raises

import mlirops as mo

CASES = numpy_corpus.CASES | numpy_idioms.CASES | numpy_recipes.CASES
QUICK = "rankdata", "run_length_encode", "asof_join", "csr_matvec", "group_max", "trimmed_mean"
QUICK += "softmax_loss", "pearson"


def check(function, jitted, arguments):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = function(*arguments)
    except (ValueError, IndexError) as error:
        with pytest.raises(type(error)):
            jitted(*arguments)
        return
    results = (
        [each] if type(expected) is not tuple else each for each in (jitted(*arguments), expected)
    )
    for got, wanted in zip(*results, strict=True):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(got, wanted, 1e-9, 1e-11)


@pytest.mark.parametrize("name", exhaustive_but([x for x in CASES if x != "ema"], *QUICK))
def test_as_in_numpy(name):
    (function, make_args), rng = CASES[name], np.random.default_rng(0)
    jitted = mo.jit(function)
    for n in (100, 1000, 157):
        check(function, jitted, make_args(n, rng))
    for n in (0, 1, 2):
        if name in numpy_idioms.CASES:
            check(function, jitted, make_args(n, rng))
        elif name in numpy_corpus.CASES:
            cut = [x[:n] if np.ndim(x) else x for x in make_args(100, rng)]
            check(function, jitted, cut)


def test_a_python_loop_is_pointed_to_the_scans():
    with raises(TypeError, "mo.scan or mo.linear_recurrence"):
        mo.jit(numpy_corpus.ema)(np.ones(9), 0.5)
