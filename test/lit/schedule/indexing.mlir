// RUN: mlirops-opt %s --split-input-file %{to-tiled} | FileCheck %s -DLANES=%{f32-lanes}

// LLVM vectorizes the bounds check.
// CHECK-LABEL: func.func @points
// CHECK:       } {mlirops.autovectorize, mlirops.parallel, mlirops.variant = "partial_results"}
// A task finds its own rows, in vectors, and then loads its elements.
// CHECK-NOT:   mlirops.rows
// CHECK:       scf.forall (
// CHECK:         vector.transfer_write {{.*}}xindex>
// CHECK:         memref.store
// CHECK:       } {mlirops.cost = {{.*}}mlirops.prefetch
func.func @points(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, check_first} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Interleaved tuples are read one by one.
// CHECK-LABEL: func.func @interleaved
// CHECK-NOT:   vector<
// CHECK:       scf.forall (
// CHECK-NOT:   vector<
// CHECK:         mlirops.rows
// CHECK-NOT:   vector<
func.func @interleaved(%data: tensor<?x?xf32>, %indices: tensor<?x2xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 2, index_axis = -1, bounds = "clip"} : (tensor<?x?xf32>, tensor<?x2xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// A task that copies rows finds them itself too.
// CHECK-LABEL: func.func @rows
// CHECK-NOT:   mlirops.rows
// CHECK:       scf.forall (
// CHECK:         vector.transfer_write {{.*}}xindex>
// CHECK:         vector.transfer_write {{.*}}xf32>
// CHECK:       return
func.func @rows(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>) -> tensor<?x?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, bounds = "clip"} : (tensor<?x?xf32>, tensor<1x?xi64>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// A row is updated in vectors, of which none has a mask.
// CHECK-LABEL: func.func @scatter
// CHECK:       } {mlirops.parallel, {{.*}}mlirops.variant = "partition"}
// CHECK:         linalg.generic {{.*}}mlirops.halve_tail, mlirops.map_lanes = [[LANES]]
// CHECK:       } {mlirops.parallel, mlirops.variant = "tiles"}
func.func @scatter(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1, bounds = "drop"} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
