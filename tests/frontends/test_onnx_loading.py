"""Files, the backend's interface, the commands, and the error for each kind of bad model."""

import importlib.util
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import ints, parse, ramp
from support import assert_same, raises, run_python

import mlirops as mo
from mlirops.frontends.onnx import Backend, load
from mlirops.tools import opt, run

X = ramp(2, 3)
SUMS = np.cumsum(X + np.float32([1, 2, 3]), 1)


def sums():
    model = parse("""(float[rows,3] x) => (float[rows,3] y) <int64 axis = {1}>
        {moved = Add(x, bias) y = CumSum(moved, axis)}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2, 3]), "bias"))
    return model


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_onnx_is_imported_only_when_used():
    code = """
        import sys, mlirops.frontends, mlirops.tools.opt, mlirops.tools.run
        print("onnx" in sys.modules)
        import mlirops.frontends.onnx
        print("onnx" in sys.modules, "onnxruntime" in sys.modules)
    """
    assert run_python(code).split() == ["False", "True", "False"]


def test_a_message_a_path_and_bytes_give_one_module():
    model = sums()
    onnx.save(model, "m.onnx")
    [text] = {str(load(x)) for x in (model, "m.onnx", Path("m.onnx"), model.SerializeToString())}
    assert "mlirops.scan" in text and "tensor<?x3xf32>" in text
    assert model == sums()


def test_an_input_with_an_initializer_is_a_constant():
    model = sums()
    model.graph.input.append(helper.make_tensor_value_info("bias", onnx.TensorProto.FLOAT, [3]))
    assert_same(mo.compile(load(model))(X), SUMS)


def test_run_overrides_an_initializer_that_is_an_input():
    model = sums()
    model.graph.input.insert(
        0, helper.make_tensor_value_info("bias", onnx.TensorProto.FLOAT, ["n"])
    )
    model.graph.input.append(helper.make_tensor_value_info("axis", onnx.TensorProto.INT64, []))
    prepared, bias = Backend.prepare(model), np.float32([10, 20, 30])
    assert_same(prepared.run({"x": X, "bias": bias}).y, np.cumsum(X + bias, 1))
    assert_same(prepared.run({"x": X, "bias": bias[:1]}).y, np.cumsum(X + bias[0], 1))
    assert_same(prepared.run([bias, X, 0]).y, np.cumsum(X + bias, 0))
    assert_same((prepared.run([X]).y, prepared.run({"x": X}).y), (SUMS, SUMS))
    onnx.save(model, "m.onnx")
    np.savez("all.npz", axis=0, x=X, bias=bias)
    assert run.main(["m.onnx", "all.npz", "-o", "y.npy"]) == 0
    assert_same(np.load("y.npy"), np.cumsum(X + bias, 0))
    with raises(ValueError, r"got 2 inputs; expected 1: \['x'\], or 3"):
        prepared.run([bias, X])
    with raises(ValueError, r"expected \['x'\], and any of \['bias', 'axis'\]"):
        prepared.run({"bias": bias})
    with raises(ValueError, r"expected \['x'\]$"):
        Backend.prepare(sums()).run({"x": X, "bias": bias})


def test_integer_sums_and_products_wrap():
    model = parse("""(int32[n] x) => (int32 a, int32 b, int32[n] c) <int64 axis = {0}>
        {a = ReduceSum<keepdims=0>(x) b = ReduceProd<keepdims=0>(x) c = CumSum(x, axis)}""")
    x = np.int32([2**30 + 1] * 3)
    expected = x.sum(dtype="int32"), x.prod(dtype="int32"), x.cumsum(dtype="int32")
    assert_same(tuple(Backend.prepare(model).run([x])), expected)


def test_dims_of_one_name_must_agree():
    program = mo.compile(load(parse("(float[n] a, float[n] b) => (float[n] a, float[n] b) {}")))
    with raises(ValueError, "is 3; expected 2"):
        program(ramp(2), ramp(3))


# The backend


def test_the_backend_takes_a_list_a_dict_or_an_array():
    prepared = Backend.prepare(sums())
    for inputs in ([X], {"x": X}, X):
        outputs = prepared.run(inputs)
        assert_same((outputs[0], outputs["y"]), (SUMS, SUMS))
    with raises(ValueError, r"the inputs are \['z'\]; expected \['x'\]"):
        prepared.run({"z": X})
    with raises(ValueError, "got 2 inputs; expected 1"):
        prepared.run([X, X])
    with raises(TypeError, "dtype float64; expected float32"):
        prepared.run([X.astype(float)])
    with raises(ValueError, "is 2; expected 3"):
        prepared.run([ramp(2, 2)])
    with raises(ValueError, r"has shape \(3,\)"):
        prepared.run([ramp(3)])
    with raises(ValueError, "input 'x'"):
        prepared.run([[[1.0], []]])


def test_the_backend_runs_one_node():
    node = helper.make_node("Sub", ["a", "b"], ["y"])
    assert_same(Backend.run_node(node, [X, X[0]]), (X - X[0],))
    with raises(ValueError, "run_node"):
        Backend.run_node(node, [X])


def test_the_backend_says_what_it_can_run():
    assert Backend.is_compatible(sums()) and not Backend.is_compatible(sums(), "TPU")
    assert not Backend.is_compatible(parse("(float[2] x) => (float[2] y) {y = Softmax(x)}"))
    with raises(ValueError, "`device` is 'TPU'"):
        Backend.prepare(sums(), "TPU")


def test_outputs_may_be_inputs_constants_or_repeated():
    model = parse("""(float[a,b] x) => (float[a,b] x, int64[2] c, int64[2] c, int64 n)
        <int64[2] c = {4, 5}> {n = Size(x)}""")
    outputs = Backend.run_model(model, [X])
    assert_same(outputs, (X, ints(4, 5), ints(4, 5), np.int64(6)))
    assert not np.shares_memory(outputs[0], X)


# Models that are refused


def test_one_error_lists_every_unsupported_node():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "my": 1]>
        g (float[2,2] x, bool flag) => (float[2,2] y) {
            a = MatMul(x, x)
            b = Neg(a)
            c = MatMul(b, x)
            d = my.Add(c, c)
            e = my.local(d)
            y = If(flag) <
                then_branch = t () => (float[2,2] p) {p = Softmax(e)},
                else_branch = f () => (float[2,2] q) {q = Abs(e)}>}
        <domain: "my", opset_import: ["": 21]> local (x) => (inner) {inner = Erf(x)}""")
    with pytest.raises(mo.Error) as caught:
        Backend.prepare(model)
    lines = [line.strip() for line in str(caught.value).splitlines()[1:]]
    assert lines == ["Erf: 'inner'", "If: 'y'", "MatMul: 'a', 'c'", "Softmax: 'p'", "my.Add: 'd'"]


