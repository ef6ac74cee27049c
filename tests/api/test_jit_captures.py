"""jit(f)(x) is f(x) on every call, whatever else f reads or changes."""

import collections
import contextlib
import copy
import dataclasses
import functools
import gc
import logging
import math
import random
import time
import traceback
import types
import weakref

import numpy as np
import pytest
from support import assert_same, measure, raises

import mlirops as mo

X = np.array([1.0, 2.0, 4.0])

# Each is a module, whose `f` reads the global `v`.
READERS = {
    "global": "def f(x): return x * v",
    "helper": "def g(y): return y * v\ndef f(x): return g(x)",
    "comprehension": "def f(x): return sum([x * v for _ in range(2)])",
    "lambda": "def f(x): return (lambda: x * v)()",
    "inner class": "def f(x):\n class A:\n  w = v\n  m = lambda s: v\n return x * A.w * A().m()",
    "inner jit": "g = mo.jit(lambda y: y * v)\ndef f(x): return g(x)",
    "generator": "def g():\n yield v\ndef f(x): return x * next(g())",
    "context": "@contextlib.contextmanager\ndef g(): yield v\n"
    "def f(x):\n with g() as w: return x * w",
    "decorated": "@np.errstate(all='ignore')\ndef g(y): return y * v\ndef f(x): return g(x)",
    "partial": "def g(y, k): return y * v * k\nf = functools.partial(g, k=2)",
    "method": "class A:\n def m(self, y): return y * v\nf = A().m",
    "callable": "class A:\n def __call__(self, y): return y * v\nf = A()",
    "property": "class A:\n @property\n def p(self): return v\na = A()\ndef f(x): return x * a.p",
    "static": "class A:\n @staticmethod\n def m(): return v\ndef f(x): return x * A.m() * A().m()",
    "classmethod": "class A:\n @classmethod\n def m(c): return v\n"
    "def f(x): return x * A.m() * A().m()",
    "new instance": "class A:\n def __init__(s, y): s.y = y\n def m(s): return s.y * v\n"
    "def f(x): return A(x).m()",
    "frozen": "@dataclasses.dataclass(frozen=True)\nclass A:\n y: object\n"
    " def m(s): return s.y * v\ndef f(x): return dataclasses.replace(A(0), y=x).m()",
    "super": "class A:\n def m(s, y): return y * v\nclass B(A):\n"
    " def m(s, y): return super().m(y)\nf = B().m",
    "named tuple": "class A(NamedTuple):\n y: object\n def m(s): return s.y * v\n"
    "def f(x): return A(x).m() + A(x)[0]",
    "getattr": "class A:\n def __getattr__(s, n): return v\na = A()\ndef f(x): return x * a.any",
    "operator": "class A:\n def __getitem__(s, n): return v\na = A()\ndef f(x): return x * a[0]",
    "descriptor": "class D:\n def __get__(s, o, t): return v\nclass A:\n d = D()\na = A()\n"
    "def f(x): return x * a.d",
    "dispatch": "g = functools.singledispatch(lambda y: y * v)\ndef f(x): return g(x)",
    "seeded": "def f(x): return x * v * np.random.default_rng(0).random(3)",
    "enum": "class E(enum.Enum):\n A = 1\n def m(s): return v\ndef f(x): return x * E.A.m()",
}

