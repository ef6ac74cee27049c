"""The commands on real files: values against NumPy, exit statuses, and hand-written IR."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import exhaustive_but

from mlirops.tools import opt, run

INPUTS = Path(__file__).parents[2] / "test" / "lit" / "Inputs"
CUMSUM, SAMPLE = ((INPUTS / name).read_text() for name in ("cumsum.mlir", "sample.mlir"))
MATRIX = np.arange(120, dtype=np.float32).reshape(3, 40)
ROW = MATRIX[1]


def program(body: str, result: str = "!row") -> str:
    """A function from %x to %y, with some constants and the length %n of %x."""
    return f"""!row = tensor<?xf32>
    func.func @main(%x: !row) -> {result} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      %n = tensor.dim %x, %c0 : !row
      {body}
      return %y : {result}
    }}"""


def scan(of: str, attributes: str = "", results: str = "!row") -> str:
    return f""" "mlirops.scan"({of}) ({{
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        vector.yield %c : f32
      }}) {{axis = 0 {attributes}}} : (!row) -> ({results})
    """


def repeated(op: str, times: int = 2) -> str:
    """A loop that gives the result of `op` back to it as %last."""
    return f"""%times = arith.constant {times} : index
    %y = scf.for %i = %c0 to %times step %c1 iter_args(%last = %x) -> !row {{
      %next = {op}
      scf.yield %next : !row
    }}"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def save(source: str | bytes, *arrays: Any) -> list[str]:
    """Writes the files, and returns their names."""
    Path("f.mlir").write_bytes(source.encode() if isinstance(source, str) else source)
    names = [f"{number}.npy" for number in range(len(arrays))]
    for name, array in zip(names, arrays):
        np.save(name, array)
    return ["f.mlir", *names]


def result_of(source: str | bytes, *arrays: Any) -> Any:
    assert run.main([*save(source, *arrays), "-o", "out"]) == 0
    return np.load("out")


def error_of(words: list[str], capsys: pytest.CaptureFixture[str]) -> str:
    assert run.main(words) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    return printed.err


def test_a_scan_feeds_a_search() -> None:
    keys = np.random.default_rng(0).uniform(0, 4000, (3, 50)).astype(np.float32)
    expected = [np.searchsorted(*pair, side="right") for pair in zip(MATRIX.cumsum(1), keys)]
    assert_array_equal(result_of(SAMPLE, MATRIX, keys), np.array(expected), strict=True)


@pytest.mark.parametrize("array", [np.asfortranarray(MATRIX), MATRIX.astype(">f4"), MATRIX[:, :0]])
def test_any_layout_of_npy_file(array: Any) -> None:
    assert_array_equal(result_of(CUMSUM, array), array.cumsum(1))


def test_bfloat16_survives_a_file() -> None:
    ones = np.ones((2, 9), ml_dtypes.bfloat16)
    found = result_of(CUMSUM.replace("f32", "bf16"), ones).view(ones.dtype)
    assert_array_equal(found.astype(int), ones.astype(int).cumsum(1))


@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (1, 1), (2, 33)])
def test_static_shapes(shape: tuple[int, int]) -> None:
    ones = np.ones(shape, np.float32)
    source = CUMSUM.replace("?x?", "{}x{}".format(*shape))
    assert_array_equal(result_of(source, ones), ones.cumsum(1), strict=True)


def test_a_file_saved_on_windows() -> None:
    source = CUMSUM.replace("\n", "\r\n").encode("utf-8-sig")
    assert_array_equal(result_of(source, MATRIX), MATRIX.cumsum(1))


def test_several_results(capsys: pytest.CaptureFixture[str]) -> None:
    both = "!row, tensor<f32>"
    source = program("%y, %total =" + scan("%x", results=both), f"({both})")
    words = save(source.replace(f"%y : ({both})", f"%y, %total : {both}"), ROW)
    assert run.main([*words, "-o", "sums.npy", "-o", "total.npy"]) == 0
    assert_array_equal(np.load("sums.npy"), ROW.cumsum())
    assert_array_equal(np.load("total.npy"), ROW.sum(), strict=True)
    assert "-o is given 1 times; expected 2" in error_of([*words, "-o", "sums.npy"], capsys)