BAD = [
    ("(string[2] x) => (string[2] x) {}", "input 'x': its type is .*string"),
    ("(seq(float[2]) x) => (float[2] y) {y = Neg(x)}", "input 'x': it has sequence_type"),
    ("(float[] x) => (float[] x) {}", "input 'x': it has no shape"),
    ("(float[2] x) => (float[2] y) {y = Neg(z)}", "Neg 'y': 'z' is not defined"),
    ("(float[2] x) => (float[2] y) {}", "output 'y': 'y' is not defined"),
    ("(float[2] x) => (float[2] y) {y = Neg(x) y = Abs(x)}", "'y' is defined again"),
    ("(float[2] x) => (int64[2] y) {y = Neg(x)}", "it is float32; expected int64"),
    ("(float[2] x) => (float[2] y) {y = Neg(x, x)}", "Neg 'y': .*input size 2"),
    ("(float[2] x) => (float[2] y) {y = Neg<axis = 1>(x)}", "Neg 'y': .*attribute: axis"),
    ("(float[2] x, double[2] z) => (float[2] y) {y = Add(x, z)}", r"`B` is a tensor\(double\)"),
    ("(float[2] x, float[3] z) => (float[2] y) {y = Add(x, z)}", "2 and 3 do not broadcast"),
    ("(float[2] x) => (float[2] y) {y = Cast<to = 17>(x)}", "`to` is float8_e4m3fn"),
    ("(float[2] x, int64[2] a) => (float[2] y) {y = CumSum(x, a)}", "`axis` has 2 elements"),
    ("(float[2] x, int64[n] s) => (float[] y) {y = Reshape(x, s)}", "expected a static length"),
    (
        "(float[2,3] x, int64[2,1] i, float[1,3] u) => (float[2,3] y) {y = ScatterND(x, i, u)}",
        "dim 0 of `updates` is 1; expected 2",
    ),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_graph(text, message):
    with raises((ValueError, TypeError), message):
        load(parse(text))


@pytest.mark.parametrize(
    ("opset", "message"),
    [(6, "form in opset 6, .*broadcast"), (0, "opset is missing"), (999, "opset is 999")],
)
def test_an_opset_whose_rules_are_unknown(opset, message):
    text = "(float[2,2] x, float[2] z) => (float[2,2] y) {y = Add<broadcast = 1, axis = 0>(x, z)}"
    with raises(ValueError, message):
        load(parse(text, opset))


def test_functions_that_never_end():
    def calling(numbers):
        functions = (
            f'<domain: "my", opset_import: ["my": 1]> f{n} (x) => (y) {{y = my.f{called}(x)}}'
            for n, called in enumerate(numbers)
        )
        return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "my": 1]>
            g (float[2] x) => (float[2] y) {{y = my.f0(x)}} {" ".join(functions)}""")

    with raises(ValueError, "the function calls itself"):
        load(calling([1, 0]))
    with raises(ValueError, "recursion"):
        load(calling([*range(1, 1100), 0]))


def test_an_index_out_of_bounds():
    model = parse("(float[n] x, int64[k,1] i) => (float[k] y) {y = GatherND(x, i)}")
    with raises(IndexError, "`indices` holds 3 .* out of bounds"):
        Backend.run_model(model, [ramp(3), ints(0, 3)[:, None]])


@pytest.mark.parametrize("op", ["Reshape<allowzero = 1>", "Expand", "Tile"])
def test_sizes_whose_product_overflows(op):
    model = parse(f"""(float[a,b] x, int64[2] s) => (float[?] y) <int64[1,2] i = {{9999, 9999}}>
        {{big = {op}(x, s) y = GatherND(big, i)}}""")
    x = ramp(0, 0) if "Reshape" in op else ramp(1, 1)
    program = mo.compile(load(model))
    with raises(ValueError, r"more than 2\*\*62 elements"):
        program(x, ints(2**32, 2**32))


# Files


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "has no graph with outputs"),
        (b"func.func @main() {}", "cannot be read as a binary ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "cannot be read as a binary ONNX model"),
        (sums().SerializeToString()[:60], "cannot be read as a binary ONNX model"),
    ],
    ids=["empty", "IR", "pointer", "cut short"],
)
def test_a_file_that_is_no_model(contents, message):
    Path("m.onnx").write_bytes(contents)
    with raises(ValueError, f"m.onnx {message}"):
        load("m.onnx")
    with raises(ValueError, message):
        load(contents)


def test_what_is_no_file():
    for path in ("missing.onnx", "."):
        with raises(ValueError, f"{path} cannot be read"):
            load(path)
    with raises(TypeError, "is a GraphProto; expected a ModelProto, a path or bytes"):
        load(sums().graph)


def save_apart():
    Path("sub").mkdir()
    onnx.save(sums(), "sub/m.onnx", save_as_external_data=True, location="m.bin", size_threshold=0)


def test_external_data_is_read_from_beside_the_model():
    save_apart()
    assert_same(mo.compile(load("sub/m.onnx"))(X), SUMS)
    with raises(ValueError, "tensor 'bias': its data is in another file; pass the model's path"):
        load(Path("sub/m.onnx").read_bytes())


def test_external_data_that_is_short_missing_or_outside_the_folder():
    save_apart()
    Path("m.bin").write_bytes(data := Path("sub/m.bin").read_bytes())
    Path("sub/m.bin").write_bytes(data[:-4])
    with raises(ValueError, "sub/m.onnx: its external data cannot be read: .*bias"):
        load("sub/m.onnx")
    Path("sub/m.bin").unlink()
    with raises(ValueError, "its external data cannot be read: .*m.bin"):
        load("sub/m.onnx")
    model = onnx.load("sub/m.onnx", load_external_data=False)
    model.graph.initializer[-1].external_data[0].value = "../m.bin"
    Path("sub/m.onnx").write_bytes(model.SerializeToString())
    with raises(ValueError, "its external data cannot be read: .*outside"):
        load("sub/m.onnx")


# Names


@pytest.mark.parametrize("name", ['") } func.func @evil() {\n// -----\n\\00\0%s{0}', "größe 長"])
def test_names_stay_text(name, capsys):
    node = helper.make_node("Add", [name, f"{name}2"], [f"{name}3"], name)
    a, b, y = (
        helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, [each])
        for each in (*node.input, *node.output)
    )
    model = helper.make_model(helper.make_graph([node], name, [a, b], [y]))
    program = mo.compile(module := load(model))
    assert len(module.body.operations) == 1
    assert_same(program(X[0], X[1]), X[0] + X[1])
    with pytest.raises(mo.Error) as caught:
        program(ramp(2), ramp(3))
    assert f"Add {name!r}: dims of 2 and 3" in str(caught.value)
    assert_same(Backend.run_model(model, {name: X[0], f"{name}2": X[1]})[f"{name}3"], X[0] + X[1])
    onnx.save(model, "m.onnx")
    assert opt.main(["m.onnx", "--split-input-file"]) == 0
    assert_same(mo.compile(capsys.readouterr().out)(X[0], X[1]), X[0] + X[1])


# The commands


def test_run_takes_a_model():
    onnx.save(sums(), "m.onnx")
    np.save("x.npy", X)
    assert run.main(["m.onnx", "x.npy", "-o", "y.npy"]) == 0
    assert_same(np.load("y.npy"), SUMS)


def test_opt_prints_a_model_and_runs_passes_on_it(capsys):
    onnx.save(sums(), "m.onnx")
    assert opt.main(["m.onnx"]) == 0
    assert capsys.readouterr().out.strip() == str(load("m.onnx")).strip()
    assert opt.main(["m.onnx", "--mlirops-expand"]) == 0
    assert '"mlirops.scan"' not in (text := capsys.readouterr().out) and "linalg.generic" in text


@pytest.mark.parametrize("command", [opt, run])
def test_a_command_ends_with_a_message(command, capsys, monkeypatch):
    onnx.save(parse("(float[2] x) => (float[2] y) {z = Erf(x) y = Softmax(z)}"), "m.onnx")
    assert command.main(["m.onnx"]) == 1
    assert "not supported:\n  Erf: 'z'\n  Softmax: 'y'" in capsys.readouterr().err
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert command.main(["m.onnx"]) == 1
    assert "pip install onnx" in capsys.readouterr().err
