// RUN: mlirops-opt %s --split-input-file --mlirops-gpu-widen | FileCheck %s

// One test of both addresses chooses between wide loads and single ones.
// CHECK-LABEL:   func.func @loads
// CHECK-DAG:     memref.extract_aligned_pointer_as_index %arg0
// CHECK-DAG:     memref.extract_aligned_pointer_as_index %arg1
// CHECK:         %[[LOW_BITS:.+]] = arith.ori
// CHECK:         %[[ALIGNED:.+]] = arith.cmpi eq, %[[LOW_BITS]], %c0
// CHECK:         scf.if %[[ALIGNED]]
// CHECK-COUNT-2:   vector.load {{.*}} {alignment = 16 : i64}
// CHECK:         } else {
// CHECK-COUNT-8:   memref.load
// CHECK-NOT:     {{vector.load|vector.transfer_read}}
func.func @loads(%x: memref<?xf32>, %y: memref<?xf32>, %at: index, %pad: f32) -> vector<4xf32> {
  %a = vector.transfer_read %x[%at], %pad {in_bounds = [true]} : memref<?xf32>, vector<4xf32>
  %b = vector.transfer_read %y[%at], %pad {in_bounds = [true]} : memref<?xf32>, vector<4xf32>
  %sum = arith.addf %a, %b : vector<4xf32>
  return %sum : vector<4xf32>
}

// -----

// A narrower vector needs only its own size.
// CHECK-LABEL:   func.func @store
// CHECK:         arith.andi %{{.+}}, %c7
// CHECK:         scf.if
// CHECK:           vector.store {{.*}} {alignment = 8 : i64}
// CHECK:         } else {
// CHECK-COUNT-2:   memref.store
func.func @store(%v: vector<2xf32>, %y: memref<?xf32>, %at: index) {
  vector.transfer_write %v, %y[%at] {in_bounds = [true]} : vector<2xf32>, memref<?xf32>
  return
}

// -----

// No access has 12 bytes.
// CHECK-LABEL: func.func @odd
// CHECK-NEXT:  vector.transfer_write
func.func @odd(%v: vector<3xf32>, %y: memref<?xf32>, %at: index) {
  vector.transfer_write %v, %y[%at] {in_bounds = [true]} : vector<3xf32>, memref<?xf32>
  return
}