def test_printing_leaves_nothing_out(capsys: pytest.CaptureFixture[str]) -> None:
    assert run.main(save(CUMSUM, np.ones((1, 2000), np.float32))) == 0
    printed = capsys.readouterr().out.strip("[]\n").split()
    assert [float(number) for number in printed] == list(range(1, 2001))


HAND_WRITTEN = {
    "branch": (
        f"""%long = arith.cmpi sgt, %n, %c1 : index
        %y = scf.if %long -> !row {{
          %sums = {scan("%x", ", reverse")}
          scf.yield %sums : !row
        }} else {{
          scf.yield %x : !row
        }}""",
        ROW[::-1].cumsum()[::-1],
    ),
    "concat": (
        "%twice = tensor.concat dim(0) %x, %x : (!row, !row) -> !row\n%y =" + scan("%twice"),
        np.tile(ROW, 2).cumsum(),
    ),
    "pad": (
        "%padded = tensor.pad %x low[1] high[2] { ^bb0(%i: index): tensor.yield %zero : f32 }"
        ": !row to !row\n%y =" + scan("%padded"),
        np.pad(ROW, (1, 2)).cumsum(),
    ),
    "backward_slice": (
        """%last = arith.subi %n, %c1 : index
        %y = tensor.insert_slice %x into %x[%last] [%n] [-1] : !row into !row""",
        ROW[::-1],
    ),
    "affine_division_by_zero": (
        """%odd = arith.andi %n, %c1 : index
        %size = affine.apply affine_map<()[a, b] -> (a floordiv b)>()[%n, %odd]
        %y = tensor.splat %zero[%size] : !row""",
        np.zeros_like(ROW),
    ),
    "carried_scan": (repeated(scan("%last")), ROW.cumsum().cumsum()),
    "loop_that_never_runs": (repeated(scan("%last"), times=0), ROW),
    "carried_gather_that_shrinks": (
        "%at = arith.constant dense<[[2, -1, 1]]> : tensor<1x3xi8>\n"
        + repeated(
            '"mlirops.gather_nd"(%last, %at) {index_rank = 1} : (!row, tensor<1x3xi8>) -> !row'
        ),
        ROW[[1, 1, -1]],
    ),
    "carried_scatter_into_its_updates": (
        "%first = arith.constant dense<0> : tensor<40x1xi32>\n"
        + repeated(
            """ "mlirops.scatter_nd"(%last, %first, %last) ({
            ^bb0(%a: f32, %b: f32):
              %c = arith.addf %a, %b : f32
              vector.yield %c : f32
            }) {index_rank = 1, index_axis = -1} : (!row, tensor<40x1xi32>, !row) -> !row"""
        ),
        np.r_[ROW[0] + 3 * ROW.sum(), ROW[1:]],
    ),
    "sort_in_a_branch": (
        """%long = arith.cmpi sgt, %n, %c1 : index
        %y = scf.if %long -> !row {
          %sorted = "mlirops.sort"(%x) {axis = 0, descending} : (!row) -> !row
          scf.yield %sorted : !row
        } else {
          scf.yield %x : !row
        }""",
        ROW[::-1],
    ),
    "sum_to_rank_0": (
        """%sum = "mlirops.collapse_sum"(%x) : (!row) -> tensor<f32>
        %total = tensor.extract %sum[] : tensor<f32>
        %y = tensor.splat %total[%c1] : !row""",
        ROW.sum(keepdims=True),
    ),
    "empty_mask": (
        """%mask = tensor.empty() : tensor<0xi8>
        %y = "mlirops.compress"(%mask, %x) {axis = 0} : (tensor<0xi8>, !row) -> !row""",
        ROW[:0],
    ),
}


@pytest.mark.parametrize("name", exhaustive_but(HAND_WRITTEN, *list(HAND_WRITTEN)[::2]))
def test_hand_written_programs(name: str) -> None:
    body, expected = HAND_WRITTEN[name]
    assert_array_equal(result_of(program(body), ROW), expected, strict=True)


