// RUN: mlirops-opt %s --split-input-file %{to-variants} | FileCheck %s

// Tiles are counted, the counts are scanned, and only then is the result allocated and filled.
// CHECK-LABEL: func.func private @argwhere(
// CHECK:       scf.forall
// CHECK:         math.ctpop
// CHECK:       call @scan(
// CHECK:       memref.alloc({{.*}} : memref<?x2xi64>
// CHECK:       scf.forall
// CHECK:         math.cttz
func.func @places(%x: tensor<?x?xf32>) -> tensor<?x2xi64> {
  %y = "mlirops.argwhere"(%x) : (tensor<?x?xf32>) -> tensor<?x2xi64>
  return %y : tensor<?x2xi64>
}

// -----

// A computed input is never stored: both passes compute their own tile of it.
// CHECK-LABEL: func.func @fused
// CHECK-NOT:   math.absf
// CHECK:       func.func private @argwhere(
// CHECK:         math.absf
// CHECK:         call @scan(
// CHECK:         math.absf
#each = affine_map<(i) -> (i)>
func.func @fused(%x: tensor<?xf32>) -> tensor<?x1xi64> {
  %mapped = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) {
  ^bb0(%e: f32, %old: f32):
    %r = math.absf %e : f32
    linalg.yield %r : f32
  } -> tensor<?xf32>
  %y = "mlirops.argwhere"(%mapped) : (tensor<?xf32>) -> tensor<?x1xi64>
  return %y : tensor<?x1xi64>
}

// -----

// A mask may keep nothing beyond the axis. A kept slice is copied whole.
// CHECK-LABEL: func.func private @compress(
// CHECK:       "mlirops.require"{{.*}}error = "index"{{.*}}keeps some beyond
// CHECK:       call @scan(
// CHECK:       math.cttz
// CHECK:       linalg.copy
func.func @slices(%mask: tensor<?xi8>, %x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.compress"(%mask, %x) {axis = 0} : (tensor<?xi8>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// Along the last axis there are only elements to move.
// CHECK-LABEL: func.func @elements
// CHECK:       math.cttz
// CHECK-NOT:   linalg.copy
// CHECK:       memref.store
func.func @elements(%mask: tensor<?xi8>, %x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.compress"(%mask, %x) {axis = 1} : (tensor<?xi8>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// Both fields must lie in a box. Scores meet the threshold in f64, so it is not rounded.
// CHECK-LABEL: func.func @boxes
// CHECK:       "mlirops.require"{{.*}}`id_index` is 0
// CHECK:       "mlirops.require"{{.*}}`score_index` is 1
// CHECK:       arith.cmpf ogt, {{.*}} : f64
// CHECK:       arith.cmpf oge
// CHECK:       call @scan(
func.func @boxes(%boxes: tensor<?x?x?xf32>, %threshold: tensor<f64>) -> (tensor<?xi32>, tensor<?x?x?xf32>, tensor<?x?xi32>) {
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<?x?x?xf32>, tensor<f64>) -> (tensor<?xi32>, tensor<?x?x?xf32>, tensor<?x?xi32>)
  return %y#0, %y#1, %y#2 : tensor<?xi32>, tensor<?x?x?xf32>, tensor<?x?xi32>
}

// -----

// With a negative id_index only the score is read.
// CHECK-LABEL: func.func @no_ids
// CHECK:       arith.cmpf ogt
// CHECK-NOT:   arith.cmpf oge
func.func @no_ids(%boxes: tensor<?x?x?xf32>, %threshold: tensor<f64>) -> (tensor<?xi32>, tensor<?x?x?xf32>, tensor<?x?xi32>) {
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = -1, score_index = 1} : (tensor<?x?x?xf32>, tensor<f64>) -> (tensor<?xi32>, tensor<?x?x?xf32>, tensor<?x?xi32>)
  return %y#0, %y#1, %y#2 : tensor<?xi32>, tensor<?x?x?xf32>, tensor<?x?xi32>
}
