// RUN: mlirops-opt %s --mlirops-lower-reshapes --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=expand_shape

// A dim may be split into two dynamic ones. The inner size is the outer stride.
// CHECK: memref.reinterpret_cast {{.*}} sizes: [%arg1, %arg2], strides: [%arg2, 1]
func.func @split(%x: memref<?xf32>, %rows: index, %columns: index) -> memref<?x?xf32> {
  %y = memref.expand_shape %x [[0, 1]] output_shape [%rows, %columns]
      : memref<?xf32> into memref<?x?xf32>
  return %y : memref<?x?xf32>
}

// Upstream would divide by the dim of 0.
// CHECK-LABEL: func.func @merge_empty
// CHECK:       memref.reinterpret_cast {{.*}} sizes: [0], strides: [1]
func.func @merge_empty(%x: memref<1x0xf32>) -> memref<0xf32> {
  %y = memref.collapse_shape %x [[0, 1]] : memref<1x0xf32> into memref<0xf32>
  return %y : memref<0xf32>
}
