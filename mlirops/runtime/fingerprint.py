"""A built-in function, emitted as MLIR, that gives a key for all of a call but its arrays' values.

    fingerprint(*arrays, *options) -> a tuple, or None

It gives None unless the arrays are ndarrays and the options are of the types that it was made for.
"""

from __future__ import annotations

from typing import Any

from mlirops import abi
from mlirops.emit import control, native
from mlirops.emit.native import Cell, Record, call_c, word
from mlirops.emit.scalar import Scalar
from mlirops.runtime import layouts, stack_guard

NAME = "fingerprint"

_MAX_ARGUMENTS = 2 * abi.MAX_RANK
_CONTIGUOUS = 0x1


def _fingerprint(owner: Scalar, address: Scalar, given: Scalar) -> Any:
    """`owner` holds the number of arrays, the type ndarray, a set of types, None, and a flag.

    With the flag, the key of a call on nothing but contiguous vectors leaves their lengths out.
    """
    parts = (call_c("PyTuple_GetItem", owner, n) for n in range(5))
    count, ndarray, option_types, none, any_length = parts
    count, words = call_c("PyLong_AsLong", count), Cell(address)

    def item(number: Scalar) -> Record:
        return Record(layouts.NumPyArray, words[number].get())

    def is_plain(number: Scalar, so_far: Scalar) -> list[Scalar]:
        kind = item(number).type.get()
        is_option = lambda: [call_c("PySet_Contains", option_types, kind, returns=32).eq(1)]  # noqa: E731
        fits = control.branch(word(number) < count, lambda: [kind.eq(ndarray)], is_option)
        return [so_far & fits[0]]

    def make_key() -> Any:
        with stack_guard.scratch(8 * (given + count * (2 * abi.MAX_RANK + 1))) as room:
            return make_key_in(Cell(room))

    def make_key_in(described: Cell) -> Any:
        """The layouts as bytes, and then each dtype and each option."""

        def is_vector(number: Scalar, so_far: Scalar) -> list[Scalar]:
            array = item(number)
            return [so_far & array.rank.get().eq(1) & (array.flags.get() & _CONTIGUOUS).ne(0)]

        [omits] = control.fold(0, count, [call_c("PyLong_AsLong", any_length).ne(0)], is_vector)

        def describe(number: Scalar, at: Scalar) -> list[Scalar]:
            array, rank = item(number), item(number).rank.get()
            described[at].set(rank)
            with control.loop(0, rank) as axis:
                for part, numbers in enumerate([array.shape, array.strides], 1):
                    described[at + 2 * word(axis) + part].set(Cell(numbers.get())[axis].get())
            with control.when(omits):
                described[at + 1].set(word(0))
            return [at + 2 * rank + 1]

        with control.loop(count, given) as number:  # since True equals 1
            described[word(number) - count].set(item(number).type.get())
        [length] = control.fold(0, count, [given - count], describe)
        key = call_c("PyTuple_New", given + 1)
        text = call_c("PyBytes_FromStringAndSize", described.address, 8 * length)

        def fill() -> list[Scalar]:
            call_c("PyTuple_SetItem", key, given, text, returns=32)
            with control.loop(0, given) as number:
                [part] = control.branch(
                    word(number) < count,
                    lambda: [item(number).dtype.get()],
                    lambda: [item(number).address],
                )
                call_c("PyTuple_SetItem", key, number, native.new_reference(part), returns=32)
            return [key]

        def out_of_memory() -> list[Scalar]:
            call_c("Py_DecRef", key)
            call_c("Py_DecRef", text)
            return [word(0)]

        return control.branch(key.ne(0) & text.ne(0), fill, out_of_memory)

    [are_plain] = control.fold(0, given, [(given >= count) & (given <= _MAX_ARGUMENTS)], is_plain)
    return control.branch(are_plain, make_key, lambda: [native.new_reference(none)])


def emit() -> None:
    native.define(abi.ENTRY_PREFIX + NAME, 3, _fingerprint, exported=True)
