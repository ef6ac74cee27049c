"""`runtime.quotas`, emitted as MLIR over libc."""

from __future__ import annotations

from collections.abc import Callable

from mlirops.emit import control, native
from mlirops.emit.native import Cell, call_c, call_variadic, string, word
from mlirops.emit.scalar import Scalar, select
from mlirops.runtime import quotas

_PATH_BYTES = 2048


def _open(path: Scalar) -> Scalar:
    return call_c("fopen", path, string("re"))


def _with_file(path: Scalar, use: Callable[[Scalar], Scalar], otherwise: Scalar) -> Scalar:
    file = _open(path)

    def use_and_close() -> list[Scalar]:
        result = use(file)
        call_c("fclose", file, returns=32)
        return [result]

    outcome: Scalar = control.branch(file.ne(0), use_and_close, lambda: [otherwise])[0]
    return outcome


def _byte(address: Scalar) -> Cell:
    return Cell(address, size=1)


class _Reader:
    def __init__(self) -> None:
        self._line, self._path = native.stack(_PATH_BYTES), native.stack(_PATH_BYTES)
        self._number = Cell(native.stack(8))

    def _join(self, mount: str, group: Scalar, name: str) -> Scalar:
        parts = string("%s%s/%s"), string(mount), group, string(name)
        call_variadic("snprintf", 3, self._path, _PATH_BYTES, *parts)
        return self._path

    def _read(self, path: Scalar, field: int) -> Scalar:
        """Word number `field` of a file as a number, or 0."""

        def scan(file: Scalar) -> Scalar:
            pattern = string("%*s " * field + "%lld")
            is_read = call_variadic("fscanf", 2, file, pattern, self._number.address).eq(1)
            return select(is_read, self._number.get(), 0)

        return _with_file(path, scan, word(0))

    def _in_hierarchy(self, each: quotas.Hierarchy, group: Scalar, limit: Scalar) -> Scalar:
        def is_absent(rest: Scalar) -> Scalar:
            exists = _with_file(self._join(each.mount, rest, ""), lambda _: word(1), word(0))
            return _byte(rest).get().ne(0) & exists.eq(0)

        def drop_first_name(rest: Scalar) -> list[Scalar]:
            return [rest + 1 + call_c("strcspn", rest + 1, string("/"))]

        [mounted] = control.repeat([group], is_absent, drop_first_name)

        def visit(end: Scalar, smallest: Scalar) -> list[Scalar]:
            """An ancestor's path ends at a slash of the group's."""
            last = _byte(mounted + end).get()

            def read() -> list[Scalar]:
                _byte(mounted + end).set(0)
                quota = self._read(self._join(each.mount, mounted, each.quota_file), 0)
                period_path = self._join(each.mount, mounted, each.period_file)
                period = self._read(period_path, each.period_word)
                _byte(mounted + end).set(last)
                is_set = (quota > 0) & (period > 0)
                return [select(is_set, smallest.min(quota.ceil_div(period.max(1))), smallest)]

            return list(control.branch(last.eq(0) | last.eq(ord("/")), read, lambda: [smallest]))

        ends = call_c("strlen", mounted) + 1
        found: Scalar = control.fold(
            0, ends, [limit], lambda n, smallest: visit(word(n), smallest)
        )[0]
        return found

    def _in_line(self, limit: Scalar) -> list[Scalar]:
        """A line is `number:controllers:group`. Its colons become commas, to ease the search."""
        line = self._line
        _byte(line + call_c("strcspn", line, string("\n"))).set(0)
        group = line
        for _ in range(2):
            colon = group + call_c("strcspn", group, string(":"))
            is_colon = _byte(colon).get().ne(0)
            _byte(colon).set(select(is_colon, word(ord(",")), 0))
            group = colon + word(is_colon)
        for each in quotas.HIERARCHIES:
            listed = call_c("strstr", line, string(f",{each.controller},"))
            [limit] = control.branch(
                listed.ne(0) & (listed < group),
                lambda each=each, limit=limit: [self._in_hierarchy(each, group, limit)],
                lambda limit=limit: [limit],
            )
        return [limit]

    def in_file(self, file: Scalar, limit: Scalar) -> Scalar:
        def has_line(_: Scalar) -> Scalar:
            return call_c("fgets", self._line, _PATH_BYTES, file).ne(0)

        smallest: Scalar = control.repeat([limit], has_line, self._in_line)[0]
        return smallest


def cpu_limit(maximum: int) -> Scalar:
    reader = _Reader()
    membership = string(quotas.MEMBERSHIP)
    return _with_file(membership, lambda file: reader.in_file(file, word(maximum)), word(maximum))
