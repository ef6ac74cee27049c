"""One element, of a combiner or of a traced array, with NumPy's operators, ufuncs and dtypes."""

from __future__ import annotations

import functools
import importlib
import math
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from mlirops import dtypes
from mlirops.dtypes import DType
from mlirops.errors import ArgumentError, ArgumentTypeError, RangeError
from mlirops.runtime import arrays
from mlirops.trace import refusals
from mlirops.trace.scalar_expr import Node, ScalarExpr
from mlirops.trace.tracers import Tracer, value_of

Kind: TypeAlias = DType | type  # what NumPy promotes: a dtype, or the type of a Python number
Rule: TypeAlias = "Callable[..., Element]"
_Operand: TypeAlias = "Element | complex"

BOOL = np.dtype(bool)
_IN_TORCH = "mlirops.frontends.torch.elements"
_WEAK = int, float, complex
COMPARISONS = np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal


class Element(Node, Tracer):
    """A scalar tracer. A complex one is a pair of real ones, since no vector holds complex."""

    operands: tuple[Element, ...]
    shape, ndim = (), 0

    if TYPE_CHECKING:  # NumPy's mixin leaves the results of its operators untyped

        def __add__(self, other: object) -> Element: ...

        __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __and__ = __or__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __radd__ = __rsub__ = __rmul__ = __add__

    @property
    def stands_for(self) -> type:
        return self.weak or self.dtype.type

    def __repr__(self) -> str:
        return f"Element({self.dtype})"

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise ArgumentTypeError(
            "an element has no value while a combiner is traced; write np.where for `if`, "
            "np.maximum for `max`, np.exp for `math.exp`, and & and | for `and` and `or`"
        )

    __bool__ = __float__ = __index__ = __array__ = _refuse

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *given: object, **options: object
    ) -> Element:
        options.pop("out", None)  # `a += b` makes a new element
        if method != "__call__" or options or not is_supported(ufunc):
            raise ArgumentTypeError(f"np.{ufunc.__name__} is not supported in a combiner")
        return _call(ufunc, [_operand(each) for each in given])

    def __array_function__(
        self,
        function: Callable[..., object],
        _: object,
        given: Sequence[Any],
        options: dict[str, object],
    ) -> Element:
        if function is np.where and len(given) == 3:
            return where(*given)
        if function is np.clip and len(given) == 3 and not options:
            value, *limits = given
            for ufunc, limit in zip((np.maximum, np.minimum), limits):
                value = value if limit is None else ufunc(value, limit)
            return _typed(value)
        raise ArgumentTypeError(f"np.{function.__name__} is not supported in a combiner")

    @classmethod
    def __torch_function__(
        cls, function: Any, _: object, given: Sequence[object] = (), named: Any = None
    ) -> Any:
        return importlib.import_module(_IN_TORCH).call(function, given, named or {})

    if not TYPE_CHECKING:  # or any attribute would pass the type checker

        def __getattr__(self, name: str) -> object:
            """A tensor's method, for the combiner of a program that has PyTorch."""
            is_asked = not name.startswith("_") and not refusals.is_ours(sys._getframe(1))
            is_asked = is_asked and sys.modules.get("torch") is not None
            if is_asked and (found := importlib.import_module(_IN_TORCH).method(self, name)):
                return found
            raise AttributeError(f"an element of a combiner has no attribute {name!r}")

    def _part(self, number: int) -> Element:
        if self.name == "complex":
            return self.operands[number]
        return Element(("real", "imag")[number], _part_dtype(self.dtype), self)

    @property
    def real(self) -> Element:
        return self._part(0) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Element:
        return self._part(1) if self.dtype.kind == "c" else constant(0, self.dtype)

    @property
    def parts(self) -> list[Element]:
        return [self.real, self.imag] if self.dtype.kind == "c" else [self]

    def astype(self, dtype: object) -> Element:
        target = dtypes.resolve(dtype, "astype: `dtype`")
        if target == self.dtype:
            return self
        if target.kind == "c":
            return join([part.astype(_part_dtype(target)) for part in (self.real, self.imag)])
        if self.dtype.kind == "c" and target == BOOL:
            return Element("or", BOOL, *(part.astype(BOOL) for part in self.parts))
        if self.dtype.kind == "c" or dtypes.is_time(target):
            raise ArgumentTypeError(f"{self.dtype} cannot be converted to {target}")
        return Element("cast", target, self)


