"""Nodes against onnxruntime, on the edges that ONNX's own cases leave out."""

import itertools
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_models import assert_as_onnxruntime, ints, parse, ramp, reference
from support import INTEGERS, assert_same, exhaustive_but, raises

import mlirops as mo
from mlirops.frontends.onnx import Backend, load
from mlirops.frontends.onnx.support import CONVERTERS

exhaustive = pytest.mark.exhaustive
LEAST, MOST = -(2**63), 2**63 - 1
CUBES = [ramp(2, 3, 4), ramp(1, 5, 1), ramp(3, 0, 2)]
SPECIAL = np.float32([0, -0.0, 0.5, -0.5, 1.5, -2.5, 3, -3, np.inf, -np.inf, np.nan])


def text_type(dtype):
    code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.TensorProto.DataType.Name(code).lower()


def listed(numbers):
    return f"{{{', '.join(map(str, numbers))}}}"


def all_pairs(values):
    return tuple(each.ravel() for each in np.meshgrid(values, values))


# Axes


@pytest.mark.parametrize("op", exhaustive_but(["CumSum", "ReduceSum"], "CumSum"))
@pytest.mark.parametrize("source", ["initializer", "constant", "input"])
def test_an_axis_from_each_source(op, source):
    type_ = "int64" if op == "CumSum" else "int64[1]"
    taken = f", {type_} axis" if source == "input" else ""
    stored = f"<{type_} axis = {{-2}}>" if source == "initializer" else ""
    made = f"axis = Constant<value = {type_} {{-2}}>()" if source == "constant" else ""
    model = parse(f"(float[a,b,c] x{taken}) => (float[?,?,?] y) {stored} {{{made} y={op}(x,axis)}}")
    assert "tensor<?x?x?xf32>" in str(load(model))
    axes = [[np.array(n if op == "CumSum" else [n])] for n in range(-3, 3)] if taken else [[]]
    assert_as_onnxruntime(model, *([x, *axis] for x in CUBES[:2] for axis in axes))


def test_an_axis_out_of_range_is_refused_when_it_arrives():
    model = parse("(float[n] x, int32 axis) => (float[n] y) {y = CumSum(x, axis)}")
    program = mo.compile(load(model))
    for axis in (1, -2, 2**31 - 1):
        with raises(ValueError, f"CumSum 'y': an axis is {axis}; expected -1 to 0"):
            program(ramp(3), np.int32(axis))


@exhaustive
@pytest.mark.parametrize("dtype", ["int32", "int64", "float64"])
def test_cumsum_in_each_direction(dtype):
    t = text_type(dtype)
    model = parse(f"""({t}[a,b,c] x, int32 axis) => ({t}[a,b,c] p, {t}[a,b,c] q, {t}[a,b,c] r) {{
        p = CumSum<exclusive = 1>(x, axis)
        q = CumSum<reverse = 1>(x, axis)
        r = CumSum<exclusive = 1, reverse = 1>(x, axis)}}""")
    calls = ([x.astype(dtype), np.int32(axis)] for x in CUBES for axis in (0, -2, 2))
    assert_as_onnxruntime(model, *calls)


@exhaustive
@pytest.mark.parametrize("op", ["ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin"])
@pytest.mark.parametrize("keep", [0, 1])
def test_reductions(op, keep):
    dims = "?,?,?" if keep else "?"
    cubes = [np.clip(x, -2, 2) + 0.5 for x in CUBES]
    head, node = f"=> (float[{dims}] y)", f"{op}<keepdims = {keep}"
    model = parse(f"(float[a,b,c] x, int64[k] axes) {head} {{y = {node}>(x, axes)}}")
    axes = [ints(0, 1), ints(-1, 0), ints(1, 2), *([ints(), ints(1)] if keep else [])]
    assert_as_onnxruntime(model, *itertools.product(cubes, axes))
    model = parse(f"(float[a,b,c] x) {head} {{y = {node}, axes = [-1, 1]>(x)}}", 11)
    assert_as_onnxruntime(model, *zip(cubes))
    model = parse(f"""(float[a,b,c] x) => (float[] y, float[a,b,c] z)
        {{y = {node}>(x) z = {node}, noop_with_empty_axes = 1>(x)}}""")
    assert_as_onnxruntime(model, *zip(cubes))


