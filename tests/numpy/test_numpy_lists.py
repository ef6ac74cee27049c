"""A list that is given to `jit` means what it does in Python, or the line raises."""

import copy

import numpy as np
import pytest
from support import assert_same, raises

import mlirops as mo

SINGLES = np.array([1, 2], "float32")


def function_of(text):
    return eval(f"lambda x, a, k: {text}", {"np": np, "copy": copy, "ends": [0, 9]})


@pytest.mark.parametrize(
    "text",
    """[0] + x; ends + x; x + x; x[1:] + x[:1]; x * 2; k * x; x * len(a); np.int64(2) * x; x == x
    x != 0; x < [1, 2]; x == (1, 2); x.copy() * 2; copy.copy(x) * 2; sum((x, x), [])""".replace(
        "\n", ";"
    ).split(";"),
)
def test_what_differs_for_a_list_raises(text):
    with raises(TypeError, r"write np.asarray\(x\)"):
        mo.jit(function_of(text))([1, 2], SINGLES, 2)


def test_rows_are_sequences_too():
    for rows in [[1, 2], [3, 4]], [(1, 2), (3, 4)]:
        with raises(TypeError, "np.asarray"):
            mo.jit(lambda x: x[0] + x[1])(rows)


@pytest.mark.parametrize(
    ("text", "lists"),
    [
        ("(a if x else -a, a if not x[1:] else -a)", [[0], [], [0, 0]]),
        ("(x[0] * a, x[1:][-1] * a, x[k - 1] * a)", [[0.5, 2.0], [*np.ones(2)], [1, 2]]),
        ("(x[1][0] * a,)", [[[0.5], [2.0]]]),
        ("(max(x) * a, min(x) * a, sum(x) * a, a * all(x))", [[0.5, 2.0], [3, 0], [True, True]]),
        ("(x * a, a == x, x == a[0], np.multiply(np.int64(2), x), np.asarray(x) * 2)", [[1, 2]]),
        ("(np.array([7] * k), np.array(k * (1, 2)), a * (k == [2]))", [[1]]),
    ],
)
def test_as_in_python(text, lists):
    jitted = mo.jit(function := function_of(text))
    for x in lists:
        for result, expected in zip(jitted(x, SINGLES, 2), function(x, SINGLES, 2), strict=True):
            assert_same(result, expected)


def test_what_python_refuses_is_done_to_an_array():
    function = function_of("(x / 2 * 2, x + 1, x * 2.0, x + (1, 2), x[x > 1] * 2, x[:, None] * 2)")
    for result, expected in zip(mo.jit(function)([1, 2], 0, 0), function(np.array([1, 2]), 0, 0)):
        assert_same(result, expected)


def test_a_sum_of_ints_does_not_wrap():
    with raises(OverflowError, "does not fit in int64"):
        mo.jit(lambda x: sum(x))([2**62] * 3)


def test_a_copy_is_written_to_as_a_list():
    @mo.jit
    def replaced(x, first):
        x = x.copy()
        x[0] = first
        x[:][1] = 0
        return x

    assert replaced([1, 2], 5).tolist() == [5, 2]
    with raises(TypeError, "np.asarray"):
        replaced([1, 2], 0.5)


@pytest.mark.parametrize(
    ("text", "lists"),
    [
        (
            "(x[0], x[1] * a, a[x[-1]], x[k], sum(x), x[::2])",
            [[1, 0.5, 0], [True, np.float64(2), 1]],
        ),
        (
            "(x[0][0], x[1][1], max(x[1]), x[0][1:][0])",
            [[[1, 0.5], [2, 3]], [[0.5, 1], [2.0, 3.0]]],
        ),
    ],
)
def test_each_number_of_a_mixed_list_keeps_its_type(text, lists):
    jitted = mo.jit(function := function_of(text))
    for x in lists:
        for result, expected in zip(jitted(x, SINGLES, 2), function(x, SINGLES, 2), strict=True):
            assert_same(result, np.asarray(expected)[()])


@pytest.mark.parametrize(
    ("text", "x"), [("max(x)", [1, 0.5]), ("x[a.argmin()]", [1, 0.5]), ("x[0]", [1, 0.5] * 50)]
)
def test_where_that_type_is_not_known_it_raises(text, x):
    with raises(TypeError, "differ in type"):
        mo.jit(function_of(text))(x, SINGLES, 2)
