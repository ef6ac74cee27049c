"""The caching allocator, emitted as MLIR.

Large freed blocks are cached for the next call, since fresh pages cost about as much as a scan of
them. A call lists its live blocks, so that none outlives a failure.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable

from mlirops import abi
from mlirops.emit import control, machine, native
from mlirops.emit.native import Cell, Record, call_c, word
from mlirops.emit.scalar import Index, Scalar, select
from mlirops.runtime import layouts

TRIM = "trim"

_HUGE_FROM = 2 * machine.HUGE_PAGE
_TOUCH_FROM = 16 * machine.HUGE_PAGE
_CACHE_FROM = 128 << 10
_MAX_CACHED_BLOCKS = 32


def placement(size: Scalar) -> tuple[Scalar, Scalar]:
    """Whether a block gets huge pages, which make its first touch cheaper, and its alignment."""
    is_huge = size >= _HUGE_FROM
    return is_huge, select(is_huge, machine.HUGE_PAGE, word(machine.CACHE_LINE))


def _block_after(link: Scalar) -> Record:
    return Record(layouts.Block, Cell(link).get())


def unlink_first(first: Cell, wanted: Callable[[Record], Scalar]) -> Scalar:
    """Unlinks the first `wanted` block of a list, and returns it, or 0."""

    def goes_on(link: Scalar) -> Scalar:
        block = _block_after(link)
        return control.both(block.address.ne(0), lambda: ~wanted(block))

    [link] = control.repeat([first.address], goes_on, lambda at: [_block_after(at).next.address])
    block = _block_after(link)
    with control.when(block.address.ne(0)):
        Cell(link).set(block.next.get())
    return block.address


def list_new_block(first: Cell, fill: Callable[[Cell], Scalar]) -> Scalar:
    """Adds a block to the list at `first`, and gives its data, or 0.

    `fill` allocates the data as posix_memalign does: it stores the address and gives a status.
    """
    block = Record(layouts.Block, call_c("malloc", ctypes.sizeof(layouts.Block)))

    def link() -> list[Scalar]:
        block.next.set(first.get())
        first.set(block.address)
        return [block.data.get()]

    def give_up() -> list[Scalar]:
        call_c("free", block.address)
        return [word(0)]

    has_memory = control.both(block.address.ne(0), lambda: fill(block.data).eq(0))
    data: Scalar = control.branch(has_memory, link, give_up)[0]
    return data


def _drain(first: Cell, dispose: Callable[[Scalar], object]) -> None:
    def dispose_one(block: Scalar) -> list[Scalar]:
        following = Record(layouts.Block, block).next.get()
        dispose(block)
        return [following]

    control.repeat([first.get()], lambda block: block.ne(0), dispose_one)
    first.set(0)


def _if_unlocked(
    cache: Record, eligible: Scalar, work: Callable[[], Scalar], busy: Index
) -> Scalar:
    """Runs `work` under the cache's lock if `eligible` and the lock is free; else gives `busy`.

    It never waits for the lock, because the caller can fall back on malloc or free.
    """

    def locked() -> list[Scalar]:
        result = work()
        cache.locked.update("xchg", 0)
        return [result]

    got_lock = control.both(eligible, lambda: cache.locked.replace(0, 1))
    outcome: Scalar = control.branch(got_lock, locked, lambda: [word(busy)])[0]
    return outcome


class Allocator:
    """Emits the allocator's shared functions once. Its methods emit code that uses them."""

    def __init__(self) -> None:
        self.trim = native.define(abi.ENTRY_PREFIX + TRIM, 2, self._trim, exported=True)
        self._recycle = native.define("recycle", 1, self._keep_or_free)
        self._touch = native.define("touch", 3, self._touch_pages)

    @staticmethod
    def _touch_pages(data: Scalar, begin: Scalar, end: Scalar) -> list[Scalar]:
        with control.loop(begin, end) as page:
            Cell(data + word(page) * machine.HUGE_PAGE, size=1).set(0)
        return [word(0)]

    @staticmethod
    def _trim(address: Scalar, limit: Scalar) -> list[Scalar]:
        """Frees the oldest cached blocks, down to `limit` bytes."""
        cache = Record(layouts.BlockCache, address)

        def stays(link: Scalar, held: Scalar, count: Scalar) -> Scalar:
            block = _block_after(link)
            has_room = block.address.ne(0) & (count < _MAX_CACHED_BLOCKS)
            return control.both(has_room, lambda: held + block.size.get() <= limit)

        def keep(link: Scalar, held: Scalar, count: Scalar) -> list[Scalar]:
            block = _block_after(link)
            return [block.next.address, held + block.size.get(), count + 1]

        def cut() -> Scalar:
            link, *_ = control.repeat([cache.first.address, word(0), word(0)], stays, keep)
            _drain(Cell(link), lambda block: call_c("free", block))
            return word(0)

        return [_if_unlocked(cache, limit >= 0, cut, 0)]

    def _keep_or_free(self, address: Scalar) -> None:
        block = Record(layouts.Block, address)
        cache = Record(layouts.BlockCache, block.block_cache.get())

        def keep() -> Scalar:
            block.next.set(cache.first.get())
            cache.first.set(address)
            return word(0)

        size, limit = block.size.get(), cache.limit.get()
        unwanted = _if_unlocked(cache, (size >= _CACHE_FROM) & (size <= limit), keep, address)
        call_c("free", unwanted)
        with control.when(unwanted.eq(0)):
            control.call(self.trim, cache.address, limit)

    def _fresh(self, call: Record, size: Scalar) -> Scalar:
        """Mallocs a block, or gives 0.

        It faults a large one's pages in parallel, since a scan's threads would all wait for one
        page.
        """
        cache = Record(layouts.BlockCache, call.block_cache.get())
        _, alignment = placement(size)
        header = ctypes.sizeof(layouts.Block)

        def after_emptying_cache() -> list[Scalar]:
            control.call(self.trim, cache.address, word(0))
            return [call_c("malloc", size + alignment + header)]

        first = call_c("malloc", size + alignment + header)
        address: Scalar = control.branch(first.eq(0), after_emptying_cache, lambda: [first])[0]
        with control.when(address.ne(0)):
            block, data = Record(layouts.Block, address), address + header + alignment - 1
            block.data.set(data & -alignment)
            block.size.set(size)
            block.block_cache.set(cache.address)
            self.prepare(call, data & -alignment, size)
        return address

    def prepare(self, call: Record, data: Scalar, size: Scalar) -> None:
        """Asks for huge pages for large memory that holds nothing yet, and faults them in."""
        start = (data + machine.HUGE_PAGE - 1) & -machine.HUGE_PAGE
        with control.when(size >= _HUGE_FROM):
            machine.advise_huge_pages(start, size := size - (start - data))
            with control.when(size >= _TOUCH_FROM):
                task, pages = native.function_address(self._touch), size // machine.HUGE_PAGE
                job = call.address, task, start, pages, size, 0
                native.call_address(call.launch.get(), *job, returns=False)

    def allocate(self, call: Record, size: Scalar) -> Scalar:
        """Gives `size` bytes, from the cache if a block there fits; 0 if memory has run out."""
        cache = Record(layouts.BlockCache, call.block_cache.get())

        def fits(block: Record) -> Scalar:
            return (block.size.get() - size).as_unsigned() <= size >> 3

        cached = _if_unlocked(
            cache, size >= _CACHE_FROM, lambda: unlink_first(cache.first, fits), 0
        )
        [found] = control.branch(cached.ne(0), lambda: [cached], lambda: [self._fresh(call, size)])

        def link() -> list[Scalar]:
            block = Record(layouts.Block, found)
            block.next.set(call.blocks.get())
            call.blocks.set(found)
            return [block.data.get()]

        data: Scalar = control.branch(found.ne(0), link, lambda: [found])[0]
        return data

    @staticmethod
    def take(call: Record, data: Scalar) -> Scalar:
        """Takes the block that holds `data` off the call's list, for the taker to `free`."""
        return unlink_first(call.blocks, lambda block: block.data.get().eq(data))

    def free(self, block: Scalar) -> None:
        control.call(self._recycle, block)

    def free_all(self, call: Record) -> None:
        _drain(call.blocks, self.free)
