"""Mutants of valid programs and schedules. mutants.py says how to try more of them."""

import ast

import pytest
from support import exhaustive_but, linux_only, run_python


@linux_only
@pytest.mark.parametrize("first", exhaustive_but(range(0, 1000, 40), 0))
def test_each_gives_results_or_an_error(first):
    code = f"import sys; sys.path.append('tests'); import mutants; mutants.main({first}, 40)"
    *faults, tally = run_python(code).splitlines()
    assert not faults
    assert {"ran", "refused"} <= set(ast.literal_eval(tally))
