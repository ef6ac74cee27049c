// RUN: mlirops-opt %s --split-input-file --mlirops-gpu-expand | FileCheck %s \
// RUN:   --implicit-check-not='{{atomic_?rmw|cmpxchg}}'
// A scatter has atomics only where the order of its updates cannot matter.

// Integers add up to the same bits in any order.
// CHECK-LABEL: func.func @integer_sum
// CHECK:       llvm.atomicrmw add {{.*}} syncscope("device") monotonic
func.func @integer_sum(%data: tensor<?xi32>, %indices: tensor<1x?xi64>, %updates: tensor<?xi32>) -> tensor<?xi32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    vector.yield %c : i32
  }) {index_rank = 1, bounds = "drop"} : (tensor<?xi32>, tensor<1x?xi64>, tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// -----

// Combiners that the hardware lacks compare and swap.
// CHECK-LABEL: func.func @integer_product
// CHECK:       llvm.cmpxchg {{.*}} syncscope("device") monotonic monotonic
func.func @integer_product(%data: tensor<?xi64>, %indices: tensor<1x?xi64>, %updates: tensor<?xi64>) -> tensor<?xi64> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: i64, %b: i64):
    %c = arith.muli %a, %b : i64
    vector.yield %c : i64
  }) {index_rank = 1, bounds = "drop"} : (tensor<?xi64>, tensor<1x?xi64>, tensor<?xi64>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

// CHECK-LABEL: func.func @integer_max
// CHECK:       llvm.atomicrmw max {{.*}} syncscope("device") monotonic
func.func @integer_max(%data: tensor<?xi64>, %indices: tensor<1x?xi64>, %updates: tensor<?xi64>) -> tensor<?xi64> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: i64, %b: i64):
    %c = arith.maxsi %a, %b : i64
    vector.yield %c : i64
  }) {index_rank = 1, bounds = "drop"} : (tensor<?xi64>, tensor<1x?xi64>, tensor<?xi64>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

// Floats round at each update, so they are sorted...
// CHECK-LABEL: func.func @float_sum
// CHECK:       mlirops.variant = "runs"
func.func @float_sum(%data: tensor<?xf64>, %indices: tensor<1x?xi64>, %updates: tensor<?xf64>) -> tensor<?xf64> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f64, %b: f64):
    %c = arith.addf %a, %b : f64
    vector.yield %c : f64
  }) {index_rank = 1, bounds = "drop"} : (tensor<?xf64>, tensor<1x?xi64>, tensor<?xf64>) -> tensor<?xf64>
  return %y : tensor<?xf64>
}

// -----

// ...unless the caller allows any order.
// CHECK-LABEL: func.func @unordered_float_sum
// CHECK:       llvm.atomicrmw fadd {{.*}} syncscope("device") monotonic
func.func @unordered_float_sum(%data: tensor<?xf64>, %indices: tensor<1x?xi64>, %updates: tensor<?xf64>) -> tensor<?xf64> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f64, %b: f64):
    %c = arith.addf %a, %b : f64
    vector.yield %c : f64
  }) {index_rank = 1, bounds = "drop", unordered} : (tensor<?xf64>, tensor<1x?xi64>, tensor<?xf64>) -> tensor<?xf64>
  return %y : tensor<?xf64>
}

// -----

// Rows that replaced each other element by element would end up mixed. The last claim wins.
// CHECK-LABEL: func.func @unordered_rows
// CHECK:       llvm.cmpxchg
// CHECK:       llvm.atomicrmw umax
// CHECK:       mlirops.name = "apply_winners"
func.func @unordered_rows(%data: tensor<?x?xf32>, %indices: tensor<1x?xi64>, %updates: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scatter_nd"(%data, %indices, %updates) ({
  ^bb0(%a: f32, %b: f32):
    vector.yield %b : f32
  }) {index_rank = 1, bounds = "drop", unordered} : (tensor<?x?xf32>, tensor<1x?xi64>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
