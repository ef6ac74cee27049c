// After mlirops-to-linalg, upstream's own tools lower and run every op, beside ops of other dialects.
// RUN: mlirops-opt %s --mlirops-to-linalg --emit-bytecode -o %t.mlirbc
// RUN: mlir-opt %t.mlirbc | FileCheck %s --check-prefix=IR --implicit-check-not=mlirops
// RUN: mlir-opt %t.mlirbc --pass-pipeline='builtin.module(func.func(tosa-to-linalg), \
// RUN:   one-shot-bufferize{bufferize-function-boundaries}, convert-linalg-to-loops, \
// RUN:   expand-strided-metadata, lower-affine, convert-scf-to-cf, arith-expand, convert-to-llvm, \
// RUN:   reconcile-unrealized-casts)' \
// RUN:   | mlir-runner --entry-point-result=void "--shared-libs=%{runner-utils}" | FileCheck %s

// IR: func.func private @printMemrefF32
// IR: tosa.negate
// IR: cf.assert

func.func private @printMemrefF32(tensor<*xf32>)
func.func private @printMemrefI32(tensor<*xi32>)
func.func private @printMemrefI64(tensor<*xi64>)

func.func @main() {
  %values = arith.constant dense<[[3.0, -1.0, 2.0], [0.0, 5.0, -4.0]]> : tensor<2x3xf32>
  %zero = arith.constant dense<0.0> : tensor<1xf32>
  %negated = tosa.negate %values, %zero, %zero
    : (tensor<2x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x3xf32>
  %x = tensor.cast %values : tensor<2x3xf32> to tensor<?x?xf32>

  // CHECK:      [-3, -2, -4]
  // CHECK-NEXT: [-0, -5, -1]
  %sums = "mlirops.scan"(%negated) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %0 = tensor.cast %sums : tensor<2x3xf32> to tensor<*xf32>
  call @printMemrefF32(%0) : (tensor<*xf32>) -> ()

  // CHECK:      [2, 0, 2]
  // CHECK-NEXT: [0, 3, 0]
  %table = arith.constant dense<[0.0, 1.0, 3.0]> : tensor<3xf32>
  %ranks = "mlirops.searchsorted"(%table, %x) : (tensor<3xf32>, tensor<?x?xf32>) -> tensor<?x?xi64>
  %1 = tensor.cast %ranks : tensor<?x?xi64> to tensor<*xi64>
  call @printMemrefI64(%1) : (tensor<*xi64>) -> ()

  // CHECK:      [0, 5, -4]
  // CHECK-NEXT: [0, 5, -4]
  %rows = arith.constant dense<[[1, -1]]> : tensor<1x2xi64>
  %taken = "mlirops.gather_nd"(%x, %rows) {index_rank = 1}
    : (tensor<?x?xf32>, tensor<1x2xi64>) -> tensor<?x?xf32>
  %2 = tensor.cast %taken : tensor<?x?xf32> to tensor<*xf32>
  call @printMemrefF32(%2) : (tensor<*xf32>) -> ()

  // CHECK:      [3, -1, 2]
  // CHECK-NEXT: [3, 9, -6]
  %added = "mlirops.scatter_nd"(%x, %rows, %x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {index_rank = 1} : (tensor<?x?xf32>, tensor<1x2xi64>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %3 = tensor.cast %added : tensor<?x?xf32> to tensor<*xf32>
  call @printMemrefF32(%3) : (tensor<*xf32>) -> ()

  // CHECK: [3, 4, -2]
  %totals = "mlirops.collapse_sum"(%x) : (tensor<?x?xf32>) -> tensor<3xf32>
  %4 = tensor.cast %totals : tensor<3xf32> to tensor<*xf32>
  call @printMemrefF32(%4) : (tensor<*xf32>) -> ()

  // CHECK:      [0, 1]
  // CHECK-NEXT: [1, 0]
  %flags = arith.constant dense<[[0, 1], [1, 0]]> : tensor<2x2xi8>
  %places = "mlirops.argwhere"(%flags) : (tensor<2x2xi8>) -> tensor<?x2xi64>
  %5 = tensor.cast %places : tensor<?x2xi64> to tensor<*xi64>
  call @printMemrefI64(%5) : (tensor<*xi64>) -> ()

  // CHECK:      [3, 2]
  // CHECK-NEXT: [0, -4]
  %mask = arith.constant dense<[1, 0, 1]> : tensor<3xi8>
  %kept = "mlirops.compress"(%mask, %x) {axis = 1} : (tensor<3xi8>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %6 = tensor.cast %kept : tensor<?x?xf32> to tensor<*xf32>
  call @printMemrefF32(%6) : (tensor<*xf32>) -> ()

  // CHECK: [1, -1]
  %boxes = tensor.expand_shape %values [[0, 1], [2]] output_shape [1, 2, 3]
    : tensor<2x3xf32> into tensor<1x2x3xf32>
  %least = arith.constant dense<0.0> : tensor<f64>
  %valid:3 = "mlirops.get_valid_counts"(%boxes, %least) {id_index = 0, score_index = 1}
    : (tensor<1x2x3xf32>, tensor<f64>) -> (tensor<1xi32>, tensor<1x2x3xf32>, tensor<1x2xi32>)
  %7 = tensor.cast %valid#2 : tensor<1x2xi32> to tensor<*xi32>
  call @printMemrefI32(%7) : (tensor<*xi32>) -> ()

  // CHECK:      [1, 2, 0]
  // CHECK-NEXT: [2, 0, 1]
  %sorted:2 = "mlirops.sort"(%x) {axis = 1} : (tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>)
  %8 = tensor.cast %sorted#1 : tensor<?x?xi64> to tensor<*xi64>
  call @printMemrefI64(%8) : (tensor<*xi64>) -> ()
  return
}
