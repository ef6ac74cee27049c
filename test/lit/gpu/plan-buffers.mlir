// RUN: mlirops-opt %s --split-input-file --mlirops-gpu-plan-buffers | FileCheck %s

// A constant is in the host's memory, so it is uploaded, and freed after its last use.
// CHECK-LABEL: func.func @constant
// CHECK-DAG:   %[[HOST:.+]] = memref.get_global @table
// CHECK-DAG:   %[[DEVICE:.+]] = memref.alloc
// CHECK:       gpu.memcpy %[[DEVICE]], %[[HOST]]
// CHECK:       linalg.add ins(%arg0, %[[DEVICE]] :
// CHECK:       memref.dealloc %[[DEVICE]]
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>
func.func @constant(%x: memref<2xf32>, %y: memref<2xf32>) {
  %table = memref.get_global @table : memref<2xf32>
  linalg.add ins(%x, %table : memref<2xf32>, memref<2xf32>) outs(%y : memref<2xf32>)
  return
}

// -----

// The driver makes a plain copy, but a strided one is left for a kernel.
// CHECK-LABEL: func.func @copies
// CHECK:       gpu.memcpy %arg1, %arg0
// CHECK:       linalg.copy ins(%arg0 : {{.*}} outs(%arg2 :
func.func @copies(%x: memref<?xf32>, %y: memref<?xf32>, %z: memref<?xf32, strided<[2]>>) {
  linalg.copy ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  linalg.copy ins(%x : memref<?xf32>) outs(%z : memref<?xf32, strided<[2]>>)
  return
}
