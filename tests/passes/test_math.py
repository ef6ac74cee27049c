"""The expansions of math functions: their errors, their special values, and vectors' bits."""

import ctypes
import functools
import math
from fractions import Fraction

import numpy as np
import pytest
from mlir import ir
from mlir.execution_engine import ExecutionEngine

import mlirops as mo
from mlirops.emit.context import new_context, run_upstream
from mlirops.emit.functions.constants import HALF_PI
from mlirops.passes.common import expand_math

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs a precise long double"),
]
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def round_half_away(x):
    return np.copysign(np.floor(abs(x) + 0.5), x)


# Each op's reference, and the most that it may be off, in units in the last place.
UNARY = {
    "exp": (np.exp, 1.5),
    "expm1": (np.expm1, 2),
    "log": (np.log, 1.5),
    "log1p": (np.log1p, 1.5),
    "sin": (np.sin, 2.5),
    "cos": (np.cos, 2.5),
    "tanh": (np.tanh, 3),
    "exp2": (np.exp2, 1.5),
    "log2": (np.log2, 0.51),
    "log10": (np.log10, 0.51),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1.5),
    "tan": (np.tan, 4),
    "sinh": (np.sinh, 2.5),
    "cosh": (np.cosh, 2),
    "round": (round_half_away, 0),
}
LANES = 8
MOST_LANES = 64

LOOP = """
func.func @run(%count: index, %xs: !llvm.ptr, %ys: !llvm.ptr, %results: !llvm.ptr)
    attributes {{llvm.emit_c_interface}} {{
  %zero = arith.constant 0 : index
  %step = arith.constant {lanes} : index
  scf.for %i = %zero to %count step %step {{
    %at = arith.index_cast %i : index to i64
    %x_at = llvm.getelementptr %xs[%at] : (!llvm.ptr, i64) -> !llvm.ptr, {x}
    %y_at = llvm.getelementptr %ys[%at] : (!llvm.ptr, i64) -> !llvm.ptr, {y}
    %result_at = llvm.getelementptr %results[%at] : (!llvm.ptr, i64) -> !llvm.ptr, {x}
    %x = llvm.load %x_at {{alignment = 1}} : !llvm.ptr -> {wide_x}
    %y = llvm.load %y_at {{alignment = 1}} : !llvm.ptr -> {wide_y}
    %result = {op}
    llvm.store %result, %result_at {{alignment = 1}} : {wide_x}, !llvm.ptr
  }}
  return
}}
"""
LOWERING = (
    "canonicalize,cse,convert-scf-to-cf,convert-vector-to-llvm,convert-math-to-llvm,"
    "convert-to-llvm,reconcile-unrealized-casts"
)


@functools.cache
def compiled_loop(name, x, y, lanes):
    """One op in a bare loop, since a program leaves the GPU's expansions to libm."""
    wide_x, wide_y = (f"vector<{lanes}x{each}>" if lanes else each for each in (x, y))
    op = {
        "remf": f"arith.remf %x, %y : {wide_x}",
        "powf": f"math.powf %x, %y : {wide_x}",
        "fpowi": f"math.fpowi %x, %y : {wide_x}, {wide_y}",
    }.get(name, f"math.{name} %x : {wide_x}")
    with new_context():
        text = LOOP.format(op=op, lanes=lanes or 1, x=x, y=y, wide_x=wide_x, wide_y=wide_y)
        module = ir.Module.parse(text)
        expand_math.expand_libm_in(module.operation)
        expand_math.expand_math(module)
        assert op.split()[0] + " " not in str(module)
        run_upstream(module.operation, LOWERING, verify=True)
        return ExecutionEngine(module, opt_level=2)


