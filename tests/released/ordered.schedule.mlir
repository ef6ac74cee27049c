module attributes {mlirops.variants, transform.with_named_sequence} {
  transform.named_sequence @sort(%arg0: !transform.any_op {transform.readonly}) {
    %0 = transform.structured.match attributes {mlirops.variant = "short_rows"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %0 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      transform.annotate %arg1 "mlirops.parallel" : !transform.any_op
      %6 = transform.param.constant 8 : i64 -> !transform.param<i64>
      transform.annotate %arg1 "mlirops.weight" = %6 : !transform.any_op, !transform.param<i64>
    }
    %1 = transform.structured.match attributes {mlirops.variant = "row"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %1 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      %tiled_linalg_op, %loops = transform.structured.tile_using_for %arg1 tile_sizes [8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      %6 = transform.cast %loops : !transform.any_op to !transform.op<"scf.for">
      %peeled_loop, %remainder_loop = transform.loop.peel %6 : (!transform.op<"scf.for">) -> (!transform.any_op, !transform.any_op)
      transform.apply_patterns to %peeled_loop {
        transform.apply_patterns.canonicalization
        transform.apply_patterns.tensor.fold_tensor_empty
        transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
      } : !transform.any_op
      %7 = transform.structured.match ops{["linalg.generic"]} in %peeled_loop : (!transform.any_op) -> !transform.any_op
      transform.structured.vectorize %7 vector_sizes [8] {vectorize_nd_extract} : !transform.any_op
      transform.apply_patterns to %peeled_loop {
        transform.apply_patterns.vector.lower_masked_transfers
      } : !transform.any_op
      transform.apply_patterns to %remainder_loop {
        transform.apply_patterns.canonicalization
        transform.apply_patterns.tensor.fold_tensor_empty
        transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
      } : !transform.any_op
      %8 = transform.structured.match ops{["linalg.generic"]} in %remainder_loop : (!transform.any_op) -> !transform.any_op
      transform.structured.vectorize %8 vector_sizes [8] {vectorize_nd_extract} : !transform.any_op
      transform.apply_patterns to %remainder_loop {
        transform.apply_patterns.vector.lower_masked_transfers
      } : !transform.any_op
    }
    %2 = transform.structured.match attributes {mlirops.variant = "ranks"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %2 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      %tiled_linalg_op, %loops = transform.structured.tile_using_for %arg1 tile_sizes [8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      %tiled_linalg_op_0, %loops_1 = transform.structured.tile_using_for %tiled_linalg_op tile_sizes [0, 1] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      transform.apply_patterns to %loops_1 {
        transform.apply_patterns.canonicalization
        transform.apply_patterns.tensor.fold_tensor_empty
        transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
      } : !transform.any_op
      %6 = transform.structured.match ops{["linalg.generic"]} in %loops_1 : (!transform.any_op) -> !transform.any_op
      transform.structured.vectorize %6 vector_sizes [8] {vectorize_nd_extract} : !transform.any_op
      transform.apply_patterns to %loops_1 {
        transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims
        transform.apply_patterns.vector.lower_masked_transfers
        transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers
        transform.apply_patterns.canonicalization
      } : !transform.any_op
      transform.apply_cse to %loops_1 : !transform.any_op
      transform.apply_licm to %loops_1 : !transform.any_op
      transform.loop.hoist_loop_invariant_subsets %loops_1 : !transform.any_op
    }
    %3 = transform.structured.match attributes {mlirops.variant = "partial_results"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %3 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      transform.annotate %arg1 "mlirops.parallel" : !transform.any_op
      transform.annotate %arg1 "mlirops.autovectorize" : !transform.any_op
    }
    %4 = transform.structured.match attributes {mlirops.variant = "tiles"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %4 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      transform.annotate %arg1 "mlirops.parallel" : !transform.any_op
    }
    %5 = transform.structured.match attributes {mlirops.variant = "runs"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %5 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      transform.annotate %arg1 "mlirops.parallel" : !transform.any_op
      transform.annotate %arg1 "mlirops.prefetch_stores" : !transform.any_op
      %6 = transform.param.constant 2 : i64 -> !transform.param<i64>
      transform.annotate %arg1 "mlirops.weight" = %6 : !transform.any_op, !transform.param<i64>
    }
    transform.apply_patterns to %arg0 {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.tensor.fold_tensor_empty
    } : !transform.any_op
    transform.yield 
  }
  transform.named_sequence @sort_1(%arg0: !transform.any_op {transform.readonly}) {
    %0 = transform.structured.match attributes {mlirops.variant = "short_rows"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %0 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      transform.annotate %arg1 "mlirops.parallel" : !transform.any_op
      %6 = transform.param.constant 8 : i64 -> !transform.param<i64>
      transform.annotate %arg1 "mlirops.weight" = %6 : !transform.any_op, !transform.param<i64>
    }
    %1 = transform.structured.match attributes {mlirops.variant = "row"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %1 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      %tiled_linalg_op, %loops = transform.structured.tile_using_for %arg1 tile_sizes [8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      %6 = transform.cast %loops : !transform.any_op to !transform.op<"scf.for">
      %peeled_loop, %remainder_loop = transform.loop.peel %6 : (!transform.op<"scf.for">) -> (!transform.any_op, !transform.any_op)
      transform.apply_patterns to %peeled_loop {
        transform.apply_patterns.canonicalization
        transform.apply_patterns.tensor.fold_tensor_empty
        transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
      } : !transform.any_op
      %7 = transform.structured.match ops{["linalg.generic"]} in %peeled_loop : (!transform.any_op) -> !transform.any_op
      transform.structured.vectorize %7 vector_sizes [8] {vectorize_nd_extract} : !transform.any_op
      transform.apply_patterns to %peeled_loop {
        transform.apply_patterns.vector.lower_masked_transfers
      } : !transform.any_op
      transform.apply_patterns to %remainder_loop {
        transform.apply_patterns.canonicalization
        transform.apply_patterns.tensor.fold_tensor_empty
        transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
      } : !transform.any_op
      %8 = transform.structured.match ops{["linalg.generic"]} in %remainder_loop : (!transform.any_op) -> !transform.any_op
      transform.structured.vectorize %8 vector_sizes [8] {vectorize_nd_extract} : !transform.any_op
      transform.apply_patterns to %remainder_loop {
        transform.apply_patterns.vector.lower_masked_transfers
      } : !transform.any_op
    }
    %2 = transform.structured.match attributes {mlirops.variant = "ranks"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %2 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      %tiled_linalg_op, %loops = transform.structured.tile_using_for %arg1 tile_sizes [8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      %tiled_linalg_op_0, %loops_1 = transform.structured.tile_using_for %tiled_linalg_op tile_sizes [0, 1] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      transform.apply_patterns to %loops_1 {
        transform.apply_patterns.canonicalization
        transform.apply_patterns.tensor.fold_tensor_empty
        transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
      } : !transform.any_op
      %6 = transform.structured.match ops{["linalg.generic"]} in %loops_1 : (!transform.any_op) -> !transform.any_op
      transform.structured.vectorize %6 vector_sizes [8] {vectorize_nd_extract} : !transform.any_op
      transform.apply_patterns to %loops_1 {
        transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims
        transform.apply_patterns.vector.lower_masked_transfers
        transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers
        transform.apply_patterns.canonicalization
      } : !transform.any_op
      transform.apply_cse to %loops_1 : !transform.any_op
      transform.apply_licm to %loops_1 : !transform.any_op
      transform.loop.hoist_loop_invariant_subsets %loops_1 : !transform.any_op
    }
    %3 = transform.structured.match attributes {mlirops.variant = "partial_results"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %3 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      transform.annotate %arg1 "mlirops.parallel" : !transform.any_op
      transform.annotate %arg1 "mlirops.autovectorize" : !transform.any_op
    }
    %4 = transform.structured.match attributes {mlirops.variant = "tiles"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %4 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      transform.annotate %arg1 "mlirops.parallel" : !transform.any_op
    }
    %5 = transform.structured.match attributes {mlirops.variant = "runs"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %5 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      transform.annotate %arg1 "mlirops.parallel" : !transform.any_op
      transform.annotate %arg1 "mlirops.prefetch_stores" : !transform.any_op
      %6 = transform.param.constant 2 : i64 -> !transform.param<i64>
      transform.annotate %arg1 "mlirops.weight" = %6 : !transform.any_op, !transform.param<i64>
    }
    transform.apply_patterns to %arg0 {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.tensor.fold_tensor_empty
    } : !transform.any_op
    transform.yield 
  }
  transform.named_sequence @scan(%arg0: !transform.any_op {transform.readonly}) {
    %0 = transform.structured.match attributes {mlirops.variant = "serial_rows"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %0 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      %1 = transform.get_producer_of_operand %arg1[2] : (!transform.any_op) -> !transform.any_op
      %tiled_op, %forall_op = transform.structured.tile_using_forall %arg1 tile_sizes [1] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      %2 = transform.param.constant 4096 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.prefetch" = %2 : !transform.any_op, !transform.param<i64>
      %3 = transform.param.constant 25165824 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.stream_from" = %3 : !transform.any_op, !transform.param<i64>
      %4 = transform.param.constant 2 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.weight" = %4 : !transform.any_op, !transform.param<i64>
      %fused_op, %new_containing_op = transform.structured.fuse_into_containing_op %1 into %forall_op : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    }
    transform.apply_patterns to %arg0 {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.tensor.fold_tensor_empty
    } : !transform.any_op
    transform.yield 
  }
  transform.named_sequence @scan_2(%arg0: !transform.any_op {transform.readonly}) {
    %0 = transform.structured.match attributes {mlirops.variant = "serial_rows"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %0 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      %1 = transform.get_producer_of_operand %arg1[2] : (!transform.any_op) -> !transform.any_op
      %tiled_op, %forall_op = transform.structured.tile_using_forall %arg1 tile_sizes [1] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      %2 = transform.param.constant 4096 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.prefetch" = %2 : !transform.any_op, !transform.param<i64>
      %3 = transform.param.constant 25165824 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.stream_from" = %3 : !transform.any_op, !transform.param<i64>
      %4 = transform.param.constant 2 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.weight" = %4 : !transform.any_op, !transform.param<i64>
      %fused_op, %new_containing_op = transform.structured.fuse_into_containing_op %1 into %forall_op : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    }
    transform.apply_patterns to %arg0 {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.tensor.fold_tensor_empty
    } : !transform.any_op
    transform.yield 
  }
  transform.named_sequence @scan_1(%arg0: !transform.any_op {transform.readonly}) {
    %0 = transform.structured.match attributes {mlirops.variant = "serial_rows"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %0 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      %1 = transform.get_producer_of_operand %arg1[2] : (!transform.any_op) -> !transform.any_op
      %tiled_op, %forall_op = transform.structured.tile_using_forall %arg1 tile_sizes [1] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      %2 = transform.param.constant 4096 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.prefetch" = %2 : !transform.any_op, !transform.param<i64>
      %3 = transform.param.constant 25165824 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.stream_from" = %3 : !transform.any_op, !transform.param<i64>
      %4 = transform.param.constant 2 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.weight" = %4 : !transform.any_op, !transform.param<i64>
      %fused_op, %new_containing_op = transform.structured.fuse_into_containing_op %1 into %forall_op : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    }
    transform.apply_patterns to %arg0 {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.tensor.fold_tensor_empty
    } : !transform.any_op
    transform.yield 
  }
  transform.named_sequence @scan_3(%arg0: !transform.any_op {transform.readonly}) {
    %0 = transform.structured.match attributes {mlirops.variant = "serial_rows"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.foreach %0 : !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      %1 = transform.get_producer_of_operand %arg1[2] : (!transform.any_op) -> !transform.any_op
      %tiled_op, %forall_op = transform.structured.tile_using_forall %arg1 tile_sizes [1] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
      %2 = transform.param.constant 4096 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.prefetch" = %2 : !transform.any_op, !transform.param<i64>
      %3 = transform.param.constant 25165824 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.stream_from" = %3 : !transform.any_op, !transform.param<i64>
      %4 = transform.param.constant 2 : i64 -> !transform.param<i64>
      transform.annotate %forall_op "mlirops.weight" = %4 : !transform.any_op, !transform.param<i64>
      %fused_op, %new_containing_op = transform.structured.fuse_into_containing_op %1 into %forall_op : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    }
    transform.apply_patterns to %arg0 {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.tensor.fold_tensor_empty
    } : !transform.any_op
    transform.yield 
  }
  transform.named_sequence @__transform_main(%arg0: !transform.any_op {transform.readonly}) {
    %0 = transform.structured.match attributes {sym_name = "sort"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.include @sort failures(propagate) (%0) : (!transform.any_op) -> ()
    %1 = transform.structured.match attributes {sym_name = "sort_1"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.include @sort_1 failures(propagate) (%1) : (!transform.any_op) -> ()
    %2 = transform.structured.match attributes {sym_name = "scan"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.include @scan failures(propagate) (%2) : (!transform.any_op) -> ()
    %3 = transform.structured.match attributes {sym_name = "scan_2"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.include @scan_2 failures(propagate) (%3) : (!transform.any_op) -> ()
    %4 = transform.structured.match attributes {sym_name = "scan_1"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.include @scan_1 failures(propagate) (%4) : (!transform.any_op) -> ()
    %5 = transform.structured.match attributes {sym_name = "scan_3"} in %arg0 : (!transform.any_op) -> !transform.any_op
    transform.include @scan_3 failures(propagate) (%5) : (!transform.any_op) -> ()
    transform.yield 
  }
}