// RUN: mlirops-opt %s --mlirops-gpu-launches --mlirops-gpu-outline -o %t
// RUN: FileCheck %s --implicit-check-not='{{gpu.module|gpu.func}}' < %t

// All kernels are in one module, and two that are the same become one.
// CHECK:       mlirops.kernels = ["loop_0", "loop_2"]
// CHECK-LABEL: func.func @three
// CHECK:       gpu.launch_func @kernels::@loop_0
// CHECK:       gpu.launch_func @kernels::@loop_0
// CHECK:       gpu.launch_func @kernels::@loop_2
// CHECK:       gpu.module @kernels
// CHECK:         gpu.func @loop_0
// CHECK:         gpu.func @loop_2

// The host function then launches through its caller's record, and can report a failure.
// RUN: mlirops-opt %t --mlirops-gpu-c-interface \
// RUN:   | FileCheck %s --check-prefix=HOST --implicit-check-not=gpu.launch
// HOST-LABEL: func.func @_mlir_three(%arg0: i64, %arg1: i64, %arg2: i64) -> i64
// HOST:       llvm.call %{{.+}}(%arg0,
// HOST:       "mlirops.require"{{.*}}error = "device"{{.*}}the device failed
func.func @three(%x: memref<?xf32>, %y: memref<?xf32>, %z: memref<?xf32>) {
  %one = arith.constant 1.0 : f32
  linalg.fill ins(%one : f32) outs(%x : memref<?xf32>)
  linalg.fill ins(%one : f32) outs(%y : memref<?xf32>)
  linalg.copy ins(%x : memref<?xf32>) outs(%z : memref<?xf32>)
  return
}