# What `f` reads, and the statement that changes it.
HOLDERS = {
    "closure": (
        "def m(w):\n return lambda x: x * w\nf = m(v)",
        "f.__closure__[0].cell_contents = v",
    ),
    "default": ("def f(x, w=v): return x * w", "f.__defaults__ = (v,)"),
    "keyword": ("def f(x, *, w=v): return x * w", "f.__kwdefaults__['w'] = v"),
    "attribute": ("a = types.SimpleNamespace(w=v)\ndef f(x): return x * a.w", "a.w = v"),
    "slot": ("class A: __slots__ = 'w',\na = A(); a.w = v\ndef f(x): return x * a.w", "a.w = v"),
    "class": ("class A: w = v\na = A()\ndef f(x): return x * a.w * A.w * type(a).w", "A.w = v"),
    "dunder": ("class A: w = v\na = A()\ndef f(x): return x * a.__class__.w", "A.w = v"),
    "function": ("def f(x): return x * f.w\nf.w = v", "f.w = v"),
    "module": ("m = types.ModuleType('m'); m.w = v\ndef f(x): return x * m.w", "m.w = v"),
    "dict": (
        "d = {'a': [{'w': v}]}\ndef f(x): return x * d['a'][0].get('w')",
        "d['a'][0]['w'] = v",
    ),
    "values": ("d = {'w': v}\ndef f(x): return sum(x * w for w in d.values())", "d['w'] = v"),
    "spread": ("d = {'w': v}\ndef f(x): return (lambda w: x * w)(**d)", "d['w'] = v"),
    "tuple": ("t = (0, v)\ndef f(x): return x * t[1]", "t = (0, v)"),
    "long list": ("t = [v] * 999\ndef f(x): return x * t[-1]", "t[-1] = v"),
    "deque": ("q = collections.deque([v])\ndef f(x): return x * q[-1]", "q[0] = v"),
    "subclass": ("class D(dict): pass\nd = D(w=v)\ndef f(x): return x * d['w']", "d['w'] = v"),
    "by object": ("class K: pass\nk = K(); d = {k: v}\ndef f(x): return x * d[k]", "d[k] = v"),
    "vars": ("a = types.SimpleNamespace(w=v)\ndef f(x): return x * a.__dict__['w']", "a.w = v"),
    "cache": ("g = functools.cache(lambda n: v)\ndef f(x): return x * g(1)", "g.cache_clear()"),
}


def module(text, **names):
    names = {**globals(), "__name__": "theirs", **names}
    exec("import enum, numbers, os\nfrom typing import Iterable, NamedTuple, Sized", names)
    exec(text, names)
    return names


@pytest.mark.parametrize("case", [*READERS, *HOLDERS])
def test_a_change_is_seen_and_costs_no_trace(case, traces):
    text, change = HOLDERS.get(case) or (READERS[case], "")
    for values, count in [([2.0, 3.0, 5.0, 7.0], 2), ([X + 1, X + 2, X + 3], 1)]:
        names = module(text, v=values[0])
        jitted = mo.jit(names["f"])
        traces.clear()
        for names["v"] in values:
            exec(change, names)
            assert_same(jitted(X), names["f"](X))
        assert traces.count(getattr(names["f"], "__func__", names["f"])) == count


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("k = 1\ndef f(x): return x.astype(int) * k", ["k = 1.0", "k = True", "k = 2"]),
        ("k = 0.0\ndef f(x): return np.copysign(x, k)", ["k = -0.0", "k = 0.0"]),
        (
            "def g(x): return x\ndef f(x): return g(x)",
            ["g = abs", "g = lambda x: -x", "g = np.exp2"],
        ),
        ("def f(x): return x", ["f.__code__ = (lambda x: -x).__code__"]),
        ("def f(x): return abs(-x)", ["abs = np.square", "del abs"]),
        ("d = {}\ndef f(x): return x * d.get('k', 2) + len(d)", ["d['k'] = 3", "d[1] = 0"]),
        ("t = [1]\ndef f(x): return x * sum(t)", ["t.append(4)", "t[0] = 3", "t.clear()"]),
        ("t = [1] * 99\ndef f(x): return x * np.sum(t)", ["t[50] = 1.5", "t.pop()"]),
        ("s = {1}\ndef f(x): return x * (2 in s)", ["s.add(2)"]),
        ("class A: pass\na = A()\ndef f(x): return x * getattr(a, 'k', 2)", ["A.k = 3", "a.k = 4"]),
        ("class A:\n m = lambda s: 2\na = A()\ndef f(x): return x * a.m()", ["a.m = lambda: 3"]),
        ("a, b = object(), object()\ndef f(x): return x * (a is b)", ["a = b", "b = object()"]),
        ("def f(x): return x * len(os.environ.get('_K', 'a'))", ["os.environ['_K'] = 'abc'"]),
        ("def f(x):\n import random\n return x * random.BPF", ["random.BPF = 7"]),
        ("t = X + 0\ndef f(x): return x * (t @ t)", ["t[0] = 9", "t = np.ones(5)"]),
        ("t = X + 0\ndef f(x): return x if t[0] > 1 else -x", ["t[0] = 9", "t[0] = 0"]),
        ("t = X + 0\ndef f(x): return sum(x * c for c in t)", ["t[0] = 9", "t = np.ones(5)"]),
        ("t = X + 0\ndef f(x): return x[0] + np.arange(len(t))", ["t = np.ones(5)"]),
        ("t = X + 0\ndef f(x):\n w = t.copy(); w[0] = 0\n return x * w", ["t[1] = 9"]),
        ("t = X + 0\ndef f(x): return x * t", ["t = t.astype('f4')", "t = t[:1]", "t = t[None]"]),
        ("t = np.array(['a'])\ndef f(x): return x * (t[0] == 'a')", ["t[0] = 'b'"]),
        ("t = X + 0\ndef f(x): return mo.scan(lambda a, b: a + b + t[0], x)[0] + t", ["t[0] = 9"]),
        ("t = np.array([3])\ndef f(x): return x * {'3': 2}.get(str(t[0]), 1)", ["t[0] = 4"]),
        (
            "t = X + 0\ndef f(x): return x * {'(3,)3': 2}.get(f'{t.shape}{len(x)}', 1)",
            ["t = X[:2]"],
        ),
        ("t = X\ndef f(x): return x * (2 if x is t else 3)", ["t = X + 0", "t = X"]),
        ("t = X[:2]\ndef f(x): return x / np.diff(t)", ["t = np.arange(4.0)", "t = X[1:]"]),
        (
            "k = 2.0\ndef f(x):\n try: return x * (1 / k)\n except ZeroDivisionError: return x",
            ["k = 4.0", "k = 0.0"],
        ),
        ("def f(x): return x * np.cbrt(8)", ["monkeypatch.setattr(np, 'cbrt', abs)"]),
        ("np.save(path, X)\ndef f(x): return x * np.load(path)", ["np.save(path, -X)"]),
        (
            "class A: pass\na = A()\ndef f(x): return x * isinstance(a, Sized)",
            ["Sized.register(A)"],
        ),
        ("b = bytearray(1)\ndef f(x): return x * np.frombuffer(b, 'u1')", ["b[0] = 3"]),
    ],
)
def test_changes_of_other_kinds(text, changes, monkeypatch, tmp_path):
    monkeypatch.setenv("_K", "ab")
    monkeypatch.setattr(random, "BPF", 53)
    names = module(text, monkeypatch=monkeypatch, path=str(tmp_path / "x.npy"))
    jitted = mo.jit(names["f"])
    for change in ["", *changes]:
        exec(change, names)
        for _ in range(2):
            assert_same(jitted(X), names["f"](X))


