"""The dialect and its passes as a part of someone else's compiler."""

import numpy as np
import pytest
from mlir import ir
from support import assert_same, raises, run_python

import mlirops as mo
from mlirops import dialect, passes
from mlirops.passes import pipeline
from mlirops.tools import opt, run

THEIRS = """
module attributes {their.flag} {
  func.func private @outside(tensor<?xf32>) -> tensor<?xi1>
  func.func private @compress() { return }
  func.func @main(%x: tensor<?xf32>, %n: i32) -> (tensor<?xf32>, i32) {
    %exp = tosa.exp %x : (tensor<?xf32>) -> tensor<?xf32>
    %mask = call @outside(%exp) : (tensor<?xf32>) -> tensor<?xi1>
    %unused = arith.addi %n, %n : i32
    %quotient = arith.divsi %n, %n : i32
    %y = affine.for %i = 0 to 2 iter_args(%held = %exp) -> tensor<?xf32> {
      %kept = "mlirops.compress"(%mask, %held) {axis = 0}
        : (tensor<?xi1>, tensor<?xf32>) -> tensor<?xf32>
      affine.yield %kept : tensor<?xf32>
    }
    return %y, %quotient : tensor<?xf32>, i32
  }
}"""
VECTOR, MATRIX = mo.Tensor([None]), mo.Tensor([None, None])
PLACES = mo.Tensor([1, None], "int64")


def parsed(text):
    dialect.load(context := ir.Context())
    dialect.load(context)
    return ir.Module.parse(text, context)


def test_all_else_stays_as_it_is():
    module = parsed(THEIRS)
    before = str(module).splitlines()
    passes.run(module, "builtin.module(mlirops-to-linalg)")
    after = str(module)
    [gone] = (line for line in before if line not in after.splitlines())
    assert "mlirops.compress" in gone and "mlirops" not in after
    assert "call @compress_1(" in after and "cf.assert" in after


@pytest.mark.parametrize("outer", ["builtin.module", "gpu.module @kernels"])
@pytest.mark.parametrize("inner", ['"their.region"() ({ BODY }) : () -> ()', "BODY return"])
def test_inside_ops_that_may_have_symbols_of_their_own(outer, inner, tmp_path):
    body = """%y = "mlirops.searchsorted"(%x, %x) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
              "their.use"(%y) : (tensor<?xi64>) -> ()"""
    steps = inner.replace("BODY", body).removesuffix("return")
    source, result = tmp_path / "a.mlir", tmp_path / "b.mlir"
    source.write_text(
        f"module {{ {outer} {{ func.func @f(%x: tensor<?xf32>) {{ {steps} return }} }} }}"
    )
    flags = "--allow-unregistered-dialect", "--mlirops-to-linalg"
    assert opt.main([str(source), *flags, "-o", str(result)]) == 0
    assert "linalg.generic" in (text := result.read_text()) and "mlirops" not in text


def test_a_module_with_a_bad_op_is_left_whole():
    module = parsed(THEIRS.replace("axis = 0", "axis = 1"))
    before = str(module)
    with raises(mo.CompileError, "'axis' is 1, but the input has rank 1"):
        passes.run(module, "builtin.module(mlirops-to-linalg,cse)")
    assert str(module) == before
    with raises(TypeError, "expected an mlir.ir.Module"):
        passes.run(before, "builtin.module(cse)")


def test_the_names_need_no_import_of_their_own():
    code = "import sys; print('mlir' in sys.modules, mo.dialect.load.__name__, bool(mo.passes.run))"
    assert run_python(code) == "False load True"


def affine(a, b):
    return mo.scan(lambda p, q: (p[0] * q[0], p[1] * q[0] + q[1]), (a, b))[1]


PROGRAMS = {
    "scan of two": (affine, VECTOR, VECTOR),
    "checked scan": (mo.cumsum, mo.Tensor([None], "int32")),
    "search": (mo.digitize, VECTOR, VECTOR),
    "scatter": (lambda x, at, y: mo.scatter_nd(x, at, y * 2, "add"), VECTOR, PLACES, VECTOR),
    "rows": (lambda x, at: mo.scatter_nd(x, at, mo.gather_nd(x, at)), MATRIX, PLACES),
    "sum and selection": (lambda x: x[x > 0].sum(), VECTOR),
}


