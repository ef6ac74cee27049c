"""Hand-written IR and schedules on the GPU."""

import numpy as np
import pytest
from gpu.memory import counted
from support import assert_same, compiled, exhaustive_but, raises, sample
from tools.test_commands import CUMSUM, HAND_WRITTEN, MATRIX, ROW, program, save

import mlirops as mo
from mlirops.tools import run

pytestmark = pytest.mark.cuda


def generic(body):
    """%y is `body`'s %r for each element %e of %x."""
    return f"""%blank = tensor.empty(%n) : !row
    %y = linalg.generic {{
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]
    }} ins(%x : !row) outs(%blank : !row) {{
    ^bb0(%e: f32, %old: f32):
      {body}
      linalg.yield %r : f32
    }} -> !row"""


LOOPS = {
    "loop over elements": (
        """%y, %sum = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x, %s = %zero)
            -> (!row, f32) {
          %e = tensor.extract %x[%i] : !row
          %next = arith.addf %s, %e : f32
          %u = tensor.insert %next into %t[%i] : !row
          scf.yield %u, %next : !row, f32
        }""",
        ROW.cumsum(),
    ),
    "loop that ends on a value": (
        """%limit = arith.constant 50.0 : f32
        %end = scf.while (%i = %c0) : (index) -> index {
          %e = tensor.extract %x[%i] : !row
          %goes_on = arith.cmpf olt, %e, %limit : f32
          scf.condition(%goes_on) %i : index
        } do {
        ^bb0(%i: index):
          %next = arith.addi %i, %c1 : index
          scf.yield %next : index
        }
        %y = tensor.extract_slice %x[0] [%end] [1] : !row to !row""",
        ROW[ROW < 50],
    ),
    "constant result": (
        """%table = arith.constant dense<[1.0, 2.0, 4.0]> : tensor<3xf32>
        %y = tensor.cast %table : tensor<3xf32> to !row""",
        np.float32([1, 2, 4]),
    ),
    "reduction": (
        """%start = tensor.from_elements %zero : tensor<f32>
        %sum = linalg.reduce { arith.addf } ins(%x : !row) outs(%start : tensor<f32>)
            dimensions = [0]
        %total = tensor.extract %sum[] : tensor<f32>
        %pair = tensor.from_elements %total, %zero : tensor<2xf32>
        %y = tensor.cast %pair : tensor<2xf32> to !row""",
        np.float32([ROW.sum(), 0]),
    ),
    "argument as result": ("%y = tensor.cast %x : !row to !row", ROW),
}


NAMES = [*HAND_WRITTEN, *LOOPS]


@pytest.mark.parametrize("name", exhaustive_but(NAMES, *NAMES[::3]))
def test_hand_written_programs(name):
    body, expected = (HAND_WRITTEN | LOOPS)[name]
    assert_same(mo.compile(program(body), "cuda")(ROW), expected)


def test_checks_inside_a_kernel_raise(reseed):
    body = """%table = arith.constant dense<[5.0, 6.0, 7.0]> : tensor<3xf32>
      %is_number = arith.cmpf ord, %e, %e : f32
      cf.assert %is_number, "found a NaN"
      %whole = arith.fptosi %e : f32 to i64
      %at = arith.index_cast %whole : i64 to index
      %r = tensor.extract %table[%at] : tensor<3xf32>"""
    look_up = mo.compile(program(generic(body)), "cuda")
    x = np.arange(1000, dtype="float32") % 3
    for seed, (bad, message) in enumerate([(3, "bounds"), (-1e9, "bounds"), (np.nan, "a NaN")]):
        reseed(seed)
        with raises(Exception, message):
            look_up(np.where(np.arange(1000) % 300 == 299, np.float32(bad), x))
        assert_same(look_up(x), x + 5)


def test_what_needs_a_library_is_refused():
    with raises(ValueError, "math.erf.* not supported on a GPU"):
        mo.compile(program(generic("%r = math.erf %e : f32")), "cuda")


@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (1, 1), (2, 33), (1, 9000)])
def test_static_shapes(shape):
    x = sample(shape, "float32")
    assert_same(mo.compile(CUMSUM.replace("?x?", "{}x{}".format(*shape)), "cuda")(x), x.cumsum(1))


TWO_LEVELS = """
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %scan = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %rows, %blocks = transform.structured.tile_using_forall %scan tile_sizes [300, 0]
        (mapping = [#gpu.block<x>]) : (!op) -> (!op, !op)
    %row, %threads = transform.structured.tile_using_forall %rows tile_sizes [1, 0]
        (mapping = [#gpu.thread<x>]) : (!op) -> (!op, !op)
    transform.yield
  }
}"""


def test_a_schedule_of_blocks_and_threads():
    scheduled = mo.compile(CUMSUM, "cuda", schedule=TWO_LEVELS)
    for rows in (0, 1, 255, 300, 301, 700):
        x = np.random.default_rng(0).random((rows, 50), "float32")
        assert_same(scheduled(x), x.cumsum(1))
    assert "gpu.barrier" in scheduled.stages["gpu"]


def test_the_reference_has_the_bits_of_the_serial_sum():
    x = np.random.default_rng(0).random((2, 3000), "float32")
    assert_same(mo.compile(CUMSUM, "cuda", schedule="")(x), x.cumsum(1))


def test_a_loop_of_ops_never_waits_for_the_device(emulator):
    looped = mo.compile(program(HAND_WRITTEN["carried_scan"][0]), "cuda")
    done = counted(emulator, looped, ROW)
    assert (done.launches, done.host_waits) == (2, 0)


def test_the_command_runs_on_the_gpu(emulator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = emulator.counters()
    assert run.main([*save(CUMSUM, MATRIX), "--target", "cuda", "-o", "sums.npy"]) == 0
    assert_same(np.load("sums.npy"), MATRIX.cumsum(1))
    assert (emulator.counters() - before).launches == 1


FIRST_FORMAT = """
!op = !transform.any_op
module attributes {mlirops.variants, transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %runs = transform.structured.match attributes {mlirops.variant = "runs"} in %root : (!op) -> !op
    %name = transform.param.constant "as_scheduled" -> !transform.any_param
    transform.annotate %runs "mlirops.name" = %name : !op, !transform.any_param
    transform.yield
  }
}"""


def test_a_schedule_of_format_1_finds_the_forms_that_it_names():
    def both(x, at):
        return mo.cumprod(mo.scatter_nd(x, at, x))

    scheduled = compiled(both, (1, "float32"), (2, "int64"), target="cuda", schedule=FIRST_FORMAT)
    x, at = np.linspace(0.5, 1.5, 99, dtype="float32"), np.arange(99)[None, ::-1]
    assert_same(scheduled(x, at), x[::-1].cumprod())
    assert any(name.startswith("as_scheduled") for name in scheduled._compiled.kernels.names)
