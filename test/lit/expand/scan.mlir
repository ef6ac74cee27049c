// RUN: mlirops-opt %s --split-input-file --mlirops-expand | FileCheck %s \
// RUN:   --implicit-check-not='"mlirops.scan"' --implicit-check-not=linalg.generic

// A scan is one generic whose axis is a reduction. It calls the combiner as (so far, next).
// CHECK-LABEL: func.func @last_axis
// CHECK:       linalg.generic {{.*}}["parallel", "reduction"]{{.*}}mlirops.scan = "inclusive"
// CHECK-NEXT:  ^bb0(%[[NEXT:[a-z0-9_]+]]: f32, %{{[a-z0-9_]+}}: f32, %[[SO_FAR:[a-z0-9_]+]]: f32)
// CHECK-NEXT:    call @combine(%[[SO_FAR]], %[[NEXT]])
func.func @last_axis(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// Any other axis is the middle of three dynamic dims.
// CHECK-LABEL: func.func @inner_axis
// CHECK:       func.func private @scan(%{{.+}}: tensor<?x?x?xf32>)
// CHECK:       linalg.generic {{.*}}["parallel", "reduction", "parallel"]
func.func @inner_axis(%x: tensor<2x3x4x5xf32>) -> tensor<2x3x4x5xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1} : (tensor<2x3x4x5xf32>) -> tensor<2x3x4x5xf32>
  return %y : tensor<2x3x4x5xf32>
}

// -----

// An exclusive scan starts from the identity, and writes the carry before it is updated.
// CHECK-LABEL: func.func @exclusive
// CHECK:       %[[START:.+]] = arith.constant 7.0
// CHECK:       linalg.fill ins(%[[START]]
// CHECK:       linalg.generic {{.*}}mlirops.scan = "exclusive"
// CHECK-NEXT:  ^bb0({{.+}}, %[[SO_FAR:[^:]+]]: f32):
// CHECK:         linalg.yield %[[SO_FAR]],
func.func @exclusive(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, exclusive, identity = [7.0 : f32]} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// A reverse scan goes through views of stride -1, and flips no data.
// CHECK-LABEL: func.func @reverse
// CHECK:       tensor.extract_slice {{.*}} [1, -1]
// CHECK:       linalg.generic
// CHECK:       tensor.insert_slice {{.*}} [1, -1]
func.func @reverse(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, reverse} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// A seeded scan has no special first step.
// CHECK-LABEL: func.func @seeded
// CHECK:       linalg.generic
// CHECK:         %[[BOTH:.+]] = func.call @combine
// CHECK-NEXT:    linalg.yield %[[BOTH]], %[[BOTH]]
func.func @seeded(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, seeded, identity = [0.0 : f32]} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// The initial value is filled in at the edge of the same array.
// CHECK-LABEL: func.func @include_initial
// CHECK:       linalg.generic
// CHECK:       %[[EDGE:.+]] = linalg.fill
// CHECK-NEXT:  tensor.insert_slice %[[EDGE]]
func.func @include_initial(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, include_initial, identity = [0.0 : f32]} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Without an identity, the total of an empty axis is an error.
// CHECK-LABEL: func.func @total
// CHECK:       "mlirops.require"{{.*}}the axis of `x` is empty
// CHECK:       linalg.generic
func.func @total(%x: tensor<?xf32>) -> tensor<f32> {
  %y:2 = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> (tensor<?xf32>, tensor<f32>)
  return %y#1 : tensor<f32>
}

// -----

// Several arrays share one loop, once their dims are known to agree. No tuple is left.
// CHECK-LABEL: func.func @pair
// CHECK-NOT:   tuple
// CHECK:       "mlirops.require"{{.*}}dim 0 of an array of `x`
// CHECK-NOT:   tuple
// CHECK:       linalg.generic {{.*}} ins({{.*}} : tensor<?x?xf32>, tensor<?x?xi32>)
func.func @pair(%x: tensor<?xf32>, %n: tensor<?xi32>) -> (tensor<?xf32>, tensor<?xi32>) {
  %both = builtin.unrealized_conversion_cast %x, %n : tensor<?xf32>, tensor<?xi32> to tuple<tensor<?xf32>, tensor<?xi32>>
  %scanned = "mlirops.scan"(%both) ({
  ^bb0(%a: f32, %i: i32, %b: f32, %j: i32):
    %c = arith.addf %a, %b : f32
    %k = arith.addi %i, %j : i32
    vector.yield %c, %k : f32, i32
  }) {axis = 0} : (tuple<tensor<?xf32>, tensor<?xi32>>) -> tuple<tensor<?xf32>, tensor<?xi32>>
  %y, %z = builtin.unrealized_conversion_cast %scanned : tuple<tensor<?xf32>, tensor<?xi32>> to tensor<?xf32>, tensor<?xi32>
  return %y, %z : tensor<?xf32>, tensor<?xi32>
}