class Codes:
    def __init__(self, table):
        self.table, self.calls = table, 0

    def plain(self, x):
        return np.searchsorted(self.table, x) / len(self.table) + self.table[x.argmin()]

    find = mo.jit(plain)


def test_objects_and_tables_of_any_size_share_one_program(compilations, traces):
    for size in (3, 50, 2, 1000):
        codes = Codes(np.arange(size * 1.0))
        for codes.calls in range(3):
            codes.table = np.append(codes.table, size + 9.0)
            codes.table[0] -= 1
            assert_same(codes.find(X), codes.plain(X))
    assert len(compilations) == len(traces) == 1


def test_numbers_and_tables_that_python_works_on_stop_costing_compilations(compilations):
    state = types.SimpleNamespace()
    function = lambda x: x * state.step + math.exp(state.t) + state.m @ state.m  # noqa: E731
    jitted = mo.jit(function)
    for state.step in range(2, 9):
        state.t, state.m = state.step / 4, np.eye(3) * state.step
        assert_same(jitted(X), function(X))
    assert len(compilations) == 2


def test_a_combiner_whose_closure_changes():
    jitted = mo.jit(lambda x, combine: mo.scan(combine, x))
    combine = lambda a, b: np.minimum(a + b, cap)  # noqa: E731
    for cap in (2.0, 5.0, 2.5):
        assert jitted(X, combine).tolist() == [1, min(3, cap), cap]


def test_captured_arrays_of_other_libraries():
    torch, pd = pytest.importorskip("torch"), pytest.importorskip("pandas")
    tensor, frame = torch.ones(3, dtype=torch.float64), pd.DataFrame({"w": X + 0})
    function = lambda x: x * tensor  # noqa: E731
    by_frame, by_tensor = mo.jit(lambda x: x * frame["w"].to_numpy()), mo.jit(function)
    for tensor[0] in (2, 3):
        frame.loc[0, "w"] = float(tensor[0])
        assert torch.equal(by_tensor(torch.from_numpy(X)), function(torch.from_numpy(X)))
        assert_same(by_frame(X), X * frame["w"].to_numpy())
    with raises(TypeError, "pandas.Series.*to_numpy"):
        mo.jit(lambda x: x * frame["w"])(X)


