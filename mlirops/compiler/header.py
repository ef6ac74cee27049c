"""The C header of an exported program. It declares what `runtime.standalone` defines."""

from __future__ import annotations

import re
import textwrap
import urllib.parse

from mlirops import abi, dtypes
from mlirops.runtime import cpus, llvm, standalone

# Each C type that is not the dtype's name with _t, and what the type does not say.
_ELEMENTS = {
    "bool": ("bool", ""),
    "float16": ("uint16_t", ", as bits"),
    "bfloat16": ("uint16_t", ", as bits"),
    "float32": ("float", ""),
    "float64": ("double", ""),
    "complex64": ("float", ", as pairs of real and imaginary parts"),
    "complex128": ("double", ", as pairs of real and imaginary parts"),
}

_MEANINGS = {
    "value": "a shape or a value that the program does not accept",
    "index": "an index outside its dim",
    "memory": "an array that does not fit in memory",
    "device": "a check of the program's own that blames a device",
    "overflow": "a number that does not fit in its type",
    "division": "a Python number that is divided by 0",
    "cpu": "a CPU that lacks a feature above",
    "float": "arithmetic that np.errstate asked to raise for",
}

_TEMPLATE = """\
/* The program "{name}", exported by mlirops. Link its object with -lm -pthread.
 *
 * The object is for {triple}, and is tuned for {cpu}.
 * A call returns MLIROPS_CPU_ERROR on a CPU that lacks any of these features, as LLVM names them:
{features}
 */

#include <stdbool.h>
#include <stdint.h>

#ifndef MLIROPS_STATUS
#define MLIROPS_STATUS
typedef struct {{ char message[{message_bytes}]; }} MliropsError;
#endif

/* Macros, which may be repeated: the header of another release may have fewer of them. */
#define MLIROPS_OK 0
{statuses}

{structs}#ifdef __cplusplus
extern "C" {{
#endif

/* Runs the program. Any number of threads may call it at once.
 *
{arrays}
 *
 * Arrays are contiguous, in row-major order. The call fills in each result; pass its data
 * to free() when you are done with it. It returns MLIROPS_OK, or else the kind of failure.
 * Then every result's data is NULL, and `error`, unless it is NULL, says what went wrong.
 */
int64_t {symbol}(
    {parameters});

/* Sets how many threads may work on one call. Results do not depend on it. The default is
 * MLIROPS_NUM_THREADS, or OMP_NUM_THREADS, or the number of CPUs that the caller may use,
 * within the process's CPU quota. This function runs on any CPU.
 */
void {symbol}{set_threads}(int64_t n);

#ifdef __cplusplus
}}
#endif
"""


def symbol_for(name: str) -> str:
    """The prefix keeps it apart from C's keywords, from `main`, and from libc's `select`."""
    return "_".join(["mlirops", *(re.findall("[A-Za-z0-9]+", name) or ["program"])])


def _inert(text: str) -> str:
    """Nothing in it can end a comment or a line."""
    return urllib.parse.quote(text, safe=" ")


def _stored(array: abi.ArrayType) -> str:
    return "int64" if dtypes.is_time(array.dtype) else array.dtype.name


def _element(array: abi.ArrayType) -> tuple[str, str]:
    return _ELEMENTS.get(_stored(array), (f"{_stored(array)}_t", ""))


def _struct_name(array: abi.ArrayType) -> str:
    return f"Mlirops{_stored(array).capitalize()}Rank{len(array.shape)}"


def _struct(array: abi.ArrayType) -> str:
    """Programs share it, so that their headers can be included together."""
    guard = f"MLIROPS_{_stored(array).upper()}_RANK_{len(array.shape)}"
    shape = f" int64_t shape[{len(array.shape)}];" if array.shape else ""
    definition = f"typedef struct {{ {_element(array)[0]} *data;{shape} }} {_struct_name(array)};"
    return f"#ifndef {guard}\n#define {guard}\n{definition}\n#endif\n\n"


def _argument(name: str, array: abi.ArrayType) -> str:
    shape = f", const int64_t {name}_shape[{len(array.shape)}]" if array.shape else ""
    return f"const {_element(array)[0]} *{name}{shape}"


def _remark(name: str, array: abi.ArrayType) -> str:
    dims = ", ".join("?" if dim is None else _inert(str(dim)) for dim in array.shape)
    return f" *   {name}: ({dims}) of {array.dtype.name}{_element(array)[1]}"


def text(signature: abi.Signature, symbol: str, cpu: cpus.Cpu) -> str:
    arguments = {f"argument{n}": array for n, array in enumerate(signature.arguments)}
    results = {f"result{n}": array for n, array in enumerate(signature.results)}
    parameters = [_argument(*each) for each in arguments.items()]
    parameters += [f"{_struct_name(array)} *{name}" for name, array in results.items()]
    features = textwrap.fill(" ".join(cpu.features) or "none", 90, break_on_hyphens=False)
    statuses = [
        f"#define MLIROPS_{kind.upper()}_ERROR {number} /* {_MEANINGS[kind]} */"
        for kind, number in standalone.STATUSES.items()
    ]
    return _TEMPLATE.format(
        name=_inert(signature.name),
        triple=llvm.host().triple,
        cpu=cpu.name,
        features=textwrap.indent(features, " *   "),
        statuses="\n".join(statuses),
        message_bytes=standalone.MESSAGE_BYTES,
        structs="".join(dict.fromkeys(map(_struct, signature.results))),
        arrays="\n".join(_remark(*each) for each in (arguments | results).items()),
        symbol=symbol,
        parameters=",\n    ".join([*parameters, "MliropsError *error"]),
        set_threads=standalone.SET_THREADS,
    )
