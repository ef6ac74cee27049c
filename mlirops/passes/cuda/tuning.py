"""Tile sizes and thresholds for a GPU. They are the same for every chip, and so are the bits."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # A scan takes a thread, a warp or a chain of blocks for each row or column.
    thread_up_to_length: int = 32
    thread_up_to_height: int = 256
    thread_from_columns: int = 2048
    warp_up_to_length: int = 2048
    warp_from_rows: int = 4096
    # What one thread has in flight: words of its own line, or wide loads of a shared one.
    words_in_flight: int = 32
    warp_loads: int = 2
    chain_loads: int = 8
    # A block of a chain takes up to so many columns, and folds the totals of up to so many tiles.
    band_columns: int = 128
    look_back_tiles: int = 128
    first_pause_ns: int = 64
    max_pause_ns: int = 1024
    # Where the order is kept, rows this wide are read well by a thread for each column.
    ordered_thread_from_width: int = 8

    # A node of 32-bit elements is one sector of the cache.
    fanout: int = 8
    index_from_length: int = 512
    index_from_keys: int = 1 << 17
    index_elements_per_key: int = 8

    # Threads share a fold's terms until there are this many, if each still gets enough.
    fold_threads: int = 1 << 17
    fold_terms_per_thread: int = 64
    fold_warp_from_terms: int = 128
    fold_terms_per_warp: int = 512
    fold_merges_per_thread: int = 256

    # Below these, a thread makes a whole sum: of a row, and of a column of floats.
    sum_warp_from_terms: int = 128
    sum_passes_from_terms: int = 32

    duplicates_in_flight: int = 8
    rank_sort_up_to: int = 256
    sort_tile: int = 1024

    # With fewer threads than this, smaller blocks spread over more of the chip.
    full_blocks_from_threads: int = 1 << 17
    small_block: int = 64
    unroll_up_to: int = 32
    local_bytes: int = 16 << 10


TUNING = Tuning()
