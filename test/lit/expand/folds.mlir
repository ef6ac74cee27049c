// RUN: mlirops-opt %s --split-input-file --verify-diagnostics --mlirops-expand | FileCheck %s

// A sum of gathered rows stores neither them nor their row numbers. The indices get their own check.
// CHECK-LABEL: func.func @bags
// CHECK-NOT:   tensor.empty
// CHECK:       call @fold_1
// CHECK:       scf.if
// CHECK:         call @report
// CHECK:       call @fold(
// CHECK-LABEL: func.func private @fold(
// CHECK:       linalg.generic {{.*}}mlirops.fold = "commutative"
// CHECK:         scf.for
// CHECK:           tensor.extract {{.*}} : tensor<?xi64>
// CHECK:           arith.minui
// CHECK:           tensor.extract {{.*}} : tensor<?xf32>
// CHECK:           arith.extf
// CHECK:           call @combine
func.func @bags(%table: tensor<?x8xf32>, %ids: tensor<1x?xi64>) -> tensor<1x8xf32> {
  %rows = "mlirops.gather_nd"(%table, %ids) {index_rank = 1}
    : (tensor<?x8xf32>, tensor<1x?xi64>) -> tensor<?x8xf32>
  %sums = "mlirops.collapse_sum"(%rows) {exact} : (tensor<?x8xf32>) -> tensor<1x8xf32>
  return %sums : tensor<1x8xf32>
}

// -----

// A slice that is read through keeps its check.
// CHECK-LABEL: func.func @largest
// CHECK:       "mlirops.require"{{.*}}extract_slice runs out-of-bounds
// CHECK-NOT:   tensor.extract_slice
// CHECK:       mlirops.fold = "idempotent"
func.func @largest(%x: tensor<?xi32>) -> tensor<i32> {
  %part = tensor.extract_slice %x[1] [9] [2] : tensor<?xi32> to tensor<9xi32>
  %prefixes, %total = "mlirops.scan"(%part) ({
  ^bb0(%so_far: i32, %next: i32):
    %larger = arith.maxui %so_far, %next : i32
    vector.yield %larger : i32
  }) {axis = 0, identity = [0 : i32], reduction = "idempotent"}
    : (tensor<9xi32>) -> (tensor<9xi32>, tensor<i32>)
  return %total : tensor<i32>
}

// -----

func.func @no_positions(%x: tensor<?xi32>) -> tensor<i32> {
  // expected-error @below {{needs keys, and then positions of i64}}
  %prefixes, %total = "mlirops.scan"(%x) ({
  ^bb0(%so_far: i32, %next: i32):
    vector.yield %next : i32
  }) {axis = 0, identity = [0 : i32], reduction = "first_best"}
    : (tensor<?xi32>) -> (tensor<?xi32>, tensor<i32>)
  return %total : tensor<i32>
}