@pytest.mark.parametrize(
    ("op", "result", "message"),
    [
        ("tensor.extract_slice %x[1] [%n] [1] : !row to !row", "!row", "out-of-bounds"),
        ("tensor.insert_slice %x into %x[1] [%n] [1] : !row into !row", "!row", "out-of-bounds"),
        ("tensor.insert_slice %x into %x[0] [%c1] [1] : !row into !row", "!row", "source's shape"),
        (
            "tensor.expand_shape %x [[0, 1]] output_shape [%n, %n] : !row into",
            "tensor<?x?xf32>",
            "does not multiply",
        ),
        ("tensor.concat dim(0) %x, %x : (!row, !row) ->", "tensor<7xf32>", "size mismatch"),
    ],
)
def test_a_failed_check_gives_its_line(
    op: str, result: str, message: str, capsys: pytest.CaptureFixture[str]
) -> None:
    body = f"%y = {op}" if result == "!row" else f"%y = {op} {result}"
    error = error_of(save(program(body, result), ROW), capsys)
    assert error.startswith("f.mlir:7:12: error: ") and message in error


@pytest.mark.parametrize(
    ("source", "arrays", "message"),
    [
        (CUMSUM, [], "cumsum: got 0 arguments; expected 1"),
        (CUMSUM, [MATRIX.astype(float)], "argument 0 has dtype float64; expected float32"),
        (CUMSUM, [ROW], "argument 0 has shape (40,)"),
        (CUMSUM, [MATRIX.astype(object)], "0.npy is not a .npy file of numbers"),
        (SAMPLE, [MATRIX, MATRIX[:2]], "dim 0 of `values` is 2; expected 3"),
        (CUMSUM.replace("axis = 1", "axis = 2"), [MATRIX], "f.mlir:2:8: error: 'mlirops.scan'"),
        (CUMSUM.encode("utf-16"), [MATRIX], "f.mlir:1:1: error: the file is not UTF-8"),
        (b"\x08\x0a\x3a\x86", [MATRIX], "or a model whose name ends in .onnx"),
        ("", [], "has the public functions []"),
    ],
    ids=["count", "dtype", "rank", "pickle", "sizes", "verifier", "encoding", "model", "empty"],
)
def test_wrong_input(
    source: str | bytes, arrays: list[Any], message: str, capsys: pytest.CaptureFixture[str]
) -> None:
    assert message in error_of(save(source, *arrays), capsys)


@pytest.mark.parametrize("mark", ["gather", "reduce", "scatter", "lanes = 8"])
def test_a_mark_on_the_wrong_op(mark: str, capsys: pytest.CaptureFixture[str]) -> None:
    body = f"""%y = linalg.generic {{
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]
    }} ins(%x : !row) outs(%x : !row) attrs = {{mlirops.{mark}}} {{
    ^bb0(%e: f32, %old: f32):
      %r = math.absf %e : f32
      linalg.yield %r : f32
    }} -> !row"""
    assert error_of(save(program(body), ROW), capsys).startswith("f.mlir:")


@pytest.mark.parametrize("command", [opt, run], ids=["opt", "run"])
def test_an_error_in_a_schedule_names_its_file(
    command: Any, capsys: pytest.CaptureFixture[str]
) -> None:
    Path("tiles.mlir").write_text("\nnonsense")
    assert command.main([*save(CUMSUM), "--schedule", "tiles.mlir"]) == 1
    assert capsys.readouterr().err.startswith("tiles.mlir:2:1: error: ")


def test_wrong_files_and_options(capsys: pytest.CaptureFixture[str]) -> None:
    words = save(CUMSUM, MATRIX)
    assert "expected 'cpu'" in error_of([*words, "--target", "abacus"], capsys)
    assert "absent.npy" in error_of(["f.mlir", "absent.npy"], capsys)
    assert "out.npy" in error_of([*words, "-o", "absent/out.npy"], capsys)
    whole = Path("0.npy").read_bytes()
    for damaged in (b"", b"1,2,3\n", whole[:-1], whole.replace(b"}", b" ", 1)):
        Path("0.npy").write_bytes(damaged)
        assert "0.npy is not a .npy file" in error_of(words, capsys)


@pytest.mark.parametrize("command", [opt, run], ids=["opt", "run"])
@pytest.mark.parametrize(("source", "status"), [("func.func @f() { return }", 0), ("nonsense", 1)])
def test_exit_status(command: Any, source: str, status: int) -> None:
    words = [sys.executable, "-m", command.__name__, "-"]
    done = subprocess.run(words, input=source, capture_output=True, text=True)
    assert done.returncode == status
    assert [line[:19] for line in done.stderr.splitlines()] == ["<stdin>:1:1: error:"] * status
