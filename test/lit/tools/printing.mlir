// With -o, nothing goes to standard output.
// RUN: mlirops-opt %s -o %t | count 0
// RUN: FileCheck %s --implicit-check-not='loc(' < %t
// CHECK: func.func @main

// RUN: mlirops-opt %s --mlir-print-op-generic | FileCheck %s --check-prefix=GENERIC
// GENERIC: "func.func"

// RUN: mlirops-opt %s --mlir-print-debuginfo | FileCheck %s --check-prefix=PLACES
// PLACES: loc("{{.*}}":[[#@LINE+11]]:1)

// The dumps go to standard error, one after each pass.
// RUN: mlirops-opt %s --mlirops-expand --cse --mlir-print-ir-after-all -o %t 2> %t.dumps
// RUN: FileCheck %s --check-prefix=DUMPS < %t.dumps
// DUMPS:     IR Dump After mlirops-expand
// DUMPS-NOT: mlirops.searchsorted
// DUMPS:     linalg.generic
// DUMPS:     IR Dump After cse
// DUMPS:     linalg.generic

func.func @main(%table: tensor<?xf32>, %keys: tensor<?xf32>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}