OLD_FORMS = {
    "ReduceSum": (11, "y = ReduceSum<axes = [-1], keepdims = 0>(x)"),
    "Squeeze": (11, "u = Unsqueeze<axes = [-1, 0]>(x) y = Squeeze<axes = [0]>(u)"),
    "Slice": (9, "y = Slice<starts = [1, -3], ends = [100, -1], axes = [0, 2]>(x)"),
    "Split": (11, "z, y = Split<axis = -1, split = [1, 3]>(x)"),
    "even Split": (13, "z, y = Split<axis = 2>(x)"),
    "Clip": (9, "y = Clip<min = -1.0, max = 4.0>(x)"),
    "Pad": (9, "y = Pad<pads = [0, 1, 0, 1, 0, 2], value = 2.0>(x)"),
    "NonZero": (9, "z = NonZero(x) y = Cast<to = 1>(z)"),
}


@pytest.mark.parametrize("form", exhaustive_but(OLD_FORMS, "ReduceSum", "Squeeze", "Slice"))
def test_attributes_of_old_opsets(form):
    opset, body = OLD_FORMS[form]
    model = parse(f"(float[a,b,c] x) => (float[] y) {{{body}}}", opset)
    assert_as_onnxruntime(model, [ramp(2, 3, 4)], [ramp(1, 1, 4)])


# Broadcasting

ADD = "(float[a,b] x, float[c,d] y) => (float[?,?] z) {z = Add(x, y)}"
BROADCAST = [((2, 3), (2, 3)), ((1, 3), (2, 1)), ((0, 3), (1, 1))]


def test_the_backend_broadcasts_a_dynamic_one():
    model = parse(ADD)
    assert_as_onnxruntime(model, *([ramp(*a), ramp(*b)] for a, b in BROADCAST))
    with raises(ValueError, "Add 'z': dims of 2 and 4 do not broadcast"):
        Backend.run_model(model, [ramp(2, 3), ramp(4, 3)])


def test_a_module_broadcasts_a_dynamic_one_only_if_asked():
    with raises(ValueError, "Add 'z': dims of 1 and 2 differ; .* dynamic_ones=True"):
        mo.compile(load(parse(ADD)))(ramp(1, 3), ramp(2, 3))
    program = mo.compile(load(parse(ADD), dynamic_ones=True))
    for a, b in BROADCAST:
        assert_same(program(ramp(*a), ramp(*b)), ramp(*a) + ramp(*b))


@exhaustive
def test_ones_that_only_the_data_decides():
    model = parse("""(float[n] x, bool[n] keep, float[m] y) => (float[?] z, float[?] w) {
        kept = Compress(x, keep)
        z = Mul(kept, y)
        low = Less(y, kept)
        w = Where(low, kept, y)}""")
    masks = [True, False, False], [True, False, True]
    assert_as_onnxruntime(model, *([ramp(3), mask, ramp(2) + 1] for mask in masks))


@exhaustive
def test_a_dynamic_one_beside_a_static_dim_or_a_shared_name():
    model = parse("""(float[n] x, float[n] y) => (float[3] z, float[?] w)
        <float[3] c = {1, 2, 3}> {z = Sub(c, x) w = Add(x, y)}""")
    assert_as_onnxruntime(model, [ramp(1), ramp(3)], [ramp(3), ramp(1)], [ramp(3), ramp(3)])


