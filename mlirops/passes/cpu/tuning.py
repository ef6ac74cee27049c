"""Tile sizes and thresholds. They depend on the CPU, and never on the number of threads.

The caches may only choose between forms that give the same bits.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from mlir import ir

from mlirops import cpu_caches
from mlirops.emit import machine, types


@dataclass(frozen=True)
class Tuning:
    vector_bytes: int
    caches: cpu_caches.Caches = cpu_caches.USUAL
    max_lanes: int = 16
    stream_odd_rows_from_bytes: int = 4 << 10
    prefetch_bytes: int = 4 << 10

    # The time to scan a byte, as bytes to copy.
    scan_weight: int = 2
    # A long scan is cut into chunks whose local sums stay in any cache. They fix its rounding.
    chunk_bytes: int = 64 << 10
    chain_from_chunks: int = 8
    wide_chain_from_chunks: int = 64
    chain_below_rows: int = 16
    chain_up_to_columns: int = 256
    column_block_bytes: int = 4 << 10
    strips_from_vectors: int = 256
    strip_vectors: int = 4
    rows_per_band: int = 16
    clashing_bytes: int = 2 << 10
    # In a shorter row, the branch that skips a vector of a running maximum mispredicts too often.
    skip_from_vectors: int = 64
    # Rows that must go in order share vectors. Fewer than this, if long, regroup their products.
    band_rows: int = 4
    band_from_length: int = 24
    band_up_to_ops: int = 20
    factors_per_trial: int = 256
    # A short axis is scanned across rows while that takes at most this many steps for each row.
    slab_steps_per_row: int = 3
    slab_up_to_length: int = 8
    slab_vectors: int = 2
    elements_per_slab_task: int = 4 << 10

    # Keys whose searches advance in lock step, so that their cache misses overlap.
    keys_per_tile: int = 128
    few_keys: int = 16
    # One node of the sampled index. With fewer, the index would pass an eighth of the table.
    fanout: int = 16
    sweep_up_to_length: int = 512
    sweep_from_keys: int = 8
    sweep_vectors: int = 2
    index_from_keys: int = 256
    index_elements_per_key: int = 128
    interpolated_per_tile: int = 256
    keys_per_guide_sample: int = 32
    # The time to search for one key, or to sample one element, as bytes to copy.
    key_cost: int = 192
    sample_cost: int = 64

    # Work without a carry is shared out in tiles of this many elements.
    elements_per_task: int = 16 << 10
    rows_per_tile: int = 512
    rows_per_map: int = 32
    repeat_vectors: int = 2
    # The time to reach one element or row at a random index, as bytes to copy.
    miss_cost: int = 32

    # Rows at random indices are asked for this many rows ahead, up to this many bytes of each.
    rows_ahead: int = 24
    short_rows_ahead: int = 12
    row_bytes_ahead: int = 512
    points_per_iteration: int = 4

    # A scatter sorts its updates by the part of the result that they go to, a chunk at a time.
    parts: int = 64
    updates_per_chunk: int = 8 << 10
    scatter_samples: int = 32
    updates_ahead: int = 4
    partition_from_row_bytes: int = 2 << 10
    # For shorter rows it is three or four times the work, which few cores do not make up for.
    partition_short_rows_from_cores: int = 4
    partition_uncached_from_row_bytes: int = 256
    # Updates that are sorted already are shared out in runs of at least this much work.
    bytes_per_run: int = 512 << 10
    max_runs: int = 256
    # Where order cannot matter, tasks fill copies of a table that has many updates for each row.
    updates_per_copied_row: int = 3
    updates_per_copied_point: int = 1
    updates_per_copy: int = 32 << 10
    max_copies: int = 256
    all_copies_up_to_bytes: int = 128 << 20
    # Some threads find the rows of a chunk of points while one applies the chunk before.
    relay_rounds: int = 8
    relay_chunk_from: int = 3 << 10
    relay_chunk_up_to: int = 32 << 10
    relay_points_per_task: int = 4 << 10
    relay_pairs_from_bytes: int = 64 << 10
    relay_task_cost: int = 512 << 10
    updates_per_padded_row: int = 10

    # A fold takes several vectors at a time, unless its terms are much work, which would be copied.
    fold_vectors: int = 4
    fold_unrolls_up_to_ops: int = 48
    # Vectors run across shorter rows than this, and are loaded lane by lane.
    fold_rows_from: int = 24
    fold_strided_lanes: int = 8
    fold_task_bytes: int = 64 << 10
    # A task over columns is as large as several. Their terms are cut into blocks if tasks are few.
    fold_column_tasks: int = 4
    fold_blocks_below_tasks: int = 64
    fold_block_rows: int = 256
    fold_band_rows: int = 8

    column_sums_per_task: int = 1024
    row_sums_per_task: int = 32
    block_sums_per_task: int = 128
    sum_vectors: int = 2
    # A task reads several blocks at once, unless much work is fused in, which would be copied.
    sum_streams: int = 4
    sum_streams_up_to_ops: int = 9
    few_terms: int = 4
    rows_at_once: int = 8

    ranked_up_to_vectors: int = 4
    # A quicksort leaves ranges of up to this many vectors to a sorting network.
    network_rows: int = 64
    sort_stack_bytes: int = 128 << 10
    samplesort_from_length: int = 4 << 10
    bucket_size_bits: int = 14
    piece_size_bits: int = 6
    samples_per_bucket: int = 16
    # The time to sort a byte, as bytes to copy.
    sort_weight: int = 8

    def lanes(self, elements: Iterable[ir.Type]) -> int:
        """How many of the widest of `elements` fill a vector."""
        return max(2, min(self.max_lanes, 8 * self.vector_bytes // max(map(types.bits, elements))))

    @property
    def l2_bytes(self) -> int:
        return self.caches.l2_bytes

    @property
    def llc_bytes(self) -> int:
        """What one array can count on keeping in the last level, beside the others of its op."""
        return self.caches.llc_bytes * 5 // 16

    @property
    def stream_from_bytes(self) -> int:
        """A result this large would not stay in cache anyway."""
        return self.caches.llc_bytes * 3 // 4

    @property
    def align_nodes_from_bytes(self) -> int:
        return self.caches.llc_bytes // 8

    @property
    def partition_from_bytes(self) -> int:
        return max(self.caches.llc_bytes // 8, 2 * self.l2_bytes)

    @property
    def copy_up_to_bytes(self) -> int:
        """The largest table of which each thread keeps a copy."""
        return self.caches.llc_bytes // 4

    @property
    def has_fast_masked_stores(self) -> bool:
        return self.vector_bytes == 64

    @property
    def straight_up_to_rank(self) -> int:
        """Longer index tuples become rows in vectors, whose multiply only AVX-512 makes cheap."""
        return 1 if self.vector_bytes == 64 else 3

    def has_masks(self, elements: Iterable[ir.Type]) -> bool:
        """Whether a masked load or store of each is one instruction."""
        narrowest = min(map(types.bits, elements))
        return self.vector_bytes >= (32 if narrowest >= 32 else 64)


def host() -> Tuning:
    """For the CPU that is being compiled for."""
    return Tuning(machine.vector_bytes(), cpu_caches.current())
