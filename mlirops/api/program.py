"""From a module to something to call."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlirops import dtypes
from mlirops.compiler import packing
from mlirops.compiler.artifacts import Compiled, Source
from mlirops.compiler.on_demand import OnDemand
from mlirops.compiler.store import find_or_compile, text_of
from mlirops.dtypes import Array
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.ops import dispatch, emission
from mlirops.runtime import arrays, libraries
from mlirops.runtime.locks import import_late
from mlirops.trace import operands, options
from mlirops.trace.tracers import Tensor

if TYPE_CHECKING:
    from mlir import ir

_Shape = tuple[int | None, ...]

TARGETS = "cpu", "cuda"
_PICKLE_FORMAT = 1


class Runnable:
    """What `run_as` calls."""

    def __init__(self, compiled: Compiled | OnDemand) -> None:
        self._signature, self._native = compiled.signature, compiled.bind()
        self._target = compiled.source.target if isinstance(compiled, Compiled) else "cpu"

    def _call_slowly(self, arguments: Sequence[object]) -> object:
        """For arguments that the native function does not take as they are."""
        return self._native(*(self._prepare(*each) for each in enumerate(arguments)))

    def _prepare(self, number: int, value: object) -> Array:
        return packing.contiguous(self._checked(number, value))

    def _checked(self, number: int, value: object) -> Array:
        what = f"{self._signature.name}: argument {number}"
        array, (dtype, shape) = arrays.as_array(value, what), self._signature.arguments[number]
        if type(value) in (bool, int, float, complex, list, tuple):
            array = _adopt(array, dtype, what)
        if arrays.is_on_gpu(array) and self._target != "cuda":
            raise ArgumentTypeError(f"{what} is on a GPU; expected a program compiled for 'cuda'")
        if dtypes.of(array, what) != dtype:
            raise ArgumentTypeError(f"{what} has dtype {array.dtype}; expected {dtype}")
        if array.ndim != len(shape):
            raise ArgumentError(f"{what} has shape {array.shape}; expected {shape}")
        return array


class Program(Runnable):
    """Compiled code for every size that its signature allows. `compile` makes one."""

    def __init__(self, compiled: Compiled) -> None:
        super().__init__(compiled)
        self._compiled = compiled

    @functools.cached_property
    def stages(self) -> Mapping[str, str]:
        """The program's text after each stage of the pipeline. The last is assembly or PTX."""
        texts: Mapping[str, str] = import_late("mlirops.compiler.lowering").stages(self._compiled)
        return texts

    @functools.cached_property
    def _shape_function(self) -> Any:
        return import_late("mlirops.compiler.lowering").shape_function(self._compiled.source)

    def result_shapes(self, *input_shapes: Sequence[int | None]) -> Any:
        """The shape of each result, nested as a call returns them, without running anything.

        None is a size that depends on the data, or on one that was given as None. Shapes that a
        call would refuse raise the same error.
        """
        self._check_count(input_shapes)
        shapes = [self._checked_shape(*each) for each in enumerate(input_shapes)]
        results = self._shape_function(self._filled_by_name(shapes))
        return _nest(self._signature.nesting, results, tuple)

    @arrays.refuses_deep("export: an argument")
    def export(
        self, path: str | os.PathLike[str], *, name: str | None = None, cpu: str | None = None
    ) -> tuple[Path, Path]:
        """Writes the object file `path.o` and the C header `path.h`, and returns their paths.

        The C function is `mlirops_` and then `name`, which is the program's own by default.
        `cpu` is one of LLVM's names, such as "x86-64-v3". The default is the CPU that mlirops
        compiles for.
        """
        given = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not isinstance(given, str):
            raise ArgumentTypeError(f"export: `path` is {path!r}; expected a str or a Path")
        if os.path.basename(stem := given.removesuffix(".o")) in ("", ".", "..") or "\0" in stem:
            raise ArgumentError(f"export: `path` is {path!r}; expected the name of a file")
        for option, value in {"name": name, "cpu": cpu}.items():
            if not isinstance(value, str | None):
                raise ArgumentTypeError(f"export: `{option}` is {value!r}; expected a str")
        if (source := self._compiled.source).target != "cpu":
            raise ArgumentError(f"export: the program is for {source.target!r}; expected 'cpu'")
        export = import_late("mlirops.compiler.export").export
        paths: tuple[Path, Path] = export(source, stem, name or self._signature.name, cpu)
        return paths

    def _filled_by_name(self, shapes: list[_Shape]) -> list[_Shape]:
        """A named dim that is given as None takes the size that its name has elsewhere."""
        dims = [list(zip(x.shape, shape)) for x, shape in zip(self._signature.arguments, shapes)]
        named: dict[object, int] = {
            name: size
            for each in dims
            for name, size in each
            if isinstance(name, str) and size is not None
        }
        return [tuple(named.get(name) if n is None else n for name, n in each) for each in dims]

    def _check_count(self, arguments: Sequence[object]) -> None:
        if len(arguments) != len(self._signature.arguments):
            counts = f"{len(arguments)} arguments; expected {len(self._signature.arguments)}"
            raise ArgumentTypeError(f"{self._signature.name}: got {counts}")

    def _checked_shape(self, number: int, shape: Sequence[int | None]) -> _Shape:
        what = f"{self._signature.name}: argument {number}"
        with operands.blamed_on(what):
            declared, given = self._signature.arguments[number].shape, Tensor(shape).shape
        pairs = list(zip(given, declared))
        if len(given) != len(declared) or any(
            isinstance(size, str) or (isinstance(fixed, int) and size not in (None, fixed))
            for size, fixed in pairs
        ):
            raise ArgumentError(f"{what} has shape {given}; expected sizes that fit {declared}")
        return tuple(next((n for n in pair if isinstance(n, int)), None) for pair in pairs)

    def __repr__(self) -> str:
        taken, given = (
            ", ".join(f"{array.dtype}{list(array.shape)}" for array in group)
            for group in (self._signature.arguments, self._signature.results)
        )
        return f"<mlirops.Program {self._signature.name}({taken}) -> ({given})>"

    def __reduce__(self) -> tuple[object, ...]:
        return unpickle, (_PICKLE_FORMAT, *self._compiled.source)

    def __copy__(self) -> Program:
        return self

    def __deepcopy__(self, memo: object) -> Program:
        return self

    def __call__(self, *arguments: object) -> Any:
        if dispatch.is_traced_by_torch():
            return dispatch.between_graphs(self.__call__, arguments, {})
        self._check_count(arguments)
        return run_as(self, operands.library_among(arguments), arguments)


