"""Which op tests also run on the GPU, by their file and name without `test_`.

Each program takes about a second to compile. So a test with parameters runs by default only for
the cases that are listed here, and a test listed with none does not. `--exhaustive` runs the rest.
"""

from fnmatch import fnmatchcase

FILES = """bounds collapse_sum combiners composition errors floats gather operand_errors scans
    scatter search_order searches selections sorts sum_ranges unique
    bincount interp linear_recurrence repeat segments top_k""".split()

# These run no program, or are about the host's memory or threads.
CPU_ONLY = {
    "bincount.an_empty_list",
    "bounds.results_and_scratch_are_guarded",
    "bounds.work_fused_into_a_scan",
    "bounds.workloads",
    "combiners.every_ufunc_is_tested",
    "composition.named_dims_carry_through_the_builder",
    "errors.a_copy_that_does_not_fit_in_memory",
    "interp.an_unsorted_table_is_read_within_its_bounds",
    "repeat.the_op_is_safe_whatever_its_ends_hold",
    "repeat.runs_that_end_around_the_edges_of_tiles",
    "scatter.points_whose_rows_another_thread_finds",
    "search_order.pairs_have_every_dtype_on_each_side",
    "sorts.networks_of_every_padding",
    "sorts.the_paths_of_hostile_and_of_huge_rows",
    "sorts.the_vectors_of_other_cpus",
    "sorts.values_beside_their_order",
}

# The emulator would take minutes.
REAL_GPU_ONLY = {
    "floats.the_same_bits_on_every_run_and_for_any_threads",
    "scans.more_elements_than_int32_can_count",
    "searches.more_elements_than_int32_can_count",
}

