"""Jitted functions, combiners and the ops without an operator: autograd, vmap and torch.compile."""

import itertools

import numpy as np
import pytest
from support import affine, exhaustive_but, raises

import mlirops as mo

torch = pytest.importorskip("torch")
assert_close = torch.testing.assert_close


def leaf(*shape, seed=0, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    return torch.rand(shape, dtype=dtype, generator=generator).requires_grad_()


def restarting_max(p, q):
    return torch.where(q[1], q[0], torch.maximum(p[0], q[0])), p[1] | q[1]


@mo.jit
def gated(a, b, scale=2.0):
    gate = 1 / (1 + np.exp(-a * scale))
    return {"h": mo.linear_recurrence(1 - gate, gate * b), "top": np.argmax(a)}


CALLS = {
    "recurrence": lambda a, b: mo.linear_recurrence(a, b),
    "initial": lambda a, b: mo.linear_recurrence(0.5, a, 0, initial=b[0], reverse=True),
    "tuples": lambda a, b: mo.scan(affine, (a, b), identity=[1, 0], exclusive=True)[1],
    "torch in a combiner": lambda a, b: mo.scan(restarting_max, (a, b > 0.7))[0],
    "a lambda": lambda a, b: mo.scan(lambda p, q: torch.sigmoid(p) + q.real, a * b, dtype=a.dtype),
    "a constant": lambda a, b: mo.scan(lambda p, q: torch.maximum(p + q, torch.tensor(0.5)), a - b),
    "jit": lambda a, b: gated(a, b, scale=3.0)["h"],
    "take": lambda a, b: mo.take(a * b, [2, 0, 2], 1),
}


def cases(*chosen):
    return pytest.mark.parametrize("name", exhaustive_but(CALLS, *chosen))


@cases("recurrence", "torch in a combiner")
def test_gradcheck(name):
    given = leaf(2, 3), leaf(2, 3, seed=1)
    assert_close(CALLS[name](*given), CALLS[name](*(x.detach() for x in given)), rtol=0, atol=0)
    assert torch.autograd.gradcheck(CALLS[name], given)


@cases("recurrence")
def test_gradgradcheck(name):
    assert torch.autograd.gradgradcheck(CALLS[name], (leaf(2, 3), leaf(2, 3, seed=1)))


@pytest.mark.exhaustive
def test_complex_gradcheck():
    given = [leaf(3, seed=seed, dtype=torch.complex128) for seed in (0, 1)]
    assert torch.autograd.gradcheck(mo.linear_recurrence, given)


def test_a_combiner_of_pytorchs_functions_is_traced_once(traces):
    for _ in range(3):
        mo.scan(restarting_max, (leaf(4), leaf(4) > 0.5))
    assert len(traces) <= 1
    with raises(TypeError, "torch.erfinv is not supported in a combiner"):
        mo.scan(lambda a, b: torch.erfinv(a), torch.ones(2))


def test_a_captured_parameter_gets_its_gradient():
    weight = leaf(3)
    function = mo.jit(lambda x: np.cumsum(x * weight))
    for _ in range(2):
        function(np.array([1.0, 2, 3])).sum().backward()
    assert weight.grad.tolist() == [6, 8, 6]
    with torch.no_grad():
        assert not function(torch.ones(3)).requires_grad


def test_what_pytorch_computes_of_a_captured_parameter_passes_its_gradient_on():
    weight, x = leaf(3), leaf(3, seed=1)

    def forward(x):
        gain = weight.softmax(0) * 2
        h = mo.linear_recurrence(gain, x * weight.exp())
        return h + torch.sigmoid(weight)[0]

    function = mo.jit(forward)
    for _ in range(2):
        got, expected = function(x), forward(x)
        assert_close(got, expected)
        assert_close(*(torch.autograd.grad(y.sum(), (x, weight)) for y in (got, expected)))
        weight.data += 1


def test_such_a_tensor_is_read_where_it_is_used():
    weight = leaf(2)

    def forward(x):
        scale = weight.clone()
        y = x + scale
        scale.zero_()
        return y

    assert_close(mo.jit(forward)(torch.zeros_like(weight)), weight)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_no_grad_inside_a_function_is_never_ignored(mode):
    def normalized(x, find):
        with mode():
            largest = find(x)
        return x / largest

    x = torch.tensor([1.0, 2], requires_grad=True)
    for find in (lambda x: x[1]), (lambda x: x * x), (lambda x: x.max()):
        with raises(TypeError, "cannot stop a gradient inside a jitted function"):
            mo.jit(normalized)(x, find)
    scaled = mo.jit(normalized)(x, lambda x: (x > 0).sum())
    assert torch.autograd.grad(scaled.sum(), x)[0].tolist() == [0.5, 0.5]


@pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")
def test_a_python_number_is_a_constant_for_pytorch_alone():
    def scaled(x):
        return (x * x[0].item() + x[1] * float(x.sum())).sum()

    x = torch.tensor([2.0, 3], dtype=torch.float64, requires_grad=True)
    assert_close(*(torch.autograd.grad(f(x), x) for f in (mo.jit(scaled), scaled)))
    assert mo.grad(scaled)(np.array([2.0, 3])).tolist() == [13, 18]


COMBINERS = {
    "clamp": lambda p, q: (p + q).clamp(min=0) + torch.clamp(q, max=2).abs() * q.gt(0).float(),
    "smooth": lambda p, q: p.tanh().mul(q).sub(q.exp().log1p()).sigmoid().clone(),
    "choices": lambda p, q: p.where(q < 0, q).masked_fill(q == 2, 5) + (p > q).to(p.dtype),
    "functional": lambda p, q: torch.nn.functional.relu(p + q) + q.long().type_as(p),
}


@pytest.mark.parametrize("name", exhaustive_but(COMBINERS, "clamp"))
def test_a_combiner_of_tensor_methods_is_pytorchs_loop_even_at_a_limit(name):
    x = torch.tensor([1.0, -1, 2, -7, 3], requires_grad=True)
    got = mo.scan(COMBINERS[name], x)
    expected = torch.stack(list(itertools.accumulate(x, COMBINERS[name])))
    assert_close(got, expected)
    assert_close(*(torch.autograd.grad(y.sum(), x) for y in (got, expected)))


@pytest.mark.parametrize("name", ["detach", "exp_", "sum", "max"])
def test_other_methods_of_tensors_are_refused(name):
    with raises(TypeError, f"Tensor.{name} is not supported in a combiner"):
        mo.scan(lambda a, b: getattr(a, name)(), torch.ones(2))


def test_a_condition_on_values_under_autograd():
    function = mo.jit(lambda x: x * x if x.sum() > 0 else -x)
    for values, expected in ([1.0, 2], [2, 4]), ([-1.0, -2], [-1, -1]):
        x = torch.tensor(values, requires_grad=True)
        assert torch.autograd.grad(function(x).sum(), x)[0].tolist() == expected
    with raises(TypeError, "needs a value in Python"):
        torch.vmap(function)(torch.ones(2, 2))


def test_a_result_that_is_not_used_gives_no_nan():
    x = torch.zeros(2, requires_grad=True)
    doubled, _ = mo.jit(lambda x: (2 * x, np.log(x)))(x)
    assert torch.autograd.grad(doubled.sum(), x)[0].tolist() == [2, 2]


def test_a_recurrence_saves_its_gains_and_its_result_alone():
    a, b = leaf(3), leaf(3, seed=1)
    h = mo.linear_recurrence(a, b)
    assert [x.data_ptr() for x in h.grad_fn.saved_tensors] == [a.data_ptr(), h.data_ptr()]


def assigned(x, y):
    x = x.copy()
    x[1:, ::-1] = y[:1]
    return np.concatenate([x.T.ravel(), y.sum(0)])


AT = torch.tensor([[1, 0, 1]])
BATCHED = CALLS | {
    "arranging": mo.jit(assigned),
    "flat": lambda a, b: mo.cumprod(a) + mo.sort(b, None) + mo.collapse_sum(a, (1,)),
    "search": lambda a, b: mo.searchsorted(mo.cumsum(a), b) + mo.searchsorted(mo.sort(a), b),
    "digitize": lambda a, b: mo.digitize(b, mo.cumsum(a)),
    "gather": lambda a, b: mo.gather_nd(a, (b * 2).long()[None]),
    "batch_dims": lambda a, b: mo.gather_nd(a, (b * 3).long()[..., None], 1, index_axis=-1),
    "scatter": lambda a, b: mo.scatter_nd(a, (b[:1] * 2).long(), b[1], "add"),
    "rows": lambda a, b: mo.scatter_nd(a, AT.T, b[0, :, None], "mul", index_axis=-1),
    "repeat": lambda a, b: mo.repeat(a * b, AT[0] * 2, 1),
    "interp": lambda a, b: mo.interp(a, [0, 0.5, 1], b[0]),
    "gradients": lambda a, b: torch.func.grad(lambda x: mo.cumprod(x).sum())(a * b),
    "top_k": lambda a, b: mo.top_k(a * b, 2)[0],
}


@pytest.mark.parametrize("name", exhaustive_but(BATCHED, "scatter"))
@pytest.mark.parametrize("dims", exhaustive_but([(0, 1), (None, 1), (0, None)], (None, 1)), ids=str)
def test_vmap_is_a_loop_and_has_its_gradient(name, dims):
    shapes = {0: (4, 2, 3), 1: (2, 4, 3), None: (2, 3)}
    given = [leaf(*shapes[dim], seed=seed) for seed, dim in enumerate(dims)]
    rows = [
        [x if dim is None else x.select(dim, n) for x, dim in zip(given, dims)] for n in range(4)
    ]
    got = torch.vmap(BATCHED[name], dims)(*given)
    expected = torch.stack([BATCHED[name](*row) for row in rows])
    assert_close(got, expected)
    if expected.requires_grad:
        pair = (
            torch.autograd.grad(y.sin().sum(), given, allow_unused=True) for y in (got, expected)
        )
        assert_close(*pair)


def test_gradients_of_each_example():
    x = leaf(3, 4)
    loss = lambda x: mo.cumsum(x).sin().sum()  # noqa: E731
    expected = torch.autograd.grad(x.cumsum(1).sin().sum(), x)[0]
    assert_close(torch.vmap(torch.func.grad(loss))(x), expected)


def test_a_batch_of_batches_and_a_batch_of_cotangents():
    x = leaf(2, 3, 4)
    assert_close(torch.vmap(torch.vmap(mo.cumsum))(x), x.cumsum(2))
    jacobian = torch.autograd.functional.jacobian(mo.cumsum, x[0, 0], vectorize=True)
    assert_close(jacobian, torch.ones(4, 4, dtype=x.dtype).tril())


def test_vmap_of_sizes_that_depend_on_the_data():
    positive = torch.vmap(mo.jit(lambda x: x[x > 0]))
    assert positive(torch.tensor([[1.0, -1], [-1, 2]])).tolist() == [[1], [2]]
    with raises(ValueError, "differ in shape"):
        positive(torch.tensor([[1.0, 1], [-1, 2]]))


def compiled(function, backend="aot_eager", **options):
    torch.compiler.reset()
    return torch.compile(function, backend=backend, **{"fullgraph": True} | options)


@cases("jit")
@pytest.mark.parametrize("backend", exhaustive_but(["aot_eager", "eager", "mlirops"], "aot_eager"))
def test_the_graph_does_not_break(name, backend):
    from mlirops.frontends.torch import backend as own

    function = lambda a, b: CALLS[name](a * 0.5, b) + 1  # noqa: E731
    ours = compiled(function, own if backend == "mlirops" else backend, dynamic=True)
    for stance, shape in ("default", (2, 3)), ("fail_on_recompile", (5, 7)):
        given = leaf(*shape), leaf(*shape, seed=1)
        with torch.compiler.set_stance(stance):
            results = ours(*given), function(*given)
        assert_close(*results)
        assert_close(*(torch.autograd.grad(y.sum(), given, allow_unused=True) for y in results))


def test_a_graph_follows_what_the_function_captures_and_asks_of_sizes():
    state = {"scale": 2.0, "table": np.ones(1, "float32")}
    function = mo.jit(lambda x: x * state["scale"] + state["table"] if len(x) < 4 else -x)
    ours = compiled(lambda x: function(x), dynamic=True)
    assert ours(torch.ones(2)).tolist() == [3, 3]
    state["table"][0] = 2
    assert ours(torch.ones(2)).tolist() == [4, 4]
    state["scale"] = 3.0
    assert ours(torch.ones(2)).tolist() == [5, 5]
    assert ours(torch.ones(4)).tolist() == [-1] * 4


def test_a_graph_tells_two_functions_of_one_code_apart():
    pair = mo.jit(lambda x: (x, x))
    ours = compiled(lambda f, x: f(pair(x)[1]))
    for scale in 2, 3:
        assert ours(mo.jit(lambda x, scale=scale: x * scale), torch.ones(1)).item() == scale


def test_a_combiner_that_the_compiled_code_defines():
    def decayed(x, rate):
        return mo.scan(lambda h, each: h * rate + each, x)

    ours = compiled(decayed, "eager")
    assert [ours(torch.ones(2), rate)[1].item() for rate in (1.0, 2.0, 3.0)] == [2, 3, 4]
    assert compiled(decayed, "eager", fullgraph=False)(torch.ones(2), torch.tensor(2.0))[1] == 3


def test_a_captured_tensor_breaks_the_graph_and_keeps_its_gradient():
    weight = leaf(2)
    function = mo.jit(lambda x: x * weight)
    compiled(lambda x: function(x + 1), fullgraph=False)(torch.ones(2)).sum().backward()
    assert weight.grad.tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="captures a tensor; pass it as an argument"):
        compiled(lambda x: function(x + 1))(torch.ones(2))


def test_export_keeps_the_call_and_its_gradient():
    class Model(torch.nn.Module):
        def forward(self, a, b):
            return mo.linear_recurrence(a, b)

    given = leaf(2, 3), leaf(2, 3, seed=1)
    assert torch.autograd.gradcheck(torch.export.export(Model(), given).module(), given)
