// RUN: mlirops-opt %s --split-input-file %{to-tiled} | FileCheck %s -DLANES=%{f32-lanes}

// Both passes over the tiles compute their flags in vectors.
// CHECK-LABEL: func.func private @argwhere(
// CHECK:       scf.forall (
// CHECK:         arith.cmpf une, {{.*}} : vector<[[LANES]]xf32>
// CHECK:       call @scan(
// CHECK:         arith.cmpf une, {{.*}} : vector<[[LANES]]xf32>
// CHECK:       } {mlirops.parallel, mlirops.variant = "tiles"}
func.func @places(%x: tensor<?xf32>) -> tensor<?x1xi64> {
  %y = "mlirops.argwhere"(%x) : (tensor<?xf32>) -> tensor<?x1xi64>
  return %y : tensor<?x1xi64>
}

// -----

// The tasks that move elements are the tiles of each row.
// CHECK-LABEL: func.func private @compress(
// CHECK:       call @scan(
// CHECK:       scf.forall (%{{[^,]+}}, %{{[^,]+}}) in
// CHECK:       } {mlirops.parallel, mlirops.variant = "tiles"}
func.func @rows(%mask: tensor<?xi8>, %x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.compress"(%mask, %x) {axis = 1} : (tensor<?xi8>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// Boxes are counted and moved in parallel.
// CHECK-LABEL: func.func private @get_valid_counts(
// CHECK:       } {mlirops.parallel, mlirops.variant = "tiles"}
// CHECK:       call @scan(
// CHECK:       } {mlirops.parallel, mlirops.variant = "tiles"}
func.func @boxes(%boxes: tensor<?x?x?xf32>, %threshold: tensor<f64>) -> (tensor<?xi32>, tensor<?x?x?xf32>, tensor<?x?xi32>) {
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = 0, score_index = 1} : (tensor<?x?x?xf32>, tensor<f64>) -> (tensor<?xi32>, tensor<?x?x?xf32>, tensor<?x?xi32>)
  return %y#0, %y#1, %y#2 : tensor<?xi32>, tensor<?x?x?xf32>, tensor<?x?xi32>
}
