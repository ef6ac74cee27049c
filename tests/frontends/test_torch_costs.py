"""What the backend leaves to PyTorch, what its log says, and the threads that it runs on."""

import logging
import os

import pytest
from torch_support import assert_matches, compiled, torch

import mlirops as mo
from mlirops.runtime import threads


@pytest.fixture
def log(caplog):
    with caplog.at_level(logging.INFO, "mlirops.frontends.torch"):
        yield caplog


def running_sums(x):
    return x.cumsum(0)


def test_a_graph_that_cannot_gain_runs_as_it_was_written(log):
    x = torch.ones(50, requires_grad=True)
    ours = compiled(running_sums)
    assert "cumsum" in assert_matches(ours, running_sums, x)
    assert ours(x).grad_fn.name() == running_sums(x).grad_fn.name()
    group, graph = log.messages
    assert "left to PyTorch: aten.cumsum.default: a program would be about" in group
    assert "the whole graph" in graph


def test_only_the_small_group_is_left(log):
    def function(x, small):
        return x.cumsum(0), small.cumprod(0), small[0].sort()

    left = assert_matches(compiled(function), function, torch.ones(10**6), torch.ones(5))
    assert {"cumprod", "sort"} <= left and "cumsum" not in left
    assert "one program for aten.cumsum.default" in log.messages
    assert "aten.sort.default: its rule does not cover these arguments" in log.text


def test_with_dynamic_sizes_each_call_decides():
    def function(x, y):
        return x.cumsum(0), y.sort().values

    ours, large = compiled(function, dynamic=True), torch.ones(10**6)
    small = torch.ones(50, requires_grad=True)
    assert ours(torch.ones(9), small)[1].grad_fn.name() == small.sort().values.grad_fn.name()
    with torch.compiler.set_stance("fail_on_recompile"):
        left = assert_matches(ours, function, large, small)
    assert "sort" in left and "cumsum" not in left


def test_a_small_write_into_a_large_input_stays_in_place(log):
    def function(table, at, x):
        table[at] = x.cumsum(0)[-2:]

    table, given = torch.zeros(10**7), (torch.tensor([3, 5]), torch.ones(10**6))
    compiled(function)(table, *given)
    assert table[:6].tolist() == [0, 0, 0, 10**6 - 1, 0, 10**6]
    assert "the whole graph" in log.text and "one program" not in log.text


@pytest.mark.exhaustive
def test_a_gain_in_the_backward_graph_is_enough(log):
    def function(table, at):
        return torch.nn.functional.embedding(at, table)

    given = torch.randn(10**4, 16, requires_grad=True), torch.randint(10**4, (10**5,))
    assert "embedding_dense_backward" not in assert_matches(compiled(function), function, *given)


def test_a_program_runs_on_pytorchs_threads():

    if not torch.backends.openmp.is_available() or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs OpenMP and two CPUs")
    mo.set_num_threads(2)
    ours, x = compiled(running_sums), torch.arange(10**6).float() % 7
    expected = ours(x)
    threads._pool.job = None  # the pool notes each job that it shares
    assert torch.equal(ours(x), expected) and torch.equal(expected, x.cumsum(0))
    assert threads._pool.job is None and threads._pool.team_caller is None
    mo.cumsum(x.numpy(), dtype="float64")
    assert threads._pool.job is not None
