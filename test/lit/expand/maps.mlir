// RUN: mlirops-opt %s --split-input-file --mlirops-expand | FileCheck %s

// A program's own elementwise op is marked for the schedule. It may transpose its inputs.
// CHECK-LABEL: func.func @transposed
// CHECK:       linalg.generic {{.*}}mlirops.map
#each = affine_map<(i, j) -> (i, j)>
#swapped = affine_map<(i, j) -> (j, i)>
func.func @transposed(%x: tensor<?x?xf32>, %out: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.generic {indexing_maps = [#swapped, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<?x?xf32>) outs(%out : tensor<?x?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// A reduction is not a map.
// CHECK-LABEL: func.func @reduction
// CHECK:       linalg.generic
// CHECK-NOT:   mlirops.map
#each = affine_map<(i) -> (i)>
func.func @reduction(%x: tensor<?xf32>, %out: tensor<f32>) -> tensor<f32> {
  %y = linalg.generic {indexing_maps = [#each, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
      ins(%x : tensor<?xf32>) outs(%out : tensor<f32>) {
  ^bb0(%e: f32, %old: f32):
    %r = arith.addf %e, %old : f32
    linalg.yield %r : f32
  } -> tensor<f32>
  return %y : tensor<f32>
}

// -----

// Nor is an op that holds a check, since a kernel cannot fail.
// CHECK-LABEL: func.func @checked
// CHECK:       linalg.generic
// CHECK-NOT:   mlirops.map
#each = affine_map<(i) -> (i)>
func.func @checked(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %ok = arith.cmpf ord, %e, %e : f32
    "mlirops.require"(%ok) {error = "value", message = ["NaN"]} : (i1) -> ()
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Nor is one with strided reads.
// CHECK-LABEL: func.func @strided
// CHECK:       linalg.generic
// CHECK-NOT:   mlirops.map
#each = affine_map<(i) -> (i)>
func.func @strided(%x: tensor<8xf32>, %out: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (2 * i)>, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<8xf32>) outs(%out : tensor<4xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// A scalar has no loop to share out.
// CHECK-LABEL: func.func @scalar
// CHECK:       linalg.generic
// CHECK-NOT:   mlirops.map
#each = affine_map<() -> ()>
func.func @scalar(%x: tensor<f32>) -> tensor<f32> {
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = []}
      ins(%x : tensor<f32>) outs(%x : tensor<f32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<f32>
  return %y : tensor<f32>
}
