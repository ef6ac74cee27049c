// RUN: mlirops-opt %s --split-input-file %{to-variants} | FileCheck %s

// A vector has no columns.
// CHECK-LABEL: func.func @vector
// CHECK-NOT:   {{sum_columns|sum_slabs}}
// CHECK:       "sum_rows"
// CHECK-NOT:   {{sum_columns|sum_slabs}}
func.func @vector(%x: tensor<?xf32>) -> tensor<f32> {
  %y = "mlirops.collapse_sum"(%x) : (tensor<?xf32>) -> tensor<f32>
  return %y : tensor<f32>
}

// -----

// Static dims pick the variant, and equal ops share a function.
// CHECK-LABEL: func.func @twice
// CHECK-COUNT-2: call @searchsorted(
// CHECK:       func.func private @searchsorted(
// CHECK-NOT:   {{"indexed"|"binary"}}
// CHECK:       "swept"
// CHECK-NOT:   {{"indexed"|"binary"|@searchsorted_1}}
!keys = tensor<100xf32>
!found = tensor<100xi64>
func.func @twice(%table: tensor<64xf32>, %a: !keys, %b: !keys) -> (!found, !found) {
  %i = "mlirops.searchsorted"(%table, %a) : (tensor<64xf32>, !keys) -> !found
  %j = "mlirops.searchsorted"(%table, %b) : (tensor<64xf32>, !keys) -> !found
  return %i, %j : !found, !found
}