@exhaustive
def test_expand_and_tile():
    model = parse("(float[a,b] x, int64[3] s) => (float[?,?,?] y) {y = Expand(x, s)}")
    shapes = ints(2, 1, 3), ints(1, 2, 1), ints(0, 2, 3)
    assert_as_onnxruntime(model, *itertools.product([ramp(2, 3), ramp(1, 3), ramp(2, 1)], shapes))
    model = parse("(float[a,b] x, int64[2] s) => (float[?,?] y) {y = Tile(x, s)}")
    repeats = ints(2, 3), ints(1, 1), ints(0, 2)
    assert_as_onnxruntime(model, *itertools.product([ramp(2, 3), ramp(0, 1)], repeats))


# Arithmetic


@pytest.mark.parametrize("dtype", exhaustive_but(INTEGERS, "int64"))
def test_integer_division_truncates(dtype):
    t, limits = text_type(dtype), np.iinfo(dtype)
    model = parse(f"""({t}[n] a, {t}[n] b) => ({t}[n] q, {t}[n] r, {t}[n] f)
        {{q = Div(a, b) r = Mod(a, b) f = Mod<fmod = 1>(a, b)}}""")
    big = min(limits.max, 2**53)  # onnxruntime's fmod goes through float64
    values = [n for n in (-big, -7, -2, -1, 0, 1, 2, 7, big) if n >= limits.min]
    a, b = all_pairs(np.array(values, dtype))
    assert_as_onnxruntime(model, [a[b != 0], b[b != 0]])
    # Where ONNX defines no answer, nothing traps.
    results = Backend.run_model(model, [np.array(n, dtype) for n in ([5, limits.min], [0, 0])])
    assert not np.any(results)


@exhaustive
def test_arithmetic_on_shapes_is_that_on_arrays():
    nodes = "Add Sub Mul Div Mod Mod<fmod=1> Min Max Equal Less".split()
    model = parse(f"""(float[a,b] x) => ({", ".join(f"int64[?] y{n}" for n in range(len(nodes)))})
        <int64[2] c = {{-3, 2}}, int64[2] d = {{4, 4}}> {{
        s = Shape(x)
        t = Sub(s, d)
        {" ".join(f"u{n} = {op}(t, c) y{n} = Cast<to = 7>(u{n})" for n, op in enumerate(nodes))}
        }}""")
    assert_as_onnxruntime(model, *([ramp(*shape)] for shape in [(1, 6), (0, 1), (9, 3)]))


@exhaustive
def test_powers():
    model = parse("(int64[n] a, int64[n] b) => (int64[n] y) {y = Pow(a, b)}")
    assert_as_onnxruntime(model, [ints(2, -3, 0, 1, -1, -1, 2), ints(10, 3, 0, -2, -3, -2, -1)])
    model = parse("(int32[n] a, float[n] b) => (int32[n] y) {y = Pow(a, b)}")
    assert_as_onnxruntime(model, [np.int32([9, 10, 2, 10]), np.float32([0.5, 0.5, -1, 3])])
    model = parse("(float[n] a, int64[n] b) => (float[n] y) {y = Pow(a, b)}")
    assert_as_onnxruntime(model, [np.float32([-2, 0, 4]), ints(3, -1, -2)])


@exhaustive
@pytest.mark.parametrize(
    "op",
    """Abs Neg Ceil Floor Round Sign Reciprocal Sqrt Exp Log Sin Cos Tan Sinh Cosh Tanh Asin Acos
    Atan Relu Sigmoid Softplus Add Sub Mul Div Pow Min Max Mod<fmod=1>""".split(),
)
def test_special_floats(op):
    is_unary = onnx.defs.get_schema(op.partition("<")[0]).max_input == 1
    model = parse(
        f"(float[n] a, float[n] b) => (float[n] y) {{y = {op}(a{',b' * (not is_unary)})}}"
    )
    inputs = all_pairs(SPECIAL)
    got, expected = Backend.run_model(model, inputs), reference(model)(*inputs)
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


