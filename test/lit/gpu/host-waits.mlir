// RUN: mlirops-opt %s --split-input-file %{to-gpu-buffers} --mlirops-gpu-scans --mlirops-gpu-widen \
// RUN:   --mlirops-gpu-plan-buffers --mlirops-gpu-launches --mlirops-gpu-outline | FileCheck %s
// A load in the host function waits for the device. Only a size or a check is worth that.

// CHECK-LABEL: func.func @clipped
// CHECK-NOT:   {{memref.load|memref.store|vector\.|linalg\.}}
// CHECK:       gpu.module
func.func @clipped(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, bounds = "clip"} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// The index of a search is sized from shapes alone.
// CHECK-LABEL: func.func @search
// CHECK-NOT:   {{memref.load|memref.store|vector\.|linalg\.}}
// CHECK:       gpu.module
func.func @search(%table: tensor<?xf32>, %keys: tensor<?xf32>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

// One load tells whether all is well. The others are for the message.
// CHECK-LABEL: func.func @checked
// CHECK-NOT:   memref.load
// CHECK:       gpu.launch_func @kernels::@check
// CHECK:       memref.load
// CHECK-NOT:   memref.load
// CHECK:       scf.if
// CHECK:         "mlirops.require"{{.*}}out of bounds
// CHECK-NOT:   memref.load
// CHECK:       gpu.module
func.func @checked(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// The one load is the size of the result. The scan before it has none.
// CHECK-LABEL: func.func @sized
// CHECK-NOT:   memref.load
// CHECK:       gpu.launch_func @kernels::@chain_scan
// CHECK:       %[[COUNT:.+]] = memref.load
// CHECK:       %[[SIZE:.+]] = arith.index_cast %[[COUNT]]
// CHECK-NOT:   memref.load
// CHECK:       memref.alloc(%[[SIZE]])
// CHECK-NOT:   memref.load
// CHECK:       gpu.module
func.func @sized(%x: tensor<?xf32>) -> tensor<?x1xi64> {
  %y = "mlirops.argwhere"(%x) : (tensor<?xf32>) -> tensor<?x1xi64>
  return %y : tensor<?x1xi64>
}
