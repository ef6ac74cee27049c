// RUN: mlirops-opt %s --split-input-file --mlirops-expand | FileCheck %s

// All indices are checked by one reduction before any element is read. Only if that fails does
// another find the first bad one, as a minimum, which may be taken in any order.
// CHECK-LABEL: func.func private @gather_nd(
// CHECK:       linalg.generic {{.*}}mlirops.check, mlirops.reduce
// CHECK:       scf.if
// CHECK:         linalg.generic {{.*}}mlirops.check
// CHECK:           arith.minsi
// CHECK:         "mlirops.require"{{.*}}error = "index"{{.*}}out of bounds for dim 0
// CHECK:       linalg.generic {{.*}}mlirops.gather
// CHECK-NOT:   mlirops.require
func.func @checked(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// With a fill value no index is an error, and the body loads either that or the element.
// CHECK-LABEL: func.func @filled
// CHECK-NOT:   error = "index"
// CHECK:       linalg.generic {{.*}}mlirops.gather
// CHECK:         scf.if
// CHECK-NEXT:      tensor.extract %{{.+}}[] : tensor<f32>
// CHECK:         } else {
// CHECK-NEXT:      tensor.extract
func.func @filled(%data: tensor<?xf32>, %indices: tensor<1x?xi64>, %fill: tensor<f32>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices, %fill) {index_rank = 1, bounds = "fill"} : (tensor<?xf32>, tensor<1x?xi64>, tensor<f32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Clipping needs no pass over the indices, only a dim to clip to.
// CHECK-LABEL: func.func @clipped
// CHECK-NOT:   mlirops.check
// CHECK:       "mlirops.require"{{.*}}no index can be clipped
// CHECK-NOT:   mlirops.check
// CHECK:       mlirops.gather
func.func @clipped(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, bounds = "clip"} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Whatever the ranks, the data is a table of rows. What the types leave open is checked.
// CHECK-LABEL: func.func @any_rank
// CHECK:       "mlirops.require"{{.*}}expected 2, the tuple's length
// CHECK:       "mlirops.require"{{.*}}batch dim 0 of `indices`
// CHECK:       call @gather_nd({{.*}} : (tensor<?x?xf32>, {{.*}}tensor<?xi64>)
func.func @any_rank(%data: tensor<?x?x?x?x?xf32>, %indices: tensor<?x?x?xi64>) -> tensor<?x?x?x?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 2, batch_dims = 1} : (tensor<?x?x?x?x?xf32>, tensor<?x?x?xi64>) -> tensor<?x?x?x?xf32>
  return %y : tensor<?x?x?x?xf32>
}

// -----

// An unsigned 64-bit index is reported as unsigned.
// CHECK-LABEL: func.func @unsigned
// CHECK:       "mlirops.require"{{.*}}out of bounds{{.*}}], unsigned}
func.func @unsigned(%data: tensor<?xf32>, %indices: tensor<1x?xi64>) -> tensor<?xf32> {
  %y = "mlirops.gather_nd"(%data, %indices) {index_rank = 1, unsigned} : (tensor<?xf32>, tensor<1x?xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
