"""`mo.grad` against finite differences, at its edge cases, and where it must refuse."""

import math

import numpy as np
import pytest
from support import affine, assert_same, exhaustive_but, raises, run_python

import mlirops as mo

RNG = np.random.default_rng(0)
AT, MASK, IDS = np.array([2, 0, 2, -1]), np.array([1, 0, 1, 1], bool), np.array([0, 0, 1, 1, 1])


def weighted(result):
    """One number that every element of a result changes in its own way."""
    if isinstance(result, tuple):
        return sum((n + 1) * weighted(each) for n, each in enumerate(result))
    flat = np.ravel(result)
    return (np.sin(flat) * np.cos(np.arange(len(flat)))).sum()


def differences(f, x, step=1e-6):
    steps = np.eye(x.size).reshape(x.size, *x.shape) * step
    return np.reshape([(f(x + h) - f(x - h)) / (2 * step) for h in steps], x.shape)


def check(function, *shapes, twice=False):
    loss = lambda x: weighted(function(x))  # noqa: E731
    gradient, value = mo.grad(loss), mo.jit(loss)
    slope = lambda x: weighted(gradient(x))  # noqa: E731
    for shape in shapes:
        x = np.random.default_rng(0).uniform(0.2, 0.9, shape)
        np.testing.assert_allclose(gradient(x), differences(value, x), 1e-5, 1e-7)
    if twice:
        np.testing.assert_allclose(mo.grad(slope)(x), differences(slope, x), 1e-5, 1e-7)


def matrices(p, q):
    return tuple(q[2 * i] * p[j] + q[2 * i + 1] * p[2 + j] for i in (0, 1) for j in (0, 1))


def moments(p, q):
    count, gap = p[0] + q[0], q[1] - p[1]
    return count, p[1] + gap * q[0] / count, p[2] + q[2] + gap * gap * p[0] * q[0] / count


def assigned(x):
    y = x.copy()
    y[1:3, ::-2] = x[0, 0] * x[:2, :1]
    y[AT[:2]] += x[1]
    return y


def complex_recurrence(x):
    h = mo.linear_recurrence(x * (0.5 + 0.5j), x + 1j * x[::-1])
    return abs(h) + (h / (x + 2j)).imag


UNARY = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan"
BINARY = "power arctan2 hypot logaddexp maximum fmin remainder fmod copysign floor_divide divide"
FUNCTIONS = {
    "unary": lambda x: sum(getattr(np, name)(x) for name in UNARY.split()) - abs(-x) + x.round(),
    "binary": lambda x: sum(getattr(np, name)(x, x[0, 0] / 3 + x[1]) for name in BINARY.split()),
    "arranging": lambda x: np.concatenate([x.T[::-1], x.reshape(-1, 4)[1::2] * x[:, 0]]),
    "assignment": assigned,
    "sums": lambda x: (x.sum(0), x.var(1), x.mean(), x.max(1), x.prod(0), np.nanmin(x)),
    "collapse_sum": lambda x: (
        mo.collapse_sum_like(x, x[0]),
        mo.collapse_sum(x, (x.shape[0] - 3, 1)),
    ),
    "cumsum": lambda x: mo.cumsum(x, 1, exclusive=True, reverse=True),
    "cumprod": lambda x: (mo.cumprod(x, include_initial=True), mo.cumprod(x, 0, exclusive=True)),
    "cummax": lambda x: mo.scan("max", x, identity=0.5, exclusive=True, return_reduction=True),
    "logcumsumexp": lambda x: mo.logcumsumexp(x, 0, reverse=True),
    "segments": lambda x: tuple(op(x, 1, segments=IDS) for op in (mo.cumprod, mo.logcumsumexp)),
    "exclusive segments": lambda x: mo.cumsum(x, 1, exclusive=True, segments=IDS),
    "recurrence": lambda x: mo.linear_recurrence(x, x * x, 0),
    "initial": lambda x: mo.linear_recurrence(x[0, 0], x, initial=x[:, 1], reverse=True),
    "complex": complex_recurrence,
    "affine": lambda x: mo.scan(
        affine, (x, 1 - x), identity=(2, 1), exclusive=True, reverse=True, return_reduction=True
    ),
    "matrices": lambda x: mo.scan(matrices, (x, 1 - x, x * x, x / 2)),
    "moments": lambda x: mo.scan(moments, (np.ones_like(x), x, x * 0), 0)[2],
    "in order": lambda x: mo.scan(lambda h, x: np.tanh(0.7 * h + x * h), x),
    "gather": lambda x: (x[AT], np.take_along_axis(x, np.argsort(-x, 1), 1)),
    "scatter": lambda x: mo.scatter_nd(x, AT[None], x[::-1] ** 2),
    "unordered": lambda x: mo.scatter_nd(x, AT[None, :2], x[:2] ** 2, ordered=False),
    "scatter products": lambda x: mo.scatter_nd(x, AT[None], x[::-1], "mul"),
    "scatter minima": lambda x: mo.scatter_nd(x, AT[None], x[0] - 0.1, "min"),
    "sort": lambda x: (mo.sort(x, 0, descending=True), np.median(x), np.unique(x)),
    "selections": lambda x: (x[x > 0.5], mo.compress(MASK, x, 0)),
    "boxes": lambda x: mo.get_valid_counts(x[None], 0.5)[1],
    "repeat": lambda x: mo.repeat(x, IDS * 2, 1),
    "bincount": lambda x: mo.bincount(IDS, x[0]),
    "interp": lambda x: mo.interp(3 * x[0], np.cumsum(x[1]), x[2], left=x[3, 0]),
    "top_k": lambda x: mo.top_k(x, 2)[0],
}
BY_DEFAULT = "unary", "binary", "assignment", "matrices"


