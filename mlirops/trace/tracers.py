"""Tracers: the arrays and dims that a function sees while it is traced."""

from __future__ import annotations

import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol, TypeAlias, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from mlirops import abi, dtypes
from mlirops.dtypes import Array, DType
from mlirops.errors import ArgumentError, ArgumentTypeError
from mlirops.runtime.arrays import is_lazy, refuses_deep
from mlirops.runtime.libraries import Library
from mlirops.trace import bytecode, columns, refusals
from mlirops.trace.graph import IN_C_ORDER, Size, SizeRule, Step

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Shape: TypeAlias = "tuple[int | Dim, ...]"

MAX_ELEMENTS = 1 << 62
LOOP_ADVICE = "write mo.scan or mo.linear_recurrence for a loop"

_refuses_deep_operands = refuses_deep("an argument beside a traced array")


class Recorder(Protocol):
    """What a tracer belongs to. `recorder.Trace` describes the members."""

    library: Library
    steps: list[Step]
    rules: list[SizeRule]
    array_type: type
    texts: dict[bool, refusals.Location]

    @property
    def tracers(self) -> MutableMapping[int, Traced]: ...
    def check_open(self) -> None: ...
    def next_dim(self, axis: int) -> Dim: ...
    def dim_from(self, number: Traced) -> Dim: ...
    def calculate(self, name: str, left: int | Dim, right: int | Dim) -> int | Dim: ...
    def assume_positive(self, size: Dim) -> bool | None: ...
    def stretches(self, size: Dim, other: int | Dim) -> bool: ...
    def decide(self, condition: Dim, number: Traced | None) -> bool: ...
    def value_up_to(self, size: Dim, limit: int) -> int | None: ...
    def truth_for_is(self, condition: Traced) -> object: ...
    def for_message(self, tracer: Traced | Dim) -> Any: ...
    def lift(self, value: object) -> Traced: ...
    def record(
        self,
        emitter: str,
        inputs: Sequence[Traced],
        options: Sequence[object],
        *results: tuple[DType, Sequence[int | Dim]],
    ) -> list[Traced]: ...


class NumPy(NamedTuple):
    """The handlers of NumPy's protocols on tracers. They need the ops, so `api` installs them.

    A last bool tells whether the user's code asks.
    """

    ufunc: Callable[[np.ufunc, str, Sequence[object], dict[str, object]], object]
    function: Callable[..., object]
    operator: Callable[[np.ufunc, Sequence[object], bool, bool], object]
    attribute: Callable[[Traced, str, bool], object]
    subscript: Callable[[Traced, object, bool], Traced]
    assign: Callable[[Traced, object, object, bool], None]
    to_int: Callable[[np.ufunc, Traced], object]


_numpy: NumPy


def install(numpy: NumPy) -> None:
    global _numpy
    _numpy = numpy


def install_on_use(load: Callable[[], object]) -> None:
    """`load` is to call `install`. An eager op whose program is on disk never needs it."""

    class Pending:
        def __getattr__(self, name: str) -> object:
            load()
            return getattr(_numpy, name)

    install(cast(NumPy, Pending()))


@dataclass(frozen=True, init=False)
class Tensor:
    """The type of an argument. A dim is an int, a name, or None for any size."""

    shape: tuple[int | str | None, ...]
    dtype: DType

    @refuses_deep("Tensor: an argument")
    def __init__(self, shape: Iterable[int | str | None], dtype: object = "float32") -> None:
        if isinstance(shape, str) or is_lazy(shape) or not isinstance(shape, Iterable):
            raise ArgumentTypeError(f"Tensor: `shape` is {shape!r}; expected a tuple of dims")
        object.__setattr__(self, "shape", tuple(map(_declared_dim, shape)))
        object.__setattr__(self, "dtype", dtypes.resolve(dtype, "Tensor: `dtype`"))
        check_extent("Tensor: `shape`", self.shape)


def check_extent(what: str, shape: tuple[object, ...]) -> None:
    """Raises if `shape` has too many dims or elements. MLIR aborts if static strides overflow."""
    if len(shape) > abi.MAX_RANK:
        raise ArgumentError(f"{what} has {len(shape)} dims; expected at most {abi.MAX_RANK}")
    if math.prod(dim for dim in shape if isinstance(dim, int) and dim) > MAX_ELEMENTS:
        raise ArgumentError(f"{what} is {shape}; expected at most 2**62 elements")


