"""mo.build and mo.compile: dims, constants, results, text and stages."""

import functools
import re
import threading

import numpy as np
import pytest
from support import affine, assert_same, compiled, expected_search, raises, run_python, sample

import mlirops as mo
from mlirops import Tensor


def draw(weights, u):
    return mo.searchsorted(mo.cumsum(weights, axis=1), u, side="right")


@pytest.fixture(scope="module")
def module():
    return mo.build(draw, Tensor(("b", "n"), "float32"), Tensor(("b", "k"), "float32"))


@pytest.fixture(scope="module")
def program(module):
    return mo.compile(module)


def check_draw(program, rows, length, count):
    weights, u = abs(sample((rows, length), "f4")), sample((rows, count), "f4", 1) * length
    assert_same(program(weights, u), expected_search(np.cumsum(weights, 1), u, "right"))


def test_one_program_serves_every_size(program):
    for sizes in [(0, 0, 0), (1, 1, 1), (3, 0, 2), (300, 40, 7), (2, 200_000, 3000)]:
        check_draw(program, *sizes)


def test_the_module_is_our_dialect_and_compiling_leaves_it_so(module, program):
    assert re.search(r"(?s)tensor<\?x\?xf32>.*mlirops\.scan.*mlirops\.searchsorted", str(module))
    assert "linalg" not in str(module)


def test_text_round_trip(module):
    check_draw(mo.compile(str(module)), 3, 40, 7)


def test_text_keeps_dtypes_names_and_nesting():
    def function(x, y):
        return mo.cummax(x), (mo.cummax(y),)

    text = str(mo.build(function, Tensor(["n"], "uint8"), Tensor(["n"], "bool")))
    program, x = mo.compile(text, schedule=""), np.array([1, 200], "uint8")
    assert_same(program(x, x > 9), (x, (x > 9,)))
    with raises(ValueError, "expected 2"):
        program(x, np.ones(3, bool))


def test_stages_end_in_assembly(program):
    stages = program.stages
    first, *_, last = stages
    assert (first, last) == ("mlirops", "assembly")
    assert "linalg.generic" in stages["linalg"] and 'mlirops.scan"' not in stages["linalg"]
    assert "transform.named_sequence" in stages["schedule"]
    assert "llvm.func" in stages["llvm"]
    assert re.search(r"\bret", stages["assembly"])


def test_the_schedule_stage_is_a_schedule(module, program):
    again = mo.compile(module, schedule=program.stages["schedule"])
    check_draw(again, 3, 40, 7)
    assert again.stages["tiled"] == program.stages["tiled"]


@pytest.mark.parametrize(
    ("arguments", "builtin", "message"),
    [
        ([(2, 3), (4, 3)], ValueError, "draw: .*argument 1 is 4; expected 2"),
        ([(2, 3), (2,)], ValueError, r"draw: argument 1 has shape \(2,\)"),
        ([(2, 3)], TypeError, "draw: got 1 arguments; expected 2"),
        ([(2, 3)] * 3, TypeError, "draw: got 3 arguments; expected 2"),
    ],
)
def test_arguments_are_checked(program, arguments, builtin, message):
    with raises(builtin, message):
        program(*(np.ones(shape, "f4") for shape in arguments))


def test_an_array_is_never_cast_but_a_list_is(program):
    assert program([[1, 1]], [[1.5]]).tolist() == [[1]]
    with raises(TypeError, "draw: argument 0 has dtype float64; expected float32"):
        program(np.ones((1, 2)), [[1.5]])


def test_a_list_must_fit_its_argument():
    program = compiled(lambda x: x, (1, "uint8"))
    assert_same(program([255]), np.array([255], "uint8"))
    with raises(ValueError, "does not fit in uint8"):
        program([-1])
    with raises(TypeError, "float64; expected uint8"):
        program([0.5])


def test_unnamed_dims_are_checked_by_the_op_that_needs_them_equal():
    def function(a, b, keys, sorter):
        return mo.scan(affine, (a, b)), mo.searchsorted(a, keys, sorter=sorter)

    program = compiled(function, *[(2, "int64")] * 4, schedule="")
    for wrong, name in [(1, "`x`"), (2, "`values`"), (3, "`sorter`")]:
        with raises(ValueError, f"dim 0 of .*{name} is 1; expected 2"):
            program(*(np.zeros((1 if n == wrong else 2, 3), "int64") for n in range(4)))