@pytest.mark.parametrize(
    "draw",
    [
        "rng.random()",
        "rng.normal(size=3)",
        "rng.integers(10**6)",
        "np.random.rand()",
        "random.random()",
        "next(counter)",
        "stack.pop()",
        "np.random.default_rng(next(counter)).random()",
    ],
)
def test_each_call_draws_anew(draw, compilations):
    def results(wrap):
        np.random.seed(0)
        random.seed(0)
        names = {"rng": np.random.default_rng(0), "counter": iter(range(9)), "stack": [*range(9)]}
        function = wrap(module(f"def f(x): return x + {draw}", **names)["f"])
        return tuple(function(X) for _ in range(6))

    assert_same(results(mo.jit), results(lambda f: f))
    assert len(compilations) <= 2


def test_a_generator_as_an_argument_and_a_clock():
    jitted, rng = mo.jit(lambda x, rng: x[0] + rng.random()), np.random.default_rng(1)
    assert [jitted(X, rng) for _ in range(3)] == [*1 + np.random.default_rng(1).random(3)]
    stamped = mo.jit(lambda x: x[0] * time.monotonic())
    assert stamped(X) < time.monotonic() < stamped(X)


@pytest.mark.parametrize(
    ("effect", "state"),
    [
        ("global n; n += 1", "n"),
        ("log.append(len(log))", "log"),
        ("a.n += 1", "a.n"),
        ("d['n'] += 1", "d['n']"),
        ("t[0] += 1", "t[0]"),
        ("t.fill(t[0] + 1)", "t[0]"),
        ("np.add.at(t, [0], 1)", "t[0]"),
        ("a.y = x * 2; x = a.y; a.y = None; a.n += 1", "a.n"),
        ("f.n = getattr(f, 'n', 0) + 1", "f.n"),
        ("count()", "count.__closure__[0].cell_contents"),
        ("\n try: d['n'] += 1\n except: pass", "d['n']"),
    ],
)
def test_each_call_has_its_effects_once(effect, state):
    text = (
        "n, log, d, t, a = 0, [], {'n': 0}, np.zeros(3), types.SimpleNamespace(n=0)\n"
        "def counter(n):\n def count():\n  nonlocal n; n += 1\n return count\ncount = counter(0)\n"
        f"def f(x):\n {effect}\n return x * np.sum({state})"
    )
    ours, theirs = module(text), module(text)
    jitted = mo.jit(ours["f"])
    for _ in range(3):
        assert_same(jitted(X), theirs["f"](X))
        assert eval(state, ours) == eval(state, theirs)


def test_numpys_clock(traces):
    dates = np.array(["1999", "2999"], "M8[s]")
    jitted = mo.jit(lambda dates: np.searchsorted(dates, np.datetime64("now")))
    assert [jitted(dates), jitted(dates), len(traces)] == [1, 1, 2]


def test_printing_and_logging(capsys, caplog, traces):
    logger = logging.getLogger("theirs")

    @mo.jit
    def function(x, is_loud):
        logger.debug("called")
        if is_loud:
            print("called")
        return x + 1

    for is_loud in [True] * 2 + [False] * 5:
        assert_same(function(X, is_loud), X + 1)
    assert capsys.readouterr().out == "called\n" * 2 and len(traces) == 3
    with caplog.at_level(logging.DEBUG, "theirs"):
        function(X, False), function(X, False)
    assert caplog.messages == ["called"] * 2


def test_what_is_worked_out_once_is_stored_as_values(traces):
    class Sampler:
        weights, _total = X, None

        @functools.cached_property
        def cdf(self):
            return np.cumsum(self.weights)

        @mo.jit
        def draw(self, u):
            if self._total is None:
                self._total = self.weights.sum()
            return np.searchsorted(self.cdf, u * self._total)

    sampler = Sampler()
    for _ in range(4):
        assert sampler.draw(np.array([0.1, 0.9])).tolist() == [0, 2]
    assert sampler.cdf.tolist() == [1, 3, 7] and sampler._total == 7 and len(traces) == 2


