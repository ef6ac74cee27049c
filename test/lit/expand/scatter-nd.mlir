// RUN: mlirops-opt %s --split-input-file --mlirops-expand | FileCheck %s

// The indices are checked, the data is copied, and a serial loop combines the updates into it.
// CHECK-LABEL: func.func private @scatter_nd(
// CHECK:       "mlirops.require"{{.*}}out of bounds
// CHECK:       linalg.copy {{.*}} outs(%[[RESULT:[^ ]+]] :
// CHECK-NOT:   scf.forall
// CHECK:       scf.for %
// CHECK:         %[[OLD:.+]] = memref.load %[[RESULT]][
// CHECK:         %[[NEW:.+]] = func.call @combine(%[[OLD]],
// CHECK:         memref.store %[[NEW]], %[[RESULT]][
// CHECK:       mlirops.scatter = "points"
func.func @points(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Dropping leaves only the shapes to check.
// CHECK-LABEL: func.func @dropped_rows
// CHECK:       "mlirops.require"{{.*}}dim 0 of `updates`
// CHECK:       "mlirops.require"{{.*}}dim 1 of `updates`
// CHECK-NOT:   error = "index"
// CHECK:       mlirops.scatter = "rows"
func.func @dropped_rows(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1, bounds = "drop"} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
