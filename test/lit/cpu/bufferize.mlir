// RUN: mlirops-opt %s --split-input-file --mlirops-expand --mlirops-bufferize | FileCheck %s \
// RUN:   --implicit-check-not=tensor --implicit-check-not=memref.copy

// An argument is copied before it is written, and by a loop that needs no library.
// CHECK-LABEL: func.func @insert
// CHECK:       %[[OWN:.+]] = memref.alloc
// CHECK:       linalg.{{.*}} ins(%arg0 {{.*}} outs(%[[OWN]]
// CHECK:       memref.store %{{.+}}, %[[OWN]]
func.func @insert(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %y = tensor.insert %one into %x[%c0] : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// A reverse scan writes straight into a view of its result.
// CHECK-LABEL: func.func private @scan
// CHECK:       %[[RESULT:.+]] = memref.alloc({{.*}} : memref<?x?xf32>
// CHECK:       %[[VIEW:.+]] = memref.subview %[[RESULT]]
// CHECK:       linalg.generic {{.*}} outs(%[[VIEW]],
// CHECK:       linalg.yield
// CHECK-NEXT:  }
// CHECK-NEXT:  return %[[RESULT]]
func.func @reverse(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = "mlirops.scan"(%x) ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    vector.yield %c : f32
  }) {axis = 1, reverse} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// A result is contiguous. Leading rows already are, but leading columns have gaps between them.
// CHECK-LABEL: func.func @leading
// CHECK:       %[[ROWS:.+]] = memref.subview %arg0
// CHECK:       %[[COLUMNS:.+]] = memref.subview %arg0
// CHECK-NOT:   linalg.copy ins(%[[ROWS]] :
// CHECK:       linalg.copy ins(%[[COLUMNS]] :
func.func @leading(%x: tensor<?x?xf32>, %like: tensor<?xf32>) -> (tensor<?x?xf32>, tensor<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?x?xf32>
  %m = tensor.dim %x, %c1 : tensor<?x?xf32>
  %k = tensor.dim %like, %c0 : tensor<?xf32>
  %rows = tensor.extract_slice %x[0, 0] [%k, %m] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  %columns = tensor.extract_slice %x[0, 0] [%n, %k] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  return %rows, %columns : tensor<?x?xf32>, tensor<?x?xf32>
}

// -----

// A result that is written through a flat view is returned as it is.
// CHECK-LABEL: func.func @flat_view
// CHECK:       %[[OWN:.+]] = memref.alloc
// CHECK-NOT:   memref.expand_shape
// CHECK:       return %[[OWN]]
func.func @flat_view(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x?xf32>
  %m = tensor.dim %x, %c1 : tensor<?x?xf32>
  %blank = tensor.empty(%n, %m) : tensor<?x?xf32>
  %flat = tensor.collapse_shape %blank [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  %ones = tensor.insert %one into %flat[%c0] : tensor<?xf32>
  %y = tensor.expand_shape %ones [[0, 1]] output_shape [%n, %m] : tensor<?xf32> into tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
