"""Copies of functions, whose globals, cells and defaults are views."""

from __future__ import annotations

import builtins
import dis
import functools
import itertools
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

from mlirops.trace.bytecode import codes_in, instructions
from mlirops.trace.capture import callees, live, trust
from mlirops.trace.capture.guards import Source
from mlirops.trace.capture.proxies import Names, Watcher

_CLOCKS = "now", "today"  # to np.datetime64


@functools.lru_cache(1024)
def _compares_identities(code: types.CodeType) -> bool:
    return any(
        second.opname == "IS_OP" and first.opname != "LOAD_CONST"
        for each in codes_in(code)
        for first, second in itertools.pairwise(dis.get_instructions(each))
    )


class Functions:
    def __init__(self, watch: Watcher) -> None:
        self._watch, self._guards = watch, watch.guards
        self._copies: dict[int, types.FunctionType] = {}
        self._globals: dict[int, dict[str, object]] = {}
        self._cells: dict[int, tuple[str, types.CellType, object]] = {}

    def copy_of(self, function: types.FunctionType, source: Source) -> types.FunctionType:
        if (copy := self._copies.get(id(function))) is not None:
            return copy
        code, view, attribute = function.__code__, self._watch.view, self._guards.attribute
        if any(type(x) is str and x in _CLOCKS for each in codes_in(code) for x in each.co_consts):
            self._watch.give_up()
        live.expect(code)
        self._guards.require(f"{source.code}.__code__ is {self._guards.constant(code)}")
        cells = tuple(
            self._cell(cell, self._guards.read(f"{source.code}.__closure__[{number}]", name))
            for number, (name, cell) in enumerate(zip(code.co_freevars, function.__closure__ or ()))
        )
        names = function.__globals__
        if not trust.is_pure_module(names.get("__name__")):
            names = self._names(function, source)
        elif not trust.is_wrapper(function):  # such as np.load
            self._watch.give_up()
        copy = self._copies[id(function)] = types.FunctionType(code, names, None, None, cells)
        if defaults := function.__defaults__:
            copy.__defaults__ = view(defaults, attribute(source, "__defaults__"))
        if named := function.__kwdefaults__:
            seen = view(named, attribute(source, "__kwdefaults__"))
            copy.__kwdefaults__ = {name: seen[name] for name in named}
        return copy

    def _cell(self, cell: types.CellType, source: Source) -> types.CellType:
        if not self._watch.is_known(cell, source):
            if (content := trust.content_of(cell)) is trust.MISSING:
                self._watch.give_up()
            read = self._guards.read(f"{source.code}.cell_contents", source.label)
            seen = self._watch.view(content, read)
            self._cells[id(cell)] = source.label, types.CellType(seen), seen
        return self._cells[id(cell)][1]

    def _names(self, function: types.FunctionType, source: Source) -> dict[str, object]:
        """The globals of a copy. They start empty, so reads are guarded and writes stay here."""
        real, found = function.__globals__, self._guards.attribute(source, "__globals__")
        self._watch.is_known(real, found)
        if id(real) not in self._globals:
            if type(real) is not dict:
                self._watch.give_up()
            names = Names(functools.partial(self._global, real, found))
            names["__import__"] = self._import
            self._globals[id(real)] = {"__builtins__": names, "__name__": real.get("__name__")}
        return self._globals[id(real)]

    def _global(
        self, real: dict[str, object], source: Source, name: str, reader: types.FrameType
    ) -> object:
        return callees.as_read_by(reader, self._read(real, source, name))

    def _read(self, real: dict[str, object], source: Source, name: str) -> object:
        key = self._guards.constant(name)
        if name in real:
            return self._watch.view(real[name], self._guards.read(f"{source.code}[{key}]", name))
        self._guards.require(f"{key} not in {source.code}")
        if name not in vars(builtins):
            self._watch.give_up()
        built_in = self._guards.read(f"{self._guards.constant(vars(builtins))}[{key}]", name)
        return self._watch.view(vars(builtins)[name], built_in)

    def _import(
        self,
        name: str,
        names: Any = None,
        _: object = None,
        parts: Sequence[str] = (),
        level: int = 0,
    ) -> object:
        importer = vars(sys.modules[names["__name__"]]) if level else None
        module = __import__(name, importer, None, parts, level)
        found = f"{self._guards.constant(sys.modules)}[{self._guards.constant(module.__name__)}]"
        return self._watch.view(module, self._guards.read(found, name))

    def changes(self) -> Iterator[tuple[str, object]]:
        """The variables that the copies have assigned to, with their values."""
        for names in self._globals.values():
            yield from (
                each for each in names.items() if each[0] not in ("__builtins__", "__name__")
            )
        for name, cell, seen in self._cells.values():
            if trust.content_of(cell) is not seen:
                yield name, trust.content_of(cell)

    def compare_identities(self) -> bool:
        """Whether a copy has an `is` with no constant on its right."""
        return any(_compares_identities(copy.__code__) for copy in self._copies.values())

    def location_of(self, name: str) -> tuple[types.CodeType, int] | None:
        """The code and the line where a copy most likely changes what it calls `name`."""
        mentions = [
            (not instruction.opname.startswith("STORE"), code, line)
            for copy in self._copies.values()
            for code in codes_in(copy.__code__)
            for instruction, line in instructions(code)
            if instruction.argval == name
        ]
        return min(mentions, key=lambda each: each[0])[1:] if mentions else None
