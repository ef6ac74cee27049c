// RUN: mlirops-opt %s --split-input-file %{to-tiled} | FileCheck %s \
// RUN:   --implicit-check-not=mlirops.variant --implicit-check-not=transform.

// A schedule in the file replaces the default, and sees the plain generic.
// CHECK-LABEL: func.func @by_sevens
// CHECK:       %[[STEP:.+]] = arith.constant 7 : index
// CHECK:       scf.for {{.*}} step %[[STEP]]
// CHECK:         linalg.generic
func.func @by_sevens(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %scan = transform.structured.match ops{["linalg.generic"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %scan tile_sizes [0, 7]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// An empty schedule leaves the serial reference.
// CHECK-LABEL: func.func @serial
// CHECK-NOT:   scf.
// CHECK:       linalg.generic
func.func @serial(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {}
