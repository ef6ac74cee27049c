"""The commands as processes: archives, pipes, outputs that fail, and input that crashes MLIR."""

import io
import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, linux_only, raises

import mlirops as mo
from mlirops import dialect
from mlirops.emit.context import parse
from mlirops.tools import npy, opt, run

SWAP = """// é
func.func @swap(%x: tensor<?xi64>, %y.1: tensor<?xi64>,
                %z: tensor<?xi64>) -> (tensor<?xi64>, tensor<?xi64>, tensor<?xi64>) {
  return %z, %y.1, %x : tensor<?xi64>, tensor<?xi64>, tensor<?xi64>
}"""
X, Y, Z = np.arange(1 << 16), np.arange(2), np.arange(3)  # X is more than a pipe holds
RUN, OPT = ([sys.executable, "-m", tool.__name__] for tool in (run, opt))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.mlir").write_text(SWAP, "utf-8")
    np.savez("all.npz", X, Y, Z)


def saved(*arrays, save=np.save):
    file = io.BytesIO()
    for array in arrays:
        save(file, array)
    return file.getvalue()


def results_of(*words):
    assert run.main([*words, "-o", "out.npz"]) == 0
    with np.load("out.npz") as archive:
        return tuple(archive[f"arr_{n}"] for n in range(len(archive)))


def command(words, given=b"", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(words, input=given, timeout=300, **options)


@pytest.mark.parametrize(
    ("unnamed", "named"),
    [
        ([X, Y, Z], {}),
        ([], {"z": Z, "x": X, "y.1": Y}),
        ([], {"c": X, "b": Y, "a": Z}),
        ([], {"z": Z, "b": X, "a": Y}),
        ([X, Y], {"last": Z}),
        ([Y, Z], {"x": X}),
    ],
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_arguments_by_name_or_else_in_order(save, unnamed, named):
    save("given.npz", *unnamed, **named)
    assert_same(results_of("f.mlir", "given.npz"), (Z, Y, X))


def test_files_of_both_kinds_whatever_they_are_called():
    Path("x.npz").write_bytes(saved(X))
    with open("rest", "wb") as file:
        np.savez(file, z=Z, other=Y)
    assert_same(results_of("f.mlir", "x.npz", "rest"), (Z, Y, X))


def test_an_archive_keeps_many_arrays_in_order_and_bfloat16():
    arrays = tuple(np.array(n, ml_dtypes.bfloat16) for n in range(12))
    npy.write(["many.NPZ"], arrays)
    assert_same(tuple(array for _, array in npy.read("many.NPZ")), arrays)


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
@pytest.mark.parametrize("is_archive", [False, True])
def test_from_a_pipe_to_a_pipe(path, is_archive):
    given = Path("all.npz").read_bytes() if is_archive else saved(X, Y, Z)
    outputs = ["-o", "-"] if path == "-" else ["-o", "/dev/stdout"] * 3
    done = command([*RUN, "f.mlir", path, *outputs], given)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout == saved(Z, Y, X)
    assert sorted(os.listdir()) == ["all.npz", "f.mlir"]


def test_a_model_from_a_pipe_takes_its_inputs_by_name():
    onnx = pytest.importorskip("onnx")
    header = '<ir_version: 8, opset_import: ["" : 18]>'
    graph = "g (int64[2] a, int64[2] b) => (int64[2] c) {c = Sub(a, b)}"
    model = onnx.parser.parse_model(header + graph).SerializeToString()
    np.savez("given.npz", b=Y, a=Y * 5)
    assert command([*RUN, "-", "given.npz"], model).stdout == b"[0 4]\n"


def test_one_schedule_from_a_pipe_serves_every_part(monkeypatch, capsys):
    Path("f.mlir").write_text("func.func @f() { return }\n// -----\nfunc.func @g() { return }")
    schedule = mo.compile(SWAP).stages["schedule"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(schedule.encode())))
    assert opt.main(["f.mlir", "--split-input-file", "--schedule", "-"]) == 0
    assert capsys.readouterr().out.count("@__transform_main") == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("- -", "2 inputs are standard input"),
        ("f.mlir - --schedule /dev/stdin", "2 inputs are standard input"),
        ("f.mlir all.npz all.npz", "got 6 arguments; expected 3"),
        ("f.mlir all.npz -o old -o new -o ./old", "old twice"),
        ("f.mlir all.npz -o old -o new -o absent/new", "No such file or directory: 'absent/new'"),
        ("f.mlir all.npz -o old -o new -o .", "Is a directory"),
        pytest.param("f.mlir all.npz -o old -o new -o /dev/full", "No space", marks=linux_only),
        ("f.mlir old", "old is not a .npy file of numbers: expected what np.save or np.savez"),
        ("f.mlir /dev/null", "is not a .npy file of numbers: it is empty"),
    ],
)
def test_a_failure_changes_no_file(words, message, capsys):
    Path("old").write_text("1, 2, 3, 4")
    assert run.main(words.split()) == 1
    assert message in capsys.readouterr().err
    assert Path("old").read_text() == "1, 2, 3, 4"
    assert sorted(os.listdir()) == ["all.npz", "f.mlir", "old"]


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_named(save):
    whole = saved(Z, save=save)
    for end in range(len(whole)):
        Path("cut").write_bytes(whole[:end])
        with raises(ValueError, "^cut is not an? .np[yz] file"):
            npy.read("cut")
    refused = 0
    for place in range(len(whole)):
        for byte in (0, 12, 14, 0x39, 0xFF):
            Path("changed").write_bytes(whole[:place] + bytes([byte]) + whole[place + 1 :])
            try:
                found = npy.read("changed")
            except mo.Error:
                refused += 1
            else:  # only an archive has a checksum
                assert save is np.save or all(np.array_equal(x, Z) for _, x in found)
    assert refused > len(whole)


