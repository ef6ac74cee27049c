"""Mutates valid programs and schedules. Each mutant must give results or an `mo.Error`.

`python -m tests.mutants FIRST COUNT` tries the mutants with those seeds, each in a child process,
and prints the faults and a tally. `python -m tests.mutants SEED` prints one, and tries it in place.
"""

import collections
import faulthandler
import functools
import os
import random
import re
import resource
import signal
import sys
import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np

import mlirops as mo
from benchmarks import workloads
from mlirops import dialect
from mlirops.compiler import sandbox
from mlirops.emit.context import parse
from mlirops.passes import driver
from mlirops.passes.common import schedule

ROOT = Path(__file__).parents[1]
OUTCOMES = "fault", "refused", "raised", "ran"

# Valid programs


def _built(function, *arguments):
    declared = [mo.Tensor([None] * rank, dtype) for rank, dtype in arguments]
    return lambda: str(mo.build(function, *declared))


def _workload(name):
    given = workloads.arguments(name, 0.01)
    arrays = {key: x for key, x in given.items() if isinstance(x, np.ndarray)}

    def function(*traced):
        return workloads.ours(name).__wrapped__(**given | dict(zip(arrays, traced)))

    return _built(function, *((x.ndim, x.dtype) for x in arrays.values()))()


def _affine(a, b):
    return a[0] * b[0], a[1] * b[0] + b[1]


