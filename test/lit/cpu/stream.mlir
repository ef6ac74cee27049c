// RUN: mlirops-opt %s --mlirops-stream \
// RUN:   | FileCheck %s --implicit-check-not=intr.prefetch --implicit-check-not=nontemporal

// A read asks for what lies the marked distance ahead.
// CHECK-LABEL: func.func @ahead
// CHECK:       arith.constant 512 : i64
// CHECK:       llvm.intr.prefetch
// CHECK-NEXT:  vector.transfer_read
func.func @ahead(%x: memref<?xf32>, %y: memref<?xf32>, %n: index, %pad: f32) {
  scf.forall (%i) in (%n) {
    %v = vector.transfer_read %x[%i], %pad {in_bounds = [true]} : memref<?xf32>, vector<4xf32>
    vector.transfer_write %v, %y[%i] {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  } {mlirops.prefetch = 512}
  return
}

// A store passes the cache by only if the array is large, its rows are long or hold whole vectors,
// and the address is aligned.
// CHECK-LABEL: func.func @large
// CHECK:       arith.constant 1000 : index
// CHECK:       %[[LARGE:.+]] = arith.cmpi sge
// CHECK:       %[[REST:.+]] = arith.remsi %[[ROW:.+]], %c16
// CHECK:       %[[EVEN:.+]] = arith.cmpi eq, %[[REST]]
// CHECK:       %[[LONG:.+]] = arith.cmpi sge, %[[ROW]], %c4096
// CHECK:       %[[FILLS:.+]] = arith.ori %[[EVEN]], %[[LONG]]
// CHECK:       %[[PAYS:.+]] = arith.andi %[[LARGE]], %[[FILLS]]
// CHECK:       %[[BITS:.+]] = arith.select %[[PAYS]], %c15_i64, %c-1_i64
// CHECK:       arith.andi %{{.+}}, %[[BITS]]
// CHECK:       scf.if
// CHECK:         llvm.store {{.*}}alignment = 16 : i64, nontemporal
// CHECK:       else
// CHECK-NEXT:    vector.transfer_write
func.func @large(%x: memref<?xf32>, %y: memref<?xf32>, %n: index, %pad: f32) {
  scf.forall (%i) in (%n) {
    %v = vector.transfer_read %x[%i], %pad {in_bounds = [true]} : memref<?xf32>, vector<4xf32>
    vector.transfer_write %v, %y[%i] {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  } {mlirops.stream_from = 1000}
  return
}

// What the loop also reads is in the cache already.
// CHECK-LABEL: func.func @in_place
// CHECK:       vector.transfer_read
// CHECK-NEXT:  vector.transfer_write
func.func @in_place(%x: memref<?xf32>, %y: memref<?xf32>, %n: index, %pad: f32) {
  scf.forall (%i) in (%n) {
    %v = vector.transfer_read %x[%i], %pad {in_bounds = [true]} : memref<?xf32>, vector<4xf32>
    vector.transfer_write %v, %x[%i] {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  } {mlirops.stream_from = 1000}
  return
}

// A store to a run asks for the run's next line. The task's own scratch needs no asking.
// CHECK-LABEL: func.func @runs
// CHECK:       memref.store
// CHECK:       llvm.intr.prefetch
// CHECK-NEXT:  memref.store {{.*}} : memref<?xf32>
func.func @runs(%y: memref<?xf32>, %n: index, %value: f32) {
  scf.forall (%i) in (%n) {
    %scratch = memref.alloc() : memref<f32>
    memref.store %value, %scratch[] : memref<f32>
    memref.store %value, %y[%i] : memref<?xf32>
  } {mlirops.prefetch_stores}
  return
}
