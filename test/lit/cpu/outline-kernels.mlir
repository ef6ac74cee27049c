// RUN: mlirops-opt %s --split-input-file --mlirops-outline-kernels | FileCheck %s \
// RUN:   --implicit-check-not=scf.forall --implicit-check-not=mlirops.kernel

// A kernel runs a range of the iterations, and keeps the loop's cost.
// CHECK-LABEL: func.func @fill(
// CHECK:       scf.if
// CHECK:         call @fill_kernel
// CHECK:       func.func private @fill_kernel(%[[BEGIN:[^:]+]]: index, %[[END:[^:]+]]: index,
// CHECK-SAME:  mlirops.cost = 9 : i64, mlirops.kernel
// CHECK:         scf.for %{{.+}} = %[[BEGIN]] to %[[END]]
// CHECK:           memref.store
func.func @fill(%x: memref<?xf32>, %n: index, %v: f32) {
  scf.forall (%i) in (%n) {
    memref.store %v, %x[%i] : memref<?xf32>
  } {mlirops.cost = 9}
  return
}

// -----

// Bounded scratch goes on the kernel's stack, outside its loop.
// CHECK-LABEL: func.func private @scratch_kernel
// CHECK-SAME:  mlirops.kernel
// CHECK-NEXT:  memref.alloca() {{.*}} : memref<64xi8>
// CHECK-NOT:   memref.alloc(
func.func @scratch(%n: index) {
  scf.forall (%i) in (%n) {
    %c16 = arith.constant 16 : index
    %size = arith.minsi %i, %c16 : index
    %m = memref.alloc(%size) : memref<?xf32>
  }
  return
}

// -----

// A kernel cannot fail, so a loop that needs the heap stays in the host.
// CHECK-LABEL: func.func @heap
// CHECK-NEXT:  scf.forall
func.func @heap(%n: index) {
  scf.forall (%i) in (%n) {
    %m = memref.alloc(%i) : memref<?xf32>
  }
  return
}

// -----

// So does a loop with a check.
// CHECK-LABEL: func.func @checked
// CHECK-NEXT:  scf.forall
func.func @checked(%n: index, %ok: i1) {
  scf.forall (%i) in (%n) {
    "mlirops.require"(%ok) {error = "value", message = ["no"]} : (i1) -> ()
  }
  return
}

// -----

// A variant's loop stays serial if the schedule has not asked for threads.
// CHECK-LABEL: func.func @unscheduled
// CHECK-NEXT:  scf.forall
func.func @unscheduled(%x: memref<?xf32>, %n: index, %v: f32) {
  scf.forall (%i) in (%n) {
    memref.store %v, %x[%i] : memref<?xf32>
  } {mlirops.variant = "tiles"}
  return
}

// -----

// The mark mlirops.parallel asks for them.
// CHECK-LABEL: func.func private @scheduled_kernel
// CHECK-SAME:  attributes {mlirops.kernel}
func.func @scheduled(%x: memref<?xf32>, %n: index, %v: f32) {
  scf.forall (%i) in (%n) {
    memref.store %v, %x[%i] : memref<?xf32>
  } {mlirops.variant = "tiles", mlirops.parallel}
  return
}

// -----

// The mark mlirops.autovectorize passes from a loop to its kernel.
// CHECK-LABEL: func.func private @left_to_llvm_kernel
// CHECK-SAME:  attributes {mlirops.autovectorize, mlirops.kernel}
func.func @left_to_llvm(%x: memref<?xf32>, %n: index, %v: f32) {
  scf.forall (%i) in (%n) {
    memref.store %v, %x[%i] : memref<?xf32>
  } {mlirops.autovectorize}
  return
}