def _declared_dim(dim: Any) -> int | str | None:
    problem = f"Tensor: a dim is {dim!r}; expected a size, a name or None"
    if dim is None or isinstance(dim, str):
        if dim is not None and not (dim and dim.isprintable()):
            raise ArgumentError(problem)
        return dim
    is_integer = hasattr(dim, "__index__") and not isinstance(dim, bool)
    if is_lazy(dim) or not is_integer or getattr(dim, "shape", None):
        raise ArgumentTypeError(problem)
    if operator.index(dim) < 0:
        raise ArgumentError(problem)
    return operator.index(dim)


class Tracer(NDArrayOperatorsMixin):
    """A symbolic value. A user's `isinstance` sees the type that it `stands_for`; ours do not."""

    # The type of the Python number that it stands for, whose dtype is that of an array beside it.
    weak: type | None = None

    @property
    def stands_for(self) -> type:
        """The type of the value that it stands for."""
        raise NotImplementedError

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        if refusals.is_ours(sys._getframe(1)):
            return type(self)
        # PyTorch's C code would take our word for it, and read a tensor's fields.
        kind = self.stands_for
        return kind if kind.__module__ in ("builtins", "numpy") else type(self)


class _Symbol(Tracer):
    """A tracer of a graph. It forwards NumPy's operators and functions to `mlirops.numpy`."""

    trace: Recorder

    @staticmethod
    def _is_read_by_user(depth: int) -> bool:
        return not refusals.is_ours(sys._getframe(depth))

    def _placeholder(self, text: str, is_number: bool, show: Callable[[object], str]) -> str:
        """Returns `text`, and records where the user's code asked for it.

        Such text is fine to print, but `jit` must refuse it as a key or a result. An exception's
        message gets the value itself, through `show`.
        """
        if self._is_read_by_user(3):
            if (value := self.trace.for_message(cast("Traced | Dim", self))) is not None:
                return show(value)
            self.trace.texts.setdefault(is_number, refusals.user_location())
        return text

    @_refuses_deep_operands
    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *given: object, **options: object
    ) -> Any:
        if refusals.is_ours(caller := sys._getframe(2)):
            return _numpy.ufunc(ufunc, method, given, options)
        is_product = ufunc is np.multiply and isinstance(given[0], np.integer)
        if is_product and self.stands_for is list and "CALL" not in bytecode.instruction_at(caller):
            return _numpy.operator(ufunc, given, False, True)  # NumPy's integers repeat a list too
        return columns.like(_numpy.ufunc(ufunc, method, given, options), given)

    @_refuses_deep_operands
    def __array_function__(
        self,
        function: Callable[..., object],
        kinds: Sequence[type],
        given: Sequence[object],
        options: dict[str, object],
    ) -> Any:
        result = _numpy.function(function, kinds, given, options)
        is_users_where = function is np.where and not refusals.is_ours(sys._getframe(2))
        if is_users_where and isinstance(result, Traced) and not result.ndim:
            result.given_as = np.ndarray  # unlike a ufunc, it gives no scalar
        return result


def _operator(ufunc: np.ufunc, prefix: str = "") -> Callable[..., object]:
    """Makes an operator method; `prefix` is "", "r" or "i".

    It differs from the ufunc in that Python's numbers give a Python number.
    """

    @_refuses_deep_operands
    def method(*given: object) -> object:
        given = given[::-1] if prefix == "r" else given
        if refusals.is_ours(caller := sys._getframe(2)):  # past `_refuses_deep_operands`
            return _numpy.operator(ufunc, given, prefix == "i", False)
        columns.refuse_operator(ufunc, given)
        result = columns.like(_numpy.operator(ufunc, given, prefix == "i", True), given)
        is_bool = isinstance(result, Traced) and result.weak is bool
        if is_bool and bytecode.has_is_true(caller.f_code):
            return result.trace.truth_for_is(result)
        return result

    return method


for _names, _prefixes in {
    "add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide mod:remainder "
    "divmod:divmod pow:power lshift:left_shift rshift:right_shift "
    "and:bitwise_and or:bitwise_or xor:bitwise_xor": ("", "r", "i"),
    "lt:less le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal "
    "neg:negative pos:positive abs:absolute invert:invert": ("",),
}.items():
    for _pair, _prefix in itertools.product(_names.split(), _prefixes):
        _name, _ufunc = _pair.split(":")
        setattr(_Symbol, f"__{_prefix}{_name}__", _operator(getattr(np, _ufunc), _prefix))