def run(name, x, y=None, lanes=None):
    padded = -(-x.size // MOST_LANES) * MOST_LANES
    xs, ys = (np.resize(each, padded) for each in (x, x if y is None else y))
    results = np.empty_like(xs)
    elements = (f"{each.dtype.kind}{8 * each.itemsize}" for each in (xs, ys))
    words = [padded, *(each.ctypes.data for each in (xs, ys, results))]
    engine = compiled_loop(name, *elements, lanes)
    engine.invoke("run", *(ctypes.pointer(ctypes.c_int64(word)) for word in words))
    return results[: x.size]


def assert_same_bits(got, expected):
    """Any NaN is as good as another."""
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(*(np.signbit(a) & ~np.isnan(a) for a in (got, expected)))


def evaluate(name, x, y=None):
    result = run(name, x, y)
    assert_same_bits(run(name, x, y, LANES), result)
    return result


def ulps(got, exact):
    """The errors. Where the exact result is 0, NaN or too large, it checks the bits instead."""
    limits, rounded = np.finfo(got.dtype), exact.astype(got.dtype)
    special = (exact == 0) | ~np.isfinite(rounded)
    assert_same_bits(got[special], rounded[special])
    assert (np.signbit(got) == np.signbit(exact))[~special].all()
    exponent = np.maximum(np.frexp(exact)[1] - 1, limits.minexp)
    return np.where(special, 0, np.ldexp(abs(got - exact), limits.nmant - exponent))


def special_values(dtype):
    limits = np.finfo(dtype)
    sizes = [0, 0.5, 1, 1.5, 2, 2.5, 3, np.inf, np.nan, limits.max, limits.tiny, limits.eps]
    sizes += [limits.smallest_subnormal, 1 + limits.eps, 1 - limits.epsneg, 1 / limits.eps + 1]
    return np.array([sign * size for size in sizes for sign in (1, -1)], dtype)


def any_floats(dtype, count, seed=0):
    """Of every exponent, with subnormals and NaNs."""
    return np.frombuffer(np.random.default_rng(seed).bytes(count * np.dtype(dtype).itemsize), dtype)


def with_neighbours(x):
    return np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])


def arguments(dtype, count=10_000):
    limits, rng = np.finfo(dtype), np.random.default_rng(1)
    overflow = math.log(limits.max)
    dense = rng.uniform(-1, 1, (6, count)) * [[1e-3], [1], [3], [20], [overflow * 1.5], [2e5]]
    edges = [overflow, overflow + math.log(2), math.log(limits.smallest_subnormal)]
    powers = np.ldexp(1.0, np.arange(limits.minexp - limits.nmant, limits.maxexp))
    near = with_neighbours(np.concatenate([edges, powers]).astype(dtype))
    parts = [dense.ravel().astype(dtype), near, any_floats(dtype, count), special_values(dtype)]
    return rng.permutation(np.concatenate(parts))  # so that the lanes of a vector differ in kind


@each_dtype
@pytest.mark.parametrize("name", UNARY)
def test_errors_and_special_values(name, dtype):
    (reference, bound), x = UNARY[name], arguments(dtype)
    assert ulps(evaluate(name, x), reference(x.astype(np.longdouble))).max() <= bound


@functools.cache
def nearest_to_quarter_turns(dtype):
    """For each exponent, floats that are all but a multiple of pi / 2, by continued fractions."""
    limits, found = np.finfo(dtype), []
    for exponent in range(-limits.nmant, limits.maxexp - limits.nmant):
        turns = Fraction(2) ** exponent / HALF_PI % 1
        significand = turns.limit_denominator(2 ** (limits.nmant + 1) - 1).denominator
        found.append(math.ldexp(significand, exponent))
    return np.array(found, dtype)


@each_dtype
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_where_the_most_bits_cancel(name, dtype):
    multiples = (np.arange(1, 100_000) * (np.pi / 2)).astype(dtype)
    x = np.concatenate([with_neighbours(nearest_to_quarter_turns(dtype)), multiples])
    reference, bound = UNARY[name]
    assert ulps(evaluate(name, x), reference(x.astype(np.longdouble))).max() <= bound


@each_dtype
@pytest.mark.parametrize("lanes", [1, 2, MOST_LANES])
def test_every_vector_length_gives_the_same_bits(lanes, dtype):
    x = arguments(dtype, 1000)
    assert_same_bits(run("sin", x, lanes=lanes), run("sin", x))


