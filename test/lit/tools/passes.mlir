// Upstream's passes and ours mix, as flags or in a pipeline, and run in the order given.
// RUN: mlirops-opt %s --mlirops-expand --inline | FileCheck %s
// RUN: mlirops-opt -mlirops-expand -inline - < %s | FileCheck %s
// RUN: mlirops-opt --pass-pipeline='builtin.module(mlirops-expand, func.func(cse, canonicalize), inline)' < %s | FileCheck %s
// CHECK-LABEL: func.func @main
// CHECK-NOT:   call
// CHECK:       linalg.generic
// RUN: mlirops-opt %s --inline --mlirops-expand | FileCheck %s --check-prefix=LATE
// LATE: call @searchsorted

// Options reach an upstream pass in either spelling.
// RUN: mlirops-opt %s --symbol-privatize=exclude=main | FileCheck %s --check-prefix=OPTION
// RUN: mlirops-opt %s --pass-pipeline 'builtin.module(symbol-privatize{exclude=main,none})' \
// RUN:   | FileCheck %s --check-prefix=OPTION
// OPTION: func.func @main
// OPTION: func.func private @other

func.func @main(%table: tensor<?xf32>, %keys: tensor<?xf32>) -> tensor<?xi64> {
  %y = "mlirops.searchsorted"(%table, %keys) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

func.func @other() {
  return
}