class Dim(_Symbol):
    """A size that is known only when the program runs. It computes as a Python int does."""

    def __init__(self, trace: Recorder, size: Size) -> None:
        self.trace, self.size, self.weak = trace, size, int
        self._as_int: Dim | None = None
        self.name: str | None = None
        # For a dim of an array given to `jit`: its size, which the program then depends on.
        self.specialize: Callable[[], int] | None = None

    def as_int64(self) -> Dim:
        """The same size as NumPy's scalar, which is what a ufunc makes of Python's ints."""
        typed = Dim(self.trace, self.size)
        vars(typed).update(vars(self), weak=None, _as_int=self.as_int)
        return typed

    @property
    def as_int(self) -> Dim:
        return self if self._as_int is None else self._as_int

    @property
    def stands_for(self) -> type:
        return self.weak or np.int64

    def __copy__(self, memo: object = None) -> Dim:
        return self

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        if self.specialize is not None and self._is_read_by_user(2):
            return str(self.specialize())
        return self._placeholder(self.name or "?", True, str)

    def __format__(self, style: str) -> str:
        if not self._is_read_by_user(2):
            return repr(self)
        if self.specialize is not None:
            return format(self.specialize(), style)
        return format(self._concrete(), style) if style else self._placeholder("?", True, str)

    def _concrete(self) -> int:
        value: int | None = self.trace.for_message(self)
        return self._refuse() if value is None else value

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        advice = refusals.advice(
            f"{LOOP_ADVICE}, x.size for np.prod(x.shape), np.sqrt for math.sqrt, and mo.arange or "
            "mo.zeros where NumPy's fail"
        )
        raise ArgumentTypeError(f"the dim {self} has no value until the program runs; {advice}")

    def __index__(self) -> int:
        return self._concrete()

    def __bool__(self) -> bool:
        return self.trace.decide(_is_nonzero(self), None)

    def __round__(self, digits: None = None) -> Dim:
        return self.as_int if digits is None else self._refuse()

    __float__ = __array__ = __hash__ = _refuse

    def __eq__(self, other: object) -> Any:
        return other is self or super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return other is not self and super().__ne__(other)


def _is_nonzero(size: Dim) -> Dim:
    return cast(Dim, size.trace.calculate("not_equal", size, 0))


@dataclass
class Memory:
    """The buffer that an array and its views would share in NumPy, to catch stale views."""

    is_borrowed: bool = False  # from the caller, as an argument or a constant
    changes: int = 0
    changed_at: refusals.Location | None = None


class ItemTypes(NamedTuple):
    """The types in a list of numbers, which has one dtype as an array."""

    levels: tuple[type, ...] = ()  # of x[0], x[0][0] and so on
    is_mixed: bool = False  # whether the numbers differ in type
    each: tuple[Any, ...] | None = None  # if so, the type of each, nested, where that is known


class Link(NamedTuple):
    """How a view follows from its base, and the base from itself and the view's new values."""

    base: Traced
    read: Callable[[Traced], Traced]
    write: Callable[[Traced, Traced], Traced]
    key: object = NotImplemented  # the index that made the view