@pytest.mark.parametrize(
    ("declared", "axis"),
    [((2, 40, 3), 1), ((2, None, 1), 1), ((None, 40, "n"), None), ((2, 0, 3), 0), ((), None)],
)
def test_static_dims(declared, axis):
    def function(x):
        return mo.cumsum(x, axis, include_initial=True)

    program = mo.compile(mo.build(function, Tensor(declared, "int64")))
    x = sample([n if isinstance(n, int) else 37 for n in declared], "int64")
    assert_same(program(x), np.insert(np.cumsum(x, axis), 0, 0, axis))
    if declared:
        with raises(ValueError, r"function: dim \d of argument 0 is 5; expected"):
            program(np.ones((5, 5, 5), "int64"))


def test_a_static_dim_beside_a_dynamic_one():
    def function(a, b):
        return mo.scan(affine, (a, b))[1], mo.searchsorted(a, b)

    program = mo.compile(mo.build(function, Tensor((None, 3), "i8"), Tensor((2, None), "i8")))
    ones = np.ones((2, 3), "int64")
    assert_same(program(ones, ones), (ones.cumsum(1), ones * 0))
    with raises(ValueError, "is 2; expected 1"):
        program(ones[:1], ones)


@pytest.mark.parametrize(
    "table",
    [
        np.arange(1000, dtype=">f4")[::2],
        np.array([False, True]),
        np.full(40, 3, "bfloat16"),
        np.empty(0),
        [1, 2],
    ],
    ids=["strided", "bool", "all equal", "empty", "list"],
)
def test_captured_constants(table):
    keys = np.arange(-1, 1001, 0.5)
    program = compiled(lambda keys: mo.searchsorted(table, keys), (1, "float64"))
    assert_same(program(keys), np.searchsorted(np.array(table, float), keys))


def test_a_constant_is_copied_when_it_is_captured():
    table = np.arange(3)
    module = mo.build(lambda: table)
    table += 5
    program = mo.compile(module)
    program()[:] = 9
    assert_same(program(), np.arange(3))


def test_nested_repeated_and_unchanged_results():
    def function(x):
        sums, total = mo.exclusive_scan(x, return_reduction=True)
        return x, (sums, [sums, total]), (), 7

    x = np.arange(4)
    got = compiled(function, (1, "int64"))(x)
    sums = np.array([0, 0, 1, 3])
    assert_same(got, (x, (sums, (sums, 6)), (), 7))
    assert not np.shares_memory(got[0], x) and not np.shares_memory(got[1][0], got[1][1][0])


def test_a_program_with_no_results():
    assert compiled(lambda x: (), (1, "int64"))([1]) == ()


def test_a_chain_of_ops_rounds_as_eager_calls_do():
    def function(x):
        sums = mo.cumsum(x, 1)
        peaks = mo.cummax(mo.cumsum(sums, 1, reverse=True), 1)
        return mo.searchsorted(peaks, sums), mo.cumsum(sums, 1, "float32"), peaks

    x = np.random.default_rng(0).standard_normal((3, 500)).astype("float16")
    assert_same(compiled(function, (2, "float16"))(x), function(x))


@pytest.mark.parametrize("name", ["malloc", "combine", "scan", "bridge", "<lambda>", "größe", "9"])
def test_a_function_may_have_any_name(name):
    function = functools.partial(mo.cumsum)
    function.__name__ = name
    assert compiled(function, (1, "int64"), schedule="")([1, 2]).tolist() == [1, 3]


@pytest.mark.parametrize(
    "misuse",
    [bool, len, int, float, np.asarray, lambda x: [0] * x.shape[0]],
)
def test_a_traced_array_has_no_values(misuse):
    with raises(TypeError, "program"):
        mo.build(misuse, Tensor(["n"]))


def test_a_leaked_array_is_refused():
    kept = []
    mo.build(lambda x: kept.append(x) or x, Tensor(["n"]))
    for use in (
        lambda: mo.cumsum(kept[0]),
        lambda: mo.build(lambda x: kept[0], Tensor(["n"])),
        lambda: mo.build(lambda x: mo.searchsorted(x, kept[0]), Tensor(["n"])),
        lambda: mo.build(lambda x: mo.build(lambda: mo.cumsum(x)), Tensor(["n"])),
    ):
        with raises(TypeError, "outside the function"):
            use()


def test_another_thread_cannot_add_to_a_program():
    refused = []

    def use(x):
        with raises(TypeError, "outside the function"):
            mo.cumsum(x)
        refused.append(x)

    def function(x):
        (thread := threading.Thread(target=use, args=[x])).start()
        thread.join()
        return x

    mo.build(function, Tensor(["n"]))
    assert refused


def test_importing_does_not_load_mlir():
    code = "import sys; mo.Tensor([1]); mo.get_num_threads(); mo.release_memory()\n"
    assert run_python(code + "print({'mlir', 'torch', 'jax'} & set(sys.modules))") == "set()"