_OPS = [
    _built(lambda x: mo.cumsum(x, 1, include_initial=True, reverse=True), (3, "uint8")),
    _built(lambda x: mo.logcumsumexp(x, 0), (1, "float16")),
    _built(lambda *x: mo.scan(_affine, x, 1, return_reduction=True), *[(2, "int32")] * 2),
    _built(lambda t, s: mo.searchsorted(t, t, sorter=s), (1, "float64"), (1, "int32")),
    _built(mo.digitize, (2, "float32"), (1, "float32")),
    _built(lambda x, at: mo.gather_nd(x, (at,), bounds="fill"), (2, "float32"), (1, "int64")),
    _built(lambda x, at: mo.scatter_nd(x, (at,), x, "add"), (2, "float32"), (1, "uint8")),
    _built(mo.collapse_sum_like, (2, "float32"), (2, "float32")),
    _built(mo.argwhere, (2, "complex64")),
    _built(mo.compress, (1, "bool"), (2, "float64")),
    _built(mo.get_valid_counts, (3, "float32")),
    _built(lambda x: mo.argsort(x, 0), (1, "int16")),
    _built(lambda x: np.concatenate([x[::-1].T.ravel(), x[1:, 0] // 3]), (2, "int64")),
    _built(lambda x: np.exp(x).reshape(-1, 1).max(0), (2, "float32")),
]
_FILES = sorted([*ROOT.glob("test/lit/Inputs/*.mlir"), *ROOT.glob("examples/*.mlir")])
_PROGRAMS = [
    *_OPS,
    *(file.read_text for file in _FILES),
    *(functools.partial(_workload, name) for name in workloads.NAMES),
]


@functools.cache
def _program(number):
    return re.sub(r"//.*\n", "", _PROGRAMS[number]())


@functools.cache
def _default_schedule(number):
    with dialect.context():
        module = parse(_program(number))
        driver.run(module, driver.until_scheduled([]))
        return str(schedule.find(module))


# Mutations. Most keep the syntax, since it is not MLIR's parser that is on trial.

_TOKEN = r'[%^@#!]?[\w.$]+|"[^"\n]*"|->|\S'
_NUMBER = r"(?<![\w%#^.])-?\d+(?![\w.])"
_ELEMENT = r"(?<![a-wyz_])(?:i\d+|b?f\d+|index)\b"
_NUMBERS = [0, 0, 1, 1, 2, 3, 7, 64, 65, 1000, -1, -2, 2**31, 2**32, 2**62, 2**63 - 1, -(2**63)]
_ELEMENTS = "i1 i7 i8 i16 i32 i64 i128 ui8 index f16 bf16 f32 f64 f80 complex<f32>".split()
_VALUES = 'unit true 0 1 -1 2.5 "" "add" [] [0] [[1]] {} f32 @f dense<1>:tensor<2xi8>'.split()
_ATTRIBUTES = """axis exclusive reverse identity neutral regroup side unsigned bounds batch_dims
    unordered split descending id_index score_index message error mlirops.variant mlirops.scan
    mlirops.map mlirops.kernel mlirops.returns mlirops.sum mlirops.variants""".split()
_KIN = [
    [f"arith.{name}" for name in "addi subi muli divsi divui remsi shli shrsi maxsi minui".split()],
    [f"arith.{name}" for name in "addf mulf divf remf maximumf minnumf".split()],
    [f"math.{name}" for name in "exp log1p sin cos absf sqrt erf tanh".split()],
    [f"mlirops.{name}" for name in "scan sort argwhere compress gather_nd searchsorted".split()],
    ['"parallel"', '"reduction"'],
    ["d0", "d1", "d2", "0", "d0 + 1", "d0 * 2", "d0 floordiv 2"],
    ["eq", "ne", "slt", "sge", "ult", "ule"],
]


def _one(pattern, change):
    def mutate(text, rng):
        if not (found := list(re.finditer(pattern, text))):
            return text
        at = rng.choice(found)
        return text[: at.start()] + str(change(at, rng)) + text[at.end() :]

    return mutate


def _everywhere(pattern, change):
    """A type that changes in one place only is refused by the parser."""

    def mutate(text, rng):
        if not (found := list(re.finditer(pattern, text))):
            return text
        at = rng.choice(found)
        new = change(at, rng)
        return re.sub(pattern, lambda each: new if each[0] == at[0] else each[0], text)

    return mutate


def _another(pattern):
    return _one(pattern, lambda at, rng: rng.choice(re.findall(pattern, at.string)))


def _earlier_value(at, rng):
    return rng.choice(re.findall(r"%\w+", at.string[: at.end()])[-8:])


def _other_shape(at, rng):
    dims = re.findall(r"(\?|\d+)x", at[0])
    place, size = rng.randint(0, len(dims)), rng.choice(["?", 0, 1, 1, 2, 3, 2**31, 2**62])
    dims[place : place + rng.choice([0, 1, 1, 1])] = [size] * rng.choice([0, 1, 1, 1])
    return "tensor<" + "".join(f"{each}x" for each in dims)


def _kin(at, rng):
    return rng.choice(next(family for family in _KIN if at[0] in family))


def _lines(text, rng):
    lines = text.splitlines()
    one, other = (rng.randrange(len(lines)) for _ in range(2))
    near = max(one - 1, 0)
    match rng.choice(["drop", "repeat", "swap", "move"]):
        case "drop":
            del lines[one]
        case "repeat":
            lines.insert(one, re.sub(r"^(\s*%)", r"\1again", lines[one]))
        case "swap":
            lines[one], lines[near] = lines[near], lines[one]
        case "move":
            lines.insert(other, lines.pop(one))
    return "\n".join(lines)


def _attribute(_, rng):
    return f"{rng.choice(_ATTRIBUTES)} = {rng.choice(_VALUES)}, "


_numbers = _one(_NUMBER, lambda at, rng: rng.choice([*_NUMBERS, int(at[0]) + 1, int(at[0]) - 1]))
_operands = _one(r"(?<=[(\[,\w] |.[(\[])%\w+", _earlier_value)
_OF_ANY = [
    _one(_TOKEN, lambda at, rng: rng.choice(["", at[0] * 2])),
    _another(_TOKEN),
    _lines,
    _lines,
    *[_numbers, _operands] * 3,
    _one(r'(?<== )("[^"\n]*"|\[[^\[\]]*\]|[\w.]+ : \w+)', lambda _, rng: rng.choice(_VALUES)),
    _one(r"(?<= \{)(?=[a-z])", _attribute),
    _one(r"(?<=[{ ])[a-z_.]+( = [^,{}\[\]\n]+)?, ", lambda *_: ""),
    _another(r'"[\w.]+"(?!\()'),
]
_OF_PROGRAMS = [
    *_OF_ANY,
    *[_everywhere(_ELEMENT, lambda _, rng: rng.choice(_ELEMENTS))] * 2,
    *[_everywhere(r"tensor<(?:(?:\?|\d+)x)*", _other_shape)] * 3,
    *[_one("|".join(rf"(?<!\w){re.escape(n)}(?!\w)" for k in _KIN for n in k), _kin)] * 2,
]


class Mutant(NamedTuple):
    text: str
    schedule: str | None


def mutant(seed):
    rng = random.Random(seed)
    number = rng.randrange(len(_PROGRAMS))
    of_schedule = rng.random() < 0.3
    text = valid = _default_schedule(number) if of_schedule else _program(number)
    while text == valid or rng.random() < 0.2:
        text = rng.choice(_OF_ANY if of_schedule else _OF_PROGRAMS)(text, rng)
    return Mutant(_program(number), text) if of_schedule else Mutant(text, rng.choice([None, ""]))


# Trials


def _small_inputs(program, length):
    rng = np.random.default_rng(length)
    for dtype, declared in program._signature.arguments:
        shape = [n if isinstance(n, int) and n < 99 else length for n in declared]
        yield rng.integers(0, max(length // 2, 2), shape).astype(dtype)


def outcome(given):
    try:
        program = mo.compile(given.text, schedule=given.schedule)
    except mo.CompileError:
        return "refused"
    best = "raised"
    for length in (0, 1, 3, 37):
        try:
            program(*_small_inputs(program, length))
            best = "ran" if length else best
        except mo.Error:
            pass
    return best


def _outcome_apart(given):
    """A rehearsal takes long, and changes nothing for a mutant that does not crash without it."""
    found = _outcome_in_child(given, rehearsed=False)
    if found in OUTCOMES:
        return found
    again = _outcome_in_child(given, rehearsed=True)
    return "refused_by_rehearsal" if again == "refused" else again


def _outcome_in_child(given, rehearsed):
    """The limits end a child that hangs or grows without bound."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return OUTCOMES[status - 100] if status > 100 else f"fault (exit status {status})"
    try:
        if not rehearsed:
            sandbox.rehearse = lambda _: None
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + (2 << 30),) * 2)
        faulthandler.register(signal.SIGPROF, chain=True)
        signal.setitimer(signal.ITIMER_PROF, 30)
        signal.alarm(600)
        os._exit(100 + OUTCOMES.index(outcome(given)))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(100)


def main(first, count=None):
    os.environ["MLIROPS_CACHE_MIB"] = "0"
    faulthandler.enable()
    if count is None:
        given = mutant(first)
        print(given.text, given.schedule or "", sep="\n", flush=True)
        return print(outcome(given))
    mo.compile("func.func @f() { return }")  # so that no child compiles the runtime
    tally = collections.Counter()
    for seed in range(first, first + count):
        found = _outcome_apart(mutant(seed))
        tally[found.split()[0]] += 1
        if found.startswith("fault"):
            print(f"seed {seed}: {found}", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