class Traced(_Symbol):
    """An array that exists only when the program runs."""

    dtype: DType
    shape: Shape

    def __init__(
        self, trace: Recorder, number: int, dtype: DType, shape: Iterable[int | Dim]
    ) -> None:
        sizes = tuple(size.as_int if isinstance(size, Dim) else size for size in shape)
        vars(self).update(dtype=dtype, shape=sizes)
        self.trace, self._number = trace, number
        trace.tracers[id(self)] = self
        self.memory, self._changes_seen = Memory(), 0
        self.link: Link | None = None
        self.is_read_only = self.is_contiguous = False  # whether it is sure to be so in NumPy
        # For a number given to `jit`, or made of such: its value, which is then compiled in.
        self.specialize: Callable[[], Any] | None = None
        # For an argument of `jit`: what each call asks of it, as it was given and as an array.
        self.checks: list[Callable[[object, Array], None]] = []
        self.given_as: type | None = None
        self.item_types = ItemTypes()
        # For an int or a bool made of sizes: the same as a size, which a guard can work out.
        self.as_size: Dim | None = None
        # For a mask: its `nonzero`, and the number that it had then. Its uses share one count.
        self.places: tuple[int, Sequence[Traced]] | None = None
        # How it was made, where that lets a later step do without its elements.
        self.origin: object = None

    @property
    def is_scalar(self) -> bool:
        """Whether NumPy would have a scalar: a number or a 0-d result, but no 0-d array."""
        is_array = self.ndim or self.memory.is_borrowed or self.given_as is np.ndarray
        return self.specialize is not None or not is_array

    @property
    def stands_for(self) -> type:
        of_results = self.trace.array_type
        if of_results is np.ndarray and self.is_scalar:
            of_results = self.dtype.type
        return self.weak or self.given_as or of_results

    @property
    def number(self) -> int:
        if self._changes_seen != self.memory.changes:
            if self.link is None:
                refusals.raise_at(
                    self.memory.changed_at,
                    f"{self!r} is used after an array that may share its memory was changed in "
                    "place here; make the view after the change, or make a copy",
                )
            self._number = self.link.read(self.link.base).number
            self._changes_seen = self.memory.changes
        return self._number

    def as_view_of(self, base: Traced) -> Traced:
        self.memory, self._changes_seen = base.memory, base._changes_seen
        self.is_read_only = base.is_read_only
        return self

    def link_to(self, link: Link) -> Traced:
        """Makes this view and its base see each other's changes, as they would in NumPy."""
        if not link.base.is_scalar:
            self.link, self.given_as = link, None if self.ndim else np.ndarray
        return self

    def keeping_order(self) -> Traced:
        """Itself. If it is sure to be in C order, it stops following a transposed argument's."""
        if self.is_contiguous and self.ndim > 1:
            how = IN_C_ORDER, [*range(self.ndim)], self.shape
            self.computed_as(
                *self.trace.record("shapes.view", [self], how, (self.dtype, self.shape))
            )
        return self

    def computed_as(self, equal: Traced) -> Traced:
        """Takes the same values from other steps, and stays the view that it is."""
        self._number = equal.number
        return self

    def overwrite(self, values: Traced) -> None:
        """Takes `values` in place. Views of its memory that have no link can no longer be used."""
        number = values.number
        if self.link is None:
            self.memory.changes += 1
            self.memory.changed_at = refusals.user_location()
        else:
            self.link.base.overwrite(self.link.write(self.link.base, values))
        self._number, self._changes_seen, self.as_size = number, self.memory.changes, None

    def __copy__(self, memo: object = None) -> Traced:
        if self.specialize or self.weak:
            return self
        return cast(Callable[[str], Traced], _numpy.attribute(self, "copy", True))("K")

    __deepcopy__ = __copy__

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int | Dim:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        if self.specialize is not None and self._is_read_by_user(2):
            return repr(self.specialize())
        return self._placeholder(f"Traced({self.shape}, {self.dtype})", not self.ndim, repr)

    def concrete(self, advice: str = "pass a number, or use NumPy's functions on it") -> Any:
        """The value of a number given to `jit`, which specializes on it. Other arrays raise."""
        if self.specialize is not None:
            return self.specialize()
        if (value := self.trace.for_message(self)) is None:
            advice = refusals.advice(advice)
            raise ArgumentTypeError(f"{self!r} has no values until the program runs; {advice}")
        return value

    def __bool__(self) -> bool:
        if self.given_as in (list, tuple, range):
            return bool(self.shape[0])
        if self.ndim and self.size != 1:
            raise ArgumentError(
                "the truth value of an array without exactly one element is ambiguous; "
                "write x.any() or x.all()"
            )
        size = self.as_size
        if size is None:
            size = self.trace.dim_from(self.astype(bool).astype(np.int64).reshape(()))
        return self.trace.decide(_is_nonzero(size), self if self.specialize else None)

    def __hash__(self) -> int:
        return hash(self.concrete("it cannot be a key; write mo.take or np.where to look it up"))

    def __format__(self, style: str) -> str:
        if self.specialize is None and not style:
            return self._placeholder(repr(self), not self.ndim, format)
        return format(self.concrete("return it, and format it outside the function"), style)

    def __str__(self) -> str:
        if self.specialize:
            return str(self.specialize())
        return self._placeholder(repr(self), not self.ndim, str)

    def __int__(self) -> int:
        return int(self.concrete("call int(x) by its own name, or write x.astype(int)"))

    def __index__(self) -> int:
        return operator.index(
            self.concrete(f"{LOOP_ADVICE}, and mo.arange or mo.zeros where NumPy's fail")
        )

    def __float__(self) -> float:
        return float(self.concrete("write np.exp for math.exp and its like, or x.astype(float)"))

    def __complex__(self) -> complex:
        return complex(self.concrete("write x.astype(complex) for complex(x)"))

    def __round__(self, digits: int | None = None) -> Any:
        if digits is None and self.specialize is None:
            return _numpy.to_int(np.rint, self)
        if self.specialize is None and not self.weak and not self.ndim:
            return np.round(cast(Any, self), digits or 0)
        return round(self.concrete("write np.round(x, n) for round(x, n)"), digits)

    def __floor__(self) -> object:
        return math.floor(self.specialize()) if self.specialize else _numpy.to_int(np.floor, self)

    def __ceil__(self) -> object:
        return math.ceil(self.specialize()) if self.specialize else _numpy.to_int(np.ceil, self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        advice = (
            "write np.f(table, x) for table.f(x), x.astype for np.float32(x), np.stack for a list"
        )
        return np.asarray(self.concrete(advice), dtype)

    def length(self) -> int | Dim:
        if not self.shape:
            raise TypeError(f"object of type {self.stands_for.__name__!r} has no len()")
        return self.shape[0]

    def __len__(self) -> int:
        if isinstance(length := self.length(), Dim):
            raise ArgumentTypeError(f"{self} has no len() until the program runs; write x.shape[0]")
        return length

    def __contains__(self, value: object) -> bool:
        is_plain = self.stands_for is np.ndarray or (
            self.ndim == 1 and not np.ndim(cast(Any, value))
        )
        if not (is_plain and self.ndim) or value is None or isinstance(value, str):
            raise ArgumentTypeError(f"{self} has no values for `in`; write (x == value).any()")
        return bool((self == value).any())

    def __iter__(self) -> Iterator[Traced]:
        if not self.shape:
            raise TypeError(f"{self.stands_for.__name__!r} object is not iterable")
        length = self.shape[0]
        if isinstance(length, Dim) and (count := bytecode.unpacked_count(sys._getframe(1))):
            problem = "there are ", length, f" values to unpack; expected {count}"
            self.trace.record(
                "shapes.require_between", [], [length, count, count, problem, "value"]
            )
            length = count
        return self._rows(length, self._is_read_by_user(2))

    def __reversed__(self) -> Iterator[Traced]:
        return reversed([*self._rows(self.length(), self._is_read_by_user(2))])

    def _rows(self, length: int | Dim, is_users: bool) -> Iterator[Traced]:
        """Yields the rows. A dynamic length raises only at the first, so `np.iterable` holds."""
        if isinstance(length, Dim):
            raise ArgumentTypeError(
                f"{self} cannot be looped over; {LOOP_ADVICE}, x[0] for a row, "
                "and np.sort for sorted"
            )
        yield from (_numpy.subscript(self, n, is_users) for n in range(length))

    @refuses_deep("an index")
    def __getitem__(self, key: object) -> Traced:
        result = _numpy.subscript(self, key, is_users := self._is_read_by_user(3))
        return columns.like(result, [self]) if is_users else result

    @refuses_deep("an assignment")
    def __setitem__(self, key: object, value: object) -> None:
        _numpy.assign(self, key, value, self._is_read_by_user(3))

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("shape", "dtype", "real", "imag", "flat", "strides"):
            raise ArgumentTypeError(f"x.{name} cannot be set on a traced array; make a new array")
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in dir(self.weak) and not hasattr(np.ndarray, name):
            return getattr(self.concrete(f"it has no {name}"), name)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            error = AttributeError(f"a traced array has no attribute {name!r}")
            is_missed = not name.startswith("_") and hasattr(self.stands_for, name)
            raise refusals.refusal(error) if is_missed else error
        if is_users := self._is_read_by_user(2):
            columns.refuse_method(self, name)
        found = _numpy.attribute(self, name, is_users)
        return _refuses_deep_operands(found) if callable(found) else found


def value_of(value: object) -> Any:
    """The number behind a traced one, which `jit` then specializes on. Others stay as they are."""
    return value.concrete() if isinstance(value, Traced) else value
