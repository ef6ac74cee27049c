"""The native search for ops finds what a walk in Python does."""

import pytest

from mlirops import dialect
from mlirops.emit import rewrite, search
from mlirops.emit.context import parse

TEXT = """
func.func @f(%a: i1) {
  scf.if %a {
    scf.if %a {} {mlirops.rare}
    %0 = arith.constant {mlirops.rare} 0 : i1
  }
  return
}
"""


def test_ops_come_outer_first_and_from_the_root_on():
    with dialect.context():
        ops = rewrite.walk(module := parse(TEXT))
        for names in [(), ("scf.if",), ("scf.yield", "builtin.module", "scf")]:
            assert rewrite.find(module, *names) == [op for op in ops if op.name in names]
        assert [op.name for op in rewrite.marked(module, "rare")] == ["scf.if", "arith.constant"]


def test_an_exception_ends_the_search():
    asked = []

    class Interrupted:
        def __contains__(self, name):
            asked.append(name)
            raise KeyboardInterrupt

    with dialect.context(), pytest.raises(KeyboardInterrupt):
        search.by_name(parse(TEXT).operation, Interrupted())
    assert asked == ["builtin.module"]
