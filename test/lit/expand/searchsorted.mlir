// RUN: mlirops-opt %s --split-input-file --mlirops-expand | FileCheck %s \
// RUN:   --implicit-check-not=mlirops.searchsorted --implicit-check-not=mlirops.require

// Each key becomes a bound once. The steps are a reduction with no branch in it.
// CHECK-LABEL: func.func @steps
// CHECK:       %[[BOUNDS:.+]] = linalg.generic {{.*}}mlirops.bounds
// CHECK:       linalg.generic {{.*}}["parallel", "reduction"]} ins(%[[BOUNDS]],{{.*}}mlirops.steps
// CHECK-NOT:   scf.
// CHECK:       linalg.generic {{.*}}mlirops.search
func.func @steps(%table: tensor<?xf32>, %keys: tensor<?xf32>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

// Keys of any rank are one list.
// CHECK-LABEL: func.func @flat_keys
// CHECK:       call @searchsorted({{.*}}) : (tensor<?xf32>, tensor<?xf32>)
func.func @flat_keys(%table: tensor<?xf32>, %keys: tensor<?x?xf32>) -> tensor<?x?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?x?xf32>) -> tensor<?x?xi64>
  return %y : tensor<?x?xi64>
}

// -----

// Dynamic leading dims are compared at run time.
// CHECK-LABEL: func.func @rows
// CHECK:       "mlirops.require"{{.*}}dim 0 of `values`
func.func @rows(%table: tensor<?x?xf32>, %keys: tensor<?x?xf32>) -> tensor<?x?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xi64>
  return %y : tensor<?x?xi64>
}

// -----

// A sorter is checked before the first step.
// CHECK-LABEL: func.func @sorter
// CHECK:       "mlirops.require"{{.*}}dim 0 of `sorter`
// CHECK:       "mlirops.require"{{.*}}`sorter` holds
// CHECK:       mlirops.steps
func.func @sorter(%table: tensor<?xf32>, %keys: tensor<?xf32>, %sorter: tensor<?xi64>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys, %sorter) : (tensor<?xf32>, tensor<?xf32>, tensor<?xi64>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

// A 32-bit result must be able to count the table.
// CHECK-LABEL: func.func @narrow_result
// CHECK:       "mlirops.require"{{.*}}int32 cannot count them
func.func @narrow_result(%table: tensor<?xf32>, %keys: tensor<?xf32>) -> tensor<?xi32> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// -----

// Bins may rise or fall, but not both.
// CHECK-LABEL: func.func @monotonic
// CHECK:       "mlirops.require"{{.*}}both rises and falls
func.func @monotonic(%table: tensor<?xf32>, %keys: tensor<?xf32>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) {monotonic} : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

// The table is compared in its own type, whatever the keys are.
// CHECK-LABEL: func.func @unsigned_table
// CHECK:       func.func private @precedes
// CHECK:         arith.cmpi ule, {{.*}} : i8
func.func @unsigned_table(%table: tensor<?xi8>, %keys: tensor<?xf32>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) {unsigned = ["table"]} : (tensor<?xi8>, tensor<?xf32>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}
