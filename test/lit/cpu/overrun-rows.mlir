// RUN: mlirops-opt %s %{errors} --mlirops-overrun-rows --canonicalize --cse | FileCheck %s

// A first loop moves whole vectors. The rows that have no room behind them keep their masks.
// CHECK-LABEL: func.func @rows
// CHECK:       %[[MASK:.+]] = vector.create_mask
// CHECK:       %[[SUMS:.+]] = scf.for %{{.+}} = %c0 to %[[MIDDLE:.+]] step
// CHECK:         vector.transfer_read %{{[0-9]+}}[%c0], %cst {in_bounds = [true]} : memref<4xf32>, vector<4xf32>
// CHECK:         vector.transfer_write {{.*}}[%c0] {in_bounds = [true]} : vector<4xf32>, memref<4xf32>
// CHECK:       scf.for %{{.+}} = %[[MIDDLE]] to %arg2 step {{.*}} = %[[SUMS]])
// CHECK:         vector.transfer_read %arg0{{.*}}, %[[MASK]]
// CHECK:         vector.transfer_write {{.*}}, %[[MASK]]
func.func @rows(%x: memref<?x?xf32>, %y: memref<?x?xf32>, %rows: index, %width: index,
                %start: vector<4xf32>, %pad: f32) -> vector<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %mask = vector.create_mask %width : vector<4xi1>
  %total = scf.for %row = %c0 to %rows step %c1 iter_args(%sums = %start) -> vector<4xf32> {
    %terms = vector.transfer_read %x[%row, %c0], %pad, %mask {in_bounds = [true]}
        : memref<?x?xf32>, vector<4xf32>
    %more = arith.addf %sums, %terms : vector<4xf32>
    vector.transfer_write %more, %y[%row, %c0], %mask {in_bounds = [true]}
        : vector<4xf32>, memref<?x?xf32>
    scf.yield %more : vector<4xf32>
  } {mlirops.overrun}
  return %total : vector<4xf32>
}

// -----

// Rows that run backwards keep their masks.
// CHECK-LABEL: func.func @backwards
// CHECK-NOT:   memref<4xf32>
// CHECK:       return
!flipped = memref<?x?xf32, strided<[?, -1], offset: ?>>
func.func @backwards(%y: !flipped, %rows: index, %width: index, %value: vector<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %mask = vector.create_mask %width : vector<4xi1>
  scf.for %row = %c0 to %rows step %c1 {
    vector.transfer_write %value, %y[%row, %c0], %mask {in_bounds = [true]} : vector<4xf32>, !flipped
  } {mlirops.overrun}
  return
}

// -----

// Only a loop in order puts right what a store has spoiled.
func.func @parallel(%rows: index) {
  // expected-error @below {{cannot overrun its rows: expected an scf.for}}
  scf.forall (%row) in (%rows) {
  } {mlirops.overrun}
  return
}