def test_an_output_keeps_its_link_and_its_mode():
    Path("kept").touch(0o600)
    Path("link").symlink_to("kept")
    assert opt.main(["f.mlir", "-o", "link"]) == 0
    assert "@swap" in Path("kept").read_text() and Path("kept").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("words", [[*RUN, "f.mlir", "all.npz"], [*OPT, "f.mlir"]])
def test_a_reader_that_has_left_ends_it_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = command(words, stdout=pipe)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


@linux_only
def test_a_full_disk_is_an_error():
    with open("/dev/full", "wb") as full:
        done = command([*OPT, "f.mlir"], stdout=full)
    assert done.returncode == 1
    assert done.stderr == b"mlirops-opt: error: [Errno 28] No space left on device\n"


@linux_only
def test_unbuffered_output_that_is_cut_short_is_an_error():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    variables = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    with open("out", "wb") as file:
        done = command([*OPT, "f.mlir"], stdout=file, env=variables, preexec_fn=limit_files)
    assert done.returncode == 1 and b"File too large" in done.stderr


def test_opt_survives_text_that_crashes_mlir():
    text = b"""func.func @f(%x: tensor<?x1xf32>) {
        tensor.collapse_shape %x [[0, 9223372036854775807]] : tensor<?x1xf32> into tensor<?xf32>
        return }"""
    done = command(OPT, text)
    assert done.returncode == 1 and b"<stdin>: error: MLIR crashes on this input" in done.stderr


def test_compile_survives_a_parsed_module_that_crashes_mlir():
    built = mo.build(lambda x: mo.cumsum(x, 1), mo.Tensor([None, None]))
    default = mo.compile(built).stages["schedule"]
    tiling = r"(%\w+, %\w+ = \S+tile_using_forall \S+ tile_sizes) \[\d+\] : \(!transform.any_op"
    zero = r"%zero = transform.param.constant 0 : i64 -> !transform.param<i64>\n"
    by_zero = r"\1 [%zero] : (!transform.any_op, !transform.param<i64>"
    schedule = re.sub(tiling, zero + by_zero, default, count=1)
    with dialect.context():
        module = parse(str(built).rstrip().removesuffix("}") + schedule + "}")
    with raises(mo.CompileError, "MLIR crashes"):
        mo.compile(module)


@pytest.mark.parametrize("pause", [0, 1])  # after the fork, so that the signal comes at once
def test_opt_takes_its_child_along_when_it_is_ended(pause):
    code = f"""import os, sys, time
from mlirops.tools import opt
os.register_at_fork(after_in_parent=lambda: time.sleep({pause}))
sys.exit(opt.main())"""
    command = [sys.executable, "-c", code, "slow"]
    os.mkfifo("slow")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, open("slow", "wb"):
        process.terminate()
        assert process.communicate(timeout=60)[0] == b""  # which waits for both
    assert process.returncode == 128 + signal.SIGTERM
