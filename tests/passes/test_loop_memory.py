"""A loop in hand-written IR frees the tensors of its earlier iterations."""

import numpy as np
import pytest
from support import assert_same, exhaustive_but, linux_only, measure

import mlirops as mo

T = "tensor<?xi64>"


def scan(result, x):
    return f"""{result} = "mlirops.scan"({x}) ({{
    ^bb0(%p: i64, %q: i64):
      %r = arith.addi %p, %q : i64
      vector.yield %r : i64
    }}) {{axis = 0}} : ({T}) -> {T}"""


def function(body):
    return f"""func.func @loop(%x: {T}, %turns: tensor<i64>) -> {T} {{
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %count = tensor.extract %turns[] : tensor<i64>
    %n = arith.index_cast %count : i64 to index
    {body}
    return %y : {T}
    }}"""


def loop(body, initial="%x"):
    return f"%y = scf.for %i = %c0 to %n step %c1 iter_args(%a = {initial}) -> {T} {{ {body} }}"


IS_ODD = "%odd = arith.index_cast %i : index to i1"

# The IR, and the sums that it takes in so many turns.
LOOPS = {
    "for": (loop(f"{scan('%b', '%a')}\nscf.yield %b : {T}"), lambda n: n),
    "from a temporary": (
        scan("%start", "%x") + loop(f"{scan('%b', '%a')}\nscf.yield %b : {T}", "%start"),
        lambda n: n + 1,
    ),
    "every other turn": (
        loop(f"""{IS_ODD}
        %c = scf.if %odd -> {T} {{ {scan("%b", "%a")}\nscf.yield %b : {T} }}
             else {{ scf.yield %a : {T} }}
        scf.yield %c : {T}"""),
        lambda n: n // 2,
    ),
    "swapped": (
        f"""%y, %z = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %x) -> ({T}, {T}) {{
        {scan("%c", "%a")}
        scf.yield %b, %c : {T}, {T} }}""",
        lambda n: n // 2,
    ),
    "nested": (
        loop(f"""%c2 = arith.constant 2 : index
        %d = scf.for %j = %c0 to %c2 step %c1 iter_args(%b = %a) -> {T} {{
        {scan("%c", "%b")}\nscf.yield %c : {T} }}
        scf.yield %d : {T}"""),
        lambda n: 2 * n,
    ),
    "through other ops": (
        loop(f"""{scan("%b", "%a")}
        %size = tensor.dim %b, %c0 : {T}
        %c = "mlirops.collapse_sum"(%b, %size) : ({T}, index) -> {T}
        %sorted, %order = "mlirops.sort"(%c) {{axis = 0}} : ({T}) -> ({T}, {T})
        %at = tensor.expand_shape %order [[0, 1]] output_shape [1, %size] : {T} into tensor<1x?xi64>
        %d = "mlirops.scatter_nd"(%a, %at, %sorted) ({{
        ^bb0(%old: i64, %new: i64):
          vector.yield %new : i64
        }}) {{index_rank = 1}} : ({T}, tensor<1x?xi64>, {T}) -> {T}
        scf.yield %d : {T}"""),
        lambda n: n,
    ),
    "while": (
        f"""%y, %k = scf.while (%a = %x, %i = %c0) : ({T}, index) -> ({T}, index) {{
          %goes = arith.cmpi slt, %i, %n : index
          scf.condition(%goes) %a, %i : {T}, index
        }} do {{
        ^bb0(%a: {T}, %i: index):
          {scan("%b", "%a")}
          %next = arith.addi %i, %c1 : index
          scf.yield %b, %next : {T}, index
        }}""",
        lambda n: n,
    ),
}


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("name", LOOPS)
def test_results(name, target):
    body, sums = LOOPS[name]
    program, x = mo.compile(function(body), schedule="", target=target), np.arange(1000)
    for turns in range(6):
        expected = x
        for _ in range(sums(turns)):
            expected = np.cumsum(expected)
        assert_same(program(x, np.array(turns)), expected)


@linux_only
@pytest.mark.parametrize("name", exhaustive_but(LOOPS, "every other turn", "while"))
def test_memory_does_not_grow_with_the_turns(name):
    [growth] = measure(f"""
        program, x = mo.compile({function(LOOPS[name][0])!r}), np.ones(1 << 18, "int64")
        program(x, np.array(4))
        before = mib("VmHWM")
        program(x, np.array(100))
        print(mib("VmHWM") - before)
    """)
    assert growth < 32