@pytest.mark.parametrize("name", exhaustive_but(FUNCTIONS, *BY_DEFAULT))
def test_against_differences(name):
    check(FUNCTIONS[name], (4, 5))


@pytest.mark.parametrize("name", exhaustive_but(FUNCTIONS, "in order"))
def test_twice(name):
    check(FUNCTIONS[name], (4, 5), twice=True)


@pytest.mark.cuda
@pytest.mark.parametrize("name", exhaustive_but(FUNCTIONS, "recurrence"))
def test_on_a_gpu(name):
    gradient, x = mo.grad(lambda x: weighted(FUNCTIONS[name](x))), RNG.uniform(0.2, 0.9, (4, 5))
    program = mo.compile(mo.build(gradient, mo.Tensor(x.shape, x.dtype)), "cuda")
    np.testing.assert_allclose(program(x), gradient(x), 1e-9, 1e-12)


def test_one_trace_serves_every_size(traces):
    gradient = mo.grad(lambda a, b: (mo.linear_recurrence(a, b) ** 2).sum() / 2, (0, 1))
    for length in 3, 0, 1, 1000:
        a, b = RNG.uniform(0, 1, (2, length))
        h, c = np.zeros(length + 1), np.zeros(length + 1)
        for t in range(length):
            h[t + 1] = a[t] * h[t] + b[t]
        for t in reversed(range(length)):
            c[t] = h[t + 1] + np.append(a, 0)[t + 1] * c[t + 1]
        np.testing.assert_allclose(gradient(a, b), (c[:-1] * h[:-1], c[:-1]))
    assert len(traces) == 1


def test_nests_numbers_dtypes_and_arguments_that_do_not_count():
    def loss(weights, scale, unused, *, power):
        return (weights["w"][0] * scale + weights["b"]).sum() ** power

    weights = {"w": [np.float32([1, 2])], "b": np.float16([1])}
    nest, scale, unused = mo.grad(loss, (0, 1, -1))(weights, 2.0, np.ones(2), power=2)
    assert_same((nest["w"][0], nest["b"]), (np.float32([32, 32]), np.float16([32])))
    assert_same((scale, unused), (np.float64(48), np.zeros(2)))


def test_an_inner_gradient_does_not_see_the_outer_variable():
    assert mo.grad(lambda x: x * mo.grad(lambda y: x + y)(x))(3.0) == 1


def test_it_follows_conditions_and_what_it_captures():
    table = np.array([1.0, 2])
    gradient = mo.grad(lambda x: (x * table).sum() if x[0] > 0 else -x.sum())
    assert gradient(np.ones(2)).tolist() == [1, 2]
    table[0] = 5
    assert gradient(np.ones(2)).tolist() == [5, 2]
    assert gradient(-np.ones(2)).tolist() == [-1, -1]