# Patterns for the ids of the cases. The edges of the GPU's own tiles are in test_cuda_*.py.
_CASES = {
    "bincount.every_dtype": ["int8"],
    "bincount.long_vectors": ["300"],
    "bincount.bad_arguments": ["*"],
    "bounds.scans": ["True-float32-False"],
    "bounds.sums": ["True-float32"],
    "bounds.selections": ["True"],
    "bounds.unsorted_tables": ["True-rows1-uint8"],
    "bounds.sorters_that_do_not_sort": ["True"],
    "bounds.bins_are_checked_within_their_bounds": ["True"],
    "collapse_sum.every_tile_edge": ["float16"],
    "collapse_sum.static_shapes": ["full1-*"],
    "collapse_sum.every_dtype": ["int8", "complex64"],
    "collapse_sum.a_sum_of_negative_zeros_is_negative_and_an_empty_sum_is_not": ["float16"],
    "collapse_sum.long_sums_are_accurate_and_the_same_on_any_number_of_threads": ["full2-*"],
    "combiners.exact_ufuncs": ["float32-float32-*"],
    "combiners.approximate_ufuncs": ["float32"],
    "combiners.casts": ["f8"],
    "combiners.division_never_traps_in_a_vector": ["1-int8"],
    "combiners.bad_combiners": ["*"],
    "composition.one_result_feeds_the_next_op": ["scattered_twice"],
    "composition.static_shapes": ["nonzero_elements-shape1", "with_constants-*"],
    "composition.the_tuple_from_nonzero_is_an_index_tuple": [],
    "composition.index_arrays_may_differ_in_dtype": ["eager"],
    "errors.*": ["*"],
    "floats.halves_accumulate_in_float32": ["float16-*"],
    "floats.a_long_float32_sum_does_not_stall": [],
    "floats.exclusive_sums_and_totals_have_the_bits_of_inclusive_ones": [],
    "floats.nothing_is_found_by_subtraction": ["*"],
    "floats.subnormals_are_kept": ["*16", "float32"],
    "floats.a_product_stays_zero": ["cumprod"],
    "floats.a_recurrence_that_overflows_when_regrouped_is_redone_in_order": ["shape2"],
    "floats.logcumsumexp_of_extremes": ["start1"],
    "floats.logcumsumexp_is_accurate": ["1000-float32"],
    "gather.every_tile_edge": ["False-fill"],
    "gather.any_shapes": ["2-2-0-fill"],
    "gather.one_program_for_any_number_of_tuples": ["data3-*"],
    "gather.every_dtype": ["bool", "complex128"],
    "gather.every_index_dtype_up_to_its_limits": ["uint64"],
    "gather.an_index_out_of_bounds": ["*[0-9]"],
    "gather.the_first_bad_index_is_named_and_out_stays_as_it_was": ["-1"],
    "interp.one_table_serves_keys_of_any_shape": ["*"],
    "interp.in_a_program": [],
    "interp.one_table_in_a_program": [],
    "linear_recurrence.long_axes": ["shape0", "shape3"],
    "linear_recurrence.dtypes": ["complex64-*"],
    "linear_recurrence.shapes_that_broadcast": [],
    "operand_errors.*": ["*"],
    "repeat.long_vectors": ["3000"],
    "repeat.in_a_program": [],
    "repeat.with_light_work_on_both_sides": [],
    "repeat.bad_counts": ["*"],
    "scans.sums_of_every_dtype": ["bool", "uint16", "*float16", "complex64"],
    "scans.products": ["uint32"],
    "scans.extremes_keep_the_dtype_and_a_nan": ["cummin-*-float16"],
    "scans.named_combiners_keep_the_dtype_and_know_their_identity": ["xor-*"],
    "scans.totals_lack_the_axis": ["*"],
    "scans.an_empty_array_costs_nothing_however_long_its_other_dims": ["shape0"],
    "scans.dtype_converts_each_element_first": ["f8-int32"],
    "scans.a_tuple_of_numbers_is_one_array": ["int"],
    "scatter.every_tile_edge": [],
    "scatter.any_shapes_with_updates_that_broadcast": ["2--1-drop"],
    "scatter.every_dtype_rounds_at_each_update": ["bfloat16-add"],
    "scatter.every_index_dtype_up_to_its_limits": ["int8"],
    "scatter.updates_are_cast_as_in_an_assignment": ["bool-*"],
    "scatter.many_exact_updates_of_a_small_table": [],
    "scatter.in_place_all_or_nothing": ["9-20-*"],
    "scatter.an_out_that_overlaps_an_input": ["<lambda>[0-3]"],
    "search_order.mixed_dtypes": ["uint64-bfloat16", "float16-float64"],
    "search_order.times_in_mixed_units": ["m8?3s*"],
    "search_order.times_that_cannot_be_compared": ["*"],
    "searches.tables_of_any_rank": ["right-int32"],
    "searches.one_table_serves_keys_of_any_shape": ["*"],
    "searches.bucketize_and_digitize_mean_opposite_things_by_right": ["*"],
    "searches.one_bin_out_of_order_is_found": ["*"],
    "searches.a_sorter_is_checked": ["uint64"],
    "segments.segments_of_any_length": ["cumsum-float32-False-False"],
    "segments.any_axis": [],
    "selections.every_tile_edge": [],
    "selections.compress_of_slices_as_large_as_a_tile": ["8193"],
    "selections.what_counts_as_zero_in_every_dtype": ["bfloat16"],
    "selections.valid_boxes": ["float16-*"],
    "sorts.any_axis": [],
    "sorts.limits_zeros_and_nans_of_every_dtype": ["float16"],
    "sorts.equal_elements_keep_their_bits_and_their_order": ["False"],
    "sorts.keys_of_every_range": ["-5"],
    "sorts.patterns_that_trouble_a_quicksort": [],
    "sum_ranges.every_sum_is_checked_at_the_very_limit": ["u4-*"],
    "sum_ranges.floats_near_the_largest_stay_finite": ["float32"],
    "sum_ranges.a_sum_that_does_not_fit_raises_unless_a_dtype_is_named": [],
    "sum_ranges.work_that_is_fused_in_is_checked": [],
    "top_k.ties_and_orders": ["few", "rising"],
    "top_k.any_axis": [],
    "top_k.in_a_program": [],
    "unique.every_tile_edge": [],
    "unique.each_choice_of_results": ["wanted1"],
    "unique.limits_zeros_and_nans": [],
    "unique.many_slices": [],
}


def is_default(name, case):
    """`case` is empty for a test without parameters."""
    if name in REAL_GPU_ONLY:
        return True
    unlisted = _CASES.get(name.partition(".")[0] + ".*", [""])
    return any(fnmatchcase(case, pattern) for pattern in _CASES.get(name, unlisted))
