"""A program's public function: its arrays, and what MLIR's types do not say about them.

`mlirops.dtype` names a dtype that a signless type does not imply, `mlirops.dims` names dims, and
`mlirops.returns` gives the nesting of the results in tuples.
"""

from __future__ import annotations

import graphlib
from collections.abc import Sequence
from typing import Any

from mlir import ir

from mlirops import abi, dtypes
from mlirops.dialect import size as program_size
from mlirops.dialect.op import is_readable
from mlirops.dialect.require import require
from mlirops.emit import rewrite, tensors, types
from mlirops.emit.context import error_at
from mlirops.errors import ArgumentTypeError

# The dialects whose ops have been made safe to run; see docs/dialect.md.
_RUNNABLE = ("mlirops", "func", "arith", "math", "complex", "tensor", "linalg", "scf", "affine")
_ALSO_RUNNABLE = ("cf.assert", "vector.yield", "builtin.unrealized_conversion_cast")
# Ops of those dialects that have no run-time checks, or no lowering.
_NOT_RUNNABLE = {"func.constant", "func.call_indirect", "tensor.reshape", "tensor.gather"}
_NOT_RUNNABLE |= {"tensor.scatter", "linalg.pack", "linalg.unpack", "linalg.softmax"}
_NOTES = "mlirops.dtype", "mlirops.dims"
IS_SCHEDULE = "transform.with_named_sequence"
_ATTRIBUTES = {"argument": "arg_attrs", "result": "res_attrs"}


def functions(module: ir.Module) -> list[ir.Operation]:
    return [op for op in rewrite.ops_of(module.body) if op.name == "func.func"]


def public_functions(module: ir.Module) -> list[ir.Operation]:
    return [
        f for f in functions(module) if rewrite.attribute(f, "sym_visibility") in (None, "public")
    ]


def annotate(function: Any, role: str, arrays: Sequence[abi.ArrayType]) -> None:
    """Records what `read` needs. `role` is "argument" or "result"."""

    def notes(array: abi.ArrayType) -> ir.Attribute:
        found: dict[str, Any] = {}
        if types.default_dtype(types.storage(array.dtype)) != array.dtype:
            found["mlirops.dtype"] = array.dtype.name
        if any(isinstance(dim, str) for dim in array.shape):
            found["mlirops.dims"] = [dim if isinstance(dim, str) else "" for dim in array.shape]
        return ir.DictAttr.get({key: rewrite.to_attribute(note) for key, note in found.items()})

    function.attributes[_ATTRIBUTES[role]] = ir.ArrayAttr.get([notes(array) for array in arrays])


def _read_array(function: ir.Operation, role: str, number: int, type_: ir.Type) -> abi.ArrayType:
    def fail(problem: str) -> Exception:
        return error_at(function, f"{role} {number} {problem}")

    plain = isinstance(type_, ir.RankedTensorType) and type_.encoding is None
    dtype = types.default_dtype(types.element_of(type_)) if plain else None
    if dtype is None:
        raise fail(
            f"has type {type_}; expected a ranked tensor of signless integers (i8 for bool), "
            "floats or complex numbers"
        )
    sizes = ir.ShapedType(type_).shape
    if len(sizes) > abi.MAX_RANK:
        raise fail(f"has rank {len(sizes)}; at most {abi.MAX_RANK} is supported")
    all_notes = rewrite.attribute(function, _ATTRIBUTES[role])
    notes = {}
    for note in all_notes[number] if all_notes else []:
        if note.name in _NOTES and is_readable(note.attr):
            notes[note.name] = rewrite.plain(note.attr)
        elif note.name.startswith(("mlirops.", "bufferization.")):
            raise fail(f"has '{note.name}' = {note.attr}; expected text in {' or '.join(_NOTES)}")
    if "mlirops.dtype" in notes:
        try:
            dtype = dtypes.resolve(str(notes["mlirops.dtype"]), "its 'mlirops.dtype'")
        except ArgumentTypeError as error:
            raise fail(f"is wrong: {error}") from None
        if types.storage(dtype) != types.element_of(type_):
            raise fail(f"has type {type_}, which cannot hold {dtype}")
    names = notes.get("mlirops.dims", [""] * len(sizes))
    if not isinstance(names, list) or [type(name) for name in names] != [str] * len(sizes):
        raise fail(f"needs {len(sizes)} strings in 'mlirops.dims'")
    shape = [name or None if size == types.DYNAMIC else size for size, name in zip(sizes, names)]
    return abi.ArrayType(dtype, tuple(shape))


