// RUN: mlirops-opt %s --mlirops-flip-transfers | FileCheck %s

// A backward read is a forward read and a shuffle.
// CHECK-LABEL: func.func @read
// CHECK:       %[[V:.+]] = vector.transfer_read {{.*}} strided<[1], offset: ?>
// CHECK:       vector.shuffle %[[V]], %[[V]] [3, 2, 1, 0]
func.func @read(%x: memref<?xf32, strided<[-1], offset: ?>>, %i: index, %pad: f32) -> vector<4xf32> {
  %v = vector.transfer_read %x[%i], %pad {in_bounds = [true]} : memref<?xf32, strided<[-1], offset: ?>>, vector<4xf32>
  return %v : vector<4xf32>
}

// A backward write is a shuffle and a forward write.
// CHECK-LABEL: func.func @write
// CHECK:       %[[V:.+]] = vector.shuffle {{.*}} [3, 2, 1, 0]
// CHECK:       vector.transfer_write %[[V]], {{.*}} strided<[1], offset: ?>
func.func @write(%x: memref<?xf32, strided<[-1], offset: ?>>, %i: index, %v: vector<4xf32>) {
  vector.transfer_write %v, %x[%i] {in_bounds = [true]} : vector<4xf32>, memref<?xf32, strided<[-1], offset: ?>>
  return
}

// Other strides stay.
// CHECK-LABEL: func.func @forward
// CHECK-NEXT:  vector.transfer_write %arg2, %arg0
func.func @forward(%x: memref<?xf32>, %i: index, %v: vector<4xf32>) {
  vector.transfer_write %v, %x[%i] {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  return
}
