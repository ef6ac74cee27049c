"""Kernels are compiled apart from their host function."""

import numpy as np
import pytest

import mlirops as mo
from mlirops.runtime import codegen, stacks
from mlirops.runtime.locks import compiling


def unit(name, body="ret void"):
    return codegen.Unit(name, f"define void @{name}() {{ {body} }}".encode(), True)


def objects_of(*units):
    with compiling, codegen.compile_meanwhile(units) as objects:
        return objects


def test_an_error_on_any_thread_is_raised_and_the_next_compilation_works():
    with pytest.raises(mo.Error, match="could not compile a kernel"):
        objects_of(unit("good"), unit("bad", "nonsense"))
    first, second = objects_of(unit("first"), unit("second"))
    assert b"first" in first and b"second" in second


def test_the_objects_that_are_kept_are_bounded(monkeypatch):
    monkeypatch.setattr(codegen, "_MAX_KEPT", 2)
    assert len(objects_of(*map(unit, "abc"))) == 3
    objects_of(unit("b"), unit("d"))
    assert list(codegen._objects) == ["b", "d"]


def test_a_process_that_can_start_no_thread_compiles_alone(compilations, monkeypatch):
    def refuse(work):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(stacks, "_start_thread", refuse)
    mo.set_num_threads(4)
    codegen.forget()
    assert mo.jit(lambda x: x.cumsum() + 1)(np.ones(2)).tolist() == [2, 3]
