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

// A gather keeps its optional fill value.
// CHECK-LABEL: func.func @gather
// CHECK:       "mlirops.gather_nd"(%arg0, %arg1, %arg2)
// CHECK-SAME:  {batch_dims = 1 : i64, bounds = "fill", index_axis = -1 : i64, index_rank = 1 : i64, unsigned}
func.func @gather(%data: tensor<2x?xf32>, %indices: tensor<?x5x1xi8>, %fill: tensor<f32>) -> tensor<2x5xf32> {
  %y = "mlirops.gather_nd"(%data, %indices, %fill) {index_rank = 1, index_axis = -1, batch_dims = 1, bounds = "fill", unsigned} : (tensor<2x?xf32>, tensor<?x5x1xi8>, tensor<f32>) -> tensor<2x5xf32>
  return %y : tensor<2x5xf32>
}

// A scatter keeps its combiner.
// CHECK-LABEL: func.func @scatter
// CHECK:       "mlirops.scatter_nd"(%arg0, %arg1, %arg2)
// CHECK:         arith.addf
// CHECK-NEXT:    vector.yield
// CHECK-NEXT:  {bounds = "drop", index_rank = 1 : i64, unordered}
func.func @scatter(%data: tensor<?x3xf32>, %indices: tensor<?x4xi32>, %updates: tensor<4x?xf32>) -> tensor<?x3xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1, bounds = "drop", unordered} : (tensor<?x3xf32>, tensor<?x4xi32>, tensor<4x?xf32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// A sum takes a size for each dynamic dim of its result.
// CHECK-LABEL: func.func @sum
// CHECK:       "mlirops.collapse_sum"(%arg0, %{{.+}}) : (tensor<2x?x4xf32>, index) -> tensor<?x1xf32>
func.func @sum(%x: tensor<2x?x4xf32>) -> tensor<?x1xf32> {
  %n = arith.constant 1 : index
  %y = "mlirops.collapse_sum"(%x, %n) : (tensor<2x?x4xf32>, index) -> tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}

// A split argwhere has a result for each dim.
// CHECK-LABEL: func.func @places
// CHECK:       %{{.+}}:2 = "mlirops.argwhere"(%arg0) {split}
func.func @places(%x: tensor<3x?xcomplex<f32>>) -> (tensor<?xi64>, tensor<?xi64>) {
  %y:2 = "mlirops.argwhere"(%x) {split} : (tensor<3x?xcomplex<f32>>) -> (tensor<?xi64>, tensor<?xi64>)
  return %y#0, %y#1 : tensor<?xi64>, tensor<?xi64>
}

// A mask may have any element type, and another length than the axis.
// CHECK-LABEL: func.func @compress
// CHECK:       "mlirops.compress"(%arg0, %arg1) {axis = 1 : i64}
func.func @compress(%mask: tensor<3xf16>, %x: tensor<2x4xi32>) -> tensor<2x?xi32> {
  %y = "mlirops.compress"(%mask, %x) {axis = 1} : (tensor<3xf16>, tensor<2x4xi32>) -> tensor<2x?xi32>
  return %y : tensor<2x?xi32>
}

// Boxes need not have an id.
// CHECK-LABEL: func.func @boxes
// CHECK:       %{{.+}}:3 = "mlirops.get_valid_counts"(%arg0, %arg1) {id_index = -1 : i64, score_index = 0 : i64}
func.func @boxes(%boxes: tensor<?x5x6xf32>, %threshold: tensor<f64>) -> (tensor<2xi32>, tensor<?x5x6xf32>, tensor<?x?xi32>) {
  %y:3 = "mlirops.get_valid_counts"(%boxes, %threshold) {id_index = -1, score_index = 0} : (tensor<?x5x6xf32>, tensor<f64>) -> (tensor<2xi32>, tensor<?x5x6xf32>, tensor<?x?xi32>)
  return %y#0, %y#1, %y#2 : tensor<2xi32>, tensor<?x5x6xf32>, tensor<?x?xi32>
}

// A sort keeps its flags and its optional order.
// CHECK-LABEL: func.func @sort
// CHECK:       %{{.+}}:2 = "mlirops.sort"(%arg0) {axis = 0 : i64, descending, unsigned}
func.func @sort(%x: tensor<?x3xi8>) -> (tensor<?x3xi8>, tensor<?x?xi64>) {
  %y:2 = "mlirops.sort"(%x) {axis = 0, descending, unsigned} : (tensor<?x3xi8>) -> (tensor<?x3xi8>, tensor<?x?xi64>)
  return %y#0, %y#1 : tensor<?x3xi8>, tensor<?x?xi64>
}
