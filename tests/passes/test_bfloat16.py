"""bfloat16 needs no help from the CPU or from libgcc."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, run_python

import mlirops as mo

EVERY = np.arange(1 << 16, dtype=np.uint16)


def test_moves_keep_every_bit():
    x, back = EVERY.view(ml_dtypes.bfloat16), EVERY[None, ::-1].astype(np.int64)
    assert_same(mo.gather_nd(x, back, bounds="fill").view(np.uint16), EVERY[::-1])
    assert_same(mo.scatter_nd(x, back, x).view(np.uint16), EVERY[::-1])
    for rows in (1, 512):
        assert_same(np.sort(mo.sort(x.reshape(rows, -1)).view(np.uint16), None), EVERY)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int64"])
def test_conversions_round_as_ml_dtypes_does(dtype):
    x = (np.random.default_rng(0).standard_normal(10_000) * 1000).astype(dtype)
    there = mo.jit(lambda x: x.astype("bfloat16"))(x)
    assert_same(there, x.astype(np.float32).astype(ml_dtypes.bfloat16))
    assert_same(mo.jit(lambda x: x.astype(dtype))(there), there.astype(np.float32).astype(dtype))


def test_a_nan_keeps_its_sign():
    def signs(x, wide):
        flipped = np.copysign(np.ones_like(x), -x)
        return np.signbit(-x), np.signbit(abs(x)), flipped, np.signbit(wide.astype(x.dtype))

    x = EVERY.view(ml_dtypes.bfloat16)
    negative, wide = EVERY >= 1 << 15, (EVERY.astype(np.uint32) << 16).view(np.float32)
    expected = ~negative, np.zeros_like(negative), (negative * 2 - 1).astype(x.dtype), negative
    assert_same(mo.jit(signs)(x, wide), expected)


def test_an_op_with_two_results():
    program = mo.compile("""
        func.func @both(%x: tensor<bf16>) -> tensor<2xbf16> {
          %angle = tensor.extract %x[] : tensor<bf16>
          %sin, %cos = math.sincos %angle : bf16
          %pair = tensor.from_elements %sin, %cos : tensor<2xbf16>
          return %pair : tensor<2xbf16>
        }
    """)
    expected = np.float32([np.sin(1), np.cos(1)]).astype(ml_dtypes.bfloat16)
    assert_same(program(np.ones((), ml_dtypes.bfloat16)), expected)


def test_a_table_of_constants():
    program = mo.compile("""
        func.func @roots(%x: tensor<3xf64>) -> tensor<3xbf16> {
          %table = arith.constant dense<[1.0, 5.0, 9.0]> : tensor<3xbf16>
          %blank = tensor.empty() : tensor<3xbf16>
          %roots = linalg.map ins(%x, %table : tensor<3xf64>, tensor<3xbf16>)
                              outs(%blank : tensor<3xbf16>) (%a: f64, %b: bf16, %_: bf16) {
            %narrow = arith.truncf %a : f64 to bf16
            %sum = arith.addf %narrow, %b : bf16
            %root = math.sqrt %sum : bf16
            linalg.yield %root : bf16
          }
          return %roots : tensor<3xbf16>
        }
    """)
    assert program(np.array([3.0, 4.0, 7.0])).tolist() == [2, 3, 4]


def test_a_cpu_that_cannot_convert_it():
    code = """
        import ml_dtypes
        x = np.array([3, 1, 2], ml_dtypes.bfloat16)
        print(mo.sort(x), mo.cumsum(x), mo.cummax(x), mo.collapse_sum(x, (1,)))
    """
    narrow = "X86_V4 AVX512_ICL AVX512_SPR"
    assert run_python(code, NPY_DISABLE_CPU_FEATURES=narrow) == "[1 2 3] [3 4 6] [3 3 3] [6]"
