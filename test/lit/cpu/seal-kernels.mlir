// RUN: mlirops-opt %s --mlirops-seal-kernels \
// RUN:   | FileCheck %s --implicit-check-not='{loop_annotation' --implicit-check-not=llvm.linkage

// A host loop over memory is left to LLVM.
// CHECK:       #llvm.loop_annotation<disableNonforced = true>
// CHECK-LABEL: func.func @host
func.func @host(%x: memref<?xf32>, %n: index) {
  scf.for %i = %n to %n step %n {
    %v = memref.load %x[%i] : memref<?xf32>
  }
  return
}

// A kernel's loops stay as scheduled, and its symbol is not exported.
// CHECK-LABEL: func.func private @kernel
// CHECK-SAME:  llvm.linkage = #llvm.linkage<internal>
// CHECK:       {loop_annotation =
func.func private @kernel(%x: memref<?xf32>, %n: index) attributes {mlirops.kernel} {
  scf.for %i = %n to %n step %n {
    %v = memref.load %x[%i] : memref<?xf32>
  }
  return
}

// With mlirops.autovectorize its loops are left to LLVM, but it is still not exported.
// CHECK-LABEL: func.func private @left_to_llvm
// CHECK-SAME:  llvm.linkage = #llvm.linkage<internal>
// CHECK:       scf.for
func.func private @left_to_llvm(%x: memref<?xf32>, %n: index) attributes {mlirops.autovectorize, mlirops.kernel} {
  scf.for %i = %n to %n step %n {
    %v = memref.load %x[%i] : memref<?xf32>
  }
  return
}
