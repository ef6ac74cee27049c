// RUN: mlirops-opt %s --mlirops-lower-signed-strides | FileCheck %s

// Only the reversed view is reached through a view of one element, which needs no index.
// CHECK-LABEL: func.func private @reversed
// CHECK:       %[[ELEMENT:.+]] = memref.subview %arg0[%arg2] [1] [1]
// CHECK:       memref.load %[[ELEMENT]][]
// CHECK:       memref.store %{{.+}}, %arg1[%arg2]
func.func private @reversed(%x: memref<?xf32, strided<[-1], offset: ?>>,
                            %y: memref<?xf32, strided<[2], offset: ?>>, %i: index) {
  %element = memref.load %x[%i] : memref<?xf32, strided<[-1], offset: ?>>
  memref.store %element, %y[%i] : memref<?xf32, strided<[2], offset: ?>>
  return
}