def _leaves(nesting: Any) -> list[Any]:
    return (
        [x for item in nesting for x in _leaves(item)] if isinstance(nesting, list) else [nesting]
    )


def default_nesting(results: int) -> Any:
    return 0 if results == 1 else list(range(results))


def read(function: ir.Operation) -> abi.Signature:
    type_ = rewrite.attribute(function, "function_type")
    if len(type_.inputs) + len(type_.results) > abi.MAX_ARRAYS:
        raise error_at(function, f"has more than {abi.MAX_ARRAYS} arguments and results")
    arguments, results = (
        tuple(_read_array(function, role, *each) for each in enumerate(group))
        for role, group in zip(_ATTRIBUTES, (type_.inputs, type_.results))
    )
    numbers = list(range(len(results)))
    nesting = default_nesting(len(results))
    if "mlirops.returns" in function.attributes:
        given = function.attributes["mlirops.returns"]
        nesting = rewrite.plain(given) if is_readable(given) else None
    if repr(_leaves(nesting)) != repr(numbers):  # as text, since 0 == 0.0 == False
        raise error_at(function, f"'mlirops.returns' must nest the numbers {numbers}, in order")
    return abi.Signature(rewrite.attribute(function, "sym_name"), arguments, results, nesting)


def verify(module: ir.Module) -> None:
    """Refuses what could not be called, or could take the process down."""
    for name in module.operation.attributes:
        if name.startswith("mlirops."):
            raise error_at(module.operation, f"has '{name}', which no program's module may have")
    for op in rewrite.ops_of(module.body):
        if op.name != "func.func" and IS_SCHEDULE not in op.attributes:
            raise error_at(op, "is outside a function; expected functions and a schedule module")
    for function in public_functions(module):
        read(function)
    callees_first = verify_calls(module)
    for function in functions(module):
        if "\0" in rewrite.attribute(function, "sym_name"):
            raise error_at(function, "has a null byte in its name")
        for op in rewrite.walk(function):
            _verify_runnable(op)
    program_size.verify(callees_first)


def verify_calls(module: ir.Module) -> list[ir.Operation]:
    """Refuses calls that could not all be inlined. Lists each function after its callees."""
    calls: dict[str, list[str]] = {}
    for function in functions(module):
        if not len(function.regions[0].blocks):
            raise error_at(function, "has no body; a program cannot call outside itself")
        called = [rewrite.attribute(call, "callee") for call in rewrite.find(function, "func.call")]
        calls[rewrite.attribute(function, "sym_name")] = called
    symbols = ir.SymbolTable(module.operation)
    try:
        return [
            symbols[name].operation for name in graphlib.TopologicalSorter(calls).static_order()
        ]
    except graphlib.CycleError as cycle:
        raise error_at(symbols[cycle.args[1][0]], "is recursive") from None


def _verify_runnable(op: ir.Operation) -> None:
    if op.name in _NOT_RUNNABLE:
        raise error_at(op, "is not supported in a program")
    if op.name.partition(".")[0] not in _RUNNABLE and op.name not in _ALSO_RUNNABLE:
        raise error_at(op, f"is not allowed in a program; expected ops of {', '.join(_RUNNABLE)}")
    for type_ in (value.type for value in [*op.operands, *op.results]):
        if not isinstance(type_, ir.ShapedType):
            continue
        element = types.element_of(type_)
        storable = element == types.index() or types.default_dtype(element) is not None
        if not (isinstance(type_, ir.RankedTensorType) and storable):
            raise error_at(op, f"uses {type_}; expected ranked tensors, with bools as i8")
        if op.name.startswith(("arith.", "math.")) and op.name != "arith.constant":
            raise error_at(op, "works on whole tensors; expected it inside a linalg.generic")


def require_named_dims(function: ir.Operation) -> None:
    """Emits checks that dims with one name have one size."""
    signature, block = read(function), rewrite.body(function)
    first: dict[str, tuple[int, int]] = {}
    with rewrite.before(block.operations[0]):
        for number, array in enumerate(signature.arguments):
            for axis, name in enumerate(array.shape):
                if isinstance(name, str) and first.setdefault(name, (number, axis)) != (
                    number,
                    axis,
                ):
                    other, other_axis = first[name]
                    size = tensors.dim(block.arguments[number], axis)
                    expected = tensors.dim(block.arguments[other], other_axis)
                    require(
                        size.eq(expected),
                        *(f"{signature.name}: dim {axis} of argument {number} is ", size),
                        *("; expected ", expected, f", the size of {name!r} in argument {other}"),
                    )
