"""What mo.jit and eager calls compile again for, and what they do not."""

import enum
import pickle
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from support import assert_same, raises, run_python

import mlirops as mo


def test_sizes_share_a_program_but_not_dtypes_or_ranks(compilations):
    jitted = mo.jit(mo.cumsum)
    for shape, dtype, count in [
        ((2, 3), "int64", 1),
        ((50, 0), "int64", 1),
        ((7, 900), ">i8", 1),
        ((2, 3), "float64", 2),
        ((2,), "int64", 3),
        ((1, 3), "int64", 3),
    ]:
        x = np.ones(shape, dtype)
        assert_same(jitted(x), np.cumsum(x))
        assert len(compilations) == count


def test_a_number_is_a_run_time_argument(compilations):
    jitted = mo.jit(mo.searchsorted)
    assert [jitted([1.0, 2.0], key) for key in (0.5, 1.5, 2.5)] == [0, 1, 2]
    assert len(compilations) == 1


def test_a_number_used_as_an_option_is_compiled_in(compilations):
    jitted, x = mo.jit(mo.exclusive_scan), np.ones((2, 2), "int64")
    for axis, identity in [(0, 0), (1, 0), (1, 5)] * 2:
        assert_same(jitted(x, axis, identity=identity), np.cumsum(x, axis) - 1 + identity)
    assert len(compilations) == 3


def test_a_number_used_in_a_combiner_is_compiled_in():
    jitted = mo.jit(lambda x, cap: mo.scan(lambda a, b: np.minimum(a + b, cap), x))
    for cap in (2, 3):
        assert jitted([1, 1, 1], cap).tolist() == [1, 2, cap]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: mo.cumsum(x, axis=n - 1),
        lambda x, n: mo.cumsum(x, axis=-n),
        lambda x, n: mo.cumsum(x, 0, reverse=n == 1),
        lambda x, n: mo.cumsum(x, 0) if n > 1 else x,
        lambda x, n: mo.scan(lambda a, b: np.minimum(n * 2, a + b), x),
        lambda x, n: mo.scan(lambda a, b: n + a + b, x),
        lambda x, n: mo.scan(lambda a, b: np.minimum(n, np.where(a < 0, n, a + b)), x),
        lambda x, n: mo.scan("add", (n, 2, n)),
        lambda x, n: mo.searchsorted([0, n, 5], x),
    ],
)
def test_a_number_behaves_as_it_does_eagerly(function):
    jitted, x = mo.jit(function), np.arange(6).reshape(2, 3)
    for n in (1, 2):
        assert_same(jitted(x, n), function(x, n))


def test_options_are_part_of_the_key(compilations):
    jitted = mo.jit(mo.searchsorted)
    for side, dtype in [("left", np.int32), ("right", np.int32), ("right", np.dtype("i8"))] * 2:
        assert_same(
            jitted([1, 1], [1], side, dtype=dtype), np.array([2 * (side == "right")], dtype)
        )
    assert len(compilations) == 3


def test_tuples_and_dicts_of_arrays():
    Pair = namedtuple("Pair", "table keys")
    jitted = mo.jit(lambda pair, named: mo.searchsorted(pair.table, named["keys"]))
    assert jitted(Pair([1, 2], None), {"keys": [2, 3]}).tolist() == [1, 2]


def test_one_jitted_function_inside_another(compilations):
    inner = mo.jit(mo.cumsum)
    assert mo.jit(lambda x: inner(inner(x)))([1, 1, 1]).tolist() == [1, 3, 6]
    assert len(compilations) == 1


def test_the_length_of_an_index_tuple_is_the_only_size_compiled_in(compilations):
    jitted = mo.jit(lambda x, at: mo.scatter_nd(x, at, mo.gather_nd(x, at), "add"))
    for shape, length, tuples, count in [
        ((4, 5, 6), 2, 3, 1),
        ((9, 2, 0), 2, 700, 1),
        ((4, 5, 6), 3, 3, 2),
        ((2, 2, 2), 2, 0, 2),
    ]:
        x, at = np.ones(shape), np.zeros((length, tuples), int)
        assert jitted(x, at).sum() == x.sum() + x[tuple(at)].sum()
        assert len(compilations) == count


def test_targets_and_thresholds_are_run_time_arguments(compilations):
    jitted = mo.jit(lambda x, y, t: (mo.collapse_sum_like(x, y), mo.get_valid_counts(x, t)[0]))
    for n, threshold in [(2, 0.5), (5, 1.5)]:
        sums, counts = jitted(np.ones((3, n, n)), np.ones(n), threshold)
        assert (sums.tolist(), counts.tolist()) == ([3 * n] * n, [n * (threshold < 1)] * 3)
    assert len(compilations) == 1


