// RUN: mlirops-opt %s --split-input-file %{to-variants} | FileCheck %s

// Which dims are summed is found at run time, so a loop runs passes of one function.
// CHECK-LABEL: func.func @any_dims
// CHECK:       "mlirops.require"{{.*}}dim 0 of `shape`{{.*}}as in dim 1 of `x`
// CHECK:       scf.while
// CHECK:         call @sum_blocks(
// CHECK:       func.func private @sum_blocks(
// The schedule makes the parallel loops, by tiling range ops.
// CHECK-NOT:   scf.forall
// CHECK:       mlirops.range, mlirops.variant = "sum_columns"
// CHECK-NOT:   func.func private @sum_blocks
func.func @any_dims(%x: tensor<?x?xf32>, %like: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %like, %c0 : tensor<?xf32>
  %y = "mlirops.collapse_sum"(%x, %n) : (tensor<?x?xf32>, index) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Elementwise work joins the first pass, and the later passes are without it.
// CHECK-LABEL: func.func @fused
// CHECK-NOT:   math.absf
// CHECK:       func.func private @sum_blocks(
// CHECK:         math.absf
// CHECK:       func.func private @sum_blocks_1(
// CHECK-NOT:   math.absf
#each = affine_map<(i) -> (i)>
func.func @fused(%x: tensor<?xf32>) -> tensor<f32> {
  %mapped = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  %y = "mlirops.collapse_sum"(%mapped) : (tensor<?xf32>) -> tensor<f32>
  return %y : tensor<f32>
}
