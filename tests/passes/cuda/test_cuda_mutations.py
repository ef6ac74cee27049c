"""With a barrier or the ticket taken out of the real PTX, the tests' emulator must object."""

import re

import pytest
from gpu.programs import compile_anew, ptx
from support import sample

import mlirops as mo
from mlirops.runtime.cuda import devices

pytestmark = pytest.mark.cuda

INPUTS = {"sum": sample((1, 50_000), "float32"), "argsort": sample((1, 300), "int16")}


@pytest.fixture
def fault_of(emulator, monkeypatch):
    """What stops a program that is loaded as `text`, under any seed, or else None."""
    load = devices.Device.load

    def run(name, text):
        def load_text(device, _, user):
            return load(device, text.encode(), user)

        monkeypatch.setattr(devices.Device, "load", load_text)
        program = compile_anew(name)
        for seed in range(4):
            emulator.seed(seed)
            try:
                program(INPUTS[name])
            except mo.Error:
                fault = emulator.last_fault()
                emulator.reset()
                return fault
        return None

    return run


@pytest.mark.parametrize(
    ("name", "kernel", "barrier"),
    [("sum", "chain_scan", "bar.sync"), ("argsort", "digit", "bar.warp.sync")],
)
def test_every_barrier_is_needed(name, kernel, barrier, fault_of):
    text = ptx(name)
    found = re.finditer(rf"{re.escape(barrier)}\s[^;]*;", text)
    places = [x for x in found if kernel in re.findall(r"\.entry (\w+)", text[: x.start()])[-1]]
    assert places
    assert fault_of(name, text) is None
    faults = [fault_of(name, text[: each.start()] + text[each.end() :]) for each in places]
    assert all(re.search("race|nobody wrote", str(fault)) for fault in faults), faults


def test_the_number_of_a_block_cannot_stand_in_for_its_ticket(fault_of):
    ticket = r"atom\.global\.add\.u64\s+(%\w+),[^;]*;"
    text, count = re.subn(ticket, r"cvt.u64.u32 \1, %ctaid.x;", ptx("sum"), count=1)
    assert count == 1
    assert "deadlock" in fault_of("sum", text)