def _part_dtype(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}")


def is_supported(ufunc: np.ufunc) -> bool:
    return ufunc.__name__ in _RULES


def argument(dtype: DType, weak: type | None = None) -> Element:
    given = Element("argument", dtype)
    given.weak = weak if weak in _WEAK else None  # a bool promotes alike either way
    return given


def split_argument(dtype: DType) -> Element:
    """An argument that arrives as its `parts`."""
    parts = [_part_dtype(dtype)] * 2 if dtype.kind == "c" else [dtype]
    return join([argument(part) for part in parts])


def join(parts: Sequence[Element]) -> Element:
    if len(parts) == 1:
        return parts[0]
    return Element("complex", np.dtype(f"c{2 * parts[0].dtype.itemsize}"), *parts)


def replay(expr: ScalarExpr, arguments: Sequence[Element]) -> list[Element]:
    """The results of `expr` for these arguments, so that it can be a part of another."""
    values = list(arguments)
    for name, dtype, operands, literal in expr.steps:
        values.append(Element(name, dtype, *(values[n] for n in operands), literal=literal))
    return [values[number] for number in expr.results]


def constant(number: object, dtype: DType) -> Element:
    try:
        with np.errstate(over="ignore"):
            held = np.array(number, dtype)
    except (OverflowError, ValueError, TypeError) as error:
        kind = RangeError if isinstance(error, OverflowError) else ArgumentError
        raise kind(f"the number {number!r} does not fit in {dtype}") from None
    if dtype.kind == "c":
        return join([constant(part, part.dtype) for part in (held.real, held.imag)])
    return Element("constant", dtype, literal=held.tobytes())


def _operand(value: object) -> _Operand:
    """An element, or a Python number that takes its type from the other operand."""
    operand: _Operand = value_of(value)
    if isinstance(operand, Element) or type(operand) in _WEAK:
        return operand
    array = arrays.on_host(arrays.as_array(operand, "a value in a combiner"))
    if array.ndim or dtypes.is_time(array.dtype):
        raise ArgumentTypeError(f"a combiner uses {operand!r}; expected a single number")
    return constant(array, dtypes.of(array, "a value in a combiner"))


def _typed(value: _Operand) -> Element:
    return value if isinstance(value, Element) else constant(value, np.dtype(type(value)))


def convert(value: object, dtype: DType) -> Element:
    operand = _operand(value)
    return operand.astype(dtype) if isinstance(operand, Element) else constant(operand, dtype)


def common_dtype(*values: object) -> DType:
    kinds = map(kind_of, map(_operand, values))
    return promoted("", [kind() if isinstance(kind, type) else kind for kind in kinds])


def promoted(op: str, kinds: Sequence[Any]) -> DType:
    """The result type of these dtypes and numbers, by NumPy's rules."""
    try:
        return np.result_type(*kinds)
    except TypeError:
        shown = " and ".join(str(np.result_type(kind)) for kind in kinds)
        raise ArgumentTypeError(f"{op and op + ': '}no dtype holds both {shown}") from None


def kind_of(value: Any) -> Kind:
    return type(value) if type(value) in _WEAK else getattr(value, "weak", None) or value.dtype


def where(condition: object, then: object, otherwise: object) -> Element:
    dtype, truth = common_dtype(then, otherwise), convert(condition, BOOL)
    sides = zip(*(convert(side, dtype).parts for side in (then, otherwise)))
    return join([Element("select", a.dtype, truth, a, b) for a, b in sides])


def _compare_integers(ufunc: np.ufunc, a: _Operand, b: _Operand) -> Element | None:
    """The exact answer where the operands' common dtype cannot hold both; otherwise None."""
    for own, other, order in ((a, b, 1), (b, a, -1)):
        if not isinstance(own, Element) or own.dtype.kind not in "iu":
            continue
        limits = np.iinfo(own.dtype)
        if type(other) is int and not limits.min <= other <= limits.max:
            return constant(ufunc(*(0, 1 if other > 0 else -1)[::order]), BOOL)
        if own.dtype == "uint64" and isinstance(other, Element) and other.dtype.kind == "i":
            unsigned = ufunc(*(own, other.astype(own.dtype))[::order])
            return where(other < 0, ufunc(*(0, -1)[::order]), unsigned)
    return None


