"""What a combiner may do to an element, against NumPy doing the same to arrays."""

import math

import numpy as np
import pytest
from support import (
    REALS,
    affine,
    assert_same,
    awkward,
    compiled,
    exhaustive_rows_but,
    raises,
    sample,
)

import mlirops as mo
from mlirops.limits import MAX_SCAN_ARRAYS
from mlirops.trace import element

COMMON = """add multiply absolute maximum minimum fmax fmin less less_equal greater greater_equal
    equal not_equal isnan isinf isfinite logical_and logical_or logical_xor logical_not floor ceil
    trunc""".split()
NUMERIC = "subtract floor_divide remainder square negative positive conjugate sign fmod".split()
BITWISE = "invert bitwise_and bitwise_or bitwise_xor left_shift right_shift".split()
ROUNDED_ONCE = "divide rint sqrt copysign fabs reciprocal signbit".split()
APPROXIMATE = """exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan
    arctan2 hypot power logaddexp""".split()


def ufuncs(names):
    def on_two(ufunc):
        return lambda *operands: ufunc(*operands[: ufunc.nin])

    return {name: on_two(getattr(np, name)) for name in names}


def evaluate(functions, a, b):
    """Each function's (name, answer in a combiner, answer in NumPy).

    Each column of a scan has two rows, so its second result is one call of the combiner.
    """
    if len(functions) > (most := MAX_SCAN_ARRAYS - 2):
        parts = list(functions.items())[:most], list(functions.items())[most:]
        return [outcome for part in parts for outcome in evaluate(dict(part), a, b)]
    with np.errstate(all="ignore"):
        expected = [function(a, b) for function in functions.values()]

    def combine(so_far, following):
        return *so_far[:2], *(f(so_far[0], following[1]) for f in functions.values())

    x = [np.stack([each, each]) for each in (a, b, *map(np.zeros_like, expected))]
    declared = [(2, each.dtype) for each in x]
    got = compiled(lambda *x: mo.scan(combine, x, 0), *declared, schedule="")(*x)
    return zip(functions, (each[1] for each in got[2:]), expected)


def pairs(a, b):
    return (each.ravel() for each in np.meshgrid(a, b))


def assert_all_same(outcomes):
    wrong = {}
    for name, got, expected in outcomes:
        if name in ("maximum", "minimum", "fmax", "fmin"):  # which zero wins depends on the CPU
            got, expected = (np.where(x == 0, np.zeros_like(x), x) for x in (got, expected))
        try:
            assert_same(got, expected)
        except AssertionError as error:
            wrong[name] = str(error)
    assert not wrong