def test_python_updates_must_fit_at_every_call(compilations):
    jitted, x = mo.jit(mo.scatter_nd), np.zeros(2, "uint8")
    assert jitted(x, [[0, 1]], [1, 255]).tolist() == [1, 255]
    assert jitted(x, [[0, 1]], np.array([1, 300])).tolist() == [1, 44]
    with raises(OverflowError, "scatter_nd: `updates` holds 300, which does not fit in uint8"):
        jitted(x, [[0, 1]], [1, 300])
    assert len(compilations) == 1


def test_an_eager_unique_compiles_once_for_all_ranks(compilations):
    for shape, axis in [((2, 3), 0), ((2, 3, 4), 1), ((1,) * 60 + (2, 2), 60)]:
        x = np.ones(shape, "uint16")
        assert_same(mo.unique(x, axis=axis), x.take([0], axis))
    assert len(compilations) == 1


def test_a_failed_trace_is_not_remembered():
    jitted = mo.jit(mo.cumsum)
    with raises(IndexError, "axis 1"):
        jitted([1, 2], 1)
    assert jitted([1, 2], 0).tolist() == [1, 3]


def test_eager_calls_compile_once_for_all_ranks_and_equal_combiners(compilations):
    for shape in [(3,), (1, 1), (0, 5), (2, 3, 400)]:
        x = np.ones(shape, "int16")
        assert_same(mo.scan(lambda a, b: np.minimum(a + b, 12345), x), x.cumsum(-1, "int16"))
    assert len(compilations) == 1


@mo.jit
def normalised(x):
    return np.cumsum(x) / x.sum()


def test_a_function_is_traced_once_for_all_sizes_and_numbers(compilations, traces):
    @mo.jit
    def function(x, k, *, scale):
        return (x[k:] * scale / x.shape[0]).reshape(-1, 1) + mo.arange(k)

    for n, k in [(2, 1), (4, 0), (4, 9), (64, 3)]:
        x = np.arange(n, dtype="float32")
        for given in (x, x.astype(">f4"), np.repeat(x, 2)[::2]):
            expected = (x[k:] * (k / 2) / n).reshape(-1, 1) + np.arange(k)
            assert_same(function(given, k, scale=k / 2), expected)
    assert (len(traces), len(compilations)) == (2, 1)  # a trace for each byte order


def test_calls_that_look_alike_are_told_apart():
    jitted = mo.jit(lambda a=None, b=None: (a, b))
    given = [np.ones(2), np.ones(1), np.array(1.0), 1.0, 1, True, 2**63, np.int8(1)]
    for value in given * 2:
        assert_same(jitted(value)[0], value)
    assert jitted(b=1.0) == (None, 1.0) and jitted(a=1.0) == (1.0, None)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: x + (k in {1, 5}),
        lambda x, k: x + {1: 7, 2: 9}[k],
        lambda x, k: x + k.bit_length(),
        lambda x, k: x.astype(f"int{16 * k}"),
        lambda x, k: x.reshape((k * 3 - 4, -1) if k > 1 else 6) + np.arange(k).sum(),
    ],
)
def test_a_number_that_python_looks_at_is_compiled_in(function):
    jitted, x = mo.jit(function), np.arange(6)
    for k in (1, 2, 1):
        assert_same(jitted(x, k), function(x, k))


def test_a_shape_argument_may_hold_minus_one(compilations):
    jitted, x = mo.jit(np.reshape), np.arange(12)
    for shape in [(3, 4), (-1, 2), (2, 6), (-1, 4)]:
        assert_same(jitted(x, shape), x.reshape(shape))
    with raises(ValueError, "a size is -2"):
        jitted(x, (-2, 4))
    assert len(compilations) == 2


def test_results_keep_their_containers_and_own_their_memory():
    Pair = namedtuple("Pair", "first second")

    @mo.jit
    def function(parts):
        both = np.concatenate(parts)
        return {"pair": Pair(both, both), "list": [parts[0], None]}

    parts = [np.arange(2), np.ones(3)]
    got = function(parts)
    assert type(got["pair"]) is Pair and got["list"][1:] == [None]
    assert_same((*got["pair"], got["list"][0]), (*[np.concatenate(parts)] * 2, parts[0]))
    assert not np.shares_memory(*got["pair"]) and not np.shares_memory(got["list"][0], parts[0])