def _call(ufunc: np.ufunc, operands: list[_Operand]) -> Element:
    if ufunc in COMPARISONS and (exact := _compare_integers(ufunc, *operands)) is not None:
        return exact
    name, given = ufunc.__name__, list(map(kind_of, operands))
    if ufunc in COMPARISONS and all(np.dtype(each).kind in "iu" for each in given):
        given = [getattr(each, "dtype", type(each)) for each in operands]  # no number is narrowed
    if all(isinstance(each, type) for each in given):
        given = list(map(np.dtype, given))
    try:
        *loop, result = ufunc.resolve_dtypes((*given, None))
    except TypeError:
        loop = []
    rules = _COMPLEX_RULES if any(dtype.kind == "c" for dtype in loop) else _RULES
    if not loop or name not in rules or (len(set(loop)) > 1 and "logical" not in name):
        shown = " and ".join(np.dtype(each).name for each in given)
        raise ArgumentTypeError(f"np.{name} is not supported for {shown}")
    typed = [convert(*pair).astype(dtypes.accumulator(pair[1])) for pair in zip(operands, loop)]
    return rules[name](*typed).astype(result)


def _step(name: str, dtype: DType | None = None) -> Rule:
    return lambda *operands: Element(name, dtype or operands[0].dtype, *operands)


def _by_kind(on_floats: Rule, on_others: Rule) -> Rule:
    return lambda *given: (on_floats if given[0].dtype.kind == "f" else on_others)(*given)


def _unless_bool(name: str, on_bools: str) -> Rule:
    return lambda a, b: _step(on_bools if a.dtype == BOOL else name)(a, b)


def _logical(name: str) -> Rule:
    return lambda *operands: _step(name)(*(each.astype(BOOL) for each in operands))


_copysign = _step("copysign")


def _divmod(a: Element, b: Element) -> tuple[Element, Element]:
    """Floor division and remainder as in NumPy: the divisor's sign, and 0 for integers over 0."""
    rest = _step("rem")(a, b)
    wraps = (rest != 0) & ((rest < 0) != (b < 0))
    remainder = where(wraps, rest + b, rest)
    if a.dtype.kind != "f":
        return where(b == 0, 0, _step("div")(a, b) - wraps), remainder
    near = (a - rest) / b - wraps
    whole = np.floor(near) + (near - np.floor(near) > 0.5)
    return where(b == 0, a / b, _copysign(whole, a / b)), _copysign(remainder, b)


def _shift(name: str) -> Rule:
    def shift(a: Element, count: Element) -> Element:
        last = constant(8 * a.dtype.itemsize - 1, a.dtype)
        within = (count >= 0) & (count <= last)
        shifted = _step(name)(a, where(within, count, last))
        return shifted if name == "shr" and a.dtype.kind == "i" else where(within, shifted, 0)

    return shift


def _known(value: Element) -> float | None:
    """The number in a constant, or None."""
    if value.name == "cast" and dtypes.accumulator(value.operands[0].dtype) == value.dtype:
        return _known(value.operands[0])
    return np.frombuffer(value.literal, value.dtype).item() if value.literal else None


def _integer_power(base: Element, exponent: Element) -> Element:
    """Exponentiation by squaring. An exponent that is negative only at run time gives 0."""
    result = constant(1, base.dtype)
    if (count := _known(exponent)) is None:
        for bit in reversed(range(8 * base.dtype.itemsize)):
            is_set = _step("shr")(exponent, constant(bit, base.dtype)) & 1
            result = result * result * where(is_set, base, 1)
        return where(exponent < 0, 0, result)
    if count < 0:
        raise ArgumentError(f"an integer's exponent is {count}; expected 0 or more, or a float")
    for digit in f"{count:b}":
        result = result * result * base if digit == "1" else result * result
    return result


def _float_power(base: Element, exponent: Element) -> Element:
    """`pow`, but for the commonest exponents, which have exact forms as in NumPy."""
    forms: dict[object, np.ufunc] = {-1: np.reciprocal, 0.5: np.sqrt, 1: np.positive, 2: np.square}
    exact = forms.get(_known(exponent))
    return _step("powf")(base, exponent) if exact is None else _call(exact, [base])


def _hypot(a: Element, b: Element) -> Element:
    large, small = np.maximum(abs(a), abs(b)), np.minimum(abs(a), abs(b))
    scaled = where(large == 0, 0, large * np.sqrt(1 + np.square(small / large)))
    return where(np.isinf(a) | np.isinf(b), math.inf, scaled)


