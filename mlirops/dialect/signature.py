"""A program's public function: its arrays, and what MLIR's types do not say about them.

`mlirops.dtype` names a dtype that a signless type does not imply, `mlirops.dims` names dims, and
`mlirops.returns` gives the nesting of the results in tuples.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from mlirops import abi, dtypes
from mlirops.dialect.op import is_readable
from mlirops.dialect.require import require
from mlirops.emit import rewrite, tensors, types
from mlirops.emit.context import error_at
from mlirops.errors import ArgumentTypeError

_KEYS = "mlirops.dtype", "mlirops.dims"
IS_SCHEDULE = "transform.with_named_sequence"
_ATTRIBUTES = {"argument": "arg_attrs", "result": "res_attrs"}


def functions(module: ir.Module) -> list[ir.Operation]:
    return [op for op in rewrite.ops_of(module.body) if op.name == "func.func"]


def public_functions(module: ir.Module) -> list[ir.Operation]:
    return [
        f for f in functions(module) if rewrite.attribute(f, "sym_visibility") in (None, "public")
    ]


def annotate(function: ir.OpView, role: str, arrays: Sequence[abi.ArrayType]) -> None:
    """Records what `read` needs. `role` is "argument" or "result"."""

    def metadata(array: abi.ArrayType) -> ir.Attribute:
        found: dict[str, rewrite.Mark] = {}
        if types.default_dtype(types.storage(array.dtype)) != array.dtype:
            found["mlirops.dtype"] = array.dtype.name
        if any(isinstance(dim, str) for dim in array.shape):
            found["mlirops.dims"] = [dim if isinstance(dim, str) else "" for dim in array.shape]
        return ir.DictAttr.get({key: rewrite.to_attribute(entry) for key, entry in found.items()})

    function.attributes[_ATTRIBUTES[role]] = ir.ArrayAttr.get([metadata(array) for array in arrays])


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
    all_metadata = rewrite.attribute(function, _ATTRIBUTES[role])
    metadata = {}
    for each in all_metadata[number] if all_metadata else []:
        if each.name in _KEYS and is_readable(each.attr):
            metadata[each.name] = rewrite.plain(each.attr)
        elif each.name.startswith(("mlirops.", "bufferization.")):
            raise fail(f"has '{each.name}' = {each.attr}; expected text in {' or '.join(_KEYS)}")
    if "mlirops.dtype" in metadata:
        try:
            dtype = dtypes.resolve(str(metadata["mlirops.dtype"]), "its 'mlirops.dtype'")
        except ArgumentTypeError as error:
            raise fail(f"is wrong: {error}") from None
        if types.storage(dtype) != types.element_of(type_):
            raise fail(f"has type {type_}, which cannot hold {dtype}")
    names = metadata.get("mlirops.dims", [""] * len(sizes))
    if not isinstance(names, list) or [type(name) for name in names] != [str] * len(sizes):
        raise fail(f"needs {len(sizes)} strings in 'mlirops.dims'")
    shape = [name or None if size == types.DYNAMIC else size for size, name in zip(sizes, names)]
    return abi.ArrayType(dtype, tuple(shape))


def _leaves(nesting: object) -> list[object]:
    return (
        [x for item in nesting for x in _leaves(item)] if isinstance(nesting, list) else [nesting]
    )


def default_nesting(results: int) -> int | list[int]:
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
    nesting: object = default_nesting(len(results))
    if "mlirops.returns" in function.attributes:
        given = function.attributes["mlirops.returns"]
        nesting = rewrite.plain(given) if is_readable(given) else None
    if repr(_leaves(nesting)) != repr(numbers):  # as text, since 0 == 0.0 == False
        raise error_at(function, f"'mlirops.returns' must nest the numbers {numbers}, in order")
    return abi.Signature(rewrite.attribute(function, "sym_name"), arguments, results, nesting)


def require_named_dims(function: ir.Operation) -> None:
    """Emits checks that dims with one name have one size."""
    signature, block = read(function), rewrite.body(function)
    dims = [
        (name, number, axis)
        for number, array in enumerate(signature.arguments)
        for axis, name in enumerate(array.shape)
        if isinstance(name, str)
    ]
    first: dict[str, tuple[int, int]] = {}
    with rewrite.before(block.operations[0]):
        for name, number, axis in dims:
            other, other_axis = first.setdefault(name, (number, axis))
            if (other, other_axis) != (number, axis):
                size = tensors.dim(block.arguments[number], axis)
                expected = tensors.dim(block.arguments[other], other_axis)
                require(
                    size.eq(expected),
                    *(f"{signature.name}: dim {axis} of argument {number} is ", size),
                    *("; expected ", expected, f", the size of {name!r} in argument {other}"),
                )
