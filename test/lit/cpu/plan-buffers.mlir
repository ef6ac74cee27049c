// RUN: mlirops-opt %s --split-input-file --mlirops-plan-buffers | FileCheck %s \
// RUN:   --implicit-check-not=memref.dealloc --implicit-check-not=call

// Calls are inlined. A temporary is freed after its last use, and a result is not.
// CHECK-LABEL: func.func @temporary
// CHECK:       %[[FIRST:.+]] = memref.alloc
// CHECK:       memref.alloc({{.*}}mlirops.result = 0
// CHECK-NEXT:  linalg.copy ins(%[[FIRST]]
// CHECK-NEXT:  memref.dealloc %[[FIRST]]
func.func @temporary(%x: memref<?xf32>, %n: index) -> memref<?xf32> {
  %t = call @copy(%x, %n) : (memref<?xf32>, index) -> memref<?xf32>
  %y = call @copy(%t, %n) : (memref<?xf32>, index) -> memref<?xf32>
  return %y : memref<?xf32>
}
func.func private @copy(%x: memref<?xf32>, %n: index) -> memref<?xf32> {
  %y = memref.alloc(%n) : memref<?xf32>
  linalg.copy ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return %y : memref<?xf32>
}

// -----

// No result shares memory with an argument or with another result.
// CHECK-LABEL: func.func @shared
// CHECK:       %[[A:.+]] = memref.alloc({{.*}}mlirops.result = 0
// CHECK:       %[[B:.+]] = memref.alloc({{.*}}mlirops.result = 1
// CHECK:       %[[C:.+]] = memref.alloc({{.*}}mlirops.result = 2
// CHECK:       return %[[A]], %[[B]], %[[C]]
func.func @shared(%x: memref<?xf32>, %n: index) -> (memref<?xf32>, memref<?xf32>, memref<?xf32>) {
  %y = memref.alloc(%n) : memref<?xf32>
  return %y, %y, %x : memref<?xf32>, memref<?xf32>, memref<?xf32>
}

// -----

// A buffer that both arms of a branch yield is the result. One of two buffers is copied.
// CHECK-LABEL: func.func @chosen
// CHECK:       memref.alloc({{.*}}mlirops.result = 0
// CHECK:       %[[EITHER:.+]]:2 = scf.if
// CHECK:       %[[OWN:.+]] = memref.alloc({{.*}}mlirops.result = 1
// CHECK-NEXT:  linalg.copy ins(%[[EITHER]]#1
// CHECK:       return %[[EITHER]]#0, %[[OWN]]
func.func @chosen(%c: i1, %x: memref<?xf32>, %n: index) -> (memref<?xf32>, memref<?xf32>) {
  %y = memref.alloc(%n) : memref<?xf32>
  %either:2 = scf.if %c -> (memref<?xf32>, memref<?xf32>) {
    scf.yield %y, %y : memref<?xf32>, memref<?xf32>
  } else {
    scf.yield %y, %x : memref<?xf32>, memref<?xf32>
  }
  return %either#0, %either#1 : memref<?xf32>, memref<?xf32>
}