def test_every_ufunc_is_tested():
    on_numbers = set(element._RULES) - {"isnat"}
    assert on_numbers == {*COMMON, *NUMERIC, *BITWISE, *ROUNDED_ONCE, *APPROXIMATE}


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("bool", "bool", COMMON + BITWISE),
        *((d, d, COMMON + NUMERIC + BITWISE) for d in ("uint8", "int64")),
        *exhaustive_rows_but((d, d, COMMON + NUMERIC + BITWISE) for d in ("int8", "uint64")),
        *exhaustive_rows_but([("int32", "uint16", [*COMMON, *NUMERIC, *BITWISE, "divide"])]),
        ("float32", "float32", COMMON + NUMERIC + ROUNDED_ONCE),
        *exhaustive_rows_but([("float64", "float64", COMMON + NUMERIC + ROUNDED_ONCE)]),
        ("float32", "int32", COMMON + NUMERIC + ROUNDED_ONCE),
    ],
)
def test_exact_ufuncs(first, second, names):
    assert_all_same(evaluate(ufuncs(names), *pairs(awkward(first), awkward(second))))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_approximate_ufuncs(dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    dense = rng.uniform(-1, 1, (2, 4, 5000)) * [[1e-3], [1], [10], [math.log(limits.max) * 1.2]]
    a, b = (
        np.append(edges, spread.astype(dtype))
        for edges, spread in zip(pairs(awkward(dtype), awkward(dtype)), dense)
    )
    for name, got, expected in evaluate(ufuncs(APPROXIMATE), a, b):
        floor = limits.eps if name == "logaddexp" else limits.smallest_subnormal
        np.testing.assert_allclose(got, expected, 4 * limits.eps, 2 * floor, err_msg=name)


def test_complex_arithmetic():
    names = ["add", "subtract", "multiply", "negative", "positive", "conjugate"]
    functions = ufuncs(names) | {
        "comparisons": lambda a, b: (a == b) ^ (a != 1) ^ np.isnan(a),
        "divide": lambda a, b: a / np.where(b.real < 0, 2 + 2j, 1j * b.real),
        "parts": lambda a, b: a.real - b.imag,
        "where": lambda a, b: np.where(a.real < 0, a, b + 2j),
    }
    assert_all_same(evaluate(functions, sample(99, "c8"), sample(99, "c16", seed=1)))


def test_operators_constants_and_promotion():
    functions = {
        "weak": lambda a, b: 3 - a * 2 + b % 7 - (1 << (a & 3)) + 100 // a,
        "strong": lambda a, b: a * np.int32(1000) + np.float32(0.5),
        "by zero": lambda a, b: a // 0 + b % 0,
        "by minus one": lambda a, b: a // -1 + b % -1,
        "powers": lambda a, b: a**3 + b**0 + b**10 + a ** (b & 0x7FFF),
        "where": lambda a, b: np.where(a, b, 0.5),
        "clip": lambda a, b: np.clip(a, -5, b) + np.clip(b, None, 9),
        "unary": lambda a, b: abs(-a) ^ ~+b,
        "beyond the dtype": lambda a, b: (a < 300) & (b != -(2**40)) & (a > -200),
    }
    assert_all_same(evaluate(functions, *pairs(awkward("int8"), awkward("int16"))))


def test_integers_of_mixed_signs_compare_exactly():
    functions = ufuncs(["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"])
    assert_all_same(evaluate(functions, *pairs(awkward("int64"), awkward("uint64"))))


@pytest.mark.parametrize("source", ["bool", "int8", "uint32", "int64", "uint64", "f4", "f8"])
def test_casts(source):
    x = awkward(source)
    for name, got, expected in evaluate({d: lambda a, _, d=d: a.astype(d) for d in REALS}, x, x):
        defined = np.ones(len(x), bool)
        if x.dtype.kind == "f" and name == "uint32":  # NumPy's vector and scalar loops differ
            defined = np.array([np.iinfo(name).min <= n <= np.iinfo(name).max for n in x.tolist()])
        if name == "bfloat16":  # ml_dtypes rounds twice, through float32
            with np.errstate(all="ignore"):
                defined = x.astype("float32") == x
        assert_same(got[defined], expected[defined])


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64"])
@pytest.mark.parametrize("axis", [0, 1])
def test_division_never_traps_in_a_vector(dtype, axis):
    def last(a, b):
        return np.where(a == b, b, b // a * a + b % a + np.where(a == 0, b, 0))

    x = np.random.default_rng(0).choice(awkward(dtype), (67, 67))
    assert_same(mo.scan(last, x, axis), x)


def test_a_linear_recurrence():
    assert mo.scan(affine, ([0.5, 2, 0.25, 3], [1.0, 2, 3, 4]))[1].tolist() == [1, 4, 4, 16]


def test_arithmetic_is_not_contracted():
    a, b = np.full((2, 40), 1 + 2**-12, "f4"), np.full((2, 40), 1 + 2**-12, "f4")
    b[1] = -1
    assert_same(mo.scan(affine, (a, b), 0)[1][1], b[0] * a[1] + b[1])


def test_a_closure_is_traced_again():
    def capped(a, b):
        return np.minimum(a + b, cap)

    for cap in (2, 3):
        assert mo.scan(capped, [1, 1, 1, 1]).tolist() == [1, 2, cap, cap]


@pytest.mark.parametrize(
    ("combine", "error", "message"),
    [
        (lambda a, b: a if a > b else b, TypeError, "np.where"),
        (max, TypeError, "np.maximum"),
        (lambda a, b: math.exp(a), TypeError, "np.exp"),
        (lambda a, b: np.nextafter(a, b), TypeError, "np.nextafter is not supported"),
        (lambda a, b: np.sum(a), TypeError, "np.sum is not supported"),
        (lambda a, b: a / b, TypeError, "returns float64 for an array of int32"),
        (lambda a, b: a**-1, ValueError, "exponent is -1"),
        (lambda a, b: a + np.arange(3), TypeError, "a single number"),
        (lambda a, b: a + 2**40, OverflowError, "does not fit in int32"),
        (lambda a, b: None, TypeError, "returns None"),
        (lambda a, b: (a, b), TypeError, "expected one element"),
        ("sum", ValueError, "'sum'"),
        (3, TypeError, "expected a function"),
    ],
)
def test_bad_combiners(combine, error, message):
    with raises(error, f"^scan: .*{message}"):
        mo.scan(combine, np.ones(3, "int32"))


def test_an_element_from_another_trace_is_refused():
    kept = []

    def leaky(a, b):
        kept.append(a)
        return kept[0] + b

    mo.scan(leaky, [1, 2])
    with raises(TypeError, "left over"):
        mo.scan(leaky, [1, 2])
