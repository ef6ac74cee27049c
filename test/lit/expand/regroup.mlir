// RUN: mlirops-opt %s --split-input-file --mlirops-expand | FileCheck %s
// Whether a scan may be regrouped follows from its combiner, unless the op says.

// CHECK-LABEL: func.func @sum
// CHECK: mlirops.regroup = "if_finite"
func.func @sum(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @maximum
// CHECK: mlirops.regroup = "always"
func.func @maximum(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @product
// CHECK: mlirops.regroup = "never"
func.func @product(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @scaled
// CHECK: mlirops.regroup = "if_finite"
func.func @scaled(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = math.fma %a, %b, %b : f32
    vector.yield %c : f32
  }) {axis = 0} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @told
// CHECK: mlirops.regroup = "always"
func.func @told(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 0, regroup = "always"} : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
