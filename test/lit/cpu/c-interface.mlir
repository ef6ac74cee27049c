// RUN: mlirops-opt %s --split-input-file --mlirops-outline-kernels --mlirops-plan-buffers \
// RUN:   --mlirops-c-interface | FileCheck %s --implicit-check-not='memref.alloc('

// The entry takes three addresses. Static dims and allocations are checked, and success is 0.
// CHECK-LABEL: func.func @_mlir_copy(%arg0: i64, %arg1: i64, %arg2: i64) -> i64
// CHECK:       "mlirops.require"{{.*}}copy: dim 1 of argument 0 is {{.*}}expected 3
// CHECK:       "mlirops.require"{{.*}}error = "memory"{{.*}}more bytes than 64 bits can count
// CHECK:       "mlirops.require"{{.*}}error = "memory"{{.*}}cannot allocate
// CHECK:       return %c0_i64
func.func @copy(%y: memref<?x3xf32>) -> memref<?x3xf32> {
  return %y : memref<?x3xf32>
}

// -----

// The host hands a task to the caller's launcher, and only the task calls the kernel.
// CHECK-LABEL: func.func @_mlir_fill
// CHECK-NOT:   call @fill_kernel
// CHECK:       func.constant @fill_kernel_task
// CHECK:       llvm.call %{{.+}}(%arg0,
// CHECK-LABEL: func.func private @fill_kernel_task
// CHECK:       call @fill_kernel(
func.func @fill(%x: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %v = arith.constant 1.0 : f32
  %n = memref.dim %x, %c0 : memref<?xf32>
  scf.forall (%i) in (%n) {
    memref.store %v, %x[%i] : memref<?xf32>
  }
  return
}
