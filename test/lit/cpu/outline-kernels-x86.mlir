// REQUIRES: x86
// RUN: mlirops-opt %s --mlirops-outline-kernels | FileCheck %s

// A kernel that may store past the cache ends with a fence.
// CHECK:      llvm.x86.sse.sfence
// CHECK-NEXT: return
func.func @fill(%x: memref<?xf32>, %n: index, %v: f32) {
  scf.forall (%i) in (%n) {
    memref.store %v, %x[%i] : memref<?xf32>
  } {mlirops.stream_from = 1000}
  return
}
