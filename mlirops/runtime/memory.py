"""The allocator, emitted as MLIR. A call lists its blocks, so that none outlives a failure."""

from __future__ import annotations

import ctypes
from typing import Any

from mlirops.emit import control, machine
from mlirops.emit.native import Cell, Record, call_c, word
from mlirops.emit.scalar import Scalar, select
from mlirops.runtime import layouts

_CACHE_LINE = 64
_HUGE_FROM = 2 * machine.HUGE_PAGE


def allocate(call: Record, size: Scalar) -> Scalar:
    """Returns 0 if there is no room. Huge pages make a large result's first touch much cheaper."""
    is_huge = size >= _HUGE_FROM
    alignment = select(is_huge, machine.HUGE_PAGE, word(_CACHE_LINE))
    header = ctypes.sizeof(layouts.Block)
    block = Record(layouts.Block, call_c("malloc", size + alignment + header))

    def link() -> list[Scalar]:
        data = (block.address + header + alignment - 1) & -alignment
        with control.when(is_huge):
            machine.advise_huge_pages(data, size)
        block.data.set(data)
        block.next.set(call.blocks.get())
        call.blocks.set(block.address)
        return [data]

    data: Scalar = control.branch(block.address.ne(0), link, lambda: [word(0)])[0]
    return data


def take(call: Record, data: Scalar) -> Scalar:
    """Takes the block that holds `data` off the call's list, for the taker to `free`."""

    def block_after(link: Scalar) -> Record:
        return Record(layouts.Block, Cell(link).get())

    [link] = control.repeat(
        [call.blocks.address],
        lambda link: block_after(link).data.get().ne(data),
        lambda link: [block_after(link).next.address],
    )
    block = block_after(link)
    Cell(link).set(block.next.get())
    return block.address


def free(block: Scalar) -> None:
    call_c("free", block)


def free_all(call: Record) -> None:
    def free_one(block: Scalar) -> list[Any]:
        following = Record(layouts.Block, block).next.get()
        free(block)
        return [following]

    control.repeat([call.blocks.get()], lambda block: block.ne(0), free_one)
