"""A program beyond a limit is refused before any time is spent on it."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
from support import assert_same, compiled, raises

import mlirops as mo
from mlirops import abi, limits

X = np.arange(5, dtype="int32")


def repeated(step, times):
    return lambda x: functools.reduce(lambda x, _: step(x), range(times), x)


def nested_ifs(depth):
    ifs = "scf.if %c {" * depth + 'cf.assert %c, "((("' + "}" * depth
    return f"""func.func @f(%x: tensor<i8>) {{
        %v = tensor.extract %x[] : tensor<i8>  // (((
        %c = arith.trunci %v : i8 to i1
        {ifs} return }}"""


def test_a_loop_that_unrolls_without_end():
    for step in (lambda x: x + x, lambda x: x.shape[0] + 1 if hasattr(x, "shape") else x + 1):
        with raises(ValueError, f"more than {limits.MAX_TRACED_STEPS} steps"):
            mo.jit(repeated(step, 10**9))(X)


def test_too_many_scans():
    with raises(mo.CompileError, "has 257 scans, searches and other mlirops ops; at most 256"):
        mo.jit(repeated(mo.cummax, limits.MAX_DIALECT_OPS + 1))(X)


def test_calls_that_inline_to_too_many_ops():
    text = "".join(
        f"func.func private @f{n}() {{ call @f{n + 1}() : () -> () call @f{n + 1}() : () -> () "
        "return }"
        for n in range(60)
    )
    with raises(mo.CompileError, f"ops; at most {limits.MAX_OPS}"):
        mo.compile(text.replace("private", "", 1) + "func.func private @f60() { return }")


def test_a_combiner_that_is_too_long():
    with raises(mo.CompileError, "4097 ops in its combiner; at most 4096"):
        mo.scan(lambda a, b: repeated(lambda a: a + b, limits.MAX_COMBINER_OPS)(a), X)


def test_a_scan_of_too_many_arrays():
    with raises(mo.CompileError, "33 arrays; at most 32"):
        mo.scan("add", (X,) * (limits.MAX_SCAN_ARRAYS + 1))


@pytest.mark.parametrize("element", ["f64", "complex<f32>"])
def test_too_many_bytes_of_constants(element):
    type_ = f"tensor<{limits.MAX_CONSTANT_BYTES // 8 + 1}x{element}>"
    one = "1.0" if element == "f64" else "(1.0, 1.0)"
    body = f"%c = arith.constant dense<{one}> : {type_} return %c : {type_}"
    with raises(mo.CompileError, f"{limits.MAX_CONSTANT_BYTES + 8} bytes of constants"):
        mo.compile(f"func.func @f() -> {type_} {{ {body} }}")


@pytest.mark.exhaustive
def test_the_deepest_nesting():
    assert mo.compile(nested_ifs(limits.MAX_NESTING - 1))(1) == ()


def test_nesting_that_is_too_deep():
    attribute = "func.func @f() attributes {a.b = " + "[" * 10**6
    for text in (nested_ifs(limits.MAX_NESTING), attribute):
        with raises(mo.CompileError, "brackets are nested 257 deep; at most 256"):
            mo.compile(text)


def holds_itself():
    items = []
    items.extend([items, items])
    return items


@pytest.mark.parametrize(
    "make",
    [
        lambda: repeated(lambda x: (x,), 10**4)(X),
        lambda: repeated(lambda x: [x], 10**4)(X),
        holds_itself,
    ],
    ids=["tuples", "lists", "itself"],
)
def test_python_values_that_nest_too_deeply(make):
    deep = make()
    calls = [
        lambda: compiled(lambda x: x, (1, "int32"))(deep),
        lambda: mo.cumsum(deep),
        lambda: mo.scan("add", deep),
        lambda: mo.gather_nd(X, deep),
        lambda: mo.zeros(deep),
        lambda: mo.jit(lambda x: x)(deep),
        lambda: mo.jit(lambda x: deep)(X),
        lambda: mo.build(lambda: deep),
        lambda: mo.jit(lambda x: x[deep])(X),
        lambda: mo.jit(lambda x: x[deep:])(X),
        lambda: mo.jit(lambda x: x + deep)(X),
        lambda: mo.jit(lambda x: np.add(x, deep))(X),
        lambda: mo.jit(lambda x: np.where(x, x, deep))(X),
        lambda: mo.jit(lambda x: mo.take(x, deep))(X),
    ]
    if make is not holds_itself:  # which has a repr, so that the usual message can show it
        calls += [
            lambda: mo.Tensor(deep),
            lambda: mo.set_num_threads(deep),
            lambda: mo.compile("", deep),
            lambda: mo.scan(lambda a, b: deep, X),
            lambda: mo.jit(lambda x: x.astype(deep))(X),
        ]
    for call in calls:
        with raises(ValueError, f"is nested more than {limits.MAX_NESTING} deep"):
            call()


@pytest.mark.parametrize("step", [lambda n: n + 1, lambda n: (n + n) // 2], ids=["long", "shared"])
def test_a_long_chain_of_sizes(step):
    def function(x):
        return np.squeeze(mo.arange(repeated(step, 600)(x.shape[0]))[None], 0)

    assert_same(mo.jit(function)(X), np.arange(repeated(step, 600)(5)))


def test_the_highest_rank():
    x = np.arange(8).reshape((2,) * 3 + (1,) * (abi.MAX_RANK - 3))
    assert_same(mo.jit(lambda x: mo.cumsum(x, 1))(x), np.cumsum(x, 1))


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"(?<=tile_using_for )(\S+ tile_sizes \[0), \d+", r"\1, 2048", "lanes; at most"),
        (r"(?<=tile_using_forall )(\S+ tile_sizes) \[\d+", r"\1 [0", "no size but 0"),
    ],
    ids=["wide vectors", "no tiles"],
)
def test_schedules_that_would_take_the_process_down(pattern, replacement, message):
    def function(x):
        return mo.cumsum(x, 1)

    default = compiled(function, (2, "float32")).stages["schedule"]
    with raises(mo.CompileError, message):
        compiled(function, (2, "float32"), schedule=re.sub(pattern, replacement, default))


def test_text_that_would_take_the_process_down():
    text = """func.func @f(%x: tensor<?x1xf32>) {
        tensor.collapse_shape %x [[0, 9223372036854775807]] : tensor<?x1xf32> into tensor<?xf32>
        return }"""
    with raises(mo.CompileError, "MLIR crashes on this program"):
        mo.compile(text)


def test_the_manual_states_each_limit():
    manual = (Path(__file__).parents[2] / "docs/runtime.md").read_text()
    stated = re.findall(r"\| ([\d,]+)( MiB)? \|", manual.partition("## Limits")[2])
    found = [int(number.replace(",", "")) << 20 * bool(mib) for number, mib in stated]
    own = [value for name, value in vars(limits).items() if name.startswith("MAX_")]
    assert sorted(found) == sorted([*own, abi.MAX_RANK, abi.MAX_ARRAYS])