@pytest.mark.parametrize(
    "store", ["a.w = a.w + x", "log.append(x)", "d['w'] = [x.shape[0]]", "global n; n = x.sum()"]
)
def test_a_traced_value_is_not_stored_outside(store):
    text = "n, log, d, a = 0, [], {}, types.SimpleNamespace(w=X, k=0)\ndef f(x):\n a.k += 1\n "
    names = module(f"{text}{store}\n return x")
    with pytest.raises(TypeError, match=r"stores a traced value in `.*return the value") as caught:
        mo.jit(names["f"])(X)
    assert ("f", 4) in [(each.name, each.lineno) for each in traceback.extract_tb(caught.tb)]
    assert (names["n"], names["log"], names["d"]) == (0, [], {}) and names["a"].w is X


def test_nor_by_a_function_that_cannot_be_watched():
    log = []
    with raises(TypeError, "stores a traced value outside itself"):
        mo.jit(lambda x: log.append(x + random.random()))(X)


def test_the_callers_containers_get_the_changes():
    def step(parameters, history):
        parameters["w"] = parameters["w"] * parameters.pop("rate")
        history[0]["seen"].append(parameters["w"].sum())
        return parameters["w"][0]

    jitted = mo.jit(step)
    for _ in range(2):
        parameters, history = {"w": X, "b": X, "rate": 2}, [{"seen": [X]}]
        assert jitted(parameters, history) == 2
        assert list(parameters) == ["w", "b"] and parameters["b"] is X
        assert_same((parameters["w"], *history[0]["seen"]), (X * 2, X, np.float64(14)))


@dataclasses.dataclass
class Batch:
    values: np.ndarray
    scale: float = 1.0

    def total(self):
        return self.values.sum() * self.scale


def test_records_as_arguments_and_results(compilations):
    @mo.jit
    def function(batches, named):
        first = Batch(batches[0].values + named["x"], batches[1].total())
        return collections.OrderedDict(first=first, name="sum")

    for n in (2, 5):
        x = np.arange(n * 1.0)
        got = function([Batch(x), Batch(x, 2.0)], collections.OrderedDict(x=x))
        assert type(got) is collections.OrderedDict and got["name"] == "sum"
        assert type(got["first"]) is Batch
        assert_same((got["first"].values, got["first"].scale), (x + x, x.sum() * 2))
    assert len(compilations) == 1


TYPE_TESTS = """isinstance(v, np.ndarray); isinstance(v, (int, float)); isinstance(v, np.generic)
isinstance(v, list); isinstance(v, numbers.Integral); np.isscalar(v); np.iterable(v); np.ndim(v) > 0
isinstance(v, np.floating | bool); isinstance(np.shape(v)[0] if np.ndim(v) else 1.0, int)"""
WATCHED_TESTS = """type(v) is np.ndarray; type(v) in (int, float); hasattr(v, '__len__')
hasattr(v, 'dtype'); getattr(v, 'shape', None) is None; hasattr(v, 'strides'); isinstance(v, Sized)
isinstance(v, Iterable); type(v).__name__ == 'float64'"""


@pytest.mark.parametrize("effect", ["", "random.random()"])
def test_type_tests(effect):
    tests = f"{TYPE_TESTS};{'' if effect else WATCHED_TESTS}".replace("\n", ";").strip(";")
    answers = f"str([{tests.replace(';', ',')}])"
    plain = module(
        f"def g(v): return {answers}\n"
        f"def f(v):\n {effect}\n return X, g(v), g(np.sum(v)), g(np.add(v, X))"
    )["f"]
    jitted = mo.jit(plain)
    for value in [X, 2, 2.0, np.float64(2), np.int8(2), np.array(2.0), [1.0, 2.0, 3.0]]:
        assert jitted(value)[1:] == plain(value)[1:]


def test_a_type_test_that_would_go_wrong_raises():
    class Unswapped:
        def of_array(self, x):
            return x + random.random() if type(x) is np.ndarray else x

        def of_dim(self, x):
            return x + random.random() if type(x.shape[0]) is int else x

    for function in (lambda x: Unswapped().of_array(x), lambda x: Unswapped().of_dim(x)):
        with raises(TypeError, r"type\(\) cannot see .* write isinstance"):
            mo.jit(function)(X)
        with raises(TypeError, "write isinstance"):
            mo.build(function, mo.Tensor([None]))


def test_a_list_may_be_made_an_array():
    function = lambda x: (np.array(x) if isinstance(x, list) else np.asarray(x, float)) * 2  # noqa: E731
    for x in ([1, 2], np.arange(2)):
        assert_same(mo.jit(function)(x), function(x))


