// RUN: mlirops-opt %s --split-input-file --mlirops-gpu-launches | FileCheck %s

// An empty grid is not launched, and the threads past the end of another do nothing.
// CHECK-LABEL: func.func @grid
// CHECK:       "mlirops.require"{{.*}}a kernel would have
// CHECK:       scf.if
// CHECK:         gpu.launch {{.*}} function(@fill_0)
// CHECK:           scf.if
// CHECK:             memref.store
// CHECK-NOT:   scf.forall
func.func @grid(%y: memref<?xf32>, %n: index, %v: f32) {
  scf.forall (%i) in (%n) {
    memref.store %v, %y[%i] : memref<?xf32>
  } {mapping = [#gpu.thread<linear_dim_0>], mlirops.name = "fill"}
  return
}

// -----

// A serial loop takes one thread, and its result comes back through memory.
// CHECK-LABEL: func.func @serial
// CHECK:       %[[CELL:.+]] = memref.alloc() {{.*}}: memref<f32>
// CHECK:       gpu.launch {{.*}} threads({{.*}}) in (%{{[a-z0-9]+}} = %c1
// CHECK:         %[[SUM:.+]] = scf.for
// CHECK:         memref.store %[[SUM]], %[[CELL]][]
// CHECK:         gpu.terminator
// CHECK:       memref.load %[[CELL]][]
func.func @serial(%x: memref<?xf32>, %n: index, %start: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %start) -> f32 {
    %term = memref.load %x[%i] : memref<?xf32>
    %more = arith.addf %so_far, %term : f32
    scf.yield %more : f32
  }
  return %sum : f32
}