def _adopt(array: Array, dtype: dtypes.DType, what: str) -> Array:
    """Converts Python's numbers, which have no dtype of their own, to `dtype` if they fit."""
    if array.dtype.kind in "iu" and dtype.kind in "iu":
        if not np.array_equal(adopted := array.astype(dtype), array):
            raise ArgumentError(f"{what} holds a number that does not fit in {dtype}")
        return adopted
    fits = not dtypes.is_time(dtype) and dtypes.can_assign(array.dtype, dtype)
    return array.astype(dtype) if fits or not array.size else array


def _nest(nesting: Any, results: Sequence[object], wrap: Callable[[Any], object]) -> object:
    if isinstance(nesting, list):
        return tuple(_nest(item, results, wrap) for item in nesting)
    return wrap(results[nesting])


def run_as(program: Runnable, library: libraries.Library, arguments: Sequence[object]) -> Any:
    """Calls `program`, and returns arrays of `library`."""
    results = program._native(*arguments)
    if results is NotImplemented:
        results = program._call_slowly(arguments)
    flat = results if type(results) is tuple else (results,)
    return _nest(program._signature.nesting, flat, library.wrap)


def _text(name: str, source: object) -> str:
    if isinstance(source, str):
        return str.__str__(source)  # a subclass is no key
    from mlir import ir

    if not isinstance(source, ir.Module):
        got = type(source).__name__
        raise ArgumentTypeError(f"compile: `{name}` is a {got}; expected an MLIR module or text")
    return text_of(source)


@arrays.refuses_deep("compile: an argument")
def compile(
    module: ir.Module | str, target: str = "cpu", *, schedule: ir.Module | str | None = None
) -> Program:
    """Compiles a module or its text, which stays as it is, for "cpu" or "cuda".

    `schedule` is a transform-dialect module to use in place of the default one. With "", nothing
    is tiled: the program is the serial reference.
    """
    target = TARGETS[TARGETS.index(options.choice("compile", "target", target, TARGETS))]
    text = _text("module", module)
    source = Source(text, target, None if schedule is None else _text("schedule", schedule))

    def make_source() -> Source:
        if isinstance(module, str) or module not in emission.emitted or source.schedule:
            from mlirops.compiler import sandbox

            sandbox.try_out(source)
        return source

    return Program(find_or_compile(source, make_source))


def unpickle(version: int, *fields: Any) -> Program:
    """Pickles name this function, so it stays here, and reads every format there has been."""
    if version != _PICKLE_FORMAT:
        raise ArgumentError(
            f"the pickled program has format {version!r}; expected {_PICKLE_FORMAT}. "
            "It needs a later release of mlirops"
        )
    text, target, schedule = fields
    return compile(text, target, schedule=schedule)