CASTS = ["bool", *INTEGERS, "float16", "float32", "float64"]


@pytest.mark.parametrize("dtype", exhaustive_but(CASTS, "float32"))
def test_cast(dtype):
    outputs = ", ".join(f"{text_type(to)}[n] y_{to}" for to in CASTS)
    code = onnx.helper.np_dtype_to_tensor_dtype
    nodes = " ".join(f"y_{to} = Cast<to = {code(np.dtype(to))}>(x)" for to in CASTS)
    model = parse(f"({text_type(dtype)}[n] x) => ({outputs}) {{{nodes}}}")
    if np.dtype(dtype).kind == "f":  # ONNX defines nothing for a float that does not fit
        x = np.array([0, -0.0, -0.9, 0.5, 1.5, 2.5, 126.99, 1e-4], dtype)
    else:
        x = ints(0, 1, -1, 256, -129, 2049, 65520, 2**24 + 1, 2**31, LEAST, MOST).astype(dtype)
    assert_as_onnxruntime(model, [x], [x[:0]])


@exhaustive
def test_clip_whose_limits_cross_or_are_left_out():
    model = parse("""(int64[n] x, int64 low, int64 high) => (int64[n] y, int64[n] z)
        {y = Clip(x, low, high) z = Clip(x, , high)}""")
    assert_as_onnxruntime(model, [ramp(9, dtype=int), -1, 4], [ramp(9, dtype=int), 4, -1])


# Slices and shapes

PLACES = [LEAST, -100, -4, -1, 0, 1, 3, 4, 100, MOST]


def windows(steps):
    """onnxruntime takes an end of the largest integer for "to the front"; ONNX does not."""
    every = itertools.product(PLACES, PLACES, steps)
    return [(start, end, step) for start, end, step in every if end != MOST or step > 0]


@pytest.mark.parametrize("step", ["t", "back"])
def test_slice_with_the_smallest_integer_as_a_constant_limit(step):
    model = parse(f"""(float[n] x, int64[1] t) => (float[?] y, float[?] z)
        <int64[1] low = {{{LEAST}}}, int64[1] two = {{2}}, int64[1] back = {{-1}}>
        {{y = Slice(x, low, two, , {step}) z = Slice(x, two, low, , {step})}}""")
    assert_as_onnxruntime(model, *([ramp(4), ints(t)] for t in (1, -1)))


def test_slice_clamps_limits_that_are_inputs():
    model = parse("""(float[a,b] x, int64[1] s, int64[1] e, int64[1] t) => (float[a,?] y)
        <int64[1] axis = {-1}> {y = Slice(x, s, e, axis, t)}""")
    limits = windows([1, 3, -1, -2, 2**31])
    assert_as_onnxruntime(
        model, *([ramp(2, n), *map(ints, each)] for n in (0, 1, 4) for each in limits)
    )


@exhaustive
@pytest.mark.parametrize("step", [1, 2, -1, -3])
@pytest.mark.parametrize("dim", ["n", 4])
def test_slice_clamps_constant_limits(step, dim):
    limits = windows([step])
    outputs = ", ".join(f"float[?] y{n}" for n in range(len(limits)))
    nodes = (
        f"s{n} = Constant<value_ints = [{start}]>() e{n} = Constant<value_ints = [{end}]>() "
        f"y{n} = Slice(x, s{n}, e{n}, , step)"
        for n, (start, end, _) in enumerate(limits)
    )
    step = f"<int64[1] step = {{{step}}}>"
    model = parse(f"(float[{dim}] x) => ({outputs}) {step} {{{' '.join(nodes)}}}")
    assert_as_onnxruntime(model, *([ramp(n)] for n in ([4, 0, 2] if dim == "n" else [4])))


