"""mlir-opt's `expected-error` comments, which its bindings do not offer."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlirops.errors import Diagnostic

_COMMENT = re.compile(r"expected-error(-re)? *(?:@([+-]\d+|above|below|unknown))? *\{\{(.*)\}\}")


class _Expectation(NamedTuple):
    written_at: int
    line: int
    text: str
    is_pattern: bool

    def matches(self, found: Diagnostic) -> bool:
        parts = re.split(r"\{\{(.*?)\}\}", self.text) if self.is_pattern else [self.text]
        pattern = "".join(part if n % 2 else re.escape(part) for n, part in enumerate(parts))
        return found.line == self.line and re.search(pattern, found.message) is not None


def _expectations(source: str) -> Iterator[_Expectation]:
    comments = {n: _COMMENT.search(line) for n, line in enumerate(source.split("\n"), 1)}
    for number, comment in comments.items():
        if comment is None:
            continue
        is_pattern, anchor, text = comment.groups()
        line = number
        if anchor in ("above", "below"):
            while comments.get(line):
                line += 1 if anchor == "below" else -1
        elif anchor:
            line = 0 if anchor == "unknown" else number + int(anchor)
        yield _Expectation(number, line, text, bool(is_pattern))


def mismatches(source: str, found: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The errors that no comment expects, and the comments that no error answers."""
    waiting, problems = list(_expectations(source)), []
    for diagnostic in found:
        if answered := next((each for each in waiting if each.matches(diagnostic)), None):
            waiting.remove(answered)
        else:
            problems.append(diagnostic._replace(message=f"unexpected error: {diagnostic.message}"))
    missing = 'expected error "{}" was not produced'
    return problems + [Diagnostic("-", e.written_at, 1, missing.format(e.text)) for e in waiting]