@pytest.mark.parametrize("effect", ["", "random.random()"])
@pytest.mark.parametrize(
    "refused",
    [
        "math.gamma(x[0])",
        "list(x)",
        "memoryview(x)",
        "x.strides",
        "[*range(x.size)]",
        "np.hanning(9)[x.argmax()]",
    ],
)
@pytest.mark.parametrize("catch", ["except Exception", "except"])
def test_a_refusal_cannot_be_caught(refused, catch, effect):
    text = f"def f(x):\n {effect}\n try: {refused}\n {catch}: return -x\n return x"
    with pytest.raises((TypeError, AttributeError), match=r"traced array|write "):
        mo.jit(module(text)["f"])(X)


def test_nor_in_a_combiner():
    def larger(a, b):
        with contextlib.suppress(TypeError):
            return max(a, b)
        return a

    with raises(TypeError, "np.maximum for `max`"):
        mo.scan(larger, X)


def test_what_numpy_raises_too_can_be_caught():
    def function(x):
        try:
            return x * len(x)
        except TypeError:
            return x

    for x in (X, 2.0, np.float32(2), np.ones(7)):
        assert_same(mo.jit(function)(x), function(x))


def test_a_long_combiner_is_refused_while_it_is_recorded():
    steps = 0

    def combine(a, b):
        nonlocal steps
        for steps in range(10**6):  # noqa: B007
            a = a + b
        return a

    with raises(ValueError, "the combiner takes more than 20000 steps"):
        mo.scan(combine, X)
    assert steps < 21000


@pytest.mark.parametrize(
    "use", ["x * self.w", "x * (self.w @ self.w)", "x * self.w * random.random()"]
)
def test_dead_objects_are_freed_at_once(use):
    kind = module(f"class A:\n @mo.jit\n def m(self, x, g): return g({use})")["A"]
    gc.disable()
    try:
        for _ in range(3):
            each = kind()
            each.w = X + 0
            each.m(X, lambda y, each=each: y + each.w)
            alive = weakref.ref(each), weakref.ref(each.w)
            del each
            assert [ref() for ref in alive] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("change", ["a.w = np.full(1 << 22, n + 1.0)", "a.w[0] += 1"])
def test_the_copies_of_captured_arrays_are_bounded(change):
    [grown] = measure(f"""
        class A:
            w = np.ones(1 << 22)
        a, f = A(), mo.jit(lambda x: x * float(a.w[0]))
        for n in range(20):
            before = mib() if n <= 3 else before
            {change}
            f(np.ones(2))
        print(mib() - before)
    """)
    assert grown < 100


def test_the_keys_of_an_argument_are_freed():
    key, jitted = Codes(X), mo.jit(lambda x, named: x * sum(named.values()))
    assert_same(jitted(X, {key: 2.0}), X * 2)
    key = weakref.ref(key)
    assert key() is None


def test_one_array_given_twice():
    jitted = mo.jit(lambda x, y: x * 2 if x is y else x + y + 1)
    for y, expected in [(X, X * 2), (X + 0, X * 2 + 1)] * 2:
        assert_same(jitted(X, y), expected)


def test_a_deep_copy_rebinds_a_jitted_method():
    codes = Codes(X + 0)
    codes.bound = mo.jit(codes.plain)
    other = copy.deepcopy(codes)
    other.table += 1
    assert_same((codes.bound(X), other.bound(X)), (codes.plain(X), other.plain(X)))


def test_an_argument_is_not_changed_behind_the_program():
    def function(x):
        doubled = x * 2
        buffer[:] += 1
        return doubled

    buffer = X + 0
    with raises(TypeError, "changes an argument by another name"):
        mo.jit(function)(buffer[:2])


@pytest.mark.parametrize(
    "function", [lambda x: x * {"1.0": 2}.get(str(x[0]), 1), lambda x: (x, f"{x}")]
)
def test_a_stand_in_has_no_text_to_compute_with(function):
    with raises(TypeError, "has no text until the program runs"):
        mo.jit(function)(X)


def test_exact_work_on_pythons_ints():
    assert mo.jit(lambda a, b, m: X * pow(a, b, m))(3, 200, 7).tolist() == [2, 4, 8]
    with raises(OverflowError, "compared exactly"):
        mo.jit(lambda a, b: a == b)(2**53 + 1, 2.0**53)


def test_variants_are_bounded(traces):
    jitted = mo.jit(lambda x, name: x + 1)
    for name in [*range(300), 299, 0]:
        jitted(X, str(name))
    assert len(traces) == 301
