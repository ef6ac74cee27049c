// RUN: mlirops-opt %s --mlirops-gpu-sums %{errors} | FileCheck %s --implicit-check-not=linalg.generic

// Each thread adds vectors, five shuffles add up the warp, and one thread stores the total.
// CHECK-LABEL:   func.func @row
// CHECK:         scf.for
// CHECK:           arith.addf {{.*}} : vector<4xf32>
// CHECK-COUNT-5: gpu.shuffle
// CHECK-NOT:     gpu.shuffle
// CHECK:         scf.if
// CHECK:           memref.store %{{.+}}, %arg1[
func.func @row(%row: memref<?xf32>, %total: memref<1xf32>) {
  scf.forall (%warp) in (1) {
    linalg.generic {indexing_maps = [affine_map<(o, a) -> (a)>, affine_map<(o, a) -> (o)>],
                    iterator_types = ["parallel", "reduction"]}
        ins(%row : memref<?xf32>) outs(%total : memref<1xf32>) attrs = {mlirops.warp_sum = 4} {
    ^bb0(%term: f32, %sum: f32):
      %c0 = arith.constant 0 : index
      %at = linalg.index 1 : index
      %first = arith.cmpi eq, %at, %c0 : index
      %more = arith.addf %sum, %term : f32
      %new = arith.select %first, %term, %more : f32
      linalg.yield %new : f32
    }
  } {mapping = [#gpu.warp<linear_dim_0>]}
  return
}

// -----

func.func @by_one_thread(%row: memref<?xf32>, %total: memref<1xf32>) {
  scf.forall (%thread) in (1) {
    // expected-error @below {{cannot be summed by a warp: expected it in a loop over warps}}
    linalg.generic {indexing_maps = [affine_map<(o, a) -> (a)>, affine_map<(o, a) -> (o)>],
                    iterator_types = ["parallel", "reduction"]}
        ins(%row : memref<?xf32>) outs(%total : memref<1xf32>) attrs = {mlirops.warp_sum = 4} {
    ^bb0(%term: f32, %sum: f32):
      %c0 = arith.constant 0 : index
      %at = linalg.index 1 : index
      %first = arith.cmpi eq, %at, %c0 : index
      %more = arith.addf %sum, %term : f32
      %new = arith.select %first, %term, %more : f32
      linalg.yield %new : f32
    }
  } {mapping = [#gpu.thread<linear_dim_0>]}
  return
}