@pytest.mark.parametrize("whole", pipeline.PIPELINES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_each_stage_goes_on_after_upstreams_clean_up(name, whole):
    text = str(mo.build(*PROGRAMS[name]))
    *stages, _ = pipeline.STAGES["cpu" if whole.endswith("llvm") else "cuda"].values()
    for stage in stages[:-1]:
        module = parsed(text)
        passes.run(module, f"builtin.module({','.join(stage)},canonicalize,cse,symbol-dce)")
        text = str(module)
    passes.run(module := parsed(text), f"builtin.module({whole})")
    assert "llvm.func @_mlir_" in str(module) and "func.func" not in str(module)


def test_a_pipeline_takes_up_an_earlier_stage_but_not_another_targets():
    text = str(mo.build(mo.cumsum, VECTOR))
    whole, resumed = parsed(text), parsed(text)
    passes.run(whole, "builtin.module(mlirops-to-llvm)")
    passes.run(resumed, "builtin.module(mlirops-fuse,mlirops-expand,mlirops-specialize)")
    with raises(mo.CompileError, "a pass of mlirops-to-llvm; it is too late"):
        passes.run(resumed, "builtin.module(mlirops-to-nvvm)")
    with raises(mo.CompileError, "has been through mlirops-specialize"):
        mo.compile(resumed)
    passes.run(resumed := parsed(str(resumed)), "builtin.module(mlirops-to-llvm)")
    assert str(resumed) == str(whole)


def test_our_own_bug_is_not_blamed_on_the_program(monkeypatch):
    monkeypatch.setitem(pipeline.PASSES, "mlirops-specialize", lambda module: [][0])
    with pytest.raises(IndexError):
        passes.run(parsed(str(mo.build(mo.cumsum, VECTOR))), "builtin.module(mlirops-to-llvm)")


def test_bytecode_in_and_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mlir").write_text(text := str(mo.build(mo.cumsum, VECTOR)))
    np.save("x.npy", np.ones(3, "float32"))
    assert opt.main(["a.mlir", "--emit-bytecode", "-o", "a.mlirbc"]) == 0
    assert (
        opt.main(["a.mlirbc", "-o", "b.mlir"])
        == run.main(["a.mlirbc", "x.npy", "-o", "y.npy"])
        == 0
    )
    assert (tmp_path / "b.mlir").read_text().strip() == text.strip()
    assert_same(np.load("y.npy"), np.float32([1, 2, 3]))
    (tmp_path / "cut.mlirbc").write_bytes((tmp_path / "a.mlirbc").read_bytes()[:40])
    assert opt.main(["cut.mlirbc"]) == 1
    assert "cut.mlirbc: error: the bytecode cannot be read" in capsys.readouterr().err


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (3, 37)])
def test_the_plain_expansions_agree_with_the_variants(shape, plain_program):
    x = np.random.default_rng(0).integers(-2, 3, shape).astype("float32")
    assert_same(plain_program(x), whole_ops(x))


def whole_ops(x):
    boxes = mo.get_valid_counts(x[..., None] * np.float32([1, -1]), -1.5)
    sorts = mo.sort(x, 0), mo.argsort(x, descending=True)
    selections = mo.argwhere(x), *mo.nonzero(x), mo.compress(x.sum(1) > 0, x, 0)
    return *boxes, *sorts, *selections, mo.collapse_sum(x.astype("int32"), x.shape[1:])


@pytest.fixture(scope="module")
def plain_program():
    return mo.compile(mo.build(whole_ops, MATRIX), schedule="")


def test_the_formats_of_a_schedule():
    def schedule(attributes):
        return f"""module attributes {{transform.with_named_sequence{attributes}}} {{
          transform.named_sequence @__transform_main(%root: !transform.any_op) {{
            %0 = transform.structured.match attributes {{mlirops.variant = "blocks"}} in %root
              : (!transform.any_op) -> !transform.any_op
            transform.annotate %0 "mlirops.parallel" : !transform.any_op
            transform.yield
          }}
        }}"""

    module = mo.build(np.sum, VECTOR)
    assert mo.compile(module, schedule=schedule(""))(np.ones(5000, "float32")) == 5000
    for version, problem in [(2, "no such variant"), (3, "needs a later release")]:
        with raises(mo.CompileError, problem):
            mo.compile(module, schedule=schedule(f", mlirops.format = {version}"))
