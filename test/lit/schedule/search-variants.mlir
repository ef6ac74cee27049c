// RUN: mlirops-opt %s --split-input-file %{to-variants} | FileCheck %s

// The sizes choose between a sweep, a sampled index and a binary search.
// CHECK-LABEL: func.func @one_table
// CHECK-DAG:   mlirops.variant = "swept"
// CHECK-DAG:   mlirops.variant = "sample"
// CHECK-DAG:   mlirops.variant = "indexed"
// CHECK-DAG:   mlirops.variant = "binary"
func.func @one_table(%table: tensor<?xf32>, %keys: tensor<?xf32>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

// Rows with few keys are searched side by side.
// CHECK-LABEL: func.func @many_tables
// CHECK-DAG:   mlirops.variant = "few_keys"
func.func @many_tables(%table: tensor<?x?xf32>, %keys: tensor<?x?xf32>) -> tensor<?x?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xi64>
  return %y : tensor<?x?xi64>
}

// -----

// A table behind a sorter has no contiguous nodes to compare with.
// CHECK-LABEL: func.func @sorter
// CHECK-NOT:   "{{swept|indexed}}"
// CHECK:       mlirops.variant = "gathered"
// CHECK-NOT:   "{{swept|indexed}}"
func.func @sorter(%table: tensor<?xf32>, %keys: tensor<?xf32>, %sorter: tensor<?xi64>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys, %sorter) : (tensor<?xf32>, tensor<?xf32>, tensor<?xi64>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}