@exhaustive
def test_slice_along_axes_that_are_inputs():
    model = parse("""(float[a,b,c] x, int32[2] s, int32[2] e, int32[2] axes) => (float[?,?,?] y)
        {y = Slice(x, s, e, axes)}""")
    axes = [0, 1], [-1, 0], [2, -2]
    calls = ([x, *np.int32([[1, -2], [9, -1], each])] for x in CUBES for each in axes)
    assert_as_onnxruntime(model, *calls)


@pytest.mark.parametrize("source", exhaustive_but(["input", "initializer"], "input"))
def test_reshape_reads_zeros_and_minus_one(source):
    shapes = [(0, -1), (-1, 0), (4, 6), (-1, 1)]
    if source == "input":
        model = parse("(float[a,b,c] x, int64[2] s) => (float[?,?] y) {y = Reshape(x, s)}")
        assert_as_onnxruntime(model, *([CUBES[0], shape] for shape in shapes), [CUBES[2], (0, -1)])
        return
    for shape in shapes:
        stored = f"<int64[2] s = {listed(shape)}>"
        model = parse(f"(float[a,b,c] x) => (float[?,?] y) {stored} {{y = Reshape(x, s)}}")
        assert_as_onnxruntime(model, [CUBES[0]])


@exhaustive
def test_shapes_of_empty_and_thin_arrays():
    model = parse("""(float[a,b,c] x) => (
        float[] f, float[] g, float[] t, float[] j, float[] s, int64[] d, int64 n, float[] p,
        float[] q, float[] k) {
        f = Flatten<axis = -1>(x)
        g = Flatten<axis = 0>(x)
        t = Transpose<perm = [2, 0, 1]>(x)
        j = Concat<axis = -2>(x, x)
        s = Squeeze(x)
        d = Shape<start = -2, end = 9>(x)
        n = Size(x)
        p, q = Split<axis = 0, num_outputs = 2>(t)
        k = ConstantOfShape<value = float[1] {2}>(d)}""")
    assert_as_onnxruntime(model, *zip([ramp(2, 3, 4), ramp(1, 2, 3), ramp(3, 0, 2)]))


@exhaustive
def test_squeeze_and_unsqueeze_along_inputs():
    model = parse("""(float[a,b] x, int64[2] axes) => (float[?,?,?,?] y, float[?,?] z)
        {y = Unsqueeze(x, axes) z = Squeeze(y, axes)}""")
    axes = ints(0, 1), ints(-1, 1), ints(2, 0)
    assert_as_onnxruntime(model, *itertools.product([ramp(2, 3), ramp(1, 0)], axes))


@exhaustive
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad(mode):
    node = f'y = Pad<mode = "{mode}">(x, pads)'
    model = parse(f"(float[a,b] x, int64[4] pads) => (float[?,?] y) {{{node}}}")
    widths = ints(0, 0, 0, 0), ints(1, 2, 2, 0), ints(-1, 1, 1, -1)
    assert_as_onnxruntime(model, *([ramp(3, 4), each] for each in widths))


@exhaustive
@pytest.mark.parametrize("dtype", ["int16", "int64", "float32", "float64"])
def test_range(dtype):
    t = text_type(dtype)
    model = parse(f"({t} a, {t} b, {t} c) => ({t}[?] y) {{y = Range(a, b, c)}}")
    limits = [(0, 5, 1), (5, 0, 1), (5, -4, -2), (3, 3, 1), (-30000, 30000, 20000), (0, 7.5, 2.5)]
    assert_as_onnxruntime(model, *(np.array(each).astype(dtype) for each in limits))


@pytest.mark.parametrize(
    "text", ["(float c) => (float[?] y) <", "() => (float[?] y) <float c = {0}, "]
)
def test_a_float_range_needs_a_step(text):
    model = parse(text + "float a = {0}, float b = {5}> {y = Range(a, b, c)}")
    with raises(ValueError, "Range.*a step is 0"):
        mo.compile(load(model))(*[np.zeros((), "float32")] * text.startswith("(float"))


# Gathers, scatters and selections