def test_options_of_other_types():
    class Side(str, enum.Enum):
        RIGHT = "right"

    jitted = mo.jit(lambda x, side: np.searchsorted(x, x[np.int8(0) :], side))
    assert jitted(np.ones(2), Side.RIGHT).tolist() == [2, 2]


@pytest.mark.parametrize("odd", [{1}, bytearray(2), memoryview(np.ones(2)), SimpleNamespace()])
def test_an_unhashable_argument(odd):
    assert mo.jit(lambda x, odd: x * bool(odd))(np.array([1, 2]), odd).tolist() == [1, 2]


def test_a_list_is_no_shape():
    with raises(TypeError, "np.reshape: `shape` .* pass a tuple"):
        mo.jit(np.reshape)(np.ones(4), [2, 2])


def test_lists_of_records_and_numpys_strings():
    def function(pairs, named, dtype):
        return sum(a * b for a, b in pairs).astype(dtype) + named[0]["x"]

    x = np.arange(3)
    arguments = [(x, 2), (x, x)], [{"x": x}], np.str_("float32")
    assert_same(mo.jit(function)(*arguments), function(*arguments))


def test_an_inner_function_may_close_over_a_traced_array():
    jitted = mo.jit(lambda x: mo.jit(lambda y: x + y)(np.ones(2)))
    assert jitted([1, 2]).tolist() == [2, 3]


def test_an_inner_function_is_traced_even_if_it_has_run_before():
    table = mo.jit(lambda n: mo.arange(n) * 2)
    assert table(3).tolist() == [0, 2, 4]
    assert mo.jit(lambda at: table(3)[at])([2, 1]).tolist() == [4, 2]


def test_a_slice_of_one_element_may_be_empty():
    jitted = mo.jit(lambda x: x[:, 2:3] * 2)
    for n in (3, 2, 9, 0):
        assert_same(jitted(np.ones((2, n))), np.ones((2, n))[:, 2:3] * 2)


def test_a_method_and_a_nested_call_with_a_concrete_table():
    look_up = mo.jit(lambda table, at: table[at])

    class Codes:
        def __init__(self, *table):
            self.table = np.array(table)

        @mo.jit
        def decode(self, at):
            return look_up(self.table, at)

    assert [Codes(5, n).decode([1, 0]).tolist() for n in (6, 7)] == [[6, 5], [7, 5]]


def test_threads_may_make_the_first_calls_together(compilations, monkeypatch, tmp_path):
    monkeypatch.delenv("MLIROPS_CACHE_MIB")
    monkeypatch.setenv("MLIROPS_CACHE_DIR", str(tmp_path))
    sizes = range(100, 132)
    with ThreadPoolExecutor(4) as pool:
        for n, got in zip(sizes, pool.map(normalised, map(np.ones, sizes))):
            assert_same(got, np.arange(1, n + 1) / n)
    assert len(compilations) == 1


def test_a_function_is_pickled_by_its_name():
    assert pickle.loads(pickle.dumps(normalised)) is normalised


def test_a_warm_closure_goes_through_cloudpickle():
    cloudpickle, table = pytest.importorskip("cloudpickle"), np.arange(3)
    jitted = mo.jit(lambda x: x + table @ table)
    assert jitted([1]) == pickle.loads(cloudpickle.dumps(jitted))([1]) == 6


def test_a_warm_cache_needs_no_mlir(tmp_path):
    code = """
        import sys
        f = mo.jit(lambda x, k: np.cumsum(np.exp(x * 0))[x.argmax() :] * k + mo.arange(2)[-1])
        print(f(np.array([0.0, 1, 0]), 2).tolist(), "mlir" in sys.modules)
    """
    printed = [run_python(code, MLIROPS_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert printed == ["[5.0, 7.0] True", "[5.0, 7.0] False"]


def test_a_warm_call_follows_each_change_of_its_arguments():
    def function(x, k, how, kind):
        y = (x[1:] if how == "tail" else x).astype(kind) * k
        return y, y.sum()

    jitted, x = mo.jit(function), np.arange(6.0)
    usual = [x, 2, "tail", float]
    changes = {0: [x[::2], x.astype(">f8"), x.astype(int), x.reshape(2, 3)]}
    changes |= {1: [3, 2.5, True, 2**70], 2: ["all", None], 3: [complex]}
    for at, values in changes.items():
        for value in values:
            for given in [usual] * 3 + [[*usual[:at], value, *usual[at + 1 :]]] * 3:
                assert_same(jitted(*given), function(*given))
    with pytest.raises(TypeError, match="missing"):
        jitted(*usual[:3])
