// RUN: mlirops-opt %s %{to-tiled} %{errors}

// Upstream fuses the fill of the carry into each tile, and every tile would start again.
func.func @fused_along_the_axis(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{is a scan whose carry the schedule cuts}}
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %scan = transform.structured.match ops{["linalg.generic"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.fuse %scan tile_sizes [0, 8]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// Across the rows it is harmless: each row has a carry of its own.
func.func @fused_across_rows(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %scan = transform.structured.match ops{["linalg.generic"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.fuse %scan tile_sizes [8, 0]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
