// RUN: mlirops-opt %s --split-input-file %{to-variants} | FileCheck %s

// The bounds check becomes a result for each tile, and a reduction of those.
// CHECK-LABEL: func.func @points
// CHECK:       %[[PARTS:.+]] = scf.forall
// CHECK:       } {mlirops.variant = "partial_results"}
// CHECK-NEXT:  linalg.generic {{.*}}["reduction"]} ins(%[[PARTS]] :
// Single elements stay one op, for the schedule to tile.
// CHECK:       linalg.generic {{.*}}mlirops.variant = "gather_points"
func.func @points(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// A row is filled or copied whole, and later rows are asked for ahead.
// CHECK-LABEL: func.func @rows
// CHECK:       scf.forall
// CHECK:         mlirops.tile_of_rows
// CHECK:         prefetch
// CHECK:         linalg.fill
// CHECK:         } else {
// CHECK:         linalg.copy
// CHECK:       } {mlirops.variant = "with_rows"}
// CHECK-NOT:   mlirops.gather
func.func @rows(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %fill: tensor<f32>) -> tensor<?x?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices, %fill) {index_rank = 1, bounds = "fill"} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<f32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// The sizes choose between sorting the updates by part before applying them...
// CHECK-LABEL: func.func @scatter
// CHECK:       } {mlirops.variant = "partition"}
// CHECK:         mlirops.variant = "row.update"
// CHECK:       } {mlirops.variant = "tiles"}
// CHECK-NEXT:  } else {
// ...and copying the data in tiles, for at most one task to apply them all.
// CHECK:       } {mlirops.variant = "tiles"}
// CHECK:       %[[TASKS:.+]] = arith.minsi %{{.+}}, %c1{{(_[0-9]+)?}} :
// CHECK:       scf.forall (%{{.+}}) in (%[[TASKS]])
// CHECK:         mlirops.variant = "row.update"
// CHECK-NOT:   mlirops.scatter
func.func @scatter(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// A combiner that returns the update copies rows.
// CHECK-LABEL: func.func @assign
// CHECK-NOT:   "row.update"
// CHECK:       mlirops.tile_of_rows
// CHECK-NOT:   "row.update"
// CHECK:       linalg.copy
// CHECK-NOT:   "row.update"
func.func @assign(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    vector.yield %b : f32
  }) {index_rank = 1} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
