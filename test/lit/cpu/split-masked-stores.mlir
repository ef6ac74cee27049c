// UNSUPPORTED: avx512
// RUN: mlirops-opt %s --mlirops-split-masked-stores --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @first_lanes
// CHECK-NOT:   create_mask
// CHECK:       %[[WHOLE:.+]] = arith.cmpi sge, %arg3, %c4
// CHECK:       scf.if %[[WHOLE]]
// CHECK-NEXT:    vector.transfer_write %arg0, %arg1[%arg2] {{.*}} : vector<4xf32>
// CHECK:       else
// CHECK:         scf.if
// CHECK-NEXT:      vector.transfer_write {{.*}} : vector<2xf32>
// CHECK:         scf.if
// CHECK-NEXT:      vector.transfer_write {{.*}} : vector<1xf32>
func.func @first_lanes(%v: vector<4xf32>, %y: memref<?xf32>, %at: index, %n: index) {
  %mask = vector.create_mask %n : vector<4xi1>
  vector.transfer_write %v, %y[%at], %mask {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  return
}

// CHECK-LABEL: func.func @any_lanes
// CHECK-NEXT:  vector.transfer_write %arg0, %arg1[%arg2], %arg3
func.func @any_lanes(%v: vector<4xf32>, %y: memref<?xf32>, %at: index, %mask: vector<4xi1>) {
  vector.transfer_write %v, %y[%at], %mask {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  return
}

// CHECK-LABEL: func.func @no_lanes
// CHECK-NEXT:  vector.transfer_write %arg0, %arg1[]
func.func @no_lanes(%v: vector<f32>, %y: memref<f32>) {
  vector.transfer_write %v, %y[] : vector<f32>, memref<f32>
  return
}