def _logaddexp(a: Element, b: Element) -> Element:
    return where(a == b, a + math.log(2), np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))))


def _same(value: Element) -> Element:
    return value


_RULES: dict[str, Rule] = {
    "add": _unless_bool("add", "or"),
    "subtract": _step("sub"),
    "multiply": _unless_bool("mul", "and"),
    "divide": _step("div"),
    "floor_divide": lambda a, b: _divmod(a, b)[0],
    "remainder": lambda a, b: _divmod(a, b)[1],
    "power": _by_kind(_float_power, _integer_power),
    "square": lambda a: a * a,
    "negative": _step("neg"),
    "positive": _same,
    "conjugate": _same,
    "absolute": _step("abs"),
    "sign": lambda a: where(a > 0, 1, where(a < 0, 0 - constant(1, a.dtype), abs(a))),
    "maximum": _by_kind(lambda a, b: where((a >= b) | (a != a), a, b), _step("max")),
    "minimum": _by_kind(lambda a, b: where((a <= b) | (a != a), a, b), _step("min")),
    "fmax": lambda a, b: where((a >= b) | (b != b), a, b),
    "fmin": lambda a, b: where((a <= b) | (b != b), a, b),
    "logaddexp": _logaddexp,
    "hypot": _hypot,
    "less": _step("lt", BOOL),
    "less_equal": _step("le", BOOL),
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "equal": _step("eq", BOOL),
    "not_equal": _step("ne", BOOL),
    "isnan": lambda a: a != a,
    "isnat": lambda a: a != a,  # NumPy has no loop for numbers; `times` has the rule for dates
    "isinf": lambda a: abs(a) == math.inf,
    "isfinite": lambda a: abs(a) < math.inf,
    "invert": _step("not"),
    "left_shift": _shift("shl"),
    "right_shift": _shift("shr"),
    "rint": _step("roundeven"),
    **{f"bitwise_{name}": _step(name) for name in ("and", "or", "xor")},
    **{f"logical_{name}": _logical(name) for name in ("and", "or", "xor", "not")},
    **{name: _by_kind(_step(name), _same) for name in ("floor", "ceil", "trunc")},
    "fabs": _step("abs"),
    "fmod": _by_kind(_step("rem"), lambda a, b: where(b == 0, 0, _step("rem")(a, b))),
    "reciprocal": _by_kind(lambda a: 1 / a, lambda a: where(abs(a) == 1, a, 0)),
    "signbit": lambda a: _copysign(constant(1, a.dtype), a) < 0,
    **{f"arc{name}": _step(f"a{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{name: _step(name) for name in "exp2 log2 log10 tan sinh cosh".split()},
    **{name: _step(name) for name in "sqrt exp expm1 log log1p sin cos tanh copysign".split()},
}


def _partwise(ufunc: np.ufunc, *operands: Element) -> Element:
    return join([ufunc(*parts) for parts in zip(*(each.parts for each in operands))])


def _complex_divide(a: Element, b: Element) -> Element:
    """Smith's algorithm, as in NumPy: scales by the divisor's larger part, against overflow."""
    stays = abs(b.real) >= abs(b.imag)
    x, y, large, small = (
        where(stays, *pair)
        for pair in [(a.real, a.imag), (a.imag, -a.real), (b.real, b.imag), (b.imag, -b.real)]
    )
    ratio = small / large
    scale = 1 / (large + small * ratio)
    quotient = join([(x + y * ratio) * scale, (y - x * ratio) * scale])
    return where(b == 0, join([part / 0 for part in a.parts]), quotient)


_COMPLEX_RULES: dict[str, Rule] = {
    **{
        ufunc.__name__: functools.partial(_partwise, ufunc)
        for ufunc in (np.add, np.subtract, np.negative, np.positive)
    },
    "square": lambda a: a * a,
    "equal": lambda a, b: (a.real == b.real) & (a.imag == b.imag),
    "not_equal": lambda a, b: (a.real != b.real) | (a.imag != b.imag),
    "divide": _complex_divide,
    "absolute": lambda a: _hypot(*a.parts),
    "isnan": lambda a: a != a,
    "conjugate": lambda a: join([a.real, -a.imag]),
    "multiply": lambda a, b: join(
        [a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real]
    ),
}