def test_a_complex_argument_follows_jax():
    assert mo.grad(lambda z: abs(z) ** 2)(3 + 4j) == pytest.approx(6 - 8j)


EDGES = {
    "logaddexp": (lambda x: np.logaddexp(0, x), [0, math.inf, -math.inf], [0.5, 1, 0]),
    "maximum": (lambda x: np.maximum(x, 0), [-1, 0, 1], [0, 0.5, 1]),
    "max": (np.max, [2, 1, 2], [0.5, 0, 0.5]),
    "nanvar": (np.nanvar, [1, math.nan, 3], [-1, 0, 1]),
    "hypot": (lambda x: np.hypot(x, 1) + np.hypot(x, 0), [1, 0], [1 + 0.5**0.5, 0]),
    "where": (lambda x: np.divide(x[0], x, out=x * 0, where=x != 0), [1, 2, 0], [0.5, -0.25, 0]),
    "where of a power": (lambda x: np.power(x, x[0], out=x * 0, where=x > 0), [1, -2], [1, 0]),
    "norm": (lambda x: np.linalg.norm(x) + np.linalg.norm(x, 3) + x, [0, 0], [1, 1]),
    "std": (lambda x: x.std() + np.nanstd(x) + x, [2, 2], [1, 1]),
    "power": (lambda x: x**0.0 + 0.0 ** (x + 1) + x**3, [0, -0.5], [0, 0.75]),
    "interp": (lambda x: np.interp(x, [0, 1, 2], [0, 2, 4]), [-1, 1, 1.5, 3], [0, 2, 2, 0]),
    "log sums": (lambda x: mo.logcumsumexp(x, segments=IDS[:2]), [0, 0], [1.5, 0.5]),
    "segments": (
        lambda x: np.sqrt(mo.cumsum(x, segments=IDS[:3])),
        [0.25, 0, 0],
        [2, 1, math.inf],
    ),
}


@pytest.mark.parametrize(
    "name", exhaustive_but(EDGES, "logaddexp", "max", "segments", "where", "norm")
)
def test_ties_and_infinities(name):
    function, x, expected = EDGES[name]
    np.testing.assert_allclose(mo.grad(lambda x: function(x).sum())(np.float64(x)), expected)


@pytest.mark.parametrize(
    ("f", "x", "message"),
    [
        (np.cumsum, np.ones(2), "`f` returns float64 of shape"),
        (np.argmax, np.ones(2), "`f` returns int64"),
        (lambda x: (x, x), 1.0, "expected one real number"),
        (np.sum, np.ones(2, int), "argument 0 holds int64; expected floats"),
        (np.sum, "text", "argument 0 holds 'text'"),
        (lambda x: x * math.erf(x), 1.0, "has no values"),
        (lambda x: x.view("i8").view("f8").sum(), np.ones(2), "made of bits has no gradient"),
    ],
)
def test_refusals(f, x, message):
    with raises(TypeError, message):
        mo.grad(f)(x)


def test_bad_argnums():
    with raises(TypeError, "but the call has 1 positional"):
        mo.grad(np.sum, 1)(np.ones(2))
    with raises(ValueError, "each argument once"):
        mo.grad(np.sum, (0, -1))(np.ones(2))


def test_a_bad_index_raises():
    with raises(IndexError, "holds 7"):
        mo.grad(lambda x, at: x[at].sum())(np.ones(2), np.array([7]))


def test_a_step_without_a_rule_raises(monkeypatch):
    from mlirops.transforms.gradients import RULES

    monkeypatch.delitem(RULES, "sorts.sort")
    with raises(TypeError, "sorts.sort has no gradient"):
        mo.grad(lambda x: np.sort(x)[0])(np.ones(2))


def test_nothing_loads_it_unasked():
    code = """
        import sys
        mo.jit(np.cumsum)(np.ones(3))
        print([n for n in sys.modules if n.endswith((".transforms.replay", "staged", "pruning"))])
    """
    assert run_python(code) == "[]"