@pytest.mark.parametrize("name", ["sin", "tanh", "log10"])
def test_every_half(name):
    x = np.arange(1 << 16, dtype="uint16").view("float16")
    assert ulps(run(name, x, lanes=LANES), UNARY[name][0](x.astype(np.longdouble))).max() < 0.501


def test_a_combiner_gets_the_same_bits():
    """19 columns are a vector body and a scalar tail."""
    x = arguments("float32", 100)[: 19 * 40].reshape(40, 19)
    got = mo.scan(lambda _, b: np.cos(b), x, axis=0)
    assert_same_bits(got[1:].ravel(), run("cos", x[1:].ravel()))


def special_pairs(dtype):
    return [grid.ravel() for grid in np.meshgrid(special_values(dtype), special_values(dtype))]


@each_dtype
def test_remainders_are_exact(dtype):
    x = arguments(dtype)
    tiny = np.finfo(dtype).smallest_subnormal * (np.arange(x.size) % 1000).astype(dtype)
    multiples = with_neighbours(x * 7), np.tile(x, 3)
    for a, b in [(x, x[::-1]), (x, tiny), multiples, special_pairs(dtype)]:
        assert_same_bits(evaluate("remf", a, b), np.fmod(a, b))


def power_arguments(dtype, count=20_000):
    """With results all over the range: the largest magnify the logarithm's error the most."""
    rng, reach = np.random.default_rng(2), math.log(np.finfo(dtype).max) * 1.2
    near_one = 1 + rng.uniform(-0.5, 0.5, count) ** rng.choice([1, 1, 9], count)
    x = np.concatenate([abs(any_floats(dtype, count)), near_one.astype(dtype)])
    return x, (rng.uniform(-reach, reach, x.size) / np.log(x)).astype(dtype)


@each_dtype
def test_powers(dtype):
    x, y = power_arguments(dtype)
    for a, b in [(x, y), (-x, y), (-x, np.rint(y)), (x, x[::-1]), special_pairs(dtype)]:
        exact = np.power(a.astype(np.longdouble), b.astype(np.longdouble))
        assert ulps(evaluate("powf", a, b), exact).max() <= 1


@each_dtype
def test_integer_powers(dtype):
    x, y = power_arguments(dtype)
    specials, counts = np.meshgrid(special_values(dtype), [*range(-3, 4), 2**31 - 1, -(2**31)])
    x = np.concatenate([-x, specials.ravel()])
    n = np.concatenate([np.nan_to_num(y).clip(-1e9, 1e9), counts.ravel()]).astype("int32")
    exact = np.power(x.astype(np.longdouble), n.astype(np.longdouble))
    assert ulps(evaluate("fpowi", x, n), exact).max() <= 1


@each_dtype
def test_results_that_a_float_can_hold_are_exact(dtype):
    limits = np.finfo(dtype)
    cases = [(b, n, b**n) for b in range(2, 300) for n in range(54) if b**n < 2 << limits.nmant]
    base, n, power = np.array(cases, dtype).T
    assert_same_bits(run("powf", base, n), power)
    assert_same_bits(run("powf", base * base, n / 2), power)
    assert_same_bits(run("fpowi", base, n.astype("int32")), power)
    assert_same_bits(run("log10", power[base == 10]), n[base == 10])

    n = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    power, n = np.ldexp(1.0, n).astype(dtype), n.astype(dtype)
    assert_same_bits(run("powf", np.full_like(n, 2), n), power)
    assert_same_bits(run("exp2", n), power)
    assert_same_bits(run("log2", power), n)


def test_libm_is_expanded_only_for_the_gpu():
    function = "func.func @f(%x: f32) -> f32 { %y = math.tan %x : f32 \n return %y : f32 }"
    with new_context():
        module = ir.Module.parse(f"{function} gpu.module @device {{ {function} }}")
        expand_math.expand_libm(module)
        host, device = map(str, module.body.operations)
    assert "math.tan" in host and "math.tan" not in device
