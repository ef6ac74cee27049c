// RUN: mlirops-opt %s --split-input-file %{to-variants} | FileCheck %s

// The last axis needs no transposition.
// CHECK-LABEL: func.func @last_axis
// CHECK-NOT:   linalg.generic
// CHECK:       call @sort(
// CHECK:       func.func private @sort(
// CHECK:       scf.forall
// CHECK:         call @quicksort(
func.func @last_axis(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.sort"(%x) {axis = 1} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// Any other axis is swapped with the last, and back in each result.
// CHECK-LABEL: func.func @first_axis
// CHECK:       linalg.generic {{.*}}mlirops.map
// CHECK:       call @sort(
// CHECK:       linalg.generic {{.*}}outs(%{{.+}} : tensor<?x?xf32>)
// CHECK:       linalg.generic {{.*}}outs(%{{.+}} : tensor<?x?xi64>)
// CHECK:       return
func.func @first_axis(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>) {
  %y:2 = "mlirops.sort"(%x) {axis = 0} : (tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>)
  return %y#0, %y#1 : tensor<?x?xf32>, tensor<?x?xi64>
}

// -----

// An unsigned integer of a short row is its own key.
// CHECK-LABEL: func.func @unsigned
// CHECK-NOT:   arith.xori {{.*}} : i16
func.func @unsigned(%x: tensor<5xi16>) -> tensor<5xi16> {
  %y = "mlirops.sort"(%x) {axis = 0, unsigned} : (tensor<5xi16>) -> tensor<5xi16>
  return %y : tensor<5xi16>
}

// -----

// Values that nothing uses are not made.
// CHECK-LABEL: func.func @order_alone
// CHECK-NOT:   memref.alloc({{.*}}xf32>
func.func @order_alone(%x: tensor<?xf32>) -> tensor<?xi64> {
  %y:2 = "mlirops.sort"(%x) {axis = 0} : (tensor<?xf32>) -> (tensor<?xf32>, tensor<?xi64>)
  return %y#1 : tensor<?xi64>
}

// -----

// A descending sort inverts the key and not the result, so it stays stable.
// CHECK-LABEL: func.func @descending
// CHECK:       %[[ONES:.+]] = arith.constant -1 : i8
// CHECK:       arith.xori %{{.+}}, %[[ONES]]
func.func @descending(%x: tensor<?xi8>) -> tensor<?xi8> {
  %y = "mlirops.sort"(%x) {axis = 0, unsigned, descending} : (tensor<?xi8>) -> tensor<?xi8>
  return %y : tensor<?xi8>
}