@exhaustive
@pytest.mark.parametrize("axis", [0, -1, 1])
def test_gathers_count_from_the_end(axis):
    model = parse(f"""(float[a,b,c] x, int32[d,e,f] i) => (float[] y, float[] z, float[] w)
        <int64 last = {{-1}}> {{
        y = Gather<axis = {axis}>(x, i)
        z = GatherElements<axis = {axis}>(x, i)
        w = Gather<axis = {axis}>(x, last)}}""")
    shapes = (2, 3, 4), (1, 2, 1), (2, 0, 3)
    assert_as_onnxruntime(model, *([CUBES[0], ramp(*n, dtype="int32") % 4 - 2] for n in shapes))


@exhaustive
@pytest.mark.parametrize("batch", [0, 1])
@pytest.mark.parametrize("length", [2, "m"])
def test_gather_nd(batch, length):
    model = parse(f"""(float[a,b,c] x, int64[a,k,{length}] i) => (float[a,k{",c" * (1 - batch)}] y)
        {{y = GatherND<batch_dims = {batch}>(x, i)}}""")
    assert_as_onnxruntime(model, *([CUBES[0], ramp(2, k, 2, dtype=int) % 4 - 2] for k in (3, 1, 0)))


@exhaustive
@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scatters(reduction):
    model = parse(f"""(float[a,b] x, int64[k,m] i, float[k,b] u) => (float[a,b] y)
        {{y = ScatterND<reduction = "{reduction}">(x, i, u)}}""")
    rows = ints(-1, 0), ints(), ints(1) if reduction == "none" else ints(1, -2, 1)
    assert_as_onnxruntime(model, *([ramp(3, 4), i[:, None], ramp(len(i), 4) + 1] for i in rows))
    model = parse(f"""(float[a,b] x, int32[k,m] i, float[k,m] u) => (float[a,b] y)
        {{y = ScatterElements<axis = -1, reduction = "{reduction}">(x, i, u)}}""")
    assert_as_onnxruntime(model, [ramp(3, 4), np.int32([[-1, 0], [1, -2]]), ramp(2, 2) + 1])


@exhaustive
@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64", "float16", "float64"])
def test_a_scattered_mean_does_not_overflow(dtype):
    t, limits = text_type(dtype), (np.finfo if "float" in dtype else np.iinfo)(dtype)
    text = f"""({t}[n] x, int64[k,1] i, {t}[k] u) => ({t}[n] y)
        {{y = ScatterND<reduction = "mean">(x, i, u)}}"""
    x = np.array([limits.max, limits.min, 3, 7], dtype)
    u = np.array([limits.max, limits.min, 4], dtype)
    [y] = Backend.run_model(parse(text, 29), [x, ints(0, -3, 2)[:, None], u])
    assert_same(y, np.array([limits.max, limits.min, 3.5 if "float" in dtype else 3, 7], dtype))


@exhaustive
def test_index_tuples_of_no_length_name_the_whole_array():
    model = parse("""(float[a] x, int64[k,0] i, float[k,a] u) => (float[a] y)
        {y = ScatterND<reduction = "add">(x, i, u)}""")
    inputs = {"x": ramp(3), "i": np.zeros((2, 0), int), "u": ramp(2, 3)}
    assert_same(
        Backend.run_model(model, inputs), tuple(ReferenceEvaluator(model).run(None, inputs))
    )


@exhaustive
def test_selections_of_nothing_and_of_everything():
    model = parse("""(float[a,b] x, bool[k] keep) => (int64[2,?] at, float[?] flat, float[a,?] y)
        {at = NonZero(x) flat = Compress(x, keep) y = Compress<axis = -1>(x, keep)}""")
    arrays = ramp(2, 3), np.zeros((1, 3), "float32"), ramp(0, 3), SPECIAL[None, :]
    masks = [np.array(each, bool) for each in ([1, 1, 1], [0, 0, 0], [0, 1], [])]
    calls = [(x, mask) for x in arrays for mask in masks if x.size or not mask.any()]
    assert_as_onnxruntime(model, *calls)


