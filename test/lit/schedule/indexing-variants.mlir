// RUN: mlirops-opt %s --split-input-file %{to-variants} | FileCheck %s

// A range op, for the schedule to tile. It raises a flag at a bad index, and the host looks for it afterwards.
// CHECK-LABEL: func.func @points
// CHECK:       %[[FLAG:.+]] = memref.alloc() : memref<i32>
// CHECK-NOT:   scf.forall
// CHECK:       linalg.generic {{.*}}mlirops.range, mlirops.variant = "gather_elements"
// CHECK:         memref.store %{{.+}}, %[[FLAG]][]
// CHECK:       memref.load %[[FLAG]][]
// CHECK:       "mlirops.require"{{.*}}out of bounds
func.func @points(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// A check that must come first becomes a result for each tile, and a reduction of those.
// CHECK-LABEL: func.func @checked_first
// CHECK:       %[[PARTS:.+]] = scf.forall
// CHECK:       } {mlirops.variant = "partial_results"}
// CHECK-NEXT:  linalg.generic {{.*}}["reduction"]} ins(%[[PARTS]] :
// CHECK:       "mlirops.require"{{.*}}out of bounds
// CHECK:       mlirops.variant = "gather_elements"
func.func @checked_first(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, check_first} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// A row is filled, or copied in whole vectors that may overlap, and later rows are asked for ahead.
// CHECK-LABEL: func.func @rows
// CHECK:       linalg.generic {{.*}}mlirops.range, mlirops.variant = "gather_rows"
// CHECK:         mlirops.tile_of_rows
// CHECK:         prefetch
// CHECK:         mlirops.variant = "piece.2"
// CHECK:         mlirops.variant = "piece.1"
// CHECK:         } else {
// CHECK:         linalg.fill
// CHECK-NOT:   mlirops.gather{{[,}]}}
func.func @rows(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %fill: tensor<f32>) -> tensor<?x?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices, %fill) {index_rank = 1, bounds = "fill"} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<f32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// Updates that look sorted are tried in runs.
// CHECK-LABEL: func.func @scatter
// CHECK:       } {mlirops.variant = "in_order.runs"}
// Else the sizes choose between sorting the updates by part before applying them...
// CHECK:       } {mlirops.variant = "partition"}
// CHECK:         mlirops.variant = "updated_row"
// CHECK:       } {mlirops.variant = "tiles"}
// CHECK-NEXT:  } else {
// ...a padded copy of the table...
// CHECK:       } {mlirops.variant = "with_rows.padded"}
// ...and copying the data in tiles, for at most one task to apply them all.
// CHECK:       } {mlirops.variant = "tiles"}
// CHECK:       %[[ONE:.+]] = arith.minsi %{{.+}}, %c1{{(_[0-9]+)?}} :
// CHECK:       scf.forall (%{{.+}}) in (%[[ONE]])
// CHECK:         mlirops.variant = "updated_row"
// CHECK-NOT:   mlirops.scatter
func.func @scatter(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
