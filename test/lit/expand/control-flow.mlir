// RUN: mlirops-opt %s --split-input-file --mlirops-expand | FileCheck %s

// An op is expanded where it stands, and each gets a function of its own.
// CHECK-LABEL: func.func @main
// CHECK:       scf.for
// CHECK:         call @scan(
// CHECK:         scf.yield
// CHECK:       call @scan_1(
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %many = scf.for %i = %c0 to %n step %c1 iter_args(%last = %x) -> tensor<?xf32> {
    %next = "mlirops.scan"(%last) ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      vector.yield %c : f32
    }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
    scf.yield %next : tensor<?xf32>
  }
  %y = "mlirops.scan"(%many) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
