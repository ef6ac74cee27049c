// RUN: mlirops-opt %s --mlirops-verify | mlirops-opt | FileCheck %s

// A scan keeps its region, its attributes and its optional total.
// CHECK-LABEL: func.func @scan
// CHECK:       %{{.+}}:2 = "mlirops.scan"
// CHECK:         vector.yield
// CHECK-NEXT:  axis = 1 : i64, exclusive, identity = [0.000000e+00 : f32], reverse
func.func @scan(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %y:2 = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1, exclusive, reverse, identity = [0.0 : f32]} : (tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?xf32>)
  return %y#1 : tensor<?xf32>
}

// A dynamic dim agrees with a static one, and other dialects' attributes are let through.
// CHECK-LABEL: func.func @mixed_dims
// CHECK:       my.note
// CHECK-SAME:  (tensor<?xf32>) -> tensor<8xf32>
func.func @mixed_dims(%x: tensor<?xf32>) -> tensor<8xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, my.note} : (tensor<?xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// Table, keys and sorter may all differ in type.
// CHECK-LABEL: func.func @search
// CHECK:       "mlirops.searchsorted"(%arg0, %arg1, %arg2) {side = "right", unsigned = ["keys"]}
func.func @search(%table: tensor<?xf32>, %keys: tensor<2x?xi8>, %sorter: tensor<?xi32>) -> tensor<2x?xi32> {
  %y = "mlirops.searchsorted"(%table, %keys, %sorter) {side = "right", unsigned = ["keys"]} : (tensor<?xf32>, tensor<2x?xi8>, tensor<?xi32>) -> tensor<2x?xi32>
  return %y : tensor<2x?xi32>
}

// Unlike the other ops, a check may stand in any loop.
// CHECK-LABEL: func.func @require
// CHECK:       scf.forall
// CHECK-NEXT:    "mlirops.require"
func.func @require(%ok: tensor<i8>) {
  %true = arith.constant true
  scf.forall (%i) in (4) {
    "mlirops.require"(%true, %i) {error = "index", message = ["at ", ""]} : (i1, index) -> ()
  }
  return
}
