// RUN: mlirops-opt %s --split-input-file --mlirops-lower-copies --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=linalg.copy --implicit-check-not=memmove

// A contiguous copy moves all its bytes at once, unless they are in place already.
// CHECK-LABEL: func.func @whole
// CHECK-DAG:   %[[BYTES:.+]] = arith.constant 24 : i64
// CHECK-DAG:   %[[APART:.+]] = arith.cmpi ne
// CHECK:       scf.if %[[APART]]
// CHECK:         llvm.intr.memmove"(%{{.+}}, %{{.+}}, %[[BYTES]])
func.func @whole(%from: memref<2x3xf32>, %to: memref<2x3xf32>) {
  linalg.copy ins(%from : memref<2x3xf32>) outs(%to : memref<2x3xf32>)
  return
}

// -----

// A run at an offset is contiguous too.
// CHECK-LABEL: func.func @run
// CHECK:       llvm.intr.memmove
func.func @run(%from: memref<?xf32, strided<[1], offset: ?>>, %to: memref<?xf32>) {
  linalg.copy ins(%from : memref<?xf32, strided<[1], offset: ?>>) outs(%to : memref<?xf32>)
  return
}

// -----

// A strided copy is left for loops.
// CHECK-LABEL: func.func @strided
// CHECK-NEXT:  linalg.copy
func.func @strided(%from: memref<?xf32>, %to: memref<?xf32, strided<[2]>>) {
  linalg.copy ins(%from : memref<?xf32>) outs(%to : memref<?xf32, strided<[2]>>)
  return
}

// -----

// So is one that converts.
// CHECK-LABEL: func.func @converts
// CHECK-NEXT:  linalg.copy
func.func @converts(%from: memref<?xf32>, %to: memref<?xf64>) {
  linalg.copy ins(%from : memref<?xf32>) outs(%to : memref<?xf64>)
  return
}