@exhaustive
@pytest.mark.parametrize("options", ["sorted = 1", "sorted = 0", "sorted = 0, axis = -1"])
def test_unique(options):
    model = parse(f"""(int64[a,b] x) => (int64[] y, int64[?] first, int64[?] back, int64[?] counts)
        {{y, first, back, counts = Unique<{options}>(x)}}""")
    shapes = (2, 30), (1, 1), (2, 0)
    assert_as_onnxruntime(model, *([ramp(*shape, dtype=int) % 3 - 1] for shape in shapes))


@exhaustive
def test_unique_with_an_output_left_out():
    model = parse("(float[n] x) => (float[?] y, int64[?] counts) {y, , , counts = Unique(x)}")
    assert_as_onnxruntime(model, [ramp(40)])


def test_local_functions_are_inlined():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "my": 1]>
        g (float[n] x) => (float[n] y) {t = my.total<back = 1>(x) y = my.total(t)}
        <domain: "my", opset_import: ["": 21]>
        total <back: int = 0> (x) => (y) {
            axis = Constant<value_int = 0>()
            y = CumSum<reverse: int = @back>(x, axis)}""")
    assert_as_onnxruntime(model, [ramp(5)])


@exhaustive
def test_the_differences_in_the_manual():
    def run(text, *inputs):
        return Backend.run_model(parse(text), inputs)[0]

    cast = "(float[n] x) => (int8[n] y) {y = Cast<to = 3>(x)}"
    assert_same(run(cast, np.float32([300, np.nan, 1e30])), np.int8([44, 0, 0]))
    back = "(float[n] x, int64[1] s, int64[1] e) => (float[?] y) {y = Slice(x, s, e, , s)}"
    assert run(back, ramp(3), ints(-1), ints(MOST)).shape == (0,)
    assert run("(float x) => (int64[?,?] y) {y = NonZero(x)}", np.float32(2)).shape == (0, 1)
    unique = "(float[n] x) => (float[?] y) {y = Unique(x)}"
    assert_same(run(unique, np.float32([np.nan, 1, np.nan])), np.float32([1, np.nan]))
    with raises(IndexError, "compress"):
        run("(float[n] x, bool[k] c) => (float[?] y) {y = Compress(x, c)}", ramp(1), [True, True])


def test_the_manual_lists_every_node():
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text("utf-8")
    rows = page.partition("| Kind | Nodes |")[2].partition("\n\n")[0].splitlines()[2:]
    assert {op for row in rows for op in row.split("|")[2].replace(",", "").split()} == set(
        CONVERTERS
    )


def test_a_long_chain_of_sizes_that_depend_on_each_other():
    layers = (
        f"""s{n} = Shape(x{n})  rows{n} = Slice(s{n}, zero, one)
        t{n} = Concat<axis = 0>(rest, rows{n})  x{n + 1} = Reshape(x{n}, t{n})"""
        for n in range(25)
    )
    stored = "<int64[1] zero = {0}, int64[1] one = {1}, int64[1] rest = {-1}>"
    model = parse(f"(float[a,b] x0) => (float[?,?] x25) {stored} {{{' '.join(layers)}}}")
    assert_as_onnxruntime(model, [ramp(2, 3)], [ramp(5, 1)])


def test_static_arrays_cut_at_run_time_or_joined_to_nothing():
    model = parse("""(float[2,6] x, int64[2] sizes, float[2,0] none)
        => (float[2,?] y, float[2,?] z, float[2,6] w)
        {y, z = Split<axis = 1>(x, sizes) w = Concat<axis = 1>(x, none)}""")
    assert_as_onnxruntime(model, [ramp(2, 6), ints(2, 4), ramp(2, 0)])
